"""The CTC search, against every alignment of tiny matrices, and on made-up speech."""

import re
from itertools import groupby, product

import numpy as np
import pytest
from posteriors import LETTERS, say
from rapidfuzz.distance import Levenshtein

from fstmt import FstmtError
from fstmt.core.lines import read_lines
from fstmt.core.vocab import Vocab
from fstmt.formats.ctc.decoder import CHUNK_FRAMES, CtcDecoder
from fstmt.formats.ctc.records import CtcSettings
from fstmt.formats.source_lm import SourceLm
from fstmt.ngram.compile import compile_model
from fstmt.ngram.estimate import NgramSettings, estimate
from fstmt.ngram.score import score_sentences

TEXT = [
    "a dog runs in the park",
    "the dog 's ball is red",
    "a man in a t-shirt sits in a café",
    "an Asian man sees the dog",
    "l' eau is cold",
    "do n't dig",
]


def learn(lines):
    sentences = [line.split() for line in lines]
    vocab = Vocab.by_frequency(sentences)
    return SourceLm(vocab, compile_model(estimate(vocab.encode(sentences), len(vocab), NgramSettings(order=3))))


SOURCE = learn(TEXT * 2)


@pytest.fixture(scope="module")
def decoder():
    return CtcDecoder(LETTERS, SOURCE)


def hear(decoder, frames):
    return " ".join(decoder.lattice(frames).best().words)


@pytest.mark.parametrize("symbols", [["<pad>", "|", "a", "b"], ["<blk>", "▁a", "▁ab", "b", "▁"]])
@pytest.mark.parametrize("seed", range(6))
def test_the_best_path_is_the_best_of_all_alignments(symbols, seed):
    source = learn(["a ab", "b a abb", "bb ab a", "ab ab b", "a"])
    unpruned = CtcSettings(
        0.8, 0.6, -0.5, unknown_cost=1e4, boundary_cost=1e4, beam=500.0, symbol_beam=500.0, max_tokens=2000
    )
    logits = np.random.default_rng(seed).normal(0, 2, (7 if len(symbols) == 4 else 6, len(symbols)))
    costs, acoustic = logits.max(axis=1, keepdims=True) - logits, {}
    for path in product(range(len(symbols)), repeat=len(costs)):
        text = "".join(symbols[symbol] for symbol, _ in groupby(path) if symbol)
        words = tuple(text.replace("|", " ").replace("▁", " ").split())
        if all(word in source.vocab for word in words):
            acoustic[words] = min(acoustic.get(words, np.inf), sum(costs[place] for place in enumerate(path)))
    lm = score_sentences(source.fst, source.vocab.encode(list(acoustic)), source.fst.start, True)
    totals = {
        words: 0.8 * cost + 0.6 * lm_cost * bool(words) - 0.5 * len(words)
        for (words, cost), lm_cost in zip(acoustic.items(), lm, strict=True)
    }
    found = CtcDecoder(symbols, source, frame_seconds=0.001, settings=unpruned).lattice(logits).nbest(20)
    assert tuple(found[0].words) == min(totals, key=totals.get)
    assert found[0].cost == pytest.approx(min(totals.values()), abs=1e-3)
    assert all(each.cost > totals[tuple(each.words)] - 1e-3 for each in found)


@pytest.mark.parametrize(
    ("spoken", "written"),
    [
        ("the dog's ball", "the dog's ball"),
        ("a man in a t shirt", "a man in a t-shirt"),
        ("in a tshirt", "in a t-shirt"),
        ("an asian man in a cafe", "an Asian man in a café"),
        ("l'eau is cold don't dig", "l'eau is cold don't dig"),
        ("a dog runs inthe park", "a dog runs in the park"),
        ("zbigniew sees the dogmatist", "zbigniew sees the dogmatist"),
        ("  a  par ", "a par"),
        ("___", ""),
        ("", ""),
    ],
)
def test_words_are_written_as_the_model_writes_them(decoder, spoken, written):
    assert hear(decoder, say(spoken)) == written


def test_the_language_model_settles_a_doubt_and_the_lattice_keeps_the_rival(decoder):
    frames = say("a dig runs", doubts=[(3, "O", 1.0)])
    assert hear(decoder, frames) == "a dog runs"
    assert hear(CtcDecoder(LETTERS, SOURCE, acoustic_scale=20), frames) == "a dig runs"
    found = CtcDecoder(LETTERS, SOURCE, acoustic_scale=2).lattice(frames).nbest(5)
    assert {"a dog runs", "a dig runs"} <= {" ".join(each.words) for each in found}


def test_terms_are_expected_and_a_model_needs_no_language_model():
    frames = say("the zorblet", doubts=[(9, "A", 1.0)])
    assert hear(CtcDecoder(LETTERS, SOURCE), frames) == "the zorblet"
    assert hear(CtcDecoder(LETTERS, SourceLm(SOURCE.vocab, None, ("Zorblat gun",))), frames) == "the Zorblat"


@pytest.mark.parametrize("seed", range(5))
def test_with_no_words_the_search_is_greedy(seed):
    logits = np.random.default_rng(seed).normal(0, 5, (40, len(LETTERS)))
    logits[::2, 4] += 8
    greedy = "".join(LETTERS[symbol] for symbol, _ in groupby(logits.argmax(axis=1)) if symbol > 3)
    assert (
        CtcDecoder(LETTERS, SourceLm(Vocab())).lattice(logits).best().words == greedy.lower().replace("|", " ").split()
    )


@pytest.mark.parametrize(
    ("symbols", "spoken", "blank"),
    [
        (["_", " ", *"adgonrsu"], list("a dog runs"), 0),
        (["-", "|", *"ADGONRSU"], list("A|DOG|RUNS"), 0),
        ([*"adgonrsu", "|", "[UNK]", "[PAD]"], list("a|dog|runs"), 10),
        (["<s>", "<pad>", "</s>", "<space>", *"adgonrsu"], ["a", "<space>", *"dog", "<space>", *"runs"], 0),
        ([" ", *"adgonrsu"], list("a dog runs"), 9),
        (["<unk>", "▁A", "▁do", "g", "▁", "run", "s", "."], ["▁A", "▁do", "g", "▁", "run", "s", "."], 8),
        (["[PAD]", "a", "do", "##g", "run", "##s"], ["a", "do", "##g", "run", "##s"], 6),
    ],
)
def test_kinds_of_symbols(symbols, spoken, blank):
    frames = say(["_", *spoken, "_", "_", "_"], symbols, blank, width=max(len(symbols), blank + 1))
    assert hear(CtcDecoder(symbols, SOURCE), frames) == "a dog runs"


def test_an_unnamed_blank_may_come_first():
    assert hear(CtcDecoder(LETTERS[4:], SOURCE), say("a dog runs")[:, [0, *range(4, 32)]]) == "a dog runs"


def test_a_script_without_spaces_is_cut_into_the_models_words():
    symbols = ["<pad>", *"我们喜欢猫"]
    assert hear(CtcDecoder(symbols, learn(["我们 喜欢 猫"])), say("我们喜欢猫", symbols)) == "我们 喜欢 猫"


def test_every_kind_of_score_gives_the_same_lattice(decoder):
    logs = say("a dig runs", doubts=[(3, "O", 1.0)])
    logits = logs + np.random.default_rng(0).normal(0, 30, (len(logs), 1))
    padded = [np.vstack([logs, np.full((40, 32), value)]) for value in (0, -100, -np.inf)]
    variants = [logits, np.exp(logs), logs.astype(np.float16), np.exp(logs).astype(np.float16), logs[None], *padded]
    expected = decoder.lattice(logs).best()
    for found in decoder.lattices([*variants, np.asfortranarray(logs), logs.tolist()]).best():
        assert (found.words, found.cost) == (expected.words, pytest.approx(expected.cost, abs=0.01))
    assert CtcDecoder(LETTERS, SOURCE, scores="cost").lattice(-logs).best() == expected


def test_words_keep_their_times():
    lattice = CtcDecoder(LETTERS, SOURCE, frame_seconds=0.04).lattice(say("_a __qux dog")).without_epsilons().pruned(0)
    assert [lattice.vocab.spellings[label] for label in lattice.graph.label] == ["a", "qux", "dog"]
    assert lattice.times == pytest.approx(0.04 * np.array([[3, 5], [15, 23], [27, 35]]))


def test_a_frames_length_may_be_a_whole_number():
    assert hear(CtcDecoder(LETTERS, SOURCE, frame_seconds=1), say("a")) == "a"


def make_noisy_speech(seed, sentences):
    random = np.random.default_rng(seed)
    lines = random.choice(["a dog runs in the park", "the dog's ball is red", "zbigniew sees the man"], sentences)
    frames = say(" _____".join(lines))
    return np.maximum(frames, -9) + random.normal(0, 1, frames.shape), " ".join(lines).split()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("delay", [0.3, 60])
def test_a_stream_settles_each_word_once_and_in_time(decoder, seed, delay):
    (frames, words), stream, settled = make_noisy_speech(seed, 6), decoder.stream(delay), []
    for chunk in np.split(frames, np.sort(np.random.default_rng(seed).integers(0, len(frames), 60))):
        update = stream.feed(chunk)
        settled += update.settled
        assert all(word.end > stream.seconds - delay - 1e-9 for word in update.tentative)
    assert len(settled) > len(words) - 6
    settled += stream.finish().settled
    assert [each.word for each in settled] == words == decoder.lattice(frames).best().words
    assert np.all(np.diff([time for each in settled for time in each[1:]]) >= 0)
    with pytest.raises(FstmtError, match="finished"):
        stream.feed(frames)


def test_the_last_word_of_pieces_is_settled_in_a_pause():
    symbols = ["<blk>", "▁a", "▁do", "g"]
    update = CtcDecoder(symbols, SOURCE).stream(0.5).feed(say(["▁a", "▁do", "g", *"_" * 20], symbols))
    assert [each.word for each in update.settled] == ["a", "dog"]


def test_long_speech_and_long_silence_take_no_more_room(decoder):
    frames, words = make_noisy_speech(0, 150)
    silence = np.tile(say("_", doubts=[(0, "|", 2.0), (0, "A", 5.0)]), (3 * CHUNK_FRAMES, 1))
    assert len(frames) > 5 * CHUNK_FRAMES
    assert decoder.lattice(np.vstack([frames, silence, frames])).best().words == words * 2
    stream, held = decoder.stream(), []
    for chunk in np.array_split(np.vstack([frames, silence]), 100):
        stream.feed(chunk)
        held.append(stream._search.work.progress[0]["arcs"])
    assert max(held) < 500


def spoil(value):
    frames = np.tile(say("a dog "), (200, 1))
    frames[2345, 7] = value
    return frames


@pytest.mark.parametrize(
    ("frames", "message"),
    [
        (spoil(np.nan), "frame 2,345 holds NaN"),
        (spoil(np.inf), "frame 2,345 holds a score that is out of range"),
        (say("a dog")[:, :-1], "31 columns, but there are 32 symbols"),
        (say("a dog", width=33), "33 columns, but there are 32 symbols"),
        (say("a dog").T, "transpose it"),
        (say("a dog").argmax(axis=1), "floating-point"),
        (say("a dog")[0], "shape"),
        ([[0.5], [0.5, 0.5]], "differ in length"),
        (np.roll(say("a dog runs in the park"), -1, axis=1), "'z' wins more frames than the blank"),
    ],
)
def test_bad_matrices_are_refused(decoder, frames, message):
    with pytest.raises(FstmtError, match=message):
        decoder.lattice(frames)


def test_real_posteriors_are_decoded_far_better_than_greedily(shared):
    def split_words(lines):
        return [re.findall(r"[a-z']+", line.lower()) for line in lines]

    def count_errors(source):
        lattices = CtcDecoder(LETTERS, source).lattices(np.load(shared / "ctc/dev.logprobs.npz").values())
        heard = split_words(" ".join(best.words) for best in lattices.best())
        return heard, sum(map(Levenshtein.distance, heard, split_words(read_lines(shared / "ctc/dev.en"))))

    greedy, greedy_errors = count_errors(SourceLm(Vocab()))
    assert greedy == split_words(read_lines(shared / "ctc/dev.greedy.en"))
    assert count_errors(learn(read_lines(shared / "multi30k/train.en")))[1] < 0.6 * greedy_errors
