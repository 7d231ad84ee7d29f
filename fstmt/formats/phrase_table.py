"""Reading and writing Moses phrase tables."""

import logging
import math
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Doubles, Longs
from fstmt.core.errors import InputError
from fstmt.core.lines import FilePath, open_binary, read_lines
from fstmt.core.ragged import Ragged, lengths_to_offsets
from fstmt.core.text_fields import Fields
from fstmt.core.vocab import FIRST_WORD, Vocab, spell_sentences

SCORES = ("inverse", "lexical-inverse", "direct", "lexical-direct")
_LAYOUTS = {1: ("direct",), 2: ("inverse", "direct"), 4: SCORES, 5: SCORES}  # a fifth score is the constant 2.718
_ZERO_PROBABILITY_COST = 100  # as in Moses
_GAP = re.compile(r"\[\w+\]\[\w+\]")
_SOURCE, _TARGET, _SCORES = range(3)
_LINES_PER_BLOCK = 1 << 13

# Moses's escapes, so that the table matches text from its tokeniser; and white space, which would split a token.
_ESCAPES = str.maketrans(
    {"&": "&amp;", "<": "&lt;", ">": "&gt;", "'": "&apos;", '"': "&quot;"}
    | {letter: f"&#{ord(letter)};" for letter in "|[] \t\n\r\v\f"}
)
_UNESCAPES = {escape: chr(code) for code, escape in _ESCAPES.items() if not chr(code).isspace()}


class PhraseTable(NamedTuple):
    """Phrase pairs: row i of `source` translates as row i of `target`, with entry i of each array of `costs`."""

    source_vocab: Vocab
    target_vocab: Vocab
    source: Ragged
    target: Ragged
    costs: dict[str, Array]  # -ln of those of SCORES that the table has


class _TableBlock:
    """The non-blank lines of a block, split into fields and into the parts between their ||| separators."""

    def __init__(self, path: FilePath, first_line: int, block: list[str]) -> None:
        self.fields, offsets = Fields.of([line.replace("|||", " ||| ") for line in block])
        filled = np.flatnonzero(np.diff(offsets))
        self.path, self.lines = path, first_line + filled
        self.row_of = np.repeat(np.arange(len(filled)), np.diff(offsets)[filled])
        is_bar = self.fields.start_with("|||")
        bars = lengths_to_offsets(is_bar)
        self.part_of = np.where(is_bar, -1, bars[:-1] - bars[offsets[filled]][self.row_of])
        source, rows, lengths = self.get_part(_SOURCE)
        self.raise_for_first(
            np.flatnonzero((np.diff(bars[offsets])[filled] < 2) | (lengths == 0)),
            "expected source ||| target ||| scores",
        )
        with_cr = [row for row, line in enumerate(filled.tolist()) if "|||" in block[line].partition("\r")[2]]
        self.raise_for_first(with_cr, "its lines end in CR alone; save the file with LF or CRLF line ends")
        bracketed = np.flatnonzero(source.start_with("["))
        with_gap = [rows[word] for word in bracketed if _GAP.fullmatch(source[word])]
        self.raise_for_first(with_gap, "this is a hierarchical rule, not a phrase pair")

    def raise_for_first(self, rows: Sequence[int] | Longs, problem: str) -> None:
        """Raise InputError at the first of `rows`, if there are any."""
        for row in rows:
            raise InputError(self.path, self.lines[row], problem)

    def get_part(self, part: int) -> tuple[Fields, Longs, Longs]:
        """The fields of one part, the row of each, and how many each row has."""
        chosen = np.flatnonzero(self.part_of == part)
        return self.fields.take(chosen), self.row_of[chosen], np.bincount(self.row_of[chosen], None, len(self.lines))

    def encode_phrases(self, part: int, vocab: Vocab) -> Ragged:
        """Each row's phrase in one part, as ids. New words are added to `vocab`."""
        fields, _, lengths = self.get_part(part)
        words, places = fields.distinct()
        return Ragged.from_lengths(lengths, np.fromiter(map(vocab.add, words), np.int32)[places])

    def parse_scores(self, width: int) -> Doubles:
        """A row of `width` scores for each line. If `width` is 0, the first line sets it."""
        fields, rows, widths = self.get_part(_SCORES)
        scores = fields.numbers()
        for field in np.flatnonzero(np.isnan(scores)):
            self.raise_for_first([rows[field]], f"expected numbers, not '{fields[field][:60]}'")
        width = width or widths[0] * (widths[0] in _LAYOUTS)
        for row in np.flatnonzero(widths != (width or -1)).tolist():
            self.raise_for_first([row], f"expected {width or '1, 2, 4 or 5'} scores but found {widths[row]}")
        return scores.reshape(-1, width)


def read_phrase_table(path: FilePath, encoding: str = "utf-8") -> PhraseTable:
    """Lines of `source ||| target ||| scores`, with words as they are written. Further fields are ignored."""
    vocabs, lines, parts, width = (Vocab(), Vocab()), read_lines(path, encoding), [], 0
    for number, block in enumerate(iter(lambda: list(islice(lines, _LINES_PER_BLOCK)), [])):
        if len((rows := _TableBlock(path, 1 + number * _LINES_PER_BLOCK, block)).lines):
            width = (scores := rows.parse_scores(width)).shape[1]
            parts.append(
                (rows.encode_phrases(_SOURCE, vocabs[0]), rows.encode_phrases(_TARGET, vocabs[1]), scores, rows.lines)
            )
    if not parts:
        raise InputError(path, None, "there are no phrase pairs")
    sources, targets, all_scores, numbers = zip(*parts, strict=True)
    costs = _scores_to_costs(path, np.concatenate(all_scores), np.concatenate(numbers))
    return PhraseTable(*vocabs, Ragged.concatenate(sources), Ragged.concatenate(targets), costs)


def _scores_to_costs(path: FilePath, scores: Array, lines: Longs) -> dict[str, Array]:
    """A column of costs for each named score. A single column with no positive value is taken as log10."""
    names = _LAYOUTS[scores.shape[1]]
    is_logarithmic = len(names) == 1 and not (scores > 0).any()
    probabilities = 10**scores if is_logarithmic else scores[:, : len(names)]
    for wrong, problem in (
        (~(np.isfinite(probabilities) & (probabilities >= 0)), "the scores must be probabilities"),
        (~(np.abs(scores[:, len(names) :] - math.e) < 0.01), "a fifth score must be the constant 2.718"),
    ):
        if wrong.any():
            raise InputError(path, lines[int(wrong.any(axis=1).argmax())], problem)
    return dict(zip(names, -np.log(np.maximum(probabilities, math.exp(-_ZERO_PROBABILITY_COST))).T, strict=True))


def unescape_moses(word: str) -> str:
    """Undo Moses's escapes, such as &amp;. Escaped white space is left as it is."""
    return re.sub(r"&#?\w+;", lambda found: _UNESCAPES.get(found[0], found[0]), word)


def write_phrase_table(path: FilePath, table: PhraseTable) -> None:
    """Lines of `source ||| target ||| scores`, in the byte order that Moses's tools expect."""
    sources, targets = (
        _format_phrases(table.source, table.source_vocab),
        _format_phrases(table.target, table.target_vocab),
    )
    template = "%s ||| %s |||" + " %.5g" * len(table.costs) + "\n"
    scores = (np.exp(-costs.astype(np.float64)).tolist() for costs in table.costs.values())
    with open_binary(path, "wb") as stream:
        stream.writelines(sorted((template % row).encode() for row in zip(sources, targets, *scores, strict=True)))


def _format_phrases(phrases: Ragged, vocab: Vocab) -> Iterator[str]:
    return map(" ".join, spell_sentences(phrases, [word.translate(_ESCAPES) for word in vocab.spellings]))


def match_escapes(table: PhraseTable, lms: Sequence[Vocab]) -> PhraseTable:
    """The table with Moses's escapes undone, if more of its words are then in the language models' vocabularies."""
    plain = [Vocab(map(unescape_moses, vocab.words)) for vocab in (table.source_vocab, table.target_vocab)]
    written, undone = (sum(word in lm for lm in lms for word in each.words) for each in (table.target_vocab, plain[1]))
    if undone <= written:
        return table
    logging.getLogger(__name__).info(
        "The language model has no escapes such as &apos;, so those in the phrase table are undone."
    )
    source, target = (
        side.mapped(np.append(np.arange(FIRST_WORD, dtype=np.int32), new.lookup(map(unescape_moses, old.words))))
        for side, old, new in zip(
            (table.source, table.target), (table.source_vocab, table.target_vocab), plain, strict=True
        )
    )
    return PhraseTable(plain[0], plain[1], source, target, table.costs)
