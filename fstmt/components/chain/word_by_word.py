"""Running a character model on each word of a sentence, as a spelling normaliser must be before a translator."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import regex

from fstmt.cascade.batch import Batch, Earlier
from fstmt.cascade.model import Model
from fstmt.cascade.results import Notice, Options, Result
from fstmt.cascade.translate import translate_block
from fstmt.components.chain.pivots import BEAM, COST, link_words
from fstmt.components.chain.retokenise import Pivots
from fstmt.core.ragged import lengths_to_offsets
from fstmt.core.vocab import Vocab
from fstmt.fst.build import chains
from fstmt.fst.lattice import LatticeBatch
from fstmt.text.placeholders import FILLER
from fstmt.text.processor import TextProcessor
from fstmt.text.token_positions import locate_tokens
from fstmt.text.verbatim import Sentence

# A word with nothing but punctuation round it. Anything else, such as a number, an address or %s, is copied.
_WORD = regex.compile(
    r"""([\p{Pi}\p{Pf}"'(\[„‚¿¡]*+)(\p{L}[\p{L}\p{M}]*+(?:[-'’][\p{L}\p{M}]++)*+)([\p{Pi}\p{Pf}"')\].,;:!?…/]*+)"""
)
_UNSPACED = regex.compile(r"\S+", regex.ASCII)
_SPELLINGS = 5  # for each word


class _Bin(NamedTuple):
    """What the model makes of one word."""

    spellings: dict[str, float]  # best first, each with what it loses to the best
    warnings: Sequence[Notice] = ()


def respell_words(model: Model, lines: Sequence[str], reader: TextProcessor) -> Pivots:
    """For each line, a confusion network with a bin of the model's spellings for each word.

    The spans on its arcs count the tokens that `reader` makes of the line.
    """
    sentences = list(map(_split_words, lines))
    found = _make_bins(model, (word for word, is_literal in chain.from_iterable(sentences) if not is_literal))
    rows = [[_Bin({word: 0.0}) if is_literal else found[word] for word, is_literal in each] for each in sentences]
    for row, sentence in zip(rows, sentences, strict=True):
        if row and sentence[0][0][0].isupper():  # the model cannot know that the word begins a sentence
            row[0] = _capitalise(row[0])
    bins = [each.spellings for each in chain.from_iterable(rows)]
    vocab, costs = Vocab(chain.from_iterable(bins)), np.array([cost for each in bins for cost in each.values()])
    graph = chains(lengths_to_offsets(list(map(len, rows))), vocab.encode(list(map(list, bins))), costs[:, None])
    places = (locate_tokens(reader.source_tokens(line), line) for line in lines)
    earlier = list(map(Earlier, map(_join_best, rows, lines), places))
    batch = Batch(LatticeBatch(graph, vocab, {COST: 1.0}, [""] * len(lines)), lines, earlier=earlier)
    return Pivots(link_words(batch), lambda _, words: " ".join(words))


def _split_words(line: str) -> list[tuple[str, bool]]:
    """Each word, and whether it holds a literal. Spaces inside a literal part no words."""
    blanked = line.blanked if isinstance(line, Sentence) else line
    return [(line[slice(*word.span())], FILLER in word[0]) for word in _UNSPACED.finditer(blanked)]


def _make_bins(model: Model, words: Iterable[str]) -> dict[str, _Bin]:
    """A bin for each distinct word, which may have punctuation round it."""
    bins = {word: _Bin({word: 0.0}) for word in words}
    matches = list(filter(None, map(_WORD.fullmatch, bins)))
    results = translate_block(model, [match[2] for match in matches], Options(_SPELLINGS)) if matches else []
    for match, result in zip(matches, results, strict=True):
        losses = {each.text: max((result.score or 0.0) - (each.score or 0.0), 0.0) for each in result.nbest}
        likely = {match[1] + text + match[3]: loss for text, loss in losses.items() if text and loss <= BEAM}
        bins[match[0]] = _Bin(likely or bins[match[0]].spellings, result.warnings)
    return bins


def _capitalise(word: _Bin) -> _Bin:
    spellings: dict[str, float] = {}
    for text, loss in word.spellings.items():
        spellings.setdefault(text[0].title() + text[1:], loss)
    return word._replace(spellings=spellings)


def _join_best(bins: list[_Bin], line: str) -> Result:
    warnings = dict.fromkeys(notice for each in bins for notice in each.warnings)
    text = " ".join(next(iter(each.spellings)) for each in bins)
    places = locate_tokens([word for word, _ in _split_words(line)], line)
    links = [(source, word) for word, held in enumerate(places) for source in held]
    return Result(text, source=line, links=links, warnings=tuple(warnings))
