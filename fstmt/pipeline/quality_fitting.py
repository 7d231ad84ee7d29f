"""Fitting a model's quality score on pairs that it has not been trained on."""

from dataclasses import replace

import numpy as np

from fstmt.cascade.model import Model
from fstmt.cascade.quality.assessment import is_scorable
from fstmt.cascade.quality.evidence import gather_evidence, links_input_to_output
from fstmt.cascade.quality.features import describe_translations
from fstmt.cascade.quality_estimator import QualityEstimator
from fstmt.cascade.results import Options
from fstmt.core.arrays import Doubles
from fstmt.core.parallel import Workers
from fstmt.core.vocab import Vocab
from fstmt.metrics.chrf import Chrf
from fstmt.pipeline.data.parallel_text import DevSet
from fstmt.system.inputs import make_blocks
from fstmt.system.system import System

FEWEST_SENTENCES, _MOST_SENTENCES = 200, 2500


def fit_quality(model: Model, sets: list[DevSet], workers: Workers) -> Model:
    """The model with a new quality score, if the sets have enough lines of text; otherwise as it was."""
    pairs = [
        pair for each in sets if each.lines for pair in zip(each.lines, zip(*each.references, strict=True), strict=True)
    ]
    pairs = [(line, references) for line, references in pairs if any(map(str.strip, references))][:_MOST_SENTENCES]
    if len(pairs) < FEWEST_SENTENCES or not links_input_to_output(model):
        return model
    lines = [line for line, _ in pairs]
    blocks = System(model).run_blocks(make_blocks(lines), Options(lattice=True), workers)
    found = gather_evidence(model, lines, [result for _, results in blocks for result in results])
    scorable = [index for index, each in enumerate(found) if is_scorable(each)]
    if len(scorable) < FEWEST_SENTENCES:
        return model
    scores = _score_sentences([found[index].result.text for index in scorable], [pairs[index][1] for index in scorable])
    features = describe_translations(model, [found[index] for index in scorable])
    return replace(model, quality=QualityEstimator.fit(features, scores))


def _score_sentences(texts: list[str], references: list[tuple[str, ...]]) -> Doubles:
    """Each text's chrF against its first reference, as the score is that against one translator's version."""
    sides = texts, [next(filter(str.strip, each)) for each in references]
    vocab = Vocab(text for side in sides for text in side)
    outputs, wanted = (vocab.encode([[text] for text in side]) for side in sides)
    return Chrf.score(Chrf([wanted], vocab).statistics(outputs, np.arange(len(texts), dtype=np.int32)))
