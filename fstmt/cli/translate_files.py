"""Translating files: blocks of text or lattices in, lines out."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Literal

from fstmt.cli.lattice_options import utterance_ids
from fstmt.core.errors import FstmtError, InputError
from fstmt.core.lines import FilePath
from fstmt.core.parallel import Workers
from fstmt.formats.conllu import read_sentence_blocks
from fstmt.formats.lattice_builder import ReadOptions
from fstmt.formats.lattice_output import LatticeFolder
from fstmt.formats.lattices import detect_format, read_lattices
from fstmt.formats.nbest import moses_line
from fstmt.formats.separated import escape_bars, join_with_tabs
from fstmt.fst.lattice import Hypothesis, LatticeBatch
from fstmt.system.answers.outputs import Request, Translation
from fstmt.system.custom.cascade import numbered
from fstmt.system.inputs import Block
from fstmt.system.pieces import in_pieces
from fstmt.system.translator import System

_BLOCK_BYTES = 1 << 16
_WORK_AT_ONCE = 30_000  # inputs times their expansions or translations; this bounds the memory that lattices take


@dataclass(frozen=True)
class Layout:
    style: Literal["plain", "moses", "json"] = "plain"
    ids: bool = False  # name inputs by their utterance ids, not their positions
    folder: Path | None = None  # for lattices
    lattice_format: str = "openfst"


def read_inputs(paths: Sequence[FilePath], format: str | None, options: ReadOptions) -> Iterator[Block]:
    """Text stays as lines, for the model to tokenise."""
    for is_text, run in groupby(paths, lambda path: (format or detect_format(path)) == "text"):
        if not is_text:
            yield from read_lattices(list(run), format, options)
            continue
        for path in run:
            if format is None and (options.symbols or options.acoustic_scale is not None or Path(path).is_dir()):
                raise InputError(path, None, "name the lattices' format with --format")
            yield from numbered(read_sentence_blocks(path, options.encoding, _BLOCK_BYTES), path)


def translate_blocks(
    system: System, blocks: Iterable[Block], request: Request, layout: Layout, workers: Workers
) -> Iterator[list[str]]:
    """The lines to print for each block. Lattices are written on the way."""
    folder = _lattice_folder(layout.folder, layout.lattice_format) if layout.folder else None
    effort = max(request.nbest, system.second_pass.mbr_nbest or 1, system.model.search.expansions)
    pieces = _named(blocks, max(_WORK_AT_ONCE // effort, 1), layout.ids)
    for lines, lattices in workers.map(partial(_translate, system, request, layout), pieces):
        if folder and lattices:
            folder.write(lattices)
        yield lines


def _translate(
    system: System, request: Request, layout: Layout, item: tuple[Block, list[str]]
) -> tuple[list[str], LatticeBatch | None]:
    """The lines to print, and any lattices to write."""
    block, names = item
    if request == Request() and layout.style == "plain" and layout.folder is None:
        texts = system.best(block)
        return list(map(join_with_tabs, zip(names, texts, strict=True))) if layout.ids else texts, None
    lists, lattices = system.answer(block, request)
    lines = [
        _line(name, each, layout, isinstance(block, LatticeBatch))
        for name, found in zip(names, lists, strict=True)
        for each in found
    ]
    return lines, replace(lattices, names=names if layout.ids else [""] * len(names)) if layout.folder else None


def _lattice_folder(path: Path, format: str) -> LatticeFolder:
    # Leftovers of another run would be read back along with the new lattices.
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise FstmtError(f"{path} is not an empty folder; name a new one for the lattices")
    return LatticeFolder(path, format)


def _named(blocks: Iterable[Block], most: int, ids: bool) -> Iterator[tuple[Block, list[str]]]:
    """Blocks of at most `most` inputs, with a name for each: its id if wanted and known, else its position."""
    done = 0
    for piece in in_pieces(blocks, most):
        given = piece.names if ids and isinstance(piece, LatticeBatch) else [""] * len(piece)
        yield piece, utterance_ids(given, done)
        done += len(piece)


def _line(name: str, translation: Translation, layout: Layout, was_heard: bool) -> str:
    text, score, features = translation.text, translation.score, translation.features
    if layout.style == "json":
        known = {key: value for key, value in vars(translation).items() if value is not None}
        known |= {"score": _short(score), "features": {key: _short(value) for key, value in features.items()}}
        return json.dumps({"id": name if layout.ids else int(name), **known}, ensure_ascii=False)
    # Moses has links in the fifth field. Ours after it have names, so that none is taken for the score.
    notes = {}
    if translation.links is not None:
        notes[""] = " ".join(f"{source}-{target}" for source, target in translation.links)
    if translation.confidences is not None:
        notes["confidences= "] = " ".join(f"{confidence:.3f}" for confidence in translation.confidences)
    if translation.probability is not None and layout.style == "moses":
        notes["probability= "] = f"{translation.probability:g}"
    if translation.source is not None and was_heard:
        notes["source= "] = translation.source
    if layout.style == "plain":
        return join_with_tabs([*[name] * layout.ids, text, *notes.values()])
    costs = {key: -value for key, value in features.items()}
    return " ||| ".join(
        [
            moses_line(name, Hypothesis([text], -score, costs)),
            *(label + escape_bars(note) for label, note in notes.items()),
        ]
    )


def _short(number: float) -> float:
    return float(f"{number:.7g}")
