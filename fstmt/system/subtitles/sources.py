"""Subtitles for whatever has times: a subtitle file, a recogniser's segments, or lattices."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fstmt.cascade.constraints import NO_CONSTRAINTS, Constraints
from fstmt.cascade.model import Model
from fstmt.cascade.results import Options, Result
from fstmt.components.speech.source_lm import get_source_lm
from fstmt.core.errors import FstmtError, InputError
from fstmt.core.lines import FilePath
from fstmt.formats.ctm import read_ctm_recordings
from fstmt.formats.lattice_builder import ReadOptions, build_lattice_batch
from fstmt.formats.lattices import detect_input_format, read_lattices
from fstmt.formats.subtitles import read_segments, read_subtitles, write_cues
from fstmt.formats.suffixes import SUBTITLE_FORMATS, find_subtitle_format
from fstmt.fst.lattice import LatticeBatch
from fstmt.system.inputs import is_single, make_blocks
from fstmt.system.subtitles.recordings import subtitle_lattices
from fstmt.system.subtitles.subtitler import USUAL_WIDTH, Subtitler
from fstmt.system.warning_log import WarningLog


def list_paths(source: Any) -> list[FilePath]:
    """The paths in a source that is one, or a list of them. Lattices have none."""
    items = list(source) if isinstance(source, list | tuple) else [source]
    return items if all(isinstance(item, str | Path) for item in items) else []


def choose_default_format(source: Any, format: str | None) -> str:
    """A subtitle file's own format, or else "srt"."""
    named = [format, *map(find_subtitle_format, list_paths(source))]
    return next((each for each in named if each in SUBTITLE_FORMATS), None) or "srt"


@dataclass(frozen=True)
class SubtitleWriter:
    """Translates an input, and returns the contents of a file in the format `to`: "srt", "vtt" or "text"."""

    model: Model
    run: Callable[[Any, Options], list[Result]]
    warning_log: WarningLog
    to: str
    constraints: Constraints = NO_CONSTRAINTS  # whose `max_chars` is for each line of a cue

    def __post_init__(self) -> None:
        if self.constraints.require or self.constraints.max_words or self.constraints.regex is not None:
            raise FstmtError("of the constraints, subtitles take only --max-chars, --forbid and --vocabulary")
        if self.to not in ("text", *SUBTITLE_FORMATS):
            raise FstmtError(f"there is no format {self.to!r} for subtitles; choose from text, srt and vtt")

    def translate(self, source: Any, format: str | None, options: ReadOptions | None) -> str:
        """A path or a list of paths, or else lattices."""
        if paths := list_paths(source):
            return self._translate_files(paths, format, options or ReadOptions())
        return self._translate_lattices(source)

    def _translate_files(self, paths: Sequence[FilePath], format: str | None, options: ReadOptions) -> str:
        """Files of lattices, or one file of cues or segments. Several of those can only become text."""
        formats = [format or detect_input_format(path) for path in paths]
        for path in (path for path, own in zip(paths, formats, strict=True) if own == "text"):
            raise InputError(path, None, "plain text has no times; if it is not that, name its format with --format")
        with_cues = [own in ("whisper", *SUBTITLE_FORMATS) for own in formats]
        if all(with_cues) and (len(paths) == 1 or self.to == "text"):
            return "".join(self._translate_cues(*each, options.encoding) for each in zip(paths, formats, strict=True))
        if any(with_cues):
            raise FstmtError("subtitles and segments are translated one file at a time, as each gives a whole file")
        if by_recording := set(formats) == {"ctm"} and not any(Path(path).is_dir() for path in paths):
            # Only the file can tell a second channel, which keeps the first one's clock, from a second recording.
            recordings = (recording for path in paths for recording in read_ctm_recordings(path, options))
            return self._translate_batches(map(build_lattice_batch, recordings), by_recording)
        batches = read_lattices(paths, format, replace(options, source_lm=get_source_lm(self.model)))
        return self._translate_batches(batches, False)

    def _translate_lattices(self, source: Any) -> str:
        """A Lattice, or a collection of lattices or of their batches."""
        blocks = list(make_blocks([source] if is_single(source) else source))
        if len(batches := [block for block in blocks if isinstance(block, LatticeBatch)]) < len(blocks):
            raise FstmtError("lines of text have no times; give the path of a file, or lattices")
        return self._translate_batches(batches, False)

    def _translate_cues(self, path: FilePath, format: str, encoding: str) -> str:
        subtitler = Subtitler(self.model, self._run_lines, self.warning_log, self.constraints.max_chars)
        file = None if format == "whisper" else read_subtitles(path, format, encoding)
        cues = file.cues if file else read_segments(path, encoding)
        if self.to == "text":
            return "".join(line + "\n" for line in subtitler.translate_as_text(cues))
        if file:
            return file.write(subtitler.translate_cues(cues), self.to)
        return write_cues(subtitler.translate_segments(cues), self.to)

    def _translate_batches(self, batches: Iterable[LatticeBatch], by_recording: bool) -> str:
        if self.to == "text":
            return "".join(result.text + "\n" for batch in batches for result in self._run_lattices(batch))
        cues = subtitle_lattices(batches, self._run_lattices, self.constraints.max_chars or USUAL_WIDTH, by_recording)
        return write_cues(cues, self.to)

    def _run_lines(self, lines: Sequence[str], limits: Sequence[int | None]) -> list[Result]:
        constraints = [replace(self.constraints, max_chars=limit) for limit in limits]
        return self.run(lines, Options(alignments=True, constraints=constraints)) if lines else []

    def _run_lattices(self, batch: LatticeBatch) -> list[Result]:
        # A long translation takes more cues, but as text it has only its one line.
        constraints = self.constraints if self.to == "text" else replace(self.constraints, max_chars=None)
        results = self.run(batch, Options(alignments=True, constraints=constraints))
        self.warning_log.report(batch, results)
        return results
