"""Logging the warnings that results carry, each with its input's place."""

import logging
from collections.abc import Sequence

from fstmt.cascade.results import Result
from fstmt.cascade.source import Block, NumberedLines
from fstmt.fst.lattice import LatticeBatch
from fstmt.text.messages import Message

log = logging.getLogger(__name__)


class WarningLog:
    """Logs every warning, but only the first about unseen letters or foreign trees, of which there may be thousands."""

    def __init__(self) -> None:
        self._kinds_told: set[str] = set()
        self.rejected = 0  # how many inputs were left blank
        self.withheld = 0  # and how many for their low quality

    def report(self, block: Block, results: Sequence[Result]) -> None:
        """Log the warnings of a block's results."""
        for index, result in enumerate(results):
            self.withheld += result.is_withheld
            if result.warnings:
                self.report_one(_describe_place(block, index), result)

    def report_one(self, place: str, result: Result) -> None:
        """Log the warnings of one result."""
        self.rejected += result.is_rejected
        for notice in result.warnings:
            if notice.kind not in ("unseen-letters", "foreign-tree"):
                log.warning("%s: %s", place, notice.message)
            elif notice.kind not in self._kinds_told:
                self._kinds_told.add(notice.kind)
                log.warning("%s", notice.message)


def _describe_place(block: Block, index: int) -> str:
    if isinstance(block, LatticeBatch):
        return block.names[index] or "a lattice"
    if isinstance(line := block[index], Message) and line.place:
        return line.place
    lines = block if isinstance(block, NumberedLines) else NumberedLines(block)
    return f"{lines.file}, " * bool(lines.file) + f"line {lines.first + index}"
