"""Acceptors of characters: regular expressions and word lists.

They are not determinised, as a search follows only the states that its own hypotheses reach. So no expression takes
exponential time or memory.
"""

import re
from collections.abc import Callable, Collection, Hashable, Iterable
from functools import cached_property, lru_cache
from re import _compiler, _parser  # type: ignore[attr-defined]
from typing import Any

from fstmt.core.errors import FstmtError

MAX_POSITIONS = 2000  # characters in an expression, once its counted repeats are written out
_REMEMBERED_READS = 1 << 16

_EDGE, _WORD, _OTHER = range(3)  # what can be on each side of an anchor
_ANCHORS: dict[Any, Callable[[int, int], bool]] = {
    _parser.AT_BEGINNING: lambda before, after: before == _EDGE,
    _parser.AT_BEGINNING_STRING: lambda before, after: before == _EDGE,
    _parser.AT_END: lambda before, after: after == _EDGE,
    _parser.AT_END_STRING: lambda before, after: after == _EDGE,
    _parser.AT_BOUNDARY: lambda before, after: (before == _WORD) != (after == _WORD),
    _parser.AT_NON_BOUNDARY: lambda before, after: (before == _WORD) == (after == _WORD),
}
_is_word_character = re.compile(r"\w").match

Anchored = tuple[int, frozenset[Any]]  # a position, and the anchors that must hold on the way to or from it


class CharacterAcceptor:
    """A nondeterministic acceptor whose states are any hashable values."""

    start: Hashable

    def step(self, state: Any, character: str) -> Iterable[Hashable]:
        raise NotImplementedError

    def is_final(self, state: Any) -> bool:
        raise NotImplementedError

    def read(self, state: Hashable, text: str) -> set[Hashable]:
        """The states that `text` leads to."""
        states = {state}
        for character in text:
            if not (states := {reached for each in states for reached in self.step(each, character)}):
                break
        return states

    @cached_property
    def read_word(self) -> Callable[[Hashable, str], set[Hashable]]:
        """`read`, for the short texts that recur."""
        return lru_cache(_REMEMBERED_READS)(self.read)

    def accepts(self, text: str) -> bool:
        return any(map(self.is_final, self.read(self.start, text)))


class RegularExpression(CharacterAcceptor):
    """The texts that an expression in Python's syntax matches whole, as a position automaton (Glushkov 1961).

    A state is the position that has just been read, and the kind of character that was read there.
    `is_in_word` says which characters count as a word's, for its boundaries.
    """

    start = 0, _EDGE

    def __init__(
        self, pattern: str, max_positions: int = MAX_POSITIONS, is_in_word: Callable[[str], object] = _is_word_character
    ) -> None:
        self.pattern, self._max_positions, self._is_in_word = pattern, max_positions, is_in_word
        self._tests: list[Any] = [None]  # for each position, whether a character matches there
        self._follow: list[set[Anchored]] = [set()]
        self._moves: dict[tuple[Any, str], list[Hashable]] = {}
        try:
            parsed = _parser.parse(pattern)
            self._ends = self._add_sequence(parsed, {(0, frozenset())}, parsed.state.flags)
        except (re.error, RecursionError, OverflowError) as error:
            raise FstmtError(f"the regular expression {pattern!r} is malformed: {error}") from None

    def step(self, state: tuple[int, int], character: str) -> Iterable[Hashable]:
        if (state, character) not in self._moves:
            (position, before), kind = state, _WORD if self._is_in_word(character) else _OTHER
            following = (each for each, anchors in self._follow[position] if _hold(anchors, before, kind))
            self._moves[state, character] = [(each, kind) for each in following if self._tests[each](character)]
        return self._moves[state, character]

    def is_final(self, state: tuple[int, int]) -> bool:
        return any(position == state[0] and _hold(anchors, state[1], _EDGE) for position, anchors in self._ends)

    def _add_sequence(self, items: Any, ends: set[Anchored], flags: int) -> set[Anchored]:
        """Add positions for parsed items that may follow any of `ends`. Returns those at which they may end."""
        for operator, argument in items:
            if operator in (_parser.LITERAL, _parser.NOT_LITERAL, _parser.IN, _parser.ANY):
                test = _compiler.compile(_parser.SubPattern(_parser.State(), [(operator, argument)]), flags).match
                first = {(self._add_position(test), frozenset[Any]())}
                self._connect(ends, first)
                ends = first
            elif operator == _parser.AT:
                ends = {(position, anchors | {argument}) for position, anchors in ends}
            elif operator == _parser.BRANCH:
                ends = set().union(*(self._add_sequence(branch, ends, flags) for branch in argument[1]))
            elif operator == _parser.SUBPATTERN:
                _, added, removed, group = argument
                ends = self._add_sequence(group, ends, _compiler._combine_flags(flags, added, removed))
            elif operator in (_parser.MAX_REPEAT, _parser.MIN_REPEAT):
                least, most, body = argument
                ends = self._add_repeat(least, most, body, ends, flags)
            else:
                raise FstmtError(
                    f"the regular expression {self.pattern!r} has a look-around, a back-reference or an atomic part, "
                    "which the search cannot follow"
                )
        return ends

    def _add_repeat(self, least: int, most: int, body: Any, ends: set[Anchored], flags: int) -> set[Anchored]:
        is_endless = most == _parser.MAXREPEAT
        self._check_size(least if is_endless else most)
        for _ in range(least):
            ends = self._add_sequence(body, ends, flags)
        if is_endless:
            entry = self._add_position(None)  # never reached; it only collects the body's first positions
            last = {end for end in self._add_sequence(body, {(entry, frozenset())}, flags) if end[0] != entry}
            self._connect(ends | last, self._follow[entry])
            return ends | last
        optional = set(ends)
        for _ in range(most - least):
            optional |= (ends := self._add_sequence(body, ends, flags))
        return optional

    def _add_position(self, test: Any) -> int:
        self._check_size(len(self._tests))
        self._tests.append(test)
        self._follow.append(set())
        return len(self._tests) - 1

    def _connect(self, ends: set[Anchored], firsts: set[Anchored]) -> None:
        for end, anchors in ends:
            self._follow[end] |= {(first, anchors | own) for first, own in firsts}

    def _check_size(self, positions: int) -> None:
        if positions > self._max_positions:
            raise FstmtError(f"the regular expression {self.pattern!r} has over {MAX_POSITIONS:,} characters in full")


def _hold(anchors: Iterable[Any], before: int, after: int) -> bool:
    return all(_ANCHORS[anchor](before, after) for anchor in anchors)


@lru_cache(64)
def compile_pattern(pattern: str) -> RegularExpression:
    """The acceptor for an expression. Lines often share one."""
    return RegularExpression(pattern)


class WordListAcceptor(CharacterAcceptor):
    """The texts whose letters all belong to listed words, in any case. A state is the unfinished word.

    The words are in lower case. With `may_touch`, nothing need stand between two of them, as in Chinese.
    """

    start = ""

    def __init__(self, words: Collection[str], may_touch: bool) -> None:
        self._words, self._may_touch = {"", *words}, may_touch
        self._prefixes = {word[:end] for word in words for end in range(1, len(word) + 1)}

    def step(self, state: str, character: str) -> Iterable[str]:
        character, is_whole = character.lower(), state in self._words
        reached = {state + character}
        if is_whole and (self._may_touch or not state[-1:].isalpha()):
            reached.add(character)
        return reached & self._prefixes | ({""} if is_whole and not character.isalpha() else set())

    def is_final(self, state: str) -> bool:
        return state in self._words


class Complement(CharacterAcceptor):
    """The texts that another acceptor rejects. A state is a set of that one's, so it is determinised as it is read."""

    def __init__(self, acceptor: CharacterAcceptor) -> None:
        self._acceptor, self.start = acceptor, frozenset([acceptor.start])
        self._moves: dict[tuple[Hashable, str], list[Hashable]] = {}

    def step(self, state: frozenset[Hashable], character: str) -> Iterable[Hashable]:
        if (state, character) not in self._moves:
            reached = frozenset(following for each in state for following in self._acceptor.step(each, character))
            self._moves[state, character] = [reached]
        return self._moves[state, character]

    def is_final(self, state: frozenset[Hashable]) -> bool:
        return not any(map(self._acceptor.is_final, state))
