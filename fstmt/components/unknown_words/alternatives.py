"""Weighted alternatives to the unknown words of a lattice, for the decoder to choose among."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import regex

from fstmt.cascade.batch import FORCED, Batch, Forced
from fstmt.cascade.contracts import SourceStage
from fstmt.cascade.faithful_units import find_faithful_units
from fstmt.cascade.model import Feature, Model, Position
from fstmt.cascade.search import Search
from fstmt.cascade.source import find_untranslatable, list_factor_values, prepare_source
from fstmt.components.unknown_words.guesser import (
    EDITS,
    FORM,
    KEPT,
    LONGEST_WORD,
    RARITY,
    TRANSLITERATION,
    UNKNOWN_WEIGHTS,
    Guesser,
    Lexicon,
    Reading,
)
from fstmt.core.arrays import Floats, Ints
from fstmt.core.hash_table import pair_keys
from fstmt.core.invariants import check_indices, check_lengths
from fstmt.core.ragged import Ragged, check_rows, concatenate_ranges, lengths_to_offsets
from fstmt.core.vocab import UNKNOWN, Vocab
from fstmt.fst.build import substitute, trim
from fstmt.fst.graph import Graph

# No digits, dots or other signs: numbers, addresses and the like are always copied.
_PLAIN_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*+(?:-[\p{L}\p{M}]++)*+")
_FEATURES = {name: Feature(weight, "guesses at unknown words") for name, weight in UNKNOWN_WEIGHTS.items()}
_TRANSLITERATION_BEAM = 3.0
_FORMS = 3  # of a lemma, to read in the place of an unknown word


class _Alternative(NamedTuple):
    """A path to add beside an unknown word, with its value for each of UNKNOWN_WEIGHTS."""

    words: tuple[str, ...] | Forced  # known source words, or a translation
    features: list[float]


@dataclass(frozen=True)
class Lemmas:
    """The known forms of each source lemma."""

    vocab: Vocab
    forms: Ragged  # each lemma's source words, commonest first


@dataclass(frozen=True)
class UnknownWords(SourceStage):
    """Adds paths beside each unknown word: its parts, another form, a corrected spelling, or a transliteration."""

    position = Position.GUESSES
    is_optional_in_export = True
    features = _FEATURES
    lexicon: Lexicon
    transliterator: Model | None = None
    lemmas: Lemmas | None = None

    def check_fit(self, model: Model) -> None:
        check_lengths(len(model.source_vocab), counts=self.lexicon.counts)
        check_indices(2**31, counts=self.lexicon.counts)
        if self.lemmas:
            check_rows(len(self.lemmas.vocab), len(model.source_vocab), lemmas=self.lemmas.forms)

    def apply(self, batch: Batch, model: Model) -> Batch:
        batch = _drop_needless_copies(batch, model)
        lattices, guesser = batch.lattices, model.derive(_build_guesser, self)
        unknown = np.flatnonzero(find_untranslatable(model, lattices.vocab))
        words = [lattices.vocab.spellings[label] for label in unknown.tolist()]
        words = [word for word in words if len(word) <= LONGEST_WORD and _PLAIN_WORD.fullmatch(word)]
        found = self._transliterate(words, model)
        common = [word for word in words if self.lexicon.settings.capitalised or word == word.lower()]
        for word, readings in zip(common, guesser.find_readings(common), strict=True):
            if readings:
                found.setdefault(word, []).extend(map(_to_alternative, readings))
        lists, list_of_word = [[], *found.values()], np.zeros(len(lattices.vocab), np.int32)
        list_of_word[lattices.vocab.lookup(found)] = np.arange(1, len(lists))
        list_of_arc = list_of_word[lattices.graph.label]
        for arc, readings in self._find_lemma_forms(batch, set(common), model):  # these replace the other guesses
            list_of_arc[arc] = len(lists)
            lists.append(list(map(_to_alternative, readings)))
        return _add_branches(batch, list_of_arc, lists, self.get_weights(model))

    def _transliterate(self, words: list[str], model: Model) -> dict[str, list[_Alternative]]:
        """The best few spellings in the target's script of each word whose letters the transliterator knows."""
        speller, found = self.transliterator, dict[str, list[_Alternative]]()
        if not (speller and speller.text.letters and (words := list(filter(speller.text.letters.knows, words)))):
            return found
        search = Search.run(speller, prepare_source(speller, list(map(str.lower, words))), _TRANSLITERATION_BEAM)
        spellings = search.to_batch().lattices.nbest(self.lexicon.settings.alternatives)
        for word, guesses in zip(words, spellings, strict=True):
            for guess in guesses:
                if text := speller.text.restore(guess.words):
                    features = [0.0] * len(UNKNOWN_WEIGHTS)
                    features[TRANSLITERATION] = 1 + guess.cost - guesses[0].cost
                    caseless = word.lower() == word.upper() and not model.text.settings.tokenized
                    text = text.capitalize() if word[0].isupper() or caseless else text
                    translation = Forced(word, model.text.target_tokens(text))
                    found.setdefault(word, []).append(_Alternative(translation, features))
        return found

    def _find_lemma_forms(self, batch: Batch, unknown: set[str], model: Model) -> Iterator[tuple[int, list[Reading]]]:
        """The arcs of unknown words, each with the known forms of its lemma."""
        if not (self.lemmas and unknown):
            return
        words = batch.get_words()
        for arc, lemma in list_factor_values(batch, "lemma"):
            if words[arc] in unknown and lemma in self.lemmas.vocab:
                known = self.lemmas.forms.row(self.lemmas.vocab.ids[lemma])
                if forms := known[~model.derive(find_faithful_units).must_be_copied[known]][:_FORMS].tolist():
                    yield arc, [Reading((model.source_vocab.spellings[form],), FORM, 0, 0.0) for form in forms]


def _build_guesser(stage: UnknownWords, model: Model) -> Guesser:
    """A word whose units protection has all banned is no guess, as a path through it would lead nowhere."""
    counts = stage.lexicon.counts * ~model.derive(find_faithful_units).must_be_copied
    return Guesser(replace(stage.lexicon, counts=counts), model.source_vocab)


def _to_alternative(reading: Reading) -> _Alternative:
    features = [0.0] * len(UNKNOWN_WEIGHTS)
    features[reading.kind], features[EDITS], features[RARITY] = len(reading.words), reading.edits, reading.rarity
    return _Alternative(reading.words, features)


def _add_branches(batch: Batch, list_of_arc: Ints, lists: list[list[_Alternative]], weights: dict[str, float]) -> Batch:
    """The batch with the features of `weights`, and with a path beside each arc for each alternative in its list."""
    graph, lattices = batch.lattices.graph, replace(batch.lattices, weights=batch.lattices.weights | weights)
    features: Floats = np.pad(graph.features, ((0, 0), (0, len(weights))))
    if not any(lists):
        return replace(batch, lattices=replace(lattices, graph=graph._replace(features=features)))
    counts, vocab = np.array(list(map(len, lists))), lattices.vocab
    paths, their_features = zip(*chain.from_iterable(lists), strict=True)
    rows = Ragged.from_rows([[UNKNOWN] if isinstance(path, Forced) else list(map(vocab.add, path)) for path in paths])
    # Each alternative is first a single arc with a label of its own, and then spelt out.
    arcs, first = np.flatnonzero(counts[list_of_arc]), lengths_to_offsets(counts)
    chosen = concatenate_ranges(first[list_of_arc[arcs]], first[list_of_arc[arcs] + 1])
    parent = np.concatenate([np.arange(len(graph.label)), np.repeat(arcs, counts[list_of_arc[arcs]])])
    features, own = features.take(parent, 0), graph.features.shape[1]
    features[arcs, own + KEPT] = 1
    features[len(graph.label) :, own:] = np.array(their_features, np.float32)[chosen]
    label = np.concatenate([graph.label, len(vocab) + chosen])
    source, next_state = graph.sources()[parent], graph.next_state[parent]
    wider, order = Graph.from_arcs(graph.first_state, source, next_state, label, features)
    themselves = Ragged.from_lengths(np.ones(len(vocab), np.int64), np.arange(len(vocab)))
    spelt, origin = substitute(wider, Ragged.concatenate([themselves, rows]))
    batch = batch.rewrite(replace(lattices, graph=spelt), parent[order[origin]])
    if not (forced := [index for index, path in enumerate(paths) if isinstance(path, Forced)]):
        return batch
    alternative = wider.label[origin] - len(vocab)
    which = np.where((spelt.label == UNKNOWN) & (alternative >= 0), np.searchsorted(forced, alternative), -1)
    return batch.with_forced([paths[index] for index in forced], which)


def _drop_needless_copies(batch: Batch, model: Model) -> Batch:
    """Leave out each unknown word that a grammar offers to translate. A language model would often prefer the copy."""
    if FORCED not in batch.attributes:
        return batch
    graph = batch.lattices.graph
    ends = pair_keys(graph.sources(), graph.next_state)
    is_unknown = find_untranslatable(model, batch.lattices.vocab)[graph.label]
    if not (needless := is_unknown & np.isin(ends, ends[batch.find_forced_arcs()])).any():
        return batch
    graph, origin = trim(graph, ~needless)
    return batch.rewrite(replace(batch.lattices, graph=graph), origin)
