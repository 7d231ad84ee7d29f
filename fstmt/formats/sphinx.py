"""PocketSphinx's own lattice format, which shares the suffix .lat with SLF."""

import math
from collections.abc import Iterator

import numpy as np

from fstmt.core.lines import FilePath, read_lines, split_tokens
from fstmt.formats.drafts import Draft, Place, ReadOptions, draft_of
from fstmt.formats.slf import warn_of_acoustics_alone


def read_sphinx(path: FilePath, options: ReadOptions) -> Iterator[Draft]:
    """Sections of numbered rows: `id word ...` under Nodes, `from to score` under Edges."""
    place, base, section = Place(path, 1).or_file_name(), "1.0001", ""
    headings: dict[str, str] = {}
    words: dict[str, str] = {}
    edges: list[list[str]] = []
    for number, fields in enumerate(map(split_tokens, read_lines(path, options.encoding)), 1):
        if fields[:2] == ["#", "-logbase"]:
            base = fields[-1]
        elif fields and fields[0].isalpha():
            section, headings[fields[0]] = fields[0], "".join(fields[1:2])
        elif fields and fields[0] != "#" and section == "Nodes":
            words[fields[0]] = "".join(fields[1:2])
        elif fields and fields[0] != "#" and section == "Edges":
            if len(fields) != 3 or not words.keys() >= set(fields[:2]):
                raise place.error("expected two of the nodes and a score", number)
            edges.append(fields)
            place.check_size(len(edges))
    start, final, logbase = headings.get("Initial"), headings.get("Final"), place.numbers([base])[0]
    if "End" not in headings or start not in words or final not in words or logbase <= 1:
        raise place.error("the PocketSphinx lattice is cut short or damaged")
    source, target, scores = zip(("-1", start, "0"), *edges, strict=True)
    arcs = place.states(source), place.states(target), [words[node] for node in target]
    costs = {"acoustic": np.append(-place.numbers(scores) * math.log(logbase), 0)}
    warn_of_acoustics_alone()
    yield draft_of(place, -1, place.states([final]), arcs, costs, {"acoustic": options.acoustic_weight})
