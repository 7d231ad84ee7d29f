"""Cutting blocks of input into smaller ones."""

from collections.abc import Iterable, Iterator

from fstmt.fst.lattice import LatticeBatch
from fstmt.system.inputs import Block


def in_pieces(blocks: Iterable[Block], most: int) -> Iterator[Block]:
    for block in blocks:
        for start in range(0, len(block), most):
            yield block if len(block) <= most else part_of(block, start, min(start + most, len(block)))


def part_of(block: Block, start: int, stop: int) -> Block:
    from fstmt.system.answers.lists import some_of

    return some_of(block, start, stop) if isinstance(block, LatticeBatch) else block[start:stop]
