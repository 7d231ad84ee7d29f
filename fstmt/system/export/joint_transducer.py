"""A letter model's tuple n-gram as one transducer from letters to symbols."""

from typing import Any

import numpy as np

from fstmt.core.vocab import FIRST_WORD
from fstmt.fst.openfst import machine_to_pynini
from fstmt.fst.transducers import rewrites, singles
from fstmt.search.network import Scorer
from fstmt.system.export.machines import Machines
from fstmt.system.export.symbols import attach_symbols


def find_joint_scorer(machines: Machines) -> Scorer | None:
    """The n-gram model over plain tuples, if the model reads letters and does not reorder them. Otherwise None."""
    if not machines.model.text.letters or machines.model.reorders:
        return None
    for scorer in machines.ngram_scorers:
        if scorer.reads == "tuples" and np.array_equal(scorer.labels, np.arange(len(scorer.labels))):
            return scorer
    return None


def build_joint_transducer(machines: Machines, scorer: Scorer) -> Any:
    """A transducer whose costs are -ln P(letters, symbols). Back-off is by epsilons, so any tool can compose it."""
    compose, ids = machines.pynini.compose, np.arange(FIRST_WORD, machines.model.tuples.size)
    to_letters, to_symbols = (rewrites(singles(ids), side.take(ids)) for side in machines.model.tuples)
    from_letters = compose(machine_to_pynini(scorer.fst, None, "epsilon"), to_letters).invert()
    joint = compose(from_letters, to_symbols).arcsort()
    return attach_symbols(joint, machines.tables["source"], machines.tables["target"])
