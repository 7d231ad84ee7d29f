"""The stack of a shift-reduce parser for ITG orders (Feng et al. 2010), as two bit masks over the window.

A block is a run of translated words that one binary tree covers. An order has a tree if and only if each word is
reached from the top block without passing another. Blocks on one side of the top are stacked from the outside in, so
one bit for each block gives the whole stack. The words before the window count as a block too.
"""

from typing import NamedTuple

from fstmt.core.jit import inline


class BlockStack(NamedTuple):
    """Bit i is about the block that begins i words after the first untranslated word."""

    starts: int
    rests_left: int  # whether the block below it in the stack lies to its left


@inline
def can_shift(stack: BlockStack, last: int, offset: int) -> bool:
    """Whether the untranslated word at `offset` may follow the one at `last`."""
    passed = stack.starts & (2 << max(last, offset)) - (2 << max(min(last, offset), 0))
    return passed == 0 if last < offset else passed & passed - 1 == 0  # going left passes the top block's own start


@inline
def shift_and_reduce(stack: BlockStack, covered: int, last: int, offset: int) -> BlockStack:
    """Push the word at `offset`, which `covered` includes, and merge the top two blocks for as long as they touch."""
    starts, rests_left = stack.starts, stack.rests_left
    start, end, is_left = offset, offset + 1, last < offset
    while covered << 1 >> start & 1 if is_left else covered >> end & 1:
        lower = start - 1 if is_left else end
        while not starts >> lower & 1:
            lower -= 1
        start, is_left = min(start, lower), rests_left >> lower & 1 == 1
        starts, rests_left = starts & ~(1 << lower), rests_left & ~(1 << lower)
        while covered >> end & 1 and not starts >> end & 1:
            end += 1
    return BlockStack(starts | 1 << start, rests_left | is_left << start)
