"""The phrase pairs of a model's updates, offered beside its own units and at a lower price."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Prefix

from fstmt.cascade.batch import ESTIMATE, FORCED, NO_ARC, Batch
from fstmt.cascade.contracts import SourceStage, UnitSource
from fstmt.cascade.faithful_units import list_own_translations
from fstmt.cascade.model import Feature, Model, Position
from fstmt.cascade.omissions import rate_words
from fstmt.cascade.quality.word_statistics import compute_word_statistics
from fstmt.components.memory.corrected_text import CorrectedText, stem
from fstmt.components.memory.pricing import price_translations
from fstmt.core.arrays import Bools, Doubles, Ints, Longs
from fstmt.core.hash_table import intern_keys, pair_keys
from fstmt.core.ragged import intern_parallel_rows, rank_within_groups
from fstmt.core.trie import Trie
from fstmt.core.vocab import Vocab
from fstmt.grammar.phrase_index import Phrase, PhraseIndex
from fstmt.grammar.spans import Span
from fstmt.models.bitext import Bitext
from fstmt.models.phrases import find_consistent_spans
from fstmt.models.units import Spans

_FEATURES = {"corrected-units": Feature(1.0, "little use of what corrections have taught")}
_MAX_WORDS, _MAX_TRANSLATIONS = 4, 3
# A use of a phrase counts for less with each later use, and much less with each that had to be corrected.
_DECAY, _OVERRULED_DECAY = 0.85, 0.4
# How much cheaper than the model's own words a unit is. One that the model did not write gets more, and a term most.
_MARGIN, _CORRECTION_MARGIN, _TERM_MARGIN = -1.0, 3.5, 2.5
_TERM_STRENGTH = 0.5
_LEAST_LENGTH = 0.6
FEWEST_USES, _TERM_SHARE = 5, 0.5


@dataclass(frozen=True)
class CorrectedUnits(SourceStage):
    """It leaves placeholders, numbers and the translations that earlier stages have fixed as they are."""

    kind = UnitSource.kind
    position = Position.CORRECTIONS
    depends_on_weights = True
    is_tuned = False
    features = _FEATURES
    text: CorrectedText

    def apply(self, batch: Batch, model: Model) -> Batch:
        table, weights = model.derive(_UnitTable, self), self.get_weights(model)
        matches = table.index.find(batch.lattices, str.lower)
        if not (found := [(arcs, unit) for phrase, arcs in matches for unit in table.numbers[phrase]]):
            return batch.translate_spans([], weights=weights)
        units, which = np.unique([unit for _, unit in found], return_inverse=True)
        sources, targets, margins = zip(*map(table.units.__getitem__, units.tolist()), strict=True)
        prices = price_translations(model, sources, targets)
        costs, places = (prices.level - margins).tolist(), which.tolist()
        spans = [Span(arcs, targets[place], costs[place]) for (arcs, _), place in zip(found, places, strict=True)]
        earlier = len(batch.attributes[FORCED].table) if FORCED in batch.attributes else 0
        batch = batch.translate_spans(spans, force=False, weights=weights)
        span_of = np.maximum(batch.attributes[FORCED].rows - earlier, NO_ARC)
        return batch.with_values(ESTIMATE, prices.machines[which].tolist(), span_of)

    def list_overruled(self, model: Model, tokens: Sequence[str], translation: Sequence[str]) -> list[int]:
        """The positions of the words that have been corrected to something that an older translation lacks."""
        terms, stems = model.derive(_UnitTable, self).terms, set(map(stem, translation))
        return [position for position, token in enumerate(tokens) if not terms.get(token.lower(), stems) <= stems]


class _Unit(NamedTuple):
    source: list[str]
    target: list[str]
    margin: float


class _UnitTable:
    """The distinct phrase pairs, with the margin by which each is cheaper than the model's own words."""

    def __init__(self, component: CorrectedUnits, model: Model) -> None:
        text = component.text
        bitext, folded = Bitext.from_links(*text.aligned), Vocab()
        fold = np.array([folded.add(word.lower()) for word in text.vocab.spellings], np.int32)
        spans = _find_trusted_spans(text, bitext, model)
        source, target = spans.words(bitext)
        trie, phrase = Trie.of(source.mapped(fold))
        number, firsts = intern_keys(pair_keys(phrase, intern_parallel_rows(target)[0]))
        own, was_corrected = phrase[firsts], spans.sum_over_target(text.is_corrected) > 0
        counts = _discount_older_uses(phrase, spans.source_start, was_corrected)
        extracted = np.bincount(phrase)[own] / trie.occurrences(bitext.source.mapped(fold))[own]
        share = np.bincount(number, counts) / np.bincount(phrase, counts)[own] * extracted
        is_correction = np.bincount(number, was_corrected) > 0
        source, target = source.take(firsts), target.take(firsts)
        is_phrase, as_term = source.lengths > 1, _rate_as_terms(model, text.vocab)[source.values[source.offsets[:-1]]]
        strength = is_correction * np.where(is_phrase, 1, as_term) * share
        is_term = (strength > _TERM_STRENGTH) & ~is_phrase
        margins = _MARGIN + np.log(share) + (_CORRECTION_MARGIN + _TERM_MARGIN * is_term) * strength
        kept = np.flatnonzero((rank_within_groups(own, -margins) < _MAX_TRANSLATIONS) & (is_correction | is_phrase))
        self.units = list(
            map(_Unit, *(text.vocab.decode(side.take(kept)) for side in (source, target)), margins[kept].tolist())
        )
        terms = list(compress(self.units, is_term[kept]))
        self.terms = {unit.source[0].lower(): set(map(stem, unit.target)) for unit in terms}
        self.units += (other for unit in terms for other in _list_other_forms(unit, model))
        self.numbers: dict[Phrase, list[int]] = {}
        for place, unit in enumerate(self.units):
            self.numbers.setdefault(tuple(map(str.lower, unit.source)), []).append(place)
        self.index = PhraseIndex(list(self.numbers))


def _list_other_forms(unit: _Unit, model: Model) -> list[_Unit]:
    """The other forms of a term's new translation that the corpus has for it, so that it can agree with its context."""
    if len(unit.target) > 1:
        return []
    (word,), known = unit.target, sorted(list_own_translations(model, unit.source[0]))
    forms = (
        form for form in known if form != word and Prefix.similarity(form, word) >= max(len(form), len(word), 7) - 3
    )
    return [unit._replace(target=[form]) for form in forms]


def _rate_as_terms(model: Model, vocab: Vocab) -> Doubles:
    """For each id, from 0 to 1, how far a correction of that source word holds for its other uses.

    It holds in full if the corpus barely has the word, or mostly translates it by forms of one word.
    """
    words, ids = (
        model.derive_from_table(compute_word_statistics),
        model.source_vocab.lookup(map(str.lower, vocab.spellings)),
    )
    return np.where(words.uses[ids] < FEWEST_USES, 1, np.minimum(words.stem_share[ids] / _TERM_SHARE, 1))


def _discount_older_uses(phrase: Ints, position: Longs, was_corrected: Bools) -> Doubles:
    """What each use of a source phrase counts for. The latest counts 1."""
    order = np.lexsort((-position, phrase))
    steps = np.log(np.where(was_corrected, _OVERRULED_DECAY, _DECAY))[order]
    later, counts = np.cumsum(steps) - steps, np.empty(len(phrase))
    counts[order] = np.exp(np.maximum(later - later[np.searchsorted(phrase[order], phrase[order])], -30))
    return counts


def _find_trusted_spans(text: CorrectedText, bitext: Bitext, model: Model) -> Spans:
    """The phrase pairs with a content word, whose content words and outer words are linked, and with no numbers."""
    spans, source, target = find_consistent_spans(bitext, _MAX_WORDS), bitext.source.values, bitext.target.values
    is_linked = np.bincount(bitext.link_source, minlength=len(source)) > 0
    is_target_linked = np.bincount(bitext.link_target, minlength=len(target)) > 0
    has_letters = np.array([any(map(str.isalpha, word)) for word in text.vocab.spellings])
    is_content = (rate_words(model, text.vocab.ids_in(model.source_vocab)).is_expected & has_letters)[source]
    is_trusted = is_linked[spans.source_start] & is_linked[spans.source_end - 1]
    is_trusted &= is_target_linked[spans.target_start] & is_target_linked[spans.target_end - 1]
    is_trusted &= (spans.sum_over_source(is_content) > 0) & (spans.sum_over_source(is_content & ~is_linked) == 0)
    is_trusted &= spans.sum_over_source(text.is_verbatim[source]) + spans.sum_over_target(text.is_verbatim[target]) == 0
    # A very short translation with nothing new in it has probably lost a word to a wrong link.
    letters = np.fromiter(map(len, text.vocab.spellings), np.int64)
    expected = spans.sum_over_source(letters[source]) * model.derive_from_table(compute_word_statistics).length_ratio
    is_whole_phrase = spans.sum_over_target(letters[target]) >= _LEAST_LENGTH * expected
    return spans.take(is_trusted & (is_whole_phrase | (spans.sum_over_target(text.is_corrected) > 0)))
