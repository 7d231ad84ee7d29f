"""Reference transcripts, and the oracle and best-path word errors of lattices against them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fstmt.core.errors import FstmtError, InputError
from fstmt.core.lines import FilePath, read_lines, split_tokens
from fstmt.core.vocab import Vocab
from fstmt.core.wording import format_count
from fstmt.formats.nonwords import token_to_word
from fstmt.fst.build import LatticeError
from fstmt.fst.graph import Graph
from fstmt.fst.lattice import LatticeBatch
from fstmt.fst.oracle import oracle
from fstmt.fst.paths import best_paths, path_labels


class Transcripts:
    """A file of references: a line for each lattice in order or, as in Kaldi's `text`, lines that start with ids."""

    def __init__(self, path: FilePath, encoding: str = "utf-8") -> None:
        self.path, self.lines, self.done = path, list(map(split_tokens, read_lines(path, encoding))), 0
        self.by_id = {words[0]: words[1:] for words in self.lines if words}

    def get_references(self, names: Sequence[str]) -> list[list[str]]:
        """The references for the next lattices, given their ids. The first call decides whether the file has ids."""
        if not self.done and (names[0] not in self.by_id or len(self.by_id) < sum(map(bool, self.lines))):
            self.by_id = {}
        self.done += len(names)
        if not self.by_id and self.done > len(self.lines):
            lines = format_count(len(self.lines), "line")
            raise InputError(self.path, None, f"it has {lines}, but there are more lattices")
        for name in (name for name in names if self.by_id and name not in self.by_id):
            raise InputError(self.path, None, f"there is no line for utterance {name}")
        return [self.by_id[name] for name in names] if self.by_id else self.lines[self.done - len(names) : self.done]

    def check_all_used(self) -> None:
        """Raise InputError if a file without ids has more lines than there were lattices."""
        if not self.by_id and any(self.lines[self.done :]):
            lattices = "is 1 lattice" if self.done == 1 else f"are {self.done:,} lattices"
            raise InputError(self.path, None, f"it has {format_count(len(self.lines), 'line')}, but there {lattices}")


@dataclass
class ErrorCount:
    """Running totals of word errors. Case is ignored, as are references' non-words that the lattices lack."""

    words: int = 0
    oracle: int = 0
    best_path: int = 0

    def add(self, batch: LatticeBatch, references: list[list[str]]) -> list[list[str]]:
        """Count a batch, and return its oracle sentences."""
        spellings = [word.casefold() for word in batch.vocab.words]
        folded = Vocab(spellings)
        label = np.append(Vocab().ids_in(folded), folded.lookup(spellings))[batch.graph.label]
        cleaned = ([word if word in batch.vocab else token_to_word(word) for word in words] for words in references)
        reference_ids = folded.encode([[word.casefold() for word in words if word] for words in cleaned])
        graph, costs = batch.graph._replace(label=label), batch.costs()
        try:
            paths, errors = oracle(graph, costs, reference_ids)
        except LatticeError as error:
            raise FstmtError(f"utterance {batch.names[error.index] or 'without an id'}: {error}") from None
        best = Graph.from_sentences(path_labels(graph, best_paths(graph, costs)))
        self.words += len(reference_ids.values)
        self.oracle += int(errors.sum())
        self.best_path += int(oracle(best, np.zeros(len(best.label)), reference_ids)[1].sum())
        return batch.vocab.decode(path_labels(batch.graph, paths))

    def __str__(self) -> str:
        oracle, best = (f"{errors / max(self.words, 1):.2%} ({errors:,})" for errors in (self.oracle, self.best_path))
        return f"Word errors in {format_count(self.words, 'word')}: oracle {oracle}, best path {best}"
