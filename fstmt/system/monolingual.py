"""Replacing the text of a document that is in one language, such as a web page, by its translation."""

import logging
import unicodedata
from collections.abc import Collection
from copy import copy
from dataclasses import dataclass
from functools import cache

from fstmt.formats.documents.units import Edit, ParsedDocument, Part, Unit
from fstmt.formats.languages import parse_language
from fstmt.system.catalogues import Run
from fstmt.text.accelerators import Convention
from fstmt.text.counters import find_count
from fstmt.text.messages import NOT_PLURAL, Message
from fstmt.text.placeholders import Kind

log = logging.getLogger(__name__)

_NO_ACCELERATORS = Convention(marks="")
_USUAL_COUNTS = {"zero": 0, "one": 1, "two": 2, "few": 3, "many": 5, "other": 5}


@dataclass
class _Draft:
    """A unit on its way to being translated."""

    unit: Unit
    message: Message
    is_translated: bool = False
    edit: Edit | None = None  # there is none if the source stays as it is
    displaced: Collection[str] = ()  # the opening tags of the pairs that gained or lost a code in the last translation

    def accept(self, translation: str) -> bool:
        """Take a translation if the format can hold it. A blank one leaves the source text."""
        if translation.strip() and _normalise(translation) != _normalise(self.message):
            before, after = self._find_parents(self.message), self._find_parents(translation)
            self.displaced = {parent for _, parent in before ^ after}
            codes = [char for char in translation if char in self.message.codes]
            if self.displaced or len(codes) != len(self.message.codes):
                return False
            if (written := self.unit.write(self.message.read_translation(translation))) is None:
                return False
            self.edit = Edit(self.unit.start, self.unit.end, written)
        self.is_translated = bool(translation.strip())
        return True

    def pin(self, characters: Collection[str]) -> Message:
        """The message, with the pairs that these codes open as boundaries, that no word or code can cross."""
        codes, parents = self.message.codes, dict(self._find_parents(self.message))
        openings = {char for char, code in codes.items() if code.kind is Kind.OPENING and char in characters}
        closings = {char for char, code in codes.items() if code.kind is Kind.CLOSING and parents[char] in openings}
        pinned = copy(self.message)
        pinned.codes = {**codes, **{char: codes[char]._replace(kind=Kind.BOUNDARY) for char in openings | closings}}
        return pinned

    def _find_parents(self, text: str) -> set[tuple[str, str]]:
        """Each code with the opening tag of the innermost pair that holds it. A closing tag is in its own pair."""
        parents, openings = set[tuple[str, str]](), [""]
        for char in filter(self.message.codes.__contains__, text):
            parents.add((char, openings[-1]))
            if self.message.codes[char].kind is Kind.OPENING:
                openings.append(char)
            elif self.message.codes[char].kind is Kind.CLOSING and len(openings) > 1:
                openings.pop()
        return parents


def replace_text(document: ParsedDocument, run: Run, language: str) -> tuple[bytes, int, int]:
    """The translated file, and how many units got a translation, or scored too low and keep their source text.

    A unit whose translation would change the markup is translated again, with the tags at fault pinned in their
    places, and then with all of them.
    """
    parts = [_make_drafts(part, language) for part in document.parts]
    drafts = pending = [draft for part in parts for draft in part]
    withheld = 0
    for ask in (lambda d: d.message, lambda d: d.pin(d.displaced), lambda d: d.pin(d.message.codes)):
        results = run(list(map(ask, pending))) if pending else []
        withheld += sum(result.is_withheld for result in results)
        pending = [draft for draft, result in zip(pending, results, strict=True) if not draft.accept(result.text)]
    for draft in pending:
        log.warning("%s: left untranslated, as the translation would have changed the markup", draft.message.place)
    texts = [_write_part(part, own, language) for part, own in zip(document.parts, parts, strict=True)]
    return document.pack(texts), sum(draft.is_translated for draft in drafts), withheld


def _write_part(part: Part, drafts: list[_Draft], language: str) -> str:
    edits = [draft.edit for draft in drafts if draft.edit]
    if edits and (tag := parse_language(language)):
        edits += [mark.rename(tag) for mark in part.language_marks]
    return part.splice(edits)


def _make_drafts(part: Part, language: str) -> list[_Draft]:
    messages = [
        Message.of(unit.pieces, place=place, context=unit.context, number=_choose_number(unit.quantity, language))
        for unit, place in zip(part.units, part.list_places(), strict=True)
    ]
    convention = Convention.infer(messages) if part.has_labels else _NO_ACCELERATORS
    for message in messages:
        is_plural = message.number != NOT_PLURAL
        message.with_hints(convention, find_count(message, "", message.formats, message.number) if is_plural else None)
    return list(map(_Draft, part.units, messages))


@cache
def _choose_number(quantity: str, language: str) -> int:
    """A number that selects this plural category in the target language, or failing that in most others."""
    if quantity not in _USUAL_COUNTS:
        return NOT_PLURAL
    from babel import Locale, UnknownLocaleError

    usual = _USUAL_COUNTS[quantity]
    try:
        select = Locale.parse(language.partition("-")[0]).plural_form
    except (UnknownLocaleError, ValueError):
        return usual
    return next((count for count in (usual, *range(2, 200)) if select(count) == quantity), usual)


def _normalise(text: str) -> list[str]:
    """Without what any model changes in text that it copies."""
    return unicodedata.normalize("NFC", text).split()
