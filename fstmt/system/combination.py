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

_AT_ONCE = 200  # inputs
_PLAIN_SHARE = 0.25  # the default weight of a file of sentences, whose one path would outvote a lattice's many


def combine_files(
    paths: Sequence[FilePath],
    weights: Sequence[float] | None = None,
    text: TextProcessor | None = None,
    encoding: str = "utf-8",
) -> list[str]:
    """A combined translation of each input: by lattice MBR if any file has lattices, else by consensus decoding.

    `text` tokenises and restores raw text. Without it, the files are taken to be tokenised.
    """
    plain = [detect_format(path) == "text" and not Path(path).is_dir() for path in paths]
    shares = np.where(plain, _PLAIN_SHARE, 1.0) if weights is None else np.array(weights, np.float64)
    if len(shares) != len(paths) or not ((shares > 0) & (shares < 1e9)).all():
        raise FstmtError(f"give a weight above 0 for each of the {len(paths)} systems, or none at all")
    text = text or TextProcessor(TextSettings(tokenized=True))
    outputs = [_read_output(path, is_plain, text, encoding) for path, is_plain in zip(paths, plain, strict=True)]
    _check_same_inputs(paths, [[name for batch in output for name in batch.names] for output in outputs])
    if not any(map(len, outputs[0])):
        return []
    systems, vocab = _unify_vocabularies(outputs)
    lines: list[str] = []
    for start in range(0, systems[0].size, _AT_ONCE):
        parts = [system.take(np.arange(start, min(start + _AT_ONCE, system.size)))[0] for system in systems]
        if all(plain):
            chosen = combine_sentences(list(map(Graph.labels, parts)), shares)
        else:
            chosen = combine_lattices(parts, shares)
        lines += map(text.restore, vocab.decode(chosen))
    return lines


def _unify_vocabularies(outputs: list[list[LatticeBatch]]) -> tuple[list[Graph], Vocab]:
    """Each system's lattices as one graph of total costs, over one vocabulary. Words that are equal in NFC are one."""
    vocab, first_seen = Vocab(), dict[str, str]()

    def relabel(batch: LatticeBatch) -> Graph:
        words = (first_seen.setdefault(unicodedata.normalize("NFC", word), word) for word in batch.vocab.words)
        ids = np.array([*range(FIRST_WORD), *map(vocab.add, words)], np.int32)
        return batch.graph._replace(label=ids[batch.graph.label], features=batch.costs()[:, None])

    return [Graph.concatenate(list(map(relabel, output))) for output in outputs], vocab


def _read_output(path: FilePath, is_plain: bool, text: TextProcessor, encoding: str) -> list[LatticeBatch]:
    if is_plain:
        return [LatticeBatch.from_sentences(list(map(text.target_tokens, read_lines(path, encoding))))]
    return list(read_lattices(path, "auto", ReadOptions(encoding=encoding)))


def _check_same_inputs(paths: Sequence[FilePath], names: list[list[str]]) -> None:
    """Refuse outputs that differ in their number of lattices, or in their names. An unnamed one has its index."""
    keys = [[int(name) if name.isdecimal() else name or place for place, name in enumerate(each)] for each in names]
    for path, found in zip(paths, keys, strict=True):
        if len(found) != len(keys[0]):
            raise FstmtError(
                f"{paths[0]} has {len(keys[0]):,} translations but {path} has {len(found):,}; they must match"
            )
        for ours, theirs in zip(keys[0], found, strict=True):
            if ours != theirs:
                raise FstmtError(f"{paths[0]} has {ours} where {path} has {theirs}; write all lattices without --ids")
