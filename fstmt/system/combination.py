"""Combining the outputs of several systems, as files of sentences or of lattices."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fstmt.core.errors import FstmtError
from fstmt.core.lines import FilePath, read_blocks
from fstmt.core.spool import Spool
from fstmt.core.vocab import FIRST_WORD, Vocab
from fstmt.formats.lattice_builder import ReadOptions
from fstmt.formats.lattices import detect_format, read_lattices
from fstmt.fst.graph import Graph
from fstmt.fst.lattice import LatticeBatch
from fstmt.rescore.system_combination import combine_lattices, combine_sentences
from fstmt.text.processor import TextProcessor, TextSettings

_AT_ONCE = 200  # inputs
_PLAIN_SHARE = 0.25  # the default weight of a file of sentences, whose one path would outvote a lattice's many


class _Part(NamedTuple):
    """Some of one system's lattices, with total costs, over the vocabulary that all the systems share."""

    graph: Graph
    names: Sequence[str]


def combine_files(
    paths: Sequence[FilePath],
    weights: Sequence[float] | None = None,
    text: TextProcessor | None = None,
    encoding: str = "utf-8",
) -> Iterator[list[str]]:
    """A combined translation of each input, in blocks: by lattice MBR if any file has lattices, else by consensus.

    `text` tokenises and restores raw text. Without it, the files are taken to be tokenised.
    """
    plain = [detect_format(path) == "text" and not Path(path).is_dir() for path in paths]
    shares = np.where(plain, _PLAIN_SHARE, 1.0) if weights is None else np.array(weights, np.float64)
    if len(shares) != len(paths) or not ((shares > 0) & (shares < 1e9)).all():
        raise FstmtError(f"give a weight above 0 for each of the {len(paths)} systems, or none at all")
    text = text or TextProcessor(TextSettings(tokenized=True))
    vocab, first_seen = Vocab(), dict[str, str]()

    def relabel(batch: LatticeBatch) -> _Part:
        """Words that are equal in NFC are one."""
        words = (first_seen.setdefault(unicodedata.normalize("NFC", word), word) for word in batch.vocab.words)
        ids = np.array([*range(FIRST_WORD), *map(vocab.add, words)], np.int32)
        return _Part(batch.graph._replace(label=ids[batch.graph.label], features=batch.costs()[:, None]), batch.names)

    read = partial(_read_output, text=text, encoding=encoding)
    outputs = [Spool(map(relabel, batches)) for batches in map(read, paths, plain)]
    _check_same_inputs(paths, outputs)
    for parts in zip(*map(_split_evenly, outputs), strict=True):
        if all(plain):
            chosen = combine_sentences(list(map(Graph.labels, parts)), shares)
        else:
            chosen = combine_lattices(parts, shares)
        yield list(map(text.restore, vocab.decode(chosen)))


def _read_output(path: FilePath, is_plain: bool, text: TextProcessor, encoding: str) -> Iterator[LatticeBatch]:
    if is_plain:
        return (LatticeBatch.from_sentences([*map(text.target_tokens, lines)]) for lines in read_blocks(path, encoding))
    return read_lattices(path, "auto", ReadOptions(encoding=encoding))


def _split_evenly(output: Iterable[_Part]) -> Iterator[Graph]:
    """One system's lattices, `_AT_ONCE` at a time."""
    held: list[Graph] = []
    room = _AT_ONCE
    for graph, _ in output:
        for rows in np.split(np.arange(graph.size), range(room, graph.size, _AT_ONCE)):
            held.append(graph.take(rows)[0])
            if not (room := room - len(rows)):
                yield Graph.concatenate(held)
                held, room = [], _AT_ONCE
    if room < _AT_ONCE:
        yield Graph.concatenate(held)


def _list_keys(output: Iterable[_Part]) -> Iterator[int | str]:
    names = (name for part in output for name in part.names)
    return (int(name) if name.isdecimal() else name or place for place, name in enumerate(names))


def _check_same_inputs(paths: Sequence[FilePath], outputs: list[Spool[_Part]]) -> None:
    """Refuse outputs that differ in their number of lattices, or in their names. An unnamed one has its index."""
    expected, *counts = (sum(part.graph.size for part in output) for output in outputs)
    for path, output, count in zip(paths[1:], outputs[1:], counts, strict=True):
        if count != expected:
            raise FstmtError(f"{paths[0]} has {expected:,} translations but {path} has {count:,}; they must match")
        for ours, theirs in zip(_list_keys(outputs[0]), _list_keys(output), strict=True):
            if ours != theirs:
                raise FstmtError(f"{paths[0]} has {ours} where {path} has {theirs}; write all lattices without --ids")
