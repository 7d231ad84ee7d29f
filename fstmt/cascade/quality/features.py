"""The features from which a translation's quality is estimated."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from fstmt.cascade.contracts import Machine, SourceStage
from fstmt.cascade.model import Model
from fstmt.cascade.quality.evidence import Evidence, Side
from fstmt.cascade.quality.word_statistics import compute_word_statistics
from fstmt.cascade.quality_estimator import BREVITY
from fstmt.core.arrays import Array, Doubles
from fstmt.core.ragged import Ragged
from fstmt.fst.lattice import Lattice, LatticeBatch
from fstmt.fst.paths import nbest, path_features, path_labels
from fstmt.metrics.chrf import Chrf

_RIVALS = 12  # paths of each lattice


def describe_translations(model: Model, found: Sequence[Evidence]) -> dict[str, Doubles]:
    """Each feature's values for translations whose results have features and lattices."""
    lengths = np.array([max(len(each.source.tokens), 1) for each in found])
    is_repair = np.array([each.result.match is not None for each in found])
    features = {
        BREVITY: 1 / lengths,
        "length": np.log(lengths),
        "letters": np.log1p([len(each.target.text) for each in found]),
        "prose": np.array([len(each.source.text) / max(len(each.line), 1) for each in found]),
        "accelerator": np.array([model.text.strip_accelerator(each.line) != each.line for each in found], float),
        "repair": is_repair.astype(float),
        "similarity": _measure_similarity(model, [each.line for each in found]),
    }
    features |= _describe_words(model, found) | _measure_agreement([each.result.lattice for each in found])
    # A repair's stored words are not the table's units, so only the costs of their wording say anything.
    wording = {machine.name for machine in model.select(Machine) if machine.get_scorer(model).reads == "words"}
    for name in found[0].result.features or ():
        values = np.array([(each.result.features or {}).get(name, 0) for each in found]) / lengths
        features[f"{name} per word"] = values if name in wording else values * ~is_repair
    return features


def _measure_similarity(model: Model, lines: list[str]) -> Doubles:
    similarities = (stage.measure_similarity(lines) for stage in model.select(SourceStage))
    return reduce(np.maximum, (each for each in similarities if each is not None), np.zeros(len(lines)))


def _describe_words(model: Model, found: Sequence[Evidence]) -> dict[str, Doubles]:
    statistics, sources = model.derive_from_table(compute_word_statistics), [each.source for each in found]
    words = model.source_vocab.encode([side.tokens for side in sources])
    uses, rarest = np.log(statistics.uses[words.values] + 0.5), np.full(len(found), 10.0)
    np.minimum.at(rarest, words.owners(), uses)
    support, other_support = (
        [value for side in sides for value in side.support] for sides in (sources, [each.target for each in found])
    )
    by_word = {
        "uses": uses,
        "unknown": statistics.uses[words.values] == 0,
        "top share": statistics.top_share[words.values],
        "copied": np.equal(support, 1),
        "support": np.sqrt(support),
    }
    means = {name: _average_by_letters(sources, values) for name, values in by_word.items()}
    target_support = _average_by_letters([each.target for each in found], np.sqrt(other_support))
    return means | {"rarest": rarest, "target support": target_support, "all copied": 1.0 * (means["copied"] > 0.95)}


def _average_by_letters(sides: Sequence[Side], values: Array) -> Doubles:
    weights = np.array([len(token) if token[0].isalnum() else 0.1 for side in sides for token in side.tokens])
    owners = np.repeat(np.arange(len(sides)), [len(side.tokens) for side in sides])
    return np.bincount(owners, weights * values, len(sides)) / np.maximum(np.bincount(owners, weights, len(sides)), 0.1)


def _measure_agreement(lattices: Sequence[Lattice | None]) -> dict[str, Doubles]:
    """The chrF of each lattice's best path against its rivals: expected under the model, and the plain mean."""
    batch = LatticeBatch.concatenate([lattice.as_batch() for lattice in lattices if lattice])
    paths = nbest(batch.graph, batch.costs(), _RIVALS)
    sentences, costs = (
        path_labels(batch.graph, paths),
        np.einsum("pf,f->p", path_features(batch.graph, paths), batch.weight_vector()),
    )
    owner = np.repeat(np.arange(len(batch)), np.diff(paths.first_path)).astype(np.int32)
    best: Ragged = sentences.take(paths.first_path[:-1])
    scores = Chrf.score(Chrf([best], batch.vocab).statistics(sentences, owner)) / 100
    shares = np.exp(costs[paths.first_path[owner]] - costs)
    return {
        "agreement": np.bincount(owner, shares * scores) / np.bincount(owner, shares),
        "mean agreement": np.bincount(owner, scores) / np.bincount(owner),
        "doubt": np.log(np.bincount(owner, shares)),
    }
