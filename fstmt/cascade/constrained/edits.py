"""The last resort for a line that no good translation of the model fits: leaving words out, and putting phrases in."""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from rapidfuzz.distance import Prefix

from fstmt.cascade.batch import NO_ARC, OMITTED, Attribute, Batch, Forced
from fstmt.cascade.faithful_units import list_own_translations
from fstmt.cascade.model import Model
from fstmt.cascade.non_blank import has_word
from fstmt.cascade.omissions import list_placed_words, rate_words
from fstmt.cascade.protection import LITERAL
from fstmt.core.arrays import Array, Bools, Floats, Longs
from fstmt.core.vocab import EPSILON
from fstmt.fst.build import UnsortedGraph, untangle
from fstmt.text.memo import memoise

FEATURE = "constraint-edits"
# Beyond the cost of translating them. A run of words costs less than as many apart, so that whole phrases go.
RUN_COST, WORD_COST = 4.0, 1.0
INSERTION_COST, REPLACEMENT_COST = 20.0, 15.0
_STEM, _ENDING = 4, 3  # two forms of a word share at least so many letters, and then have at most so many more

Phrases = Sequence[Sequence[Sequence[str]]]  # for each input, the target tokens of each required phrase


def allow_edits(model: Model, batch: Batch, may_omit: Bools, phrases: Phrases) -> Batch:
    """The batch in which input i may lose words if `may_omit[i]`, and gain any of `phrases[i]`."""
    batch = batch.with_feature(FEATURE, np.zeros(len(batch.lattices.graph.label)), 1.0)
    ends_with_mark = _find_final_marks(batch)
    if any(phrases):
        batch = _allow_replacements(model, batch, phrases)
    if may_omit.any():
        batch = _allow_omissions(batch, may_omit, rate_words(model, batch).costs)
    return _allow_insertions(batch, phrases, ends_with_mark) if any(phrases) else batch


def _find_final_marks(batch: Batch) -> Bools:
    graph = batch.lattices.graph
    arcs = np.flatnonzero(np.diff(graph.first_arc)[graph.next_state] == 0)
    is_mark = [bool(word) and not has_word(word) for word in batch.get_words(arcs)]
    return np.bincount(graph.owners()[arcs], is_mark, graph.size) > 0


def _allow_omissions(batch: Batch, may_omit: Bools, word_costs: Floats) -> Batch:
    """Add epsilons beside the words. Each state has a twin, which is inside a run of omitted words."""
    graph, states = batch.lattices.graph, batch.lattices.graph.states
    is_kept = batch.find_locked_arcs() | (LITERAL in batch.attributes and batch.attributes[LITERAL].rows != NO_ARC)
    arcs = np.flatnonzero(may_omit[graph.owners()] & (graph.label != EPSILON) & ~is_kept)
    source, target = graph.sources()[arcs], graph.next_state[arcs]
    sources = np.concatenate([source, source, source + states, source + states])
    targets, features = np.tile(np.append(target, target + states), 2), graph.features[np.tile(arcs, 4)]
    features[:, -1] += np.repeat([RUN_COST, 0], 2 * len(arcs)) + WORD_COST + np.tile(word_costs[arcs], 4)
    edited, added = _add_arcs(batch, 2 * states, sources, targets, np.full(len(sources), NO_ARC), features)
    omitted = Attribute(list_placed_words(batch, arcs), np.where(added < 0, NO_ARC, added % max(len(arcs), 1)))
    return replace(edited, attributes={**edited.attributes, OMITTED: omitted})


def _allow_replacements(model: Model, batch: Batch, phrases: Phrases) -> Batch:
    """Offer each required word as the translation of the source words that the model gives another form of it for."""
    graph, words, get_stems = batch.lattices.graph, batch.get_words(), model.derive(_index_stems)
    offsets, is_forced = graph.arc_offsets.tolist(), batch.find_forced_arcs().tolist()

    def find_matches() -> Iterator[tuple[int, Forced]]:
        for index, own in enumerate(phrases):
            for tokens in (tokens for tokens in own if len(tokens) == 1):
                wanted = _strip_accents(tokens[0])
                for arc in range(offsets[index], offsets[index + 1]):
                    forms = get_stems(words[arc]).get(wanted[:_STEM], ())
                    if forms and not is_forced[arc] and any(_differ_in_ending(wanted, form) for form in forms):
                        yield arc, Forced(words[arc], tokens)

    if not (matches := list(find_matches())):
        return batch
    arcs = np.array([arc for arc, _ in matches])
    features = graph.features[arcs]
    features[:, -1] = REPLACEMENT_COST
    edited, added = _add_arcs(batch, graph.states, graph.sources()[arcs], graph.next_state[arcs], arcs, features)
    return edited.with_forced([forced for _, forced in matches], added)


def _index_stems(model: Model) -> Callable[[str], dict[str, list[str]]]:
    """A function from a source word to itself and its translations, by their first letters."""

    def index(word: str) -> dict[str, list[str]]:
        stems: dict[str, list[str]] = {}
        for form in map(_strip_accents, {word, *list_own_translations(model, word)}):
            if len(form) >= _STEM:
                stems.setdefault(form[:_STEM], []).append(form)
        return stems

    return memoise(index)


def _strip_accents(word: str) -> str:
    return "".join(each for each in unicodedata.normalize("NFD", word.lower()) if not unicodedata.combining(each))


def _differ_in_ending(word: str, other: str) -> bool:
    return max(len(word), len(other)) - Prefix.similarity(word, other) <= _ENDING


def _allow_insertions(batch: Batch, phrases: Phrases, ends_with_mark: Bools) -> Batch:
    """Give each state a chain of new ones, which inserts some of its input's phrases and then goes on as it does."""
    graph, counts = batch.lattices.graph, np.array(list(map(len, phrases)))
    owner, finals = np.repeat(np.arange(graph.size), np.diff(graph.first_state)), graph.first_state[1:] - 1
    most, first_phrase, layer = int(counts.max()), np.cumsum(counts) - counts, graph.states
    states, arcs = np.setdiff1d(np.arange(layer), finals[ends_with_mark]), np.flatnonzero(counts[graph.owners()])
    new_finals = (most + 1) * layer + np.arange(graph.size)
    # Each part has sources, targets, the old arc that is copied, and the phrase that is inserted.
    parts: list[tuple[Array | int, ...]] = [
        (most * layer + graph.sources()[arcs], graph.next_state[arcs], arcs, NO_ARC),
        (np.append(finals, most * layer + finals), np.tile(new_finals, 2), NO_ARC, NO_ARC),
    ]
    for number in range(most):
        able = states[counts[owner[states]] > number]
        for before in {0, number}:
            parts.append(
                (before * layer + able, (number + 1) * layer + able, NO_ARC, first_phrase[owner[able]] + number)
            )
        if number:
            parts.append((number * layer + states, (number + 1) * layer + states, NO_ARC, NO_ARC))
    columns = zip(*(np.broadcast_arrays(*part) for part in parts), strict=True)
    source, target, copied, phrase = map(np.concatenate, columns)
    features = np.pad(graph.features, ((0, 1), (0, 0)))[copied]
    features[phrase >= 0, -1] = INSERTION_COST
    edited, added = _add_arcs(batch, int(new_finals[-1]) + 1, source, target, copied, features, new_finals)
    insertions = [Forced("", tokens) for own in phrases for tokens in own]
    return edited.with_forced(insertions, np.append(phrase, NO_ARC)[added])


def _add_arcs(
    batch: Batch, states: int, source: Array, target: Array, copied: Array, features: Array, finals: Array | None = None
) -> tuple[Batch, Longs]:
    """The batch with more arcs, each a copy of an old one or else an epsilon; and each arc's index among the added."""
    graph, old = batch.lattices.graph, np.arange(len(batch.lattices.graph.label))
    ends = graph.first_state[:-1], graph.first_state[1:] - 1 if finals is None else finals
    origin, features = np.append(old, copied), np.vstack([graph.features, features])
    arcs = np.append(graph.sources(), source), np.append(graph.next_state, target)
    graph, kept = untangle(UnsortedGraph(states, *ends, *arcs, np.append(graph.label, EPSILON)[origin], features))
    return batch.rewrite(replace(batch.lattices, graph=graph), origin[kept]), np.maximum(kept - len(old), NO_ARC)
