"""The stage that makes a memory of the training pairs."""

from collections.abc import Sequence

from fstmt.components.memory.translation_memory import CorpusMemory
from fstmt.formats.pair_reader import MemoryEntry


def index_memory(entries: Sequence[MemoryEntry]) -> CorpusMemory:
    """It has a module of its own, so that its cached result depends on the memory's code alone."""
    return CorpusMemory.of(entries)
