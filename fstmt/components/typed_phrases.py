"""Matching a phrase grammar with text as it was typed, such as `$12.05`, which the model reads as two tokens."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fstmt.cascade.batch import START, Batch
from fstmt.cascade.model import Model
from fstmt.core.vocab import Vocab
from fstmt.fst.graph import Graph
from fstmt.grammar.grammar import Grammar
from fstmt.grammar.spans import ArcPath, Span
from fstmt.text.language import Language

_MAX_JOINED = 6  # tokens


def find_typed_phrases(grammar: Grammar, batch: Batch, model: Model) -> list[Span]:
    """Like `Grammar.find_phrases`, but tokens that touch in a raw line may also be read as one word."""
    lattices, language = batch.lattices, model.text.source
    if not (language and batch.is_text and (joined := list(_join_touching_tokens(batch, language)))):
        return grammar.find_phrases(lattices)
    old, vocab, (paths, words) = lattices.graph, Vocab(lattices.vocab.words), zip(*joined, strict=True)
    source = np.append(old.sources(), old.sources()[[path[0] for path in paths]])
    next_state = np.append(old.next_state, old.next_state[[path[-1] for path in paths]])
    label = np.append(old.label, list(map(vocab.add, words)))
    graph, origin = Graph.from_arcs(old.first_state, source, next_state, label, np.zeros((len(label), 0)))
    path_of = [(arc,) if arc < len(old.label) else paths[arc - len(old.label)] for arc in origin.tolist()]
    costs: dict[tuple[ArcPath, tuple[str, ...]], float] = {}
    for arcs, written, cost in grammar.find_phrases(replace(lattices, graph=graph, vocab=vocab, weights={})):
        key = tuple(arc for each in arcs for arc in path_of[each]), tuple(written)
        costs[key] = min(cost, costs.get(key, cost))
    return [Span(*key, cost) for key, cost in costs.items()]


def _join_touching_tokens(batch: Batch, language: Language) -> Iterator[tuple[ArcPath, str]]:
    """Each path of several arcs that are still the line's tokens and had no space between them, with its text."""
    graph, words = batch.lattices.graph, batch.get_words()
    starts, first_arc, next_state = batch.attributes[START].to_array(-1).tolist(), graph.first_arc, graph.next_state
    is_forced, offsets = batch.find_forced_arcs(), graph.arc_offsets.tolist()
    for index, line in enumerate(batch.lines):
        if "" not in (gaps := language.tokenizer.find_gaps(line or "")):
            continue
        tokens = list(map(str.lower, language.split(line or "")))
        touching = {place - side for place, gap in enumerate(gaps) if not gap for side in (0, 1)}
        typed = {
            arc: starts[arc]
            for arc in range(offsets[index], offsets[index + 1])
            if starts[arc] in touching and words[arc].lower() == tokens[starts[arc]] and not is_forced[arc]
        }
        paths: list[ArcPath] = [(arc,) for arc in typed]
        for path in paths:
            state, place = next_state[path[-1]], typed[path[-1]] + 1
            if len(path) > 1:
                yield path, "".join(words[arc] for arc in path)
            if len(path) < _MAX_JOINED and gaps[place : place + 1] == [""]:
                paths += [
                    (*path, arc) for arc in range(first_arc[state], first_arc[state + 1]) if typed.get(arc) == place
                ]
