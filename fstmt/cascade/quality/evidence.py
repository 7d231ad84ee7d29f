"""What a model's lexicon says about a finished translation, however that was found."""

from collections.abc import Iterator, Sequence
from itertools import chain, compress
from math import ceil
from typing import NamedTuple

from fstmt.align.with_lexicon import LexiconAligner
from fstmt.cascade.layout import plan_lines
from fstmt.cascade.lexicon import links_input_to_output, load_aligner
from fstmt.cascade.model import Model
from fstmt.cascade.results import Result
from fstmt.text.verbatim import Sentence

_STRETCH = 150  # tokens
_Tokens = list[str]


class Side(NamedTuple):
    """A line's prose, without its tags and placeholders."""

    text: str
    tokens: list[str]
    support: Sequence[float]  # for each token, its best association with one of the other side's, from 0 to 1


class Evidence(NamedTuple):
    """An input, its result, and both as the model's tokens."""

    line: str
    result: Result
    source: Side
    target: Side


def gather_evidence(model: Model, lines: Sequence[str], results: Sequence[Result]) -> list[Evidence]:
    """The evidence for each line's translation. Without a lexicon, every token has full support."""
    texts = [[*map(_strip_codes, plan_lines(model, side))] for side in (lines, [each.text for each in results])]
    tokens = [*map(model.text.source_tokens, texts[0])], [*map(model.text.target_tokens, texts[1])]
    if links_input_to_output(model):
        support = _find_support(load_aligner(model), *tokens)
    else:
        support = [[[1.0] * len(words) for words in side] for side in tokens]
    sides = (map(Side, *columns) for columns in zip(texts, tokens, support, strict=True))
    return list(map(Evidence, lines, results, *sides))


def _find_support(aligner: LexiconAligner, sources: list[_Tokens], targets: list[_Tokens]) -> list[list[list[float]]]:
    """The support of each side's tokens. Comparing all the words of a very long line would take quadratic memory."""
    is_long = [min(len(source), len(target)) > 3 * _STRETCH for source, target in zip(sources, targets, strict=True)]
    short = (
        [[] if long else tokens for tokens, long in zip(side, is_long, strict=True)] for side in (sources, targets)
    )
    support = aligner.find_support(*short)
    for line in compress(range(len(is_long)), is_long):
        source, target = sources[line], targets[line]
        support[0][line] = [*chain(*(aligner.find_support([own], [near])[0][0] for own, near in _cut(source, target)))]
        support[1][line] = [*chain(*(aligner.find_support([near], [own])[1][0] for own, near in _cut(target, source)))]
    return support


def _cut(tokens: _Tokens, others: _Tokens) -> Iterator[tuple[_Tokens, _Tokens]]:
    """Each stretch of the tokens, with the stretch in its place on the other side, and that one's two neighbours."""
    scale = len(others) / len(tokens)
    for start in range(0, len(tokens), _STRETCH):
        first, last = int(max(start - _STRETCH, 0) * scale), ceil((start + 2 * _STRETCH) * scale)
        yield tokens[start : start + _STRETCH], others[first:last]


def _strip_codes(sentences: Sequence[str]) -> str:
    return " ".join(" ".join(each.prose) if isinstance(each, Sentence) else each for each in sentences)
