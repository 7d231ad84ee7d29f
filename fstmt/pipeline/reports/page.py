"""A report as one HTML page, with no scripts and nothing to fetch."""

from pathlib import Path

import jinja2

from fstmt.pipeline.recipe import format_recipe
from fstmt.pipeline.reports.report import Report


def load_template(name: str) -> jinja2.Template:
    """A template from this folder, which escapes all that it is given."""
    source = Path(__file__).with_name(name).read_text("utf-8")
    return jinja2.Template(source, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)


def render_page(report: Report) -> bytes:
    """Fill in the template `page.html`."""
    template = load_template("page.html")
    curve, recipe = _plot_scores(report.training.dev_scores), format_recipe(report.recipe)
    return template.render(report=report, training=report.training, curve=curve, recipe=recipe).encode()


def _plot_scores(scores: list[float]) -> list[tuple[float, float]]:
    """The x and y of each score in a picture of 640 by 200."""
    low, high = min(scores, default=0), max(scores, default=0)
    step = 560 / max(len(scores) - 1, 1)
    heights = [(score - low) / (high - low) if high > low else 0.5 for score in scores]
    return [(round(40 + step * index, 1), round(155 - 125 * height, 1)) for index, height in enumerate(heights)]
