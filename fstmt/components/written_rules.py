"""Rules that are written as people read text, such as `l'herbe` or `Un chien`, and not in a model's tokens."""

import logging
from collections.abc import Iterator
from functools import partial
from itertools import islice, pairwise
from typing import NamedTuple

from fstmt.cascade.batch import Batch
from fstmt.cascade.model import Model
from fstmt.cascade.stored_text import split_target_words
from fstmt.core.wording import format_count
from fstmt.grammar.grammar import Grammar
from fstmt.grammar.inspection import is_table, list_literals
from fstmt.grammar.listing import list_rewrites
from fstmt.grammar.phrase_index import Phrase, PhraseIndex
from fstmt.grammar.spans import Span
from fstmt.grammar.tables import Rewrite
from fstmt.text.language import Language
from fstmt.text.processor import TextProcessor
from fstmt.text.spacing import classify_tokens

_LITERALS_READ, _RULES_NAMED = 2000, 3

log = logging.getLogger(__name__)


class _Rule(NamedTuple):
    """What a respelt phrase becomes."""

    words: list[str]
    cost: float
    is_initial: bool  # it was written with a capital that the model drops, so it is for the start of a sentence
    is_for_lattices: bool  # in a raw line, which shows what touches, `find_typed_phrases` matches it instead


class RespeltRules:
    """The rules of a table whose phrases the model tokenises otherwise than by their spaces, in its tokens."""

    def __init__(self, grammar: Grammar, model: Model) -> None:
        self._rules: dict[Phrase, list[_Rule]] = {}
        text, is_target, idle = model.text, grammar.place == "target", set[str]()
        tokenise = partial(split_target_words, model) if is_target else text.source_tokens
        for before, after, cost in (is_table(grammar.machine) and list_rewrites(grammar.machine)) or ():
            typed, before = before.split(), " ".join(before.split())
            tokens = typed if text.settings.tokenized or (text.letters and len(typed) > 1) else tokenise(before)
            is_unwritten = (
                is_target and not text.target_morphs and any(each not in model.target_vocab for each in tokens)
            )
            if typed and (is_unwritten or not tokens):
                idle.add(before)
            if tokens and tokens != typed:
                self._add(Rewrite(before, after, cost), tokens, grammar, text)
        self._index = PhraseIndex(list(self._rules)) if self._rules else None
        if idle:
            _report_idle(grammar, sorted(idle))

    def _add(self, rewrite: Rewrite, tokens: list[str], grammar: Grammar, text: TextProcessor) -> None:
        before, after, cost = rewrite
        is_initial = before[0].isupper() and tokens[0][0].islower() and not (text.settings.speech or text.letters)
        is_only_split = "".join(tokens) == "".join(before.split()) and not (text.source_morphs or text.letters)
        is_for_lattices, words = is_only_split and grammar.place != "target" and not text.settings.speech, after.split()
        if text.letters or (is_initial and grammar.place == "source"):
            words = text.source_tokens(after) if grammar.place == "source" else text.target_tokens(after)
        self._rules.setdefault(tuple(tokens), []).append(_Rule(words, cost, is_initial, is_for_lattices))
        if is_initial and grammar.place == "target":  # further on, the capital is part of the token
            capitalised = before[0] + tokens[0][1:], *tokens[1:]
            self._rules.setdefault(capitalised, []).append(_Rule(words, cost, False, False))

    def find_spans(self, batch: Batch) -> Iterator[Span]:
        """Each path that one of the rules matches. The batch must have no epsilons."""
        if self._index:
            graph = batch.lattices.graph
            sources, starts = graph.sources(), set(graph.first_state.tolist())
            for phrase, arcs in self._index.find(batch.lattices):
                for rule in self._rules[phrase]:
                    if (sources[arcs[0]] in starts or not rule.is_initial) and not (
                        rule.is_for_lattices and batch.is_text
                    ):
                        yield Span(arcs, rule.words, rule.cost)


def _report_idle(grammar: Grammar, phrases: list[str]) -> None:
    named = ", ".join(f"“{phrase}”" for phrase in phrases[:_RULES_NAMED]) + ", ..." * (len(phrases) > _RULES_NAMED)
    why = "writes only by copying it" if grammar.place == "target" else "reads as nothing"
    rules = format_count(len(phrases), "rule")
    log.warning("grammar %s: %s can never match, having text that the model %s: %s", grammar.name, rules, why, named)


def find_printed_literal(grammar: Grammar, model: Model) -> str | None:
    """Text in a grammar that only a printed line can hold. None if it has none, or any that only tokens can."""
    is_target = grammar.place == "target"
    language, vocab = (model.text.target, model.target_vocab) if is_target else (model.text.source, model.source_vocab)
    if language is None or grammar.machine.tokens == "word":
        return None
    words, found = "\n".join(["", *vocab.words, ""]), None
    for literal in islice(list_literals(grammar.machine), _LITERALS_READ):
        chunks = literal.split(" ")
        if literal.isprintable() and any(map(str.isalpha, literal)):
            if _is_in_tokens(language, literal):
                return None
            for place, chunk in enumerate(chunks):
                edges = "\n" * (place > 0), "\n" * (place < len(chunks) - 1)
                if chunk and _is_printed(language, chunk, edges, words):
                    found = found or literal.strip()
    return found


def _is_in_tokens(language: Language, literal: str) -> bool:
    """Whether a space in the text stands where the language prints none."""
    chunks = [chunk or "a" for chunk in literal.split(" ")]
    edges = ((language.split(left)[-1:], language.split(right)[:1]) for left, right in pairwise(chunks))
    return any(
        left and right and language.spacing.get_touching(*classify_tokens(left + right)) for left, right in edges
    )


def _is_printed(language: Language, chunk: str, edges: tuple[str, str], words: str) -> bool:
    """Whether a chunk is a capitalised word, or known tokens that touch. `edges` mark where it meets a space."""
    if edges[1] and chunk.istitle() and language.casing.get_usual_form(chunk).islower():
        return True
    tokens = language.split(chunk.lower())
    is_known = all(f"\n{token}\n" in words for token in tokens[:-1]) and all(
        f"\n{token}" in words for token in tokens[-1:]
    )
    return len(tokens) > 1 and any(map(str.isalpha, chunk)) and is_known and chunk.lower().join(edges) not in words
