"""Combining the outputs of several systems, as files of sentences or of lattices."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fstmt.core.errors import FstmtError
from fstmt.core.lines import FilePath, read_lines
from fstmt.core.vocab import FIRST_WORD, Vocab
from fstmt.formats.lattice_builder import ReadOptions
from fstmt.formats.lattices import detect_format, read_lattices
from fstmt.fst.graph import Graph
from fstmt.fst.lattice import LatticeBatch
from fstmt.rescore.system_combination import combine_lattices, combine_sentences
from fstmt.text.processor import TextProcessor, TextSettings

_AT_ONCE = 200
_PLAIN_SHARE = 0.25  # a sentence puts all its weight on one path, where a lattice spreads it


def combine_files(
    paths: Sequence[FilePath],
    weights: Sequence[float] | None = None,
    text: TextProcessor | None = None,
    encoding: str = "utf-8",
) -> list[str]:
    """A line for each input: by lattice MBR if any system has lattices, else by consensus. `text` handles raw text."""
    plain = [detect_format(path) == "text" and not Path(path).is_dir() for path in paths]
    shares = np.where(plain, _PLAIN_SHARE, 1.0) if weights is None else np.array(weights, np.float64)
    if len(shares) != len(paths) or not ((shares > 0) & (shares < 1e9)).all():
        raise FstmtError(f"give a weight above 0 for each of the {len(paths)} systems, or none at all")
    text, vocab = text or TextProcessor(TextSettings(tokenized=True)), _Spellings()
    outputs = [_read(path, is_plain, text, encoding) for path, is_plain in zip(paths, plain, strict=True)]
    _check_alike(paths, [[name for batch in output for name in batch.names] for output in outputs])
    if not any(map(len, outputs[0])):
        return []
    systems, lines = [Graph.concatenate(list(map(vocab.graph_of, output))) for output in outputs], list[str]()
    for start in range(0, systems[0].size, _AT_ONCE):
        parts = [system.take(np.arange(start, min(start + _AT_ONCE, system.size)))[0] for system in systems]
        chosen = (
            combine_sentences(list(map(Graph.labels, parts)), shares) if all(plain) else combine_lattices(parts, shares)
        )
        lines += map(text.restore, vocab.vocab.decode(chosen))
    return lines


class _Spellings:
    """One vocabulary for all systems. Words that differ only in how accents are composed are one, as first seen."""

    def __init__(self) -> None:
        self.vocab, self.first_seen = Vocab(), dict[str, str]()

    def graph_of(self, batch: LatticeBatch) -> Graph:
        words = (self.first_seen.setdefault(unicodedata.normalize("NFC", word), word) for word in batch.vocab.words)
        ids = np.array([*range(FIRST_WORD), *map(self.vocab.add, words)], np.int32)
        return batch.graph._replace(label=ids[batch.graph.label], features=batch.costs()[:, None])


def _read(path: FilePath, is_plain: bool, text: TextProcessor, encoding: str) -> list[LatticeBatch]:
    if is_plain:
        return [LatticeBatch.from_sentences(list(map(text.target_tokens, read_lines(path, encoding))))]
    return list(read_lattices(path, "auto", ReadOptions(encoding=encoding)))


def _check_alike(paths: Sequence[FilePath], names: list[list[str]]) -> None:
    """A folder is read in the order of its names, so lattices named by utterance match only others so named."""
    keys = [[int(name) if name.isdecimal() else name or place for place, name in enumerate(each)] for each in names]
    for path, found in zip(paths, keys, strict=True):
        if len(found) != len(keys[0]):
            raise FstmtError(
                f"{paths[0]} has {len(keys[0]):,} translations but {path} has {len(found):,}; they must match"
            )
        for ours, theirs in zip(keys[0], found, strict=True):
            if ours != theirs:
                raise FstmtError(f"{paths[0]} has {ours} where {path} has {theirs}; write all lattices without --ids")
