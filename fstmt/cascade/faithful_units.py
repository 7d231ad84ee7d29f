"""Taking the units that would drop, change or invent a number or a placeholder out of the search.

Every source word is read by exactly one unit. So if each unit keeps what it reads, the whole translation does, and the
phrases that the model has learned round `%s` or `5` stay in use.
"""

from collections.abc import Iterator
from itertools import filterfalse
from typing import NamedTuple

import numpy as np

from fstmt.cascade.model import Model
from fstmt.core.arrays import Array, Bools, Ints, Longs
from fstmt.core.ragged import Ragged, concatenate_ranges
from fstmt.core.trie import NO_NODE
from fstmt.core.vocab import FIRST_WORD, Vocab
from fstmt.models.units import UNIT_WEIGHTS, Units
from fstmt.text.numbers import MOST_SPELLED, compute_signature, is_quantity

_DIRECT, _RARITY = map(list(UNIT_WEIGHTS).index, ("direct", "rarity"))
_LEAST_USES = 3  # of a translation, for it to count as the usual one
_LEAST_SHARE = 0.03  # of a word's translations, for one to count as likely
_LAST_RESORT = 1e3  # the cost of a banned run of a hierarchical model, whose rules may leave no other


class Faithfulness(NamedTuple):
    """Which of a model's units are banned, and what follows for its source words."""

    banned: Longs
    cost: float  # of a banned unit
    is_guarded: Bools  # whether all the units left keep the word as it is
    must_be_copied: Bools  # whether the word has lost all its own units
    may_be_spelled: Bools  # whether it is a number that some units write in words
    may_precede_count: Bools  # whether the corpus has a phrase in which such a number follows the word
    keeps_digits: Bools  # whether it is a whole number that all the units left write just as it is


def find_faithful_units(model: Model) -> Faithfulness:
    """Get it through `Model.derive`. Nothing is banned in a model that does not protect."""
    units, nothing = model.units, np.zeros(len(model.source_vocab), np.bool_)
    if not model.text.protects:
        return Faithfulness(np.zeros(0, np.int64), np.inf, nothing, nothing, nothing, nothing, nothing)
    signatures = {"": 0}
    source, target = (_number_signatures(vocab, signatures) for vocab in (model.source_vocab, model.target_vocab))
    if model.parser:
        # Its units are runs of target words, with no source side to compare them with.
        banned = _find_rows_with(units.words, target > 0)
        return Faithfulness(banned, _LAST_RESORT, nothing, source > 0, nothing, nothing, nothing)
    has_signature = np.zeros(model.tuples.size, np.bool_)
    for side, numbers in zip(model.tuples, (source, target), strict=True):
        has_signature[_find_rows_with(side, numbers > 0)] = True
    suspects = _find_rows_with(units.tuples, has_signature)
    phrases, words = units.tuples.take(suspects).expanded(model.tuples.source), units.words.take(suspects)
    involved = np.unique(phrases.values)
    own_units = list_own_units(units, involved)
    # The corpus may usually write 3 as "trois", or "three" as 3. Such a word counts as the number.
    spelled, written, may_be_spelled = target.copy(), source.copy(), nothing.copy()
    for word, usual in _find_usual_first_words(units, involved, own_units):
        text, translation = model.source_vocab.spellings[word], model.target_vocab.spellings[usual]
        if text.isdecimal() and len(text) < 3 and int(text) <= MOST_SPELLED and translation.isalpha():
            spelled[usual], may_be_spelled[word] = source[word], True
        elif not source[word] and is_quantity(compute_signature(translation)):
            written[word] = target[usual]
    readings = (source, target), (source, spelled), (written, target)
    agree = [_are_equal(phrases.mapped(left), words.mapped(right)) for left, right in readings]
    is_faithful = np.logical_or.reduce(agree)
    banned = suspects[~is_faithful]
    must_be_copied = nothing.copy()
    must_be_copied[involved] = own_units.filtered(~np.isin(own_units.values, banned)).lengths == 0
    is_guarded = nothing.copy()
    is_guarded[model.source_vocab.lookup(text for text in signatures if text and not is_quantity(text))] = True
    is_guarded[:FIRST_WORD] = False
    precedes = nothing.copy()
    precedes[phrases.values[:-1][may_be_spelled[phrases.values[1:]] & (np.diff(phrases.owners()) == 0)]] = True
    keeps_digits = _find_kept_numbers(model, phrases, words, is_faithful)
    must_be_copied &= units.translatable
    return Faithfulness(banned, np.inf, is_guarded, must_be_copied, may_be_spelled, precedes, keeps_digits)


def _find_kept_numbers(model: Model, phrases: Ragged, words: Ragged, is_faithful: Bools) -> Bools:
    """Which source words are numbers that no faithful one of these units writes otherwise, as "two" or "2nd"."""
    vocab = model.source_vocab
    numbers = np.zeros(len(vocab), np.int32)
    ids = vocab.lookup(filter(str.isdecimal, vocab.words))
    numbers[ids] = ids
    is_same = _are_equal(phrases.mapped(numbers), words.mapped(numbers[model.target_vocab.ids_in(vocab)]))
    numbers[phrases.take(np.flatnonzero(is_faithful & ~is_same)).values] = 0
    return numbers > 0


def list_own_translations(model: Model, word: str) -> set[str]:
    """The target words in the units that a source word has to itself."""
    ids = model.source_vocab.lookup([word])
    own = model.parser.list_own_units(ids) if model.parser else list_own_units(model.units, ids).values
    return set(map(model.target_vocab.spellings.__getitem__, model.units.words.take(own).values.tolist()))


def list_likely_translations(model: Model) -> Iterator[tuple[str, list[str], float]]:
    """Each source word with each of its own translations, but for the rare ones of faulty links, and its uses."""
    units, ids = model.units, np.arange(FIRST_WORD, len(model.source_vocab), dtype=np.int32)
    if model.parser:  # its units have no counts
        own = Ragged.from_rows([model.parser.list_own_units(word) for word in ids[:, None]])
        uses = np.ones(len(own.values))
    else:
        own = list_own_units(units, ids)
        own = own.filtered(_compute_shares(units, own) >= _LEAST_SHARE)
        uses = _count_uses(units, own.values)
    sources, targets = model.source_vocab.spellings, model.target_vocab.spellings
    rows = units.words.take(own.values).to_lists()
    for word, row, count in zip(ids[own.owners()].tolist(), rows, uses.tolist(), strict=True):
        yield sources[word], [targets[each] for each in row], count


def _count_uses(units: Units, which: Array) -> Array:
    return 1 / np.maximum(units.features[which, _RARITY].astype(np.float64), 1e-3)


def _compute_shares(units: Units, own_units: Ragged) -> Array:
    """The probability of each unit among those of its word."""
    shares, owners = np.exp(-units.features[own_units.values, _DIRECT].astype(np.float64)), own_units.owners()
    return shares / np.bincount(owners, shares)[owners]


def _number_signatures(vocab: Vocab, numbers: dict[str, int]) -> Ints:
    """For each id, the number of its word's signature, or 0. New signatures are added to `numbers`."""
    found, candidates = np.zeros(len(vocab), np.int32), list(filterfalse(str.isalpha, vocab.words))
    found[vocab.lookup(candidates)] = [numbers.setdefault(compute_signature(word), len(numbers)) for word in candidates]
    return found


def _find_rows_with(rows: Ragged, is_wanted: Bools) -> Longs:
    return np.unique(np.searchsorted(rows.offsets, np.flatnonzero(is_wanted[rows.values]), "right") - 1)


def list_own_units(units: Units, words: Array) -> Ragged:
    """For each word, the units whose source phrase is that word alone."""
    nodes = units.phrases.children(np.full(len(words), units.phrases.root), words)
    first, end = (np.where(nodes == NO_NODE, 0, units.first_unit[nodes + side]) for side in (0, 1))
    return Ragged.from_lengths(end - first, concatenate_ranges(first, end).astype(np.int32))


def _find_usual_first_words(units: Units, words: Array, own_units: Ragged) -> list[list[int]]:
    """Pairs of a word and the target word that most of its translations are, or begin with, as "3 匹" does with 3."""
    shares, owners, targets = _compute_shares(units, own_units), own_units.owners(), units.words.take(own_units.values)
    short = np.flatnonzero((targets.lengths == 1) | (targets.lengths == 2))
    pairs = np.column_stack([words[owners[short]], targets.values[targets.offsets[short]]])
    pairs, numbers = np.unique(pairs, axis=0, return_inverse=True)
    uses = np.bincount(numbers, _count_uses(units, own_units.values[short]))
    return pairs[(np.bincount(numbers, shares[short]) > 0.5) & (uses.round() >= _LEAST_USES)].tolist()


def _are_equal(left: Ragged, right: Ragged) -> Bools:
    """For each row, whether the two sides are the same but for their zeros."""
    left, right = left.filtered(left.values > 0), right.filtered(right.values > 0)
    equal = left.lengths == right.lengths
    rows = np.flatnonzero(equal)
    left, right = left.take(rows), right.take(rows)
    equal[rows[left.owners()[left.values != right.values]]] = False
    return equal
