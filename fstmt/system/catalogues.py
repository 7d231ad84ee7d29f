"""Filling in the untranslated units of PO and XLIFF files."""

import logging
from collections.abc import Callable

from fstmt.cascade.results import Result
from fstmt.core.errors import InputError
from fstmt.core.lines import FilePath
from fstmt.formats.languages import Languages, describe_direction, same_direction
from fstmt.formats.po import Catalogue
from fstmt.formats.xliff import Xliff
from fstmt.text.messages import Message, translate_messages

log = logging.getLogger(__name__)

Run = Callable[[list[str]], list[Result]]  # gives a result for each Message


def _refuse_other_languages(path: FilePath, marked: Languages, languages: Languages) -> None:
    """Refuse a file that is `marked` with other languages than the model's."""
    if not same_direction(marked, languages):
        problem = f"the file is marked as {describe_direction(marked)}"
        raise InputError(path, None, f"{problem}, but the model translates {describe_direction(languages)}")


def fill_po(catalogue: Catalogue, run: Run, languages: Languages) -> tuple[bytes, int]:
    """The file with drafts, and the number of entries that got one."""
    _refuse_other_languages(catalogue.path, catalogue.languages, languages)
    messages = [message for message in catalogue.messages() if not message.target]
    results = run(
        [
            Message.of(
                [message.source],
                message.formats,
                f"{catalogue.path}, line {message.line}",
                message.context,
                message.number,
            )
            for message in messages
        ]
    )
    data = catalogue.with_drafts(list(zip(messages, (result.text for result in results), strict=True)))
    return data, len({message.line for message in messages})


def fill_xliff(xliff: Xliff, run: Run, languages: Languages) -> tuple[bytes, int]:
    """The file with drafts, and the number of segments that got one."""
    segments = [segment for segment in xliff.segments() if segment.is_untranslated]
    for segment in segments:
        _refuse_other_languages(xliff.path, segment.languages, languages)
    if any(segment.holder.name == "segment" and not segment.languages[1] for segment in segments):
        log.warning("%s names no trgLang, which XLIFF 2 asks of a file with targets; add it to <xliff>", xliff.path)
    places = [f"{xliff.path}, line {segment.source.line}" for segment in segments]
    translations = translate_messages(
        [list(xliff.pieces(segment.source)) for segment in segments],
        lambda lines: [result.text for result in run(lines)],
        places,
    )
    return xliff.with_drafts(list(zip(segments, translations, strict=True))), len(segments)
