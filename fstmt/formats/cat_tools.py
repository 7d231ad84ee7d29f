"""The statuses that Trados and memoQ add to XLIFF 1.2. Those tools do not keep a target's `state` up to date."""

from typing import NamedTuple

from fstmt.formats.markup import Element

_TRADOS_CONFIRMED = ("Translated", "ApprovedTranslation", "ApprovedSignOff")
_MEMOQ_CONFIRMED = ("ManuallyConfirmed", "Reviewer1Confirmed", "Reviewer2Confirmed", "Proofread")


class ToolStatus(NamedTuple):
    """What a tool says of a segment."""

    element: Element  # that says it
    state: str  # in XLIFF's terms
    is_locked: bool
    draft: dict[str, str]  # the element's attributes for a machine's draft


def read_statuses(unit: Element) -> dict[str, ToolStatus]:
    """The status of each of a trans-unit's sentences by its `mid`, and under "" that of the whole unit."""
    statuses = {
        each.attributes.get("id", ""): _read_trados(each)
        for definitions in unit.children("seg-defs")
        for each in definitions.children("seg")
    }
    if "mq:status" in unit.attributes or "mq:locked" in unit.attributes:
        statuses[""] = _read_memoq(unit)
    return statuses


def _read_trados(element: Element) -> ToolStatus:
    level = element.attributes.get("conf", "Unspecified")
    state = "translated" if level in _TRADOS_CONFIRMED else "new" if level == "Unspecified" else "needs-review"
    draft = {"conf": "Draft", "origin": "mt", "origin-system": "fstmt"}
    return ToolStatus(element, state, element.attributes.get("locked") == "true", draft)


def _read_memoq(unit: Element) -> ToolStatus:
    status = unit.attributes.get("mq:status", "NotStarted")
    state = "translated" if status in _MEMOQ_CONFIRMED else "new" if status == "NotStarted" else "needs-review"
    is_locked = unit.attributes.get("mq:locked", "false").lower() not in ("false", "no", "unlocked", "")
    return ToolStatus(unit, state, is_locked, {"mq:status": "MachineTranslated"})
