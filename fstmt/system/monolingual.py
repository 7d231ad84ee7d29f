"""Replacing the text of a document that is in one language, such as a web page, by its translation."""

import logging
from collections import Counter

from fstmt.formats.documents.units import Edit, ParsedDocument, Unit
from fstmt.system.catalogues import Run
from fstmt.text.messages import Message, locate_stand_ins

log = logging.getLogger(__name__)


def replace_text(document: ParsedDocument, run: Run) -> tuple[bytes, int]:
    """The translated file, and the number of units that got a translation. The others keep their source text."""
    messages = [
        [
            Message.of(unit.pieces, place=place, context=unit.context)
            for unit, place in zip(part.units, part.list_places(), strict=True)
        ]
        for part in document.parts
    ]
    results = iter(run([message for part in messages for message in part]))
    texts, translated = list[str](), 0
    for part, own in zip(document.parts, messages, strict=True):
        edits = list[Edit]()
        for unit, message, result in zip(part.units, own, results, strict=False):
            if result.text == message:
                translated += 1
            elif result.text.strip() and (edit := _make_edit(unit, message, result.text)):
                translated += 1
                edits.append(edit)
        texts.append(part.splice(edits))
    return document.pack(texts), translated


def _make_edit(unit: Unit, message: Message, translation: str) -> Edit | None:
    has_each_code = _count_codes(translation) == _count_codes(message)
    if written := unit.write(message.read_translation(translation)) if has_each_code else None:
        return Edit(unit.start, unit.end, written)
    log.warning("%s: left untranslated, as the translation would have changed the markup", message.place)
    return None


def _count_codes(text: str) -> Counter[str]:
    return Counter(text[offset] for offset in locate_stand_ins(text))
