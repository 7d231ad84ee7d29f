"""Inserting drafts and notes into an XLIFF file, without changing any other byte."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from fstmt.formats.markup import Element
from fstmt.formats.xliff import Segment, Xliff, find_sentences
from fstmt.formats.xliff_codes import format_as_xml
from fstmt.text.placeholders import Piece

_DRAFT_TARGET = {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"}
_DRAFT_SEGMENT = {"state": "initial", "subState": "fstmt:needs-review"}


class Draft(NamedTuple):
    """A translation for a segment, with the lines that its reviewer should read."""

    segment: Segment
    pieces: list[Piece]
    notes: Sequence[str] = ()

    @property
    def xml(self) -> str:
        return "".join(map(format_as_xml, self.pieces))

    @property
    def label(self) -> str:
        """What each of its notes begins with."""
        return f"fstmt, segment {self.segment.number}: " if self.segment.number else "fstmt: "


class _Edit(NamedTuple):
    """A replacement for the bytes from `start` to `end`."""

    start: int
    end: int
    text: str


def insert_drafts(xliff: Xliff, drafts: list[Draft]) -> bytes:
    """The file's bytes with these targets, each marked as needing review. The drafts are in the file's order."""
    editor = _Editor(xliff)
    units = groupby(drafts, lambda draft: draft.segment.unit)
    edits = [edit for unit, own in units for edit in editor.edit_unit(unit, list(own))]
    return editor.apply(edits, 0, len(xliff.data)).encode(xliff.encoding, "xmlcharrefreplace")


class _Editor:
    """Makes the edits of one file."""

    def __init__(self, xliff: Xliff) -> None:
        self._xliff = xliff

    def apply(self, edits: list[_Edit], start: int, end: int) -> str:
        """A part of the file after the edits. Insertions at one place keep their order."""
        parts = []
        for edit in sorted(edits, key=lambda edit: edit[:2]):
            parts += [self._xliff.data[start : edit.start].decode(), edit.text]
            start = edit.end
        return "".join([*parts, self._xliff.data[start:end].decode()])

    def edit_unit(self, unit: Element, drafts: list[Draft]) -> Iterator[_Edit]:
        if unit.name == "unit":
            yield from self._edit_notes_element(unit, drafts)
            for draft in drafts:
                yield self._edit_start_tag(draft.segment.holder, _DRAFT_SEGMENT)
                yield self._write_target(draft.segment.holder, draft.xml, {})
            return
        marked = {unit: {"approved": "no"}} if unit.attributes.get("approved") == "yes" else {}
        for status in filter(None, (draft.segment.status for draft in drafts)):
            marked[status.element] = marked.get(status.element, {}) | status.draft
        yield from map(self._edit_start_tag, marked, marked.values())
        is_whole = drafts[0].segment.source.parent is unit
        target = self._write_target(unit, drafts[0].xml if is_whole else self._merge(unit, drafts), _DRAFT_TARGET)
        indent = self._read_indent(_get_source(unit))
        notes = self._format_notes(unit, drafts, 'from="fstmt" annotates="target"')
        yield target._replace(text=target.text + "".join(indent + note for note in notes))
        yield from map(self._remove, _find_stale_notes(unit, drafts))

    def _write_target(self, holder: Element, content: str, attributes: dict[str, str]) -> _Edit:
        source, target, name = _get_source(holder), holder.child("target"), self._qualify("target", holder)
        opening, closing = self._open_up(target) if target else (f"<{name}>", f"</{name}>")
        if source.attributes.get("xml:space") == "preserve":
            opening = _set_attributes(opening, {"xml:space": "preserve"})
        written = _set_attributes(opening, attributes) + content + closing
        if target:
            return _Edit(target.start, self._xliff.end(target), written)
        return _Edit(self._xliff.end(source), self._xliff.end(source), self._read_indent(source) + written)

    def _merge(self, unit: Element, drafts: list[Draft]) -> str:
        """The content of a target whose sentences are marked: those that it has, and the drafts."""
        source, target = _get_source(unit), unit.child("target")
        sources, targets = find_sentences(source), find_sentences(target) if target else {}
        texts = {draft.segment.source: draft.xml for draft in drafts}

        def write(mark: Element, text: str) -> str:
            return text.join(self._open_up(mark))

        if not (target and targets):  # the source shows what is between the sentences
            edits = [self._replace(mark, write(mark, texts.get(mark, ""))) for mark in sources.values()]
            return self._apply_within(source, edits)
        edits, end = [], None
        for key, mark in sources.items():
            if twin := targets.get(key):
                edits += [self._replace(twin, write(twin, texts[mark]))] if mark in texts else []
                end = self._xliff.end(twin)
            elif mark in texts and end:
                edits.append(_Edit(end, end, self._read_indent(mark) + write(mark, texts[mark])))
            elif mark in texts:
                first = next(filter(targets.__contains__, sources), next(iter(targets)))
                start, gap = targets[first].start, self._read_indent(sources.get(first, mark))
                edits.append(_Edit(start, start, write(mark, texts[mark]) + gap))
        return self._apply_within(target, edits)

    def _edit_notes_element(self, unit: Element, drafts: list[Draft]) -> Iterator[_Edit]:
        """Version 2 keeps a unit's notes in one element, which precedes its segments and may not be empty."""
        new = self._format_notes(unit, drafts, 'category="fstmt" appliesTo="target"')
        if old := unit.child("notes"):
            notes, stale = old.children("note"), _find_stale_notes(old, drafts)
            if notes and (new or len(stale) < len(notes)):
                end, indent = self._xliff.end(notes[-1]), self._read_indent(notes[-1])
                yield from map(self._remove, stale)
                yield _Edit(end, end, "".join(indent + note for note in new))
                return
            yield self._remove(old)
        if new:
            later = (each for name in ("originalData", "segment", "ignorable") for each in unit.children(name))
            first, name = min(later, key=lambda each: each.start), self._qualify("notes", unit)
            yield _Edit(first.start, first.start, f"<{name}>{''.join(new)}</{name}>{self._read_indent(first)}")

    def _format_notes(self, unit: Element, drafts: list[Draft], attributes: str) -> list[str]:
        name = self._qualify("note", unit)
        texts = (format_as_xml(draft.label + note) for draft in drafts for note in draft.notes)
        return [f"<{name} {attributes}>{text}</{name}>" for text in texts]

    def _qualify(self, name: str, sibling: Element) -> str:
        """A name with the namespace prefix that another element of XLIFF has."""
        return re.split(r"[\s/>]", self._xliff.tags(sibling)[0])[0][1:].removesuffix(sibling.name) + name

    def _open_up(self, element: Element) -> tuple[str, str]:
        """An element's start and end tags, even if it was written as `<a/>`."""
        opening, closing = self._xliff.tags(element)
        return opening.removesuffix("/>").rstrip() + ">" * (
            not closing
        ), closing or f"</{self._qualify(element.name, element)}>"

    def _read_indent(self, element: Element) -> str:
        """The white space just before an element."""
        start = element.start
        while self._xliff.data[start - 1 : start].isspace():
            start -= 1
        return self._xliff.data[start : element.start].decode()

    def _apply_within(self, element: Element, edits: list[_Edit]) -> str:
        return self.apply(edits, element.start + len(self._xliff.tags(element)[0].encode()), element.close)

    def _replace(self, element: Element, text: str) -> _Edit:
        return _Edit(element.start, self._xliff.end(element), text)

    def _remove(self, element: Element) -> _Edit:
        return _Edit(element.start - len(self._read_indent(element)), self._xliff.end(element), "")

    def _edit_start_tag(self, element: Element, attributes: dict[str, str]) -> _Edit:
        tag = self._xliff.tags(element)[0]
        return _Edit(element.start, element.start + len(tag.encode()), _set_attributes(tag, attributes))


def _get_source(holder: Element) -> Element:
    return (holder.children("seg-source") or holder.children("source"))[0]


def _find_stale_notes(parent: Element, drafts: list[Draft]) -> list[Element]:
    """The notes that an earlier run wrote on these segments."""
    labels = {draft.label for draft in drafts}
    own = (each for each in parent.children("note") if "fstmt" in map(each.attributes.get, ("from", "category")))
    return [note for note in own if note.text().partition(": ")[0] + ": " in labels]


def _set_attributes(tag: str, values: dict[str, str]) -> str:
    """Set attributes in the text of a start tag, leaving the others as they were written."""
    missing = dict(values)

    def updated(attribute: re.Match[str]) -> str:
        return f'{attribute[1]}="{missing.pop(attribute[1])}"' if attribute[1] in missing else attribute[0]

    tag = re.sub(r"""(?<=\s)([^\s=]++)\s*=\s*("[^"]*"|'[^']*')""", updated, tag)
    end = "/>" if tag.endswith("/>") else ">"
    return tag.removesuffix(end) + "".join(f' {name}="{value}"' for name, value in missing.items()) + end
