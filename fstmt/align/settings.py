"""The aligner's settings, apart from its machinery so that the command line can show them without loading that."""

from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Ge, Gt, Lt

AlignmentModel = Literal["ibm1", "ibm2", "hmm", "ibm3", "ibm4", "ibm5"]
Heuristic = Literal[
    "intersection", "union", "grow-diag", "grow-diag-final", "grow-diag-final-and", "forward", "reverse"
]
Symmetrisation = Literal["posterior", Heuristic]
_LARGE_CORPUS = 2_500_000


@dataclass(frozen=True)
class AlignSettings:
    """Which alignment model to train, for how long, and how to combine its two directions."""

    model: AlignmentModel = "hmm"
    symmetrisation: Symmetrisation = "posterior"
    iterations: Annotated[int, Ge(1)] | None = None  # passes over the whole corpus; the last one yields the links
    threshold: Annotated[float, Gt(0), Lt(1)] = 0.25  # for "posterior"

    def count_passes(self, words: int) -> int:
        """The `iterations` for a corpus of so many source words. EM settles sooner on a large one."""
        return self.iterations or (3 if words > _LARGE_CORPUS else 4)
