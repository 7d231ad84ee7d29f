"""What a reader may know about the source language."""

from dataclasses import dataclass

from fstmt.core.vocab import Vocab
from fstmt.fst.machine import Fst


@dataclass(frozen=True, eq=False)
class SourceLm:
    """A model's source words, and its n-gram model over their ids if it has one."""

    vocab: Vocab
    fst: Fst | None = None
    phrases: tuple[str, ...] = ()  # whose words are to be expected too, such as a glossary's terms
