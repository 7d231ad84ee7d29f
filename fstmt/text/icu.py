"""The syntax of ICU's plural and select messages: `{count, plural, one {# file} other {# files}}`."""

from collections.abc import Iterator

import regex

from fstmt.text.placeholders import BRACES, Code, Kind

_KEY = r"\s*+ =?[\w.-]++ \s*+ \{"
_TYPE = r"(?P<type> plural | selectordinal | select )"
_OPENING = rf"\{{ \s*+ [\w.]++ \s*+ , \s*+ {_TYPE} \s*+ , (?: \s*+ offset:\d++ )? {_KEY}"
_OUTSIDE = regex.compile(_OPENING, regex.VERBOSE)
_INSIDE = regex.compile(rf"{_OPENING} | \}} {_KEY} | (?P<end> \}}\s*+\}} ) | \# | (?P<other> {BRACES} )", regex.VERBOSE)


def find_choice_syntax(text: str) -> Iterator[tuple[int, Code]]:
    """The keys and braces round each branch as boundaries, and each `#` as a placeholder, with their offsets."""
    types, done = list[str](), 0
    while found := (_INSIDE if types else _OUTSIDE).search(text, done):
        done = found.end()
        if found["type"]:
            types.append(found["type"])
        elif found["end"]:
            types.pop()
        elif found["other"]:
            continue
        yield found.start(), Code(found[0], Kind.NAMED if found[0] == "#" else Kind.BOUNDARY)
