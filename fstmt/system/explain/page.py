"""An explanation as one HTML page, with no scripts and nothing to fetch."""

import html
from itertools import accumulate
from pathlib import Path

from rich.cells import cell_len

from fstmt.formats.lattice_drawing import draw_svg
from fstmt.fst.sketch import sketch_lattice
from fstmt.system.explain.explanation import Explanation
from fstmt.system.explain.sections import Cell, Section, format_number, list_sections, mask_control_codes

SENTENCES_DRAWN = 12
_LETTER, _PADDING, _GAP, _BOX, _BETWEEN = 9.1, 8, 6, 28, 70  # pixels
_BAR = 120
_HUES = (212, 28, 145, 285, 55, 345, 180)
_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 16px/1.5 system-ui, sans-serif; color: #222; background: #fff; max-width: 66rem; margin: 2rem auto;
  padding: 0 1rem; overflow-wrap: break-word }
h1 { font-size: 1.6rem; margin: 0 0 1.5rem }
h2 { font-size: 1.1rem; margin: 2.2rem 0 .3rem }
p { margin: .2rem 0 }
.source { font-size: 1.3rem; color: #555 }
.wide { overflow-x: auto; margin-top: .5rem }
table { border-collapse: collapse }
th { color: #666; font-weight: normal; font-size: .85rem }
th, td { text-align: start; vertical-align: top; padding: .25rem 1.2rem .25rem 0; border-bottom: 1px solid #e4e4e4 }
.number { text-align: right; font-variant-numeric: tabular-nums; white-space: nowrap }
.bar { display: inline-block; height: .7rem; background: #c8553d }
.gain { background: #2e8b57 }
</style>"""


def is_explanation(path: Path) -> bool:
    """Whether the file begins as these pages do."""
    start = _HEAD.partition("<style>")[0].encode()
    with path.open("rb") as file:
        return file.read(len(start)) == start


def to_html(explanation: Explanation) -> str:
    """The whole page. All text from the user or the model is escaped."""
    lattice = sketch_lattice(explanation.lattice, SENTENCES_DRAWN)
    return "\n".join(
        [
            _HEAD,
            f"<title>{_escape(explanation.translation)}</title>",
            f'<p class="source" dir="auto">{_escape(explanation.sentence)}</p>',
            f'<h1 dir="auto">{_escape(explanation.translation)}</h1>',
            f'<div class="wide">{_draw_alignment(explanation)}</div>',
            "<p>Lines join words to their translations. Words of one colour were translated together.</p>",
            *map(_render_section, list_sections(explanation)),
            "<h2>The paths that came closest</h2>",
            "<p>Each path from left to right is a translation; the best is bold. Numbers are probabilities.</p>",
            f'<div class="wide">{draw_svg(lattice, len(lattice.graph.label))}</div>',
            "</html>\n",
        ]
    )


def _escape(text: str) -> str:
    return html.escape(mask_control_codes(text))


def _render_section(section: Section) -> str:
    lines = [f"<h2>{_escape(section.title)}</h2>", *(f"<p>{_escape(note)}</p>" for note in section.notes)]
    if section.rows:
        kinds = [' class="number"' * (not isinstance(cell, str)) for cell in section.rows[0]]
        header = "".join(f"<th{kind}>{name}</th>" for name, kind in zip(section.columns, kinds, strict=True))
        bars = _render_bars([float(row[-1]) for row in section.rows]) if section.has_bars else [""] * len(section.rows)
        rows = (f"<tr>{''.join(map(_render_cell, row))}{bar}</tr>" for row, bar in zip(section.rows, bars, strict=True))
        lines += ['<div class="wide"><table>', f"<tr>{header}</tr>", *rows, "</table></div>"]
    return "\n".join(lines)


def _render_cell(cell: Cell) -> str:
    if isinstance(cell, str):
        return f'<td dir="auto">{_escape(cell)}</td>'
    return f'<td class="number">{format_number(cell)}</td>'


def _render_bars(costs: list[float]) -> list[str]:
    """A table cell for each cost, with a bar of proportional length."""
    scale = _BAR / (max(map(abs, costs)) or 1)
    return [
        f'<td><span class="bar{" gain" * (cost < 0)}" style="width: {abs(cost) * scale:.0f}px"></span></td>'
        for cost in costs
    ]


def _draw_alignment(explanation: Explanation) -> str:
    """The source above the translation, each word in the colour of its piece."""
    pieces = list(enumerate(explanation.pieces))
    piece_at = {position: index for index, piece in pieces for position in piece.positions}
    source = [(word, piece_at[position]) for position, word in enumerate(explanation.tokens)]
    target = [(word, index) for index, piece in pieces for word in piece.target]
    (above, tops, top_end), (below, bottoms, bottom_end) = _draw_words(source, 0), _draw_words(target, _BOX + _BETWEEN)
    middle, width, height = _BOX + _BETWEEN // 2, round(max(top_end, bottom_end)), 2 * _BOX + _BETWEEN
    curves = [
        f'<path d="M{tops[i]:.0f} {_BOX}C{tops[i]:.0f} {middle} {bottoms[j]:.0f} {middle} {bottoms[j]:.0f} '
        f'{_BOX + _BETWEEN}" fill="none" stroke-width="2" stroke="{_pick_colour(piece_at[i], 45)}"/>'
        for i, j in explanation.links
    ]
    opening = f'<svg width="{width}" height="{height}" role="img" font-family="monospace" font-size="15">'
    return "\n".join([opening, "<title>Word alignment</title>", *curves, *above, *below, "</svg>"])


def _draw_words(words: list[tuple[str, int]], top: int) -> tuple[list[str], list[float], float]:
    """A box for each word and its piece; the boxes' centres; and where the last one ends."""
    widths = [_LETTER * cell_len(mask_control_codes(word)) + 2 * _PADDING for word, _ in words]
    lefts = list(accumulate((width + _GAP for width in widths), initial=0.0))
    centres = [left + width / 2 for left, width in zip(lefts, widths, strict=False)]
    boxes = [
        f'<rect x="{left:.0f}" y="{top}" width="{width:.0f}" height="{_BOX}" rx="5" fill="{_pick_colour(piece, 88)}"/>'
        f'<text x="{centre:.0f}" y="{top + 19}" text-anchor="middle">{_escape(word)}</text>'
        for (word, piece), left, width, centre in zip(words, lefts, widths, centres, strict=False)
    ]
    return boxes, centres, lefts[-1]


def _pick_colour(piece: int, lightness: int) -> str:
    return f"hsl({_HUES[piece % len(_HUES)]} 65% {lightness}%)"
