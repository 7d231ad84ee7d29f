"""What can be asked of a system besides its best translation, and the answers."""

from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, NamedTuple

from fstmt.core.errors import FstmtError
from fstmt.fst.lattice import LatticeBatch
from fstmt.search.decoder import SearchSettings
from fstmt.system.model import Model

if TYPE_CHECKING:
    from fstmt.rescore.rescorers import Rescorer

MAX_NBEST = 100_000


@dataclass(frozen=True)
class Translation:
    """Words are what ASCII white space parts in `source` and `text`, counted from 0."""

    text: str
    score: float  # higher is better: the sum of the features, each times its weight
    features: dict[str, float]
    source: str | None = None  # with alignments: the line, or the words of a lattice that were translated
    links: list[tuple[int, int]] | None = None  # a source word and a word of the text
    confidences: list[float] | None = None  # for each word of the text, from 0 to 1
    probability: float | None = None  # from a character model: its share among all that the search kept


@dataclass(frozen=True)
class Request:
    nbest: int = 1
    alignments: bool = False
    confidences: bool = False

    def __post_init__(self) -> None:
        check_list_size(self.nbest)


class Answer(NamedTuple):
    translations: list[list[Translation]]  # for each input, best first
    lattices: LatticeBatch


class Rescoring(NamedTuple):
    name: str
    rescorer: "Rescorer"
    weight: float
    taken_from: str | None = None  # a feature that gives up as much weight


class SecondPass(NamedTuple):
    rescorings: tuple[Rescoring, ...] = ()
    mbr: bool = False
    mbr_nbest: int | None = None  # MBR over a list of this length, rather than over the lattice

    @property
    def is_needed(self) -> bool:
        return self.mbr or bool(self.rescorings)


def wide_search(model: Model) -> SearchSettings:
    """The search before a second pass, which needs rivals to choose from."""
    return model.search.widened(model.mbr.widening)


def check_list_size(n: int) -> None:
    if not (isinstance(n, Integral) and 1 <= n <= MAX_NBEST):
        raise FstmtError(f"an n-best list holds from 1 to {MAX_NBEST:,} translations, not {n!r}")
