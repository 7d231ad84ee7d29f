"""`fstmt lattice`: look into recognisers' lattices, and convert them."""

import logging
import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fstmt.cli.lattice_options import (
    AcousticScale,
    Format,
    FrameSeconds,
    Ids,
    Pause,
    ScoreKind,
    Scores,
    Symbols,
    WordsFrom,
    make_utterance_ids,
)
from fstmt.cli.options import Encoding, print_lines
from fstmt.core.errors import FstmtError
from fstmt.core.overwrite_checks import check_not_input, is_nonempty_file
from fstmt.formats.separated import join_with_tabs

if TYPE_CHECKING:
    from fstmt.formats.source_lm import SourceLm
    from fstmt.fst.lattice import LatticeBatch

app = typer.Typer(no_args_is_help=True, help="Search, convert and draw lattices and confusion networks.")

_MAX_BATCHED_NBEST = 100

Inputs = Annotated[
    list[Path] | None, typer.Argument(metavar="[INPUT]...", help="Lattice files or folders; none means standard input.")
]


def _read_batches(context: typer.Context) -> Iterator[tuple["LatticeBatch", list[str]]]:
    """The batches that the command's input options name, each with its utterance ids."""
    from fstmt.formats.lattice_builder import ReadOptions
    from fstmt.formats.lattices import read_lattices

    given, done = context.params, 0
    options = ReadOptions(
        **{name: given[name] for name in ("symbols", "acoustic_scale", "encoding", "scores", "frame_seconds", "pause")},
        numbers_as_words=True,
        source_lm=_load_source_lm(Path(given["model"])) if given["model"] else None,
    )
    for batch in read_lattices(given["inputs"] or [], given["format"] or "auto", options):
        yield batch, make_utterance_ids(batch.names, done)
        done += len(batch)


def _load_source_lm(model: Path) -> "SourceLm":
    from fstmt.components.speech.source_lm import get_source_lm
    from fstmt.system.model_files import load_model

    return get_source_lm(load_model(model, memory=False))


def _print_with_ids(names: list[str], lines: list[str], with_ids: bool) -> None:
    """Print the lines, each after its utterance id if `with_ids` is set."""
    print_lines(map(join_with_tabs, zip(names, lines, strict=True)) if with_ids else lines)


def _is_folder(output: Path) -> bool:
    """Whether `-o` names a folder: one that exists, or a new name with no suffix."""
    return str(output) != "-" and (output.is_dir() or not (output.suffix or output.exists()))


def _refuse_input_as_output(inputs: list[Path] | None, output: Path) -> None:
    """Refuse an output that is an input, or the folder of one."""
    if any(output.resolve() in (path.resolve(), path.resolve().parent) for path in inputs or []):
        raise FstmtError(f"writing to {output} could overwrite the input; name another file or folder")


def _list_input_files(inputs: list[Path] | None, symbols: Path | None) -> list[Path | None]:
    """Every file that the command reads. A folder's files are read, but not those of its subfolders."""
    listed = (file for path in inputs or [Path("-")] for file in (path.iterdir() if path.is_dir() else [path]))
    return [symbols, *(file for file in listed if not file.is_dir())]


def _check_holds_lattices(output: Path, format: str) -> None:
    """Refuse to replace a file that is not of the format being written."""
    from fstmt.formats.lattices import read_lattices

    if is_nonempty_file(output):
        try:
            next(read_lattices(output, format.removeprefix("moses-").removesuffix("-binary")), None)
        except FstmtError:
            raise FstmtError(f"{output} exists and is not in the format {format}; name another, or delete it") from None


@app.command()
def best(
    context: typer.Context,
    inputs: Inputs = None,
    format: Format = None,
    symbols: Symbols = None,
    acoustic_scale: AcousticScale = None,
    scores: Scores = ScoreKind.auto,
    pause: Pause = None,
    frame_seconds: FrameSeconds = None,
    model: WordsFrom = None,
    encoding: Encoding = "utf-8",
    ids: Ids = False,
) -> None:
    """Print each lattice's best path."""
    for batch, names in _read_batches(context):
        _print_with_ids(names, [" ".join(hypothesis.words) for hypothesis in batch.best()], ids)


@app.command()
def nbest(
    context: typer.Context,
    inputs: Inputs = None,
    n: Annotated[int, typer.Option("--nbest", "-n", min=1, max=100_000, help="How many sentences at most.")] = 10,
    format: Format = None,
    symbols: Symbols = None,
    acoustic_scale: AcousticScale = None,
    scores: Scores = ScoreKind.auto,
    pause: Pause = None,
    frame_seconds: FrameSeconds = None,
    model: WordsFrom = None,
    encoding: Encoding = "utf-8",
    ids: Annotated[bool, typer.Option("--ids", help="Give each utterance's id in place of its position.")] = False,
) -> None:
    """Print the best distinct sentences as `id ||| words ||| features ||| score`. Higher scores are better."""
    from fstmt.formats.nbest import moses_line

    done = 0
    for batch, names in _read_batches(context):
        # Long lists are found one at a time, to bound their memory.
        lists = batch.nbest(n) if n <= _MAX_BATCHED_NBEST else (lattice.nbest(n) for lattice in batch)
        for position, (name, hypotheses) in enumerate(zip(names, lists, strict=True), done):
            print_lines(moses_line(name if ids else str(position), hypothesis) for hypothesis in hypotheses)
        done += len(batch)


@app.command()
def convert(
    context: typer.Context,
    inputs: Inputs = None,
    to: Annotated[str | None, typer.Option(help="slf, plf, moses-plf, cn, mesh, openfst or openfst-binary.")] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A file, or a folder if it exists or has no suffix.")
    ] = Path("-"),
    beam: Annotated[float, typer.Option(min=0, help="Drop paths that cost this much more than the best.")] = math.inf,
    max_arcs: Annotated[int | None, typer.Option(min=1, help="Keep so many arcs of each lattice.")] = None,
    remove_epsilons: Annotated[bool, typer.Option("--remove-epsilons", help="Leave only arcs with words.")] = False,
    format: Format = None,
    symbols: Symbols = None,
    acoustic_scale: AcousticScale = None,
    scores: Scores = ScoreKind.auto,
    pause: Pause = None,
    frame_seconds: FrameSeconds = None,
    model: WordsFrom = None,
    encoding: Encoding = "utf-8",
    ids: Annotated[bool, typer.Option("--ids", help="Start each line of PLF with the utterance's id.")] = False,
) -> None:
    """Write lattices in another format, trimmed, sorted and perhaps pruned."""
    from fstmt.formats.lattice_output import LatticeFolder, detect_output_format, write_lattices

    if not (to := to or detect_output_format(output)):
        raise FstmtError("name the output format with --to, or with the suffix of -o")
    batches = (batch.without_epsilons() if remove_epsilons else batch for batch, _ in _read_batches(context))
    batches = (batch.pruned(beam, max_arcs) for batch in batches)
    if str(output) != "-":
        _refuse_input_as_output(inputs, output)
        beside = [Path(f"{output}.syms")] * (to == "openfst")
        check_not_input(output.iterdir() if output.is_dir() else [output, *beside], _list_input_files(inputs, symbols))
    if not _is_folder(output):
        _check_holds_lattices(output, to)
        write_lattices(batches, output, to, ids)
        return
    folder = LatticeFolder(output, to)
    for batch in batches:
        folder.write(batch)


@app.command()
def oracle(
    context: typer.Context,
    reference: Annotated[
        Path, typer.Option("--reference", "--ref", help="A line for each lattice: its words, or its id and words.")
    ],
    inputs: Inputs = None,
    format: Format = None,
    symbols: Symbols = None,
    acoustic_scale: AcousticScale = None,
    scores: Scores = ScoreKind.auto,
    pause: Pause = None,
    frame_seconds: FrameSeconds = None,
    model: WordsFrom = None,
    encoding: Encoding = "utf-8",
    ids: Ids = False,
) -> None:
    """Print the path nearest to each reference. Its word error rate and the best path's go to standard error."""
    from fstmt.formats.transcripts import ErrorCount, Transcripts

    transcripts, count = Transcripts(reference, encoding), ErrorCount()
    for batch, names in _read_batches(context):
        _print_with_ids(names, list(map(" ".join, count.add(batch, transcripts.get_references(batch.names)))), ids)
    transcripts.check_all_used()
    logging.getLogger(__name__).info("%s", count)


@app.command()
def draw(
    context: typer.Context,
    inputs: Inputs = None,
    to: Annotated[str | None, typer.Option(show_default="svg, or as -o says", help="svg or dot.")] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A .svg or .dot file for one lattice, or a folder for all.")
    ] = Path("-"),
    utterance: Annotated[str | None, typer.Option(help="Draw the lattice with this id, or position from 0.")] = None,
    max_arcs: Annotated[int, typer.Option(min=1, help="Draw so many of the best arcs.")] = 80,
    format: Format = None,
    symbols: Symbols = None,
    acoustic_scale: AcousticScale = None,
    scores: Scores = ScoreKind.auto,
    pause: Pause = None,
    frame_seconds: FrameSeconds = None,
    model: WordsFrom = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Draw lattices, with each arc's posterior. SVG needs no other program."""
    from fstmt.core.lines import open_binary
    from fstmt.formats.lattice_drawing import draw_dot, draw_svg
    from fstmt.formats.lattice_output import FileNames

    to = to or ("dot" if output.suffix in (".dot", ".gv") else "svg")
    if to not in ("svg", "dot") or (output.suffix not in ("", ".svg", ".dot", ".gv") and not output.is_dir()):
        raise FstmtError("lattices are drawn as svg or dot")
    check_not_input([output], _list_input_files(inputs, symbols))
    is_folder, file_names = _is_folder(output), FileNames()
    named = (pair for batch, names in _read_batches(context) for pair in zip(batch, names, strict=True))
    for lattice in (lattice for lattice, name in named if utterance in (None, name)):
        if file_names.count and not is_folder:
            logging.getLogger(__name__).info("Drew the first lattice. Pick one with --utterance, or give -o a folder.")
            return
        path = output / f"{file_names.make_name(lattice.name)}.{to}"
        if is_folder:
            output.mkdir(parents=True, exist_ok=True)
        with open_binary(path if is_folder else output, "wb") as picture:
            picture.write((draw_svg if to == "svg" else draw_dot)(lattice, max_arcs).encode())
    if not file_names.count:
        raise FstmtError("there is no lattice to draw" + f" with the id {utterance}" * (utterance is not None))
