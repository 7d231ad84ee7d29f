"""HTK's Standard Lattice Format."""

import logging
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache

import numpy as np

from fstmt.core.arrays import Array, Doubles, Longs
from fstmt.core.lines import FilePath
from fstmt.core.text_fields import Fields
from fstmt.formats.lattice_builder import (
    DEFAULT_ACOUSTIC_SCALE,
    Location,
    RawLattices,
    ReadOptions,
    make_raw_lattice,
    probabilities_to_costs,
)
from fstmt.formats.line_runs import LineGroup, read_runs, split_runs
from fstmt.formats.nonwords import NO_WORD, slf_ctm_token_to_word

_LONG_NAMES = {"S": "START", "E": "END", "W": "WORD", "t": "time", "a": "acoustic", "l": "language", "n": "ngram"}
_LONG_NAMES |= {"I": "NODE", "p": "posterior", "N": "NODES", "L": "LINKS", "U": "UTTERANCE"}
_SHORT_NAMES = {long: short for short, long in _LONG_NAMES.items()}
_SCALES = {"acscale": 1.0, "lmscale": 1.0, "prscale": 1.0, "ngscale": 1.0, "wdpenalty": 0.0, "base": math.e}
_EXTRA_SCORES = {"ds": "duscale"} | {f"x{number}": f"x{number}scale" for number in range(1, 10)}  # SRILM's
_SCALES |= {"tscale": 1.0} | dict.fromkeys(_EXTRA_SCORES.values(), 0.0)
_SPHINX_BASE = 1.0001
_START_WORDS, _END_WORDS = {"<s>", "!SENT_START", "!ENTER"}, {"</s>", "!SENT_END", "!EXIT"}
# A quote opens a value only if it is closed at the end of a field: PocketSphinx writes W='em.
_QUOTED = re.compile(r"""=(?:"[^"\n]*+"|'[^'=\n]*+')(?!\S)""")
_ESCAPE = re.compile(r"((?:\\[0-3][0-7]{2})+)|\\(.)")


class _FieldTable:
    """A lattice's node lines or link lines, with their name=value fields looked up by short name."""

    def __init__(self, rows: LineGroup, location: Location) -> None:
        fields, offsets, self.lines = split_runs(rows.runs)
        self.values = fields.partition("=")[1]
        names, self.name_of = Fields(fields.data, fields.starts, self.values.starts).distinct()
        self.names = [_SHORT_NAMES.get(name[:-1], name[:-1]) if name.endswith("=") else "" for name in names]
        self.size, self.location, self.row_of = (
            rows.size,
            location,
            np.arange(rows.size).repeat(offsets[1:] - offsets[:-1]),
        )

    def column(self, name: str) -> tuple[Longs, Fields]:
        """The rows that have a field, and its value in each: the first, if there are several."""
        (found,) = np.array([each == name for each in self.names], bool)[self.name_of].nonzero()
        rows = self.row_of[found]
        if (rows[1:] == rows[:-1]).any():
            rows, firsts = np.unique(rows, return_index=True)
            found = found[firsts]
        return rows, self.values.take(found)

    def parse_numbers(self, name: str, default: float) -> Doubles:
        """Each row's value of a numeric field, or `default` where it has none."""
        (rows, values), numbers = self.column(name), np.full(self.size, default)
        numbers[rows] = self.location.parse_numbers(values, self.lines[rows])
        return numbers

    def parse_states(self, name: str) -> Longs:
        """Each row's value of a required field that names a node."""
        rows, values = self.column(name)
        if len(rows) < self.size:
            raise self.location.error(f"expected the number of a node, as {name}=", np.delete(self.lines, rows)[0])
        return self.location.parse_states(values, self.lines)

    def parse_words(self, encoding: str) -> Array:
        """Each row's unescaped W= field, or NO_WORD."""
        (rows, values), words = self.column("W"), np.full(self.size, NO_WORD, object)
        escaped, places = values.distinct()
        distinct = [_unescape_value(value, encoding) for value in escaped]
        if re.search("[\udc80-\udcff]", "".join(distinct) + self.location.name):
            problem = f"an escaped word is not {encoding}; name the encoding with --encoding"
            raise self.location._replace(name="").error(problem)
        words[rows] = np.array(distinct, object)[places]
        return words


@dataclass
class _LatticeLines:
    """One lattice's header fields, and its node and link lines."""

    location: Location
    header: dict[str, str] = field(default_factory=dict)
    node_rows: LineGroup = field(default_factory=LineGroup)
    link_rows: LineGroup = field(default_factory=LineGroup)
    is_from_pocketsphinx: bool = False

    @cached_property
    def scales(self) -> dict[str, float]:
        """The header's scales, base and word penalty, or their defaults."""
        given = _SCALES.keys() & self.header
        scales = _SCALES | {name: float(self.location.parse_numbers([self.header[name]])[0]) for name in given}
        if scales["base"] < 0 or scales["base"] == 1 or not np.isfinite(list(scales.values())).all():
            raise self.location.error("the header's base or one of its scales is out of range")
        return scales

    @cached_property
    def nodes(self) -> _FieldTable:
        return _FieldTable(self.node_rows, self.location)

    @cached_property
    def links(self) -> _FieldTable:
        return _FieldTable(self.link_rows, self.location)

    def get_header_field(self, name: str) -> str | None:
        """A header field's value, under its short name or its long one."""
        return self.header.get(name, self.header.get(_LONG_NAMES.get(name, name)))


def read_slf(path: FilePath, options: ReadOptions) -> Iterator[RawLattices]:
    """Read each lattice of a file. Words may be on nodes or on links."""
    for lattice in _split_lattices(path, options.encoding):
        name = _unescape_value(lattice.get_header_field("U") or "", options.encoding)
        lattice.location = lattice.location._replace(name=name).with_default_name()
        yield _build_raw_lattice(lattice, options)


def _split_lattices(path: FilePath, encoding: str) -> Iterator[_LatticeLines]:
    """Sort lines into header, nodes and links. A header after nodes or links begins another lattice."""
    lattice, is_from_pocketsphinx = _LatticeLines(Location(path, 1)), False
    for run in read_runs(path, encoding, "J=", "I="):
        text = _QUOTED.sub(lambda found: found[0].replace(" ", r"\040"), run.text.replace("\t", " "))
        run = run._replace(text=text)
        line = " " + run.first_line
        is_from_pocketsphinx |= line.startswith(" # Lattice generated by PocketSphinx")
        lattice.is_from_pocketsphinx = is_from_pocketsphinx
        if line.lstrip()[:1] in ("", "#") or line.strip() == ".":  # which ends a lattice in HTK's multi-lattice files
            continue
        if " J=" in line or " LINK=" in line:
            lattice.link_rows.add(run)
        elif " I=" in line or " NODE=" in line:
            lattice.node_rows.add(run)
        else:
            fields = dict(re.findall(r" ([^ =]+)=([^ ]*)", line.replace("silpenalty=", " silpenalty=")))
            if not fields:
                raise lattice.location.error(f"expected SLF's name=value fields, not {line.strip()[:40]!r}", run.line)
            if lattice.link_rows.size or (lattice.node_rows.size and fields.keys() & lattice.header.keys()):
                yield lattice
                lattice = _LatticeLines(Location(path, run.line))
            lattice.header |= fields
        lattice.location.check_size(max(lattice.link_rows.size, lattice.node_rows.size))
    if lattice.header or lattice.node_rows.size or lattice.link_rows.size:
        yield lattice


@lru_cache(maxsize=1 << 16)
def _unescape_value(value: str, encoding: str) -> str:
    """A value without its quotes and backslash escapes. Octal escapes are bytes in `encoding`."""

    def replace_escape(found: re.Match[str]) -> str:
        octal = found[1] and bytes(int(code, 8) for code in found[1].split("\\")[1:])
        is_bytewise = "a".encode(encoding) == b"a"  # in a file converted to UTF-16, the escapes are still UTF-8
        return octal.decode(encoding if is_bytewise else "utf-8", "surrogateescape") if octal else found[2]

    is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
    return _ESCAPE.sub(replace_escape, value[1:-1] if is_quoted else value)


def _build_raw_lattice(lattice: _LatticeLines, options: ReadOptions) -> RawLattices:
    """Check a lattice's nodes and links, and move each node's word onto the links that enter it."""
    location, nodes, links = lattice.location, lattice.nodes, lattice.links
    _check_counts(lattice)
    ids, source, target = nodes.parse_states("I"), links.parse_states("S"), links.parse_states("E")
    if not len(ids):
        ids = np.union1d(np.union1d(source, target), [] if len(source) else [0]).astype(np.int64)
    order = np.argsort(ids)
    ranked = ids[order]
    for duplicate in (ranked[1:] == ranked[:-1]).nonzero()[0]:
        raise location.error(f"node {ids[order[duplicate]]} is defined twice", nodes.lines[order[duplicate + 1]])

    def find_node_rows(numbers: Longs, lines: Longs | None = None) -> Longs:
        rows = order.take(ranked.searchsorted(numbers), mode="clip")
        for index in (ids[rows] != numbers).nonzero()[0]:
            raise location.error(f"node {numbers[index]} does not exist", None if lines is None else lines[index])
        return rows

    source, target = find_node_rows(source, links.lines), find_node_rows(target, links.lines)
    node_words = nodes.parse_words(options.encoding) if "W" in nodes.names else np.full(len(ids), NO_WORD, object)
    tokens = node_words[target]
    if "W" in links.names:
        link_words = links.parse_words(options.encoding)
        tokens = np.where((link_words == NO_WORD) | (link_words == "!NULL"), tokens, link_words)
    stated = {
        end: find_node_rows(location.parse_states([lattice.header[end]]))
        for end in {"start", "end"} & lattice.header.keys()
    }
    starts = stated["start"] if "start" in stated else _infer_end_nodes(lattice, ids, node_words, source, target, -1)
    finals = stated["end"] if "end" in stated else _infer_end_nodes(lattice, ids, node_words, target, source, 1)
    # No link enters a start node to carry its word, so each gets one.
    entered = np.append(target, starts)
    costs, weights = _compute_costs(lattice, source, entered, options)
    costs = {name: np.append(column, np.zeros(len(finals))) for name, column in costs.items()}
    arcs = np.append(source, [-1] * len(starts)), entered, np.append(tokens, node_words[starts]).tolist()
    raw = make_raw_lattice(location, -1, finals, arcs, costs, weights)._replace(word_of=slf_ctm_token_to_word)
    return raw.with_times(_compute_times(lattice, source, entered)) if "t" in nodes.names else raw


def _compute_times(lattice: _LatticeLines, source: Longs, entered: Longs) -> Doubles:
    """The start and end of the word on each link, and then on each start node. `entered` has the node of each."""
    (rows, values), times = lattice.nodes.column("t"), np.full(lattice.nodes.size, np.nan)
    times[rows] = values.numbers() * lattice.scales["tscale"]
    is_from_sphinx = lattice.is_from_pocketsphinx or lattice.scales["base"] == _SPHINX_BASE
    if not (is_from_sphinx and "W" in lattice.nodes.names):
        return np.column_stack([times[np.append(source, entered[len(source) :])], times[entered]])
    # A node has the time at which its word starts. The word ends where its likeliest successor starts.
    by_posterior, ends = np.argsort(lattice.links.parse_numbers("p", 1.0), kind="stable"), times.copy()
    ends[source[by_posterior]] = times[entered[by_posterior]]
    return np.column_stack([times[entered], ends[entered]])


def _check_counts(lattice: _LatticeLines) -> None:
    """Refuse sub-lattices, and numbers of nodes or links that differ from the header's."""
    if "SUBLAT" in lattice.header or "L" in lattice.nodes.names:
        raise lattice.location.error("sub-lattices are not supported; expand them first")
    if not lattice.links.size and lattice.get_header_field("L") is None:
        raise lattice.location.error("there are no links; is the file cut short?")
    for name, rows, what in (("N", lattice.nodes, "nodes"), ("L", lattice.links, "links")):
        stated = lattice.get_header_field(name)
        if (
            stated is not None
            and (rows.size or name == "L")
            and lattice.location.parse_states([stated])[0] != rows.size
        ):
            raise lattice.location.error(f"the header says {stated} {what} but there are {rows.size}")


def _infer_end_nodes(
    lattice: _LatticeLines, ids: Longs, words: Array, endpoints: Longs, opposite_endpoints: Longs, direction: int
) -> Longs:
    """The start nodes (`direction` -1) or final nodes (1), where the header names none.

    They are among the `endpoints` of links that are not `opposite_endpoints`. If there are several, sentence marks,
    then times, then node numbers tell them from dead ends.
    """
    ends = np.setdiff1d(endpoints, opposite_endpoints) if len(endpoints) else np.arange(len(ids))
    if not len(ends):
        raise lattice.location.error("the lattice has a cycle")
    if len(ends) == 1:
        return ends
    marks = _END_WORDS if direction > 0 else _START_WORDS
    if marked := [end for end in ends if words[end] in marks]:
        return np.array(marked)
    rank = direction * (lattice.nodes.parse_numbers("t", 0.0) if "t" in lattice.nodes.names else ids)[ends]
    return ends[rank == rank.max()]


def _compute_costs(
    lattice: _LatticeLines, source: Longs, entered: Longs, options: ReadOptions
) -> tuple[dict[str, Array], dict[str, float]]:
    """Columns of costs in nats, and weights that give HTK's total divided by `lmscale`.

    They cover the links and then the start nodes. `entered` has the node of each, whose scores it takes on.
    """
    nodes, links, scale = lattice.nodes, lattice.links, lattice.scales
    for_starts = np.zeros(len(entered) - len(source))

    def to_nats(scores: Array) -> Doubles:
        return -scores * math.log(scale["base"]) if scale["base"] else probabilities_to_costs(scores)

    def parse_costs(name: str) -> Doubles:
        neutral = 0.0 if scale["base"] else 1.0
        on_links = np.append(to_nats(links.parse_numbers(name, neutral)), for_starts)
        return on_links + to_nats(nodes.parse_numbers(name, neutral))[entered] if name in nodes.names else on_links

    divisor = scale["lmscale"] if scale["lmscale"] > 0 else 1.0
    factors = {"l": scale["lmscale"], "n": scale["ngscale"], "r": scale["prscale"]}
    factors |= {name: scale[its_scale] for name, its_scale in _EXTRA_SCORES.items() if scale[its_scale]}
    score_costs = {name: parse_costs(name) for name in ("a", *factors) if name in links.names or name in nodes.names}
    language = [
        score_costs[name] * (factor / divisor) for name, factor in factors.items() if name in score_costs and factor
    ]
    posterior = _compute_posterior_costs(lattice, source)
    costs, weights = {}, {}
    if "a" in score_costs:
        # Kaldi's converter, known by its v=0.000000, leaves out the scale that its scores need.
        from_kaldi = any(" v=0.000000" in run.first_line for run in lattice.link_rows.runs[:1])
        unscaled = not lattice.header.keys() & {"lmscale", "acscale"} and (from_kaldi or not language)
        default = DEFAULT_ACOUSTIC_SCALE if unscaled else scale["acscale"] / divisor
        costs["acoustic"] = score_costs["a"]
        weights["acoustic"] = default if options.acoustic_scale is None else options.acoustic_scale
        if not language and posterior is None and len(set(source.tolist())) < len(source):
            warn_acoustic_scores_only()
    if language:
        name = "lm" if costs or posterior is not None else "posterior"
        costs[name], weights[name] = np.sum(language, axis=0), 1.0
    if posterior is not None:
        costs["posterior"] = np.append(posterior, for_starts)
        weights["posterior"] = float(not (language and "a" in score_costs))
        if language and "a" not in score_costs:
            weights["lm"] = 0.0
    weights["words"] = float(to_nats(np.array(scale["wdpenalty"]))) / divisor if scale["wdpenalty"] else 0.0
    return costs, weights


def _compute_posterior_costs(lattice: _LatticeLines, source: Longs) -> Doubles | None:
    """Costs from the p= posteriors, normalised over the links that leave each node.

    None if they are absent or dummies.
    """
    if "p" not in lattice.links.names:
        return None
    values = lattice.links.parse_numbers("p", 1.0)
    if (values == 1).all() and np.bincount(source).max() > 1:
        return None
    if (values < -1e-3).any():
        base = float(lattice.header.get("base", 0)) or math.e
        values = np.exp(np.minimum(values * math.log(base), 1))
    return probabilities_to_costs(values / np.maximum(np.bincount(source, values), 1e-300)[source])


@cache
def warn_acoustic_scores_only() -> None:
    """Warn, once in a process, that a lattice has no language model scores or posteriors."""
    logging.getLogger(__name__).warning(
        "a lattice has acoustic scores only, so its best path will be poor."
        " With PocketSphinx, call get_prob() first and save with write_htk()."
    )
