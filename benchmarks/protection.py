"""Protection: what survives of tags, placeholders, paths and numbers, and what it costs in quality and speed."""

import random
import re
import subprocess
from collections import Counter
from collections.abc import Callable, Iterator
from xml.etree import ElementTree

import polib
import sacrebleu

from benchmarks.measure import DATA, Row, fstmt
from benchmarks.speed import compare, fstmt_engine
from benchmarks.tasks import RAW_EN_FR, SCRATCH, trained_on_raw_text, translated
from fstmt.core.lines import read_lines
from fstmt.system.system import System, load

RAW, TASK, PEER = DATA / "multi30k/raw", "multi30k en-fr, raw", "--no-protect"
PAIRS = [("<b>", "</b>"), ("<i>", "</i>"), ('<a href="/red/dog" title="big man">', "</a>"), ('<g id="1">', "</g>")]
POSITIONAL = ["%s", "%d", "%5.2f", "%lu", "{}", "%<PRIu64>", "%@", "%-d"]
INSERTIONS = {
    "placeholders": [
        *POSITIONAL,
        *("%(dog)s", "%1$s", "{man}", "%{red}", "%count%", ":name", "$t(ball)", "${shirt}", "{{ girl }}"),
    ],
    "paths": [
        *("/home/dog/red/ball.txt", "~/blue/shirt", r"C:\Users\man\hat.doc", "../water/boy.png", "`print dog`"),
        *("example.org/red/dog", "https://example.org/a?man=2&b=dog", "woman@example.org", "--green-grass"),
    ],
    "numbers": ["£3", "$4.50", "3 100 250", "1,000", "20 x 30", "-5", "2012", "10:32", "15%", "2 €", "37", "0.5"],
}
# Independent of fstmt's own rules: printf and brace placeholders, tags, addresses, and runs of digits.
_IN_CATALOGUES = re.compile(r"%(?:\d\$)?[-+#0-9.*]*l*[A-Za-z%]|\{\w*\}|</?[a-z]+\b[^<>]*>|https?://[\w./-]*\w")
_KNOWN_WORDS = {"dog": "chien", "red": "rouge", "blue": "bleu", "woman": "femme", "water": "eau", "black": "noir"}

Marked = tuple[str, list[str]]  # a line, and what was put in it, in order


def rows() -> Iterator[Row]:
    model = trained_on_raw_text()
    yield from _seeded_rows((load(model), load(model).with_protection(False)))
    engines = {"fstmt": fstmt_engine(model), PEER: fstmt_engine(model, with_protection={"protect": False})}
    yield Row(TASK, "source words/s", *_compare([result.speed for result in compare(RAW_EN_FR, engines).values()]))
    for language in ("de", "pl", "zh_CN"):
        yield from _catalogue_rows(language)


def _compare(figures: list[float]) -> tuple[float, str, float]:
    return figures[0], PEER, figures[1]


def _seeded_rows(systems: tuple[System, System]) -> Iterator[Row]:
    lines, references = (list(read_lines(RAW / f"test.{language}.gz")) for language in ("en", "fr"))

    def translate(sources: list[str]) -> list[list[str]]:
        return [system.translate(sources, threads=1) for system in systems]

    def score(outputs: list[str]) -> float:
        stripped = [re.sub("<[^<>]*>", "", line) for line in outputs]
        return sacrebleu.corpus_bleu(stripped, [references], force=True).score

    def report(name: str, marked: list[Marked], survives: Callable[[str, list[str]], bool]) -> Row:
        sources, inserted = map(list, zip(*marked, strict=True))
        shares = [100 * sum(map(survives, outputs, inserted)) / len(lines) for outputs in translate(sources)]
        return Row(TASK, f"% of lines whose {name} survive", *_compare(shares))

    chance = random.Random(0)
    tagged = [_add_tags(line, chance) for line in lines]
    yield report("tags", tagged, _has_tags)
    for name, choices in INSERTIONS.items():
        yield report(name, [_insert(line, choices, chance) for line in lines], _has_insertions)
    everything = [choice for choices in INSERTIONS.values() for choice in choices]
    mixed = [_insert(line, everything, chance) for line in lines]
    mixed = [(_add_tags(line, chance, inserted)[0], inserted) for line, inserted in mixed]
    yield report("insertions of all kinds", mixed, lambda line, items: _has_insertions(_strip_pairs(line), items))
    yield Row(TASK, "BLEU without tags", *_compare(list(map(score, translate(lines)))))
    yield Row(TASK, "BLEU with tags, stripped again", *_compare(list(map(score, translate([t for t, _ in tagged])))))
    words = [(line, word) for line in lines for word in _KNOWN_WORDS if line.split().count(word) == 1]
    outputs = translate([re.sub(rf"(?<!\S){word}(?!\S)", f"<b>{word}</b>", line) for line, word in words])
    shares = [_share_on_translation(each, [_KNOWN_WORDS[word] for _, word in words]) for each in outputs]
    yield Row(TASK, "% of tags on one word that hold its translation", *_compare(shares))


def _add_tags(line: str, chance: random.Random, whole: list[str] | None = None) -> Marked:
    """One to three pairs round runs of words, nested or side by side. The strings in `whole` count as one word."""
    words = re.findall("|".join([*(rf"{re.escape(each)}(?!\S)" for each in whole or ()), r"\S+"]), line)
    tags = []
    for opening, closing in chance.sample(PAIRS, chance.randint(1, 3)):
        start = chance.randrange(len(words))
        end = start + chance.randint(1, 3)
        words[start:end] = [opening + " ".join(words[start:end]) + closing]
        tags += [opening, closing]
    return " ".join(words), tags


def _strip_pairs(line: str) -> str:
    return re.sub("|".join(re.escape(tag) for pair in PAIRS for tag in pair), "", line)


def _has_tags(output: str, tags: list[str]) -> bool:
    """Whether each tag is there once, and the pairs are well nested and hold some text."""
    try:
        root = ElementTree.fromstring(f"<line>{output.replace('&', '&amp;')}</line>")
    except ElementTree.ParseError:
        return False
    is_filled = all("".join(element.itertext()).strip() for element in root.iter())
    return is_filled and Counter(re.findall("<[^<>]*>", output)) == Counter(tags)


def _insert(line: str, choices: list[str], chance: random.Random) -> Marked:
    """One to three of the choices, each before a word of its own."""
    words = line.split()
    places = sorted(chance.sample(range(len(words)), min(chance.randint(1, 3), len(words))))
    inserted = chance.sample(choices, len(places))
    for place, text in zip(places, inserted, strict=True):
        words[place] = f"{text} {words[place]}"
    return " ".join(words), inserted


def _has_insertions(output: str, inserted: list[str]) -> bool:
    """Whether each is there once as a word of its own, byte for byte, with the positional ones in order."""
    choices = sorted(inserted, key=len, reverse=True)
    found = re.findall(rf"(?<![\w%$/.])(?:{'|'.join(map(re.escape, choices))})(?![\w/])", output)
    in_order = [each for each in found if each in POSITIONAL] == [each for each in inserted if each in POSITIONAL]
    return in_order and Counter(found) == Counter(inserted)


def _share_on_translation(outputs: list[str], words: list[str]) -> float:
    """Of the outputs that have the expected word, the share in which the pair holds it."""
    pairs = [(output, word) for output, word in zip(outputs, words, strict=True) if word in output]
    return 100 * sum(bool(re.search(f"<b>[^<]*{word}[^<]*</b>", output)) for output, word in pairs) / len(pairs)


def _catalogue_rows(language: str) -> Iterator[Row]:
    folder, model, task = DATA / "l10n" / language, SCRATCH / "protection", f"l10n en-{language}"
    fstmt("train", "default", "-o", model, "--pairs", folder / "train", "--set=tune.iterations=0", "--threads", 1)
    pairs, scored, accepted, blanks = [], [], 0, sorted(folder.glob("test/*.blank.po"))
    for blank in blanks:
        text = translated(model, blank).output
        check = ["msgfmt", "-c", "--use-fuzzy", "-o", str(SCRATCH / "checked.mo"), "-"]
        accepted += subprocess.run(check, input=text.encode(), capture_output=True, check=False).returncode == 0
        filled = {(each.msgctxt, each.msgid): each for each in polib.pofile(text) if not each.obsolete}
        for each in filled.values():
            forms = [each.msgstr, *each.msgstr_plural.values()]
            pairs.append((each.msgid_plural or each.msgid, forms[-1]))
        references = polib.pofile(str(blank).replace(".blank.po", ".po")).translated_entries()
        scored += [(filled[each.msgctxt, each.msgid].msgstr, each.msgstr) for each in references if each.msgstr]
    for name, find in (("codes", _IN_CATALOGUES.findall), ("digits", re.compile(r"\d+").findall)):
        # The key that a Chinese label appends may be a digit.
        found = [(find(source), find(re.sub(r"\(_\w\)", "", output))) for source, output in pairs]
        kept = [_are_kept(typed, written) for typed, written in found if typed]
        yield Row(task, f"entries with {name}", len(kept))
        yield Row(task, "% of those in which they survive", 100 * sum(kept) / len(kept))
        yield Row(task, f"entries with invented {name}", sum(bool(Counter(new) - Counter(old)) for old, new in found))
    yield Row(task, "% of catalogues that msgfmt -c accepts", 100 * accepted / len(blanks))
    outputs, references = zip(*scored, strict=True)
    yield Row(task, "chrF", sacrebleu.corpus_chrf(outputs, [references]).score)


def _are_kept(typed: list[str], written: list[str]) -> bool:
    positional = [[code for code in codes if code[0] == "%" and "$" not in code] for codes in (typed, written)]
    return not Counter(typed) - Counter(written) and positional[0] == positional[1]
