"""Planning the repair of a close match, as a frame (Koehn and Senellart 2010).

A frame is the stored translation, cut into slots by its word links. A slot whose source words are unchanged keeps its
target words. Any other holds words of the new sentence, for the search to translate in that place.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from fstmt.models.memory.linked_pairs import QUOTES, UNLINKED, LinkedPair, fold, is_word
from fstmt.text.numbers import BRACKETS

_PAIRED = QUOTES.union(BRACKETS)


class Slot(NamedTuple):
    """One place in a frame."""

    positions: Sequence[int]  # of the new sentence's tokens that are translated here
    target: Sequence[str] = ()  # their stored translation, if it still holds
    is_fixed: bool = False  # whether the search must use that, as no change is near


class NewSentence(NamedTuple):
    """The sentence to translate."""

    tokens: list[str]
    taken: Collection[int]  # the positions of tokens that have a translation already, such as a glossary's
    joined: Collection[int]  # and of those that share it with the token before


class _Change(Enum):
    """How a slot differs from the stored pair. The words beside a change may have to agree with it."""

    NONE = auto()
    EDIT = auto()
    INSERTION = auto()


class _Difference:
    """Which groups of a stored pair a new sentence changes, and to which group each of its tokens belongs."""

    def __init__(self, stored: LinkedPair, sentence: NewSentence) -> None:
        tokens, groups = sentence.tokens, stored.source_groups
        self.group_of, self.is_new, self.edited = [UNLINKED] * len(tokens), [True] * len(tokens), set[int]()
        edits = Levenshtein.opcodes(*([*map(fold, side)] for side in (stored.source, tokens)))
        for kind, start, end, new_start, new_end in edits.as_list():
            if kind == "equal":
                self.group_of[new_start:new_end] = groups[start:end]
                self.is_new[new_start:new_end] = [False] * (end - start)
                continue
            for old, new in zip(range(start, end), range(new_start, new_start + end - start), strict=True):
                if stored.is_linked[old] or is_word(stored.source[old]):
                    self.edited.add(groups[old])
                if kind == "replace" and is_word(stored.source[old]) == is_word(tokens[new]):
                    self.group_of[new] = groups[old]
        self.stale = self.edited | stored.copied_groups | {self.group_of[position] for position in sentence.taken}
        for position in sentence.joined:
            self.group_of[position] = self.group_of[position - 1]


class _Places:
    """Where each token of the new sentence goes: in a group, beside one, or at an end of the frame."""

    def __init__(self, difference: _Difference, tokens: list[str]) -> None:
        self.inside, self.before, self.after = (defaultdict[int, list[int]](list) for _ in range(3))
        self.first, self.last = list[int](), list[int]()
        group_of, is_new = difference.group_of, difference.is_new
        grouped = [position for position, group in enumerate(group_of) if group != UNLINKED]
        for position, group in enumerate(group_of):
            if group != UNLINKED:
                self.inside[group].append(position)
            elif not grouped or (position > grouped[-1] and not any(map(is_word, tokens[position:]))):
                self.last.append(position)
            elif is_new[host := _choose_host(position, grouped, tokens, is_new)]:
                self.inside[group_of[host]].append(position)
            elif position < grouped[0]:
                self.first.append(position)
            else:
                (self.before if position < host else self.after)[group_of[host]].append(position)


def _choose_host(position: int, grouped: list[int], tokens: list[str], is_new: list[bool]) -> int:
    """The neighbour that an inserted token goes with: a changed one, or else the next word."""
    place = bisect_left(grouped, position)
    previous, following = grouped[max(place - 1, 0)], grouped[min(place, len(grouped) - 1)]
    if is_new[previous] != is_new[following]:
        return previous if is_new[previous] else following
    return following if is_word(tokens[following]) else previous


def plan_frame(stored: LinkedPair, sentence: NewSentence) -> list[Slot]:
    """The slots for a sentence, with each of its tokens in exactly one; or none if the pair is of no use to it."""
    if not stored.is_safe_to_repair:
        return []
    found = list(_list_slots(stored, sentence))
    changes, slots = [_Change.NONE, *(change for _, change in found), _Change.NONE], []
    for index, (slot, _) in enumerate(found):
        if slot.target and not slot.is_fixed:
            beside = changes[index], changes[index + 2]
            # A word that translates nothing stays, unless an inserted word may now say the same.
            is_open = _Change.INSERTION in beside or (slot.positions and _Change.EDIT in beside)
            slot = Slot(slot.positions, slot.target, not is_open or not _PAIRED.isdisjoint(slot.target))
        if slot.positions or slot.target:
            slots.append(slot)
    is_useful = any(slot.positions and slot.target for slot in slots)
    return slots if is_useful and _keeps_marks_paired(stored, sentence, slots) else []


def _keeps_marks_paired(stored: LinkedPair, sentence: NewSentence, slots: list[Slot]) -> bool:
    """Whether the frame keeps all the stored brackets or none, and likewise its quotation marks, round something."""
    kept = [word for slot in slots for word in slot.target or [""] * len(slot.positions)]
    if sum(word in BRACKETS for word in kept) not in (0, stored.added_brackets):
        return False
    if not (places := [place for place, word in enumerate(kept) if word in QUOTES]):
        return True
    are_unchanged = (sum(token in QUOTES for token in sentence.tokens), len(places)) == stored.quotes
    return are_unchanged and all(end - start > 1 for start, end in zip(places[::2], places[1::2], strict=False))


def _list_slots(stored: LinkedPair, sentence: NewSentence) -> Iterator[tuple[Slot, _Change]]:
    """A slot for each run of the stored translation, and for each insertion. A slot may be empty."""
    difference = _Difference(stored, sentence)
    places = _Places(difference, sentence.tokens)
    has_words = any(is_word(sentence.tokens[position]) for position in places.first)
    yield Slot(places.first), _Change.EDIT if has_words else _Change.NONE
    for group, words, is_main, is_split in stored.runs:
        change = _Change.EDIT if group in difference.edited else _Change.NONE
        target = words if group == UNLINKED or group not in difference.stale else ()
        if not is_main:
            yield Slot((), target, is_split), change
            continue
        if group in places.before:
            yield Slot(places.before[group]), _Change.INSERTION
        yield Slot(places.inside[group], target, is_split and bool(target)), change
        if group in places.after:
            yield Slot(places.after[group]), _Change.INSERTION
    yield Slot(places.last), _Change.NONE
