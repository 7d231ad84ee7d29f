"""Moses phrase tables."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from fstmt.core.lines import FilePath, open_binary

# Moses's own escapes, so that the table fits text from its tokeniser; and white space, which would part a token.
_ESCAPES = str.maketrans(
    {"&": "&amp;", "<": "&lt;", ">": "&gt;", "'": "&apos;", '"': "&quot;"}
    | {letter: f"&#{ord(letter)};" for letter in "|[] \t\n\r\v\f"}
)


class PhrasePair(NamedTuple):
    source: Sequence[str]
    target: Sequence[str]
    scores: Sequence[float]  # probabilities


def write_phrase_table(path: FilePath, pairs: Iterable[PhrasePair]) -> None:
    """Lines of `source ||| target ||| scores`, in the byte order that Moses's tools expect."""
    with open_binary(path, "wb") as stream:
        stream.writelines(sorted(_line(pair).encode() for pair in pairs))


def _line(pair: PhrasePair) -> str:
    source, target = (" ".join(word.translate(_ESCAPES) for word in side) for side in (pair.source, pair.target))
    return f"{source} ||| {target} ||| {' '.join(f'{score:.5g}' for score in pair.scores)}\n"
