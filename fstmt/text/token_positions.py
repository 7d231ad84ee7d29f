"""Finding a model's tokens among the words of a text as it was typed or printed."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

from fstmt.core.lines import split_tokens


def locate_tokens(tokens: Sequence[str], text: str) -> list[range]:
    """For each token, the positions of the words of `text` that it is part of. Words are parted by ASCII spaces."""
    words = split_tokens(text)
    if words == tokens:
        return [range(position, position + 1) for position in range(len(words))]
    tokens, words = (["".join(each.casefold().split()) for each in side] for side in (tokens, words))
    word_at = [position for position, word in enumerate(words) for _ in word]
    place = _match_characters("".join(tokens), "".join(words))
    bounds = list(accumulate(map(len, tokens), initial=0))
    held = ([word_at[at] for at in place[start:end] if at >= 0] for start, end in pairwise(bounds))
    return [range(found[0], found[-1] + 1) if found else range(0) for found in held]


def _match_characters(one: str, other: str) -> list[int]:
    """Where each character of `one` is in `other`, or -1. They differ by normalised accents and quotes, or the like."""
    from rapidfuzz.distance import Levenshtein

    places = [-1] * len(one)
    for block in Levenshtein.opcodes(one, other):
        if block.tag in ("equal", "replace"):
            places[block.src_start : block.src_end] = range(block.dest_start, block.dest_end)
    return places
