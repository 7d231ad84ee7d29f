"""An explanation as headed tables of plain text, which the terminal and the page both lay out."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from fstmt.system.explain.evidence import Example
from fstmt.system.explain.explanation import Explanation, Piece, Rival
from fstmt.system.explain.feature_shares import NEGLIGIBLE
from fstmt.system.explain.forced_decoding import Verdict

_UNPRINTABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")

Cell = str | float


class Section(NamedTuple):
    """A title, some paragraphs, and perhaps a table."""

    title: str
    notes: list[str]
    columns: Sequence[str] = ()
    rows: Sequence[Sequence[Cell]] = ()
    has_bars: bool = False  # whether the last column is worth drawing


def mask_control_codes(text: str) -> str:
    """The text with U+FFFD for each control code, which a terminal would obey and a page may not hold."""
    return _UNPRINTABLE.sub("\ufffd", text)


def format_number(value: float) -> str:
    """The value to two decimals, with no sign on a zero."""
    return f"{value:z.2f}"


def list_sections(explanation: Explanation) -> Iterator[Section]:
    """The parts of an explanation, in the order in which they are shown."""
    if explanation.final != explanation.translation:
        notes = [f"All below is about the search. A later step made it: {explanation.final}"]
        yield Section("After the search", notes + [f"{name} acts after the search." for name in explanation.later])
    if explanation.warnings:
        yield Section("Warnings", [f"{text[0].upper()}{text[1:]}." for text in explanation.warnings])
    if explanation.verdict:
        yield _describe_verdict(explanation.verdict)
    yield Section(
        "Phrases",
        ["The translation, piece by piece. A lower cost is better; brackets say what another choice would add."],
        ("source", "translation", "cost", "other choices"),
        list(map(_make_piece_row, explanation.pieces)),
    )
    if derivation := explanation.derivation:
        notes = ["Each rule stands above those in its gaps. Its cost includes the language models' for its own words."]
        rules = [("· " * rule.depth + rule.label, rule.source, rule.target, rule.cost) for rule in derivation.rules]
        yield Section("Derivation", [*notes, derivation.tree], ("rule", "source", "translation", "cost"), rules)
    else:
        yield _describe_order(explanation)
    if explanation.rivals:
        rows = [(rival.text, rival.margin, _describe_loss(rival)) for rival in explanation.rivals]
        yield Section("Runners-up", [], ("translation", "extra cost", "mostly because of"), rows)
    else:
        yield Section("Runners-up", ["No other translation came close."])
    costly = (share for share in explanation.shares if share.cost)
    shares = [(share.meaning, share.feature, share.value, share.weight, share.cost) for share in costly]
    total = f"Each feature's value times its weight. They add up to {format_number(explanation.cost)}."
    columns = "what is measured", "feature", "value", "weight", "cost"
    yield Section("What the cost is made of", [total], columns, shares, has_bars=True)
    if examples := [row for piece in explanation.pieces for row in _list_example_rows(piece)]:
        note = "Of the pairs with a phrase's source words, how many also have its translation; and the shortest."
        yield Section("In the training data", [note], ("phrase", "pairs", "line", "source", "target"), examples)


def _format_phrase(words: Sequence[str]) -> str:
    return " ".join(words) or "(nothing)"


def _format_source(piece: Piece) -> str:
    """The piece's source words, with an ellipsis where they are not neighbours."""
    positions = sorted(piece.positions)
    gaps = [False, *(after > before + 1 for before, after in pairwise(positions))]
    return " ".join("… " * gap + word for gap, word in zip(gaps, piece.source, strict=True))


def _describe_origin(piece: Piece) -> str:
    if piece.is_learned:
        return ""
    if piece.source == [""]:
        return " (required)"
    return " (unknown, copied)" if piece.source == piece.target else " (as a whole)"


def _make_piece_row(piece: Piece) -> tuple[Cell, ...]:
    others = ", ".join(f"{_format_phrase(other.target)} ({other.margin:+z.2f})" for other in piece.others)
    return _format_source(piece), _format_phrase(piece.target) + _describe_origin(piece), piece.cost, others


def _describe_order(explanation: Explanation) -> Section:
    if explanation.order == sorted(explanation.order):
        return Section("Word order", ["The source was translated in its own order."])
    read = " ".join(explanation.tokens[position] for position in explanation.order)
    return Section("Word order", [f"The source was translated in this order: {read}"])


def _describe_loss(rival: Rival) -> str:
    """The one or two features that count most against a runner-up."""
    if rival.margin < -NEGLIGIBLE:
        return "nothing: it is better, and a wider search finds it"
    return "; ".join(f"{share.meaning} ({share.cost:+.2f})" for share in rival.differences[:2] if share.cost > 0)


def _describe_verdict(verdict: Verdict) -> Section:
    rows = [(share.meaning, share.feature, share.cost) for share in verdict.differences]
    title = f"The wanted translation is {'lost by the search' if verdict.kind == 'lost' else verdict.kind}"
    columns = "what is measured", "feature", "extra cost"
    return Section(title, [f"Wanted: {verdict.wanted}", *verdict.reasons], columns, rows, has_bars=True)


def _list_example_rows(piece: Piece) -> Iterator[tuple[Cell, ...]]:
    if found := piece.evidence:
        phrases = f"{_format_source(piece)} → {_format_phrase(piece.target)}"
        heading = phrases, f"{found.with_both:,} of {found.with_source:,}"
        for line, source, target in found.examples or [Example(0, "", "")]:
            yield *heading, str(line or ""), source, target
            heading = "", ""
