"""A stored sentence pair, as groups of words that are linked with each other."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from fstmt.text.numbers import BRACKETS

UNLINKED = -1
QUOTES = frozenset("\"'`“”„‟‘’‚«»‹›「」『』")


class Run(NamedTuple):
    """Neighbouring target tokens of one group, or of none."""

    group: int
    words: list[str]
    is_main: bool  # whether it is its group's longest, where the group's source words are placed
    is_split: bool  # whether its group has other runs, as a separable verb has


def fold(token: str) -> str:
    """What a token shares with those that a repair takes for the same."""
    return '"' if token in QUOTES else token.lower()


def is_word(token: str) -> bool:
    """False for a punctuation mark."""
    return token[-1].isalnum() or token[0] in "%{"


class LinkedPair:
    """Each of the `verbatim` tokens, such as placeholders and numbers, is linked with its copy and nothing else."""

    def __init__(self, source: list[str], target: list[str], links: Sequence[int], verbatim: Collection[str]) -> None:
        copies, pairs = _find_copies(source, target, verbatim), list(zip(links[::2], links[1::2], strict=True))
        quotes = [[place for place, token in enumerate(side) if token in QUOTES] for side in (source, target)]
        if copies or quotes[1]:
            # Quotation marks are paired in order too, and any that the translator added belong to no word.
            fixed = copies | dict(zip(*quotes, strict=False))
            taken = {*copies.values(), *quotes[1]}
            pairs = [*fixed.items(), *((i, j) for i, j in pairs if i not in fixed and j not in taken)]
        self.quotes = len(quotes[0]), len(quotes[1])
        own_groups, target_groups = _find_groups(len(source), len(target), pairs)
        self.source, self.is_linked = source, [group != UNLINKED for group in own_groups]
        self.source_groups = _adopt_unlinked(source, own_groups)
        self.copied_groups = {own_groups[position] for position in copies}
        # If a path or the like was translated, the unlinked words beside that are its parts, and go when it does.
        lost = (i for i, word in enumerate(source) if word in verbatim and i not in copies)
        if codes := {self.source_groups[i] for i in lost if not (source[i][0].isdigit() or source[i] in BRACKETS)}:
            _spread_groups(target, target_groups, codes)
        self.runs = _list_runs(target, target_groups)
        added = (
            [j for j, word in enumerate(target) if word in verbatim and j not in copies.values()] if verbatim else []
        )
        self.added_brackets = sum(target[j] in BRACKETS for j in added)
        # A number that the translator wrote for a word goes when that word does. Nothing else may be left behind.
        is_added_safely = all(
            target[j] in BRACKETS or (target[j][0].isdigit() and target_groups[j] != UNLINKED) for j in added
        )
        are_quotes_paired = 0 in self.quotes or self.quotes[0] == self.quotes[1]
        self.is_safe_to_repair = bool(pairs) and is_added_safely and are_quotes_paired


def _find_copies(source: list[str], target: list[str], verbatim: Collection[str]) -> dict[int, int]:
    """For each verbatim source token's position, that of its copy. Equal tokens are paired in order."""
    copies: dict[int, int] = {}
    for token in verbatim:
        places = ([place for place, word in enumerate(side) if word == token] for side in (source, target))
        copies.update(zip(*places, strict=False))
    return dict(sorted(copies.items()))


def _find_groups(sources: int, targets: int, links: list[tuple[int, int]]) -> tuple[list[int], list[int]]:
    """The connected components of the links: a number, or UNLINKED, for each word of the two sides."""
    of_source, of_target = [UNLINKED] * sources, [UNLINKED] * targets
    for i, j in links:
        one, other = of_source[i], of_target[j]
        if one != other and UNLINKED not in (one, other):
            of_source, of_target = (
                [one if each == other else each for each in side] for side in (of_source, of_target)
            )
        of_source[i] = of_target[j] = one if one != UNLINKED else other if other != UNLINKED else i
    return of_source, of_target


def _adopt_unlinked(source: list[str], groups: list[int]) -> list[int]:
    """The groups, with each unlinked token in that of the next linked word, or else of the linked token before it."""
    adopted, previous, waiting = groups.copy(), UNLINKED, list[int]()
    for position, group in enumerate(groups):
        if group == UNLINKED:
            adopted[position] = previous
            waiting.append(position)
            continue
        if waiting and (previous == UNLINKED or is_word(source[position])):
            adopted[waiting[0] : position] = [group] * len(waiting)
        previous, waiting = group, []
    return adopted


def _spread_groups(target: list[str], groups: list[int], spreading: Collection[int]) -> None:
    """Extend these groups over the unlinked tokens on both sides of them, as far as a bracket or a quotation mark."""
    for places in range(len(groups)), range(len(groups))[::-1]:
        for previous, place in pairwise(places):
            if (
                groups[place] == UNLINKED
                and groups[previous] in spreading
                and not (target[place] in QUOTES or target[place] in BRACKETS)
            ):
                groups[place] = groups[previous]


def _list_runs(target: list[str], groups: list[int]) -> list[Run]:
    runs = [(group, [target[j] for j in run]) for group, run in groupby(range(len(target)), groups.__getitem__)]
    counts, longest = Counter(group for group, _ in runs), dict[int, list[str]]()
    counts[UNLINKED] = 0
    for group, words in runs:
        if counts[group] and (group not in longest or len("".join(words)) > len("".join(longest[group]))):
            longest[group] = words
    return [Run(group, words, longest.get(group) is words, counts[group] > 1) for group, words in runs]
