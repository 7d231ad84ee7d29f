"""A memory's pairs as they were typed, and exact look-up."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from fstmt.core.invariants import check_lengths
from fstmt.formats.pair_reader import MemoryEntry
from fstmt.text.messages import NOT_PLURAL


@dataclass(frozen=True)
class Entries:
    """The fields of `MemoryEntry`s, as columns. Of two entries that fit a text equally well, the later one holds."""

    sources: list[str] = field(default_factory=list)
    targets: list[str] = field(default_factory=list)
    contexts: list[str] = field(default_factory=list)
    numbers: list[int] = field(default_factory=list)

    def check_invariants(self) -> None:
        check_lengths(len(self), targets=self.targets, contexts=self.contexts, numbers=self.numbers)

    def __len__(self) -> int:
        return len(self.sources)

    def spliced(self, kept: int, added: Iterable[MemoryEntry]) -> "Entries":
        """The first `kept` entries, and then those of `added` that have a source."""
        new = [entry for entry in added if entry.source.strip()]
        return Entries(
            self.sources[:kept] + [entry.source for entry in new],
            self.targets[:kept] + [entry.target for entry in new],
            self.contexts[:kept] + [entry.context for entry in new],
            self.numbers[:kept] + [entry.number for entry in new],
        )

    def look_up(self, text: str, context: str | None = None, number: int = NOT_PLURAL) -> tuple[int, bool] | None:
        """The best entry whose source equals the text but for spacing and Unicode normalisation, if there is one.

        Also whether it is certain, which it is not if it was stored for another context, or is no plural form.
        A plain line has no `context`, so any will do; that of a message without a msgctxt is "".
        """
        rows = self._rows_by_source.get(normalise(text))
        if rows is None or not (rows := [row for row in rows if self.suits_number(row, number)]):
            return None
        contexts, numbers = self.contexts, self.numbers

        def rank(row: int) -> tuple[bool, ...]:
            is_same = numbers[row] == number, contexts[row] == context
            return (
                is_same[0] and number != NOT_PLURAL,
                is_same[1] and bool(context),
                self.sources[row] == text,
                is_same[0],
                not contexts[row],
            )

        row = max(reversed(rows), key=rank)
        return row, number in (NOT_PLURAL, numbers[row]) and (context is None or contexts[row] in ("", context))

    def suits_number(self, row: int, number: int) -> bool:
        """False if the entry is another plural form than the one that is wanted."""
        return NOT_PLURAL in (number, self.numbers[row]) or number == self.numbers[row]

    @cached_property
    def _rows_by_source(self) -> dict[str, list[int]]:
        rows: dict[str, list[int]] = {}
        for row, key in enumerate(map(normalise, self.sources)):
            rows.setdefault(key, []).append(row)
        return rows


def normalise(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(text.split()))
