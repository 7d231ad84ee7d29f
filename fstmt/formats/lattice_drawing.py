"""Pictures of lattices: Graphviz's DOT, or SVG that needs no other program.

An arc shows its word and its posterior, and the best path is bold.
"""

import heapq
import html
import re
import unicodedata
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array
from fstmt.core.vocab import EPSILON
from fstmt.fst.lattice import Lattice
from fstmt.fst.paths import best_paths
from fstmt.fst.pruning import compute_regrets, posteriors, prune

MAX_ARCS = 80
_LANE_HEIGHT, _BEND, _MARGIN, _LETTER_WIDTH = 24, 22, 20, 7.8  # pixels
_UNPRINTABLE = re.compile("[\0-\x1f\ud800-\udfff\ufffe\uffff]")
_BEST_COLOUR, _OTHER_COLOUR = "#1a5fb4", "#77767b"


class _Arc(NamedTuple):
    """An arc to draw."""

    source: int
    target: int
    word: str
    posterior: float
    is_best: bool

    @property
    def text(self) -> str:
        return f"{self.word} {self.posterior:.2f}"


def _replace_unprintable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", text)


def _select_arcs(lattice: Lattice, max_arcs: int, chosen: Array | None = None) -> list[_Arc]:
    """The best arcs, best first, with the posteriors that they have in the whole lattice."""
    costs = lattice.costs()
    if chosen is not None:  # these costs make the chosen path the best
        costs = (compute_regrets(lattice.graph, costs) + 1e-3).astype(np.float32)
        costs[chosen] = 0
    graph, origin = prune(lattice.graph, costs, max_arcs=max_arcs)
    is_best = np.isin(np.arange(len(origin)), best_paths(graph, costs[origin]).arcs.values)
    words = [
        "ε" if label == EPSILON else _replace_unprintable(lattice.vocab.spellings[label])
        for label in graph.label.tolist()
    ]
    arc_posteriors = posteriors(lattice.graph, lattice.costs())[origin].tolist()
    arcs = list(map(_Arc, graph.sources().tolist(), graph.next_state.tolist(), words, arc_posteriors, is_best.tolist()))
    return [arcs[index] for index in np.lexsort((compute_regrets(graph, costs[origin]), ~is_best))]


def draw_dot(lattice: Lattice, max_arcs: int = MAX_ARCS) -> str:
    """A Graphviz digraph of the lattice's best `max_arcs` arcs."""

    def quote(text: str) -> str:
        return '"' + text.replace("&", "&amp;").replace("\\", "\\\\").replace('"', '\\"') + '"'

    arcs = _select_arcs(lattice, max_arcs)
    lines = [
        f"digraph {quote(_replace_unprintable(lattice.name))} {{",
        "  rankdir=LR",
        '  node [shape=circle label="" width=0.15]',
    ]
    lines.append(f"  {max((arc.target for arc in arcs), default=0)} [shape=doublecircle]")
    for arc in sorted(arcs):
        style = f' penwidth=2 color="{_BEST_COLOUR}"' * arc.is_best
        lines.append(f"  {arc.source} -> {arc.target} [label={quote(arc.text)}{style}]")
    return "\n".join([*lines, "}", ""])


def _estimate_text_width(text: str) -> float:
    return _LETTER_WIDTH * sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)


def _lay_out_lanes(arcs: list[_Arc]) -> tuple[dict[int, float], dict[int, int], list[int]]:
    """Each state's x and lane, and each arc's lane. An arc has its lane to itself, so words never overlap."""
    x = {0: float(_MARGIN)}
    for arc in sorted(arcs):
        x[arc.target] = max(x.get(arc.target, 0), x[arc.source] + _estimate_text_width(arc.text) + 2 * _BEND)
    lanes, busy, free = [0] * len(arcs), [], []  # type: ignore[var-annotated]
    for index in sorted(range(len(arcs)), key=lambda index: x[arcs[index].source]):
        if not arcs[index].is_best:  # the best path runs straight along lane 0
            while busy and busy[0][0] <= x[arcs[index].source]:
                heapq.heappush(free, heapq.heappop(busy)[1])
            lanes[index] = heapq.heappop(free) if free else len(busy) + 1
            heapq.heappush(busy, (x[arcs[index].target], lanes[index]))
    state_lanes = {0: 0}
    for arc, lane in zip(arcs, lanes, strict=True):
        state_lanes.setdefault(arc.target, lane)
    return x, state_lanes, lanes


def draw_svg(lattice: Lattice, max_arcs: int = MAX_ARCS, chosen: Array | None = None) -> str:
    """An <svg> element of the best `max_arcs` arcs. `chosen` is the arcs of a path to draw in the best one's place.

    It is a whole file, and embeds in HTML: it has no ids or scripts.
    """
    arcs = _select_arcs(lattice, max_arcs, chosen)
    x, state_lanes, lanes = _lay_out_lanes(arcs)
    width, height = round(max(x.values())) + _MARGIN, 2 * _MARGIN + _LANE_HEIGHT * max(lanes, default=0)
    lines, words = [], []
    for arc, lane in zip(arcs, lanes, strict=True):
        left, right, colour = x[arc.source], x[arc.target], _BEST_COLOUR if arc.is_best else _OTHER_COLOUR
        start, level, end = (
            _MARGIN + _LANE_HEIGHT * at for at in (state_lanes[arc.source], lane, state_lanes[arc.target])
        )
        leave = f"M{left:.0f} {start}c{_BEND // 2} 0 {_BEND // 2} {level - start} {_BEND} {level - start}"
        enter = f"H{right - _BEND:.0f}c{_BEND // 2} 0 {_BEND // 2} {end - level} {_BEND} {end - level}"
        thickness = 0.6 + 2 * arc.posterior
        lines.append(f'<path d="{leave}{enter}" fill="none" stroke="{colour}" stroke-width="{thickness:.1f}"/>')
        weight = ' font-weight="bold"' * arc.is_best
        posterior = f'<tspan fill="{_OTHER_COLOUR}" font-size="10" dx="4">{arc.posterior:.2f}</tspan>'
        words.append(f'<text x="{left + _BEND:.0f}" y="{level - 5}"{weight}>{html.escape(arc.word)}{posterior}</text>')
    dots = [
        f'<circle cx="{x[state]:.0f}" cy="{_MARGIN + _LANE_HEIGHT * lane}" r="3"/>'
        for state, lane in state_lanes.items()
    ]
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
        ' role="img" font-family="monospace" font-size="13" fill="currentColor">'
    )
    title = f"<title>{html.escape(_replace_unprintable(lattice.name) or 'lattice')}</title>"
    return "\n".join([opening, title, *lines, *dots, *words, "</svg>", ""])
