"""Plain words as a recogniser's lattices, and links from their translations back to those words.

The speech stage splits, joins, drops and adds words, but times follow every arc. So each word gets a time of its own,
by which it is found again.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fstmt.cascade.results import Result
from fstmt.core.arrays import Doubles
from fstmt.core.lines import split_tokens
from fstmt.formats.nonwords import token_to_word
from fstmt.fst.lattice import LatticeBatch

_TICK = 1e-9  # seconds: far too short to count as a pause


def make_times_distinct(times: Doubles) -> Doubles:
    """Starts and ends of successive words, moved a little so that both rise strictly."""
    rising = np.maximum.accumulate(np.maximum.accumulate(times, axis=1), axis=0)
    tick = max(_TICK, 4 * np.spacing(np.abs(rising).max(initial=0)))  # seconds since 1970 have coarser steps
    return rising + tick * (np.arange(len(times))[:, None] + [0, 1])


def invent_times(line: str) -> Doubles:
    """Distinct times, with no pauses, for the words of a line."""
    return make_times_distinct(np.zeros((len(split_tokens(line)), 2)))


def read_transcripts(lines: Sequence[str], times: Doubles | None = None) -> LatticeBatch:
    """Each line as a lattice of one path, without markers such as `[noise]`. `times` has a row for each word."""
    times = np.vstack([np.zeros((0, 2)), *map(invent_times, lines)]) if times is None else times
    lattices = replace(LatticeBatch.from_sentences(list(map(split_tokens, lines))), times=times)
    return lattices.respelled(lambda token: token_to_word(token).split())


def link_to_transcript(result: Result, line: str, times: Doubles) -> Result:
    """The result with links to the words of the line, which had these times. An added mark is the word before."""
    starts, ends = np.array(result.source_times or []).reshape(-1, 2).T
    lasts = np.searchsorted(times[:, 1], ends)
    firsts = np.minimum(np.searchsorted(times[:, 0], starts, "right") - 1, lasts)
    typed = [range(first, last + 1) for first, last in np.column_stack([firsts, lasts]).tolist()]
    links = {(word, target) for source, target in result.links or () if typed for word in typed[source]}
    return result._replace(source=line, links=sorted(links), source_times=None)
