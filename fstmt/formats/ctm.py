"""CTM: a timed word on each line. Each recording and channel becomes one lattice."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fstmt.core.lines import FilePath, read_lines, split_tokens
from fstmt.formats.lattice_builder import (
    Location,
    RawLattices,
    ReadOptions,
    is_number,
    make_raw_lattice,
    probabilities_to_costs,
)
from fstmt.formats.nonwords import NO_WORD, slf_ctm_token_to_word


class _WordLine(NamedTuple):
    """The fields of a CTM line that the lattice needs."""

    line: int
    token: str
    confidence: str


def read_ctm(path: FilePath, options: ReadOptions) -> Iterator[RawLattices]:
    """Read a lattice for each recording and channel, with confidences as posteriors."""
    # Channels may be interleaved, so nothing is complete before the file ends.
    channels: dict[tuple[str, str], list[_WordLine]] = {}
    for line, fields in enumerate(map(split_tokens, read_lines(path, options.encoding)), 1):
        if not fields or fields[0].startswith(";;"):
            continue
        if not 5 <= len(fields) <= 8 or not all(time == "*" or is_number(time) for time in fields[2:4]):
            raise Location(path, line, fields[0]).error("expected `recording channel start duration word [confidence]`")
        confidence = fields[5] if len(fields) > 5 and fields[5] not in ("NA", "<NA>") else "1"
        channels.setdefault((fields[0], fields[1]), []).append(_WordLine(line, fields[4], confidence))
    channel_count = Counter(recording for recording, _ in channels)
    for (recording, channel), rows in channels.items():
        name = recording if channel_count[recording] == 1 else f"{recording}-{channel}"
        yield _build_raw_lattice(Location(path, rows[0].line, name), rows)._replace(word_of=slf_ctm_token_to_word)


def _build_raw_lattice(location: Location, rows: list[_WordLine]) -> RawLattices:
    """One channel's words as a chain, with branches for <ALT> blocks and for (optional) words."""
    confidences = location.parse_numbers([row.confidence for row in rows], [row.line for row in rows])
    # A negative confidence, such as rover's -1, means that none is known.
    costs = probabilities_to_costs(np.where(confidences < 0, 1, np.minimum(confidences, 1)))
    arcs: list[tuple[int, int, str, float]] = []
    blocks: list[tuple[int, int]] = []  # where each open set of alternatives forks and joins
    state = 0
    for new_state, ((line, token, _), cost) in enumerate(zip(rows, costs.tolist(), strict=True), 1):
        if token == "<ALT_BEGIN>":
            blocks.append((state, new_state))
        elif token in ("<ALT>", "<ALT_END>"):
            if not blocks:
                raise location.error(f"{token} without <ALT_BEGIN>; sorting a CTM file breaks its alternatives", line)
            fork, join = blocks.pop() if token == "<ALT_END>" else blocks[-1]
            arcs.append((state, join, NO_WORD, 0))
            state = join if token == "<ALT_END>" else fork
        else:
            is_optional = len(token) > 2 and token[0] == "(" and token[-1] == ")"
            arcs.append((state, new_state, token[1:-1] if is_optional else token, cost))
            if is_optional:
                arcs.append((state, new_state, NO_WORD, float(probabilities_to_costs(-np.expm1(-cost))) if cost else 0))
            state = new_state
    if blocks:
        raise location.error("<ALT_BEGIN> without <ALT_END>", rows[blocks[-1][1] - 1].line)
    source, next_state, tokens, arc_costs = zip(*arcs, strict=True)
    columns = {"posterior": np.array([*arc_costs, 0.0])}
    return make_raw_lattice(
        location, 0, np.array([state]), (np.array(source), np.array(next_state), tokens), columns, {"posterior": 1.0}
    )
