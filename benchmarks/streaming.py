"""Streaming against whole sentences: BLEU, lag, and the work for a word early and late in a long stream."""

import time
from collections.abc import Iterator
from statistics import mean
from typing import NamedTuple

import fstmt
from benchmarks.measure import Row
from benchmarks.tasks import raw_bleu, read_raw, trained_on_raw_text
from fstmt.system.streaming import Stream

TASK = "raw multi30k en-fr"


class Streamed(NamedTuple):
    text: str
    delays: list[int]  # for each word of the text, how many source words had been fed when it became stable
    seconds: list[float]  # for each source word


def feed_words(stream: Stream, words: list[str]) -> Streamed:
    delays, seconds = [], []
    for fed, word in enumerate(words, 1):
        started = time.process_time()
        delays += [fed] * len(stream.feed(word).added.split())
        seconds.append(time.process_time() - started)
    delays += [len(words)] * len(stream.finish().added.split())
    return Streamed(stream.stable, delays, seconds)


def average_lagging(delays: list[int], source_words: int) -> float:
    """Ma et al. 2019: the mean lag behind an even pace, up to the first word that waited for the whole source."""
    counted = delays[: delays.index(source_words) + 1] if source_words in delays else delays
    return mean(delay - word * source_words / len(delays) for word, delay in enumerate(counted))


def rows() -> Iterator[Row]:
    system, lines, references = fstmt.load(trained_on_raw_text()), read_raw("test.en"), read_raw("test.fr")
    whole = raw_bleu(system.translate(lines, threads=1), references)
    streamed = [feed_words(system.stream(), line.split()) for line in lines]
    yield Row(TASK, "BLEU, word by word", raw_bleu([each.text for each in streamed], references), "whole", whole)
    lags = (average_lagging(each.delays, len(each.seconds)) for each in streamed)
    yield Row(TASK, "Average Lagging, in source words", mean(lags))
    seconds = feed_words(system.stream(), " ".join(read_raw("dev.en")).split()[:4000]).seconds
    early, late = (1000 * mean(part) for part in (seconds[:1000], seconds[-1000:]))
    yield Row(TASK, "CPU ms for a word, in the fourth thousand of one stream", late, "first thousand", early)
