"""What `fstmt translate` does when its input or its output is subtitles."""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from fstmt.core.errors import FstmtError
from fstmt.formats.suffixes import SUBTITLE_FORMATS, find_subtitle_format


class OutputFormat(StrEnum):
    """What `--to` takes."""

    text = "text"
    srt = "srt"
    vtt = "vtt"


To = Annotated[
    OutputFormat | None,
    typer.Option(show_default="a subtitle file's own, or text", help="The output's format, for input with times."),
]


def choose_subtitle_format(
    inputs: Sequence[str], format: str | None, to: str | None, output: Path | None, wants_details: bool
) -> str | None:
    """The format to write if the input has cues or the output needs them. None if it is a line for each input."""
    from fstmt.formats.lattices import detect_input_format

    formats = [format or detect_input_format(path) for path in inputs]
    own, named = next(filter(SUBTITLE_FORMATS.__contains__, formats), None), output and find_subtitle_format(output)
    if to and named and to != named:
        raise FstmtError(f"{output} is named for another format than {to}")
    chosen = to or named or own or "text"
    if chosen == "text" and not own and (wants_details or set(formats) != {"whisper"}):
        return None
    if wants_details:
        raise FstmtError("subtitles take one translation of each cue, and no output option but --to and -o")
    return chosen
