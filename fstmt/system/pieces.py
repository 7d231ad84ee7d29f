"""Cutting blocks of input into smaller ones."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from fstmt.fst.lattice import LatticeBatch
from fstmt.system.inputs import Block


def in_pieces(blocks: Iterable[Block], most: int) -> Iterator[Block]:
    for block in blocks:
        for start in range(0, len(block), most):
            yield part_of(block, start, start + most)


def part_of(block: Block, start: int, stop: int) -> Block:
    if start == 0 and stop >= len(block):
        return block
    return some_of(block, range(len(block))[start:stop]) if isinstance(block, LatticeBatch) else block[start:stop]


def some_of(batch: LatticeBatch, indices: Sequence[int]) -> LatticeBatch:
    names = [batch.names[index] for index in indices]
    factors = [batch.factors[index] for index in indices if batch.factors]
    return replace(batch, graph=batch.graph.take(np.array(indices, np.int64))[0], names=names, factors=factors)
