"""Symbol tables, for the formats that number their words."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from fstmt.core.errors import InputError
from fstmt.core.lines import FilePath, read_lines, split_tokens
from fstmt.formats.lattice_builder import Location, ReadOptions, is_id
from fstmt.formats.nonwords import NO_WORD


def read_symbols(path: FilePath, encoding: str = "utf-8") -> dict[int, str]:
    """Lines of `word number`. A table is read once, however many lattice files need it."""
    return _read_symbols_cached(path, encoding, Path(path).stat().st_mtime_ns if Path(path).is_file() else 0)


@lru_cache(maxsize=1)
def _read_symbols_cached(path: FilePath, encoding: str, modified: int) -> dict[int, str]:
    """`modified` is only part of the cache key, so that a changed file is read again."""
    table: dict[int, str] = {}
    for number, fields in enumerate(map(split_tokens, read_lines(path, encoding)), 1):
        if fields and (len(fields) != 2 or not is_id(fields[1])):
            raise InputError(path, number, "expected a word and its number")
        if fields and table.setdefault(int(fields[1]), fields[0]) != fields[0]:
            raise InputError(path, number, f"two words have the number {fields[1]}")
    return table


class LabelDecoder:
    """Turns one file's labels into tokens. Labels are taken as numbers until a lattice has one that is not."""

    def __init__(self, options: ReadOptions) -> None:
        self.options, self.spelled_out = options, False
        self.table = None if options.symbols is None else read_symbols(options.symbols, options.encoding)

    def decode(self, labels: Sequence[str], location: Location, own_table: dict[int, str] | None = None) -> list[str]:
        """Each label's token, or NO_WORD for epsilon. An FST's `own_table` takes precedence over the options' table."""
        table, distinct = own_table or self.table, dict.fromkeys(labels)
        self.spelled_out |= not all(map(is_id, distinct))
        if self.spelled_out:
            epsilon = table.get(0) if table else None
            return [NO_WORD if label == epsilon else label for label in labels]
        spelling = {label: self._look_up_word(int(label), table, location) for label in distinct}
        return [spelling[label] for label in labels]

    def _look_up_word(self, label: int, table: dict[int, str] | None, location: Location) -> str:
        """The word for a numeric label.

        Raises InputError if it needs a table and there is none, or the table lacks it.
        """
        if label == 0:
            return NO_WORD
        if table is None and not self.options.numbers_as_words:
            raise location.error("the words are numbers; name their table, such as Kaldi's words.txt, with --symbols")
        if table is not None and label not in table:
            raise location.error(f"word {label} is not in the symbol table")
        return str(label) if table is None else table[label]
