"""ARPA files: back-off n-gram models as text, in log10."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice, repeat
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from fstmt.core.arrays import Floats, Ints, Longs
from fstmt.core.errors import FstmtError, InputError
from fstmt.core.lines import FilePath, open_binary, read_lines, split_tokens
from fstmt.core.ragged import Ragged
from fstmt.core.text_fields import Fields
from fstmt.core.vocab import END, EPSILON, RESERVED, START, UNKNOWN, Vocab
from fstmt.ngram.arpa_lines import encode_symbols, format_ngram_lines
from fstmt.ngram.from_lists import NgramList, RepeatedNgramError, build_model_from_lists
from fstmt.ngram.model import MAX_ORDER, NgramModel

LN_10 = math.log(10)
_LOG_ZERO = -99.0  # how the format spells log 0
_ROUNDING = 1e-4  # some tools round the log of a probability of 1 to slightly above 0
_COUNT_LINE = re.compile(r"ngram (\d{1,9}) ?= ?(\d{1,18})", re.ASCII)
_LINES_PER_BLOCK = 1 << 14
_UNLISTED = -1


def read_arpa(path: FilePath, encoding: str = "utf-8") -> tuple[NgramModel, Vocab]:
    """Read a model and its vocabulary. Raises InputError, with the line, if the file is malformed."""
    reader = _ArpaReader(path, encoding)
    sections = [reader.read_section(order, count) for order, count in enumerate(reader.read_header(), 1)]
    reader.expect("\\end\\")
    try:
        return build_model_from_lists([ngram_list for ngram_list, _ in sections], len(reader.vocab)), reader.vocab
    except RepeatedNgramError as repeated:
        line = sections[repeated.order - 1][1][repeated.row]
        raise InputError(path, line, f"this {repeated.order}-gram is listed twice") from None


class _ArpaReader:
    """Reads an ARPA file section by section. `fields` is the next line, split; it is empty at the end of the file."""

    def __init__(self, path: FilePath, encoding: str) -> None:
        self.path, self.line, self.vocab = path, 0, Vocab()
        self.lines = read_lines(path, encoding)
        self.ids = {RESERVED[marker]: marker for marker in (START, END, UNKNOWN)}
        self.advance()

    def advance(self) -> None:
        """Move to the next line that is not blank."""
        for line, fields in enumerate(map(split_tokens, self.lines), self.line + 1):
            if fields:
                self.line, self.fields = line, fields
                return
        self.fields = []

    def error(self, problem: str) -> InputError:
        return InputError(self.path, self.line, problem)

    def expect(self, heading: str) -> None:
        """Raise InputError unless the next line is `heading`."""
        if self.fields != [heading]:
            found = f"'{' '.join(self.fields)[:60]}'" if self.fields else "the end of the file"
            raise self.error(f"expected {heading} but found {found}")

    def read_header(self) -> list[int]:
        """The number of n-grams of each order."""
        while self.fields != ["\\data\\"]:
            if not self.fields:
                raise InputError(self.path, None, "this is not an ARPA file: it has no \\data\\ line")
            self.advance()
        self.advance()
        counts: list[int] = []
        while (match := _COUNT_LINE.fullmatch(" ".join(self.fields))) and int(match[1]) == len(counts) + 1:
            if len(counts) == MAX_ORDER:
                raise self.error(f"the order is above the limit of {MAX_ORDER}")
            counts.append(int(match[2]))
            self.advance()
        if not counts or match:
            raise self.error(f"expected 'ngram {len(counts) + 1}=COUNT'")
        return counts

    def read_section(self, order: int, count: int) -> tuple[NgramList, Longs]:
        """The n-grams of one order that a sentence can contain, and the line of each."""
        if count or self.fields == [f"\\{order}-grams:"]:
            self.expect(f"\\{order}-grams:")
            self.advance()
        blocks = [(np.zeros((0, order), np.int32), np.zeros((0, 2), np.float32), np.zeros(0, np.int64))]
        while self.fields and self.fields[0][0] != "\\":
            blocks.append(self.read_entries(order))
        words, logs, lines = map(np.concatenate, zip(*blocks, strict=True))
        if len(lines) != count:
            cause = "" if self.fields else "; the file is cut short"
            raise self.error(f"the header promises {count:,} {order}-grams but there are {len(lines):,}{cause}")
        if order == 1:
            words = self.resolve_marker_aliases(words)
        probability, backoff = logs.T
        for wrong, problem in (
            (~(probability <= _ROUNDING), "the log probability must be a number no higher than 0"),
            (~(backoff < -_LOG_ZERO), "the back-off weight is out of range"),
        ):
            if wrong.any():
                raise InputError(self.path, lines[wrong.argmax()], problem)
        usable = (words[:, 1:] != START).all(axis=1) & (words[:, :-1] != END).all(axis=1)
        return NgramList(words[usable], _log10_to_costs(probability[usable]), _log10_to_costs(backoff[usable])), lines[
            usable
        ]

    def read_entries(self, order: int) -> tuple[Ints, Floats, Longs]:
        """The next block of entries, up to a heading: each one's words, log probability and back-off, and line."""
        block = [" ".join(self.fields), *islice(self.lines, _LINES_PER_BLOCK)]
        fields, offsets = Fields.of(block)
        rows = np.flatnonzero(np.diff(offsets))
        for heading in rows[fields.take(offsets[rows]).start_with("\\")][:1]:
            rows = rows[rows < heading]
        first, widths, lines = offsets[rows], np.diff(offsets)[rows], self.line + rows
        logs, has_backoff = np.zeros((len(rows), 2)), widths == order + 2
        logs[:, 0] = fields.take(first).numbers()
        logs[has_backoff, 1] = fields.take(first[has_backoff] + order + 1).numbers()
        for line in lines[~(has_backoff | (widths == order + 1)) | np.isnan(logs).any(axis=1)]:
            problem = f"expected a number such as -1.25, then a {order}-gram, then at most one more number"
            raise InputError(self.path, line, problem)
        words = self.look_up_words(fields.take((first[:, None] + np.arange(1, order + 1)).ravel()), order, lines)
        self.line = int(lines[-1])
        if unread := block[rows[-1] + 1 :]:
            self.lines = chain(unread, self.lines)
        self.advance()
        with np.errstate(over="ignore"):
            return words, logs.astype(np.float32), lines

    def look_up_words(self, words: Fields, order: int, lines: Longs) -> Ints:
        """A row of ids for each n-gram. Unigrams add their words to the vocabulary; longer n-grams may not."""
        symbols, places = words.distinct()
        known = map(self.add_word, symbols) if order == 1 else map(self.ids.get, symbols, repeat(_UNLISTED))
        ids = np.fromiter(known, np.int32)[places]
        for index in np.flatnonzero(ids == _UNLISTED):
            raise InputError(
                self.path, lines[index // order], f"the word '{words[index][:60]}' is not among the 1-grams"
            )
        return ids.reshape(-1, order)

    def add_word(self, symbol: str) -> int:
        # The format has no empty word, so another tool's <eps> is a word like any other.
        self.ids[symbol] = self.vocab.add(symbol) if symbol == RESERVED[EPSILON] else self.vocab.add_symbol(symbol)
        return self.ids[symbol]

    def resolve_marker_aliases(self, unigrams: Ints) -> Ints:
        """Accept <S>, </S> and <UNK> where the lower-case forms are absent. Returns the unigrams' final ids."""
        aliases = {
            RESERVED[marker].upper(): marker
            for marker in (START, END, UNKNOWN)
            if marker not in unigrams and RESERVED[marker].upper() in self.vocab
        }
        listed, self.vocab = self.vocab, Vocab(word for word in self.vocab.words if word not in aliases)
        new_id = listed.ids_in(self.vocab)
        new_id[listed.lookup(aliases)] = list(aliases.values())
        self.ids = dict(zip(self.ids, new_id[list(self.ids.values())].tolist(), strict=True))
        if END not in new_id[unigrams]:
            raise self.error("</s> is not among the 1-grams, so no sentence could end")
        return new_id[unigrams]


def _log10_to_costs(logs: Floats) -> Floats:
    # Costs stay finite, so that any weight may multiply them.
    return (0 - np.where(logs < -1e6, _LOG_ZERO, logs) * LN_10).astype(np.float32)


def write_arpa(path: FilePath, model: NgramModel, vocab: Vocab) -> None:
    """Write a model, compressed as the suffix says. An existing file is replaced only once the new one is whole."""
    symbols = vocab.symbols()
    for symbol in symbols:
        if split_tokens(symbol) != [symbol]:
            raise FstmtError(f"an ARPA file cannot hold the word {symbol!r}: white space separates its words")
    with _replace_atomically(path) as temporary, open_binary(temporary, "wb") as stream:
        stream.writelines(_format_arpa(model, encode_symbols(symbols)))


def _format_arpa(model: NgramModel, spellings: Ragged) -> Iterator[bytes]:
    """The file's contents, in blocks of lines."""
    listed = [range(START if order == 0 else 0, level.ngrams.size) for order, level in enumerate(model.levels)]
    yield b"\\data\\\n"
    yield from (f"ngram {order}={len(indices)}\n".encode() for order, indices in enumerate(listed, 1))
    for order, (level, indices) in enumerate(zip(model.levels, listed, strict=True), 1):
        yield f"\n\\{order}-grams:\n".encode()
        columns = [level.cost, level.backoff] if order < model.order else [level.cost]
        for first in indices[::_LINES_PER_BLOCK]:
            batch = np.arange(first, min(first + _LINES_PER_BLOCK, indices.stop))
            costs = np.stack([column[batch] for column in columns], axis=1, dtype=np.float64)
            yield format_ngram_lines(
                model.words(order, batch), np.where(np.isinf(costs), _LOG_ZERO, -costs / LN_10), spellings
            )
    yield b"\n\\end\\\n"


@contextmanager
def _replace_atomically(path: FilePath) -> Iterator[FilePath]:
    """Yield a temporary path that replaces `path` on success. Pipes and devices are written directly."""
    if str(path) == "-" or (Path(path).exists() and not Path(path).is_file()):
        yield path
        return
    target = Path(path).resolve()
    with TemporaryDirectory(prefix=".fstmt-", dir=target.parent) as folder:
        temporary = Path(folder, Path(path).name)
        yield temporary
        temporary.replace(target)
