"""A letter model's tuple n-gram as one transducer from letters to symbols."""

from typing import Any

import numpy as np

from fstmt.core.vocab import FIRST_WORD
from fstmt.fst.openfst import machine_to_pynini
from fstmt.fst.transducers import rewrites, singles
from fstmt.search.network import Scorer
from fstmt.system.export.machines import Machines
from fstmt.system.export.symbols import named


def joint_scorer(machines: Machines) -> Scorer | None:
    """The n-gram model that can stand for the whole: one over the tuples of a letter model with no reordering."""
    if not machines.model.text.letters or machines.model.reorders:
        return None
    over_tuples = (scorer for scorer in machines.ngram_scorers if scorer.reads == "tuples")
    return next(
        (scorer for scorer in over_tuples if np.array_equal(scorer.labels, np.arange(len(scorer.labels)))), None
    )


def joint_transducer(machines: Machines, scorer: Scorer) -> Any:
    """Its costs are -ln P(letters, symbols), with back-off as epsilon arcs so that any tool can compose it."""
    compose, ids = machines.pynini.compose, np.arange(FIRST_WORD, machines.model.tuples.size)
    to_letters, to_symbols = (rewrites(singles(ids), side.take(ids)) for side in machines.model.tuples)
    from_letters = compose(machine_to_pynini(scorer.fst, None, "epsilon"), to_letters).invert()
    return named(compose(from_letters, to_symbols).arcsort(), machines.tables["source"], machines.tables["target"])
