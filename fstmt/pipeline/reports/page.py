"""A report as one HTML page, with no scripts and nothing to fetch."""

from pathlib import Path
from typing import NamedTuple

import jinja2
import tomli_w

from fstmt.pipeline.recipe import without_blanks
from fstmt.pipeline.reports.report import Report


class _Point(NamedTuple):
    x: float
    y: float
    score: float


def page(report: Report) -> bytes:
    source = Path(__file__).with_suffix(".html").read_text("utf-8")
    template = jinja2.Template(source, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    recipe = tomli_w.dumps(without_blanks(report.recipe))
    curve = _curve(report.training.dev_scores)
    return template.render(report=report, training=report.training, curve=curve, recipe=recipe).encode()


def _curve(scores: list[float]) -> list[_Point]:
    """The scores' places in a picture of 640 by 200."""
    low, high = min(scores, default=0), max(scores, default=0)
    step = 560 / max(len(scores) - 1, 1)
    heights = [(score - low) / (high - low) if high > low else 0.5 for score in scores]
    return [_Point(round(40 + step * n, 1), round(155 - 125 * heights[n], 1), score) for n, score in enumerate(scores)]
