"""Translating an uploaded file, whichever kind it is."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from fstmt.cascade.contracts import list_models
from fstmt.cascade.results import Options, Result
from fstmt.cascade.source import Block
from fstmt.components.speech.source_lm import get_source_lm
from fstmt.core.errors import InputError
from fstmt.core.lines import read_lines
from fstmt.core.parallel import Workers
from fstmt.formats.declared import UNSTATED_ENCODING
from fstmt.formats.documents.detection import is_document, refuse_other_format
from fstmt.formats.languages import UNKNOWN
from fstmt.formats.lattice_builder import ReadOptions
from fstmt.formats.lattices import detect_input_format, read_lattices
from fstmt.formats.suffixes import DOCUMENT_SUFFIXES, SUBTITLE_FORMATS
from fstmt.fst.lattice import LatticeBatch
from fstmt.server.answers import FileTranslation, Translation, describe_result
from fstmt.server.chosen_path import draw_chosen_path
from fstmt.server.errors import refuse_as_too_large
from fstmt.server.fields import RunFileFields
from fstmt.server.long_jobs import list_warnings, stop_if_abandoned
from fstmt.server.served_system import protect_markup, with_own_warnings
from fstmt.server.service import Service
from fstmt.server.settings import MAX_LINES
from fstmt.server.uploads import get_plain_name, open_inbox
from fstmt.system.inputs import make_blocks
from fstmt.system.system import System

SUFFIXES = (".txt", *DOCUMENT_SUFFIXES, ".srt", ".vtt")
_STEM = "upload"
_OWN_NAME = re.compile(rf"^{_STEM}(\.[a-z0-9]+)?(?=-|$)")  # in the id of a lattice that is named after its file
# Fields that would do nothing for some kinds of file.
_FOR_RESULTS = ("nbest", "features", "alignments", "confidences")
_FOR_SPEECH = ("symbols", "acoustic_scale", "frame_seconds", "scores")


class _Output(NamedTuple):
    suffix: str
    data: bytes
    results: list[Translation]


class _Sampled(Exception):
    """Carries texts out of a reader."""


class _Sampler(System):
    """Stops at the first block that it is asked to translate."""

    def run_blocks(self, blocks: Iterable[Block], options: Options, workers: Workers) -> Iterator[Any]:
        for block in blocks:
            if isinstance(block, LatticeBatch):
                raise _Sampled(*(" ".join(best.words) for best in block.best()))
            raise _Sampled(*block)
        return iter(())


async def translate_upload(fields: RunFileFields, service: Service) -> FileTranslation:
    """Translate the request's file, and keep the translation to be fetched."""
    fitting, name = service.models.find(fields.source, fields.target), Path(get_plain_name(fields.file))

    def translate() -> tuple[str, _Output, list[str]]:
        with open_inbox() as inbox:
            path = inbox.store(fields.file, _STEM)
            symbols = inbox.store(fields.symbols, "symbols") if fields.symbols else None
            translator = _FileTranslator(fitting[0].version.system, fields, path, symbols, name.stem)
            model = service.models.choose(fields.source, fields.target, translator.sample() if fitting[1:] else ())
            output = replace(translator, system=with_own_warnings(fields.add_terms(model.version.system))).translate()
            return model.target, output, list(map(inbox.reword, list_warnings()))

    target, output, warnings = await service.long_jobs.run(translate)
    new_name = f"{name.stem}_{target}{output.suffix}"
    url = f"{fields.base_url}download_file/{service.downloads.add(new_name, output.data)}"
    return {"name": new_name, "url": url, "warnings": warnings, "results": output.results}


@dataclass(frozen=True)
class _FileTranslator:
    system: System
    fields: RunFileFields
    path: Path
    symbols: Path | None
    stem: str  # of the client's name for the file

    def translate(self) -> _Output:
        """As `fstmt translate` does, except that only a .txt file is taken for plain text."""
        if not self.fields.format:
            refuse_other_format(self.path)
            if is_document(self.path):
                return self._translate_document()
        format = self.fields.format or detect_input_format(self.path)
        if format in ("whisper", *SUBTITLE_FORMATS) or self.fields.to in SUBTITLE_FORMATS:
            return self._translate_subtitles(format)
        if format != "text":
            return self._translate_lattices(format)
        if self.path.suffix == ".txt" or self.fields.format:
            return self._translate_lines()
        problem = f"file format not supported; it must be speech, or end in one of {', '.join(SUFFIXES)}"
        raise InputError(self.path, None, problem)

    def sample(self) -> Sequence[str]:
        """The first texts that translating would meet, without the markup around them."""
        try:
            replace(self, system=_Sampler(replace(self.system.model, languages=UNKNOWN))).translate()
        except _Sampled as sampled:
            return sampled.args
        return [""]

    @cached_property
    def _options(self) -> Options:
        return self.fields.build_options(self.fields.constraints)

    @cached_property
    def _reading(self) -> ReadOptions:
        fields, source_lm = self.fields, get_source_lm(list_models(self.system.model)[0])
        given = self.symbols, fields.acoustic_scale, fields.encoding or UNSTATED_ENCODING, fields.scores
        return ReadOptions(*given, frame_seconds=fields.frame_seconds, source_lm=source_lm)

    def _refuse_fields(self, names: Iterable[str], kind: str, advice: str = "") -> None:
        for name in names:
            if getattr(self.fields, name) != RunFileFields.model_fields[name].default:
                raise InputError(self.path, None, f"this is read as {kind}, so `{name}` does not apply{advice}")

    def _translate_document(self) -> _Output:
        self._refuse_fields((*_FOR_RESULTS, *_FOR_SPEECH, "to"), "a document")
        document = protect_markup(self.system).document(
            self.path,
            constraints=self.fields.constraints.build(),
            min_quality=self.fields.min_quality,
            encoding=self._reading.encoding,
            threads=1,
        )
        return _Output(self.path.suffix, document.data, [])

    def _translate_subtitles(self, format: str) -> _Output:
        self._refuse_fields((*_FOR_RESULTS, "min_quality"), "subtitles")
        to = self.fields.to or (format if format in SUBTITLE_FORMATS else "srt")
        constraints = self.fields.constraints.build()
        text = self.system.subtitles(
            self.path, to, constraints=constraints, format=format, read_options=self._reading, threads=1
        )
        return _Output(".txt" if to == "text" else f".{to}", text.encode(), [])

    def _translate_lines(self) -> _Output:
        self._refuse_fields(_FOR_SPEECH, "plain text", "; if it is speech, name its format with --format")
        self._refuse_fields(_FOR_RESULTS, "plain text", "; send its lines to /v1/translate")
        options = Options(constraints=self._options.constraints, min_quality=self.fields.min_quality)
        blocks, printed = make_blocks(read_lines(self.path, self._reading.encoding)), []
        for block, results in self.system.run_blocks(blocks, options, Workers(1)):
            self.system.warning_log.report(block, results)
            printed.append(_print_lines(results))
        return _Output(".txt", b"".join(printed), [])

    def _translate_lattices(self, format: str) -> _Output:
        batches = list(_limit_lattices(read_lattices(self.path, format, self._reading)))
        lattices = [lattice for batch in batches for lattice in batch]
        options = replace(self._options, alignments=True) if self.fields.drawings else self._options
        results = self.system.run(batches, options, threads=1)
        described = list(map(describe_result, results))
        for number, (lattice, result, each) in enumerate(zip(lattices, results, described, strict=True)):
            each["id"] = _OWN_NAME.sub(lambda _: self.stem, lattice.name) or str(number)
            if number < self.fields.drawings:
                each["drawing"] = draw_chosen_path(replace(lattice, name=each["id"]), result)
        return _Output(".txt", _print_lines(results), described)


def _print_lines(results: Iterable[Result]) -> bytes:
    return "".join(result.text + "\n" for result in results).encode()


def _limit_lattices(batches: Iterable[LatticeBatch]) -> Iterator[LatticeBatch]:
    count = 0
    for batch in batches:
        stop_if_abandoned()
        if (count := count + len(batch)) > MAX_LINES:
            raise refuse_as_too_large("lattices", MAX_LINES)
        yield batch
