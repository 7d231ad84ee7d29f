"""Writing lattices: to one file, to standard output, or to a folder with a file for each."""

import re
import shutil
import tempfile
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import chain, groupby, islice, zip_longest
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import numpy as np
import xxhash

from fstmt.core.arrays import Array
from fstmt.core.errors import FstmtError
from fstmt.core.lines import FilePath, open_binary
from fstmt.core.vocab import EPSILON, FIRST_WORD
from fstmt.formats.lattice_builder import is_id
from fstmt.formats.nonwords import escape_word
from fstmt.formats.plf import quote_token
from fstmt.formats.slf_times import time_nodes
from fstmt.fst.lattice import Lattice, LatticeBatch
from fstmt.fst.openfst import graph_to_acceptor
from fstmt.fst.openfst_binary import encode_acceptor
from fstmt.fst.paths import backward_costs

SYMBOLS_FILE = "words.syms"
_MAX_NAME_BYTES = 150  # bytes
_UNSAFE = re.compile(r"^[.\-]|^(?=(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)).|[^\w.\-+=,@]", re.IGNORECASE)

_Arc = tuple[int, int, str, str]
Symbols = dict[str, int]  # the tokens that OpenFst output has used so far, and their labels


def _list_arcs(lattice: Lattice, epsilon: str, costs: Array | None = None) -> list[_Arc]:
    """Each arc's source, next state, escaped token and formatted cost. `costs` defaults to the lattice's own."""
    graph, labels = lattice.graph, lattice.graph.label.tolist()
    spellings = lattice.vocab.spellings
    tokens = {
        label: escape_word(spellings[label]) if label >= FIRST_WORD else spellings[label] for label in set(labels)
    }
    tokens[EPSILON] = epsilon
    costs = lattice.costs() if costs is None else costs
    columns = (
        graph.sources().tolist(),
        graph.next_state.tolist(),
        map(tokens.__getitem__, labels),
        _format_numbers(costs),
    )
    return list(zip(*columns, strict=True))


def _format_numbers(values: Array) -> list[str]:
    return ("%.8g " * len(values) % tuple((values + 0.0).tolist())).split()  # adding zero turns -0 into 0


@lru_cache(maxsize=1 << 16)
def _escape_slf(text: str) -> str:
    text = re.sub(r"""\\|^['"]|(?<==)['"]""", r"\\\g<0>", text)
    return re.sub(r"[\0- ]", lambda found: f"\\{ord(found[0]):03o}", text)


def _format_slf(lattice: Lattice, symbols: Symbols) -> str:
    """HTK's SLF. Acoustic scores go in a=, and the weighted sum of all other features in l=."""
    graph, weights = lattice.graph, lattice.weights
    header = ["VERSION=1.0", *[f"UTTERANCE={_escape_slf(lattice.name)}"] * bool(lattice.name)]
    acoustics, scale = [""] * len(graph.label), weights.get("acoustic", 0)
    if scale > 0:
        header.append(f"lmscale={1 / scale:.8g}")
        acoustics = [f"\ta={score}" for score in _format_numbers(-graph.features[:, list(weights).index("acoustic")])]
        lattice = replace(lattice, weights=weights | {"acoustic": 0.0})
    arcs = _list_arcs(lattice, "!NULL", -lattice.costs())
    fields = [f"W={_escape_slf(token)}{acoustics[index]}\tl={score}" for index, (*_, token, score) in enumerate(arcs)]
    nodes, ends = [f"I={state}" for state in range(graph.states)], [arc[:2] for arc in arcs]
    if lattice.times is not None and not np.isnan(lattice.times).all():
        times, ends = time_nodes(graph, lattice.times)
        nodes = [f"I={node}\tt={time:.3f}" for node, time in enumerate(times)]
    header += ["start=0", f"end={graph.states - 1}", f"N={len(nodes)}\tL={len(ends)}"]
    links = (
        f"J={index}\tS={source}\tE={target}\t{own or 'W=!NULL'}"
        for index, ((source, target), own) in enumerate(zip_longest(ends, fields))
    )
    return "\n".join([*header, *nodes, *links, ""])


def _format_plf_line(arcs: list[_Arc]) -> str:
    nodes = (
        "".join(f"({quote_token(token)},{score},{target - source})," for source, target, token, score in leaving)
        for _, leaving in groupby(arcs, lambda arc: arc[0])
    )
    return "(" + "".join(f"({node})," for node in nodes) + ")\n"


def _format_plf(lattice: Lattice, symbols: Symbols) -> str:
    """PLF with log scores."""
    scores, final = -lattice.costs().astype(np.float64), lattice.graph.states - 1
    # Logs with no negative value would be read back as probabilities. So add a last epsilon that scores -1, and add 1
    # to the first arcs to make up for it.
    if scores.max(initial=0) > 0 and scores.min() > -0.01:
        scores[: lattice.graph.first_arc[1]] += 1
        return _format_plf_line([*_list_arcs(lattice, "*EPS*", scores), (final, final + 1, "*EPS*", "-1")])
    return _format_plf_line(_list_arcs(lattice, "*EPS*", scores))


def _compute_local_probabilities(lattice: Lattice) -> Array:
    """Probabilities that sum to 1 at each state, and multiply to each path's posterior."""
    graph, costs = lattice.graph, lattice.costs()
    backward = backward_costs(graph, costs, log_semiring=True)
    return np.exp(np.minimum(backward[graph.sources()] - costs - backward[graph.next_state], 0))


def _format_moses_plf(lattice: Lattice, symbols: Symbols) -> str:
    """PLF with probabilities, as Moses reads it."""
    return _format_plf_line(_list_arcs(lattice, "*EPS*", _compute_local_probabilities(lattice)))


def _format_bins(lattice: Lattice, epsilon: str) -> list[str]:
    """For each bin of a confusion network, its words and their probabilities."""
    bins = groupby(_list_arcs(lattice, epsilon, _compute_local_probabilities(lattice)), lambda arc: arc[0])
    return [" ".join(f"{token} {probability}" for _, _, token, probability in arcs) for _, arcs in bins]


def _format_moses_network(lattice: Lattice, symbols: Symbols) -> str:
    return "\n".join(_format_bins(lattice, "*EPS*") or ["*EPS* 1"]) + "\n\n"


def _format_mesh(lattice: Lattice, symbols: Symbols) -> str:
    bins = [f"align {index} {words}" for index, words in enumerate(_format_bins(lattice, "*DELETE*"))]
    name = [f"name {' '.join(lattice.name.split())}"] * bool(lattice.name)
    return "\n".join([*name, f"numaligns {len(bins)}", "posterior 1", *bins, ""])


def _format_openfst_text(lattice: Lattice, symbols: Symbols) -> str:
    """OpenFst's text format. Adds new tokens to `symbols`."""
    arcs, final = _list_arcs(lattice, "<eps>"), lattice.graph.states - 1
    # Where every word is a numeral, a last epsilon shows that they are words and not labels.
    if all(is_id(token) for _, _, token, _ in arcs):
        arcs, final = [*arcs, (final, final + 1, "<eps>", "0")], final + 1
    for _, _, token, _ in arcs:
        symbols.setdefault(token, len(symbols))
    lines = (f"{source}\t{target}\t{token}\t{token}\t{cost}\n" for source, target, token, cost in arcs)
    return "".join(lines) + f"{final}\n"


def _format_openfst_binary(lattice: Lattice, symbols: Symbols) -> bytes:
    """A binary FST whose table has only its own tokens, under their labels in `symbols`. Adds new tokens there."""
    tokens = [token for _, _, token, _ in _list_arcs(lattice, "<eps>")]
    label = np.array([symbols.setdefault(token, len(symbols)) for token in tokens], np.int32)
    own_symbols = {symbols[token]: token for token in ["<eps>", *tokens]}
    return encode_acceptor(graph_to_acceptor(lattice.graph, lattice.costs(), own_symbols)._replace(label=label))


def _to_confusion_networks(batch: LatticeBatch) -> Iterator[Lattice]:
    """Each lattice as a confusion network. One that is already a chain of bins is unchanged."""
    for lattice, network in zip(batch, batch.confusion_network(), strict=True):
        yield lattice if (lattice.graph.next_state == lattice.graph.sources() + 1).all() else network


class _OutputFormat(NamedTuple):
    """A format's file suffix, how to format one lattice, and how to get the lattices to write from a batch."""

    suffix: str
    render: Callable[[Lattice, Symbols], str | bytes]
    lattices_of: Callable[[LatticeBatch], Iterator[Lattice]] = LatticeBatch.__iter__


OUTPUT_FORMATS = {
    "slf": _OutputFormat(".slf", _format_slf),
    "plf": _OutputFormat(".plf", _format_plf),
    "moses-plf": _OutputFormat(".plf", _format_moses_plf),
    "cn": _OutputFormat(".cn", _format_moses_network, _to_confusion_networks),
    "mesh": _OutputFormat(".mesh", _format_mesh, _to_confusion_networks),
    "openfst": _OutputFormat(".fst.txt", _format_openfst_text),
    "openfst-binary": _OutputFormat(".fst", _format_openfst_binary),
}


def detect_output_format(path: FilePath) -> str | None:
    """The format that a file's suffix names, if any."""
    name = re.sub(r"\.(gz|xz|bz2)$", "", str(path).lower())
    return next(
        (format for format, output_format in OUTPUT_FORMATS.items() if name.endswith(output_format.suffix)), None
    )


class _Renderer:
    """Formats lattices as bytes, and collects the symbol table that they share."""

    def __init__(self, format: str) -> None:
        if format not in OUTPUT_FORMATS:
            raise FstmtError(f"lattices cannot be written as {format!r}; choose from {', '.join(OUTPUT_FORMATS)}")
        self.output_format, self.symbols = OUTPUT_FORMATS[format], {"<eps>": EPSILON}

    def __call__(self, lattice: Lattice) -> bytes:
        rendered = self.output_format.render(lattice, self.symbols)
        return rendered.encode() if isinstance(rendered, str) else rendered


def _format_symbol_table(symbols: Iterable[tuple[str, int]]) -> bytes:
    return "".join(f"{token}\t{label}\n" for token, label in symbols).encode()


class FileNames:
    """Turns utterance ids into file names that stay inside a folder and are distinct, even ignoring case."""

    def __init__(self) -> None:
        self.uses: dict[str, int] = {}
        self.count = 0

    def make_name(self, name: str) -> str:
        """An unused file name, without a suffix, for the next lattice. One with no id is named by its position."""
        escaped = _UNSAFE.sub(lambda found: "".join(f"%{byte:02X}" for byte in found[0].encode()), name)
        stem = escaped or f"{self.count:06}"
        if len(stem.encode()) > _MAX_NAME_BYTES:
            stem = quote(stem, "%")[:_MAX_NAME_BYTES] + xxhash.xxh3_64_hexdigest(stem.encode())
        key = unicodedata.normalize("NFKD", stem).casefold()
        self.count, self.uses[key] = self.count + 1, self.uses.get(key, 0) + 1
        return stem if self.uses[key] == 1 else f"{stem}~{self.uses[key]}"


class LatticeFolder:
    """Writes a file for each lattice, named by its id or else its position. OpenFst files share words.syms."""

    def __init__(self, path: FilePath, format: str = "slf") -> None:
        self.path, self.render, self.names, self.symbols_written = Path(path), _Renderer(format), FileNames(), 0
        self.path.mkdir(parents=True, exist_ok=True)
        self.has_symbols = format.startswith("openfst")

    def write(self, batch: LatticeBatch) -> None:
        """Write a batch's files, and append its new symbols to the shared table."""
        for lattice in self.render.output_format.lattices_of(batch):
            (self.path / (self.names.make_name(lattice.name) + self.render.output_format.suffix)).write_bytes(
                self.render(lattice)
            )
        if self.has_symbols:
            with (self.path / SYMBOLS_FILE).open("ab" if self.symbols_written else "wb") as table:
                table.write(_format_symbol_table(islice(self.render.symbols.items(), self.symbols_written, None)))
            self.symbols_written = len(self.render.symbols)


def write_lattices(batches: Iterable[LatticeBatch], path: FilePath, format: str, ids: bool = False) -> None:
    """All lattices in one file ("-": standard output). OpenFst text gets its symbols in `path`.syms.

    PLF has no place for utterance ids; with `ids`, they start its lines.
    """
    render = _Renderer(format)
    records = _format_records(chain.from_iterable(map(render.output_format.lattices_of, batches)), format, render, ids)
    if str(path) == "-":
        with open_binary(path, "wb") as output:
            for record in records:
                output.write(record)
                output.flush()
        return
    # Nothing is overwritten until all the input has been read without error.
    with tempfile.TemporaryFile() as whole:
        whole.writelines(records)
        whole.seek(0)
        with open_binary(path, "wb") as output:
            shutil.copyfileobj(whole, output)
    if format == "openfst" and Path(path).is_file():
        Path(f"{path}.syms").write_bytes(_format_symbol_table(render.symbols.items()))


def _format_records(lattices: Iterator[Lattice], format: str, render: _Renderer, ids: bool) -> Iterator[bytes]:
    """The bytes of each lattice.

    One OpenFst lattice stands alone, for fstcompile; several make a Kaldi text archive.
    """
    first = list(islice(lattices, 2 if format.startswith("openfst") else 0))
    if len(first) == 2 and format == "openfst-binary":
        raise FstmtError("a binary OpenFst file holds one lattice; name a folder with -o")
    for position, lattice in enumerate(chain(first, lattices)):
        key = "_".join(lattice.name.split()) or position
        if len(first) == 2:
            yield f"{key} \n".encode() + render(lattice) + b"\n"
        else:
            yield f"{key}\t".encode() * (ids and format.endswith("plf")) + render(lattice)
