"""Seeded edits of stored models, with their checksums recomputed. Each model must be refused, or else translate.

With NUMBA_BOUNDSCHECK=1, a kernel that strays from its arrays fails even where it would not have crashed.
"""

import faulthandler
import json
import logging
import multiprocessing
import random
import resource
import shutil
import signal
import traceback
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

from benchmarks.measure import Row
from benchmarks.small_models import make_models, use_model
from fstmt.core import single_files, storage
from fstmt.core.arrays import Array
from fstmt.core.errors import FstmtError
from fstmt.core.packing import TAG, checksum
from fstmt.system.model_files import locate_memory

EDITS, UNCHECKED_EDITS = 10_000, 500
SAFE = ("translated", "refused on loading", "refused in use")
_ARCHIVES = {".memory": "fstmt", ".packed": "fstmt-model"}
_CPU_SECONDS = 20  # for one edit, which takes a twentieth of a second unless it must compile a kernel
_SPARE_BYTES = 4 << 30
_DTYPES = ["i1", "u1", "i2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "?", ">i4", ">f4", "c8", "S4"]
_FLOATS = (
    np.nan,
    np.inf,
    -np.inf,
    0.0,
    1e-30,
    *(sign * 10.0**power for sign in (1, -1) for power in (2, 4, 6, 9, 29, 38)),
)
_NUMBERS = (*_FLOATS, 0, 1, -1, 2, 33, 64, 1000, 2**31 - 1, 2**31, -(2**31), 2**63 - 1, 2**70)

Keys = tuple[str | int, ...]


class Place(NamedTuple):
    """A value in the manifest of a model's folder, or of an archive: a packed model or a memory."""

    model: Path
    file: Path
    keys: Keys


class Outcome(NamedTuple):
    """What came of an edit: one of SAFE, or "traceback", "crash" or "hang"."""

    seed: int
    edit: str
    kind: str
    detail: str


def _read(file: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """A manifest, and the arrays that it names. Those of a folder are only paths."""
    if file.is_file():
        return single_files._read_archive(file, _ARCHIVES[file.suffix])
    manifest = json.loads((file / storage.MANIFEST).read_bytes())
    return manifest, {name: file / f"{name}.npy" for name in manifest["arrays"]}


def _write(file: Path, manifest: dict[str, Any], arrays: dict[str, Any]) -> None:
    """Replace an archive, or a folder's manifest and those of its arrays that are new."""
    if file.is_file():
        plain = {"format": manifest["format"], "contents": manifest["contents"]}
        arrays[_ARCHIVES[file.suffix]] = single_files._encode_json(plain)
        with file.open("wb") as archive:
            np.savez(archive, **arrays)
        return
    for name in arrays.keys() - manifest["arrays"]:
        np.save(file / f"{name}.npy", arrays[name])
    manifest["arrays"] = list(arrays)
    (file / storage.MANIFEST).write_text(json.dumps(manifest | {"checksum": storage._manifest_checksum(manifest)}))


def _copy_model(model: Path, scratch: Path) -> Path:
    """A copy as it was before any edit. Edited arrays have new names, so only the files that name them are restored."""
    if model.is_dir() and not (scratch / model.name).exists():
        shutil.copytree(model, scratch / model.name)
    for file in filter(Path.is_file, (model, model / storage.MANIFEST, locate_memory(model))):
        shutil.copy(file, scratch / file.relative_to(model.parent))
    return scratch / model.name


def _list_values(value: Any, keys: Keys = (), field: str = "") -> Iterator[tuple[str, Keys, Any]]:
    """Each plain value with its keys, and the name of its field, which it shares with its like in other models."""
    if isinstance(value, dict):
        is_record = all(key.lstrip("$").isidentifier() for key in value) and len(value) < 20
        for key in value.keys() - {"recipe"}:
            yield from _list_values(value[key], (*keys, key), f"{value.get(TAG, field)}.{key}" if is_record else field)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _list_values(item, (*keys, index), field)
    else:
        yield field, keys, value


class Editor:
    """Picks a field first and then a model that has it, so that rare components are edited as often as common ones."""

    def __init__(self, models: Sequence[Path]) -> None:
        self.arrays, self.values = dict[str, list[Place]](), dict[str, list[Place]]()
        for model in models:
            for file in filter(Path.exists, (model, locate_memory(model))):
                manifest, arrays = _read(file)
                for field, keys, value in sorted(_list_values(manifest["contents"]), key=str):
                    fields = self.arrays if value in arrays else self.values
                    fields.setdefault(field, []).append(Place(model, file, keys))

    def edit(self, seed: int, scratch: Path) -> tuple[Path, str]:
        """Write an edited copy of a model in `scratch`. Returns its folder, and what was done."""
        chance = random.Random(seed)
        fields = self.arrays if chance.random() < 0.8 else self.values
        model, file, keys = chance.choice(fields[field := chance.choice(sorted(fields))])
        copy, (manifest, arrays) = _copy_model(model, scratch), _read(file)
        parent = manifest["contents"]
        for key in keys[:-1]:
            parent = parent[key]
        if fields is self.values:
            parent[keys[-1]] = _edit_value(old := parent[keys[-1]], chance)
            change = f"{old!r} to {parent[keys[-1]]!r}"
        else:
            stored = arrays[parent[keys[-1]]]
            array, change = _edit_array(stored.copy() if file.is_file() else np.load(stored), chance)
            name = parent[keys[-1]] = f"{parent[keys[-1]].rpartition('.')[0]}.{checksum(array)}"
            arrays[name] = array
        _write(scratch / file.name, manifest, arrays)
        return copy, f"{model.name}, {field}: {change}"


def _edit_value(old: Any, chance: random.Random) -> Any:
    if chance.random() < 0.2 or old is None:
        return chance.choice([None, "", "words", [], {}, 1, True, 0.5])
    if isinstance(old, bool):
        return not old
    if isinstance(old, str):
        return chance.choice(["", old[1:], old + " x", "tuples", "words", "none", "soft", "treelets", "phones", "lm"])
    return chance.choice([old + 1, old - 1, -old, 2 * old, *chance.sample(_NUMBERS, 6)])


def _edit_array(array: Array, chance: random.Random) -> tuple[Array, str]:
    """The array with another size, shape or dtype; or, mostly, with one or many of its values changed."""
    if not array.size or chance.random() < 0.2:
        changes = {
            "emptied": lambda: array[:0],
            "halved": lambda: array[: len(array) // 2],
            "truncated": lambda: array[:-1],
            "narrowed": lambda: array[..., 1:],
            "grown": lambda: np.concatenate([array, np.zeros_like(array, shape=(1, *array.shape[1:]))]),
            "doubled": lambda: np.concatenate([array, array]),
            "reversed": lambda: array[::-1],
            "reshaped": lambda: array.ravel() if array.ndim > 1 else array[:, None],
            "retyped": lambda: (array.view(np.uint8) if array.dtype.names else array).astype(chance.choice(_DTYPES)),
        }
        return np.ascontiguousarray(changes[change := chance.choice(list(changes))]()), change
    column = chance.choice(array.dtype.names or [""])
    values = array[column] if column else array.reshape(-1)
    place, other = (chance.choice([0, -1, *chance.choices(range(len(values)), k=8)]) for _ in range(2))
    if chance.random() < 0.15:
        values[[place, other]] = values[[other, place]]
        return array, f"{column}[{place}] swapped with [{other}]"
    choices = [values[other], values[other], values[place] + 1, values[place] - np.int8(1), values.max() + 1]
    if values.dtype.kind == "f":
        choices += chance.sample(_FLOATS, 8)
    elif values.dtype.kind != "b":
        choices += [0, -1, len(values), chance.choice([np.iinfo(values.dtype).min, np.iinfo(values.dtype).max])]
    # A few lines read little of a model, so one value alone is seldom met.
    places = slice(place, None, chance.choice([1, 2, 7])) if chance.random() < 0.3 else place
    values[places] = new = np.array(chance.choice(choices)).astype(values.dtype)
    return array, f"{column}[{places}] set to {new}"


def _try_model(folder: Path, is_thorough: bool) -> tuple[str, str]:
    signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS)  # its signal ends the process, even inside a kernel
    try:
        use_model(folder, is_thorough)
    except FstmtError as error:
        return SAFE[1 if str(folder) in str(error) else 2], str(error)
    except Exception:
        return "traceback", traceback.format_exc(-3)
    return SAFE[0], ""


def _work(editor: Editor, seeds: Sequence[int], scratch: Path, is_checked: bool, results: Connection) -> None:
    """In a child process, send each edit before it is tried, and then what came of it."""
    size = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (size + _SPARE_BYTES, resource.getrlimit(resource.RLIMIT_AS)[1]))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    faulthandler.disable()
    logging.disable()
    warnings.simplefilter("ignore")
    with nullcontext() if is_checked else mock.patch("fstmt.core.invariants.check_record"):
        for seed in seeds:
            folder, edit = editor.edit(seed, scratch)
            results.send(edit)
            results.send(_try_model(folder, is_thorough=seed % 2 == 0))


def try_edits(models: Sequence[Path], seeds: Sequence[int], is_checked: bool = True) -> Iterator[Outcome]:
    """What comes of each seed's edit. Unless `is_checked`, loading verifies only the checksums."""
    for model in models:
        use_model(model, is_thorough=True)  # so that every child has the kernels
    editor, waiting, processes = Editor(models), list(seeds), multiprocessing.get_context("fork")
    with TemporaryDirectory() as scratch:
        while waiting:
            results, sender = processes.Pipe(duplex=False)
            child = processes.Process(target=_work, args=(editor, waiting, Path(scratch), is_checked, sender))
            child.start()
            sender.close()
            edit = ""
            try:
                while waiting:
                    edit = results.recv()
                    yield Outcome(waiting[0], edit, *results.recv())
                    del waiting[0]
            except EOFError:
                child.join()
                kind = "hang" if child.exitcode == -signal.SIGPROF else "crash"
                yield Outcome(waiting.pop(0), edit, kind, f"exit code {child.exitcode}")
            finally:
                child.kill()
                child.join()


def rows() -> Iterator[Row]:
    with TemporaryDirectory() as folder, mock.patch("logging.Logger.warning"):
        models = make_models(Path(folder))
        for is_checked, edits in (True, EDITS), (False, UNCHECKED_EDITS):
            outcomes = list(try_edits(models, range(edits), is_checked))
            counts = Counter(outcome.kind for outcome in outcomes)
            for kind in *SAFE, "traceback", "crash", "hang":
                yield Row(f"{edits:,} edits" + ", with only checksums verified" * (not is_checked), kind, counts[kind])
            for outcome in outcomes:
                if is_checked and outcome.kind not in SAFE:
                    yield Row(f"seed {outcome.seed}: {outcome.edit}", outcome.kind, 1)
