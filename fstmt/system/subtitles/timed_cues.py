"""Making readable cues from translated words, and the times at which their sources were spoken."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from fstmt.core.arrays import Doubles
from fstmt.formats.subtitles import Cue
from fstmt.fst.times import fill_times, spread_times, unknown_times
from fstmt.system.subtitles.passages import Word
from fstmt.system.subtitles.turns import MAX_LINES
from fstmt.text.line_breaks import break_lines, count_lines, find_reach, measure_words, rate_cuts

MIN_SECONDS, MAX_SECONDS = 1.0, 7.0  # for which a cue should be shown
_SHORT_PAUSE, _LONG_PAUSE = 0.3, 1.5  # the one is a good place for a cut; a cue should not span the other

# Beside a cost of 1 for a cue, and of 1 for a cut inside a clause:
_CROSSING_COST = 1.5  # for a cut between words that have changed places
_INNER_SENTENCE_END_COST = 2.0
_INNER_PAUSE_COST = 5.0
_COST_PER_MISSING_SECOND = 4.0


def cut_into_cues(words: Sequence[Word], source_times: Doubles, width: int) -> list[Cue]:
    """Cues of at most two lines, which end at sentence ends, commas and pauses where they can."""
    markups, spoken = [word.markup for word in words], _time_words(words, source_times)
    # The nth word to be shown takes the nth time, so that words which changed places do not make time run backwards.
    starts, ends = np.sort(spoken, axis=0).T
    pauses, cut_costs = np.append(0, starts[1:] - ends[:-1]), rate_cuts(markups)
    inner_costs = _INNER_SENTENCE_END_COST * (cut_costs[:-1] == 0) + _INNER_PAUSE_COST * (pauses > _LONG_PAUSE)
    cut_costs[:-1] *= np.where(pauses > _SHORT_PAUSE, 0.25, 1)
    latest, earliest = np.maximum.accumulate(spoken[:, 0]), np.minimum.accumulate(spoken[::-1, 0])[::-1]
    cut_costs[1:-1] += _CROSSING_COST * (latest[:-1] >= earliest[1:])
    inner, reach, (left, right) = np.cumsum(inner_costs), find_reach(markups, width, MAX_LINES), measure_words(markups)
    shown_until = np.append(starts[1:], ends[-1])  # a short cue may stay on the screen through the pause after it
    best, previous = np.append(0, np.full(len(words), np.inf)), np.zeros(len(words) + 1, np.int64)
    for first in range(len(words)):
        last = np.arange(first, reach[first])
        seconds, fullness = ends[last] - starts[first], (right[last] - left[first]) / (MAX_LINES * width)
        costs = best[first] + 1 + fullness**2 + cut_costs[last + 1] + inner[last] - inner[first]
        missing = np.maximum(MIN_SECONDS - (shown_until[last] - starts[first]), 0)
        costs += np.maximum(seconds - MAX_SECONDS, 0) + _COST_PER_MISSING_SECOND * missing
        is_better = costs < best[last + 1]
        best[last[is_better] + 1], previous[last[is_better] + 1] = costs[is_better], first
    cuts = [len(words)]
    while cuts[-1]:
        cuts.append(previous[cuts[-1]])
    return _build_cues(markups, starts, ends, cuts[::-1], width)


def _time_words(words: Sequence[Word], source_times: Doubles) -> Doubles:
    """When each word's sources were spoken. Words with the same sources share their time by their lengths."""
    times = unknown_times(len(words))
    for index, word in enumerate(words):
        if word.sources:
            times[index] = source_times[word.sources, 0].min(), source_times[word.sources, 1].max()
    times = np.array(fill_times(times) or [(source_times.min(), source_times.max())] * len(words))
    for first, end in pairwise([0, *np.flatnonzero(np.diff(times, axis=0).any(axis=1)) + 1, len(words)]):
        if end - first > 1:
            times[first:end] = spread_times(tuple(times[first]), [word.markup for word in words[first:end]])
    return times


def _build_cues(markups: list[str], starts: Doubles, ends: Doubles, cuts: list[int], width: int) -> list[Cue]:
    cues = []
    for first, end in pairwise(cuts):
        own, next_start = markups[first:end], starts[end] if end < len(markups) else np.inf
        lines = break_lines(own, count_lines(own, width), width)
        cues.append(Cue(float(starts[first]), float(min(ends[end - 1], next_start)), "\n".join(lines)))
    return cues


def lengthen_short_cues(cues: Sequence[Cue]) -> list[Cue]:
    """The cues in order of time. One that would only flash up stays longer, as far as the next one lets it."""
    ordered = sorted(cues, key=lambda cue: cue.start)
    starts = np.array([cue.start for cue in ordered] + [np.inf])
    following = starts[np.searchsorted(starts, starts[:-1], "right")].tolist()
    return [
        cue._replace(end=max(cue.end, min(cue.start + MIN_SECONDS, next_start)))
        for cue, next_start in zip(ordered, following, strict=True)
    ]
