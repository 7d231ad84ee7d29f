"""Whatever a user translates, as blocks of lines or of lattices."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count, groupby, islice
from typing import Any

from fstmt.cascade.results import Options
from fstmt.cascade.source import Block, NumberedLines
from fstmt.core.errors import FstmtError
from fstmt.core.lines import FilePath
from fstmt.core.wording import format_count
from fstmt.fst.lattice import Lattice, LatticeBatch
from fstmt.system.input_types import check_collection, check_item, is_pynini

# A line of text, a Lattice, a pynini FST, or a recogniser's hypotheses as pairs of text and log probability.
Translatable = Any

BLOCK_SIZE = 500
_BATCH_SIZE = 100_000  # arcs


def is_single(given: Any) -> bool:
    """Whether this is one thing to translate, rather than a collection of them."""
    if isinstance(given, str | Lattice) or is_pynini(given):
        return True
    first = given[0] if isinstance(given, Sequence) and given else None
    return isinstance(first, tuple | list) and len(first) == 2 and not isinstance(first[1], str | tuple | list)


def make_blocks(items: Iterable[Translatable]) -> Iterator[Block]:
    """The items in order, in blocks that are each of one kind. Their lines are numbered from 1."""
    return number_lines(_group_items(items))


def number_lines(blocks: Iterable[Block], file: FilePath | None = None) -> Iterator[Block]:
    """The blocks of one input, with each block of lines knowing its place there."""
    done, name = 0, "standard input" if file == "-" else file
    for block in blocks:
        yield block if isinstance(block, LatticeBatch) else NumberedLines(block, done + 1, name)
        done += len(block)


def pair_with_options(blocks: Iterable[Block], options: Options) -> Iterator[tuple[Block, Options]]:
    """Each block with its own part of a list of constraints, which must be as long as all the blocks together."""
    given, done = options.constraints, 0
    if not isinstance(given, Sequence):
        yield from ((block, options) for block in blocks)
        return
    listed = f"there are constraints for {format_count(len(given), 'input')}"
    for block in blocks:
        if done + len(block) > len(given):
            raise FstmtError(f"{listed}, but there are more inputs than that")
        yield block, replace(options, constraints=given[done : done + len(block)])
        done += len(block)
    if done < len(given):
        raise FstmtError(f"{listed}, but only {format_count(done, 'input')} came")


def split_blocks(blocks: Iterable[Block], most: int) -> Iterator[Block]:
    """The same inputs in blocks of at most `most`."""
    for block in blocks:
        for start in range(0, len(block), most):
            if len(block) <= most:
                yield block
            else:
                rows = slice(start, start + most)
                yield block.take(range(len(block))[rows])[0] if isinstance(block, LatticeBatch) else block[rows]


def _group_items(items: Iterable[Translatable]) -> Iterator[Block]:
    check_collection(items)
    checked = [items] if isinstance(items, LatticeBatch) else map(check_item, items, count())
    for is_text, run in groupby(checked, lambda item: isinstance(item, str)):
        if is_text:
            yield from iter(lambda run=run: list(islice(run, BLOCK_SIZE)), [])  # type: ignore[misc]  # noqa: B031
        else:
            yield from join_batches(map(_as_lattices, run))


def join_batches(batches: Iterable[LatticeBatch]) -> Iterator[LatticeBatch]:
    """Join neighbouring batches that have the same features, as each batch has a fixed cost."""
    held: list[LatticeBatch] = []
    size = 0
    for batch in batches:
        if held and (size > _BATCH_SIZE or list(batch.weights.items()) != list(held[0].weights.items())):
            yield LatticeBatch.concatenate(held)
            held, size = [], 0
        held.append(batch)
        size += len(batch.graph.label) + _BATCH_SIZE // BLOCK_SIZE
    if held:
        yield LatticeBatch.concatenate(held)


def _as_lattices(item: Translatable) -> LatticeBatch:
    if isinstance(item, LatticeBatch):
        return item
    if isinstance(item, Sequence):
        item = Lattice.from_hypotheses(item)
    return (item if isinstance(item, Lattice) else Lattice.from_pynini(item)).as_batch()
