"""Chains of systems. The oracle is the pipe: each system on its own, given the text that the one before printed."""

import json
import pickle
import random
import re
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pytest
from toy_data import toy_corpus, write

import fstmt
from fstmt.cascade.source import tokenise_block
from fstmt.components.chain.pivots import find_pivots
from fstmt.text.morphs import JOIN, Morphs

SMALL = {"classes": 4, "tune.iterations": 0}
EVERYTHING = fstmt.Options(3, True, True, True, True)
NOUNS = {"dog": "chien", "cat": "chat", "bird": "oiseau", "tree": "arbre", "horse": "cheval", "fish": "poisson"}
COLOURS = {"red": "rouge", "green": "vert", "black": "noir", "blue": "bleu"}


def train(pairs, recipe="default", settings={}, **options):  # noqa: B006
    return fstmt.train(recipe, pairs=list(pairs), settings=SMALL | settings, threads=1, **options)


def make_sentences():
    """English, French, and a third language that is English with an x after each word."""
    rng = random.Random(0)
    for _ in range(300):
        phrases = [(rng.choice([*COLOURS, ""]), rng.choice([*NOUNS])) for _ in range(2)]
        english = " sees ".join(" ".join(["the", *filter(None, phrase)]) for phrase in phrases)
        french = " voit ".join(f"le {NOUNS[noun]} {COLOURS.get(colour, '')}".strip() for colour, noun in phrases)
        french = re.sub("voit", lambda _: rng.choice(["voit", "voit", "regarde"]), french)
        french = re.sub("chien", lambda _: rng.choice(["chien", "chien", "animal"]), french)
        texts = english, re.sub(r"le ([ao])", r"l'\1", french), re.sub(r"(\w+)", r"\1x", english)
        yield [text.capitalize() + "." for text in texts]


@cache
def english_french():
    return train(((english, french) for english, french, _ in make_sentences()), languages=("en", "fr"))


@cache
def french_other(tokenized=False):
    return train((row[1:] for row in make_sentences()), languages=("fr", "eo"), tokenized=tokenized)


@cache
def pivot():
    return english_french() @ french_other()


@cache
def normaliser():
    words = [*NOUNS, *COLOURS, "the", "sees", "The"]
    pairs = [*zip(words, words, strict=True), ("dogge", "dog"), ("ye", "the"), ("redde", "red"), ("katte", "cat")]
    return train([*pairs, *[("byrd", "burd")] * 3, *[("byrd", "bird")] * 2], "characters")


@cache
def letters_and_phones():
    words = ["".join(letters) for letters in product("bdk", "aeo", "bdk", "aeo")][1:-1]
    pairs = [(word, " ".join(letter.upper() + "H" * (letter in "aeo") for letter in word)) for word in words]
    spellings = [(phones, word) for word, phones in pairs] + [("K AH D OH", "cado")]
    return train(pairs, "g2p"), train(spellings, "characters")


def get_linked_words(result):
    return {(result.source.split()[i], result.text.split()[j]) for i, j in result.links}


LINES = [
    "The red dog sees the bird.",
    "THE BLACK CAT SEES THE TREE.",
    "the green tree sees the fish",
    "The dog sees Zorkul.  The blue bird sees the McCat. The cat sees the horse.",
    "1) The dog sees the cat.",
    "",
    "  ",
    "...",
]


def test_case_copies_paragraphs_and_blank_lines_are_as_through_text():
    piped = french_other().translate(english_french().translate(LINES))
    assert piped[:2] == ["Thex redx dogx seesx thex birdx.", "THEX BLACKX CATX SEESX THEX TREEX."]
    assert pivot().translate(LINES, threads=2) == piped
    assert [result.text for result in pivot().run(LINES, EVERYTHING)] == piped
    assert list(map(pivot().translate, LINES)) == piped


def with_target_morphs(system):
    """The system as if it wrote "chien" in two morphs."""
    model = system.model
    text = replace(model.text, target_morphs=Morphs({"chi": 1.0, "en": 1.0}, [], JOIN))
    return fstmt.System(replace(model, text=text)).with_glossary({"dog": "chien"})


@pytest.mark.parametrize("earlier", [english_french, lambda: with_target_morphs(english_french())])
@pytest.mark.parametrize("later", [french_other, lambda: french_other(tokenized=True), normaliser])
def test_the_later_system_gets_each_rival_as_it_would_read_its_text(earlier, later):
    model, lines = (earlier() @ later()).model, ["The red dog sees the green bird.", "The blue tree sees the cat"]
    pivots = find_pivots(model.components[0].earlier, lines)
    given = tokenise_block(model, lines).lattices
    given = replace(given, weights={name: float(name == "pivot") for name in given.weights})
    for index, (rivals, read) in enumerate(zip(pivots.batch.lattices.nbest(999), given.nbest(999), strict=True)):
        wanted = {tuple(model.text.source_tokens(pivots.write(index, each.words))): each.cost for each in rivals[::-1]}
        assert len(wanted) > 1
        assert {tuple(each.words): each.cost for each in read} == pytest.approx(wanted, abs=1e-4)


def test_the_later_system_can_prefer_a_rival():
    source, target = toy_corpus(200)
    first = train([*zip(source, target, strict=True), *[("z", "Q")] * 6, *[("z", "N1")] * 5], tokenized=True)
    second = train(zip(target, source, strict=True), tokenized=True)
    assert second.translate(first.translate("z")) == "Q"
    assert (first @ second).translate("z") == "n1"
    assert (first @ second).with_weights({"pivot": 1e4}).translate("z") == "Q"
    chain, lines = first @ second, [f"{line} and z" for line in source[:80]]
    scores = {each.text.split()[-1]: each.score for each in chain.nbest(lines[0], 50)[::-1]}
    misled = chain.with_weights({"pivot-unknown": chain.weights["pivot-unknown"] + scores["Q"] - scores["n1"] - 1})
    assert misled.translate(lines[0]).endswith("and Q")
    tuned = fstmt.retune(misled, lines, [line.replace("z", "n1") for line in lines], threads=1)
    assert tuned.translate(lines[0]).endswith("and n1")


def test_details_lead_from_the_first_source_to_the_last_output():
    result = pivot().run("The red dog sees the tree.", EVERYTHING)
    assert {("red", "redx"), ("dog", "dogx"), ("tree.", "treex.")} <= get_linked_words(result)
    assert ("sees", "dogx") not in get_linked_words(result)
    assert len({each.text for each in result.nbest}) == len(result.nbest) > 1
    for each in result.nbest:
        assert each.score == pytest.approx(
            sum(pivot().weights[name] * x for name, x in each.features.items()), abs=1e-3
        )
        assert len(each.confidences) == len(each.text.split())
    assert result.lattice.best().words == ["thex", "redx", "dogx", "seesx", "thex", "treex", "."]
    assert pivot().with_mbr().translate(LINES[0]) == pivot().translate(LINES[0])


def test_speech_is_read_by_the_first_system():
    heard = fstmt.Lattice.from_hypotheses([("the red dig sees the cat", -1.0), ("the red dog sees the cat", -1.1)])
    heard = replace(heard, times=np.tile([1.0, 2.0], (len(heard.graph.label), 1)))
    result = pivot().run(heard, EVERYTHING)
    assert result.text == "Thex redx dogx seesx thex catx."
    assert {("dog", "dogx"), ("cat", "catx.")} <= get_linked_words(result)
    assert result.times[0] == (1.0, 2.0)
    assert pivot().with_transcripts().translate("uh the red dog sees the cat") == result.text


@pytest.mark.parametrize("first_word", ["The", "Ye"])
def test_placeholders_numbers_and_tags_survive(first_word):
    chain = pivot() if first_word == "The" else normaliser() @ pivot()
    line = f"\t{first_word} <b>red</b> dog sees %s, {{{{ ye  dog }}}}, /the/dog.txt, %d and $1,250.50."
    results = chain.nbest(line, 5)
    assert results[0].text.startswith("\tThex <b>redx</b> dogx seesx ")
    for text in (each.text for each in results):
        assert [text.count(kept) for kept in ("%s", "%d", "{{ ye  dog }}", "/the/dog.txt", "$1,250.50")] == [1] * 5
        assert text.index("%s") < text.index("%d")
    assert "dogx" in chain.with_protection(False).translate("{{ dog }}")


def test_a_pivot_word_that_happens_to_hold_a_literal_stays_whole():
    first = english_french().with_glossary({"bird": "oiseau-mouche"})
    chain = first @ french_other().with_glossary({"oiseau-mouche": "hummer"})
    text = chain.translate("The dog%s sees the bird -m.")
    assert [text.count(each) for each in ("hummer", "-m", "%s")] == [1, 1, 1]


def test_three_systems_and_either_grouping():
    back = train((other, english) for english, _, other in make_sentences())
    for chain in pivot() @ back, english_french() @ (french_other() @ back):
        result = chain.run(LINES[0], EVERYTHING)
        assert (result.text, chain.languages) == (LINES[0], ("en", ""))
        assert {(word, word) for word in LINES[0].split()} <= get_linked_words(result)


def test_a_normaliser_works_word_by_word_and_the_translator_picks_its_spelling():
    chain = normaliser() @ english_french()
    result = chain.run("Ye redde dogge sees ye katte. Ye dogge sees ye byrd.", EVERYTHING)
    assert normaliser().translate("byrd") == "burd"
    assert result.text == english_french().translate("The red dog sees the cat. The dog sees the bird.")
    assert {("redde", "rouge"), ("katte.", "chat.")} <= get_linked_words(result)
    assert chain.translate(["", "12 www.katte.de"]) == english_french().translate(["", "12 www.katte.de"])
    assert (chain @ french_other()).translate("Ye dogge sees ye byrd.") == "Thex dogx seesx thex birdx."


def test_letters_to_phones_and_back():
    there, back = letters_and_phones()
    words = ["baba", "koko", "dabe", "bekodo", ""]  # the first two and the fourth are new
    assert there.translate("koko") == "K OH K OH"
    assert (there @ back).translate(words) == words
    best, second = (there @ back).nbest("bekodo", 2, alignments=True)
    assert (best.source, best.links) == ("bekodo", [(0, 0)])
    assert 1 >= best.probability > second.probability


def test_each_system_keeps_its_own_terms_memories_and_warnings():
    line, first = "The dog sees the cat.", english_french()
    assert (first.with_glossary({"dog": "cheval"}) @ french_other()).translate(line) == "Thex horsex seesx thex catx."
    assert pivot().with_glossary({"chat": "puss"}).translate(line) == "Thex dogx seesx thex puss."
    stored = first.with_memory({line: "Le poisson voit le chat."}) @ french_other()
    assert stored.translate(line) == "Thex fishx seesx thex catx."
    stored = pivot().with_memory({first.translate(line): "Stored.", line: "Wrong side."})
    assert stored.translate([line, f"{line} {line}"]) == ["Stored.", "Stored. Stored."]
    assert "Ж" in pivot().run("The Жук sees the cat.").warnings[0].message


def test_constraints_hold_for_the_last_printed_line():
    line = "The red dog sees the cat. The bird sees the tree."
    usual = pivot().translate(line)
    for constraints, holds in [
        (fstmt.Constraints(max_chars=len(usual) - 4), lambda text: 0 < len(text) <= len(usual) - 4),
        (fstmt.Constraints(require="fishx"), lambda text: "fishx" in text.lower() and "birdx" in text),
        (fstmt.Constraints(forbid="catx"), lambda text: "catx" not in text and "birdx" in text),
    ]:
        result = pivot().run(line, fstmt.Options(alignments=True, constraints=constraints))
        assert not holds(usual)
        assert holds(result.text)
        assert result.source == line


def test_no_pivot_breaks_the_earlier_systems_rules():
    pynini = pytest.importorskip("pynini")
    grammar = fstmt.Grammar.of(pynini.cross("animal", "poisson"), phrases=True, hard=True)
    first = english_french().with_glossary(forbidden=["regarde"]) @ grammar
    rivals = tokenise_block((first @ french_other()).model, ["The red dog sees the dog."]).lattices.nbest(99)[0]
    words = {word for each in rivals for word in each.words}
    assert {"chien", "poisson"} <= words
    assert words.isdisjoint({"regarde", "animal"})


def test_a_grammar_before_a_chain_is_the_first_systems():
    pynini = pytest.importorskip("pynini")
    grammar = fstmt.Grammar.of(pynini.cross("hound", "dog"), phrases=True, hard=True)
    assert (grammar @ pivot()).translate("The hound sees the cat.") == "Thex dogx seesx thex catx."
    assert pivot().with_exact_search().translate("The dog") == pivot().translate("The dog")


def test_what_a_chain_cannot_do_is_refused(tmp_path):
    for task in (
        lambda: pivot().save(tmp_path / "m"),
        lambda: pivot().explain("The dog"),
        pivot().machines,
        pivot().stream,
    ):
        with pytest.raises(fstmt.FstmtError, match="has the component chain"):
            task()
    with pytest.raises(fstmt.FstmtError, match="one writes eo, but the next reads en"):
        pivot() @ english_french()
    with pytest.raises(fstmt.FstmtError, match="one writes fr, but the next reads en"):
        english_french() @ pivot()
    with pytest.raises(fstmt.FstmtError, match="only the last system"):
        english_french().with_exact_search() @ french_other()


def test_a_chain_can_be_sent_to_a_worker():
    assert pickle.loads(pickle.dumps(pivot())).translate(LINES) == pivot().translate(LINES)


def test_the_command_fills_a_document_and_prints_details(cli, tmp_path):
    english_french().save(first := tmp_path / "first")
    french_other().save(second := tmp_path / "second")
    header = ['msgid ""', 'msgstr "Language: eo\\nContent-Type: text/plain; charset=UTF-8\\n"', ""]
    document = write(tmp_path / "a.po", [*header, f'msgid "{LINES[0]}"', 'msgstr ""'])
    assert 'msgstr "Thex redx dogx seesx thex birdx."' in cli("translate", first, document, "--then", second).stdout
    done = cli("translate", first, "--then", second, "--then-weight", 3, "--json", "--alignments", stdin=LINES[0])
    assert json.loads(done.stdout)["source"] == LINES[0]
