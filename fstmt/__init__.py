"""Finite-state translation of text and speech lattices.

system = fstmt.train("default", source="train.en", target="train.fr", output="model")
fstmt.load("model").translate("A dog runs.")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fstmt.core.errors import FstmtError
    from fstmt.fst.lattice import Lattice
    from fstmt.grammar.grammar import Grammar
    from fstmt.pipeline.training import retune, train
    from fstmt.system.translator import System, load

__all__ = ["FstmtError", "Grammar", "Lattice", "System", "load", "retune", "train"]

# Imported on first use, as Numba takes longer to import than `fstmt --help` may take to answer.
_HOMES = {
    "FstmtError": "core.errors",
    "Grammar": "grammar.grammar",
    "Lattice": "fst.lattice",
    "System": "system.translator",
    "load": "system.translator",
    "retune": "pipeline.training",
    "train": "pipeline.training",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fstmt' has no attribute {name!r}")
    return getattr(import_module(f"fstmt.{_HOMES[name]}"), name)
