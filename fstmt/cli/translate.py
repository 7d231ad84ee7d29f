"""`fstmt translate`."""

import logging
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from fstmt.cli.constraints import (
    Forbid,
    LineConstraints,
    MaxChars,
    MaxWords,
    Regex,
    Require,
    Vocabulary,
    make_constraints,
    read_line_constraints,
)
from fstmt.cli.grammar import Glossaries, Grammars, Memories, add_user_files
from fstmt.cli.lattice_options import AcousticScale, Format, FrameSeconds, Ids, Pause, ScoreKind, Scores, Symbols
from fstmt.cli.options import ClusterAddress, Encoding, Threads, print_lines
from fstmt.cli.subtitles import To, choose_subtitle_format
from fstmt.core.errors import FstmtError
from fstmt.core.wording import format_count

log = logging.getLogger(__name__)


def translate(
    model: Annotated[Path, typer.Argument(help="A model.")],
    inputs: Annotated[list[str] | None, typer.Argument(help="Files or folders.", show_default="stdin")] = None,
    then: Annotated[
        list[Path] | None,
        typer.Option(metavar="MODEL", help="Chain this model. Options apply to the last."),
    ] = None,
    then_weight: Annotated[
        float | None, typer.Option(min=0, help="The weight of an earlier model's score.", show_default="2")
    ] = None,
    format: Format = None,
    symbols: Symbols = None,
    acoustic_scale: AcousticScale = None,
    scores: Scores = ScoreKind.auto,
    pause: Pause = None,
    frame_seconds: FrameSeconds = None,
    transcript: Annotated[bool, typer.Option("--transcript", help="Take text for unpunctuated speech.")] = False,
    beam: Annotated[float | None, typer.Option(min=0.01, max=1e4, help="The search's width, as a cost.")] = None,
    expansions: Annotated[int | None, typer.Option(min=1, max=10**6, help="Hypotheses to try for each word.")] = None,
    exact: Annotated[bool, typer.Option("--exact", help="Compose and search with pynini, with no beam. Slow.")] = False,
    max_states: Annotated[
        int | None, typer.Option(min=1, max=10**9, help="Its budget.", show_default="2000000")
    ] = None,
    mbr: Annotated[bool, typer.Option("--mbr", help="Search widely, then choose by minimum Bayes risk.")] = False,
    mbr_nbest: Annotated[int | None, typer.Option(metavar="N", help="Like --mbr, over the N best sentences.")] = None,
    rescore: Annotated[Path | None, typer.Option(help="Rescore with an ARPA model or a binary .fst acceptor.")] = None,
    rescore_weight: Annotated[float | None, typer.Option(help="Its weight.", show_default="to suit the model")] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write a document or subtitles here.")] = None,
    to: To = None,
    nbest: Annotated[
        int | None, typer.Option(metavar="N", help="Print N distinct translations, as Moses does.")
    ] = None,
    alignments: Annotated[bool, typer.Option("--alignments", help="Add source-target links between words.")] = False,
    confidences: Annotated[bool, typer.Option("--confidences", help="Add each word's probability.")] = False,
    tree: Annotated[bool, typer.Option("--tree", help="Add the output's tree, from a model of rules.")] = False,
    min_quality: Annotated[
        float | None, typer.Option(min=0, max=100, help="Leave blank what scores less than this.")
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON Lines, with scores and features.")] = False,
    lattices: Annotated[Path | None, typer.Option(metavar="DIR", help="Write each input's lattice here.")] = None,
    lattice_format: Annotated[str, typer.Option(help="openfst, openfst-binary, slf, plf, cn or mesh.")] = "openfst",
    grammar: Grammars = None,
    glossary: Glossaries = None,
    memory: Memories = None,
    no_memory: Annotated[bool, typer.Option("--no-memory", help="Do not use the memory beside the model.")] = False,
    require: Require = None,
    forbid: Forbid = None,
    max_chars: MaxChars = None,
    max_words: MaxWords = None,
    vocabulary: Vocabulary = None,
    regex: Regex = None,
    line_constraints: LineConstraints = None,
    protect: Annotated[
        bool | None,
        typer.Option(help="Keep placeholders, tags, addresses and numbers.", show_default="for raw text and documents"),
    ] = None,
    ids: Ids = False,
    encoding: Encoding = "utf-8",
    threads: Threads = None,
    cluster: ClusterAddress = None,
) -> None:
    """Translate text, speech, subtitles or a document. Prints a line for each input, or the file in its format."""
    from fstmt.cascade.contracts import list_models
    from fstmt.cascade.results import Options
    from fstmt.cli.documents import fill_document, has_document, open_output, write_output
    from fstmt.cli.translate_files import OutputLayout, read_inputs, translate_blocks
    from fstmt.core.parallel import open_workers
    from fstmt.formats.lattice_builder import ReadOptions
    from fstmt.system.system import load

    if rescore_weight is not None and rescore is None:
        raise FstmtError("--rescore-weight needs --rescore")
    if then_weight is not None and not then:
        raise FstmtError("--then-weight needs --then")
    if max_states is not None and not exact:
        raise FstmtError("--max-states needs --exact")
    shared = make_constraints(require, forbid, max_chars, max_words, vocabulary, regex, encoding)
    constraints = read_line_constraints(line_constraints, shared, encoding) if line_constraints else shared
    has_features = json or nbest is not None
    options = Options(
        1 if nbest is None else nbest,
        has_features,
        alignments,
        confidences,
        bool(lattices),
        constraints,
        json,
        min_quality,
        tree,
    )
    layout = OutputLayout("json" if json else "plain" if nbest is None else "moses", ids, lattices, lattice_format)
    is_document = format is None and has_document(inputs)
    wants_details = options.wants_details or layout != OutputLayout()
    if is_document and (wants_details or to):
        raise FstmtError("a document takes one translation of each unit, and no output option but -o")
    inputs = inputs or ["-"]
    subtitle_format = None if is_document else choose_subtitle_format(inputs, format, to, output, wants_details)
    if output and not (is_document or subtitle_format):
        raise FstmtError("-o is for documents and subtitles; redirect other output with >")
    if line_constraints and (is_document or subtitle_format):
        raise FstmtError("--constraints is for lines and lattices; give a document's constraints as options")
    if subtitle_format and min_quality is not None:
        raise FstmtError("--min-quality is for lines and documents, not for subtitles")
    also_read = [*(glossary or []), *(memory or []), rescore, symbols, vocabulary, line_constraints]
    destination = open_output(inputs, output, also_read, encoding, is_document)
    system = load(model, memory=not no_memory)
    for later in then or ():
        system = (system @ load(later, not no_memory)).with_weights(
            {} if then_weight is None else {"pivot": then_weight}
        )
    system = add_user_files(system, grammar or [], glossary or [], memory or [], encoding)
    if transcript:
        system = system.with_transcripts()
    if protect is not None or is_document:
        system = system.with_protection(protect is not False)
    if exact:
        system = system.with_exact_search(max_states)
    if mbr or mbr_nbest is not None:
        system = system.with_mbr(mbr_nbest)
    if rescore is not None:
        system = system.with_rescoring(rescore, rescore_weight, encoding)
    system = system.with_search(beam, expansions)
    reading = ReadOptions(symbols, acoustic_scale, encoding, scores.value, frame_seconds=frame_seconds, pause=pause)
    if is_document:
        asked: Any = {"constraints": shared, "min_quality": min_quality, "threads": threads, "cluster": cluster}
        fill_document(inputs, destination, partial(system.document, encoding=encoding, **asked), min_quality)
    elif subtitle_format:
        text = system.subtitles(
            inputs,
            subtitle_format,
            constraints=shared,
            format=format,
            read_options=reading,
            threads=threads,
            cluster=cluster,
        )
        write_output(text.encode(), destination)
    else:
        blocks = read_inputs(inputs, format, reading, list_models(system.model)[0])
        with open_workers(threads, cluster) as workers:
            for lines in translate_blocks(system, blocks, options, layout, workers):
                print_lines(lines)
        if min_quality is not None:
            log.info("Lines left blank for their low quality: %s.", f"{system.warning_log.withheld:,}")
    if blank := system.warning_log.rejected:
        raise FstmtError(f"the rules could not be met for {format_count(blank, 'input')}, as the warnings above say")
