"""Word times follow their arcs through every operation on lattices, and through the cascade."""

from dataclasses import replace

import numpy as np
import pytest

from fstmt import FstmtError, Lattice, Options
from fstmt.fst.lattice import LatticeBatch
from fstmt.fst.times import fill_times

SECOND = {"the": 0, "a": 0, "uh": 1, "red": 2, "bed": 2, "house": 3, "car": 3}  # when each word begins


def timed(*hypotheses):
    lattice = Lattice.from_hypotheses(hypotheses)
    starts = [SECOND.get(lattice.vocab.spellings[label], np.nan) for label in lattice.graph.label]
    return replace(lattice, times=np.array(starts, float)[:, None] + [0, 0.5])


RED_HOUSE = timed(("the uh red house", -0.1), ("a uh bed car", -3), ("the uh red car", -9))


@pytest.mark.parametrize(
    "operation",
    [
        lambda batch: batch.pruned(4),
        lambda batch: batch.respelled(lambda word: [] if word == "uh" else [word, word]).without_epsilons(),
        lambda batch: batch.simplified(),
        lambda batch: batch.confusion_network(),
        lambda batch: LatticeBatch.concatenate([Lattice.from_hypotheses([("x", 0)]).as_batch(), batch]).take([1])[0],
    ],
)
def test_each_word_keeps_its_time(operation):
    (lattice,) = operation(RED_HOUSE.as_batch())
    arcs = np.flatnonzero(lattice.graph.label)
    starts = [SECOND[lattice.vocab.spellings[label]] for label in lattice.graph.label[arcs]]
    assert len(arcs) >= 4
    assert lattice.times[arcs].tolist() == [[start, start + 0.5] for start in starts]


def test_times_that_do_not_fit_the_arcs_are_refused():
    with pytest.raises(FstmtError, match="a start and an end for each"):
        replace(RED_HOUSE, times=np.zeros((1, 2)))


def test_a_word_without_a_time_is_an_instant_beside_its_neighbour():
    nothing = [np.nan, np.nan]
    assert fill_times(np.array([nothing, [1, 2], nothing, [4, 5]])) == [(1, 1), (1, 2), (2, 2), (4, 5)]
    assert fill_times(np.array([nothing])) is None


def test_a_result_has_the_times_of_the_words_that_were_translated(demo_system):
    untimed = Lattice.from_hypotheses([("the red house", 0)])
    result, other = demo_system.run([RED_HOUSE, untimed], Options(alignments=True))
    assert (result.source, result.text) == ("the red house .", "La casa roja.")
    assert result.source_times == [(0, 0.5), (2, 2.5), (3, 3.5), (3.5, 3.5)]
    assert [start for start, _ in result.times] == [0, 3, 2]
    assert other.source_times is other.times is None


def test_a_term_lasts_from_its_first_word_to_its_last(demo_system):
    result = demo_system.with_glossary({"red house": "Casarroja"}).run(RED_HOUSE, Options(alignments=True))
    assert result.times[1] == (2, 3.5)
