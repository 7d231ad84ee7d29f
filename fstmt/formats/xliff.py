"""XLIFF 1.x and 2.x: the segments of a file, with their languages and states."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from fstmt.core.lines import FilePath
from fstmt.formats.cat_tools import ToolStatus, read_statuses
from fstmt.formats.declared import UNSTATED_ENCODING
from fstmt.formats.languages import Languages, parse_language
from fstmt.formats.markup import Element, XmlFile

_UNTRANSLATED = ("new", "needs-translation", "initial")
_CONTEXT_TYPES = ("x-gettext-msgctxt", "x-po-msgctxt", "x-msgctxt")


class Segment(NamedTuple):
    """A source and its target, if it has one. In version 1, these are `<mrk>` elements if sentences are marked."""

    holder: Element  # a trans-unit in version 1, a segment in version 2
    source: Element
    target: Element | None
    number: int = 0  # from 1, if its unit has several
    status: ToolStatus | None = None
    switches: Mapping[str, bool] = {}  # by id, the `translate` of each `<sm>` that an earlier segment left open

    @property
    def unit(self) -> Element:
        return self.holder.parent if self.holder.name == "segment" and self.holder.parent else self.holder

    @property
    def languages(self) -> Languages:
        inherited, whole = self.holder.inherited, self.holder.child("target")
        target = inherited("target-language") or inherited("trgLang")
        target = target or (whole.attributes.get("xml:lang", "") if whole else "")
        return parse_language(inherited("source-language") or inherited("srcLang")), parse_language(target)

    @property
    def state(self) -> str:
        if self.status:
            return self.status.state
        whole = self.holder.child("target")
        return (whole.attributes.get("state") if whole else "") or self.holder.attributes.get("state", "")

    @property
    def context(self) -> str:
        """What gettext's msgctxt or Angular's meaning has become in the file."""
        holders = [self.unit, *self.unit.children("context-group"), *self.unit.children("notes")]
        for element in (child for holder in holders for child in holder.content if isinstance(child, Element)):
            get = element.attributes.get
            if get("context-type") in _CONTEXT_TYPES or "meaning" in (get("from"), get("category")):
                return element.text()
        return ""

    @property
    def is_translatable(self) -> bool:
        """False under `translate="no"`, unless an annotation overrules that for a part of the source."""
        inner = (each.attributes.get("translate") == "yes" for each in self.source.descendants())
        return self.holder.inherited("translate") != "no" or any(self.switches.values()) or any(inner)

    @property
    def is_doubtful(self) -> bool:
        return self.state.startswith(("needs-", "rejected", *_UNTRANSLATED)) or self._is_mere_copy

    @property
    def is_untranslated(self) -> bool:
        """Whether there is text that may be translated, and the target has none or is a mere copy."""
        if not self.source.text().strip() or not self.is_translatable or (self.status and self.status.is_locked):
            return False
        return not (self.target and self.target.text().strip()) or self._is_mere_copy

    @property
    def _is_mere_copy(self) -> bool:
        state = self.state or "initial" * (self.holder.name == "segment")  # the default of version 2
        if not self.target or state not in _UNTRANSLATED or "subState" in self.holder.attributes:
            return False
        return self.target.text().split() == self.source.text().split()

    def texts(self) -> tuple[str, str]:
        """The source and the target without their formatting codes."""
        return self.source.text(placeholders=True), self.target.text(placeholders=True) if self.target else ""


class Xliff(XmlFile):
    """An XLIFF document of either version."""

    def __init__(self, path: FilePath, encoding: str = UNSTATED_ENCODING) -> None:
        super().__init__(path, encoding, "xliff")

    def segments(self) -> Iterator[Segment]:
        for unit in self.units(("trans-unit", "unit")):
            found = list(_read_unit(unit) if unit.name == "unit" else _read_trans_unit(unit))
            yield from (each._replace(number=number * (len(found) > 1)) for number, each in enumerate(found, 1))


def _read_unit(unit: Element) -> Iterator[Segment]:
    switches = dict[str, bool]()
    for holder in unit.content:
        if isinstance(holder, Element) and (source := holder.child("source")):
            if holder.name == "segment":
                yield Segment(holder, source, holder.child("target"), switches=dict(switches))
            for element in source.descendants():
                follow_switch(element, switches)


def follow_switch(element: Element, switches: dict[str, bool]) -> None:
    """Note where an `<sm>` that allows or forbids translation begins or ends."""
    if element.name == "sm" and "translate" in element.attributes:
        switches[element.attributes.get("id", "")] = element.attributes["translate"] != "no"
    elif element.name == "em":
        switches.pop(element.attributes.get("startRef", ""), None)


def _read_trans_unit(unit: Element) -> Iterator[Segment]:
    """A segment for each marked sentence; or one for all, if the target has text that is in none of them."""
    if not (source := unit.child("seg-source") or unit.child("source")):
        return
    target, statuses = unit.child("target"), read_statuses(unit)
    sources, targets = find_sentences(source), find_sentences(target) if target else {}
    twins = [targets[key] for key in targets if key in sources]
    if sources and _hold_all_text(sources.values(), source) and (not target or _hold_all_text(twins, target)):
        for key, sentence in sources.items():
            yield Segment(unit, sentence, targets.get(key), status=statuses.get(key) or statuses.get(""))
    else:
        gravest = max(statuses.values(), key=lambda each: (each.is_locked, each.state != "translated"), default=None)
        yield Segment(unit, source, target, status=gravest)


def find_sentences(element: Element) -> dict[str, Element]:
    """The `<mrk mtype="seg">` elements in a source or a target, by their `mid`."""
    marks = (each for each in element.descendants() if each.attributes.get("mtype") == "seg")
    return {each.attributes.get("mid") or f"#{place}": each for place, each in enumerate(marks)}


def _hold_all_text(sentences: Iterable[Element], whole: Element) -> bool:
    held = "".join(each.text() for each in sentences)
    return sum(map(str.isalnum, held)) == sum(map(str.isalnum, whole.text()))
