"""Every metric in one form that takes lines of text. Tokenisers and signatures are sacrebleu's."""

import logging
import unicodedata
from collections.abc import Callable, Iterable, Sequence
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
from fstmt.metrics.overlap import Meteor, SentenceMean, score_rouge_l, score_rouge_s
from fstmt.metrics.rates import Accuracy, PositionIndependentErrorRate, SentenceErrorRate, WordErrorRate, error_rate
from fstmt.metrics.ter import Ter

MAX_TER_WORDS = 500  # it tries a thousand moves, each with a table of the line's length squared
_LINES_AT_ONCE = 500  # so that their n-grams stay in the processor's cache

_METRICS: dict[str, tuple[str, Any]] = {
    "bleu": ("BLEU", Bleu),
    "chrf": ("chrF", Chrf),
    "ter": ("TER", Ter),
    "nist": ("NIST", Nist),
    "meteor": ("METEOR", SentenceMean),
    "rouge-l": ("ROUGE-L", SentenceMean),
    "rouge-s": ("ROUGE-S4", SentenceMean),
    "wer": ("WER", WordErrorRate),
    "per": ("PER", PositionIndependentErrorRate),
    "ser": ("SER", SentenceErrorRate),
    "accuracy": ("accuracy", Accuracy),
}

Lines = tuple[str, ...]
Statistics = Callable[[Lines], Doubles]  # gives a row for each line


class ReportedMetric(NamedTuple):
    """A metric as a report shows it: its names, its signature, and its function from summed statistics to a score."""

    key: str
    title: str
    signature: str  # the settings on which the score depends
    score: Callable[[Doubles], Any]

    def value(self, totals: Doubles) -> float:
        """The score for summed statistics, as a plain float."""
        return float(self.score(totals))


def in_one_form(texts: Sequence[Sequence[str]]) -> list[Lines]:
    """The texts as they are or, if one word is encoded in two ways that would fail to match, all in NFC."""
    convert = choose_form(texts)
    return [tuple(map(convert, lines)) for lines in texts]


def choose_form(texts: Sequence[Iterable[str]]) -> Callable[[str], str]:
    """The function that `in_one_form` applies to each line. The texts may be read twice."""
    compose = partial(unicodedata.normalize, "NFC")
    lines = (line for line in chain.from_iterable(texts) if not unicodedata.is_normalized("NFC", line))
    decomposed = {word for line in lines for word in line.split() if compose(word) != word}
    composed = set(map(compose, decomposed))
    words = chain.from_iterable(map(str.split, chain.from_iterable(texts)))
    if not composed or (len(composed) == len(decomposed) and composed.isdisjoint(words)):
        return str
    logging.getLogger(__name__).warning("the files mix Unicode forms; unlike sacrebleu, this scores them all as NFC")
    return compose


def scorers_for(
    name: str, references: Sequence[Lines], tokenize: str | None, lowercase: bool, meteor: Meteor | None = None
) -> list[tuple[ReportedMetric, Statistics]]:
    """The named metric, or the five kinds for "errors", each with a function from lines to their statistics.

    With no `tokenize`, each metric uses its customary tokeniser. `meteor` has that metric's stemmer and synonyms.
    """
    customary = "13a" if name in ("bleu", "nist", "meteor", "rouge-l", "rouge-s", "errors") else "none"
    lowercase |= name == "meteor"
    tokenize = customary if name in ("chrf", "ter") else tokenize or customary
    vocab, signature = Vocab(), _make_signature(name, references, tokenize, lowercase)
    encode = _make_encoder(vocab, tokenize, lowercase or name == "ter")
    wanted = list(map(encode, references))
    if name == "errors":
        table = cache(lambda lines: error_table(encode(lines), wanted, vocab))
        return [
            (
                ReportedMetric(kind, kind.replace("_", " "), signature, error_rate),
                partial(_select_error_column, table, column),
            )
            for column, kind in enumerate(Errors._fields)
        ]
    title, kind = _METRICS[name]
    metric_of: Any = partial(Chrf, vocab=vocab) if kind is Chrf else kind
    if name == "meteor":
        meteor = meteor or Meteor()
        metric_of, signature = partial(SentenceMean, meteor.compare, vocab), signature + meteor.signature
    elif kind is SentenceMean:
        metric_of = partial(SentenceMean, score_rouge_l if name == "rouge-l" else score_rouge_s, vocab)
    at_once = len(references[0]) if kind is Nist else _LINES_AT_ONCE  # NIST weighs n-grams by all the references
    reported = ReportedMetric(name, title, signature, kind.score)
    return [(reported, lambda lines: _compute_statistics(metric_of, encode(lines), wanted, at_once))]


def _make_signature(name: str, references: Sequence[Lines], tokenize: str, lowercase: bool) -> str:
    """sacrebleu's signature for the metrics that it has, and one of the same form for the others."""
    counts = {sum(bool(line.strip()) for line in lines) or len(lines) for lines in zip(*references, strict=True)}
    count = counts.pop() if len(counts) == 1 else "var"
    sacrebleu_metrics: dict[str, Any] = {
        "bleu": partial(sacrebleu.BLEU, lowercase, tokenize=tokenize),
        "chrf": partial(sacrebleu.CHRF, lowercase=lowercase),
        "ter": sacrebleu.TER,
    }
    if name in sacrebleu_metrics:
        return str(sacrebleu_metrics[name](references=[[""]]).get_signature()).replace("nrefs:1", f"nrefs:{count}")
    return f"nrefs:{count}|case:{'lc' if lowercase else 'mixed'}|tok:{tokenize}"


@cache
def _get_tokenizer(name: str) -> Callable[[str], str]:
    """One tokeniser serves every block of a text, as each remembers its latest results."""
    return sacrebleu.BLEU(tokenize=name).tokenizer


def _make_encoder(vocab: Vocab, tokenize: str, lowercase: bool) -> Callable[[Lines], Ragged]:
    """A function that tokenises lines and encodes them as ids, adding new words to `vocab`."""
    tokenizer = _get_tokenizer(tokenize)

    @cache
    def ids_of(text: str) -> list[int]:
        return list(map(vocab.add, tokenizer(text.lower() if lowercase else text).split()))

    def encode(line: str) -> list[int]:
        # These two never look across a space, so each distinct word need be tokenised only once.
        pieces = line.split(" ") if tokenize in ("13a", "none") else [line.rstrip()]
        return list(chain.from_iterable(map(ids_of, pieces)))

    return lambda lines: Ragged.from_rows(list(map(encode, lines)))


def _compute_statistics(
    metric_of: Callable[[list[Ragged]], Metric], hypotheses: Ragged, references: list[Ragged], at_once: int
) -> Doubles:
    """Each hypothesis's statistics, computed in blocks of `at_once` sentences."""
    starts = range(0, hypotheses.size, at_once)
    blocks = ([text.slice(start, start + at_once) for text in [hypotheses, *references]] for start in starts)
    return np.concatenate([sentence_statistics(metric_of(wanted), found) for found, *wanted in blocks])


def _select_error_column(table: Statistics, column: int, lines: Lines) -> Doubles:
    """The statistics of one kind of error: its count and the reference length."""
    return table(lines)[:, [column, -1]]
