"""Checking a recogniser's frames, and turning their scores into the costs that the search reads."""

from typing import Any

import numpy as np

from fstmt.core.arrays import Array, Floats, Ints
from fstmt.core.errors import FstmtError
from fstmt.core.jit import inline, kernel
from fstmt.formats.ctc.symbols import BLANK, Symbols

_SCORE_KINDS = ("auto", "log", "probability", "cost")
_AUTO, _LOG, _PROBABILITY, _COST = range(len(_SCORE_KINDS))
_SUM_TOLERANCE = 0.02  # probabilities in half precision add up to 1 only roughly
_MAX_LETTER_SHARE = 0.3  # of the frames; only a blank wins more
_MIN_FRAMES_TO_JUDGE = 50
_PADDING = -1


def check_matrix(shape: tuple[int, ...], dtype: np.dtype[Any], symbols: Symbols) -> None:
    """Refuse an array that cannot be an utterance's scores for these symbols."""
    if dtype.kind != "f":
        raise FstmtError(f"expected a floating-point score for every symbol in every frame, not {dtype.name}")
    if len(shape) != 2:
        raise FstmtError(f"expected a matrix of frames by symbols, not an array of shape {shape}")
    if shape[1] - len(symbols.names) not in (0, 1):
        raise _report_misfit(shape, symbols)


def _report_misfit(shape: tuple[int, ...], symbols: Symbols) -> FstmtError:
    count = len(symbols.names)
    advice = "transpose it" if shape[0] in (count, count + 1) else "are they from the same recogniser?"
    return FstmtError(f"the matrix has {shape[1]:,} columns, but there are {count:,} symbols; {advice}")


class FrameReader:
    """Reads one utterance's frames, a chunk at a time. `scores` is as in `ReadOptions`."""

    def __init__(self, symbols: Symbols, scores: str) -> None:
        self.symbols, self.kind, self.frames_read = symbols, _SCORE_KINDS.index(scores), 0
        self.symbol_in_column = np.empty(0, np.int32)  # known from the first frames that are not padding

    def compute_costs(self, frames: Array) -> Floats:
        """For each frame, how much less likely each of the search's symbols is than the best one, in nats."""
        check_matrix(frames.shape, frames.dtype, self.symbols)
        with np.errstate(over="ignore"):
            values, winners = frames.astype(np.float32, order="C"), np.empty(len(frames), np.int32)
        if (bad := _convert_to_costs(values, self.kind, winners)) < len(frames):
            problem = "NaN" if np.isnan(frames[bad]).any() else "a score that is out of range"
            raise FstmtError(f"frame {self.frames_read + bad:,} holds {problem}")
        if not len(self.symbol_in_column) and (is_real := winners != _PADDING).any():
            self.symbol_in_column = self._assign_columns(values[is_real], winners[is_real])
        if len(self.symbol_in_column) not in (0, frames.shape[1]):
            raise FstmtError(f"these frames have {frames.shape[1]:,} columns, and the earlier ones had not")
        self.frames_read += len(frames)
        return _merge_columns(values, winners, self.symbol_in_column, len(self.symbols.spellings))

    def _assign_columns(self, costs: Floats, winners: Ints) -> Ints:
        """The search's symbol for each column. A blank that has no name shows by how often it wins."""
        symbols, wins = self.symbols, np.bincount(winners, minlength=costs.shape[1])
        assigned = symbols.numbers
        if costs.shape[1] > len(assigned):
            if symbols.names_blank and wins[-1] <= wins[:-1][assigned == BLANK].sum():
                raise _report_misfit(costs.shape, symbols)
            is_first = not symbols.names_blank and (wins[0], -costs[:, 0].sum()) > (wins[-1], -costs[:, -1].sum())
            assigned = np.insert(assigned, 0 if is_first else len(assigned), BLANK)
        elif BLANK not in assigned:
            raise FstmtError("no symbol is called <blank> or <pad>, and the matrix has no further column for a blank")
        top = wins.argmax()
        is_like_blank = wins[top] > _MAX_LETTER_SHARE * len(winners) and len(winners) >= _MIN_FRAMES_TO_JUDGE
        if is_like_blank and (letters := symbols.spellings[assigned[top]]):
            raise FstmtError(f"{letters!r} wins more frames than the blank; are the symbols in the matrix's order?")
        return assigned


@kernel
def _convert_to_costs(values: Floats, kind: int, winners: Ints) -> int:
    """Turn each frame into costs above its best, and note that column. Returns the number of frames before a bad one.

    Logits differ from log probabilities by a constant in each frame, so they need no softmax. A frame of one value
    is a batch's padding.
    """
    for frame in range(len(values)):
        row, lowest, total = values[frame], np.float32(np.inf), np.float32(0)
        for column in range(len(row)):
            row[column] = -row[column] if kind == _COST else row[column]
            lowest, total = min(lowest, row[column]), total + row[column]
        if not total < np.inf or (kind == _PROBABILITY and lowest < 0):
            return frame
        winner = winners[frame] = _find_largest(row)
        if row[winner] == lowest:
            winners[frame] = _PADDING
        elif kind == _PROBABILITY or (kind == _AUTO and lowest >= 0 and abs(total - 1) < _SUM_TOLERANCE):
            for column in range(len(row)):
                row[column] = np.log(row[column])
        best = row[winner]
        for column in range(len(row)):
            row[column] = best - row[column]
    return len(values)


@inline
def _find_largest(row: Floats) -> int:
    place, largest = 0, row[0]
    for column in range(len(row)):
        if row[column] > largest:
            place, largest = column, row[column]
    return place


@kernel
def _merge_columns(values: Floats, winners: Ints, symbol_in_column: Ints, symbols: int) -> Floats:
    """The costs by the search's symbols, where the blank has the least of its columns'. Padding is silence."""
    costs = np.full((len(values), symbols), np.inf, np.float32)
    for frame in range(len(values)):
        if winners[frame] == _PADDING:
            costs[frame, BLANK] = 0
            continue
        for column, symbol in enumerate(symbol_in_column):
            costs[frame, symbol] = min(costs[frame, symbol], values[frame, column])
    return costs
