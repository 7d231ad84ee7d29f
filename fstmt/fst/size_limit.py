"""The limit on the size of a composition."""

from fstmt.core.errors import FstmtError

MAX_ARCS = 10_000_000


class TooLargeError(FstmtError):
    """A composition would take too much time or memory. Fewer inputs at once may still fit."""


def check_size(arcs: int) -> None:
    if arcs > MAX_ARCS:
        raise TooLargeError(f"the search would need more than {MAX_ARCS:,} arcs")
