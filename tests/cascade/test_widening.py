"""The paths of a lattice share the search's expansions, so a lattice gets more of them than a line does."""

import random
from dataclasses import replace

from toy_data import ADJECTIVES, NOUNS, toy_corpus, train_toy, write

from fstmt import Options, System
from fstmt.formats.lattices import read_lattices
from fstmt.pipeline.retuning import change_settings


def test_only_lattices_are_searched_more_widely(tmp_path):
    rng, trained = random.Random(0), train_toy().model

    def scores(inputs, widening, times=1):
        model = change_settings(trained, {"speech.widening": widening, "search.expansions": 1})[0]
        system = System(replace(model, search=model.search.widened(times)))
        return [result.score for result in system.run(inputs, Options(features=True), threads=1)]

    bins = [" ".join(f"{word} 0.2" for word in rng.sample(ADJECTIVES + NOUNS, 5)) for _ in range(120)]
    networks = ["\n".join(bins[first : first + 6]) + "\n" for first in range(0, len(bins), 6)]
    lattices, lines = next(read_lattices(write(tmp_path / "a.cn", networks))), toy_corpus(20, seed=1)[0]
    assert scores(lattices, 4) == scores(lattices, 1, times=4)
    assert sum(scores(lattices, 4)) > sum(scores(lattices, 1)) + 1
    assert scores(lines, 4) == scores(lines, 1) != scores(lines, 1, times=4)
