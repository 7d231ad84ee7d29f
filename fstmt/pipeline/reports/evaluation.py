"""Measuring a model on dev and test sets."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from fstmt.cascade.model import Model
from fstmt.cascade.results import Options
from fstmt.cascade.source import Block
from fstmt.core.parallel import Workers
from fstmt.fst.lattice import LatticeBatch
from fstmt.pipeline.data.datasets import MetricName, ScoreSettings
from fstmt.pipeline.data.parallel_text import DevSet
from fstmt.system.system import System
from fstmt.text.factors import parse_factors

_UNKNOWN_EXAMPLES = 20


@dataclass(frozen=True)
class Coverage:
    """How many source tokens the model has no translation of. A lattice counts as its best path."""

    tokens: int
    unknown: int
    commonest: dict[str, int]  # the most frequent unknown tokens, with their counts

    @property
    def percent(self) -> float:
        """The unknown tokens as a percentage of all."""
        return 100 * self.unknown / max(self.tokens, 1)


@dataclass(frozen=True)
class Score:
    """A metric's score on a test set, with the signature of the settings that it depends on."""

    name: str
    score: float
    signature: str


@dataclass(frozen=True)
class Evaluation:
    """The results on one test set. The texts are kept, so that two runs can be compared later."""

    scores: dict[str, Score]
    coverage: Coverage
    scoring: ScoreSettings
    translations: list[str]
    references: list[list[str]]


def measure_coverage(model: Model, blocks: Sequence[Block]) -> Coverage:
    """Count the source tokens, and those that the model has no unit for."""
    counts = Counter(token for block in blocks for token in _tokenise_source(model, block))
    known = model.units.translatable[model.source_vocab.lookup(counts)]
    unknown = Counter({token: counts[token] for token, is_known in zip(counts, known, strict=True) if not is_known})
    return Coverage(counts.total(), unknown.total(), dict(unknown.most_common(_UNKNOWN_EXAMPLES)))


def _tokenise_source(model: Model, block: Block) -> Iterator[str]:
    """The tokens of a block's lines, or of its lattices' best paths."""
    if isinstance(block, LatticeBatch):
        return chain.from_iterable(model.text.spoken_tokens(word) for best in block.best() for word in best.words)
    return chain.from_iterable(map(model.text.source_tokens, block))


def evaluate_system(system: System, test: DevSet, settings: ScoreSettings, workers: Workers) -> Evaluation:
    """Translate a test set and score it. TER is left out if a line is too long for it."""
    from fstmt.metrics.scorers import MAX_TER_WORDS, in_one_form, scorers_for

    translations = [each.text for _, results in system.run_blocks(test.source, Options(), workers) for each in results]
    if names := system.model.text.settings.factors:
        words = [[str(parse_factors(line, names)) for line in lines] for lines in test.references]
        test = test._replace(references=words)
    output, *references = in_one_form([translations, *test.references])
    metrics = settings.metrics or _choose_default_metrics(system.model)
    if "ter" in metrics and any(len(line.split()) > MAX_TER_WORDS for line in chain(output, *references)):
        logging.getLogger(__name__).warning("a line has more than %d words, so TER is left out", MAX_TER_WORDS)
        metrics = tuple(name for name in metrics if name != "ter") or _choose_default_metrics(system.model)
    tokenize = settings.tokenize or ("none" if system.model.text.settings.tokenized else None)
    scores = {
        scorer.key: Score(scorer.title, scorer.value(statistics(output).sum(axis=0)), scorer.signature)
        for name in metrics
        for scorer, statistics in scorers_for(name, references, tokenize, settings.lowercase)
    }
    scoring = ScoreSettings(metrics, tokenize, settings.lowercase)
    return Evaluation(scores, measure_coverage(system.model, test.source), scoring, translations, test.references)


def _choose_default_metrics(model: Model) -> tuple[MetricName, ...]:
    """BLEU and chrF for sentences, accuracy for spellings, and error rates for pronunciations."""
    if model.text.letters is None:
        return "bleu", "chrf"
    return ("accuracy",) if model.text.letters.symbols is None else ("ser", "wer")
