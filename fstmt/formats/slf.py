"""HTK's Standard Lattice Format, and PocketSphinx's own, which shares the suffix .lat."""

import logging
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache

import numpy as np

from fstmt.core.arrays import Array, Doubles, Longs
from fstmt.core.lines import FilePath, read_blocks, read_lines, split_tokens
from fstmt.formats.drafts import ACOUSTIC_SCALE, Draft, Place, ReadOptions, draft_of, probability_costs
from fstmt.formats.nonwords import NO_WORD, timed_word

_LONG_NAMES = {"S": "START", "E": "END", "W": "WORD", "t": "time", "a": "acoustic", "l": "language", "n": "ngram"}
_LONG_NAMES |= {"I": "NODE", "p": "posterior", "N": "NODES", "L": "LINKS", "U": "UTTERANCE"}
_SCALES = {"acscale": 1.0, "lmscale": 1.0, "prscale": 1.0, "ngscale": 1.0, "wdpenalty": 0.0, "base": math.e}
_START_WORDS, _END_WORDS = {"<s>", "!SENT_START", "!ENTER"}, {"</s>", "!SENT_END", "!EXIT"}
# A quote opens a value only if it is closed at the end of a field: PocketSphinx writes W='em.
_QUOTED = re.compile(r"""=(?:"[^"\n]*+"|'[^'=\n]*+')(?!\S)""")
_ESCAPE = re.compile(r"((?:\\[0-3][0-7]{2})+)|\\(.)")


@dataclass
class _Rows:
    """Node or link lines, each starting with a space, and their line numbers."""

    texts: list[str] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    whole: str = ""

    def column(self, name: str, default: str = "") -> list[str]:
        """A field's value on each line, or no values at all if no line has it."""
        self.whole = self.whole or "\n".join(self.texts)
        names = [name for name in (name, _LONG_NAMES.get(name)) if name and f" {name}=" in self.whole]
        if not names:
            return []
        search = re.compile(f" (?:{'|'.join(names)})=([^ ]*)").search
        return [found[1] if found else default for found in map(search, self.texts)]


@dataclass
class _Entry:
    place: Place
    header: dict[str, str] = field(default_factory=dict)
    nodes: _Rows = field(default_factory=_Rows)
    links: _Rows = field(default_factory=_Rows)

    def setting(self, name: str) -> str | None:
        return self.header.get(name, self.header.get(_LONG_NAMES.get(name, name)))


def read_slf(path: FilePath, options: ReadOptions) -> Iterator[Draft]:
    for entry in _entries(path, options.encoding):
        name = _unescaped(entry.setting("U") or "", options.encoding)
        entry.place = entry.place._replace(name=name).or_file_name()
        yield _draft(entry, options)


def _entries(path: FilePath, encoding: str) -> Iterator[_Entry]:
    """Sort lines into header, nodes and links. A header after nodes or links begins another lattice."""
    entry, done = _Entry(Place(path, 1)), 0
    for block in read_blocks(path, encoding):
        text = " " + "\n ".join(block).replace("\t", " ")
        text = _QUOTED.sub(lambda found: found[0].replace(" ", r"\040"), text)
        for number, line in enumerate(text.split("\n"), done + 1):
            if not line.startswith(" J=") and line.lstrip()[:1] in ("", "#"):
                continue
            if " J=" in line or " LINK=" in line:
                rows = entry.links
            elif " I=" in line or " NODE=" in line:
                rows = entry.nodes
            elif line.strip() == ".":  # ends a lattice in HTK's multi-lattice files
                continue
            else:
                fields = dict(re.findall(r" ([^ =]+)=([^ ]*)", line.replace("silpenalty=", " silpenalty=")))
                if not fields:
                    raise entry.place.error(f"expected SLF's name=value fields, not {line.strip()[:40]!r}", number)
                if entry.links.texts or (entry.nodes.texts and fields.keys() & entry.header.keys()):
                    yield entry
                    entry = _Entry(Place(path, number))
                entry.header |= fields
                continue
            rows.texts.append(line)
            rows.lines.append(number)
        entry.place.check_size(max(len(entry.links.texts), len(entry.nodes.texts)))
        done += len(block)
    if entry.header or entry.nodes.texts or entry.links.texts:
        yield entry


@lru_cache(maxsize=1 << 16)
def _unescaped(value: str, encoding: str) -> str:
    def character(found: re.Match[str]) -> str:
        octal = found[1] and bytes(int(code, 8) for code in found[1].split("\\")[1:])
        is_bytewise = "a".encode(encoding) == b"a"  # UTF-16 text was saved anew, but its escapes were not
        return octal.decode(encoding if is_bytewise else "utf-8", "surrogateescape") if octal else found[2]

    is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
    return _ESCAPE.sub(character, value[1:-1] if is_quoted else value)


def _words(rows: _Rows, place: Place, encoding: str) -> list[str]:
    words = [_unescaped(value, encoding) for value in rows.column("W")]
    if re.search("[\udc80-\udcff]", "".join(words) + place.name):
        raise place._replace(name="").error(f"an escaped word is not {encoding}; name the encoding with --encoding")
    return words


def _draft(entry: _Entry, options: ReadOptions) -> Draft:
    place, nodes, links = entry.place, entry.nodes, entry.links
    _check_counts(entry)
    ids = place.states(nodes.column("I"), nodes.lines)
    source, target = (place.states(links.column(end) or [""] * len(links.lines), links.lines) for end in "SE")
    if not len(ids):
        ids = np.union1d(np.union1d(source, target), [] if len(source) else [0]).astype(np.int64)
    order = np.argsort(ids)
    for twice in np.flatnonzero(np.diff(ids[order]) == 0):
        raise place.error(f"node {ids[order[twice]]} is defined twice", nodes.lines[order[twice + 1]])

    def rows_of(numbers: Longs, lines: list[int] | None = None) -> Longs:
        rows = order[np.searchsorted(ids[order], numbers).clip(max=len(ids) - 1)]
        for index in np.flatnonzero(ids[rows] != numbers):
            raise place.error(f"node {numbers[index]} does not exist", lines[index] if lines else None)
        return rows

    source, target = rows_of(source, links.lines), rows_of(target, links.lines)
    node_words = np.array(_words(nodes, place, options.encoding) or [NO_WORD] * len(ids), object)
    tokens = node_words[target].tolist()
    if link_words := _words(links, place, options.encoding):
        tokens = [own if own not in ("", "!NULL") else entered for own, entered in zip(link_words, tokens, strict=True)]
    stated = {end: rows_of(place.states([entry.header[end]])) for end in {"start", "end"} & entry.header.keys()}
    starts = stated["start"] if "start" in stated else _loose_ends(entry, ids, node_words, source, target, -1)
    finals = stated["end"] if "end" in stated else _loose_ends(entry, ids, node_words, target, source, 1)
    # No link enters a start node to carry its word, so each gets one.
    costs, weights = _costs(entry, source, options)
    costs = {name: np.append(column, np.zeros(len(starts) + len(finals))) for name, column in costs.items()}
    arcs = np.append(source, [-1] * len(starts)), np.append(target, starts), [*tokens, *node_words[starts]]
    return draft_of(place, -1, finals, arcs, costs, weights)._replace(word_of=timed_word)


def _check_counts(entry: _Entry) -> None:
    if "SUBLAT" in entry.header or entry.nodes.column("L"):
        raise entry.place.error("sub-lattices are not supported; expand them first")
    if not entry.links.lines and entry.setting("L") is None:
        raise entry.place.error("there are no links; is the file cut short?")
    for name, rows, what in (("N", entry.nodes, "nodes"), ("L", entry.links, "links")):
        stated = entry.setting(name)
        if stated is not None and (rows.lines or name == "L") and entry.place.states([stated])[0] != len(rows.lines):
            raise entry.place.error(f"the header says {stated} {what} but there are {len(rows.lines)}")


def _loose_ends(entry: _Entry, ids: Longs, words: Array, touched: Longs, passed: Longs, direction: int) -> Longs:
    """The start nodes (`direction` -1) or final nodes (1). Markers, times or numbers tell them from dead ends."""
    ends = np.setdiff1d(touched, passed) if len(touched) else np.arange(len(ids))
    if not len(ends):
        raise entry.place.error("the lattice has a cycle")
    if len(ends) == 1:
        return ends
    marks = _END_WORDS if direction > 0 else _START_WORDS
    if marked := [end for end in ends if words[end] in marks]:
        return np.array(marked)
    times = entry.nodes.column("t", "0")
    rank = direction * (entry.place.numbers(times, entry.nodes.lines) if times else ids)[ends]
    return ends[rank == rank.max()]


def _costs(entry: _Entry, source: Longs, options: ReadOptions) -> tuple[dict[str, Array], dict[str, float]]:
    """Columns of costs in nats, and weights that give HTK's total divided by `lmscale`."""
    place, links = entry.place, entry.links
    scale = _SCALES | {name: float(place.numbers([entry.header[name]])[0]) for name in _SCALES.keys() & entry.header}
    if scale["base"] < 0 or scale["base"] == 1 or not np.isfinite(list(scale.values())).all():
        raise place.error("the header's base or one of its scales is out of range")

    def nats(scores: Array) -> Doubles:
        return -scores * math.log(scale["base"]) if scale["base"] else probability_costs(scores)

    texts = {name: links.column(name, "0" if scale["base"] else "1") for name in "alnr"}
    given = {name: nats(place.numbers(column, links.lines)) for name, column in texts.items() if column}
    divisor = scale["lmscale"] if scale["lmscale"] > 0 else 1.0
    factors = {"l": scale["lmscale"], "n": scale["ngscale"], "r": scale["prscale"]}
    language = [given[name] * (factor / divisor) for name, factor in factors.items() if name in given and factor]
    posterior = _local_costs(entry, source)
    costs, weights = {}, {}
    if "a" in given:
        # Kaldi's converter, known by its v=0.000000, leaves out the scale that its scores need.
        from_kaldi = " v=0.000000" in links.texts[0]
        unscaled = not entry.header.keys() & {"lmscale", "acscale"} and (from_kaldi or not language)
        default = ACOUSTIC_SCALE if unscaled else scale["acscale"] / divisor
        costs["acoustic"] = given["a"]
        weights["acoustic"] = default if options.acoustic_scale is None else options.acoustic_scale
        if not language and posterior is None and len(set(source.tolist())) < len(source):
            _warn_of_acoustics_alone()
    if language:
        name = "lm" if costs or posterior is not None else "posterior"
        costs[name], weights[name] = np.sum(language, axis=0), 1.0
    if posterior is not None:
        costs["posterior"], weights["posterior"] = posterior, float(not (language and "a" in given))
        if language and "a" not in given:
            weights["lm"] = 0.0
    weights["words"] = float(nats(np.array(scale["wdpenalty"]))) / divisor if scale["wdpenalty"] else 0.0
    return costs, weights


def _local_costs(entry: _Entry, source: Longs) -> Doubles | None:
    """Link posteriors as path weights: each is divided by the sum that leaves its node."""
    values = entry.place.numbers(entry.links.column("p", "1"), entry.links.lines)
    if not len(values) or ((values == 1).all() and np.bincount(source).max() > 1):
        return None
    if (values < -1e-3).any():
        base = float(entry.header.get("base", 0)) or math.e
        values = np.exp(np.minimum(values * math.log(base), 1))
    return probability_costs(values / np.maximum(np.bincount(source, values), 1e-300)[source])


@cache
def _warn_of_acoustics_alone() -> None:
    logging.getLogger(__name__).warning(
        "a lattice has acoustic scores only, so its best path will be poor."
        " With PocketSphinx, call get_prob() first and save with write_htk()."
    )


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
    _warn_of_acoustics_alone()
    yield draft_of(place, -1, place.states([final]), arcs, costs, {"acoustic": options.acoustic_weight})
