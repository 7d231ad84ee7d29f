"""From a CTC recogniser's frames to word lattices, or to words as the frames arrive."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from fstmt.core.arrays import Array
from fstmt.core.errors import FstmtError
from fstmt.core.ragged import lengths_to_offsets
from fstmt.core.vocab import EPSILON, Vocab
from fstmt.formats.ctc.frames import FrameReader
from fstmt.formats.ctc.lexicon import Lexicon
from fstmt.formats.ctc.records import CtcSettings
from fstmt.formats.ctc.search import FrameSearch, SearchSpace, WordArcs
from fstmt.formats.ctc.symbols import Symbols
from fstmt.formats.source_lm import SourceLm
from fstmt.fst.graph import Graph
from fstmt.fst.lattice import Lattice, LatticeBatch

FRAME_SECONDS = 0.02  # wav2vec2's
CHUNK_FRAMES = 2000  # a longer utterance is settled a chunk at a time
_SETTLING_SECONDS = 5.0
_PAUSE_SECONDS = 0.4  # a sentence may end after such a silence


class TimedWord(NamedTuple):
    """A word, with its start and end in seconds."""

    word: str
    start: float
    end: float


class Recognised(NamedTuple):
    """The words that have just been settled, and the best guess at those after them, which may change."""

    settled: list[TimedWord]
    tentative: list[TimedWord]


class CtcDecoder:
    """Searches one recogniser's frames with one model's words. Any number of threads may use one.

    Frames are rows of logits, log probabilities or probabilities, in anything that NumPy takes for an array.
    """

    def __init__(
        self,
        symbols: Sequence[str],
        source: SourceLm,
        frame_seconds: float | None = None,
        acoustic_scale: float | None = None,
        scores: str = "auto",
        settings: CtcSettings = CtcSettings(),  # noqa: B008
    ) -> None:
        frame_seconds = FRAME_SECONDS if frame_seconds is None else frame_seconds
        settings = settings if acoustic_scale is None else settings._replace(acoustic_scale=float(acoustic_scale))
        if not 1e-3 <= frame_seconds <= 1:
            raise FstmtError(f"a frame must last from 0.001 to 1 seconds, not {frame_seconds}")
        if not 0 < settings.acoustic_scale <= 1000:
            raise FstmtError("the acoustic scale for CTC posteriors must be above 0, and at most 1,000")
        parsed = Symbols.from_names(symbols)
        lexicon = Lexicon.build(source, parsed)
        settings = settings if lexicon.words else settings._replace(lm_scale=0.0, word_cost=0.0)
        self.space = SearchSpace.build(parsed, lexicon, settings, max(round(_PAUSE_SECONDS / frame_seconds), 1))
        self.frame_seconds, self.scores = frame_seconds, scores

    def lattice(self, frames: Any, name: str = "") -> Lattice:
        """The word lattice, with times, of a matrix of frames by symbols."""
        return next(iter(self.build_batch([self.search(_split_frames(frames))], [name])))

    def lattices(self, utterances: Iterable[Any]) -> LatticeBatch:
        """A lattice for each matrix of a list, or of an array whose first axis is the batch."""
        found = [self.search(_split_frames(frames)) for frames in utterances]
        return self.build_batch(found, [""] * len(found)) if found else LatticeBatch.from_sentences([])

    def stream(self, max_delay: float = 1.0) -> "CtcStream":
        """A search to feed one utterance's frames to. It settles each word within `max_delay` seconds of its end."""
        if not 0 <= max_delay <= 3600:
            raise FstmtError(f"the delay must be from 0 to 3,600 seconds, not {max_delay}")
        return CtcStream(self, round(max_delay / self.frame_seconds))

    def search(self, chunks: Iterable[Array]) -> WordArcs:
        """The lattice of an utterance that comes in chunks of frames, with its states numbered in order from 0."""
        reader, search, pieces = FrameReader(self.space.symbols, self.scores), FrameSearch(self.space), []
        for chunk in chunks:
            if search.frames:
                pieces.append(
                    search.list_lattice(cut := search.find_cut(round(_SETTLING_SECONDS / self.frame_seconds)))
                )
                search.settle(cut)
            search.advance(reader.compute_costs(chunk))
        return _join_pieces([*pieces, search.list_lattice(search.finish())])

    def build_batch(self, found: Sequence[WordArcs], names: Sequence[str]) -> LatticeBatch:
        """The results of `search` as one batch."""
        arcs, words = np.concatenate([each.arcs for each in found]), list(chain(*(each.words for each in found)))
        first_state = lengths_to_offsets([each.arcs["next_state"].max() + 1 for each in found])
        shift = np.repeat(first_state[:-1], [len(each.arcs) for each in found])
        vocab, is_word = Vocab(filter(None, words)), np.fromiter(map(bool, words), np.bool_, len(words))
        label = np.where(is_word, vocab.lookup(words), EPSILON)
        features = np.column_stack([arcs["acoustic"], arcs["lm"], is_word])
        graph, origin = Graph.from_arcs(
            first_state, arcs["source"] + shift, arcs["next_state"] + shift, label, features
        )
        times = np.where(is_word[:, None], np.column_stack([arcs["start"], arcs["end"]]) * self.frame_seconds, np.nan)
        settings = self.space.settings
        weights = {"acoustic": settings.acoustic_scale, "lm": settings.lm_scale, "words": settings.word_cost}
        return LatticeBatch(graph, vocab, weights, list(names), times=times[origin])


class CtcStream:
    """Recognises one utterance, of any length, as its frames arrive. It has no lattice, only the best words."""

    def __init__(self, decoder: CtcDecoder, delay: int) -> None:
        self._reader, self._search = FrameReader(decoder.space.symbols, decoder.scores), FrameSearch(decoder.space)
        self._delay, self._frame_seconds, self._is_finished = delay, decoder.frame_seconds, False

    @property
    def seconds(self) -> float:
        """How much speech it has been fed."""
        return self._search.frames * self._frame_seconds

    def feed(self, frames: Any) -> Recognised:
        """Search further frames. Each settled word is returned once, and the tentative ones anew each time."""
        self._check_open()
        search, settled = self._search, []
        for chunk in _split_frames(frames):
            search.advance(self._reader.compute_costs(chunk))
            settled += self._list_words(cut := search.find_cut(self._delay))
            search.settle(cut)
        return Recognised(settled, self._list_words(search.get_best_state()))

    def finish(self) -> Recognised:
        """End the utterance, which settles the rest of its words."""
        self._check_open()
        self._is_finished = True
        return Recognised(self._list_words(self._search.finish()), [])

    def _check_open(self) -> None:
        if self._is_finished:
            raise FstmtError("this utterance is finished; start another stream")

    def _list_words(self, state: int) -> list[TimedWord]:
        arcs, words = self._search.list_best_path(state)
        starts, ends = ((arcs[edge] * self._frame_seconds).tolist() for edge in ("start", "end"))
        return [each for each in map(TimedWord, words, starts, ends) if each.word]


def _split_frames(frames: Any) -> Iterator[Array]:
    """A matrix in chunks. A batch axis of one utterance is dropped."""
    matrix = np.asarray(frames)
    matrix = matrix[0] if matrix.ndim == 3 and len(matrix) == 1 else matrix
    if matrix.ndim != 2:
        raise FstmtError(f"expected a matrix of frames by symbols, not an array of shape {matrix.shape}")
    return (matrix[start : start + CHUNK_FRAMES] for start in range(0, len(matrix), CHUNK_FRAMES))


def _join_pieces(pieces: Sequence[WordArcs]) -> WordArcs:
    """One lattice from pieces that each begin at the last state of the one before."""
    first = 0
    for arcs, _ in pieces:
        states = np.unique(np.append(0, arcs["next_state"]))
        for end in "source", "next_state":
            arcs[end] = first + np.searchsorted(states, arcs[end])
        first += len(states) - 1
    return WordArcs(np.concatenate([each.arcs for each in pieces]), list(chain(*(each.words for each in pieces))))
