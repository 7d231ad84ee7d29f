"""Whether a printed line meets its constraints, and those of the model."""

from collections.abc import Sequence

import numpy as np

from fstmt.cascade.batch import Batch
from fstmt.cascade.constrained.phrases import find_phrase, retype_phrases
from fstmt.cascade.constrained.vocabulary import get_vocabulary
from fstmt.cascade.constraints import Constraints
from fstmt.cascade.contracts import Machine, TargetTransducer
from fstmt.cascade.model import Model
from fstmt.cascade.results import Result
from fstmt.cascade.search import get_word_labels
from fstmt.cascade.stored_text import split_target_words
from fstmt.core.arrays import Bools
from fstmt.core.lines import split_tokens
from fstmt.core.vocab import Vocab
from fstmt.fst.lattice import LatticeBatch
from fstmt.grammar.patterns import compile_pattern
from fstmt.ngram.score import score_sentences
from fstmt.text.visible import hide_markup


def strip_ending(line: str) -> str:
    """The line without its final newline, which is no part of what a constraint is about."""
    return line.rstrip("\r\n")


def check_result(
    model: Model, constraints: Constraints, result: Result, trust_vocabulary: bool = False
) -> tuple[Result, str]:
    """Like `check_line`, for a result. Of its alternatives, only those that meet the constraints stay."""
    text, broken = check_line(model, constraints, result.text, trust_vocabulary)
    if result.alternatives:
        checked = (check_result(model, constraints, each, trust_vocabulary) for each in result.alternatives)
        valid = {each.text: each for each, problem in checked if not problem and each.text != text}
        result = result._replace(alternatives=list(valid.values()))
    return result if text == result.text else _retype_result(result, text), broken


def _retype_result(result: Result, text: str) -> Result:
    """The result with a text that differs in case and spacing. Links and confidences follow their characters."""
    if result.links is None and result.confidences is None:
        return result._replace(text=text)
    pairs = set(zip(_number_words(result.text), _number_words(text), strict=True))
    links = result.links and sorted(
        {(source, new) for source, word in result.links for old, new in pairs if old == word}
    )
    known, numbers = result.confidences, range(len(split_tokens(text)))
    confidences = known and [min((known[old] for old, new in pairs if new == word), default=1.0) for word in numbers]
    return result._replace(text=text, links=links, confidences=confidences)


def _number_words(text: str) -> list[int]:
    """For each character but white space, the number of its word."""
    return [number for number, word in enumerate(split_tokens(text)) for each in word if not each.isspace()]


def check_line(model: Model, constraints: Constraints, text: str, trust_vocabulary: bool = False) -> tuple[str, str]:
    """The text with its required phrases as they were typed; and a constraint that it breaks, or else "".

    Printed text does not show which words are fixed terms, so a search that kept to the vocabulary is trusted.
    """
    phrases = *constraints.require, *constraints.forbid
    entries = None if trust_vocabulary else constraints.vocabulary
    visible = hide_markup(model.text, text, phrases) if phrases or entries is not None else None
    read, missing = retype_phrases(visible.text if visible else text, constraints.require)
    text = visible.with_case_of(read) if visible else read
    if missing:
        return text, describe_required(missing[0])
    if constraints.max_chars and len(strip_ending(text)) > constraints.max_chars:
        return text, CHARACTER_LIMIT
    if constraints.max_words and len(text.split()) > constraints.max_words:
        return text, WORD_LIMIT
    if constraints.forbid and find_phrase(tuple(constraints.forbid), read):
        return text, FORBIDDEN
    if constraints.regex is not None and not compile_pattern(constraints.regex).accepts(strip_ending(text)):
        return text, PATTERN
    if entries is None:
        return text, ""
    return text, "" if get_vocabulary(model, entries).allows(read) else VOCABULARY


CHARACTER_LIMIT, WORD_LIMIT = "the limit on characters", "the limit on words"
FORBIDDEN, PATTERN, VOCABULARY = "the ban on phrases", "the regular expression", "the vocabulary"


def describe_required(phrase: str) -> str:
    return f"the required phrase “{phrase}”"


def list_word_filters(model: Model) -> list[Machine]:
    """The machines that are hard constraints on target words."""
    machines = (machine for machine in model.select(Machine) if not machine.features)
    return [machine for machine in machines if machine.get_scorer(model).reads == "words"]


def find_rejected_by_model(model: Model, texts: Sequence[str], sources: Sequence[str | None]) -> Bools:
    """Which printed lines one of the model's own hard constraints rejects. The search may not have seen them whole."""
    rejected = np.zeros(len(texts), np.bool_)
    for machine in list_word_filters(model):
        sentences = list(map(model.text.target_tokens, texts))
        new = Vocab(word for sentence in sentences for word in sentence if word not in model.target_vocab).words
        labels, fst = get_word_labels(model, machine, new), machine.get_scorer(model).fst
        words = Vocab([*model.target_vocab.words, *new]).encode(sentences)
        rejected |= np.isinf(score_sentences(fst, words.mapped(labels), fst.start, add_end=True))
    stages = model.select(TargetTransducer)
    # An acceptor before a rewriting stage is not about the printed words.
    last_rewriter = max((index for index, stage in enumerate(stages) if not stage.is_acceptor), default=-1)
    for stage in stages[last_rewriter + 1 :]:
        lattices = LatticeBatch.from_sentences([split_target_words(model, text) for text in texts])
        rejected[[index for index, _ in stage.transduce(Batch(lattices, sources), model)[0].notices]] = True
    return rejected
