"""Sentence ends, commas and written forms for speech. All the sentences here are model-written."""

import random
from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np
import pytest

import fstmt
from fstmt import Options
from fstmt.cascade.transcripts import read_transcripts
from fstmt.components.speech import segmentation
from fstmt.components.speech.punctuation import compute_end_odds
from fstmt.components.speech.questions import Questions
from fstmt.components.speech.source_model import Neighbours, SourceModel
from fstmt.components.speech.spoken_numbers import NumberReader
from fstmt.components.speech.written_forms import WrittenForms
from fstmt.core.vocab import Vocab
from fstmt.formats.lattices import read_lattices
from fstmt.fst.lattice import LatticeBatch
from fstmt.grammar.numerals import LANGUAGES, NUMERALS
from fstmt.ngram.score import score_sentences

WRITTEN = "The black cat eats fish. I want a hot coffee, please. Where is the station?"
SPOKEN = "the black cat eats fish i want a hot coffee please where is the station"


def changed(system, **settings):
    stage = system.components["speech"]
    return system.with_component(stage.reconfigure(replace(stage.settings, **settings)))


def heard(system, lattice):
    return system.run(lattice, Options(alignments=True)).source


def timed(text, pauses):
    """Words of 0.3 seconds, with a pause before those at the given positions."""
    starts = np.cumsum([0.3 + pauses.get(position, 0) for position in range(len(text.split()))])
    return next(iter(read_transcripts([text], starts[:, None] + [0, 0.3])))


@pytest.mark.parametrize(
    "line",
    [SPOKEN, SPOKEN.upper(), SPOKEN.title(), f"[noise] uh {SPOKEN} <sil>", SPOKEN.replace(" pl", ", pl"), WRITTEN],
)
def test_a_transcript_is_translated_as_its_written_form_is(demo_system, line):
    assert demo_system.with_transcripts().translate(line) == demo_system.translate(WRITTEN)


def test_the_command_keeps_a_line_for_each_line(cli, demo_model, demo_system):
    given = f"\ufeff{SPOKEN}\r\n\r\n[noise]\r\nTHE CAT SLEEPS"
    lines = cli("translate", demo_model, "--transcript", stdin=given).stdout
    assert lines.split("\n") == [demo_system.translate(WRITTEN), "", "", "El gato duerme.", ""]


def test_a_model_stored_without_the_newer_tables_still_finds_sentences(demo_system):
    older = demo_system.with_component(replace(demo_system.components["speech"], comma_lm=None, questions=None))
    expected = "the black cat eats fish . I want a hot coffee please . Where is the station ."
    assert heard(older, [(SPOKEN, 0)]) == expected
    assert "coffee , please" in heard(older, timed(SPOKEN, {5: 0.3, 10: 0.5, 11: 0.3}))


def test_without_a_language_model_pauses_still_end_sentences(demo_system):
    blind = demo_system.with_component(replace(demo_system.components["speech"], lm=None, comma_lm=None))
    assert heard(blind, timed("the cat sleeps the dog runs", {3: 1.5})) == "the cat sleeps . the dog runs ."


def test_a_window_gives_the_odds_that_whole_sentences_do(demo_system):
    model, lm = demo_system.model, demo_system.components["speech"].lm
    words = random.Random(0).choices(SPOKEN.split(), k=30)
    neighbours = Neighbours(SourceModel(model, lm, ""), LatticeBatch.from_sentences([words]))
    for gap, odds in enumerate(compute_end_odds(neighbours, np.arange(len(words) - 1)), 1):
        sentences = model.source_vocab.encode([words, words[:gap], words[gap:]])
        whole, first, second = score_sentences(lm, sentences, lm.start, add_end=True)
        assert odds == pytest.approx(whole - first - second, abs=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_the_cut_is_the_best_of_all_by_odds_and_translation_together(demo_system, monkeypatch, seed):
    monkeypatch.setattr(segmentation, "_BEAM", 1e3)
    words = random.Random(seed).choices(["the", "cat", "sleeps", "fish", "eats", "I", "want"], k=6)
    system = changed(demo_system, commas=False)
    source = SourceModel(system.model, system.components["speech"].comma_lm, ",")
    odds = compute_end_odds(Neighbours(source, LatticeBatch.from_sentences([words])), np.arange(5))
    pieces = list(combinations(range(7), 2))
    alone = changed(system, sentence_ends=False).with_transcripts()
    results = alone.run([" ".join(words[start:end]) for start, end in pieces], Options(features=True), threads=1)
    result_of = dict(zip(pieces, results, strict=True))

    def score(cuts):
        gains = (segmentation._ODDS_SCALE * odds[cut - 1] - segmentation._SENTENCE_COST for cut in cuts)
        return sum(gains) + sum(result_of[piece].score for piece in pairwise([0, *cuts, 6]))

    best = max((cuts for count in range(6) for cuts in combinations(range(1, 6), count)), key=score)
    expected = " ".join(result_of[piece].text for piece in pairwise([0, *best, 6]))
    assert system.with_transcripts().translate(" ".join(words)) == expected


def test_a_pause_decides_where_the_words_cannot(demo_system):
    text = "the cat eats fish the dog eats bread"
    assert heard(demo_system, timed(text, {4: 0.8})) == "the cat eats fish . the dog eats bread ."
    assert heard(demo_system, timed(text, {3: 5, 4: 0.8})).startswith("the cat eats . fish")
    assert heard(demo_system, timed(text, {1: 0.8, 4: 0.8})).startswith("the cat eats fish .")


def test_links_and_times_run_through_all_the_sentences(demo_system):
    lattice = timed("the cat sleeps the dog runs", {3: 60})
    result = demo_system.run(lattice, Options(nbest=3, alignments=True, confidences=True, lattice=True))
    assert result.text == "El gato duerme. El perro corre."
    assert np.array(result.times) == pytest.approx(lattice.times)
    assert len({each.text for each in result.nbest}) == 3
    assert result.lattice.best().words == ["el", "gato", "duerme", ".", "el", "perro", "corre", "."]


def test_searching_a_few_sentences_at_a_time_changes_nothing(demo_system, monkeypatch):
    system, lines, options = demo_system.with_transcripts(), [SPOKEN, "", f"{SPOKEN} zyx ю"], Options(alignments=True)
    expected = system.run(lines, options, threads=1)
    monkeypatch.setattr("fstmt.cascade.utterances.SENTENCES_AT_ONCE", 2)
    monkeypatch.setattr(segmentation, "SENTENCES_AT_ONCE", 2)
    assert system.run(lines, options, threads=1) == expected
    assert expected[2].warnings


def test_a_transcripts_links_are_to_its_own_words(demo_system):
    line = "UH THE BLACK CAT [noise] SLEEPS  THE DOG RUNS"
    result = demo_system.with_transcripts().run(line, Options(alignments=True))
    assert (result.source, result.text, result.times) == (line, "El gato negro duerme. El perro corre.", None)
    assert result.links == [(1, 0), (2, 2), (3, 1), (5, 3), (6, 4), (7, 5), (8, 6)]


def test_alternatives_on_both_sides_of_a_cut_still_compete(demo_system, tmp_path):
    bins = ["the 1", "kat .55 cat .45", "sleeps 1", "the 1", "dok .55 dog .45", "runs 1"]
    (tmp_path / "a.cn").write_text("\n".join(bins) + "\n")

    assert demo_system.translate(read_lattices(tmp_path / "a.cn"), threads=1) == ["El gato duerme. El perro corre."]


@pytest.mark.parametrize(
    ("bins", "sentences"),
    [
        ("the 1,. .6 black .4,cat 1,sleeps 1,. 1", 1),
        ("the 1,. 1,cat 1,sleeps 1,. 1", 2),
        ("the 1,cat 1,sleeps 1,. .6 and .4,the 1,dog 1,runs 1,. 1", 2),
        ("the 1,cat 1,sleeps 1,the 1,dog 1,runs 1,a .6 . .4", 1),
    ],
)
def test_a_recognisers_mark_counts_as_far_as_it_believes_in_it(demo_system, tmp_path, bins, sentences):
    (tmp_path / "a.cn").write_text(bins.replace(",", "\n") + "\n")
    (lattices,) = read_lattices(tmp_path / "a.cn")
    assert len(demo_system.components["speech"].cut_speech(lattices, demo_system.model).sentences) == sentences


def test_nothing_parts_the_words_of_a_term(demo_system):
    system = demo_system.with_glossary({"fish I": "Pezuno", "coffee please": "Cafetín"}).with_transcripts()
    assert {"Pezuno", "Cafetín"} <= set(system.translate(SPOKEN).replace(".", "").split())


@pytest.mark.parametrize("max_words", [2, 7, 80])
def test_no_sentence_is_longer_than_the_limit_and_no_word_is_lost(demo_system, max_words):
    words = random.Random(max_words).choices(["the", "a", "my", "zyx"], k=500)
    stage = changed(demo_system, max_words=max_words, sentence_ends=False, transcript=True).components["speech"]
    sentences, first = stage.cut_speech([" ".join(words), "", "the cat"], demo_system.model)
    found = [best.words for best in sentences.best()]
    assert max(map(len, found)) <= max_words
    assert [sum(found[start:end], []) for start, end in pairwise(first)] == [words, [], ["the", "cat"]]  # noqa: RUF017


def test_a_model_of_bare_transcripts_gets_no_sentence_ends(tmp_path):
    pairs = [(f"the {a} sleeps", f"el {b} duerme") for a, b in [("cat", "gato"), ("dog", "perro"), ("pig", "cerdo")]]
    fstmt.train("default", tmp_path / "model", pairs=pairs, threads=1)
    model = fstmt.load(tmp_path / "model").with_transcripts().model
    assert len(model.components[0].cut_speech(["the cat sleeps the dog sleeps"], model).sentences) == 1


def test_written_forms_are_offered_beside_the_spoken_ones(demo_system):
    vocab = Vocab(["T-shirt", "skateboard", "salt-and-pepper", "two", "three", "four", "five", "six", "seven"])
    spoken = "a t shirt a skate board salt and pepper two three in nineteen eighty four a hundred and twenty five"
    lattices = LatticeBatch.from_sentences([spoken.split()])
    spans = WrittenForms(vocab).find_spans(Neighbours(SourceModel(demo_system.model, None, ""), lattices))
    assert {" ".join(spoken.split()[arc] for arc in span.arcs): span.words[0] for span in spans} == {
        "t shirt": "T-shirt",
        "skate board": "skateboard",
        "salt and pepper": "salt-and-pepper",
        "two": "2",
        "three": "3",
        "nineteen eighty four": "1984",
        "a hundred and twenty five": "125",
    }


def test_the_search_takes_digits_for_a_number_that_the_model_lacks(tmp_path):
    numbers = zip(["two", "three", "four", "five", "six"], ["dos", "tres", "cuatro", "cinco", "seis"], strict=True)
    pairs = [(f"I have {ours} t-shirts.", f"Tengo {theirs} camisetas.") for ours, theirs in numbers]
    fstmt.train("default", tmp_path / "model", pairs=pairs, threads=1)
    lines = ["i have three hundred forty two t shirts", "i have two t shirts"]
    system = fstmt.load(tmp_path / "model")
    assert [heard(system, [(line, 0)]) for line in lines] == ["I have 342 t-shirts .", "I have two t-shirts ."]


@pytest.mark.parametrize("language", LANGUAGES)
def test_numbers_are_read_as_the_grammar_spells_them(language):
    small, thousands, remainder = NUMERALS[language]
    reader = NumberReader.for_vocabulary(Vocab(map(small, range(20))))
    for number in [*range(120), *random.Random(0).sample(range(1_000_000), 200)]:
        text = small(number) if number < 1000 else thousands(number // 1000) + remainder(number % 1000)
        words = text.replace("-", " ").split()
        assert (all(map(reader.is_part, words)), reader.read(words)) == (True, str(number))
    assert reader.read([small(2), small(3)]) is None


def test_decimals_are_read_digit_by_digit_or_as_one_number():
    cases = {"three point zero five": "3.05", "one point twenty five": "1.25", "two point": None, "point two": None}
    assert {text: NumberReader("en").read(text.split()) for text in cases} == cases


@pytest.mark.parametrize("spoken", ["two point five thousand", "eleven thirty", "twelve oh five"])
def test_a_scaled_decimal_or_a_time_of_day_gets_no_digits(spoken):
    assert NumberReader("en").read(spoken.split()) is None


def test_an_abbreviations_stop_neither_ends_a_sentence_nor_counts_as_punctuation(demo_system):
    model = demo_system.with_transcripts().model
    sentences, _ = model.components[0].cut_speech(["mr. Luis has a dog the cat sleeps"], model)
    assert [len(best.words) for best in sentences.best()] == [6, 3]


def test_questions_are_told_by_their_first_two_words():
    lines = ["what is it ?"] * 20 + ["what a day ."] * 4 + ["you do it ."] * 20 + ["you think so ?"] * 4
    vocab = Vocab(" ".join(lines).split())
    sentences = vocab.encode([line.split()[:-1] for line in lines])
    questions = Questions.learn(sentences, vocab.lookup(line[-1] for line in lines), vocab)
    spoken = {"what zyx": True, "what a dog": False, "you think": True, "you zyx": False, "": False}
    assert questions.find(LatticeBatch.from_sentences(list(map(str.split, spoken)))) == list(spoken.values())


def test_explaining_sees_the_marks_that_speech_gets(demo_system):
    assert "El gato duerme." in str(demo_system.with_transcripts().explain("THE CAT SLEEPS"))


def test_few_rival_sentences_are_translated_even_if_every_gap_may_be_an_end(demo_system, monkeypatch):
    searched, search = [], segmentation._search_costs
    monkeypatch.setattr(segmentation, "_compute_odds", lambda neighbours, arcs, guesses: -0.1 - arcs % 7 / 100)
    monkeypatch.setattr(segmentation, "_search_costs", lambda *given: searched.append(len(given[1])) or search(*given))
    assert demo_system.with_transcripts().translate(" ".join([SPOKEN] * 4))
    assert 0 < sum(searched) <= 4 * len(SPOKEN.split())
