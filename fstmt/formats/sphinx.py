"""PocketSphinx's own lattice format, which shares the suffix .lat with SLF."""

import math
from collections.abc import Iterator

import numpy as np

from fstmt.core.lines import FilePath, read_lines, split_tokens
from fstmt.core.text_fields import float_or_nan
from fstmt.formats.lattice_builder import DEFAULT_FRAME_SECONDS, Location, RawLattices, ReadOptions, make_raw_lattice
from fstmt.formats.slf import warn_acoustic_scores_only


def read_sphinx(path: FilePath, options: ReadOptions) -> Iterator[RawLattices]:
    """Read one lattice from sections of rows: `id word ...` under Nodes, and `from to score` under Edges."""
    location, base, section = Location(path, 1).with_default_name(), "1.0001", ""
    headings: dict[str, str] = {}
    words: dict[str, str] = {}
    starts: dict[str, float] = {}  # in frames
    ends: dict[str, float] = {}  # the last frame that a node's word can have
    edges: list[list[str]] = []
    for number, fields in enumerate(map(split_tokens, read_lines(path, options.encoding)), 1):
        if fields[:2] == ["#", "-logbase"]:
            base = fields[-1]
        elif fields and fields[0].isalpha():
            section, headings[fields[0]] = fields[0], "".join(fields[1:2])
        elif fields and fields[0] != "#" and section == "Nodes":
            words[fields[0]] = "".join(fields[1:2])
            starts[fields[0]], ends[fields[0]] = (float_or_nan("".join(fields[at : at + 1])) for at in (2, 4))
        elif fields and fields[0] != "#" and section == "Edges":
            if len(fields) != 3 or not words.keys() >= set(fields[:2]):
                raise location.error("expected two of the nodes and a score", number)
            edges.append(fields)
            location.check_size(len(edges))
    start, final, logbase = headings.get("Initial"), headings.get("Final"), location.parse_numbers([base])[0]
    if "End" not in headings or start not in words or final not in words or logbase <= 1:
        raise location.error("the PocketSphinx lattice is cut short or damaged")
    source, target, scores = zip(("-1", start, "0"), *edges, strict=True)
    arcs = location.parse_states(source), location.parse_states(target), [words[node] for node in target]
    costs = {"acoustic": np.append(-location.parse_numbers(scores) * math.log(logbase), 0)}
    warn_acoustic_scores_only()
    raw = make_raw_lattice(
        location, -1, location.parse_states([final]), arcs, costs, {"acoustic": options.acoustic_weight}
    )
    frames = np.array([(starts[node], ends[node] + 1) for node in target])
    yield raw.with_times(frames * (options.frame_seconds or DEFAULT_FRAME_SECONDS))
