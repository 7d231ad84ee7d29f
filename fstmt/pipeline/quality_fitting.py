"""Fitting a model's quality score on pairs that it has not been trained on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fstmt.cascade.lexicon import links_input_to_output
from fstmt.cascade.model import Model
from fstmt.cascade.quality.assessment import is_scorable
from fstmt.cascade.quality.evidence import gather_evidence
from fstmt.cascade.quality.features import describe_translations
from fstmt.cascade.quality_estimator import QualityEstimator
from fstmt.cascade.results import Options
from fstmt.core.arrays import Doubles
from fstmt.core.parallel import Workers
from fstmt.core.vocab import Vocab
from fstmt.formats.pair_reader import MemoryEntry
from fstmt.formats.tables import collapse_white_space
from fstmt.metrics.chrf import Chrf
from fstmt.pipeline.cache import StageRunner
from fstmt.pipeline.data.parallel_text import DevSet
from fstmt.pipeline.memory_indexing import index_memory
from fstmt.pipeline.retuning import run_on_model
from fstmt.system.inputs import make_blocks
from fstmt.system.system import System

FEWEST_SENTENCES, _MOST_SENTENCES = 200, 2500


def fit_quality(model: Model, sets: list[DevSet], runner: StageRunner, remembered: Sequence[MemoryEntry] = ()) -> Model:
    """The model with a new quality score, if the sets have enough lines of text; otherwise as it was.

    `remembered` is what the model's memory will hold. The score is fitted with those entries that the sets lack.
    """
    pairs = [
        pair for each in sets if each.lines for pair in zip(each.lines, zip(*each.references, strict=True), strict=True)
    ]
    held_out = {line for line, _ in pairs}
    pairs = [(line, references) for line, references in pairs if any(map(str.strip, references))][:_MOST_SENTENCES]
    if len(pairs) < FEWEST_SENTENCES or not links_input_to_output(model):
        return model
    known = [entry for entry in remembered if collapse_white_space(entry.source) not in held_out]
    bare = replace(model, recipe={}, quality=None)  # fitting reads neither, so they are kept out of its cache key
    estimator = run_on_model(runner, "Fitting the quality score", _fit_estimator, bare, pairs, known)
    return replace(model, quality=estimator or model.quality)


def _fit_estimator(
    model: Model, pairs: list[tuple[str, tuple[str, ...]]], remembered: list[MemoryEntry], workers: Workers
) -> QualityEstimator | None:
    """None if too few of the translations can be scored."""
    if remembered:
        model = model.with_component(index_memory(remembered), first=True)
    lines = [line for line, _ in pairs]
    blocks = System(model).run_blocks(make_blocks(lines), Options(lattice=True), workers)
    found = gather_evidence(model, lines, [result for _, results in blocks for result in results])
    scorable = [index for index, each in enumerate(found) if is_scorable(each)]
    if len(scorable) < FEWEST_SENTENCES:
        return None
    scores = _score_sentences([found[index].result.text for index in scorable], [pairs[index][1] for index in scorable])
    features = describe_translations(model, [found[index] for index in scorable])
    return QualityEstimator.fit(features, scores)


def _score_sentences(texts: list[str], references: list[tuple[str, ...]]) -> Doubles:
    """Each text's chrF against its first reference, as the score is that against one translator's version."""
    sides = texts, [next(filter(str.strip, each)) for each in references]
    vocab = Vocab(text for side in sides for text in side)
    outputs, wanted = (vocab.encode([[text] for text in side]) for side in sides)
    return Chrf.score(Chrf([wanted], vocab).statistics(outputs, np.arange(len(texts), dtype=np.int32)))
