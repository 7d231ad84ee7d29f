"""From wav2vec2's posteriors to translations, beside two decoders that only recognise.

The peers are run by the Python that FSTMT_PEER_PYTHON names, or else by this one, and left out if it lacks them.
"""

import json
import re
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from benchmarks import ctc_peers
from benchmarks.measure import DATA, PEER_PYTHON, Row, in_turns, peer_has, run
from benchmarks.tasks import SCRATCH, bleu, raw_bleu, trained_on_raw_text, translated
from fstmt import load
from fstmt.core.lines import read_lines
from fstmt.core.vocab import Vocab
from fstmt.ngram.arpa import write_arpa
from fstmt.ngram.estimate import NgramSettings, estimate

TASK, CTC = "CTC multi30k en-fr", DATA / "ctc"
TEST, SYMBOLS = CTC / "test.logprobs.npz", CTC / "vocab.json"
RUNS = 3  # of each decoder, whose quickest counts
PEER_MODULES = {"pyctcdecode": ("pyctcdecode", "kenlm"), "flashlight-text": ("flashlight.lib.text",)}
FRAMES_IN_AN_HOUR = 180_000


class Recognition(NamedTuple):
    transcripts: list[str]
    seconds: float  # with the models and the matrices in memory
    command_seconds: float


def split_words(text: str) -> list[str]:
    """Words as the recogniser spells them: in capitals, without marks, and split at hyphens."""
    return re.findall(r"[A-Z0-9']+", text.upper())


def word_error_rate(transcripts: list[str]) -> float:
    references = list(map(split_words, read_lines(CTC / "test.en")))
    errors = sum(map(Levenshtein.distance, map(split_words, transcripts), references))
    return 100 * errors / sum(map(len, references))


def score_transcripts(model: Path, transcripts: list[str]) -> float:
    """BLEU for another decoder's words, which gain sentence ends, commas and written forms as a lattice does."""
    translations = load(model).with_transcripts().translate(transcripts, threads=1)
    return raw_bleu(translations, list(read_lines(CTC / "test.fr")))


def time_fstmt(model: Path) -> tuple[list[str], float, float]:
    """The best paths, and the seconds for the lattices and for all. The dev set first loads kernels and indexes."""
    system, matrices = load(model), list(np.load(TEST).values())
    decoder = system.ctc_decoder(SYMBOLS)
    system.translate(decoder.lattices(np.load(CTC / "dev.logprobs.npz").values()), threads=1)
    started = time.process_time()
    lattices = decoder.lattices(matrices)
    recognised = time.process_time()
    system.translate(lattices, threads=1)
    seconds = recognised - started, time.process_time() - started
    return [" ".join(best.words) for best in lattices.best()], *seconds


def write_peers_lm() -> tuple[Path, Path]:
    """A Kneser-Ney trigram model of the training source, and its words."""
    arpa, words = SCRATCH / "source.arpa", SCRATCH / "source.words"
    lines = map(split_words, read_lines(DATA / "multi30k/raw/train.en.gz"))
    sentences = [[word for word in line if not re.search(r"\d", word)] for line in lines]
    vocab = Vocab.by_frequency(sentences)
    write_arpa(arpa, estimate(vocab.encode(sentences), len(vocab), NgramSettings(order=3)), vocab)
    words.write_text("\n".join(vocab.words), "utf-8")
    return arpa, words


def run_peer(peer: str, lm: tuple[Path, Path]) -> Recognition:
    done = run(PEER_PYTHON, "-P", ctc_peers.__file__, peer, TEST, SYMBOLS, *lm)
    return Recognition(**json.loads(done.output), command_seconds=done.seconds)


def hour_row(model: Path) -> Row:
    """The test set is too short for an hour, so its frames repeat, and only the memory is reported."""
    hour, frames = SCRATCH / "hour.npy", np.concatenate(list(np.load(TEST).values()))
    np.save(hour, np.resize(frames, (FRAMES_IN_AN_HOUR, frames.shape[1])))
    return Row(TASK, "an hour as one matrix: peak MB", translated(model, hour, "--symbols", SYMBOLS).megabytes)


def rows() -> Iterator[Row]:
    model, lm = trained_on_raw_text(), write_peers_lm()
    peers = [peer for peer, modules in PEER_MODULES.items() if peer_has(*modules)]
    jobs: list[Callable[[], Any]] = [partial(translated, model, TEST, "--symbols", SYMBOLS), partial(time_fstmt, model)]
    jobs += [partial(run_peer, peer, lm) for peer in peers]
    commands, calls, *peer_runs = in_turns(jobs, RUNS)
    command = min(commands, key=lambda done: done.seconds)
    transcripts, recognition, seconds = min(calls, key=lambda timed: timed[2])
    wer, score = word_error_rate(transcripts), bleu(command.output, [CTC / "test.fr"], "13a")

    def compare(name: str, theirs: list[str]) -> Iterator[Row]:
        yield Row(TASK, "BLEU", score, f"{name}, then --transcript", score_transcripts(model, theirs))
        yield Row(TASK, "WER, best path", wer, name, word_error_rate(theirs))

    yield from compare("greedy", list(read_lines(CTC / "test.greedy.en")))
    yield Row(TASK, "CPU ms, posteriors to lattices", 1000 * recognition)
    yield Row(TASK, "CPU ms, posteriors to translations", 1000 * seconds)
    for peer, runs in zip(peers, peer_runs, strict=True):
        theirs, count = min(runs, key=lambda each: each.seconds), len(transcripts)
        yield from compare(peer, theirs.transcripts)
        yield Row(TASK, "utterances per CPU second", count / seconds, f"{peer}, no translation", count / theirs.seconds)
        yield Row(TASK, "CPU seconds, with start-up and loading", command.seconds, peer, theirs.command_seconds)
    yield hour_row(model)
