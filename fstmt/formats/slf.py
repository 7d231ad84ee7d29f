"""HTK's Standard Lattice Format."""

import logging
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache

import numpy as np

from fstmt.core.arrays import Array, Doubles, Longs
from fstmt.core.fields import Fields
from fstmt.core.lines import FilePath
from fstmt.formats.drafts import ACOUSTIC_SCALE, Draft, Place, ReadOptions, draft_of, probability_costs
from fstmt.formats.nonwords import NO_WORD, timed_word
from fstmt.formats.runs import Rows, read_runs, split_runs

_LONG_NAMES = {"S": "START", "E": "END", "W": "WORD", "t": "time", "a": "acoustic", "l": "language", "n": "ngram"}
_LONG_NAMES |= {"I": "NODE", "p": "posterior", "N": "NODES", "L": "LINKS", "U": "UTTERANCE"}
_SHORT_NAMES = {long: short for short, long in _LONG_NAMES.items()}
_SCALES = {"acscale": 1.0, "lmscale": 1.0, "prscale": 1.0, "ngscale": 1.0, "wdpenalty": 0.0, "base": math.e}
_START_WORDS, _END_WORDS = {"<s>", "!SENT_START", "!ENTER"}, {"</s>", "!SENT_END", "!EXIT"}
# A quote opens a value only if it is closed at the end of a field: PocketSphinx writes W='em.
_QUOTED = re.compile(r"""=(?:"[^"\n]*+"|'[^'=\n]*+')(?!\S)""")
_ESCAPE = re.compile(r"((?:\\[0-3][0-7]{2})+)|\\(.)")


class _Table:
    """Node or link lines, by the names of their fields."""

    def __init__(self, rows: Rows, place: Place) -> None:
        fields, offsets, self.lines = split_runs(rows.runs)
        self.values = fields.partition("=")[1]
        names, self.name_of = Fields(fields.data, fields.starts, self.values.starts).distinct()
        self.names = [_SHORT_NAMES.get(name[:-1], name[:-1]) if name.endswith("=") else "" for name in names]
        self.size, self.place, self.row_of = rows.size, place, np.arange(rows.size).repeat(offsets[1:] - offsets[:-1])

    def column(self, name: str) -> tuple[Longs, Fields]:
        """The rows that have a field, and its value in each: the first, if there are several."""
        (found,) = np.array([each == name for each in self.names], bool)[self.name_of].nonzero()
        rows = self.row_of[found]
        if (rows[1:] == rows[:-1]).any():
            rows, firsts = np.unique(rows, return_index=True)
            found = found[firsts]
        return rows, self.values.take(found)

    def numbers(self, name: str, default: float) -> Doubles:
        (rows, values), numbers = self.column(name), np.full(self.size, default)
        numbers[rows] = self.place.numbers(values, self.lines[rows])
        return numbers

    def states(self, name: str) -> Longs:
        rows, values = self.column(name)
        if len(rows) < self.size:
            raise self.place.error(f"expected the number of a node, as {name}=", np.delete(self.lines, rows)[0])
        return self.place.states(values, self.lines)

    def words(self, encoding: str) -> Array:
        (rows, values), words = self.column("W"), np.full(self.size, NO_WORD, object)
        escaped, places = values.distinct()
        distinct = [_unescaped(value, encoding) for value in escaped]
        if re.search("[\udc80-\udcff]", "".join(distinct) + self.place.name):
            problem = f"an escaped word is not {encoding}; name the encoding with --encoding"
            raise self.place._replace(name="").error(problem)
        words[rows] = np.array(distinct, object)[places]
        return words


@dataclass
class _Entry:
    place: Place
    header: dict[str, str] = field(default_factory=dict)
    node_rows: Rows = field(default_factory=Rows)
    link_rows: Rows = field(default_factory=Rows)

    @cached_property
    def nodes(self) -> _Table:
        return _Table(self.node_rows, self.place)

    @cached_property
    def links(self) -> _Table:
        return _Table(self.link_rows, self.place)

    def setting(self, name: str) -> str | None:
        return self.header.get(name, self.header.get(_LONG_NAMES.get(name, name)))


def read_slf(path: FilePath, options: ReadOptions) -> Iterator[Draft]:
    for entry in _entries(path, options.encoding):
        name = _unescaped(entry.setting("U") or "", options.encoding)
        entry.place = entry.place._replace(name=name).or_file_name()
        yield _draft(entry, options)


def _entries(path: FilePath, encoding: str) -> Iterator[_Entry]:
    """Sort lines into header, nodes and links. A header after nodes or links begins another lattice."""
    entry = _Entry(Place(path, 1))
    for run in read_runs(path, encoding, "J=", "I="):
        text = _QUOTED.sub(lambda found: found[0].replace(" ", r"\040"), run.text.replace("\t", " "))
        run = run._replace(text=text)
        line = " " + run.head
        if line.lstrip()[:1] in ("", "#") or line.strip() == ".":  # which ends a lattice in HTK's multi-lattice files
            continue
        if " J=" in line or " LINK=" in line:
            entry.link_rows.add(run)
        elif " I=" in line or " NODE=" in line:
            entry.node_rows.add(run)
        else:
            fields = dict(re.findall(r" ([^ =]+)=([^ ]*)", line.replace("silpenalty=", " silpenalty=")))
            if not fields:
                raise entry.place.error(f"expected SLF's name=value fields, not {line.strip()[:40]!r}", run.line)
            if entry.link_rows.size or (entry.node_rows.size and fields.keys() & entry.header.keys()):
                yield entry
                entry = _Entry(Place(path, run.line))
            entry.header |= fields
        entry.place.check_size(max(entry.link_rows.size, entry.node_rows.size))
    if entry.header or entry.node_rows.size or entry.link_rows.size:
        yield entry


@lru_cache(maxsize=1 << 16)
def _unescaped(value: str, encoding: str) -> str:
    def character(found: re.Match[str]) -> str:
        octal = found[1] and bytes(int(code, 8) for code in found[1].split("\\")[1:])
        is_bytewise = "a".encode(encoding) == b"a"  # UTF-16 text was saved anew, but its escapes were not
        return octal.decode(encoding if is_bytewise else "utf-8", "surrogateescape") if octal else found[2]

    is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
    return _ESCAPE.sub(character, value[1:-1] if is_quoted else value)


def _draft(entry: _Entry, options: ReadOptions) -> Draft:
    place, nodes, links = entry.place, entry.nodes, entry.links
    _check_counts(entry)
    ids, source, target = nodes.states("I"), links.states("S"), links.states("E")
    if not len(ids):
        ids = np.union1d(np.union1d(source, target), [] if len(source) else [0]).astype(np.int64)
    order = np.argsort(ids)
    ranked = ids[order]
    for twice in (ranked[1:] == ranked[:-1]).nonzero()[0]:
        raise place.error(f"node {ids[order[twice]]} is defined twice", nodes.lines[order[twice + 1]])

    def rows_of(numbers: Longs, lines: Longs | None = None) -> Longs:
        rows = order.take(ranked.searchsorted(numbers), mode="clip")
        for index in (ids[rows] != numbers).nonzero()[0]:
            raise place.error(f"node {numbers[index]} does not exist", None if lines is None else lines[index])
        return rows

    source, target = rows_of(source, links.lines), rows_of(target, links.lines)
    node_words = nodes.words(options.encoding) if "W" in nodes.names else np.full(len(ids), NO_WORD, object)
    tokens = node_words[target]
    if "W" in links.names:
        own = links.words(options.encoding)
        tokens = np.where((own == NO_WORD) | (own == "!NULL"), tokens, own)
    stated = {end: rows_of(place.states([entry.header[end]])) for end in {"start", "end"} & entry.header.keys()}
    starts = stated["start"] if "start" in stated else _loose_ends(entry, ids, node_words, source, target, -1)
    finals = stated["end"] if "end" in stated else _loose_ends(entry, ids, node_words, target, source, 1)
    # No link enters a start node to carry its word, so each gets one.
    costs, weights = _costs(entry, source, options)
    costs = {name: np.append(column, np.zeros(len(starts) + len(finals))) for name, column in costs.items()}
    arcs = (
        np.append(source, [-1] * len(starts)),
        np.append(target, starts),
        np.append(tokens, node_words[starts]).tolist(),
    )
    return draft_of(place, -1, finals, arcs, costs, weights)._replace(word_of=timed_word)


def _check_counts(entry: _Entry) -> None:
    if "SUBLAT" in entry.header or "L" in entry.nodes.names:
        raise entry.place.error("sub-lattices are not supported; expand them first")
    if not entry.links.size and entry.setting("L") is None:
        raise entry.place.error("there are no links; is the file cut short?")
    for name, rows, what in (("N", entry.nodes, "nodes"), ("L", entry.links, "links")):
        stated = entry.setting(name)
        if stated is not None and (rows.size or name == "L") and entry.place.states([stated])[0] != rows.size:
            raise entry.place.error(f"the header says {stated} {what} but there are {rows.size}")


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
    rank = direction * (entry.nodes.numbers("t", 0.0) if "t" in entry.nodes.names else ids)[ends]
    return ends[rank == rank.max()]


def _costs(entry: _Entry, source: Longs, options: ReadOptions) -> tuple[dict[str, Array], dict[str, float]]:
    """Columns of costs in nats, and weights that give HTK's total divided by `lmscale`."""
    place, links = entry.place, entry.links
    scale = _SCALES | {name: float(place.numbers([entry.header[name]])[0]) for name in _SCALES.keys() & entry.header}
    if scale["base"] < 0 or scale["base"] == 1 or not np.isfinite(list(scale.values())).all():
        raise place.error("the header's base or one of its scales is out of range")

    def nats(scores: Array) -> Doubles:
        return -scores * math.log(scale["base"]) if scale["base"] else probability_costs(scores)

    given = {name: nats(links.numbers(name, 0.0 if scale["base"] else 1.0)) for name in "alnr" if name in links.names}
    divisor = scale["lmscale"] if scale["lmscale"] > 0 else 1.0
    factors = {"l": scale["lmscale"], "n": scale["ngscale"], "r": scale["prscale"]}
    language = [given[name] * (factor / divisor) for name, factor in factors.items() if name in given and factor]
    posterior = _local_costs(entry, source)
    costs, weights = {}, {}
    if "a" in given:
        # Kaldi's converter, known by its v=0.000000, leaves out the scale that its scores need.
        from_kaldi = " v=0.000000" in entry.link_rows.runs[0].head
        unscaled = not entry.header.keys() & {"lmscale", "acscale"} and (from_kaldi or not language)
        default = ACOUSTIC_SCALE if unscaled else scale["acscale"] / divisor
        costs["acoustic"] = given["a"]
        weights["acoustic"] = default if options.acoustic_scale is None else options.acoustic_scale
        if not language and posterior is None and len(set(source.tolist())) < len(source):
            warn_of_acoustics_alone()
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
    if "p" not in entry.links.names:
        return None
    values = entry.links.numbers("p", 1.0)
    if (values == 1).all() and np.bincount(source).max() > 1:
        return None
    if (values < -1e-3).any():
        base = float(entry.header.get("base", 0)) or math.e
        values = np.exp(np.minimum(values * math.log(base), 1))
    return probability_costs(values / np.maximum(np.bincount(source, values), 1e-300)[source])


@cache
def warn_of_acoustics_alone() -> None:
    logging.getLogger(__name__).warning(
        "a lattice has acoustic scores only, so its best path will be poor."
        " With PocketSphinx, call get_prob() first and save with write_htk()."
    )
