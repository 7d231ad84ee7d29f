"""Saving and loading models. A model is a folder with its corpus's memory in a file beside it, or a packed file."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import NamedTuple

import xxhash

from fstmt.cascade.model import MAX_WEIGHT, Component, Model
from fstmt.core import storage
from fstmt.core.errors import FstmtError, InputError
from fstmt.core.invariants import check_stored, require
from fstmt.core.memory_pages import page_out
from fstmt.core.packing import arrays_in
from fstmt.core.single_files import is_record_file, load_record, save_record
from fstmt.system.migration import migrate_model
from fstmt.system.packed_models import check_can_change, load_packed, read_packed_revision, replace_packed

_MEMORY = "fstmt"  # the kind of record in the file beside a model

log = logging.getLogger(__name__)


class _StoredApart(NamedTuple):
    """What the file beside a model holds."""

    owner: str  # a hash of that model's vocabularies, which tuning and updates do not change
    components: tuple[Component, ...]
    weights: dict[str, float]

    def check_invariants(self) -> None:
        require(all(each.is_stored_apart for each in self.components), "components", "belong in the model's folder")
        names = {name for each in self.components for name in each.features}
        is_own = all(name in names and abs(weight) <= MAX_WEIGHT for name, weight in self.weights.items())
        require(is_own, "weights", "are too large, or are not its own")


def locate_memory(folder: Path) -> Path:
    """The place of a model's memory."""
    folder = folder.resolve()
    return folder.parent / f"{folder.name}.memory"


def load_model(folder: Path, memory: bool = True) -> Model:
    """The model in a folder or a packed file, of any released format, with any `memory` of its corpus."""
    if folder.is_file():
        return load_packed(folder) if memory else load_packed(folder).without_corpus()
    model, path = storage.load(Model, folder, migrate_model), locate_memory(folder)
    check_stored(model, folder)
    page_out(*arrays_in(model))
    try:
        apart = load_record(_StoredApart, path, _MEMORY) if memory else None
    except FileNotFoundError:
        return model
    if apart:
        check_stored(apart, path)
    if apart and apart.owner != _identify(model):
        log.warning("%s is the memory of another model than %s, and is not used", path, folder)
    elif apart:
        model = reduce(lambda whole, component: whole.with_component(component, first=True), apart.components, model)
        model.weights.update(apart.weights)
    return model


def check_destination(folder: Path) -> None:
    """Refuse a place where a model, or its memory, would replace something else."""
    storage.check_destination(folder)
    if (path := locate_memory(folder)).exists() and not is_record_file(path, _MEMORY):
        raise FstmtError(f"{path} exists and is not an fstmt memory; choose another place, or move it away")


def save_model(model: Model, folder: Path, replacing: str | None = None, is_new: bool = False) -> None:
    """Store a model with all its components, or refuse by the name of one. See `storage.save`.

    If it is `replacing` the model that it was changed from, the memory beside that stays as it is.
    One that `is_new` from training inherits no memory, even from a model with the same words.
    """
    if replacing is not None and folder.is_file():
        replace_packed(model, folder, replacing)
        return
    model.check_can_be_saved()
    if replacing is None:
        check_destination(folder)
    storage.save(model.without_corpus(), folder, replacing=replacing)
    if replacing is None:
        _save_memory(model, folder, is_new)


def _save_memory(model: Model, folder: Path, is_new: bool) -> None:
    """Write the model's memory, or remove that of another model. It may have been loaded without its own."""
    path, components = locate_memory(folder), tuple(each for each in model.components if each.is_stored_apart)
    if not components:
        if is_new or not _is_memory_of(model, path):
            path.unlink(missing_ok=True)
    elif not os.access(path.parent, os.W_OK):
        log.warning("the model is saved without its memory, as %s cannot be written", path.parent)
    else:
        weights = {name: weight for each in components for name, weight in each.get_weights(model).items()}
        mode = (path if path.exists() else folder / storage.MANIFEST).stat().st_mode
        save_record(_StoredApart(_identify(model), components, weights), path, _MEMORY, mode)


def _is_memory_of(model: Model, path: Path) -> bool:
    with suppress(FileNotFoundError, InputError):
        return load_record(_StoredApart, path, _MEMORY).owner == _identify(model)
    return False


def _identify(model: Model) -> str:
    return xxhash.xxh3_64_hexdigest("\n".join(model.source_vocab.spellings + model.target_vocab.spellings).encode())


def update_model(folder: Path, change: Callable[[Model], Model]) -> None:
    """Replace a stored model by `change(model)`, without losing what another process saves meanwhile."""
    while True:
        with suppress(storage.ChangedError):
            revision = read_revision(folder)
            return save_model(change(load_model(folder)), folder, replacing=revision)


def read_revision(folder: Path) -> str:
    """What tells a stored model from any later one. Read it before loading a model that you will change."""
    if folder.is_file():
        check_can_change(folder)
        return read_packed_revision(folder)
    revision = storage.read_revision(folder)
    storage.check_destination(folder)
    return revision


def stamp_model(folder: Path) -> list[tuple[int, int]]:
    """A value that changes whenever the model or its memory does, and is quick to find."""
    stamps = []
    for path in [folder] if folder.is_file() else [folder / storage.MANIFEST, locate_memory(folder)]:
        with suppress(OSError):
            stamps.append(((status := path.stat()).st_ino, status.st_ctime_ns))
    return stamps
