"""From a CTC recogniser's frames to word lattices, or to words as the frames arrive."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fstmt.core.arrays import Array
from fstmt.core.errors import FstmtError
from fstmt.formats.ctc.frames import FrameReader, check_matrix
from fstmt.formats.ctc.lexicon import Lexicon
from fstmt.formats.ctc.records import NO_WORD, CtcSettings
from fstmt.formats.ctc.search import FrameSearch, SearchSpace
from fstmt.formats.ctc.symbols import Symbols
from fstmt.formats.lattice_builder import Location, RawLattices, build_lattice_batch
from fstmt.formats.source_lm import SourceLm
from fstmt.fst.lattice import Lattice, LatticeBatch

FRAME_SECONDS = 0.02  # wav2vec2's
CHUNK_FRAMES = 2000  # a longer utterance is settled a chunk at a time
_SETTLING_SECONDS = 5.0
_PAUSE_SECONDS = 0.2  # a sentence may end after such a silence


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
        frame_seconds = FRAME_SECONDS if frame_seconds is None else float(frame_seconds)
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
        return next(iter(build_lattice_batch([self.search(self.split_frames(frames), Location("", None, name))])))

    def lattices(self, utterances: Iterable[Any]) -> LatticeBatch:
        """A lattice for each matrix of a list, or of an array whose first axis is the batch."""
        raws = [self.search(self.split_frames(frames), Location("", None)) for frames in utterances]
        return build_lattice_batch(raws) if raws else LatticeBatch.from_sentences([])

    def stream(self, max_delay: float = 1.0) -> "CtcStream":
        """A search to feed one utterance's frames to. It settles each word within `max_delay` seconds of its end."""
        if not 0 <= max_delay <= 3600:
            raise FstmtError(f"the delay must be from 0 to 3,600 seconds, not {max_delay}")
        return CtcStream(self, round(max_delay / self.frame_seconds))

    def split_frames(self, frames: Any) -> Iterator[Array]:
        """A matrix in chunks. A batch axis of one utterance is dropped."""
        try:
            matrix = np.asarray(frames)
        except ValueError:
            raise FstmtError("expected a matrix of frames by symbols, but the rows differ in length") from None
        matrix = matrix[0] if matrix.ndim == 3 and len(matrix) == 1 else matrix
        check_matrix(matrix.shape, matrix.dtype, self.space.symbols)
        return (matrix[start : start + CHUNK_FRAMES] for start in range(0, len(matrix), CHUNK_FRAMES))

    def search(self, chunks: Iterable[Array], location: Location) -> RawLattices:
        """The lattice of an utterance that comes in chunks of frames."""
        reader, search = FrameReader(self.space.symbols, self.scores), FrameSearch(self.space)
        pieces, final = [], 0
        for chunk in chunks:
            if search.frames:
                cut = search.find_cut(round(_SETTLING_SECONDS / self.frame_seconds))
                pieces.append(search.list_lattice(cut, final))
                final = pieces[-1].arcs["next_state"].max(initial=final)
                search.settle(cut)
            search.advance(reader.compute_costs(chunk))
        arcs, words = search.list_lattice(search.finish(), final)
        if pieces:
            arcs = np.concatenate([*(piece.arcs for piece in pieces), arcs])
            words = [*(word for piece in pieces for word in piece.words), *words]
        final = arcs["next_state"].max()
        settings, shapes = self.space.settings, np.array([[final + 1, len(words), 0, final]])
        costs = {"acoustic": arcs["acoustic"], "lm": arcs["lm"]}
        weights = {"acoustic": settings.acoustic_scale, "lm": settings.lm_scale, "words": settings.word_cost}
        times = np.column_stack([arcs["start"], arcs["end"]]) * self.frame_seconds
        times[arcs["word"] == NO_WORD] = np.nan
        return RawLattices([location], shapes, arcs["source"], arcs["next_state"], words, costs, weights, str, times)


class CtcStream:
    """Recognises one utterance, of any length, as its frames arrive. It has no lattice, only the best words."""

    def __init__(self, decoder: CtcDecoder, delay: int) -> None:
        self._reader, self._search = FrameReader(decoder.space.symbols, decoder.scores), FrameSearch(decoder.space)
        self._decoder, self._delay, self._is_finished = decoder, delay, False

    @property
    def seconds(self) -> float:
        """How much speech it has been fed."""
        return self._search.frames * self._decoder.frame_seconds

    def feed(self, frames: Any) -> Recognised:
        """Search further frames. Each settled word is returned once, and the tentative ones anew each time."""
        self._check_open()
        search, settled = self._search, []
        for chunk in self._decoder.split_frames(frames):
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
        starts, ends = ((arcs[edge] * self._decoder.frame_seconds).tolist() for edge in ("start", "end"))
        return [each for each in map(TimedWord, words, starts, ends) if each.word]
