import numpy as np
import pytest

from fstmt.core.ragged import Ragged
from fstmt.core.vocab import EPSILON, FIRST_WORD, Vocab
from fstmt.fst.graph import Graph
from fstmt.fst.paths import best_paths, path_labels
from fstmt.metrics.bleu import Bleu
from fstmt.metrics.metric import corpus_score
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
    return tune(lambda weights: graph, references, VOCAB, start, TuneSettings(**settings), threads)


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
    assert 0.7 < np.linalg.norm((result.weights * SCALES)[:4]) / np.linalg.norm((START * SCALES)[:4]) < 1.4
