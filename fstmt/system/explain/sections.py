"""An explanation as headed tables of plain text, which the terminal and the page both lay out."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from fstmt.system.explain.evidence import Example
from fstmt.system.explain.explanation import Explanation, Piece, Rival
from fstmt.system.explain.feature_shares import NEGLIGIBLE, Share
from fstmt.system.explain.forced_decoding import Verdict

_UNPRINTABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_VERDICTS = {"chosen": "chosen", "outscored": "outscored", "lost": "lost by the search", "unreachable": "unreachable"}

Cell = str | float


class Section(NamedTuple):
    title: str
    notes: list[str]
    columns: Sequence[str] = ()
    rows: Sequence[Sequence[Cell]] = ()
    has_bars: bool = False  # whether the last column is worth drawing


def visible(text: str) -> str:
    """Control codes would be obeyed by a terminal, and are not allowed in a page."""
    return _UNPRINTABLE.sub("\ufffd", text)


def number(value: float) -> str:
    return f"{value:z.2f}"


def sections(explanation: Explanation) -> Iterator[Section]:
    if explanation.final != explanation.translation:
        notes = [f"All below is about the search. A later step made it: {explanation.final}"]
        yield Section("After the search", notes + [f"{name} acts after the search." for name in explanation.later])
    if explanation.verdict:
        yield _verdict(explanation.verdict)
    yield Section(
        "Phrases",
        ["The translation, piece by piece. A lower cost is better; brackets say what another choice would add."],
        ("source", "translation", "cost", "other choices"),
        list(map(_piece, explanation.pieces)),
    )
    yield _order(explanation)
    if explanation.rivals:
        rows = [(rival.text, rival.margin, _why(rival)) for rival in explanation.rivals]
        yield Section("Runners-up", [], ("translation", "extra cost", "mostly because of"), rows)
    else:
        yield Section("Runners-up", ["No other translation came close."])
    shares = [
        (each.meaning, each.feature, each.value, each.weight, each.cost) for each in explanation.shares if each.cost
    ]
    total = f"Each feature's value times its weight. They add up to {number(explanation.cost)}."
    yield Section(
        "What the cost is made of", [total], ("what is measured", "feature", "value", "weight", "cost"), shares, True
    )
    if examples := [row for piece in explanation.pieces for row in _examples(piece)]:
        note = "Of the pairs with a phrase's source words, how many also have its translation; and the shortest."
        yield Section("In the training data", [note], ("phrase", "pairs", "line", "source", "target"), examples)


def _phrase(words: Sequence[str]) -> str:
    return " ".join(words) or "(nothing)"


def _source(piece: Piece) -> str:
    positions = sorted(piece.positions)
    gaps = [False, *(after > before + 1 for before, after in pairwise(positions))]
    return " ".join("… " * gap + word for gap, word in zip(gaps, piece.source, strict=True))


def _piece(piece: Piece) -> tuple[Cell, ...]:
    how = "" if piece.is_learned else " (unknown, copied)" if piece.source == piece.target else " (as a whole)"
    others = ", ".join(f"{_phrase(other.target)} ({other.margin:+z.2f})" for other in piece.others)
    return _source(piece), _phrase(piece.target) + how, piece.cost, others


def _order(explanation: Explanation) -> Section:
    if explanation.order == sorted(explanation.order):
        return Section("Word order", ["The source was translated in its own order."])
    read = " ".join(explanation.tokens[position] for position in explanation.order)
    return Section("Word order", [f"The source was translated in this order: {read}"])


def _why(rival: Rival) -> str:
    if rival.margin < -NEGLIGIBLE:
        return "nothing: it is better, and a wider search finds it"
    return "; ".join(f"{share.meaning} ({share.cost:+.2f})" for share in rival.differences[:2] if share.cost > 0)


def _verdict(verdict: Verdict) -> Section:
    rows = [_difference(share) for share in verdict.differences]
    title, columns = (
        f"The wanted translation is {_VERDICTS[verdict.kind]}",
        ("what is measured", "feature", "extra cost"),
    )
    return Section(title, [f"Wanted: {verdict.wanted}", *verdict.reasons], columns, rows, has_bars=True)


def _difference(share: Share) -> tuple[Cell, ...]:
    return share.meaning, share.feature, share.cost


def _examples(piece: Piece) -> Iterator[tuple[Cell, ...]]:
    if found := piece.evidence:
        heading = f"{_source(piece)} → {_phrase(piece.target)}", f"{found.with_both:,} of {found.with_source:,}"
        for line, source, target in found.examples or [Example(0, "", "")]:
            yield *heading, str(line or ""), source, target
            heading = "", ""
