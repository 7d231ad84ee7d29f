import itertools
import logging
import random
import unicodedata
from collections import Counter

import numpy as np
import pytest

import fstmt
from fstmt.align.monotone import PieceSettings, align_strings
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import Vocab
from fstmt.pipeline.data.parallel_text import group_references
from fstmt.text.letters import Letters


def pronounce(word):
    """A made-up language: c is soft before e and i, x is two sounds, sh is one, and a last e is silent."""
    for old, new in ("sh", "ʃ"), ("ce", "Se"), ("ci", "Si"), ("c", "k"), ("x", "kS"):
        word = word.replace(old, new)
    return " ".join({"S": "s", "o": "ɔ̃", "t": "t͡s"}.get(letter, letter) for letter in word.removesuffix("e"))


def made_up_words(count, seed=0):
    chance, words = random.Random(seed), {}
    while len(words) < count:
        syllables = (chance.choice([*"bcdlmtx", "sh"]) + chance.choice("aeio") for _ in range(chance.randint(2, 4)))
        words["".join(syllables)] = None
    return list(words)


WORDS = made_up_words(700)
SEEN, NEW = WORDS[:600], WORDS[600:]
ODD = [("bodi", "b a"), ("bodi", "d i d"), ("bodi", "d i d"), ("lax", "m"), ("lax", "b")]


@pytest.fixture(scope="module")
def g2p():
    return fstmt.train("g2p", pairs=ODD + [(word, pronounce(word)) for word in SEEN if word != "bodi"], threads=1)


def encoded(rows):
    return Vocab.by_frequency(rows).encode(rows)


def test_alignment_finds_the_pieces():
    source, target = encoded(list(map(list, SEEN))), encoded([pronounce(word).split() for word in SEEN])
    found = Counter()
    for word, links in zip(SEEN, align_strings(source, target, PieceSettings()).links.to_lists(), strict=True):
        sounds = pronounce(word).split()
        assert links[1::2] == list(range(len(sounds)))
        assert links[::2] == sorted(links[::2])
        found.update((word[i], sounds[j]) for i, j in zip(links[::2], links[1::2], strict=True))
    assert {sound for letter, sound in found if letter == "x"} == {"k", "s"}
    assert {sound for letter, sound in found if letter == "t"} == {"t͡s"}


@pytest.mark.parametrize("max_source", [1, 2, 4])
def test_any_lengths_align(max_source):
    lengths = list(itertools.product([1, 2, 7, 200], repeat=2))
    chance = np.random.default_rng(0)
    source, target = (Ragged.from_rows([chance.integers(4, 900, pair[side]) for pair in lengths]) for side in (0, 1))
    alignment = align_strings(source, target, PieceSettings(max_source=max_source))
    assert np.isfinite(alignment.costs).all()
    for (letters, sounds), links in zip(lengths, alignment.links.to_lists(), strict=True):
        assert set(links[1::2]) == set(range(sounds))
        assert max(links[::2]) < letters


def test_new_words_follow_the_rules(g2p):
    assert g2p.translate(NEW) == list(map(pronounce, NEW))


def test_a_seen_word_keeps_its_usual_answer(g2p):
    assert g2p.translate(["bodi", NEW[0], "", "lax"]) == ["d i d", pronounce(NEW[0]), "", "m"]
    usual, other = g2p.nbest("bodi", 2)
    assert (usual.text, other.text) == ("d i d", "b a")
    assert np.exp(usual.score - other.score) == pytest.approx(2, abs=0.01)


def test_a_new_word_has_several_answers(g2p):
    answers = [each.text for each in g2p.nbest("cecacicemo", 3)]
    assert answers[0] == pronounce("cecacicemo")
    assert len(set(answers)) == 3


def test_unseen_case_and_accents_are_read_as_known_letters(g2p, tmp_path, caplog):
    g2p.save(tmp_path / "model")
    with caplog.at_level(logging.WARNING):
        answers = fstmt.load(tmp_path / "model").translate([NEW[0].upper(), NEW[1] + "\u0301", f" {NEW[2]}\t"], 1)
    assert answers == list(map(pronounce, NEW[:3]))
    assert len(caplog.records) == 1
    assert NEW[0][0].upper() in caplog.text


def test_unseen_signs_are_copied(g2p):
    assert g2p.translate("bada😀") == "b a d a 😀"


def test_hangul_is_read_by_its_parts():
    onsets, vowels = {"ᄀ": "g", "ᄂ": "n", "ᄆ": "m", "ᄉ": "s"}, {"ᅡ": "a", "ᅵ": "i", "ᅩ": "o"}
    syllables = {
        unicodedata.normalize("NFC", onset + vowel): onsets[onset] + vowels[vowel]
        for onset, vowel in itertools.product(onsets, vowels)
    }
    del syllables["소"]
    pairs = [(first + second, syllables[first] + syllables[second]) for first in syllables for second in syllables]
    assert fstmt.train("characters", pairs=pairs).translate(["소나", unicodedata.normalize("NFD", "미소")]) == [
        "sona",
        "miso",
    ]
    assert fstmt.train("characters", pairs=[pair[::-1] for pair in pairs]).translate("sona") == "소나"


@pytest.mark.parametrize("spaced", [True, False])
@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_targets_come_back_as_typed(spaced, form):
    for targets in ["ã b c", "b ã c"], ["Bär", "über"]:
        targets = [unicodedata.normalize(form, target) for target in targets]
        letters = Letters.learn(["x"], targets, spaced)
        assert [letters.restore(letters.target_tokens(target)) for target in targets] == targets
        assert len(letters.target_tokens(targets[0])) > 2


def test_a_word_list_settles_doubts():
    chance = random.Random(1)
    spelling = {word: "".join(chance.choice("dt") if letter == "d" else letter for letter in word) for word in WORDS}
    pairs, doubtful = [(word, spelling[word]) for word in SEEN], [word for word in NEW if "d" in word]

    def right(**options):
        system = fstmt.train("characters", pairs=pairs, **options)
        return sum(system.translate(word) == spelling[word] for word in doubtful)

    listed = right(lm_text=[spelling[word].upper() for word in NEW], settings={"weights.unlisted-word": 5.0})
    assert right() < 0.7 * len(doubtful) < 0.9 * len(doubtful) < listed


def test_rows_with_one_source_are_its_references():
    pairs = [("a", "x"), ("b", "y"), ("a", "z"), ("a", "x")]
    assert group_references(pairs) == ([["a", "b"]], [["x", "y"], ["z", ""]])


def test_training_from_files_tunes_and_is_the_same_on_two_threads(cli, tmp_path):
    words = made_up_words(1400, seed=2)
    for name, some in ("train", words[:700]), ("dev", words[700:]):
        rows = "".join(f"{word}\t{pronounce(word)}\t1\r\n" for word in some)
        (tmp_path / f"{name}.tsv").write_text(f"\ufeff{rows}\r\nlonely\r\n")
    files = "--pairs", tmp_path / "train.tsv", "--dev-pairs", tmp_path / "dev.tsv"
    done = cli("train", "g2p", *files, "-o", tmp_path / "one", "--threads", 1)
    assert "tuning took" in done.stderr
    assert "Skipped 1 with a blank side" in done.stderr
    assert cli("translate", tmp_path / "one", stdin="xoci\n\n").stdout == "k s ɔ̃ s i\n\n"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FSTMT_STAGES", str(tmp_path / "stages"))
        fstmt.train("g2p", tmp_path / "two", pairs=files[1], dev_pairs=files[3], threads=2)
    assert (tmp_path / "one/fstmt.json").read_bytes() == (tmp_path / "two/fstmt.json").read_bytes()


def test_sentences_train_from_pairs():
    pairs = [("a dog", "un chien"), ("a cat", "un chat"), ("the dog", "le chien"), ("the cat", "le chat")]
    system = fstmt.train("default", pairs=pairs, dev_pairs=[("a cat", "un chat"), ("a cat", "un matou")])
    assert system.translate("the cat") == "le chat"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({}, "either as --pairs"),
        ({"source": ["a"]}, "either as --pairs"),
        ({"pairs": [("a", "b")], "source": ["a"], "target": ["b"]}, "either as --pairs"),
        ({"pairs": [("a", "b")], "dev_pairs": [("a", "b")], "dev_source": ["a"], "dev_target": ["b"]}, "dev set"),
        ({"pairs": [("a", "b"), "ab"]}, "pair 2"),
        ({"pairs": []}, "no sentence pairs"),
    ],
)
def test_unclear_data_is_refused(data, message):
    with pytest.raises(fstmt.FstmtError, match=message):
        fstmt.train("g2p", **data)


def test_counts_decide_the_usual_answer_and_its_probability(cli, tmp_path):
    (tmp_path / "names.tsv").write_text("mori\tמ ר י\t1\nmori\tמ ו ר י\t3\nrom\tר ו ם\t2\n")
    cli("train", "g2p", "--pairs", tmp_path / "names.tsv", "-o", tmp_path / "model")
    done = cli("translate", tmp_path / "model", "--nbest", 2, stdin="mori\n")
    lines = [line.split(" ||| ") for line in done.stdout.splitlines()]
    assert [line[1] for line in lines] == ["מ ו ר י", "מ ר י"]
    shares = [float(line[-1].removeprefix("probability= ")) for line in lines]
    assert shares == pytest.approx([0.75, 0.25], abs=1e-3)
    assert "never seen" not in done.stderr


def test_probabilities_fall_and_add_up(g2p):
    shares = [each.probability for each in g2p.nbest("cecacicemo", 5)]
    assert shares == sorted(shares, reverse=True)
    assert 0.9 < sum(shares) <= 1


def test_a_lattice_must_have_letters_on_its_arcs(g2p):
    assert g2p.translate([("B O D I", 0.0)]) == g2p.translate("bodi") == "d i d"
    with pytest.raises(fstmt.FstmtError, match=r"reads letters.*'bodi'"):
        g2p.translate([("bodi", 0.0)])
