"""Updating a model with corrections."""

import logging
from pathlib import Path

from fstmt.cascade.contracts import list_models
from fstmt.cascade.model import Model
from fstmt.cascade.translate import list_letters
from fstmt.components.memory.corrections import add_corrections, undo_corrections
from fstmt.formats.declared import UNSTATED_ENCODING
from fstmt.formats.given import GivenPairs
from fstmt.formats.pair_reader import MemoryEntry
from fstmt.system.model_files import load_model, update_model
from fstmt.system.user_files import read_memory

log = logging.getLogger(__name__)


def read_corrections(model: Model, pairs: GivenPairs, encoding: str) -> list[MemoryEntry]:
    """The pairs' entries, with a warning if most of their sources seem to be in another language than the model's."""
    entries, reader = read_memory(pairs, encoding, model), list_models(model)[0]
    letters = (set(filter(str.isalpha, "".join(reader.text.source_tokens(entry.source)))) for entry in entries)
    unseen = [found for each in letters if (found := each - reader.derive(list_letters))]
    if 2 * len(unseen) > len(entries):
        listed = " ".join(sorted(set().union(*unseen))[:40])
        log.warning("most sources have letters that the model has never seen (%s); are the sides swapped?", listed)
    return entries


def update_stored_model(folder: Path, pairs: GivenPairs, encoding: str = UNSTATED_ENCODING) -> int:
    """Add the pairs to the model in a folder, atomically. Returns how many there were."""
    entries = read_corrections(load_model(folder, memory=False), pairs, encoding)
    update_model(folder, lambda model: add_corrections(model, entries))
    return len(entries)


def undo_stored_update(folder: Path) -> None:
    """Take back the last update of the model in a folder, atomically."""
    update_model(folder, undo_corrections)
