"""Updating a stored model with corrections."""

from pathlib import Path

from fstmt.components.memory.corrections import add_corrections, undo_corrections
from fstmt.formats.declared import UNSTATED_ENCODING
from fstmt.formats.given import GivenPairs
from fstmt.system.model_files import load_model, update_model
from fstmt.system.user_files import read_memory


def update_stored_model(folder: Path, pairs: GivenPairs, encoding: str = UNSTATED_ENCODING) -> int:
    """Add the pairs to the model in a folder, atomically. Returns how many there were."""
    entries = read_memory(pairs, encoding, load_model(folder, memory=False).languages)
    update_model(folder, lambda model: add_corrections(model, entries))
    return len(entries)


def undo_stored_update(folder: Path) -> None:
    """Take back the last update of the model in a folder, atomically."""
    update_model(folder, undo_corrections)
