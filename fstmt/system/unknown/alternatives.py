"""Weighted alternatives to the unknown words of a lattice, for the decoder to choose among."""

from dataclasses import replace

import numpy as np
import regex

from fstmt.core.arrays import Floats, Ints
from fstmt.core.ragged import Ragged, concatenate_ranges, lengths_to_offsets
from fstmt.core.vocab import FIRST_WORD
from fstmt.fst.build import substitute
from fstmt.fst.graph import Graph
from fstmt.fst.lattice import LatticeBatch
from fstmt.system.model import Model
from fstmt.system.results import Results
from fstmt.system.source import literal, prepare
from fstmt.system.unknown.guesser import EDITS, KEPT, LONGEST_WORD, RARITY, TRANSLITERATION, UNKNOWN_WEIGHTS, Reading

# No digits, dots or other signs: numbers, addresses and the like are always copied.
_PLAIN_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*+(?:-[\p{L}\p{M}]++)*+")
_TRANSLITERATION_BEAM = 3.0

Alternative = tuple[tuple[str, ...], list[float]]  # tokens, and their features


def with_alternatives(model: Model, tokens: LatticeBatch) -> LatticeBatch:
    """The lattices with further paths beside each unknown word, and further features. Their vocabulary grows."""
    if model.guesser is None:
        return tokens
    spellings = tokens.vocab.spellings
    unknown = FIRST_WORD + np.flatnonzero(~model.units.translatable[model.source_vocab.lookup(tokens.vocab.words)])
    words = [spellings[label] for label in unknown.tolist()]
    marked = {word: list(map(_alternative, each)) for word in words if (each := model.guesser.read_mnemonic(word))}
    words = [word for word in words if len(word) <= LONGEST_WORD and _PLAIN_WORD.fullmatch(word)]
    found = _transliterations(model, words) | marked
    common = [word for word in words if model.guesser.lexicon.settings.capitalised or word == word.lower()]
    for word, readings in zip(common, model.guesser.readings(common), strict=True):
        if readings:
            found.setdefault(word, []).extend(map(_alternative, readings))
    weights = tokens.weights | {name: model.weights[name] for name in UNKNOWN_WEIGHTS}
    return replace(tokens, graph=_branched(tokens, *_by_arc(model, tokens, found, common)), weights=weights)


def _alternative(reading: Reading) -> Alternative:
    features = [0.0] * len(UNKNOWN_WEIGHTS)
    features[reading.kind], features[EDITS], features[RARITY] = len(reading.words), reading.edits, reading.rarity
    return reading.words, features


def _transliterations(model: Model, words: list[str]) -> dict[str, list[Alternative]]:
    speller = model.transliterator
    if speller is None or speller.text.letters is None or model.lexicon is None:
        return {}
    words = list(filter(speller.text.letters.knows, words))
    if not words:
        return {}
    source = prepare(speller, LatticeBatch.from_sentences([speller.text.source_tokens(word.lower()) for word in words]))
    lists = Results.of(speller, source, _TRANSLITERATION_BEAM).lattices().nbest(model.lexicon.settings.alternatives)
    found: dict[str, list[Alternative]] = {}
    for word, guesses in zip(words, lists, strict=True):
        for guess in guesses:
            if text := speller.text.restore(guess.words):
                features = [0.0] * len(UNKNOWN_WEIGHTS)
                features[TRANSLITERATION] = 1 + guess.cost - guesses[0].cost
                caseless = word.lower() == word.upper() and not model.text.settings.tokenized
                text = text.capitalize() if word[0].isupper() or caseless else text
                found.setdefault(word, []).append(((literal(word, model.text.target_tokens(text)),), features))
    return found


def _by_arc(
    model: Model, tokens: LatticeBatch, found: dict[str, list[Alternative]], unknown: list[str]
) -> tuple[Ints, list[list[Alternative]]]:
    """For each arc, the index of a list of alternatives. A known lemma takes the place of all guesses."""
    lists, list_of = [[], *found.values()], np.zeros(len(tokens.vocab), np.int32)
    list_of[tokens.vocab.lookup(found)] = np.arange(1, len(lists))
    keys = list_of[tokens.graph.label]
    for arc, readings in model.lemmas.readings(tokens, set(unknown), model.source_vocab) if model.lemmas else ():
        keys[arc] = len(lists)
        lists.append(list(map(_alternative, readings)))
    return keys, lists


def _branched(tokens: LatticeBatch, keys: Ints, found: list[list[Alternative]]) -> Graph:
    graph, vocab = tokens.graph, tokens.vocab
    features: Floats = np.pad(graph.features, ((0, 0), (0, len(UNKNOWN_WEIGHTS))))
    if not any(found):
        return graph._replace(features=features)
    counts = np.array(list(map(len, found)))
    paths, their_features = zip(*(each for alternatives in found for each in alternatives), strict=True)
    rows = Ragged.from_rows([list(map(vocab.add, path)) for path in paths])
    # Each alternative is first a single arc with a label of its own, and then spelt out.
    arcs, first = np.flatnonzero(counts[keys]), lengths_to_offsets(counts)
    chosen = concatenate_ranges(first[keys[arcs]], first[keys[arcs] + 1])
    parent = np.concatenate([np.arange(len(graph.label)), np.repeat(arcs, counts[keys[arcs]])])
    features, own = features.take(parent, 0), graph.features.shape[1]
    features[arcs, own + KEPT] = 1
    features[len(graph.label) :, own:] = np.array(their_features, np.float32)[chosen]
    label = np.concatenate([graph.label, len(vocab) + chosen])
    wider, _ = Graph.from_arcs(graph.first_state, graph.sources()[parent], graph.next_state[parent], label, features)
    themselves = Ragged.from_lengths(np.ones(len(vocab), np.int64), np.arange(len(vocab)))
    return substitute(wider, Ragged.concatenate([themselves, rows]))[0]
