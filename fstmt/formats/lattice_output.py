"""Writing lattices: to one file, to standard output, or to a folder with a file for each."""

import re
import shutil
import tempfile
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import chain, groupby, islice
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import numpy as np
import xxhash

from fstmt.core.arrays import Array
from fstmt.core.errors import FstmtError
from fstmt.core.lines import FilePath, open_binary
from fstmt.core.vocab import EPSILON, FIRST_WORD
from fstmt.formats.drafts import is_id
from fstmt.formats.nonwords import protected
from fstmt.formats.plf import quoted
from fstmt.fst.binary import encode
from fstmt.fst.lattice import Lattice, LatticeBatch
from fstmt.fst.openfst import lattice_acceptor
from fstmt.fst.paths import backward_costs

SYMBOLS_FILE = "words.syms"
_LONGEST_NAME = 150  # bytes
_UNSAFE = re.compile(r"^[.\-]|^(?=(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)).|[^\w.\-+=,@]", re.IGNORECASE)

_Arc = tuple[int, int, str, str]
Symbols = dict[str, int]  # the tokens that OpenFst output has used so far, and their labels


def _arcs(lattice: Lattice, epsilon: str, costs: Array | None = None) -> list[_Arc]:
    """Source, next state, token and cost, as it is written."""
    graph, labels = lattice.graph, lattice.graph.label.tolist()
    spellings = lattice.vocab.spellings
    tokens = {label: protected(spellings[label]) if label >= FIRST_WORD else spellings[label] for label in set(labels)}
    tokens[EPSILON] = epsilon
    costs = lattice.costs() if costs is None else costs
    columns = graph.sources().tolist(), graph.next_state.tolist(), map(tokens.__getitem__, labels), _numbers(costs)
    return list(zip(*columns, strict=True))


def _numbers(values: Array) -> list[str]:
    return ("%.8g " * len(values) % tuple((values + 0.0).tolist())).split()  # adding zero turns -0 into 0


@lru_cache(maxsize=1 << 16)
def _slf_escaped(text: str) -> str:
    text = re.sub(r"""\\|^['"]|(?<==)['"]""", r"\\\g<0>", text)
    return re.sub(r"[\0- ]", lambda found: f"\\{ord(found[0]):03o}", text)


def _slf(lattice: Lattice, symbols: Symbols) -> str:
    """Acoustic scores stay apart, as a=. All other features go into l=, with their weights applied."""
    graph, weights = lattice.graph, lattice.weights
    header = ["VERSION=1.0", *[f"UTTERANCE={_slf_escaped(lattice.name)}"] * bool(lattice.name)]
    acoustics, scale = [""] * len(graph.label), weights.get("acoustic", 0)
    if scale > 0:
        header.append(f"lmscale={1 / scale:.8g}")
        acoustics = [f"\ta={score}" for score in _numbers(-graph.features[:, list(weights).index("acoustic")])]
        lattice = replace(lattice, weights=weights | {"acoustic": 0.0})
    header += ["start=0", f"end={graph.states - 1}", f"N={graph.states}\tL={len(graph.label)}"]
    links = (
        f"J={index}\tS={source}\tE={target}\tW={_slf_escaped(token)}{acoustics[index]}\tl={score}"
        for index, (source, target, token, score) in enumerate(_arcs(lattice, "!NULL", -lattice.costs()))
    )
    return "\n".join([*header, *(f"I={state}" for state in range(graph.states)), *links, ""])


def _plf_line(arcs: list[_Arc]) -> str:
    nodes = (
        "".join(f"({quoted(token)},{score},{target - source})," for source, target, token, score in leaving)
        for _, leaving in groupby(arcs, lambda arc: arc[0])
    )
    return "(" + "".join(f"({node})," for node in nodes) + ")\n"


def _plf(lattice: Lattice, symbols: Symbols) -> str:
    scores, final = -lattice.costs().astype(np.float64), lattice.graph.states - 1
    # Logs that are nowhere negative would be taken for probabilities; a last epsilon makes one so.
    if scores.max(initial=0) > 0 and scores.min() > -0.01:
        scores[: lattice.graph.first_arc[1]] += 1
        return _plf_line([*_arcs(lattice, "*EPS*", scores), (final, final + 1, "*EPS*", "-1")])
    return _plf_line(_arcs(lattice, "*EPS*", scores))


def _local_probabilities(lattice: Lattice) -> Array:
    """Probabilities that sum to 1 at each state, and multiply to each path's posterior."""
    graph, costs = lattice.graph, lattice.costs()
    onward = backward_costs(graph, costs, summed=True)
    return np.exp(np.minimum(onward[graph.sources()] - costs - onward[graph.next_state], 0))


def _moses_plf(lattice: Lattice, symbols: Symbols) -> str:
    return _plf_line(_arcs(lattice, "*EPS*", _local_probabilities(lattice)))


def _bins(lattice: Lattice, epsilon: str) -> list[str]:
    bins = groupby(_arcs(lattice, epsilon, _local_probabilities(lattice)), lambda arc: arc[0])
    return [" ".join(f"{token} {share}" for _, _, token, share in arcs) for _, arcs in bins]


def _moses_network(lattice: Lattice, symbols: Symbols) -> str:
    return "\n".join(_bins(lattice, "*EPS*") or ["*EPS* 1"]) + "\n\n"


def _mesh(lattice: Lattice, symbols: Symbols) -> str:
    bins = [f"align {index} {words}" for index, words in enumerate(_bins(lattice, "*DELETE*"))]
    name = [f"name {' '.join(lattice.name.split())}"] * bool(lattice.name)
    return "\n".join([*name, f"numaligns {len(bins)}", "posterior 1", *bins, ""])


def _openfst_text(lattice: Lattice, symbols: Symbols) -> str:
    arcs, final = _arcs(lattice, "<eps>"), lattice.graph.states - 1
    # Where every word is a numeral, a last epsilon shows that they are words and not labels.
    if all(is_id(token) for _, _, token, _ in arcs):
        arcs, final = [*arcs, (final, final + 1, "<eps>", "0")], final + 1
    for _, _, token, _ in arcs:
        symbols.setdefault(token, len(symbols))
    lines = (f"{source}\t{target}\t{token}\t{token}\t{cost}\n" for source, target, token, cost in arcs)
    return "".join(lines) + f"{final}\n"


def _openfst_binary(lattice: Lattice, symbols: Symbols) -> bytes:
    tokens = [token for _, _, token, _ in _arcs(lattice, "<eps>")]
    label = np.array([symbols.setdefault(token, len(symbols)) for token in tokens], np.int32)
    own = {symbols[token]: token for token in ["<eps>", *tokens]}
    return encode(lattice_acceptor(lattice, own)._replace(label=label))


def _as_networks(batch: LatticeBatch) -> Iterator[Lattice]:
    """A lattice that is a chain of bins already stays as it is."""
    for lattice, network in zip(batch, batch.confusion_network(), strict=True):
        yield lattice if (lattice.graph.next_state == lattice.graph.sources() + 1).all() else network


class _Writer(NamedTuple):
    suffix: str
    render: Callable[[Lattice, Symbols], str | bytes]
    lattices_of: Callable[[LatticeBatch], Iterator[Lattice]] = LatticeBatch.__iter__


WRITERS = {
    "slf": _Writer(".slf", _slf),
    "plf": _Writer(".plf", _plf),
    "moses-plf": _Writer(".plf", _moses_plf),
    "cn": _Writer(".cn", _moses_network, _as_networks),
    "mesh": _Writer(".mesh", _mesh, _as_networks),
    "openfst": _Writer(".fst.txt", _openfst_text),
    "openfst-binary": _Writer(".fst", _openfst_binary),
}


def output_format(path: FilePath) -> str | None:
    """The format that a file's name asks for."""
    name = re.sub(r"\.(gz|xz|bz2)$", "", str(path).lower())
    return next((format for format, writer in WRITERS.items() if name.endswith(writer.suffix)), None)


class _Renderer:
    def __init__(self, format: str) -> None:
        if format not in WRITERS:
            raise FstmtError(f"lattices cannot be written as {format!r}; choose from {', '.join(WRITERS)}")
        self.writer, self.symbols = WRITERS[format], {"<eps>": EPSILON}

    def __call__(self, lattice: Lattice) -> bytes:
        rendered = self.writer.render(lattice, self.symbols)
        return rendered.encode() if isinstance(rendered, str) else rendered


def _symbol_lines(symbols: Iterable[tuple[str, int]]) -> bytes:
    return "".join(f"{token}\t{label}\n" for token, label in symbols).encode()


class FileNames:
    """Utterance ids as file names that stay inside a folder and differ from each other, even ignoring case."""

    def __init__(self) -> None:
        self.uses: dict[str, int] = {}
        self.count = 0

    def next(self, name: str) -> str:
        escaped = _UNSAFE.sub(lambda found: "".join(f"%{byte:02X}" for byte in found[0].encode()), name)
        stem = escaped or f"{self.count:06}"
        if len(stem.encode()) > _LONGEST_NAME:
            stem = quote(stem, "%")[:_LONGEST_NAME] + xxhash.xxh3_64_hexdigest(stem.encode())
        key = unicodedata.normalize("NFKD", stem).casefold()
        self.count, self.uses[key] = self.count + 1, self.uses.get(key, 0) + 1
        return stem if self.uses[key] == 1 else f"{stem}~{self.uses[key]}"


class LatticeFolder:
    """A file for each lattice, named by its id or else its position. OpenFst files share the table words.syms."""

    def __init__(self, path: FilePath, format: str = "slf") -> None:
        self.path, self.render, self.names, self.symbols_written = Path(path), _Renderer(format), FileNames(), 0
        self.path.mkdir(parents=True, exist_ok=True)
        self.has_symbols = format.startswith("openfst")

    def write(self, batch: LatticeBatch) -> None:
        for lattice in self.render.writer.lattices_of(batch):
            (self.path / (self.names.next(lattice.name) + self.render.writer.suffix)).write_bytes(self.render(lattice))
        if self.has_symbols:
            with (self.path / SYMBOLS_FILE).open("ab" if self.symbols_written else "wb") as table:
                table.write(_symbol_lines(islice(self.render.symbols.items(), self.symbols_written, None)))
            self.symbols_written = len(self.render.symbols)


def write_lattices(batches: Iterable[LatticeBatch], path: FilePath, format: str, ids: bool = False) -> None:
    """All lattices in one file ("-": standard output). OpenFst text gets its symbols in `path`.syms.

    PLF has no place for utterance ids; with `ids`, they start its lines.
    """
    render = _Renderer(format)
    records = _records(chain.from_iterable(map(render.writer.lattices_of, batches)), format, render, ids)
    if str(path) == "-":
        with open_binary(path, "wb") as output:
            for record in records:
                output.write(record)
                output.flush()
        return
    # Nothing is overwritten until all the input has been read and found sound.
    with tempfile.TemporaryFile() as whole:
        whole.writelines(records)
        whole.seek(0)
        with open_binary(path, "wb") as output:
            shutil.copyfileobj(whole, output)
    if format == "openfst" and Path(path).is_file():
        Path(f"{path}.syms").write_bytes(_symbol_lines(render.symbols.items()))


def _records(lattices: Iterator[Lattice], format: str, render: _Renderer, ids: bool) -> Iterator[bytes]:
    """One OpenFst lattice stands alone, as fstcompile wants it; several make a Kaldi-style text archive."""
    first = list(islice(lattices, 2 if format.startswith("openfst") else 0))
    if len(first) == 2 and format == "openfst-binary":
        raise FstmtError("a binary OpenFst file holds one lattice; name a folder with -o")
    for position, lattice in enumerate(chain(first, lattices)):
        key = "_".join(lattice.name.split()) or position
        if len(first) == 2:
            yield f"{key} \n".encode() + render(lattice) + b"\n"
        else:
            yield f"{key}\t".encode() * (ids and format.endswith("plf")) + render(lattice)
