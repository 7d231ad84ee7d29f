"""Translating files: blocks of text or lattices in, lines out."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Literal

from fstmt.cascade.contracts import TargetStage
from fstmt.cascade.model import Model
from fstmt.cascade.results import Options, Result
from fstmt.cascade.source import Block
from fstmt.cli.lattice_options import make_utterance_ids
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
from fstmt.fst.times import find_spans
from fstmt.system.inputs import join_batches, number_lines, split_blocks
from fstmt.system.system import System

_BLOCK_BYTES = 1 << 16
_JSON_FIELDS = (
    "text",
    "score",
    "features",
    "source",
    "links",
    "confidences",
    "probability",
    "source_times",
    "times",
    "quality",
)
_MAX_BLOCK_WORK = 30_000  # inputs times their expansions or translations; this bounds the memory that lattices take


@dataclass(frozen=True)
class OutputLayout:
    """How translations are printed, and where their lattices are written."""

    style: Literal["plain", "moses", "json"] = "plain"
    ids: bool = False  # name inputs by their utterance ids, not their positions
    folder: Path | None = None  # for lattices
    lattice_format: str = "openfst"


def read_inputs(paths: Sequence[FilePath], format: str | None, options: ReadOptions, model: Model) -> Iterator[Block]:
    """Read files as blocks of lattices or of lines, as `format` or their suffixes say. Lines are not tokenised."""
    for is_text, run in groupby(paths, lambda path: (format or detect_format(path)) == "text"):
        if not is_text:
            from fstmt.components.speech.source_lm import get_source_lm

            yield from read_lattices(list(run), format, replace(options, source_lm=get_source_lm(model)))
            continue
        for path in run:
            if format is None and (options.symbols or options.acoustic_scale is not None or Path(path).is_dir()):
                raise InputError(path, None, "name the lattices' format with --format")
            yield from number_lines(read_sentence_blocks(path, options.encoding, _BLOCK_BYTES), path)


def translate_blocks(
    system: System, blocks: Iterable[Block], options: Options, layout: OutputLayout, workers: Workers
) -> Iterator[list[str]]:
    """The lines to print for each block. Lattices are written, and warnings logged, on the way."""
    folder, done = _open_lattice_folder(layout.folder, layout.lattice_format) if layout.folder else None, 0
    listed = (stage.paths_per_input for stage in system.model.select(TargetStage))
    effort = max(options.nbest, system.model.search.expansions, *listed)
    for block, results in system.run_blocks(split_blocks(blocks, max(_MAX_BLOCK_WORK // effort, 1)), options, workers):
        system.warning_log.report(block, results)
        if not (options.wants_details or layout.ids):
            yield [result.text for result in results]
            continue
        own_names = block.names if layout.ids and isinstance(block, LatticeBatch) else [""] * len(block)
        names, done = make_utterance_ids(own_names, done), done + len(block)
        named = list(zip(names, results, strict=True))
        if folder:
            lattices = (
                replace(each.lattice, name=name * layout.ids).as_batch() for name, each in named if each.lattice
            )
            for batch in join_batches(lattices):
                folder.write(batch)
        is_speech = isinstance(block, LatticeBatch)
        spans = find_spans(block.graph, block.times) if isinstance(block, LatticeBatch) else [None] * len(block)
        yield [
            _format_result(name, each, layout, is_speech, span)
            for (name, found), span in zip(named, spans, strict=True)
            for each in found.nbest
        ]


def _open_lattice_folder(path: Path, format: str) -> LatticeFolder:
    """A writer of lattices into a folder, which must be new or empty."""
    # Leftovers of another run would be read back along with the new lattices.
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise FstmtError(f"{path} is not an empty folder; name a new one for the lattices")
    return LatticeFolder(path, format)


def _format_result(
    name: str, translation: Result, layout: OutputLayout, is_from_lattice: bool, span: tuple[float, float] | None
) -> str:
    """The output line for one translation of the input called `name`."""
    text, score, features = translation.text, translation.score or 0.0, translation.features or {}
    if layout.style == "json":
        known = {key: value for key in (*_JSON_FIELDS, "tree") if (value := getattr(translation, key)) is not None}
        known |= {
            "score": _round_for_json(score),
            "features": {key: _round_for_json(value) for key, value in features.items()},
        }
        known |= {"match": translation.match._asdict()} if translation.match else {}
        known |= {} if translation.flags is None else {"flags": [flag._asdict() for flag in translation.flags]}
        known |= {"start": span[0], "end": span[1]} if span else {}
        known |= {"warnings": [notice._asdict() for notice in translation.warnings]} if translation.warnings else {}
        return json.dumps({"id": name if layout.ids else int(name), **known}, ensure_ascii=False)
    # Moses has links in the fifth field. Ours after it have names, so that none is taken for the score.
    notes = {}
    if translation.links is not None:
        notes[""] = " ".join(f"{source}-{target}" for source, target in translation.links)
    if translation.confidences is not None:
        notes["confidences= "] = " ".join(f"{confidence:.3f}" for confidence in translation.confidences)
    if translation.probability is not None and layout.style == "moses":
        notes["probability= "] = f"{translation.probability:g}"
    if translation.source is not None and is_from_lattice:
        notes["source= "] = translation.source
    if translation.tree is not None:
        notes["tree= "] = translation.tree
    if layout.style == "plain":
        return join_with_tabs([*[name] * layout.ids, text, *notes.values()])
    costs = {key: -value for key, value in features.items()}
    return " ||| ".join(
        [
            moses_line(name, Hypothesis([text], -score, costs)),
            *(label + escape_bars(note) for label, note in notes.items()),
        ]
    )


def _round_for_json(number: float) -> float:
    """The number to seven significant digits, which is all that single precision holds."""
    return float(f"{number:.7g}")
