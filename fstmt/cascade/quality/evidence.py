"""What a model's lexicon says about a finished translation, however that was found."""

from collections.abc import Sequence
from typing import NamedTuple

from fstmt.cascade.contracts import InputReader
from fstmt.cascade.layout import plan_lines
from fstmt.cascade.lexicon import has_lexicon, load_aligner
from fstmt.cascade.model import Model
from fstmt.cascade.results import Result
from fstmt.text.verbatim import Sentence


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


def links_input_to_output(model: Model) -> bool:
    """Whether a model's lexicon relates the words of its input to those of its output. In a chain it does not."""
    return has_lexicon(model) and not model.select(InputReader)


def gather_evidence(model: Model, lines: Sequence[str], results: Sequence[Result]) -> list[Evidence]:
    """The evidence for each line's translation. Without a lexicon, every token has full support."""
    texts = [[*map(_strip_codes, plan_lines(model, side))] for side in (lines, [each.text for each in results])]
    tokens = [*map(model.text.source_tokens, texts[0])], [*map(model.text.target_tokens, texts[1])]
    if links_input_to_output(model):
        support = load_aligner(model).find_support(*tokens)
    else:
        support = [[[1.0] * len(words) for words in side] for side in tokens]
    sides = (map(Side, *columns) for columns in zip(texts, tokens, support, strict=True))
    return list(map(Evidence, lines, results, *sides))


def _strip_codes(sentences: Sequence[str]) -> str:
    return " ".join(" ".join(each.prose) if isinstance(each, Sentence) else each for each in sentences)
