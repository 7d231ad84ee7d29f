"""Users' text as one field of a line whose fields are separated by tabs or by `|||`."""

import re
from collections.abc import Iterable

_BARS = re.compile(r"(?<!\\)(?:\\*+\|){3,}")
_ESCAPED_BARS = re.compile(r"(?<!\\)(?:\\++\|){3,}")


def join_with_tabs(fields: Iterable[str]) -> str:
    """A tab or line feed inside a field becomes a space, which leaves its words and their positions as they were."""
    return "\t".join([field.replace("\t", " ").replace("\n", " ") for field in fields])


def escape_bars(text: str) -> str:
    """Put a backslash before each bar in a run of three or more, even if it has some, so that it can be undone."""
    text = text.replace("\n", " ")
    return _BARS.sub(lambda run: run[0].replace("|", "\\|"), text) if "|" in text else text


def unescape_bars(field: str) -> str:
    return _ESCAPED_BARS.sub(lambda run: run[0].replace("\\|", "|"), field) if "\\|" in field else field
