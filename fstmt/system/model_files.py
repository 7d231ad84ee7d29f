"""Saving and loading models."""

from collections.abc import Callable
from pathlib import Path

from fstmt.cascade.model import Model
from fstmt.core import storage
from fstmt.system.migration import migrate_model


def load_model(folder: Path) -> Model:
    """The model in a folder, of any released format. Its arrays are memory-mapped."""
    return storage.load(Model, folder, migrate_model)


def save_model(model: Model, folder: Path, replacing: str | None = None) -> None:
    """Store a model with all its components, or refuse by the name of one. See `storage.save`."""
    model.check_supports("save")
    for component in model.components:
        if component.features.keys() - model.weights.keys():
            raise component.refuse("save", "its class was registered after it was added; register it first")
    storage.save(model, folder, replacing=replacing)


def update_model(folder: Path, change: Callable[[Model], Model]) -> None:
    """Replace a stored model by `change(model)`, without losing what another process saves meanwhile."""
    storage.update(folder, load_model, change)
