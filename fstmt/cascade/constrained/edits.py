"""The last resort for a line that no good translation of the model fits: leaving words out, and putting phrases in."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from rapidfuzz.distance import Prefix

from fstmt.cascade.batch import ESTIMATE, MATCH, NO_ARC, OMITTED, Attribute, Batch, Forced
from fstmt.cascade.constrained.paired_marks import CLOSES, INSIDE, OPENS, place_among_pairs
from fstmt.cascade.faithful_units import list_own_units
from fstmt.cascade.model import Model
from fstmt.cascade.non_blank import has_word
from fstmt.cascade.omissions import rate_words
from fstmt.cascade.protection import LITERAL
from fstmt.cascade.source import encode_graph
from fstmt.core.arrays import Array, Bools, Floats, Ints, Longs
from fstmt.core.vocab import EPSILON, FIRST_WORD, UNKNOWN, Vocab
from fstmt.fst.build import UnsortedGraph, untangle
from fstmt.text.numbers import has_digit

FEATURE = "constraint-edits"
# Beyond the cost of translating them. A run of words costs less than as many apart, so that whole phrases go.
RUN_COST, WORD_COST = 4.0, 1.0
NEEDLESS_WORD_COST = 4.0  # in place of WORD_COST where a line need not be shorter, and only some words are at fault
LONE_MARK_COST = 20.0  # for a bracket or a quote that goes without all that it holds
INSERTION_COST, REPLACEMENT_COST = 20.0, 15.0
_STEM, _ENDING = 4, 3  # two forms of a word share at least so many letters, and then have at most so many more
_ACCENT = re.compile("[\u0300-\u036f]")

Phrases = Sequence[Sequence[Sequence[str]]]  # for each input, the target tokens of each required phrase


def allow_edits(model: Model, batch: Batch, word_costs: Floats, phrases: Phrases) -> Batch:
    """The batch in which input i may gain any of `phrases[i]`, and lose words for `word_costs[i]`, if finite."""
    batch = batch.with_feature(FEATURE, np.zeros(len(batch.lattices.graph.label)), 1.0)
    ends_with_mark = _find_final_marks(batch)
    if any(phrases):
        batch = _allow_replacements(model, batch, phrases)
    if np.isfinite(word_costs).any():
        translating = np.maximum(rate_words(model, encode_graph(model, batch).label).costs, 0)
        batch = _allow_omissions(batch, translating + word_costs[batch.lattices.graph.owners()])
    return _allow_insertions(batch, phrases, ends_with_mark) if any(phrases) else batch


def _find_final_marks(batch: Batch) -> Bools:
    graph = batch.lattices.graph
    arcs = np.flatnonzero(np.diff(graph.first_arc)[graph.next_state] == 0)
    is_mark = [bool(word) and not has_word(word) for word in batch.get_words(arcs)]
    return np.bincount(graph.owners()[arcs], is_mark, graph.size) > 0


def _allow_omissions(batch: Batch, word_costs: Floats) -> Batch:
    """Add epsilons beside the words.

    Each state has a twin that is inside a run of omitted words, and one that is between an omitted pair of marks.
    """
    graph, roles = batch.lattices.graph, place_among_pairs(batch)
    is_kept = batch.find_locked_arcs() | (LITERAL in batch.attributes and batch.attributes[LITERAL].rows != NO_ARC)
    for name in {MATCH, ESTIMATE} & batch.attributes.keys():  # a stored translation's price is for keeping it whole
        is_kept |= batch.attributes[name].rows != NO_ARC
    free = np.flatnonzero(np.isfinite(word_costs) & (graph.label != EPSILON) & ~is_kept)
    opening, inner, closing = (free[roles[free] == role] for role in (OPENS, INSIDE, CLOSES))
    alone = word_costs + LONE_MARK_COST * ((roles == OPENS) | (roles == CLOSES))
    plain, in_run, in_pair = 0, graph.states, 2 * graph.states
    # Each part has the arcs that are passed over, the twins that they leave and reach, and their costs.
    parts: list[tuple[Array | float, ...]] = [(inner, in_pair, in_pair, word_costs[inner])]
    for twin, start_cost in (plain, RUN_COST), (in_run, 0.0):
        parts += [(free, twin, reached, start_cost + alone[free]) for reached in (plain, in_run)]
        parts += [(opening, twin, in_pair, start_cost), (closing, in_pair, twin, 0.0)]
    columns = zip(*(np.broadcast_arrays(*part) for part in parts), strict=True)
    arcs, left, reached, costs = map(np.concatenate, columns)
    sources, targets, features = graph.sources()[arcs] + left, graph.next_state[arcs] + reached, graph.features[arcs]
    features[:, -1] += costs
    edited, added = _add_arcs(batch, 3 * graph.states, sources, targets, np.full(len(arcs), NO_ARC), features)
    omitted = Attribute(batch, np.append(arcs, NO_ARC)[added])
    return replace(edited, attributes={**edited.attributes, OMITTED: omitted})


def _allow_replacements(model: Model, batch: Batch, phrases: Phrases) -> Batch:
    """Offer each required word as the translation of the source words that the model gives another form of it for."""
    graph, vocab, (stems, stem_of) = batch.lattices.graph, batch.lattices.vocab, model.derive(_number_stems)
    # A source word's forms are the words of its own units, or else the word itself, which is copied.
    translations = list_own_units(model.units, vocab.ids_in(model.source_vocab)).expanded(model.units.words)
    matches: dict[tuple[int, str], Forced] = {}
    for number in range(max(map(len, phrases))):
        required = [own[number][0] if len(own) > number and len(own[number]) == 1 else "" for own in phrases]
        wanted = list(map(_strip_accents, required))
        wanted_stems, owners = stems.lookup(word[:_STEM] for word in wanted), graph.owners()
        arcs = np.flatnonzero((wanted_stems[owners] != UNKNOWN) & (graph.label >= FIRST_WORD))
        offered = translations.take(graph.label[arcs])
        similar = np.flatnonzero(stem_of[offered.values] == wanted_stems[owners[arcs]][offered.owners()])
        forms = map(model.target_vocab.spellings.__getitem__, offered.values[similar].tolist())
        copies = np.flatnonzero((graph.label >= FIRST_WORD) & (translations.lengths[graph.label] == 0))
        candidates = np.append(arcs[offered.owners()[similar]], copies)
        for arc, owner, form in zip(
            candidates.tolist(), owners[candidates].tolist(), [*forms, *batch.get_words(copies)], strict=True
        ):
            if _are_forms_of_one_word(wanted[owner], _strip_accents(form)):
                matches[arc, required[owner]] = Forced(vocab.spellings[graph.label[arc]], [required[owner]])
    if not matches:
        return batch
    arcs = np.array([arc for arc, _ in matches])
    features = graph.features[arcs]
    features[:, -1] = REPLACEMENT_COST
    edited, added = _add_arcs(batch, graph.states, graph.sources()[arcs], graph.next_state[arcs], arcs, features)
    return edited.with_forced(list(matches.values()), added)


def _number_stems(model: Model) -> tuple[Vocab, Ints]:
    """The first letters of the target words that are long enough, and each word's number among them."""
    firsts = [_strip_accents(word)[:_STEM] for word in model.target_vocab.spellings]
    return (stems := Vocab(first for first in firsts if len(first) == _STEM)), stems.lookup(firsts)


def _strip_accents(word: str) -> str:
    return _ACCENT.sub("", unicodedata.normalize("NFD", word.lower()))


def _are_forms_of_one_word(word: str, other: str) -> bool:
    is_similar = Prefix.similarity(word, other) >= max(_STEM, len(word) - _ENDING, len(other) - _ENDING)
    return is_similar and not has_digit(word + other)  # 10000 is no form of 100000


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
