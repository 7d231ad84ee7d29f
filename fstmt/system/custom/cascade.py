"""A model's own grammars and glossary: adding them, and running those that come before the search."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from textwrap import shorten
from typing import Any

import numpy as np

from fstmt.core.errors import FstmtError
from fstmt.core.lines import FilePath
from fstmt.fst.lattice import LatticeBatch
from fstmt.grammar.grammar import Grammar, Place
from fstmt.grammar.spans import Span, insert_spans, remove_epsilons_if_any
from fstmt.reorder.forks import move_forks_earlier
from fstmt.system.model import Model, check_weight, memory_key
from fstmt.system.source import literal

log = logging.getLogger(__name__)


class NumberedLines(list[str]):
    """A block of lines, or of their sentences, that knows where each is from, for messages."""

    def __init__(self, texts: Iterable[str], numbers: Sequence[int], file: FilePath | None) -> None:
        super().__init__(texts)
        self.numbers, self.file = numbers, file

    def __getitem__(self, index: Any) -> Any:
        taken = super().__getitem__(index)
        return NumberedLines(taken, self.numbers[index], self.file) if isinstance(index, slice) else taken


def numbered(blocks: Iterable[Sequence[str]], file: FilePath | None = None, first: int = 1) -> Iterator[NumberedLines]:
    for block in blocks:
        yield NumberedLines(block, range(first, first + len(block)), "standard input" if file == "-" else file)
        first += len(block)


def numbered_like(lines: Sequence[str], sentences: Sequence[str], counts: Sequence[int]) -> Sequence[str]:
    """The sentences of the lines, each with its line's number. `counts` says how many each line has."""
    if not isinstance(lines, NumberedLines):
        return sentences
    numbers = lines.numbers
    if len(sentences) != len(lines):
        numbers = np.repeat(numbers, counts).tolist()
    return NumberedLines(sentences, numbers, lines.file)


def warn_about(index: int, lattices: LatticeBatch, lines: Sequence[str | None], problem: str) -> None:
    place = lattices.names[index] or repr(shorten(lines[index] or "a lattice", 60))
    if isinstance(lines, NumberedLines):
        place = f"{lines.file}, " * bool(lines.file) + f"line {lines.numbers[index]}"
    log.warning("%s: %s", place, problem)


def grammars_at(model: Model, place: Place) -> list[Grammar]:
    return [grammar for grammar in model.grammars if grammar.place == place]


def with_grammar(model: Model, grammar: Grammar, first: bool = False) -> Model:
    """The grammar goes after the others at its place, or `first`, or instead of one with its name."""
    if grammar.place is None:
        raise FstmtError(f"say where grammar {grammar.name} goes: its place is source, units or target")
    check_weight(grammar.weight, f"the weight of grammar {grammar.name}")
    names, rest = [each.name for each in model.grammars], without_grammar(model, grammar.name)
    if clashes := rest.weights.keys() & grammar.weights.keys():
        raise FstmtError(f"the model has a feature called {min(clashes)}; give the grammar another name")
    position = names.index(grammar.name) if grammar.name in names else 0 if first else len(names)
    grammars = [*rest.grammars[:position], grammar, *rest.grammars[position:]]
    return replace(model, grammars=grammars, weights=rest.weights | grammar.weights)


def without_grammar(model: Model, name: str) -> Model:
    features = {feature for grammar in model.grammars if grammar.name == name for feature in grammar.weights}
    weights = {feature: weight for feature, weight in model.weights.items() if feature not in features}
    return replace(model, grammars=[grammar for grammar in model.grammars if grammar.name != name], weights=weights)


def with_exact_matches(model: Model, lines: Sequence[str | None], texts: list[str]) -> list[str]:
    if not model.exact_matches:
        return texts
    return [model.exact_matches.get(memory_key(line or ""), text) for line, text in zip(lines, texts, strict=True)]


def before_search(model: Model, tokens: LatticeBatch, lines: Sequence[str | None]) -> LatticeBatch:
    """The lattices after the source grammars, with words that bring the translations of terms and unit grammars."""
    for grammar in grammars_at(model, "source"):
        given = tokens.vocab
        tokens, rejected = grammar.rewrite(tokens, model.weights)
        for index in np.flatnonzero(rejected).tolist():
            warn_about(index, tokens, lines, f"grammar {grammar.name} rejects this input, so its translation is blank")
        if model.text.source and (new := {w for w in tokens.vocab.words if w not in given and not w.isalpha()}):
            split = {word: model.text.spoken_tokens(word) for word in new if word not in model.source_vocab}
            tokens = tokens.respelled(lambda word, split=split: split.get(word) or [word])  # type: ignore[misc]
        if model.reorderer:
            tokens = move_forks_earlier(tokens)
    if model.terms and model.terms.entries:
        tokens = remove_epsilons_if_any(tokens)
        words = list(map(tokens.vocab.spellings.__getitem__, tokens.graph.label.tolist()))
        literals = [
            Span(arcs, [literal(" ".join(map(words.__getitem__, arcs)), target)])
            for arcs, target in model.terms.matches(tokens, lines)
        ]
        tokens = insert_spans(tokens, literals, True, {})
    for grammar in grammars_at(model, "units"):
        tokens, _ = grammar.rewrite(tokens, model.weights, literal)
    return tokens
