"""Reading lattices in any format, from files, folders and pipes."""

import logging
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from queue import Queue
from threading import Thread
from typing import cast

import numpy as np

from fstmt.core.errors import FstmtError, InputError
from fstmt.core.lines import FilePath, HeldFile, PeekedFile, open_binary, read_blocks, report_read_errors, split_tokens
from fstmt.formats.arc_lists import read_k2, read_kaldi, read_openfst_binary, read_openfst_text
from fstmt.formats.confusion_networks import read_meshes, read_moses_networks, read_sausages
from fstmt.formats.ctm import read_ctm
from fstmt.formats.kaldi_binary import BINARY_ARCHIVE, read_kaldi_binary
from fstmt.formats.lattice_builder import MAX_COST, RawLattices, ReadOptions, build_lattice_batch
from fstmt.formats.nbest import read_nbest
from fstmt.formats.plf import read_plf
from fstmt.formats.recogniser_json import detect_json_format, only_resembles_speech
from fstmt.formats.slf import read_slf
from fstmt.formats.sphinx import read_sphinx
from fstmt.formats.suffixes import find_subtitle_format
from fstmt.fst.lattice import LatticeBatch
from fstmt.fst.openfst_binary import FST_MAGIC, LIST_MAGIC, TABLE_MAGIC

BATCH_LATTICES, BATCH_ARCS = 256, 100_000  # a batch is closed on reaching either
_READ_AHEAD = 64
_JSON_HEAD_BYTES = 1 << 22  # Whisper's segments come after its whole text

_SUFFIXES = {"plf": "plf", "slf": "slf", "htk": "slf", "sau": "sausage", "mesh": "mesh", "cn": "cn", "ctm": "ctm"}
_SUFFIXES |= {"nbest": "nbest", "jsonl": "nbest", "fst": "openfst", "far": "openfst", "fsa": "k2", "k2": "k2"}
_SUFFIXES |= {"npy": "ctc", "npz": "ctc"}
_NUMPY_FILE = re.compile(rb"\x93NUMPY|PK\x03\x04.{26}[^\0]*\.npy", re.DOTALL)
_SIGNATURES = {
    "sphinx": rb"^Frames \d+\s",
    "slf": rb"^[ \t]*(?:VERSION|UTTERANCE|N|NODES|I|J)=",
    "plf": rb"\(\s*\(\s*\(\s*['\"]",
    "mesh": rb"^numaligns \d",
    "sausage": rb"^\S+ \[ \S+ \d",
    "kaldi": rb"^\d+[ \t]+\d+[ \t].*\d,-?\d",
    "nbest": rb"^\S+ \|\|\| ",
}


def detect_format(path: FilePath) -> str:
    """The format that a file's name implies, else "text". For a folder, that of the first file that implies one."""
    if not _is_file(path) and Path(path).is_dir():
        return next((format for format in map(detect_format, _list_folder(path)) if format != "text"), "text")
    parts = re.sub(r"(\.txt|\.bin)?(\.gz|\.xz|\.bz2)?$", "", Path(path).name.lower(), count=1).split(".")
    suffix = parts[-1] if len(parts) > 1 else ""
    if suffix in ("lat", "ark") or (parts[0] == "lat" and suffix.isdigit()):
        return _detect_format_from_content(path) or ("slf" if suffix == "lat" and b"=" in read_head(path) else "kaldi")
    if suffix in ("json", "jsonl") and (format := detect_json_format(head := read_head(path, _JSON_HEAD_BYTES))):
        return "text" if suffix == "json" and only_resembles_speech(head) else format
    return _SUFFIXES.get(suffix, "text")


def detect_input_format(path: FilePath) -> str:
    """Like `detect_format`, and knows subtitle files. A folder of segments is read as lattices."""
    format = find_subtitle_format(path) or detect_format(path)
    return "json" if format == "whisper" and Path(path).is_dir() else format


def _detect_format_from_content(path: FilePath) -> str | None:
    """The format that a file's first bytes show, if any."""
    head = read_head(path)
    if head.startswith((FST_MAGIC, TABLE_MAGIC, LIST_MAGIC)):
        return "openfst"
    if BINARY_ARCHIVE.match(head):
        return "kaldi"
    if _NUMPY_FILE.match(head):
        return "ctc"
    if format := detect_json_format(head):
        return format
    head = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")
    return next((format for format, signature in _SIGNATURES.items() if re.search(signature, head, re.MULTILINE)), None)


def _is_file(path: FilePath) -> bool:
    return isinstance(path, HeldFile) or (str(path) != "-" and Path(path).is_file())


def read_head(path: FilePath, size: int = 4096) -> bytes:
    """The first bytes of a file, and none of a pipe, which cannot be read twice."""
    if not _is_file(path):
        return b""
    with report_read_errors(path), open_binary(path) as stream:
        return stream.read(size)


def _read_kaldi(path: FilePath, options: ReadOptions) -> Iterator[RawLattices]:
    """Read a binary archive or a text one, whichever the file holds."""
    if _is_file(path):
        head = read_head(path)
    else:
        path = pipe = PeekedFile(path)
        head = pipe.head
    yield from (read_kaldi_binary if BINARY_ARCHIVE.match(head) else read_kaldi)(path, options)


def _read_openfst(path: FilePath, options: ReadOptions) -> Iterator[RawLattices]:
    """Read OpenFst's binary or text format, whichever the file holds."""
    if read_head(path).startswith((FST_MAGIC, TABLE_MAGIC, LIST_MAGIC)):
        return read_openfst_binary(path, read_head(path, -1), options)
    if BINARY_ARCHIVE.match(read_head(path)):
        return read_kaldi_binary(path, options)
    return read_openfst_text(path, options)


def _read_ctc(path: FilePath, options: ReadOptions) -> Iterator[RawLattices]:
    from fstmt.formats.ctc.reader import read_ctc  # its kernels would slow every start

    return read_ctc(path, options)


_READERS: dict[str, Callable[[FilePath, ReadOptions], Iterator[RawLattices]]] = {
    "plf": read_plf,
    "slf": read_slf,
    "sphinx": read_sphinx,
    "kaldi": _read_kaldi,
    "sausage": read_sausages,
    "mesh": read_meshes,
    "cn": read_moses_networks,
    "ctm": read_ctm,
    "nbest": read_nbest,
    "json": read_nbest,
    "whisper": read_nbest,
    "openfst": _read_openfst,
    "k2": read_k2,
    "ctc": _read_ctc,
}
FORMATS = ("text", *_READERS)


def read_lattices(
    paths: FilePath | Iterable[FilePath], format: str | None = None, options: ReadOptions | None = None
) -> Iterator[LatticeBatch]:
    """The lattices in files and folders, in order; no paths, or "-", is standard input.

    With no `format`, each file's name decides (see `detect_format`). With "auto" its contents may too, and it is an
    error if neither does. Text is split at ASCII white space and has no features.
    """
    options = options or ReadOptions()
    if format not in (None, "auto", *FORMATS):
        raise FstmtError(f"there is no lattice format {format!r}; choose from {', '.join(FORMATS)}")
    if not 0 <= options.acoustic_weight < MAX_COST:
        raise FstmtError("the acoustic scale must be a number, 0 or more")
    path_list = [paths] if isinstance(paths, str | Path) else list(paths)
    files = (file for path in path_list or ["-"] for file in _list_input_files(path, format))
    return _group_into_batches(piece for file in files for piece in _read_input(file, format, options))


def _group_into_batches(pieces: Iterable[RawLattices | LatticeBatch]) -> Iterator[LatticeBatch]:
    """Build batches from consecutive RawLattices that are compatible. A LatticeBatch passes straight through."""
    pending: list[RawLattices] = []
    lattices = arcs = 0
    for piece in pieces:
        fits = pending and isinstance(piece, RawLattices) and piece.can_join(pending[0])
        if pending and not (fits and lattices < BATCH_LATTICES and arcs < BATCH_ARCS):
            yield build_lattice_batch(pending)
            pending, lattices, arcs = [], 0, 0
        if isinstance(piece, RawLattices):
            pending.append(piece)
            lattices, arcs = lattices + len(piece.locations), arcs + len(piece.tokens)
        else:
            yield piece
    if pending:
        yield build_lattice_batch(pending)


def _read_input(path: FilePath, format: str | None, options: ReadOptions) -> Iterator[RawLattices | LatticeBatch]:
    """Read one file or pipe. A pipe whose format depends on its content is copied to a file first."""
    must_detect = format == "auto"
    format = detect_format(path) if format is None or must_detect else format
    if format == "text" and not must_detect:
        blocks = read_blocks(path, options.encoding)
        yield from (LatticeBatch.from_sentences(list(map(split_tokens, lines))) for lines in blocks)
    elif _is_file(path):
        yield from _read_file(path, format, options)
    elif format in ("text", "openfst", "ctc"):
        with _SpooledPipe(path) as copy:
            yield from _read_file(copy, format, options)
    else:
        for raws in _read_in_background(_run_reader(path, format, options)):
            yield from _group_into_batches(raws)


def _read_in_background(raws: Iterator[RawLattices]) -> Iterator[list[RawLattices]]:
    """Read in a thread, and each time yield all that has arrived.

    Batches are faster, but the writer of a pipe may be waiting for an answer, so this never waits to fill one.
    """
    arrived: Queue[RawLattices | Exception | None] = Queue(_READ_AHEAD)

    def read_all() -> None:
        try:
            for raw in raws:
                arrived.put(raw)
            arrived.put(None)
        except Exception as error:
            arrived.put(error)

    Thread(target=read_all, daemon=True).start()
    while True:
        items = [arrived.get(), *(arrived.get() for _ in range(arrived.qsize()))]
        yield [item for item in items if isinstance(item, RawLattices)]
        if isinstance(items[-1], Exception):
            raise items[-1]
        if items[-1] is None:
            return


def _read_file(path: FilePath, format: str, options: ReadOptions) -> Iterator[RawLattices]:
    """Read a regular file. Its content decides the format if that is "text", and tells PocketSphinx's from SLF."""
    if b"\r" in (head := read_head(path)) and b"\n" not in head and b"\0" not in head:
        raise InputError(path, 1, "its lines end in CR alone; save it with LF or CRLF line ends")
    content_format = _detect_format_from_content(path) if format in ("text", "slf") else None
    if format == "text" and content_format is None:
        raise InputError(path, None, f"name its format with --format: one of {', '.join(FORMATS)}")
    raws = _run_reader(
        path, content_format if content_format and (format == "text" or content_format == "sphinx") else format, options
    )
    if first := next(raws, None):
        yield first
        yield from raws
    elif format in ("slf", "mesh", "openfst", "k2"):
        # Such a file is one utterance, so skipping it would shift all later lines of the output.
        raise InputError(path, None, "there is no lattice in it")


def _run_reader(path: FilePath, format: str, options: ReadOptions) -> Iterator[RawLattices]:
    """Run the format's reader, with NumPy's floating-point warnings off."""
    raws = _READERS[format](path, options)
    ignore_float_errors = np.errstate(all="ignore")  # `build_lattice_batch` reports scores that overflow
    return iter(ignore_float_errors(lambda: next(raws, None)), None)


class _SpooledPipe:
    """A temporary copy of a pipe, which can be read twice. It prints as the pipe's name, for error messages."""

    def __init__(self, path: FilePath) -> None:
        self.path, self.folder = path, tempfile.TemporaryDirectory()

    def __fspath__(self) -> str:
        return str(Path(self.folder.name, "input"))

    def __str__(self) -> str:
        return "standard input" if str(self.path) == "-" else str(self.path)

    def __enter__(self) -> FilePath:
        with open_binary(self.path) as pipe, Path(self).open("wb") as copy:
            shutil.copyfileobj(pipe, copy)
        return cast(FilePath, self)

    def __exit__(self, *failure: object) -> None:
        self.folder.cleanup()


def _list_folder(folder: FilePath) -> list[Path]:
    """A folder's visible files, with 2 before 10."""
    files = (path for path in Path(folder).iterdir() if path.is_file() and not path.name.startswith("."))
    return sorted(files, key=lambda path: (re.sub(r"\d+", lambda run: run[0].zfill(30), path.name), path.name))


def _list_input_files(path: FilePath, format: str | None) -> list[FilePath]:
    """The path itself, or a folder's files: those whose names imply a lattice format, if any do."""
    if str(path) == "-" or not Path(path).is_dir():
        return [path]
    files = [file for file in _list_folder(path) if file.suffix != ".syms" and file.name != "words.txt"]
    formats = {file: detect_format(file) for file in files}
    wanted = {format} if format in FORMATS else set(_READERS)
    chosen = [file for file in files if formats[file] in wanted] or files
    if not chosen:
        raise InputError(path, None, "there are no lattice files in this folder")
    if len(chosen) < len(files):
        skipped = sorted(set(files) - set(chosen))
        message = "%s: skipped %d file(s) whose names tell no such format, such as %s"
        logging.getLogger(__name__).warning(message, path, len(skipped), skipped[0].name)
    return list(chosen)
