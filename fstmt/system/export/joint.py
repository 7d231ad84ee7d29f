"""A letter model's tuple n-gram as one transducer from letters to symbols."""

from typing import Any

import numpy as np

from fstmt.core.vocab import FIRST_WORD
from fstmt.fst.openfst import machine_to_pynini
from fstmt.search.network import Scorer
from fstmt.system.export.machines import Machines
from fstmt.system.export.symbols import named
from fstmt.system.export.transducers import rewrites, singles
from fstmt.system.model import Model


def joint_scorer(model: Model) -> Scorer | None:
    """The n-gram model that can stand for the whole: one over the tuples of a model that does not reorder."""
    ngrams = model.recipe["ngrams"]
    joint = (scorer for scorer in model.scorers if ngrams.get(scorer.name, {}).get("over") == "tuples")
    return next(joint, None) if model.text.letters and not model.reorderer else None


def joint_transducer(machines: Machines, scorer: Scorer) -> Any:
    """Its costs are -ln P(letters, symbols), with back-off as epsilon arcs so that any tool can compose it."""
    compose, ids = machines.pynini.compose, np.arange(FIRST_WORD, machines.model.tuples.size)
    to_letters, to_symbols = (rewrites(singles(ids), side.take(ids)) for side in machines.model.tuples)
    from_letters = compose(machine_to_pynini(scorer.fst, None, "epsilon"), to_letters).invert()
    return named(compose(from_letters, to_symbols).arcsort(), machines.tables["source"], machines.tables["target"])
