"""A trained system: load, save, translate."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar, overload

from fstmt.core import storage
from fstmt.core.errors import FstmtError
from fstmt.core.parallel import parallel_map
from fstmt.fst.lattice import Lattice
from fstmt.search.decoder import SearchSettings
from fstmt.system.inputs import Batch, Block, Translatable, blocks_of, is_single, tokenise
from fstmt.system.model import Model
from fstmt.system.results import Results
from fstmt.system.source import prepare

Output = TypeVar("Output")
log = logging.getLogger(__name__)


def load(path: str | Path) -> "System":
    """Open a model folder. Its arrays are memory-mapped, and shared by all threads."""
    return System(storage.load(Model, Path(path)))


class System:
    def __init__(self, model: Model) -> None:
        self.model = model
        self._warned = False

    def save(self, path: str | Path) -> None:
        storage.save(self.model, Path(path))

    @property
    def weights(self) -> dict[str, float]:
        return dict(self.model.weights)

    def with_weights(self, weights: Mapping[str, float]) -> "System":
        """A system like this one, with some of its weights changed."""
        if strangers := weights.keys() - self.model.weights.keys():
            raise FstmtError(f"there is no feature {min(strangers)}; there are {', '.join(self.model.weights)}")
        return System(replace(self.model, weights=self.model.weights | dict(weights)))

    def with_search(self, beam: float | None = None, expansions: int | None = None) -> "System":
        """A system like this one that searches more widely, or more narrowly and faster."""
        old = self.model.search
        return System(replace(self.model, search=SearchSettings(beam or old.beam, expansions or old.expansions)))

    @overload
    def translate(self, source: str | Lattice, threads: int | None = None) -> str: ...
    @overload
    def translate(self, source: Iterable[str | Lattice], threads: int | None = None) -> list[str]: ...
    @overload
    def translate(self, source: Any, threads: int | None = None) -> Any: ...
    def translate(self, source: Any, threads: int | None = None) -> Any:
        """Translate a sentence, a Lattice, a pynini FST or a list of (text, log probability); or many of them."""
        return self._for_each(self.best, source, threads)

    def best(self, block: Block) -> list[str]:
        """The translation of each line or lattice of a block. Any number of threads may call this at once."""
        batch, results = self.search(block)
        return list(map(self.model.text.restore, results.sentences(), batch.lines))

    def search(self, block: Block, lattice_beam: float = 0.0) -> tuple[Batch, Results]:
        batch = tokenise(self.model, block)
        source = prepare(self.model, batch.tokens)
        self._warn_of_unseen_letters(source.new_words)
        return batch, Results.of(self.model, source, lattice_beam)

    def _for_each(self, work: Callable[[Block], Sequence[Output]], source: Translatable, threads: int | None) -> Any:
        if is_single(source):
            return work(next(blocks_of([source])))[0]
        outputs: Iterator[Sequence[Output]] = parallel_map(work, blocks_of(source), threads)
        return list(chain.from_iterable(outputs))

    @cached_property
    def _alphabet(self) -> set[str]:
        return set("".join(self.model.source_vocab.words))

    def _warn_of_unseen_letters(self, copied: list[str]) -> None:
        if (
            copied
            and not self._warned
            and (unseen := sorted(filter(str.isalpha, set("".join(copied)) - self._alphabet)))
        ):
            self._warned = True
            log.warning(
                "the model has never seen %s; words with such letters are copied as they are", " ".join(unseen[:40])
            )
