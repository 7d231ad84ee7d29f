"""Filling in the untranslated units of PO and XLIFF files."""

import logging
from collections.abc import Callable

from fstmt.cascade.results import Result
from fstmt.core.errors import InputError
from fstmt.core.lines import FilePath
from fstmt.formats import po_drafts, xliff_drafts
from fstmt.formats.languages import Languages, describe_direction, same_direction
from fstmt.formats.po import Catalogue
from fstmt.formats.xliff import Xliff
from fstmt.formats.xliff_codes import split_source
from fstmt.text.accelerators import Convention
from fstmt.text.messages import Message

log = logging.getLogger(__name__)

Run = Callable[[list[str]], list[Result]]  # gives a result for each Message


def _refuse_other_languages(path: FilePath, marked: Languages, languages: Languages) -> None:
    """Refuse a file that is `marked` with other languages than the model's."""
    if not same_direction(marked, languages):
        problem = f"the file is marked as {describe_direction(marked)}"
        raise InputError(path, None, f"{problem}, but the model translates {describe_direction(languages)}")


def fill_po(catalogue: Catalogue, run: Run, languages: Languages) -> tuple[bytes, int, int]:
    """The file with drafts, and how many entries got one, or scored too low. An entry gets all its forms or none."""
    _refuse_other_languages(catalogue.path, catalogue.languages, languages)
    catalogue.adopt_language(languages[1])
    found = list(catalogue.messages())
    convention = Convention.infer([each.source for each in found], catalogue.accelerator_marks)
    empty = [each for each in found if not each.target and each.is_text]
    lines = [
        Message.of(
            [each.source], each.formats, f"{catalogue.path}, line {each.line}", each.context, each.number
        ).with_hints(convention, each.counter)
        for each in empty
    ]
    answers = list(zip(empty, lines, run(list(lines)), strict=True))
    failed = {each.line for each, line, result in answers if not _is_draft(line, result)}
    drafts = [
        po_drafts.Draft(each, result.text, _list_notes(line, result))
        for each, line, result in answers
        if each.line not in failed
    ]
    withheld = {each.line for each, _, result in answers if result.is_withheld}
    return po_drafts.insert_drafts(catalogue, drafts), len({draft.message.line for draft in drafts}), len(withheld)


def fill_xliff(xliff: Xliff, run: Run, languages: Languages) -> tuple[bytes, int, int]:
    """The file with drafts, and how many segments got one, or scored too low."""
    sources, segments = [], []
    for segment in xliff.segments():
        sources.append(segment.source.text())
        if segment.is_untranslated:
            _refuse_other_languages(xliff.path, segment.languages, languages)
            segments.append(segment)
    if any(segment.holder.name == "segment" and not segment.languages[1] for segment in segments):
        log.warning("%s names no trgLang, which XLIFF 2 asks of a file with targets; add it to <xliff>", xliff.path)
    convention = Convention.infer(sources)
    lines = [
        Message.of(
            split_source(xliff, each), place=f"{xliff.path}, line {each.source.line}", context=each.context
        ).with_hints(convention)
        for each in segments
    ]
    results = run(list(lines))
    drafts = [
        xliff_drafts.Draft(segment, line.read_translation(result.text), _list_notes(line, result))
        for segment, line, result in zip(segments, lines, results, strict=True)
        if _is_draft(line, result)
    ]
    return xliff_drafts.insert_drafts(xliff, drafts), len(drafts), sum(result.is_withheld for result in results)


def _is_draft(line: Message, result: Result) -> bool:
    """False if the translation, or that of one of its sentences, was left blank."""
    return not result.is_rejected and bool(result.text.strip() or (result.text and not line.strip()))


def _list_notes(line: Message, result: Result) -> list[str]:
    """The notes, each as one line without control characters or the stand-ins of inline codes."""
    hidden = dict.fromkeys([*range(0x20), *range(0x7F, 0xA0), *map(ord, line.codes)], " ")
    return [" ".join(note.translate(hidden).split()) for note in result.notes]
