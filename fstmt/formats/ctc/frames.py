"""Checking a recogniser's frames, and turning their scores into the costs that the search reads."""

import numpy as np

from fstmt.core.arrays import Array, Floats
from fstmt.core.errors import FstmtError
from fstmt.formats.ctc.symbols import BLANK, Symbols

_SUM_TOLERANCE = 0.02  # probabilities in half precision add up to 1 only roughly
_MAX_LETTER_SHARE = 0.3  # of the frames; only a blank wins more
_MIN_FRAMES_TO_JUDGE = 50


class FrameReader:
    """Reads one utterance's frames, a chunk at a time. `scores` is as in `ReadOptions`."""

    def __init__(self, symbols: Symbols, scores: str) -> None:
        self.symbols, self.scores, self.frames_read = symbols, scores, 0
        self.columns: tuple[Array, Array] | None = None  # the spoken and the silent ones, once a chunk has shown them

    def compute_costs(self, frames: Array) -> Floats:
        """For each frame, how much less likely each of the search's symbols is than the best one, in nats."""
        self._check_shape(frames)
        logs = self._convert_to_logs(frames)
        self.frames_read += len(logs)
        costs = np.full((len(logs), 1 + len(self.symbols.spoken)), np.inf, np.float32)
        costs[:, BLANK] = 0
        best = logs.max(axis=1, keepdims=True)
        is_real = best[:, 0] > logs.min(axis=1)  # frames of one value are a batch's padding, and count as silence
        if is_real.any():
            real = best[is_real] - logs[is_real]
            spoken, silent = self.columns = self.columns or self._find_columns(real)
            costs[is_real] = np.column_stack([real[:, silent].min(axis=1), real[:, spoken]])
        return costs

    def _check_shape(self, frames: Array) -> None:
        if frames.dtype.kind != "f":
            raise FstmtError(f"expected floating-point scores for every symbol in every frame, not {frames.dtype}")
        if frames.shape[1] - len(self.symbols.names) not in (0, 1):
            raise self._misfit(frames.shape)

    def _misfit(self, shape: tuple[int, ...]) -> FstmtError:
        count = len(self.symbols.names)
        advice = "transpose it" if shape[0] in (count, count + 1) else "are they from the same recogniser?"
        return FstmtError(f"the matrix has {shape[1]:,} columns, but there are {count:,} symbols; {advice}")

    def _convert_to_logs(self, frames: Array) -> Floats:
        """Log probabilities but for a constant in each frame, which is all that logits are."""
        with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
            values = frames.astype(np.float32)
            if self.scores == "cost":
                values = -values
            elif self.scores == "probability":
                values = np.log(values)
            elif self.scores == "auto":
                are_probabilities = (values.min(axis=1) >= 0) & (np.abs(values.sum(axis=1) - 1) < _SUM_TOLERANCE)
                values[are_probabilities] = np.log(values[are_probabilities])
        if not (is_valid := values < np.inf).all():
            frame, column = np.argwhere(~is_valid)[0]
            value = "NaN" if np.isnan(frames[frame, column]) else f"the impossible score {frames[frame, column]}"
            raise FstmtError(f"frame {self.frames_read + frame:,} holds {value}")
        return values

    def _find_columns(self, costs: Floats) -> tuple[Array, Array]:
        """The columns of the spoken symbols and of the silent ones. A blank with no name shows by how often it wins."""
        symbols, wins = self.symbols, np.bincount(costs.argmin(axis=1), minlength=costs.shape[1])
        spoken, silent, extra = np.array(symbols.spoken), np.array(symbols.silent, np.int64), len(symbols.names)
        if costs.shape[1] > extra:
            if symbols.names_blank and wins[extra] <= wins[silent].sum():
                raise self._misfit(costs.shape)
            is_first = not symbols.names_blank and (wins[0], -costs[:, 0].min()) > (wins[-1], -costs[:, -1].min())
            spoken, silent = spoken + is_first, np.append(silent + is_first, 0 if is_first else extra)
        elif not len(silent):
            raise FstmtError("no symbol is a blank, and the matrix has no further column for one; call it <blank>")
        top = int(wins[spoken].argmax())
        is_like_blank = wins[spoken[top]] > max(_MAX_LETTER_SHARE * len(costs), wins[silent].sum())
        if is_like_blank and len(costs) >= _MIN_FRAMES_TO_JUDGE and symbols.spellings[1 + top]:
            name = symbols.names[symbols.spoken[top]]
            raise FstmtError(f"{name!r} wins more frames than the blank; are the symbols in the matrix's order?")
        return spoken, silent
