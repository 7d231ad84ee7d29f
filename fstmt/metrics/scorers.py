"""Every metric in one form that takes lines of text. BLEU, chrF and TER are sacrebleu's own."""

import logging
import unicodedata
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import sacrebleu

from fstmt.core.arrays import Doubles

MAX_TER_WORDS = 500  # sacrebleu's search for shifts takes minutes on longer lines

Lines = tuple[str, ...]
Statistics = Callable[[Lines], Doubles]  # gives a row for each line


class Scorer(NamedTuple):
    key: str
    title: str
    signature: str  # the settings on which the score depends
    score: Callable[[Doubles], Any]

    def value(self, totals: Doubles) -> float:
        return float(self.score(totals))


def in_one_form(texts: Sequence[Sequence[str]]) -> list[Lines]:
    """The texts as they are or, if one word is encoded in two ways that would fail to match, all in NFC."""
    compose = partial(unicodedata.normalize, "NFC")
    words = {word for lines in texts for line in lines for word in line.split()}
    if len(set(map(compose, words))) == len(words):
        return list(map(tuple, texts))
    logging.getLogger(__name__).warning("the files mix Unicode forms; unlike sacrebleu, this scores them all as NFC")
    return [tuple(map(compose, lines)) for lines in texts]


def scorers_for(
    name: str, references: Sequence[Lines], tokenize: str | None, lowercase: bool
) -> list[tuple[Scorer, Statistics]]:
    """The scorer for a metric, or the five for "errors". With no `tokenize`, each metric has its customary one."""
    if name == "bleu":
        bleu = sacrebleu.BLEU(lowercase, force=True, tokenize=tokenize, references=references)
        return [_from_sacrebleu(name, "BLEU", bleu)]
    if name == "chrf":
        return [_from_sacrebleu(name, "chrF", sacrebleu.CHRF(lowercase=lowercase, references=references))]
    if name == "ter":
        return [_from_sacrebleu(name, "TER", sacrebleu.TER(references=references))]
    # Only these need Numba, which takes a while to import.
    from fstmt.metrics.words import WordScores

    tokenize = tokenize or ("13a" if name in ("nist", "errors") else "none")
    tokenizer = sacrebleu.BLEU(tokenize=tokenize).tokenizer
    words = WordScores(references, lambda line: tokenizer(line.lower() if lowercase else line).split())
    signature = f"nrefs:{len(references)}|case:{'lc' if lowercase else 'mixed'}|tok:{tokenize}"
    if name != "errors":
        metric = words.metric(name)
        title = name.upper() if len(name) <= 4 else name
        return [(Scorer(name, title, signature, metric.score), partial(words.statistics, metric))]
    table, rate = cache(words.error_table), words.metric("wer").score
    return [
        (Scorer(kind, kind.replace("_", " "), signature, rate), partial(_error_column, table, column))
        for column, kind in enumerate(words.ERROR_KINDS)
    ]


def _error_column(table: Statistics, column: int, lines: Lines) -> Doubles:
    return table(lines)[:, [column, -1]]


def _from_sacrebleu(key: str, title: str, metric: Any) -> tuple[Scorer, Statistics]:
    # These two private methods are the ones that sacrebleu's own significance tests are made of.
    def statistics(lines: Lines) -> Doubles:
        return np.array(metric._extract_corpus_statistics(lines, None), np.float64)

    def score(totals: Doubles) -> float:
        return float(metric._compute_score_from_stats(totals.tolist()).score)

    return Scorer(key, title, str(metric.get_signature()), score), statistics
