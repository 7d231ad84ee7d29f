"""`fstmt explain`."""

import sys
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fstmt.cli.constraints import Forbid, MaxChars, MaxWords, Regex, Require, Vocabulary, make_constraints
from fstmt.cli.grammar import Glossaries, Grammars, add_user_files
from fstmt.cli.lattice_options import AcousticScale, Format, Symbols, make_utterance_ids
from fstmt.cli.options import Columns, Encoding, Languages, parse_name_pair, print_lines
from fstmt.core.errors import FstmtError
from fstmt.core.overwrite_checks import check_not_input, is_nonempty_file
from fstmt.text.factors import Analysed

if TYPE_CHECKING:
    from fstmt.cascade.source import Block
    from fstmt.fst.lattice import Lattice


def explain(
    model: Annotated[Path, typer.Argument(help="A model.")],
    sentence: Annotated[str | None, typer.Argument(help="The sentence to translate and explain.")] = None,
    lattice: Annotated[Path | None, typer.Option("--lattice", "--trees", help="Explain an input of this file.")] = None,
    utterance: Annotated[str | None, typer.Option(metavar="ID", show_default="the first", help="Which input.")] = None,
    format: Format = None,
    symbols: Symbols = None,
    acoustic_scale: AcousticScale = None,
    want: Annotated[str | None, typer.Option(help="A translation that you expected: say why it did not win.")] = None,
    html: Annotated[Path | None, typer.Option(help="Also write a page, with drawings, to this file.")] = None,
    source: Annotated[Path | None, typer.Option(help="Source text, a sentence on each line.")] = None,
    target: Annotated[Path | None, typer.Option(help="Its translation, line by line.")] = None,
    pairs: Annotated[
        list[Path] | None, typer.Option(help="Both in a file or folder, as for train. May be repeated.")
    ] = None,
    languages: Languages = None,
    columns: Columns = None,
    beam: Annotated[float | None, typer.Option(min=0.01, max=1e4, help="As for translate.")] = None,
    expansions: Annotated[int | None, typer.Option(min=1, max=10**6, help="As for translate.")] = None,
    grammar: Grammars = None,
    glossary: Glossaries = None,
    require: Require = None,
    forbid: Forbid = None,
    max_chars: MaxChars = None,
    max_words: MaxWords = None,
    vocabulary: Vocabulary = None,
    regex: Regex = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Show why a sentence or a lattice is translated as it is."""
    from rich.console import Console

    from fstmt.cli.translate_files import read_inputs
    from fstmt.formats.collection import join_pairs, read_collection
    from fstmt.formats.lattice_builder import ReadOptions
    from fstmt.formats.pairs import PairReader
    from fstmt.pipeline.data.parallel_text import read_parallel
    from fstmt.system.explain import explanation
    from fstmt.system.explain.evidence import Example
    from fstmt.system.explain.page import is_explanation, to_html
    from fstmt.system.explain.terminal import print_explanation
    from fstmt.system.system import load

    if (source is None) != (target is None) or (source and pairs):
        raise FstmtError("give the training data as --source and --target, or else as --pairs")
    if (sentence is None) == (lattice is None):
        raise FstmtError("give either a sentence or --lattice or --trees")
    check_not_input(
        [html] if html else [], [lattice, symbols, vocabulary, *(glossary or []), source, target, *(pairs or [])]
    )
    if html and is_nonempty_file(html) and not is_explanation(html):
        raise FstmtError(f"{html} exists and is not an explanation; it will not be overwritten")
    constraints = make_constraints(require, forbid, max_chars, max_words, vocabulary, regex, encoding)
    system, corpus = add_user_files(load(model), grammar or [], glossary or [], [], encoding), None
    reading = ReadOptions(symbols, acoustic_scale, encoding)
    given = _find_input(read_inputs([lattice], format, reading, system.model), utterance, lattice) if lattice else None
    if pairs:
        chosen = parse_name_pair(languages, "--languages")
        reader = PairReader(encoding, chosen or system.languages, parse_name_pair(columns, "--columns"), bool(chosen))
        read = join_pairs(read_collection(pairs, reader))
        corpus = map(Example, read.lines, read.source, read.target)
    elif source and target:
        corpus = map(Example, count(1), *read_parallel([source, target], encoding))
    searched = system.with_search(beam, expansions).model
    found = explanation.explain(searched, given or sentence or "", want, corpus, constraints)
    if html:
        html.write_bytes(to_html(found).encode())
    console = Console(width=None if sys.stdout.isatty() else 120)
    with console.capture() as text:
        print_explanation(found, console)
    print_lines(line.rstrip(" ") for line in text.get().removesuffix("\n").split("\n"))


def _find_input(blocks: Iterable["Block"], utterance: str | None, path: Path) -> "Lattice | str":
    """The lattice or the parsed sentence with the id that `translate --ids` prints, or the first."""
    for done, given in enumerate(each for block in blocks for each in block):
        if isinstance(given, str) and not isinstance(given, Analysed):
            raise FstmtError(f"{path} is read as text; name the lattices' format with --format")
        if utterance in (None, *make_utterance_ids(["" if isinstance(given, str) else given.name], done)):
            return given
    raise FstmtError(f"{path} has no lattice or tree" + (f" called {utterance}" if utterance else ""))
