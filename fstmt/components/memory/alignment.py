"""Tokenising and aligning the pairs that a trained model is given, with what it knows of word links."""

from collections.abc import Iterable
from typing import NamedTuple

from fstmt.cascade.lexicon import load_aligner
from fstmt.cascade.model import Model
from fstmt.core.ragged import Ragged
from fstmt.models.memory.segment_index import MAX_WORDS
from fstmt.text.memo import memoise
from fstmt.text.numbers import compute_signature
from fstmt.text.verbatim import Sentence

has_signature = memoise(lambda token: bool(compute_signature(token)))


class TokenisedPair(NamedTuple):
    source: list[str]
    target: list[str]
    verbatim: set[str]  # the tokens that only a copy can translate: placeholders, numbers, brackets

    @property
    def is_alignable(self) -> bool:
        return 0 < len(self.source) <= 2 * MAX_WORDS and 0 < len(self.target) <= 2 * MAX_WORDS


def tokenise_pair(model: Model, source: str, target: str) -> TokenisedPair:
    """A sentence and its translation as the model's tokens."""
    text = model.text
    if isinstance(target, Sentence):
        sides = text.source_tokens(source), target.unmask_tokens(text.target_tokens(target.masked))
    else:
        sides = text.source_tokens(source), text.target_tokens(target)
    literals = (each.literal_texts for each in (source, target) if isinstance(each, Sentence))
    return TokenisedPair(*sides, set(filter(has_signature, sides[0] + sides[1])).union(*literals))


def align_pairs(model: Model, pairs: Iterable[TokenisedPair]) -> Ragged:
    """A row of links i0, j0, i1, j1, ... for each of one or more alignable pairs."""
    sources, targets, _ = zip(*pairs, strict=True)
    return load_aligner(model).align(sources, targets)
