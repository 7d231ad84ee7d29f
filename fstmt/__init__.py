"""Finite-state translation of text and speech lattices.

system = fstmt.train("default", source="train.en", target="train.fr", output="model")
fstmt.load("model").translate("A dog runs.")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fstmt.cascade.batch import Batch
    from fstmt.cascade.constraints import Constraints
    from fstmt.cascade.contracts import Machine, SourceStage, TargetStage, UnitSource
    from fstmt.cascade.model import Feature, Model, Position
    from fstmt.cascade.registry import register
    from fstmt.cascade.results import Options, Result
    from fstmt.components.sentence_rescoring import Rescorer
    from fstmt.core.errors import FstmtError
    from fstmt.fst.lattice import Lattice
    from fstmt.grammar.grammar import Grammar
    from fstmt.grammar.spans import Span
    from fstmt.pipeline.families.parts.building import build
    from fstmt.pipeline.training import retune, train
    from fstmt.system.system import System, load

# Imported on first use, as Numba takes longer to import than `fstmt --help` may take to answer.
_EXPORTS = {
    "cascade.batch": ["Batch"],
    "cascade.constraints": ["Constraints"],
    "cascade.contracts": ["Machine", "SourceStage", "TargetStage", "UnitSource"],
    "cascade.model": ["Feature", "Model", "Position"],
    "cascade.registry": ["register"],
    "cascade.results": ["Options", "Result"],
    "components.sentence_rescoring": ["Rescorer"],
    "core.errors": ["FstmtError"],
    "fst.lattice": ["Lattice"],
    "grammar.grammar": ["Grammar"],
    "grammar.spans": ["Span"],
    "pipeline.families.parts.building": ["build"],
    "pipeline.training": ["retune", "train"],
    "system.system": ["System", "load"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = [
    "Batch",
    "Constraints",
    "Feature",
    "FstmtError",
    "Grammar",
    "Lattice",
    "Machine",
    "Model",
    "Options",
    "Position",
    "Rescorer",
    "Result",
    "SourceStage",
    "Span",
    "System",
    "TargetStage",
    "UnitSource",
    "build",
    "load",
    "register",
    "retune",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fstmt' has no attribute {name!r}")
    return getattr(import_module(f"fstmt.{_HOMES[name]}"), name)
