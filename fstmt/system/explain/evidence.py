"""Finding the training sentences behind a unit. A model does not hold its corpus, so the user supplies it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from fstmt.cascade.model import Model

EXAMPLES_SHOWN = 2


class Example(NamedTuple):
    """A training pair, with its line number."""

    line: int
    source: str
    target: str


class Evidence(NamedTuple):
    """How often the training pairs have a unit's two sides."""

    with_source: int  # pairs that have the unit's source words
    with_both: int  # those of them that have its translation too
    examples: list[Example]  # the shortest


def contains_phrase(words: Sequence[str], phrase: Sequence[str]) -> bool:
    """Whether the phrase is in `words`, unbroken. The empty phrase always is."""
    return "".join(f"\n{word}" for word in phrase) + "\n" in "".join(f"\n{word}" for word in words) + "\n"


def find_evidence(
    model: Model, phrases: Sequence[tuple[list[str], list[str]]], corpus: Iterable[Example]
) -> list[Evidence]:
    """The evidence for each pair of source and target phrases, from one pass over the corpus.

    If the model reorders, a source phrase's words may stand anywhere in a sentence.
    """
    with_source, found = [0] * len(phrases), [list[tuple[bool, int, Example]]() for _ in phrases]
    needed = [set(source) for source, _ in phrases]
    for pair in corpus:
        tokens, target_tokens = model.text.source_tokens(pair.source), None
        present = set(tokens)
        for index, (source, target) in enumerate(phrases):
            if needed[index] <= present and ((is_unbroken := contains_phrase(tokens, source)) or model.reorders):
                with_source[index] += 1
                target_tokens = target_tokens or model.text.target_tokens(pair.target)
                if contains_phrase(target_tokens, target):
                    found[index].append((not is_unbroken, len(tokens), pair))
    return [
        Evidence(count, len(pairs), [pair for *_, pair in sorted(pairs)[:EXAMPLES_SHOWN]])
        for count, pairs in zip(with_source, found, strict=True)
    ]
