"""System combination: lattice MBR over a mixture of lattices, and consensus over plain sentences."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fstmt.core.arrays import Array, Bools
from fstmt.core.ragged import Ragged, offsets_of
from fstmt.core.vocab import EPSILON
from fstmt.fst.build import Tangle, untangle
from fstmt.fst.confusion import confusion_networks
from fstmt.fst.graph import Graph
from fstmt.fst.paths import backward_costs, nbest, path_labels
from fstmt.rescore.consensus import Lists, expected_bleu
from fstmt.rescore.mbr import least_risk
from fstmt.rescore.settings import MbrSettings

# Systems' costs cannot be compared, so they count for little beside the n-grams that the systems agree on.
MIXTURE = MbrSettings(length=0.3, model=0.05)
_CANDIDATES = 30  # from each confusion network


def mixture(systems: Sequence[Graph], weights: Array) -> Graph:
    """The union of each input's lattices, whose first feature is their cost. System i's paths share `weights[i]`."""
    whole, inputs = (
        Graph.concatenate([each._replace(features=each.features[:, :1]) for each in systems]),
        systems[0].size,
    )
    firsts, lasts = whole.first_state[:-1], whole.first_state[1:] - 1
    entry_costs = -np.log(np.repeat(weights, inputs)) - backward_costs(whole, whole.features[:, 0], summed=True)[firsts]
    start, owner = whole.states + np.arange(inputs), np.tile(np.arange(inputs), len(systems))
    final = start + inputs
    source = np.concatenate([whole.sources(), start[owner], lasts])
    next_state = np.concatenate([whole.next_state, firsts, final[owner]])
    label = np.append(whole.label, np.full(2 * whole.size, EPSILON))
    costs = np.concatenate([whole.features[:, 0], entry_costs, np.zeros(whole.size)])
    return untangle(Tangle(whole.states + 2 * inputs, start, final, source, next_state, label, costs[:, None]))[0]


def combine_lattices(systems: Sequence[Graph], weights: Array, settings: MbrSettings = MIXTURE) -> Ragged:
    """For each input, the path of any system that has the least risk under the mixture of them all."""
    union = mixture([each._replace(features=settings.scale * each.features) for each in systems], weights)
    return path_labels(union, least_risk(union, union.features[:, 0], replace(settings, scale=1.0)))


def combine_sentences(systems: Sequence[Ragged], weights: Array) -> Ragged:
    """For each input, the sentence closest in BLEU to all the systems', from those and from their confusion networks.

    Word-by-word voting alone would garble sentences whose orders differ; the n-grams of BLEU see to that.
    """
    weights, inputs = weights / weights.sum(), systems[0].size
    paths = [
        Graph.from_sentences(each)._replace(features=np.zeros((len(each.values), 1), np.float32)) for each in systems
    ]
    union = mixture(paths, weights)
    networks = confusion_networks(union, union.features[:, 0])
    voted = nbest(networks, networks.features[:, 0], _CANDIDATES)
    # The heaviest system comes first, and so wins ties.
    heaviest = np.argsort(-weights, kind="stable")
    sentences = Ragged.concatenate([*(systems[index] for index in heaviest), path_labels(networks, voted)])
    owner = np.append(np.tile(np.arange(inputs), len(systems)), np.repeat(np.arange(inputs), np.diff(voted.first_path)))
    probabilities = np.append(np.repeat(weights[heaviest], inputs), np.zeros(len(voted.costs)))
    order = np.argsort(owner, kind="stable")
    lists = Lists(offsets_of(np.bincount(owner, minlength=inputs)), sentences.take(order))
    # Smoothed BLEU may prefer a clipped copy of what most systems say, if the others are shorter.
    gains = expected_bleu(lists, probabilities[order]) + _has_majority(lists, probabilities[order])
    return lists.sentences.take(lists.best(gains))


def _has_majority(lists: Lists, probabilities: Array) -> Bools:
    numbers: dict[tuple[int, ...], int] = {}
    keys = zip(lists.owners().tolist(), lists.sentences.to_lists(), strict=True)
    alike = np.array([numbers.setdefault((owner, *words), len(numbers)) for owner, words in keys])
    return np.bincount(alike, probabilities).round(9)[alike] > 0.5
