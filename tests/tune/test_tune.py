from itertools import pairwise

import numpy as np
import pytest
from scoring import corpus_score

from fstmt.core.parallel import Workers
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import EPSILON, FIRST_WORD, Vocab
from fstmt.fst.graph import Graph
from fstmt.fst.paths import best_paths, path_labels
from fstmt.metrics.bleu import Bleu
from fstmt.tune.envelope import lower_envelope, lower_envelope_of_lists
from fstmt.tune.tuner import OPTIMISERS, TuneSettings, tune

VOCAB = Vocab(f"w{number}" for number in range(300))
SCALES = np.array([1, 100, 0.01, 1, 1, 1, 1])
IDEAL = np.array([2, 1, 1, 0, 0, 0, 0]) / SCALES
START = np.array([0.2, 0.1, 1, 1, 0.5, 0.7, -0.3]) / SCALES


def task(seed, sentences=150, slots=8, choices=4):
    """Confusion networks whose features are three clues to the right word, noise, a word count and two constants."""
    random = np.random.default_rng(seed)
    shape = (sentences, slots, choices)
    labels = random.integers(FIRST_WORD, len(VOCAB), shape)
    labels[..., -1] = EPSILON
    features = np.zeros((*shape, len(SCALES)))
    features[..., :4] = random.normal(size=(*shape, 4))
    features[:, :, 0, :3] -= [1.6, 0.8, 0.8]
    features[..., 4], features[..., 5] = labels != EPSILON, 0.1
    source = np.repeat(np.arange(sentences)[:, None] * (slots + 1) + np.arange(slots), choices)
    first_state = np.arange(sentences + 1) * (slots + 1)
    graph, _ = Graph.from_arcs(first_state, source, source + 1, labels.ravel(), (features * SCALES).reshape(-1, 7))
    return graph, [Ragged.from_rows(labels[:, :, 0].tolist())]


def tuned(graph, references, start=START, threads=1, **settings):
    return tune(lambda weights: [graph], references, VOCAB, start, TuneSettings(**settings), Workers(threads))


def bleu(graph, references, weights):
    return corpus_score(Bleu(references), path_labels(graph, best_paths(graph, graph.costs(weights))))


@pytest.mark.parametrize("optimiser", OPTIMISERS)
def test_tuning_nears_the_ideal_weights_on_unseen_sentences(optimiser):
    dev, test = task(0), task(1, 1000)
    result = tuned(*dev, optimiser=optimiser, nbest=30)
    assert bleu(*test, START) + 20 < bleu(*test, IDEAL) - 2 < bleu(*test, result.weights)
    assert result.scores[0] == pytest.approx(bleu(*dev, START))
    assert max(result.scores) == pytest.approx(bleu(*dev, result.weights))
    assert result.weights[5:].tolist() == START[5:].tolist()
    assert 0.7 < dev[0].costs(result.weights).std() / dev[0].costs(START).std() < 1.4


@pytest.mark.parametrize("optimiser", OPTIMISERS)
def test_a_seed_gives_one_result(optimiser):
    first, second = (tuned(*task(2, 30), threads=threads, optimiser=optimiser, iterations=2) for threads in (1, 2))
    assert first.weights.tobytes() == second.weights.tobytes()


def test_the_scale_of_a_feature_changes_nothing():
    graph, references = task(3)
    factors = 2.0 ** np.array([10, -10, 0, 5, -5, 0, 0])
    rescaled = graph._replace(features=(graph.features * factors).astype(np.float32))
    expected = tuned(graph, references).weights
    assert tuned(rescaled, references, START / factors).weights * factors == pytest.approx(expected)


def test_a_feature_seen_in_one_sentence_barely_moves():
    graph, references = task(4)
    graph.features[1, 6] = 1
    assert abs(tuned(graph, references).weights[6] - START[6]) < 0.3


def test_the_output_is_as_long_as_the_references():
    test, (references,) = task(1, 1000)
    weights = tuned(*task(5, 500), start=START + 3 * np.eye(7)[4]).weights
    assert len(path_labels(test, best_paths(test, test.costs(weights))).values) > 0.99 * len(references.values)


@pytest.mark.parametrize("metric", ["chrf", "nist", "wer", "ser", {"bleu": 2, "wer": 1}])
def test_every_metric_leads_to_good_weights(metric):
    dev, test = task(6, 300, slots=4), task(7, 1000, slots=4)
    assert bleu(*test, tuned(*dev, metric=metric).weights) > bleu(*test, IDEAL) - 4


def test_a_mix_is_a_weighted_mean():
    scores = [tuned(*task(8), metric=metric, iterations=0).scores for metric in ("bleu", "wer", {"bleu": 3, "wer": 1})]
    assert scores[2] == pytest.approx([0.75 * scores[0][0] + 0.25 * scores[1][0]])


def test_tuning_stops_once_it_has_settled():
    assert len(tuned(*task(9), iterations=50).scores) < 12


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("optimiser", OPTIMISERS)
def test_hopeless_dev_sets_give_finite_weights(optimiser):
    graph, references = task(10, 3, slots=2)
    blank = [Ragged.from_rows([[], [], []])]
    no_choice = Graph.from_sentences(references[0])._replace(features=np.ones((6, 7), np.float32))
    assert tuned(no_choice, references, optimiser=optimiser).weights.tolist() == START.tolist()
    assert tuned(graph, blank, optimiser=optimiser).weights.tolist() == START.tolist()
    for start in (START, np.zeros(7)):
        result = tuned(graph, references + blank, start, optimiser=optimiser, metric="wer")
        assert np.isfinite(result.weights).all() and np.isfinite(result.scores).all()


def random_lattices(random, whole_numbers):
    sizes = random.integers(1, 8, 5)
    first_state = np.concatenate([[0], sizes.cumsum()])
    arcs = [
        (state, target)
        for start, end in pairwise(first_state)
        for state in range(start, end - 1)
        for target in [state + 1, *random.integers(state + 1, end, random.integers(4))]
    ]
    source, target = np.array(arcs, int).reshape(-1, 2).T
    features = random.integers(-2, 3, (len(arcs), 2)) if whole_numbers else random.normal(size=(len(arcs), 2))
    return Graph.from_arcs(first_state, source, target, np.zeros(len(arcs)), features)[0]


def all_paths(graph, state):
    arcs = range(graph.first_arc[state], graph.first_arc[state + 1])
    return [[arc, *rest] for arc in arcs for rest in all_paths(graph, graph.next_state[arc])] or [[]]


@pytest.mark.parametrize("seed", range(40))
def test_the_envelope_equals_brute_force(seed):
    graph, reach = random_lattices(np.random.default_rng(seed), whole_numbers=seed % 2), 5
    features = graph.features.astype(float)
    paths, starts, slopes = lower_envelope(graph, *features.T, reach)
    for lattice, (first, end) in enumerate(pairwise(paths.first_path)):
        possible = all_paths(graph, graph.first_state[lattice])
        lines = np.array([features[path].sum(axis=0) for path in possible])
        edges = [*starts[first:end], reach]
        assert edges[0] == -reach and (np.diff(edges) > 0).all() and (np.diff(slopes[first:end]) < 0).all()
        for path, steps in zip(range(first, end), pairwise(edges), strict=True):
            line = lines[possible.index(paths.arcs.row(path).tolist())]
            assert line == pytest.approx([paths.costs[path], slopes[path]])
            # A line that is lowest at both ends of an interval is lowest all through it.
            for step in steps:
                assert line @ [1, step] == pytest.approx((lines @ [1, step]).min())


def test_an_envelope_may_have_any_number_of_segments():
    touching_points = np.linspace(-1, 1, 500)
    envelope = lower_envelope_of_lists(np.array([0, 500]), touching_points**2, -2 * touching_points, 2)
    assert envelope.paths.arcs.values.tolist() == list(range(500))
