"""The `hiero` and `syntax` tables of a recipe."""

from dataclasses import dataclass
from math import comb
from typing import Annotated, Literal

from annotated_types import Ge, Gt, Le

from fstmt.core.errors import FstmtError

_MAX_PLACEMENTS = 5000  # of one rule's gaps, from one word on


@dataclass(frozen=True)
class HieroSettings:
    """Where hierarchical rules come from, the limits on their shape, and the pruning of their lattices."""

    grammar: str = ""  # a file in Joshua's format, to use in place of extracted rules
    encoding: str = "utf-8"  # of that file
    max_span: Annotated[int, Ge(1), Le(30)] = 12  # source words under a rule with gaps
    max_symbols: Annotated[int, Ge(1), Le(10)] = 5  # words and gaps on an extracted rule's source side
    max_gaps: Annotated[int, Ge(1), Le(5)] = 2  # in an extracted rule
    min_count: Annotated[int, Ge(1)] = 2  # sentences, for an extracted rule that has gaps or drops a word
    max_translations: Annotated[int, Ge(1)] = 20  # extracted rules for one source side
    beam: Annotated[float, Gt(0)] = 6.0
    arcs_per_word: Annotated[int, Ge(1), Le(100_000)] = 300
    # Pruning counts this much more for each gap, as a gap's cell is copied for every rule that calls it.
    gap_toll: Annotated[float, Ge(0), Le(100)] = 0.0

    def __post_init__(self) -> None:
        self.check_gaps(self.max_gaps)

    def check_gaps(self, gaps: int) -> None:
        """Refuse rules whose gaps the parser could place in too many ways."""
        longest = max(span for span in range(31) if comb(span, min(gaps, span // 2)) <= _MAX_PLACEMENTS)
        if self.max_span > longest:
            raise FstmtError(f"rules with {gaps} gaps need a hiero.max_span of {longest} at most")


@dataclass(frozen=True)
class SyntaxSettings:
    """Which spans may be rules, and how they are labelled. The defaults give Chiang's rules."""

    source: Literal["none", "constituents", "treelets"] = "none"
    target: Literal["none", "constituents", "composite"] = "none"
    labels: Literal["hard", "soft"] = "hard"  # whether a mismatch is forbidden, or is a feature
    factor: str = "tag"  # what labels words, and the phrases that they head, unless the trees are in brackets
    binarise: bool = True
    phrases: bool = True  # whether phrase pairs that the trees do not allow are kept, as unlabelled rules
    max_labellings: Annotated[int, Ge(1)] = 20  # of one rule

    @property
    def uses_trees(self) -> bool:
        return (self.source, self.target) != ("none", "none")
