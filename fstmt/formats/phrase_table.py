"""Moses phrase tables."""

import math
import re
from array import array
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array
from fstmt.core.errors import InputError
from fstmt.core.lines import FilePath, open_binary, read_lines, split_tokens
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import Vocab

SCORES = ("inverse", "lexical-inverse", "direct", "lexical-direct")
_LAYOUTS = {1: ("direct",), 2: ("inverse", "direct"), 4: SCORES, 5: SCORES}  # a fifth score is the constant 2.718
_HIGHEST_COST = 100  # of a probability of 0, as in Moses
_GAP = re.compile(r"\[\w+\]\[\w+\]")

# Moses's own escapes, so that the table fits text from its tokeniser; and white space, which would part a token.
_ESCAPES = str.maketrans(
    {"&": "&amp;", "<": "&lt;", ">": "&gt;", "'": "&apos;", '"': "&quot;"}
    | {letter: f"&#{ord(letter)};" for letter in "|[] \t\n\r\v\f"}
)
_UNESCAPES = {escape: chr(code) for code, escape in _ESCAPES.items() if not chr(code).isspace()}


class PhraseTable(NamedTuple):
    source_vocab: Vocab
    target_vocab: Vocab
    source: Ragged
    target: Ragged
    costs: dict[str, Array]  # -ln of those of SCORES that the table has


class PhrasePair(NamedTuple):
    source: Sequence[str]
    target: Sequence[str]
    scores: Sequence[float]  # probabilities


def read_phrase_table(path: FilePath, encoding: str = "utf-8") -> PhraseTable:
    """Lines of `source ||| target ||| scores`, with words as they are written. Further fields are ignored."""
    vocabs, words, lengths = (Vocab(), Vocab()), (array("i"), array("i")), (array("q"), array("q"))
    scores, numbers, width = array("d"), array("q"), 0
    for number, line in enumerate(read_lines(path, encoding), 1):
        if not line.strip():
            continue
        try:
            *sides, values = _fields(line, width)
        except ValueError as error:
            raise InputError(path, number, str(error)) from None
        for side, vocab, ids, sizes in zip(sides, vocabs, words, lengths, strict=True):
            ids.extend(map(vocab.add, side))
            sizes.append(len(side))
        scores.extend(values)
        numbers.append(number)
        width = len(values)
    if not numbers:
        raise InputError(path, None, "there are no phrase pairs")
    source, target = (Ragged.from_lengths(sizes, np.array(ids)) for sizes, ids in zip(lengths, words, strict=True))
    return PhraseTable(*vocabs, source, target, _costs(path, np.array(scores).reshape(-1, width), numbers))


def _fields(line: str, width: int) -> tuple[list[str], list[str], list[float]]:
    fields = line.split("|||")
    if len(fields) < 3 or not (source := split_tokens(fields[0])):
        raise ValueError("expected source ||| target ||| scores")
    if "|||" in line.partition("\r")[2]:
        raise ValueError("its lines end in CR alone; save the file with LF or CRLF line ends")
    if "][" in fields[0] and any(map(_GAP.fullmatch, source)):
        raise ValueError("this is a hierarchical rule, not a phrase pair")
    try:
        scores = list(map(float, fields[2].split()))
    except ValueError:
        raise ValueError(f"expected numbers, not '{fields[2].strip()[:60]}'") from None
    if len(scores) not in ([width] if width else _LAYOUTS):
        raise ValueError(f"expected {width or '1, 2, 4 or 5'} scores but found {len(scores)}")
    return source, split_tokens(fields[1]), scores


def _costs(path: FilePath, scores: Array, numbers: Sequence[int]) -> dict[str, Array]:
    names = _LAYOUTS[scores.shape[1]]
    is_logarithmic = len(names) == 1 and not (scores > 0).any()
    probabilities = 10**scores if is_logarithmic else scores[:, : len(names)]
    for wrong, problem in (
        (~(np.isfinite(probabilities) & (probabilities >= 0)), "the scores must be probabilities"),
        (~(np.abs(scores[:, len(names) :] - math.e) < 0.01), "a fifth score must be the constant 2.718"),
    ):
        if wrong.any():
            raise InputError(path, numbers[int(wrong.any(axis=1).argmax())], problem)
    return dict(zip(names, -np.log(np.maximum(probabilities, math.exp(-_HIGHEST_COST))).T, strict=True))


def unescaped(word: str) -> str:
    return re.sub(r"&#?\w+;", lambda found: _UNESCAPES.get(found[0], found[0]), word)


def write_phrase_table(path: FilePath, pairs: Iterable[PhrasePair]) -> None:
    """Lines of `source ||| target ||| scores`, in the byte order that Moses's tools expect."""
    with open_binary(path, "wb") as stream:
        stream.writelines(sorted(_line(pair).encode() for pair in pairs))


def _line(pair: PhrasePair) -> str:
    source, target = (" ".join(word.translate(_ESCAPES) for word in side) for side in (pair.source, pair.target))
    return f"{source} ||| {target} ||| {' '.join(f'{score:.5g}' for score in pair.scores)}\n"
