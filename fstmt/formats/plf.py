"""PLF, the lattices of Moses, cdec and Joshua: on each line a tuple of nodes, each a tuple of (word, score, jump)."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from fstmt.core.arrays import Doubles
from fstmt.core.lines import FilePath, read_blocks, split_tokens
from fstmt.core.ragged import offsets_of
from fstmt.formats.drafts import Draft, Place, ReadOptions, with_costs
from fstmt.formats.nonwords import plain_word, protected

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


def read_plf(path: FilePath, options: ReadOptions) -> Iterator[Draft]:
    for draft, costs in with_costs(_blocks(path, options), options):
        yield draft._replace(costs={"posterior": costs})


def _blocks(path: FilePath, options: ReadOptions) -> Iterator[tuple[Draft, Place, Doubles]]:
    done = 0
    for lines in read_blocks(path, options.encoding):
        draft, scores = _parse(path, done, lines)
        yield draft, draft.places[0], scores
        done += len(lines)


def _parse(path: FilePath, done: int, lines: list[str]) -> tuple[Draft, Doubles]:
    """Split each line at its arcs; the brackets between them say where nodes end."""
    places, arc_counts, node_counts = [], [], []
    fields: list[str] = []  # for each arc: word, score, jump, and what follows
    steps: list[int | None] = []
    for number, line in enumerate(lines, done + 1):
        name = ""
        if (found := _UTTERANCE.match(line)) and (_ARC_START.search(line) or _EMPTY.fullmatch(line, found.end())):
            name, line = found[1], line[found.end() :]
        parts = _ARC.split(line)
        if len(parts) == 1 and not _ARC_START.search(line):
            parts = _sentence_parts(line)
        places.append(Place(path, number, name))
        line_steps = [_nodes(parts[0], "(("), *map(_nodes, parts[4:-1:4]), _nodes(parts[-1], "))")] if parts else [0]
        if None in line_steps:
            problem = f"expected arcs such as ('word', 0.5, 1) in balanced brackets near {_near(parts, line_steps)!r}"
            raise places[-1].error(problem)
        fields += parts[1:]
        steps += line_steps[:-1]
        arc_counts.append(len(line_steps) - 1)
        node_counts.append(sum(line_steps))  # type: ignore[arg-type]
    arcs, nodes = np.array(arc_counts), np.array(node_counts)
    owner, passed = np.repeat(np.arange(len(lines)), arcs), offsets_of(np.array(steps, np.int64))
    source = passed[1:] - passed[offsets_of(arcs)[owner]]
    next_state = source + np.fromiter(map(int, fields[2::4]), np.int64, len(source))
    for arc in np.flatnonzero(next_state > nodes[owner]):
        raise places[owner[arc]].error(f"the arc for {fields[4 * arc][:40]} jumps past the final node")
    shapes = np.column_stack([nodes + 1, arcs, np.zeros_like(nodes), nodes])
    draft = Draft(places, shapes, source, next_state, fields[0::4], {}, {"posterior": 1.0}, _word)
    return draft, _scores(fields[1::4], places[0], (done + 1 + owner).tolist())


def _sentence_parts(line: str) -> list[str]:
    """Joshua allows plain sentences among the lattices."""
    words = [] if _EMPTY.fullmatch(line) else split_tokens(line)
    parts = [part for word in words for part in (quoted(protected(word)), "", "1", ")(")]
    return ["((", *parts[:-1], "))"] if words else []


@lru_cache(maxsize=1024)
def _nodes(text: str, end: str = "") -> int | None:
    """How many nodes end in the text around an arc, or None if it is malformed."""
    brackets = re.sub(r"[\s,]", "", text)
    if not {"((": _OPENING, "": _BETWEEN, "))": _CLOSING}[end].fullmatch(brackets):
        return None
    return brackets.count(")") - (end == "))")


def _near(parts: list[str], steps: Sequence[int | None]) -> str:
    index = min(4 * steps.index(None), len(parts) - 1)
    return (parts[index] or parts[max(index - 3, 0)])[:60]


def _scores(texts: list[str], place: Place, lines: list[int]) -> Doubles:
    """Each arc's first score, without its name (`name=1`, `{'name': 1}`), or NaN if it has none."""
    scores = np.full(len(texts), np.nan)
    if not all(texts) or any(map("".join(texts).__contains__, "=:{")):
        texts = [re.split("[=:]", text or "")[-1].strip("{} ") for text in texts]
        given = [index for index, text in enumerate(texts) if text]
        scores[given] = place.numbers([texts[index] for index in given], [lines[index] for index in given])
        return scores
    return place.numbers(texts, lines)


@lru_cache(maxsize=1 << 16)
def _word(text: str) -> str:
    return plain_word(_ESCAPE.sub(lambda found: found[1], text[1:-1]))


def quoted(token: str) -> str:
    return "'" + token.replace("\\", "\\\\").replace("'", "\\'") + "'"
