import random
from dataclasses import replace
from itertools import product

import pytest

from fstmt.system.system import System
from fstmt.text.processor import TextProcessor, TextSettings
from fstmt.text.sentences import SentenceSplitter

CORPUS = [
    "Save a file, then close it.",
    "Ask Bob to open the door for Dr. Brown and Capt. Jones.",
    "It is abt. ten metres, says Capt. Smith.",
    "A brown dog is at the door at 10:32 in May.",
]
LEARNED = SentenceSplitter(TextProcessor.learn(CORPUS, CORPUS, TextSettings())[0].source.casing)
split_sentences = SentenceSplitter().split


def by_sentence(translate, lines, splitter=LEARNED):
    split = list(map(splitter.split, lines))
    texts = translate([sentence for parts in split for sentence in parts[::2]])
    for index, marker in splitter.find_markers(split):
        texts[index] = marker
    unused = iter(texts)
    return ["".join(splitter.join([next(unused) for _ in parts[::2]], parts[1::2])) for parts in split]


@pytest.mark.parametrize(
    "marked",
    [
        "",
        "One sentence.",
        "It rains.| |We stay.|  |Why?|\t|Because!",
        "Dr. Smith met Mrs. Jones and J. R. Hartley in St. Louis.",
        "It costs 3.50 euros, e.g. Coffee vs. Tea, approx. Ten.",
        "The U.S. Army left at 5 p.m. and slept.",
        "Am 3. Mai kamen Hunde bzw. Katzen.| |Das war 1999.| |Gut.",
        '"Go away!"| |She left.| |(He stayed.)| |Fine.',
        '"Really?" she asked.',
        "Vino ayer.| |¿Y tú?| |¡Yo no!",
        "Il dit : « Viens. »| |Elle vient !| |Bien.",
        "Он живёт на ул. Ленина.| |Это далеко.",
        "雨です。||行きません！||「はい。」と言った。",
        "यह घर है।| |वह बड़ा है।",
        "هل أنت هنا؟| |نعم.",
        "See example.com or www.Example.Org for more... or not.",
        "I saw it.| |So did she…| |Nobody else.",
    ],
)
def test_breaks(marked):
    assert split_sentences(marked.replace("|", "")) == marked.split("|")


@pytest.mark.parametrize(
    "marked",
    [
        "Click Save.| |Then close the file.",
        "Click Undo.| |Nothing happens.",
        "Ask Bob.| |Smith is out.",
        "Dr. Brown met Capt. Brown, Prof. Jones and J. Doe.",
        "It is abt. Ten.",
        "Am 3. Mai kam er.",
        "הוא ישן.\u200f| |\u200fהיא רצה.",
        "Note:| |A dog runs.| |Step 2 :| |Run.",
        "[10:32]| |Bob:| |Two men sit.",
        "1)| |A dog runs.",
        "1.| |A dog runs.",
        "10:32| |A dog runs.",
        "-| |A dog runs.",
        "10:32 May be late.",
        "Note: a dog runs.",
        "A dog (photo: Bob) runs.",
    ],
)
def test_breaks_with_a_corpus(marked):
    assert LEARNED.split(marked.replace("|", "")) == marked.split("|")


@pytest.mark.parametrize("label", ["1)", "(a)", "1.", "10:32", "[10:32]", "-", "Zorg:", "{name}:"])
def test_a_sentence_translates_as_it_does_without_its_label(demo_system, label):
    line, expected = f"{label} The cat sleeps.", f"{label} {demo_system.translate('The cat sleeps.')}"
    assert demo_system.translate(line) == expected
    assert demo_system.nbest(line, 2, alignments=True, confidences=True)[0].text == expected


def test_no_break_cuts_a_term_or_a_stored_sentence(demo_system):
    system = demo_system.with_glossary({"Yahoo! Mail": "Correo Y", "assoc. professor": "titular", "Re: Play": "Otra"})
    found = system.translate(["Yahoo! Mail sleeps.", "The Assoc. Professor sleeps.", "Re: Play sleeps."])
    assert [term in text for term, text in zip(["Correo Y", "titular", "Otra"], found, strict=True)] == [True] * 3
    assert len(SentenceSplitter(system.model.text.source.casing).split("Yahoo! The cat sleeps.")) == 3
    stored = demo_system.with_memory({"Note: The cat sleeps.": "Ojo al gato."})
    assert stored.translate("Note: The cat sleeps. The cat sleeps.") == "Ojo al gato. El gato duerme."


def test_no_character_is_lost():
    chance = random.Random(0)
    for _ in range(2000):
        line = "".join(chance.choices([*'.!?…。」»"():-[] \t\xa0', "Word", "word", "字", "3"], k=12))
        assert "".join(split_sentences(line)) == "".join(LEARNED.split(line)) == line


def test_lines_are_put_back_together():
    lines = ["It rains.  We stay.", "", "Yes"]
    assert by_sentence(lambda batch: [f"<{each}>" for each in batch], lines) == [
        "<It rains.>  <We stay.>",
        "<>",
        "<Yes>",
    ]


def test_only_raw_text_is_split(demo_system):
    paragraph = "The cat sleeps.  Where is the dog?"
    assert demo_system.translate(paragraph) == "El gato duerme.  ¿Dónde está el perro?"
    tokenized = System(replace(demo_system.model, text=TextProcessor(TextSettings(tokenized=True))))
    assert "  " not in tokenized.translate(paragraph)


def test_a_space_is_added_where_the_target_needs_one():
    assert by_sentence(lambda batch: ["Rain.", "Snow."], ["雨。雪。"]) == ["Rain. Snow."]
    assert by_sentence(lambda batch: batch, ["雨。雪。"]) == ["雨。雪。"]
    assert by_sentence(lambda batch: ["注意：", "雨。", "雪。"], ["Note: It rains. It snows."]) == ["注意：雨。雪。"]


@pytest.mark.parametrize(("piece", "parts"), [("It rains. ", 99_999), ("....", 1), ("A. ", 1), (" ", 1), ("!)", 1)])
def test_long_lines(piece, parts):
    assert len(split_sentences(piece * 50_000 + ". a")) == len(LEARNED.split(piece * 50_000 + ". a")) == parts


PARAGRAPH = ["The cat sleeps.", "Where is the dog?", "My sister reads a book."]


def test_every_kind_of_output_splits_a_paragraph(demo_system):
    lines = ["", "  ".join(PARAGRAPH), "A dog"]
    for system in demo_system, demo_system.with_mbr():
        assert [found[0].text for found in system.nbest(lines, 1)] == system.translate(lines)
    assert demo_system.lattice(lines)[1].best().words == [
        word for lattice in demo_system.lattice(PARAGRAPH) for word in lattice.best().words
    ]


def test_a_paragraphs_list_holds_the_best_combinations(demo_system):
    combinations = product(*demo_system.nbest(PARAGRAPH, 12))
    scores = {" ".join(each.text for each in row): sum(each.score for each in row) for row in combinations}
    found = demo_system.nbest(" ".join(PARAGRAPH), 12)
    assert [each.score for each in found] == pytest.approx(sorted(scores.values(), reverse=True)[:12])
    assert [each.score for each in found] == pytest.approx([scores[each.text] for each in found])


def test_links_count_words_from_the_start_of_the_paragraph(demo_system):
    (found,) = demo_system.nbest(" ".join(PARAGRAPH), 1, alignments=True, confidences=True)
    source, target = found.source.split(), found.text.split()
    assert {("cat", "gato"), ("dog?", "perro?"), ("sister", "hermana")} <= {
        (source[i], target[j]) for i, j in found.links
    }
    assert len(found.confidences) == len(target)


def test_lists_consult_the_memory(demo_system):
    system = demo_system.with_memory({PARAGRAPH[0]: "Duerme el minino.", "Go. Come.": "Vete y ven."})
    lines = [PARAGRAPH[0], " ".join(PARAGRAPH), "Go. Come."]
    lists = system.nbest(lines, 2, alignments=True, confidences=True)
    assert [found[0].text for found in lists] == system.translate(lines)
    assert list(map(len, lists)) == [1, 2, 1]
