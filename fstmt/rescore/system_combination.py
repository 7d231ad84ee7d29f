"""System combination: lattice MBR over a mixture of lattices, and consensus over plain sentences."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fstmt.core.arrays import Array, Bools
from fstmt.core.ragged import Ragged, lengths_to_offsets
from fstmt.core.vocab import EPSILON
from fstmt.fst.build import UnsortedGraph, untangle
from fstmt.fst.confusion import confusion_networks
from fstmt.fst.graph import Graph
from fstmt.fst.paths import backward_costs, nbest, path_labels
from fstmt.rescore.lattice_mbr import find_mbr_paths
from fstmt.rescore.list_mbr import SentenceLists, expected_bleu
from fstmt.rescore.settings import MbrSettings

# Costs are not comparable between systems, so they get little weight beside the n-gram posteriors.
COMBINATION_SETTINGS = MbrSettings(length=0.3, model=0.05)
_CANDIDATES = 30  # from each confusion network


def mix_lattices(systems: Sequence[Graph], weights: Array) -> Graph:
    """For each input, the union of the systems' lattices, normalised so that system i's paths sum to `weights[i]`.

    A lattice's first feature is its cost.
    """
    whole, inputs = (
        Graph.concatenate([each._replace(features=each.features[:, :1]) for each in systems]),
        systems[0].size,
    )
    firsts, lasts = whole.first_state[:-1], whole.first_state[1:] - 1
    entry_costs = (
        -np.log(np.repeat(weights, inputs)) - backward_costs(whole, whole.features[:, 0], log_semiring=True)[firsts]
    )
    start, owner = whole.states + np.arange(inputs), np.tile(np.arange(inputs), len(systems))
    final = start + inputs
    source = np.concatenate([whole.sources(), start[owner], lasts])
    next_state = np.concatenate([whole.next_state, firsts, final[owner]])
    label = np.append(whole.label, np.full(2 * whole.size, EPSILON))
    costs = np.concatenate([whole.features[:, 0], entry_costs, np.zeros(whole.size)])
    return untangle(UnsortedGraph(whole.states + 2 * inputs, start, final, source, next_state, label, costs[:, None]))[
        0
    ]


def combine_lattices(systems: Sequence[Graph], weights: Array, settings: MbrSettings = COMBINATION_SETTINGS) -> Ragged:
    """For each input, the path of any system that has the least risk under the mixture of them all."""
    union = mix_lattices([each._replace(features=settings.scale * each.features) for each in systems], weights)
    return path_labels(union, find_mbr_paths(union, union.features[:, 0], replace(settings, scale=1.0)))


def combine_sentences(systems: Sequence[Ragged], weights: Array) -> Ragged:
    """For each input, the candidate with the highest expected BLEU against the systems' outputs.

    The candidates are those outputs and the best paths of their confusion network. Voting word by word would garble
    sentences whose word orders differ, which BLEU's n-grams guard against.
    """
    weights, inputs = weights / weights.sum(), systems[0].size
    paths = [
        Graph.from_sentences(each)._replace(features=np.zeros((len(each.values), 1), np.float32)) for each in systems
    ]
    union = mix_lattices(paths, weights)
    networks = confusion_networks(union, union.features[:, 0])
    voted = nbest(networks, networks.features[:, 0], _CANDIDATES)
    # The heaviest system comes first, and so wins ties.
    heaviest = np.argsort(-weights, kind="stable")
    sentences = Ragged.concatenate([*(systems[index] for index in heaviest), path_labels(networks, voted)])
    owner = np.append(np.tile(np.arange(inputs), len(systems)), np.repeat(np.arange(inputs), np.diff(voted.first_path)))
    probabilities = np.append(np.repeat(weights[heaviest], inputs), np.zeros(len(voted.costs)))
    order = np.argsort(owner, kind="stable")
    lists = SentenceLists(lengths_to_offsets(np.bincount(owner, minlength=inputs)), sentences.take(order))
    # Smoothed BLEU may prefer a clipped copy of what most systems say, if the others are shorter.
    gains = expected_bleu(lists, probabilities[order]) + _has_majority(lists, probabilities[order])
    return lists.sentences.take(lists.best(gains))


def _has_majority(lists: SentenceLists, probabilities: Array) -> Bools:
    """For each sentence, whether its identical copies hold more than half of its list's probability."""
    numbers: dict[tuple[int, ...], int] = {}
    keys = zip(lists.owners().tolist(), lists.sentences.to_lists(), strict=True)
    sentence_ids = np.array([numbers.setdefault((owner, *words), len(numbers)) for owner, words in keys])
    return np.bincount(sentence_ids, probabilities).round(9)[sentence_ids] > 0.5
