"""PLF, the lattices of Moses, cdec and Joshua: on each line a tuple of nodes, each a tuple of (word, score, jump)."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from fstmt.core.arrays import Doubles
from fstmt.core.lines import FilePath, read_blocks, split_tokens
from fstmt.core.ragged import lengths_to_offsets
from fstmt.formats.lattice_builder import Location, RawLattices, ReadOptions, convert_scores_to_costs
from fstmt.formats.nonwords import escape_word, token_to_word

_ARC = re.compile(
    r"""\( \s*+ ( '(?:[^'\\]++|\\.)*+' | "(?:[^"\\]++|\\.)*+" ) \s*+ ,
    (?: ([^(),]*+) , (?!\s*+\)) (?: [^(),]*+ , (?!\s*+\)) )*+ )?+
    \s*+ (\d{1,9}) [\s,]*+ \)""",
    re.VERBOSE,
)
_ARC_START = re.compile(r"""\(\s*+\(\s*+(?:\(\s*+)?['"]""")
_EMPTY = re.compile(r"\s*+\([\s(),]*+")
_UTTERANCE = re.compile(r"\s*+([^\s(]++)\s++(?=\(\s*+[()])")
_ESCAPE = re.compile(r"\\([\\'\"])")
# What may stand before the first arc, between two, and after the last, once spaces and commas are gone.
_OPENING, _BETWEEN, _CLOSING = map(re.compile, (r"\((?:\(\))*+\(", r"(?:\)(?:\(\))*+\()?", r"\)(?:\(\))*+\)"))


def read_plf(path: FilePath, options: ReadOptions) -> Iterator[RawLattices]:
    """Read a lattice from each line, which may begin with an utterance id."""
    for raw, costs in convert_scores_to_costs(_read_scored_blocks(path, options), options):
        yield raw._replace(costs={"posterior": costs})


def _read_scored_blocks(path: FilePath, options: ReadOptions) -> Iterator[tuple[RawLattices, Location, Doubles]]:
    """For each block of lines, its lattices, the location of the first, and each arc's score."""
    lines_before = 0
    for lines in read_blocks(path, options.encoding):
        raw, scores = _parse_lines(path, lines_before, lines)
        yield raw, raw.locations[0], scores
        lines_before += len(lines)


def _parse_lines(path: FilePath, lines_before: int, lines: list[str]) -> tuple[RawLattices, Doubles]:
    """Parse lines into lattices without costs, and each arc's score.

    Each line is split at its arcs, and the brackets between them say where nodes end.
    """
    locations, arc_counts, node_counts = [], [], []
    fields: list[str] = []  # for each arc: word, score, jump, and what follows
    steps: list[int | None] = []
    for number, line in enumerate(lines, lines_before + 1):
        name = ""
        if (found := _UTTERANCE.match(line)) and (_ARC_START.search(line) or _EMPTY.fullmatch(line, found.end())):
            name, line = found[1], line[found.end() :]
        parts = _ARC.split(line)
        if len(parts) == 1 and not _ARC_START.search(line):
            parts = _split_plain_sentence(line)
        locations.append(Location(path, number, name))
        line_steps = (
            [_count_node_ends(parts[0], "(("), *map(_count_node_ends, parts[4:-1:4]), _count_node_ends(parts[-1], "))")]
            if parts
            else [0]
        )
        if None in line_steps:
            near = _locate_error(parts, line_steps)
            problem = f"expected arcs such as ('word', 0.5, 1) in balanced brackets near {near!r}"
            raise locations[-1].error(problem)
        fields += parts[1:]
        steps += line_steps[:-1]
        arc_counts.append(len(line_steps) - 1)
        node_counts.append(sum(line_steps))  # type: ignore[arg-type]
    arcs, nodes = np.array(arc_counts), np.array(node_counts)
    owner, passed = np.repeat(np.arange(len(lines)), arcs), lengths_to_offsets(np.array(steps, np.int64))
    source = passed[1:] - passed[lengths_to_offsets(arcs)[owner]]
    next_state = source + np.fromiter(map(int, fields[2::4]), np.int64, len(source))
    for arc in np.flatnonzero(next_state > nodes[owner]):
        raise locations[owner[arc]].error(f"the arc for {fields[4 * arc][:40]} jumps past the final node")
    shapes = np.column_stack([nodes + 1, arcs, np.zeros_like(nodes), nodes])
    raw = RawLattices(locations, shapes, source, next_state, fields[0::4], {}, {"posterior": 1.0}, _parse_word)
    return raw, _parse_scores(fields[1::4], locations[0], (lines_before + 1 + owner).tolist())


def _split_plain_sentence(line: str) -> list[str]:
    """A plain sentence, which Joshua allows among lattices, as the parts that `_ARC.split` would give for its PLF."""
    words = [] if _EMPTY.fullmatch(line) else split_tokens(line)
    parts = [part for word in words for part in (quote_token(escape_word(word)), "", "1", ")(")]
    return ["((", *parts[:-1], "))"] if words else []


@lru_cache(maxsize=1024)
def _count_node_ends(text: str, end: str = "") -> int | None:
    """How many nodes end in the text around an arc, or None if it is malformed."""
    brackets = re.sub(r"[\s,]", "", text)
    if not {"((": _OPENING, "": _BETWEEN, "))": _CLOSING}[end].fullmatch(brackets):
        return None
    return brackets.count(")") - (end == "))")


def _locate_error(parts: list[str], steps: Sequence[int | None]) -> str:
    """The text at a line's first malformed place, for the error message."""
    index = min(4 * steps.index(None), len(parts) - 1)
    return (parts[index] or parts[max(index - 3, 0)])[:60]


def _parse_scores(texts: list[str], location: Location, lines: list[int]) -> Doubles:
    """Each arc's first score, without its name (`name=1`, `{'name': 1}`), or NaN if it has none."""
    scores = np.full(len(texts), np.nan)
    if not all(texts) or any(map("".join(texts).__contains__, "=:{")):
        texts = [re.split("[=:]", text or "")[-1].strip("{} ") for text in texts]
        present = [index for index, text in enumerate(texts) if text]
        scores[present] = location.parse_numbers(
            [texts[index] for index in present], [lines[index] for index in present]
        )
        return scores
    return location.parse_numbers(texts, lines)


@lru_cache(maxsize=1 << 16)
def _parse_word(text: str) -> str:
    return token_to_word(_ESCAPE.sub(lambda found: found[1], text[1:-1]))


def quote_token(token: str) -> str:
    """The token as a single-quoted PLF string."""
    return "'" + token.replace("\\", "\\\\").replace("'", "\\'") + "'"
