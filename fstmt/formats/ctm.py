"""CTM: a timed word on each line. Each recording and channel is put in order of time, and cut at long pauses."""

import math
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from fstmt.core.lines import FilePath, read_lines, split_tokens
from fstmt.core.text_fields import float_or_nan
from fstmt.formats.lattice_builder import (
    Location,
    RawLattices,
    ReadOptions,
    is_number,
    make_raw_lattice,
    probabilities_to_costs,
)
from fstmt.formats.nonwords import NO_WORD, slf_ctm_token_to_word

_DEFAULT_PAUSE = 2.0  # seconds


class _WordLine(NamedTuple):
    """The fields of a CTM line that the lattice needs. A time that is not given is NaN."""

    line: int
    token: str
    confidence: str
    start: float
    end: float


def read_ctm(path: FilePath, options: ReadOptions) -> Iterator[RawLattices]:
    """Read a lattice for each utterance, with confidences as posteriors."""
    return chain.from_iterable(read_ctm_recordings(path, options))


def read_ctm_recordings(path: FilePath, options: ReadOptions) -> Iterator[list[RawLattices]]:
    """For each recording, the utterances of one channel after another."""
    # Channels may be interleaved, so nothing is complete before the file ends.
    recordings: dict[str, dict[str, list[_WordLine]]] = {}
    for line, fields in enumerate(map(split_tokens, read_lines(path, options.encoding)), 1):
        if not fields or fields[0].startswith(";;"):
            continue
        if not 5 <= len(fields) <= 8 or not all(time == "*" or is_number(time) for time in fields[2:4]):
            raise Location(path, line, fields[0]).error("expected `recording channel start duration word [confidence]`")
        confidence = fields[5] if len(fields) > 5 and fields[5] not in ("NA", "<NA>") else "1"
        start, duration = map(float_or_nan, fields[2:4])
        row = _WordLine(line, fields[4], confidence, start, round(start + (duration if duration > 0 else 0), 6))
        recordings.setdefault(fields[0], {}).setdefault(fields[1], []).append(row)
    pause = _DEFAULT_PAUSE if options.pause is None else options.pause
    for recording, channels in recordings.items():
        named = ((recording if len(channels) == 1 else f"{recording}-{name}", rows) for name, rows in channels.items())
        yield [raw for name, rows in named for raw in _read_channel(path, name, rows, pause)]


def _read_channel(path: FilePath, name: str, rows: list[_WordLine], pause: float) -> Iterator[RawLattices]:
    """A channel's utterances. If it has several, their ids are numbered."""
    utterances, spoken_until = [list[_WordLine]()], math.nan
    for item in _sort_by_time(rows):
        if words := [row for row in item if math.isfinite(row.end) and slf_ctm_token_to_word(row.token)]:
            if min(row.start for row in words) - spoken_until > pause:
                utterances.append([])
            spoken_until = float(np.fmax(spoken_until, max(row.end for row in words)))
        utterances[-1] += item
    for number, own in enumerate(utterances, 1):
        yield _build_raw_lattice(Location(path, own[0].line, f"{name}-{number:04}" if utterances[1:] else name), own)


def _sort_by_time(rows: list[_WordLine]) -> list[list[_WordLine]]:
    """The words, and whole blocks of alternatives, by their first start time. One with none follows its neighbour."""
    items, depth = list[list[_WordLine]](), 0
    for row in rows:
        if depth <= 0:
            items.append([])
        items[-1].append(row)
        depth += (row.token == "<ALT_BEGIN>") - (row.token == "<ALT_END>")
    starts = [-math.inf]
    for item in items:
        starts.append(next((row.start for row in item if math.isfinite(row.start)), starts[-1]))
    return [items[index] for index in np.argsort(starts[1:], kind="stable")]


def _build_raw_lattice(location: Location, rows: list[_WordLine]) -> RawLattices:
    """One channel's words as a chain, with branches for <ALT> blocks and for (optional) words."""
    confidences = location.parse_numbers([row.confidence for row in rows], [row.line for row in rows])
    # A negative confidence, such as rover's -1, means that none is known.
    costs = probabilities_to_costs(np.where(confidences < 0, 1, np.minimum(confidences, 1)))
    arcs: list[tuple[int, int, str, float, int]] = []  # each ends in the index of its row
    blocks: list[tuple[int, int]] = []  # where each open set of alternatives forks and joins
    state = 0
    for new_state, ((line, token, *_), cost) in enumerate(zip(rows, costs.tolist(), strict=True), 1):
        if token == "<ALT_BEGIN>":
            blocks.append((state, new_state))
        elif token in ("<ALT>", "<ALT_END>"):
            if not blocks:
                raise location.error(f"{token} without <ALT_BEGIN>; sorting a CTM file breaks its alternatives", line)
            fork, join = blocks.pop() if token == "<ALT_END>" else blocks[-1]
            arcs.append((state, join, NO_WORD, 0, new_state - 1))
            state = join if token == "<ALT_END>" else fork
        else:
            is_optional = len(token) > 2 and token[0] == "(" and token[-1] == ")"
            arcs.append((state, new_state, token[1:-1] if is_optional else token, cost, new_state - 1))
            if is_optional:
                skipping = float(probabilities_to_costs(-np.expm1(-cost))) if cost else 0
                arcs.append((state, new_state, NO_WORD, skipping, new_state - 1))
            state = new_state
    if blocks:
        raise location.error("<ALT_BEGIN> without <ALT_END>", rows[blocks[-1][1] - 1].line)
    source, next_state, tokens, arc_costs, own_rows = zip(*arcs, strict=True)
    columns = {"posterior": np.array([*arc_costs, 0.0])}
    raw = make_raw_lattice(
        location, 0, np.array([state]), (np.array(source), np.array(next_state), tokens), columns, {"posterior": 1.0}
    )
    times = np.array([(rows[index].start, rows[index].end) for index in own_rows])
    return raw.with_times(times)._replace(word_of=slf_ctm_token_to_word)
