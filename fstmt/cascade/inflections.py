"""Which words are forms of one another, as a model's units show it.

Two words are taken for forms of one word if they differ by endings that alternate in many other pairs, and the
other language does not tell them apart, as it does `new` and `news`.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import pairwise, permutations
from typing import NamedTuple, TypeVar

import numpy as np
from rapidfuzz.distance import Prefix

from fstmt.cascade.faithful_units import list_likely_translations
from fstmt.cascade.model import Model
from fstmt.core.arrays import Longs
from fstmt.core.trie import NO_NODE
from fstmt.core.vocab import EPSILON
from fstmt.text.memo import memoise

_SHORTEST_STEM, _LONGEST_ENDING = 3, 4  # letters
_STUDIED_WORDS = 20_000  # the commonest ones
_FEWEST_PAIRS = 3  # that show an alternation
_FEWEST_USES = 3  # of a word, for its translations to tell it from another
# Each is a share of the pairs that the commonest of its kind has.
_REGULAR, _DOMINANT, _REGULAR_IN_TARGET = 0.15, 0.7, 0.02
_LEAST_FIT = 1 / 3  # of a target form's uses, that must translate a word inflected as the one at hand is
_COUNTS = (*map(str, range(2, 101)), "%d", "%i", "%u", "%ld", "%lu")

Key = TypeVar("Key")
_Uses = dict[str, float]  # how often each word translates a certain word


class _Alternation(NamedTuple):
    """How a word's ending changes, as `y` does to `ies`."""

    base: str
    form: str


class _Endings:
    """The regular endings of a language, from pairs of a base and its form.

    They depend on the base's last letter, as `d` follows `save` but not `car`. Endings that make new words, such as
    `er` and `ly`, are told by their own last letters, which end far fewer forms than those of inflections do.
    """

    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        changes = defaultdict[str, Counter[_Alternation]](Counter)
        suffixes, last_letters = Counter[str](), Counter[str]()
        for base, form in sorted(pairs):
            if change := _find_alternation(base, form):
                changes[base[-1]][change] += 1
                suffixes[change.form] += not change.base
                last_letters[form[-1]] += 1
        self._letter_shares = _scale_to_commonest(last_letters)
        self._regular = defaultdict[str, list[tuple[str, str, float]]](list)  # by the form's ending
        for letter, counts in changes.items():
            for change, share in _scale_to_commonest(counts).items():
                self._regular[change.form].append((change.base, letter, share))
        self._suffix_shares = _scale_to_commonest(suffixes)
        self._seen_letters = {letter for found in self._regular.values() for _, letter, _ in found}

    def list_bases(self, word: str) -> Iterator[tuple[str, bool]]:
        """Each base that a word's ending allows, and whether the change is so usual that it needs no other evidence."""
        if (letter_share := self._letter_shares.get(word[-1:], 0)) < _REGULAR:
            return
        for cut in range(max(len(word) - _LONGEST_ENDING, _SHORTEST_STEM), len(word)):
            stem, ending = word[:cut], word[cut:]
            for old, letter, share in self._regular.get(ending, ()):
                if share >= _REGULAR and (stem + old)[-1] == letter:
                    yield stem + old, letter_share >= _DOMINANT and (share >= _DOMINANT or not old)
            # The commonest suffix may follow any letter, and any suffix one that the pairs do not show.
            share = self._suffix_shares.get(ending, 0)
            if letter_share >= _DOMINANT and (share == 1 or (share and stem[-1] not in self._seen_letters)):
                yield stem, True


def _scale_to_commonest(counts: Counter[Key]) -> dict[Key, float]:
    """Each count that is no accident, as a share of the highest."""
    most = max(counts.values(), default=0)
    return {key: count / most for key, count in counts.items() if count >= _FEWEST_PAIRS}


class Inflections:
    """The forms of one model's words, all in lower case. Get it through `Model.derive`."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._translations: dict[str, _Uses] = {}  # of each source word, with the commonest word first
        self._sources: dict[str, _Uses] = {}
        for source, targets, uses in () if model.text.letters else list_likely_translations(model):
            # The longest word of a translation is seldom its article or its preposition.
            if source.isalpha() and (target := max(targets, key=len, default="").lower()).isalpha():
                word = source.lower()
                uses += self._translations.setdefault(word, {}).get(target, 0)
                self._translations[word][target] = self._sources.setdefault(target, {})[word] = uses
        self._studied = list(self._translations)[:_STUDIED_WORDS]
        self._endings = _Endings(set(self._list_source_pairs()))
        self.list_bases = memoise(self._list_bases)

    def _list_source_pairs(self) -> Iterator[tuple[str, str]]:
        """Words that begin alike and mean alike. The base is a shortest one, so `opens` is no base of `opened`."""
        groups = defaultdict[tuple[str, str], set[str]](set)
        for word in self._studied:
            for target in self._translations[word]:
                groups[word[:_SHORTEST_STEM], target[:_LONGEST_ENDING]].add(word)
        pairs = {pair for words in groups.values() for pair in permutations(words, 2) if _find_alternation(*pair)}
        longer = {form for base, form in pairs if len(base) < len(form)}
        return ((base, form) for base, form in pairs if base not in longer and len(base) <= len(form))

    def _list_bases(self, word: str) -> list[str]:
        """The source words of which this may be an inflected form. One that means the same rules out the others."""
        bases = dict(self._endings.list_bases(word))
        if alike := [base for base in bases if self._mean_alike(base, word)]:
            return alike
        likely = [base for base, is_dominant in bases.items() if is_dominant]
        told_apart = [base for base in likely if self._is_common(base) and self._is_common(word)]
        # A plural may have a translation of another stem, as `years` has in Polish.
        return likely if told_apart and self._is_counted(word) else [base for base in likely if base not in told_apart]

    def _is_counted(self, word: str) -> bool:
        """Whether the word follows a number in some unit, and so is a plural."""
        label, nodes = self._model.source_vocab.ids.get(word, EPSILON), self._after_numbers
        return bool((self._model.units.phrases.children(nodes, np.full(len(nodes), label)) != NO_NODE).any())

    @cached_property
    def _after_numbers(self) -> Longs:
        """The nodes of the source phrases that are a small number above 1, or an integer's placeholder."""
        ids, phrases = self._model.source_vocab.ids, self._model.units.phrases
        labels = np.array([ids[word] for word in _COUNTS if word in ids], np.int32)
        nodes = phrases.children(np.full(len(labels), phrases.root), labels)
        return nodes[nodes != NO_NODE]

    def _is_common(self, word: str) -> bool:
        return sum(self._translations.get(word, {}).values()) >= _FEWEST_USES

    def _mean_alike(self, one: str, other: str) -> bool:
        ones, others = self._translations.get(one, ()), self._translations.get(other, ())
        return any(_share_stem(first, second) for first in ones for second in others)

    def list_target_forms(self, target: str, source: str, typed: str | None = None) -> set[str]:
        """The forms of `target` that the corpus has for `source`, for another word that it translates, or for theirs.

        With `typed`, which is `source` or a form of it, only those that translate words inflected in that way.
        """
        if not (candidates := self._list_target_candidates(target)):
            return set()
        synonyms, forms = {source, *self._sources.get(target, ())}, set()
        # `target` may itself translate inflected forms.
        synonyms -= {word for word in synonyms - {source} if not synonyms.isdisjoint(self.list_bases(word))}
        for form in candidates:
            uses = self._sources[form]
            plain = synonyms.intersection(uses)
            inflected = {word for word in uses.keys() - plain if not synonyms.isdisjoint(self.list_bases(word))}
            fitting = related = plain | inflected
            if typed:
                fitting = plain if typed == source else {word for word in inflected if word[-1] == typed[-1]}
            if sum(uses[word] for word in fitting) > _LEAST_FIT * sum(uses[word] for word in related):
                forms.add(form)
        return forms

    def _list_target_candidates(self, target: str) -> list[str]:
        """The corpus's target words that are this one, or differ from it by a common alternation."""
        stems = range(max(len(target) - _LONGEST_ENDING, _SHORTEST_STEM), len(target) + 1)
        forms = (target[:stem] + ending for stem in stems for ending in self._target_endings.get(target[stem:], ()))
        return list(filter(self._sources.__contains__, [target, *forms]))

    def is_attested(self, tokens: Iterable[str]) -> bool:
        """Whether each two neighbours among these target words are neighbours in some unit."""
        ids, keys = self._neighbours
        wanted = [ids.get(first, 0) << 32 | ids.get(second, 0) for first, second in pairwise(tokens)]
        return bool((np.searchsorted(keys, wanted) < np.searchsorted(keys, wanted, "right")).all())

    @cached_property
    def _target_endings(self) -> dict[str, list[str]]:
        """For each ending, those that commonly take its place among the translations of a word and of its forms."""
        families = defaultdict[str, set[str]](set)
        for word in self._studied:
            for base in [word, *self.list_bases(word)]:
                families[base].update(self._translations[word])
        pairs = {pair for words in families.values() for pair in permutations(words, 2)}
        counts = Counter(filter(None, (_find_alternation(*pair) for pair in pairs)))
        least = max(_FEWEST_PAIRS, _REGULAR_IN_TARGET * max(counts.values(), default=0))
        endings = defaultdict[str, list[str]](list)
        for change, count in counts.items():
            if count >= least:
                endings[change.base].append(change.form)
        return endings

    @cached_property
    def _neighbours(self) -> tuple[dict[str, int], Longs]:
        """An id for each target word, and the sorted keys of the pairs of ids that are neighbours."""
        vocab, words = self._model.target_vocab, self._model.units.words
        ids = {word.lower(): number for word, number in vocab.ids.items()}
        folded = np.array([ids.get(word.lower(), 0) for word in vocab.spellings], np.int64)[words.values]
        return ids, np.unique((folded[:-1] << 32 | folded[1:])[np.diff(words.owners()) == 0])


def _find_alternation(base: str, form: str) -> _Alternation | None:
    stem = Prefix.similarity(base, form)
    if base == form or stem < _SHORTEST_STEM or max(len(base), len(form)) - stem > _LONGEST_ENDING:
        return None
    return _Alternation(base[stem:], form[stem:])


def _share_stem(one: str, other: str) -> bool:
    """Whether the longer word has the start of the shorter, at its own start or after a prefix."""
    shorter, longer = sorted([one, other], key=len)
    stem = shorter[: max(_SHORTEST_STEM, len(shorter) - _SHORTEST_STEM)]
    return longer.startswith(stem) or (len(stem) > _SHORTEST_STEM and stem in longer)
