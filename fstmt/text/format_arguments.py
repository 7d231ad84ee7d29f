"""The arguments that a format string reads. Its translation must read the same ones, or the program may crash."""

import re
from itertools import count

from fstmt.text.placeholders import PRINTF_FORMATS, Code, Formats, split_placeholders

_PRINTF = re.compile(
    r"%% | % (?: \( (?P<name>\w+) \) | (?P<position>\d+) \$ )? (?P<size> [^A-Za-z%]* ) (?P<type> [hlLjzt]* [A-Za-z] )",
    re.VERBOSE,
)
_find_fields = re.compile(r"\{\w+").findall
_find_numbered = re.compile(r"%L?(\d+)").findall
_NUMBERED_FORMATS = frozenset(["qt-format", "kde-format", "kde-kuit-format"])
_STRAY_PERCENT = "%", ""
# Some extractors flag strftime's formats as printf's. Their translations may have other fields, in any order.
is_date_format = re.compile(r"(?<!%)%-?[YyBM](?![A-Za-z])").search


def list_arguments(text: str, formats: Formats) -> set[tuple[str, str]]:
    """Each argument's name or position, and its type, without the flags and widths that a translator may change."""
    arguments, positions = set[tuple[str, str]](), count(1)
    is_printf = bool(formats & PRINTF_FORMATS)
    for piece in split_placeholders(text, formats):
        if not isinstance(piece, Code):
            if is_printf and "%" in piece and "gcc-internal-format" not in formats:  # which quotes with %< and %>
                arguments.add(_STRAY_PERCENT)
            continue
        arguments.update((field, "") for field in _find_fields(piece.text))
        if formats & _NUMBERED_FORMATS:
            arguments.update((number, "") for number in _find_numbered(piece.text))
        for found in _PRINTF.finditer(piece.text) if is_printf else ():
            if found["type"] in (None, "m"):  # %% and %m read no argument
                continue
            if not (key := found["name"] or found["position"]):
                *_, key = (str(next(positions)) for _ in range(found["size"].count("*") + 1))  # each * reads a width
            arguments.add((key, found["type"]))
    return arguments
