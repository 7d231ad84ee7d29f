"""Transducers as AT&T text, as fstprint, foma and HFST write it.

A line is an arc, `source target input output [cost]`, or a final state, `state [cost]`. The first line's state is the
start. An acceptor's arcs have one label. A line of dashes begins the file's next transducer.
"""

import math
import re
from contextlib import suppress
from typing import NamedTuple

from fstmt.core.errors import InputError
from fstmt.core.lines import FilePath, read_lines, split_tokens

_STATE = re.compile(r"\d{1,18}", re.ASCII).fullmatch
_COST = re.compile(r"[-+]?(?:\d++[.,]?\d*|\.\d+)(?:[eE][-+]?\d+)?|(?i:inf(?:inity)?)", re.ASCII).fullmatch
_EXPECTED = "expected an arc (two states, two labels and perhaps a cost) or a final state"


class AttArc(NamedTuple):
    """An arc, with its labels as they are written."""

    source: int
    next_state: int
    reads: str
    writes: str
    cost: float
    line: int


class AttTransducer(NamedTuple):
    """States are numbered in order of appearance, so the start is 0."""

    states: int
    arcs: list[AttArc]
    final_costs: dict[int, float]


def begins_with_arc(path: FilePath, encoding: str = "utf-8") -> bool:
    """Whether a file is text whose first line is an arc, and could not be a row of a phrase, another and a cost."""
    with suppress(InputError):  # it may be binary
        line = next(filter(str.strip, read_lines(path, encoding)), "")
        fields = line.rstrip().split("\t") if "\t" in line else split_tokens(line)  # a phrase may be 10 000
        return len(fields) > 2 and all(map(_STATE, fields[:2])) and (len(fields) > 3 or not _COST(fields[2]))
    return False


def read_att(path: FilePath, encoding: str = "utf-8") -> list[AttTransducer]:
    """The transducers in a file. Raises InputError, with the line, if it is malformed."""
    sections: list[list[tuple[int, list[str]]]] = [[]]
    for number, line in enumerate(read_lines(path, encoding), 1):
        if line.startswith("--") and not line.strip("- \t"):
            sections.append([])
        elif line.strip():
            sections[-1].append((number, _split_fields(line)))
    if not any(sections):
        raise InputError(path, None, "it has no arcs and no final state")
    return [_parse_transducer(path, rows) for rows in sections if rows]


def _split_fields(line: str) -> list[str]:
    """A label may be a space, but only between tabs. A line without such a label may be spaced in any way."""
    fields = line.rstrip("\t").split("\t")
    fields[-1] = fields[-1].rstrip(" ") or " "
    return fields if len(fields) > 2 and all(map(_STATE, fields[:2])) and all(fields) else split_tokens(line)


def _parse_transducer(path: FilePath, rows: list[tuple[int, list[str]]]) -> AttTransducer:
    labels, numbers = 1 if _is_acceptor([fields for _, fields in rows]) else 2, dict[int, int]()
    arcs, final_costs = [], {}
    for line, fields in rows:
        states, end = (2, 2 + labels) if len(fields) > 2 else (1, 1)
        if not (end <= len(fields) <= end + 1 and all(map(_STATE, fields[:states]))):
            raise InputError(path, line, _EXPECTED)
        written = "".join(fields[end:]).strip() or "0"
        if not _COST(written) or (cost := float(written.replace(",", "."))) == -math.inf:
            raise InputError(path, line, f"expected a cost, not {written[:60]!r}")
        source, *targets = (numbers.setdefault(int(state), len(numbers)) for state in fields[:states])
        if targets:
            arcs.append(AttArc(source, targets[0], fields[2], fields[end - 1], cost, line))
        else:
            final_costs[source] = cost
    if not final_costs:
        raise InputError(path, rows[-1][0], "the transducer has no final state; is the file cut short?")
    return AttTransducer(len(numbers), arcs, final_costs)


def _is_acceptor(rows: list[list[str]]) -> bool:
    """Whether arcs have one label: some have no more, or each has a number after it, and some of those a fraction."""
    arcs = [fields for fields in rows if len(fields) > 2]
    fourth = [fields[3] for fields in arcs if len(fields) > 3]
    if any(len(fields) > 4 for fields in arcs) or not all(map(_COST, fourth)):
        return False
    return len(fourth) < len(arcs) or any("." in field for field in fourth)
