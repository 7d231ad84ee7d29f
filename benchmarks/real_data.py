"""Untidy and small corpora with default settings: gettext catalogues, and AmericasNLP."""

from collections.abc import Iterator
from pathlib import Path

import polib
import sacrebleu

from benchmarks.measure import DATA, Row, fstmt
from benchmarks.negations import count_negations
from benchmarks.tasks import SCRATCH, translated
from fstmt.core.lines import read_lines
from fstmt.system.system import load

UNTUNED = "--set=tune.iterations=0"


def rows() -> Iterator[Row]:
    for language in ("de", "pl", "zh_CN"):
        yield from _catalogue_rows(language)
    for language in ("aym", "bzd"):
        tuned, untuned = score_dev(language), score_dev(language, UNTUNED)
        yield Row(f"AmericasNLP es-{language}", "chrF", tuned, "untuned", untuned)
    yield from _lone_word_rows()


def _train(*options: object, recipe: str = "default") -> Path:
    fstmt("train", recipe, "-o", SCRATCH / "real-model", *options, "--threads", 1)
    return SCRATCH / "real-model"


def _catalogue_rows(language: str) -> Iterator[Row]:
    task, tuned, untuned = f"l10n en-{language}", fill_catalogues(language), fill_catalogues(language, UNTUNED)
    yield Row(task, "chrF", score_entries(tuned), "untuned", score_entries(untuned))
    negations = count_negations(language, tuned)
    yield Row(task, "negations", negations.negated)
    yield Row(task, "negations lost", len(negations.lost))
    yield Row(task, "negations invented", len(negations.invented))


def fill_catalogues(language: str, *options: str, recipe: str = "default") -> list[tuple[str, str, str]]:
    """The source, the reference and the output for each translated singular entry of the test catalogues."""
    folder, entries = DATA / "l10n" / language, []
    model = _train("--pairs", folder / "train", "--languages", f"en,{language}", *options, recipe=recipe)
    for blank in sorted(folder.glob("test/*.blank.po")):
        filled = {(each.msgctxt, each.msgid): each.msgstr for each in polib.pofile(translated(model, blank).output)}
        references = polib.pofile(str(blank).replace(".blank.po", ".po")).translated_entries()
        singular = [each for each in references if not each.msgid_plural]
        entries += [(each.msgid, each.msgstr, filled[each.msgctxt, each.msgid]) for each in singular]
    return entries


def score_entries(entries: list[tuple[str, str, str]]) -> float:
    _, references, outputs = zip(*entries, strict=True)
    return sacrebleu.corpus_chrf(outputs, [references]).score


def score_dev(language: str, *options: str, recipe: str = "default") -> float:
    """chrF on the dev set, which is neither trained nor tuned on."""
    folder = DATA / "americasnlp" / language
    model = _train("--source", folder / "train.es", "--target", folder / f"train.{language}", *options, recipe=recipe)
    outputs = translated(model, folder / "dev.es").output.split("\n")[:-1]
    return sacrebleu.corpus_chrf(outputs, [list(read_lines(folder / f"dev.{language}"))]).score


def _lone_word_rows() -> Iterator[Row]:
    source, target = (next(DATA.glob(f"multi30k/raw/train.{language}*")) for language in ("en", "fr"))
    system = load(_train("--source", source, "--target", target))
    words = [word for word in system.model.source_vocab.words if any(map(str.isalnum, word))]
    blank = sum(not any(map(str.isalnum, output)) for output in system.translate(words, 1))
    yield Row("multi30k en-fr, raw", "training words", len(words))
    yield Row("multi30k en-fr, raw", "of those, blank when given alone", blank)
