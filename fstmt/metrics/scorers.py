"""Every metric in one form that takes lines of text. Tokenisers and signatures are sacrebleu's."""

import logging
import unicodedata
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import sacrebleu

from fstmt.core.arrays import Doubles
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import Vocab
from fstmt.metrics.bleu import Bleu
from fstmt.metrics.breakdown import Errors, error_table
from fstmt.metrics.chrf import Chrf
from fstmt.metrics.metric import Metric, sentence_statistics
from fstmt.metrics.nist import Nist
from fstmt.metrics.rates import Accuracy, PositionIndependentErrorRate, SentenceErrorRate, WordErrorRate, error_rate
from fstmt.metrics.ter import Ter

MAX_TER_WORDS = 500  # it tries a thousand moves, each with a table of the line's length squared
_LINES_AT_ONCE = 500  # so that their n-grams stay in the processor's cache

_METRICS: dict[str, tuple[str, Any]] = {
    "bleu": ("BLEU", Bleu),
    "chrf": ("chrF", Chrf),
    "ter": ("TER", Ter),
    "nist": ("NIST", Nist),
    "wer": ("WER", WordErrorRate),
    "per": ("PER", PositionIndependentErrorRate),
    "ser": ("SER", SentenceErrorRate),
    "accuracy": ("accuracy", Accuracy),
}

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
    words = set(chain.from_iterable(map(str.split, chain.from_iterable(texts))))
    if len(set(map(compose, words))) == len(words):
        return list(map(tuple, texts))
    logging.getLogger(__name__).warning("the files mix Unicode forms; unlike sacrebleu, this scores them all as NFC")
    return [tuple(map(compose, lines)) for lines in texts]


def scorers_for(
    name: str, references: Sequence[Lines], tokenize: str | None, lowercase: bool
) -> list[tuple[Scorer, Statistics]]:
    """The scorer for a metric, or the five for "errors". With no `tokenize`, each metric has its customary one."""
    customary = "13a" if name in ("bleu", "nist", "errors") else "none"
    tokenize = customary if name in ("chrf", "ter") else tokenize or customary
    vocab, signature = Vocab(), _signature(name, references, tokenize, lowercase)
    encode = _encoder(vocab, tokenize, lowercase or name == "ter")
    wanted = list(map(encode, references))
    if name == "errors":
        table = cache(lambda lines: error_table(encode(lines), wanted, vocab))
        return [
            (Scorer(kind, kind.replace("_", " "), signature, error_rate), partial(_error_column, table, column))
            for column, kind in enumerate(Errors._fields)
        ]
    title, kind = _METRICS[name]
    metric_of = partial(Chrf, vocab=vocab) if kind is Chrf else kind
    at_once = len(references[0]) if kind is Nist else _LINES_AT_ONCE  # NIST weighs n-grams by all the references
    scorer = Scorer(name, title, signature, kind.score)
    return [(scorer, lambda lines: _statistics(metric_of, encode(lines), wanted, at_once))]


def _signature(name: str, references: Sequence[Lines], tokenize: str, lowercase: bool) -> str:
    # As in sacrebleu, the number of references is "var" if lines differ in it.
    counts = {sum(bool(line.strip()) for line in lines) or len(lines) for lines in zip(*references, strict=True)}
    count = counts.pop() if len(counts) == 1 else "var"
    theirs: dict[str, Any] = {
        "bleu": partial(sacrebleu.BLEU, lowercase, tokenize=tokenize),
        "chrf": partial(sacrebleu.CHRF, lowercase=lowercase),
        "ter": sacrebleu.TER,
    }
    if name in theirs:
        return str(theirs[name](references=[[""]]).get_signature()).replace("nrefs:1", f"nrefs:{count}")
    return f"nrefs:{count}|case:{'lc' if lowercase else 'mixed'}|tok:{tokenize}"


def _encoder(vocab: Vocab, tokenize: str, lowercase: bool) -> Callable[[Lines], Ragged]:
    tokenizer = sacrebleu.BLEU(tokenize=tokenize).tokenizer

    @cache
    def ids_of(text: str) -> list[int]:
        return list(map(vocab.add, tokenizer(text.lower() if lowercase else text).split()))

    def encode(line: str) -> list[int]:
        # These two never look across a space, so each distinct word need be tokenised only once.
        pieces = line.split(" ") if tokenize in ("13a", "none") else [line.rstrip()]
        return list(chain.from_iterable(map(ids_of, pieces)))

    return lambda lines: Ragged.from_rows(list(map(encode, lines)))


def _statistics(
    metric_of: Callable[[list[Ragged]], Metric], hypotheses: Ragged, references: list[Ragged], at_once: int
) -> Doubles:
    starts = range(0, hypotheses.size, at_once)
    blocks = ([text.slice(start, start + at_once) for text in [hypotheses, *references]] for start in starts)
    return np.concatenate([sentence_statistics(metric_of(wanted), found) for found, *wanted in blocks])


def _error_column(table: Statistics, column: int, lines: Lines) -> Doubles:
    return table(lines)[:, [column, -1]]
