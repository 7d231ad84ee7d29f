"""Finding a model's tokens among the words of a text as it was typed or printed."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from unicodedata import combining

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


def locate_characters(tokens: Sequence[str], text: str) -> list[range]:
    """For each token, its characters in `text`. The ranges are in order; one that cannot be found is empty."""
    visible = [offset for offset, character in enumerate(text) if not character.isspace()]
    squeezed = ["".join(token.split()) for token in tokens]
    place = _match_characters(_fold_each("".join(squeezed)), _fold_each("".join(text.split())))
    ranges, done = list[range](), 0
    for start, end in pairwise(accumulate(map(len, squeezed), initial=0)):
        found = [visible[at] for at in place[start:end] if at >= 0]
        ranges.append(range(found[0], found[-1] + 1) if found else range(done, done))
        done = ranges[-1].stop
        while done < len(text) and combining(text[done]):  # a token may have as one character what was typed as two
            done += 1
            ranges[-1] = range(ranges[-1].start, done)
    return ranges


def _fold_each(text: str) -> str:
    """The text in lower case, with the same length."""
    return text.replace("İ", "i").lower()


def _match_characters(one: str, other: str) -> list[int]:
    """Where each character of `one` is in `other`, or -1. They differ by normalised accents and quotes, or the like."""
    if one == other:
        return list(range(len(one)))
    from rapidfuzz.distance import Levenshtein

    places = [-1] * len(one)
    for block in Levenshtein.opcodes(one, other):
        if block.tag in ("equal", "replace"):
            places[block.src_start : block.src_end] = range(block.dest_start, block.dest_end)
    return places
