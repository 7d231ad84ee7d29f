"""The packed machine against the dictionaries that it was made from."""

import math
import random

import numpy as np
import pytest

from fstmt.core.ragged import Ragged
from fstmt.core.vocab import END
from fstmt.fst.machine import NO_STATE, Fst, MachineArcs
from fstmt.ngram.score import score_words

LARGEST_LABEL = 2**31 - 2


def random_machine(seed):
    """Each state's arcs as {label: (next state, cost)}, each state's failure arc, and the labels in use."""
    generator = random.Random(seed)
    states = generator.choice([1, 2, 30])
    # Dense labels, labels whose hashes bunch together (multiples of a Fibonacci number), and scattered ones.
    pool = [range(300), range(0, 300 * 6765, 6765), generator.sample(range(LARGEST_LABEL), 300)][seed % 3]
    labels = sorted({*pool, END, LARGEST_LABEL})

    def cost():
        return generator.randrange(-8, 64) / 8  # exact in float32, as are sums of them

    arcs = [
        {label: (generator.randrange(states), cost()) for label in sorted(generator.sample(labels, fan_out))}
        for fan_out in generator.choices([0, 1, 2, 3, 4, 5, 20, len(labels)], k=states)
    ]
    return arcs, [(generator.randrange(NO_STATE, state), cost()) for state in range(states)], labels


def as_arcs(arcs, failures):
    listed = [(state, label, *arc) for state, own in enumerate(arcs) for label, arc in own.items()]
    integers = (np.array([arc[field] for arc in listed], np.int32) for field in range(3))
    failure_state, failure_cost = zip(*failures, strict=True)
    return MachineArcs(
        *integers,
        np.array([arc[3] for arc in listed], np.float32),
        np.array(failure_state, np.int32),
        np.array(failure_cost, np.float32),
        start=len(arcs) - 1,
    )


def plain_step(arcs, failures, state, label):
    if label in arcs[state]:
        return arcs[state][label]
    fallback, penalty = failures[state]
    if fallback == NO_STATE:
        return 0, math.inf
    next_state, cost = plain_step(arcs, failures, fallback, label)
    return next_state, penalty + cost


@pytest.mark.parametrize("seed", range(30))
def test_every_label_from_every_state(seed):
    arcs, failures, labels = random_machine(seed)
    fst = Fst.from_arcs(as_arcs(arcs, failures))
    probes = sorted({*labels, 0, 1, 301, LARGEST_LABEL - 1})
    words = Ragged.from_rows([[label] for label in probes])
    for state, name in enumerate(fst.states()):
        expected = [plain_step(arcs, failures, state, label)[1] for label in probes]
        assert score_words(fst, words, name, add_end=False).tolist() == expected


@pytest.mark.parametrize("seed", range(30))
def test_a_long_walk(seed):
    arcs, failures, labels = random_machine(seed)
    fst = Fst.from_arcs(as_arcs(arcs, failures))
    words, state, expected = random.Random(seed).choices(labels, k=500), len(arcs) - 1, []
    for label in [*words, END]:
        state, cost = plain_step(arcs, failures, state, label)
        expected.append(cost)
    assert score_words(fst, Ragged.from_rows([words]), fst.start, add_end=True).tolist() == expected


@pytest.mark.parametrize("seed", range(30))
def test_arcs_come_back_as_they_went_in(seed):
    arcs = as_arcs(*random_machine(seed)[:2])
    for ours, given in zip(Fst.from_arcs(arcs).to_arcs(), arcs, strict=True):
        np.testing.assert_array_equal(ours, given, strict=True)
