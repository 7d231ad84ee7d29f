"""With no pruning, the decoder must find what pynini finds by composing the same machines."""

from dataclasses import replace

import numpy as np
import pytest
from cascade_parts import GivenMachine, prepare_words
from random_models import WORDS, trained

from fstmt.cascade.exact_search import BudgetError, ExactSearch, convert_paths, search_exactly
from fstmt.cascade.search import Search
from fstmt.cascade.source import prepare_source
from fstmt.core.vocab import END, UNKNOWN
from fstmt.fst.lattice import Lattice
from fstmt.fst.machine import NO_STATE, Fst, MachineArcs
from fstmt.search.decoder import SearchSettings
from fstmt.search.network import Scorer

pytest.importorskip("pynini")

NO_PRUNING = SearchSettings(beam=np.inf, expansions=200_000)


def random_machine(random, reads, symbols):
    """A scorer over four classes, with failure arcs, negative costs, and labels that it rejects."""
    states, labels = 4, [END, UNKNOWN, 4, 5, 6]
    source, label = np.repeat(np.arange(states), len(labels)), np.tile(labels, states)
    kept = random.random(len(label)) < np.where(source == 0, 0.9, 0.5)
    columns = source[kept], label[kept], random.integers(states, size=kept.sum())
    failure = np.array([NO_STATE, 0, 1, random.choice([NO_STATE, 0])], np.int32)
    costs, failure_costs = (random.uniform(-1, 3, size).astype(np.float32) for size in (kept.sum(), states))
    fst = Fst.from_arcs(MachineArcs(*(column.astype(np.int32) for column in columns), costs, failure, failure_costs, 2))
    classes = np.append(np.arange(4), random.integers(3, 7, symbols - 4)).astype(np.int32)
    return Scorer(f"random-{reads}", reads, fst, classes)


def shaken(model, random, with_machine):
    """Random weights, some negative, and perhaps a random machine besides the n-gram models."""
    sizes = {"words": len(model.target_vocab), "tuples": model.tuples.size}
    reads = str(random.choice(list(sizes)))
    if with_machine:
        model = model.with_component(GivenMachine(random_machine(random, reads, sizes[reads])))
    return replace(model, weights={name: float(random.uniform(-0.4, 1)) for name in model.weights})


def random_text(model, random):
    forced = {"term": ["Y", "new", "U"], "nothing": []}
    words = [*WORDS, *WORDS, "unseen", "X", *forced]
    return prepare_words(model, [random.choice(words, random.integers(1, 6)).tolist() for _ in range(6)], forced)


def random_lattice(model, random):
    hypotheses = [
        (random.choice([*WORDS, "unseen"], random.integers(0, 5)).tolist(), random.uniform(-2, 0)) for _ in range(4)
    ]
    lattice = Lattice.from_hypotheses([*hypotheses, (["a", "b"], -1)])
    return prepare_source(model, (lattice.confusion_network() if random.random() < 0.5 else lattice).as_batch())


def totals(results):
    """Each path's sum of each feature."""
    offsets = results.derivations.graph.arc_offsets
    running = np.cumsum(np.pad(results.compute_features(), ((1, 0), (0, 0))), axis=0, dtype=np.float64)
    return running[offsets[1:]] - running[offsets[:-1]]


@pytest.mark.parametrize("make_input", [random_text, random_lattice])
@pytest.mark.parametrize("reordering", ["none", "statistical", "window"])
@pytest.mark.parametrize("seed", range(4))
def test_decoder_finds_the_shortest_path(seed, reordering, make_input):
    random, compared = np.random.default_rng([seed, len(reordering)]), 0
    for trial in range(4):
        model = shaken(trained(seed, reordering), random, with_machine=trial % 2)
        source = make_input(model, random)
        search = ExactSearch(model, source)
        paths = [search.find_best(search.segment(index)) for index in range(source.graph.size)]
        ours, theirs = Search.run(model, source, settings=NO_PRUNING), convert_paths(model, source, paths)
        assert ours.derivations.found.tolist() == [path is not None for path in paths]
        costs = totals(ours) @ list(Search.run(model, source).get_weights().values())
        assert costs == pytest.approx([path.cost if path else 0 for path in paths], abs=2e-3)
        # The same features and words: the same path, up to ties such as the order of two dropped words.
        assert totals(ours) == pytest.approx(totals(theirs), abs=2e-3)
        assert ours.get_sentences() == theirs.get_sentences()
        compared += ours.derivations.found.sum()
    assert compared >= 2


def test_a_narrow_beam_fails_this_comparison():
    random = np.random.default_rng(0)
    model = shaken(trained(0, "statistical"), random, with_machine=False)
    source = prepare_words(model, [random.choice(WORDS, 5).tolist() for _ in range(12)])
    weights = list(Search.run(model, source).get_weights().values())
    greedy = totals(Search.run(model, source, settings=SearchSettings(beam=0.01, expansions=1))) @ weights
    best = totals(search_exactly(model, source)) @ weights
    assert (greedy > best - 1e-3).all() and (greedy > best + 0.01).any()


def test_blank_lines_stay_blank():
    model = trained(0, "statistical")
    sentences = search_exactly(model, prepare_words(model, [[], ["unseen"], []])).get_sentences()
    assert sentences == [[], ["unseen"], []]
    assert search_exactly(model, prepare_words(model, [[]])).get_sentences() == [[]]


def test_the_budget_is_an_error_that_quotes_the_input():
    model = trained(0, "statistical")
    source = prepare_words(model, [list("abcdefg")])
    with pytest.raises(BudgetError, match=r"'a b c d e f g': exact search needs more than 50 states"):
        search_exactly(model, source, max_states=50)
