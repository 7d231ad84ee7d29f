"""Cues for lattices with times."""

import logging
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from fstmt.cascade.results import Result
from fstmt.core.errors import FstmtError
from fstmt.formats.subtitles import Cue
from fstmt.fst.lattice import LatticeBatch
from fstmt.fst.times import find_spans
from fstmt.system.subtitles.passages import link_words
from fstmt.system.subtitles.timed_cues import cut_into_cues, lengthen_short_cues
from fstmt.text.cue_markup import escape

_MAX_OVERLAP = 1.0  # seconds

log = logging.getLogger(__name__)


def subtitle_lattices(
    batches: Iterable[LatticeBatch], run: Callable[[LatticeBatch], list[Result]], width: int, by_recording: bool
) -> list[Cue]:
    """Cues for the lattices' translations. Recordings follow each other, as each counts its time from 0.

    With `by_recording`, each batch is one. Otherwise, a new one begins with an utterance that starts well before
    the last one ended.
    """
    cues, offset, end, recordings = list[Cue](), 0.0, 0.0, 1
    for is_first, (start, own_end), own_cues in _translate(batches, run, width):
        if end and (is_first if by_recording else start < end - min(_MAX_OVERLAP, (own_end - start) / 2)):
            offset, end, recordings = offset + end, 0.0, recordings + 1
        end = max(end, own_end)
        cues += [cue._replace(start=cue.start + offset, end=cue.end + offset) for cue in own_cues]
    if recordings > 1:
        log.warning("the input holds %d recordings, so each one's cues are put after those of the last", recordings)
    return lengthen_short_cues(cues)


def _translate(
    batches: Iterable[LatticeBatch], run: Callable[[LatticeBatch], list[Result]], width: int
) -> Iterator[tuple[bool, tuple[float, float], list[Cue]]]:
    """For each utterance with times: whether it is the first of its batch, its start and end, and its cues."""
    for batch in batches:
        spans = find_spans(batch.graph, batch.times)
        for name, span, length in zip(batch.names, spans, batch.graph.labels().lengths, strict=True):
            if length and not span:
                raise FstmtError(f"{name or 'a lattice'} has no word times, which subtitles need")
        timed = ((span, result) for span, result in zip(spans, run(batch), strict=True) if span)
        for index, (span, result) in enumerate(timed):
            words = link_words(escape(result.text), (result.source_times and result.links) or ())
            times = np.array(result.source_times or [span])
            yield index == 0, span, cut_into_cues(words, times, width) if words else []
