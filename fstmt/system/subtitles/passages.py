"""Translating the turns that share a sentence as one line, and sharing its words out among them by their links."""

import html
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from fstmt.cascade.results import Result
from fstmt.core.arrays import Doubles
from fstmt.core.lines import split_tokens
from fstmt.core.ragged import Ragged
from fstmt.system.subtitles.turns import Turn
from fstmt.text.cue_markup import TAG, balance_tags, convert, escape, pair_tags, to_plain
from fstmt.text.line_breaks import find_cheapest_cuts, find_reach, measure_words, rate_cuts, split_words
from fstmt.text.messages import Message
from fstmt.text.placeholders import Code, Kind, Piece

# Beside a cost of 1 for each word that is shown in another cue than its source:
_CUT_COST = 0.3  # for a cut inside a clause
_DRIFT_COST = 0.1  # for a word outside its cue's share of the length, which decides where there are no links
_OVERFLOW_COST = 3.0  # for a word that does not fit


class Word(NamedTuple):
    """A word of a translation with the space after it, and the source words that it is linked to."""

    markup: str
    sources: list[int]


def link_words(markup: str, links: Sequence[tuple[int, int]]) -> list[Word]:
    """A translation cut wherever a line may end. Its tags must hold no spaces, since `links` count by those."""
    sources: dict[int, list[int]] = {}
    for source, target in links:
        sources.setdefault(target, []).append(source)
    words, first = [], 0
    for word in split_words(markup):
        end = first + len(split_tokens(word))
        words.append(Word(word, [source for target in range(first, end) for source in sources.get(target, ())]))
        first = end - (not word.endswith(" "))
    return words


class Passage:
    """Turns that are translated as one line, whose tags the cascade places by their links."""

    def __init__(self, turns: Sequence[Turn]) -> None:
        self.turns, self._tags = turns, dict[str, str]()  # the tags, under names that hold no spaces
        own = [list(self._split_pieces(turn.body)) for turn in turns]
        self.line = Message.of([piece for pieces in own for piece in (" ", *pieces)][1:])
        self._first_word = list(accumulate((len(split_tokens(Message.of(pieces))) for pieces in own), initial=0))

    def _split_pieces(self, markup: str) -> Iterator[Piece]:
        codes, first = {}, len(self._tags)
        for opening, closing in pair_tags(markup):
            name = f"{first}-{opening.start()}"
            codes[opening.start()] = Code(f"<{name}>", Kind.OPENING, name)
            codes[closing.start()] = Code(f"</{name}>", Kind.CLOSING, name)
        done = 0
        for tag in TAG.finditer(markup):
            code = codes.get(tag.start()) or Code(f"<{first}-{tag.start()}/>", Kind.POINT)
            yield from (html.unescape(markup[done : tag.start()]), code)
            self._tags[code.text], done = tag[0], tag.end()
        yield html.unescape(markup[done:])

    def count_room(self) -> int:
        """The most characters that the turns' lines can hold besides their margins. Each break stands for a space."""
        return sum(((turn.width or 0) + 1) * turn.lines - turn.margins for turn in self.turns) - 1

    def share_out(self, result: Result) -> list[list[Word]] | None:
        """Each turn's words, with their sources counted in that turn. None if there are too few to go round.

        Words move to a neighbouring turn if that makes the lines fit.
        """
        pieces = self.line.read_translation(result.text)
        markup = "".join(piece.text if isinstance(piece, Code) else escape(piece) for piece in pieces)
        words = link_words(markup, result.links or ())
        if len(self.turns) == 1:
            cuts = [0, len(words)]
        elif len(words) < len(self.turns):
            return None
        else:
            cuts = find_cheapest_cuts(self._rate_shares(words))
        return [
            [
                Word(markup, [source - first for source in sources if first <= source < end])
                for markup, sources in words[slice(*own)]
            ]
            for own, (first, end) in zip(pairwise(cuts), pairwise(self._first_word), strict=True)
        ]

    def write_turns(self, shares: Sequence[Sequence[Word]]) -> list[str]:
        """Each turn's markup, with its own tags and margins. A turn whose translation was rejected is blank."""
        bodies = balance_tags("".join(word.markup for word in words) for words in shares)
        return [
            turn.prefix + convert(body, self._tags.__getitem__, str) + turn.suffix if body or not turn.body else ""
            for turn, body in zip(self.turns, bodies, strict=True)
        ]

    def _rate_shares(self, words: Sequence[Word]) -> Iterator[Doubles]:
        """For each turn, the cost of giving it `words[i:j]`."""
        markups, places = [word.markup for word in words], np.arange(len(words) + 1)
        starts, ends = measure_words(markups)
        source_ends = np.cumsum([len(to_plain(turn.body)) for turn in self.turns])
        by_length = np.searchsorted(source_ends / source_ends[-1], (starts + ends) / 2 / max(ends[-1], 1))
        sources = Ragged.from_rows([word.sources for word in words])
        by_links, linked_word = np.searchsorted(self._first_word, sources.values, "right") - 1, sources.owners()
        cut_costs = _CUT_COST * rate_cuts(markups)
        for index, turn in enumerate(self.turns):
            misplaced = np.bincount(linked_word, np.abs(by_links - index), len(words)) / np.maximum(sources.lengths, 1)
            running = np.append(0, np.cumsum(misplaced + _DRIFT_COST * np.abs(by_length - index)))
            table = running - running[:, None] + cut_costs
            if turn.width is not None:
                reach = find_reach(markups, turn.width - turn.margins, turn.lines)
                table += _OVERFLOW_COST * np.maximum(places - reach[:, None], 0)
            yield table
