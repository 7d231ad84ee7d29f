"""What training and compiling show on standard error: progress bars, and a closing summary."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

from fstmt.core.wording import format_count
from fstmt.formats.languages import describe_direction

if TYPE_CHECKING:
    from fstmt.pipeline.reports.report import Report
    from fstmt.tune.validation import Check

console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
_on_screen: list[Progress] = []  # a console has room for one live display


def _make_bars(**options: Any) -> Progress:
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    return Progress(*columns, console=console, disable=not console.is_terminal, refresh_per_second=4, **options)


@contextmanager
def _display(bars: Progress) -> Iterator[Progress]:
    with bars:
        _on_screen.append(bars)
        try:
            yield bars
        finally:
            _on_screen.remove(bars)


@contextmanager
def show_status(title: str) -> Iterator[None]:
    """On a terminal, show a moving bar for the length of the block, below any others."""
    display = nullcontext(_on_screen[0]) if _on_screen else _display(_make_bars(transient=True, redirect_stdout=False))
    with display as bars:
        task = bars.add_task(title, total=None)
        try:
            yield
        finally:
            bars.remove_task(task)


@contextmanager
def show_progress() -> Iterator[Callable[[str, float], None]]:
    """Yield a progress callback that shows a bar for each stage on a terminal, and a line for each in a log."""
    running: dict[str, TaskID] = {}
    with _display(_make_bars()) as bars:

        def show(title: str, done: float) -> None:
            if title not in running:
                running[title] = bars.add_task(title, total=None)
                if bars.disable:
                    console.print(title)
            if done:
                bars.update(running.pop(title) if done == 1 else running[title], total=1, completed=done)

        yield show


def print_tuning(check: "Check | None") -> None:
    """Say whether the tuned weights were kept, and how they scored on unseen dev sentences."""
    if check is None:
        console.print("The weights are unchanged, as there was nothing fit to tune them on.")
        return
    console.print(
        f"On dev sentences that it had not seen, tuning took the score ({check.metric}) from {check.untuned:.2f} to "
        f"{check.tuned:.2f}, so the {'tuned' if check.passed else 'starting'} weights are kept."
    )


def print_report(report: "Report") -> None:
    """Print a run's timings, data, tuning and test scores."""
    summary = report.training
    console.print(f"\n{'':32} {'seconds':>8} {'peak MB':>8}")
    for timing in summary.timings:
        cached = "  cached" * timing.cached
        console.print(f"{timing.stage:32} {timing.seconds:8.1f} {timing.peak_megabytes or '':8}{cached}")
    console.print(f"\nTrained on {format_count(summary.pairs, 'pair')} in {report.seconds:.1f} s.")
    if any(summary.languages):
        console.print(f"The model translates {describe_direction(summary.languages)}.")
    for side, text in zip(("source", "target"), summary.sample or (), strict=False):
        console.print(f"  A sample {side}: {''.join(filter(str.isprintable, ' '.join(text.split())[:200]))}")
    for reason, count in summary.dropped.items():
        console.print(f"Skipped {count:,} with {reason}.")
    if summary.held_out:
        verb = "was" if summary.held_out == 1 else "were"
        console.print(f"With no dev set given, {summary.held_out:,} of the pairs {verb} held out while tuning.")
    if summary.dev_coverage:
        console.print(f"{summary.dev_coverage.percent:.2f}% of the dev set's source tokens are unknown.")
    if not report.recipe["tune"]["iterations"]:
        console.print("The weights are the recipe's own, as tune.iterations is 0.")
    elif summary.dev_scores:
        print_tuning(summary.check)
        console.print("By round, on the sentences being tuned on:", *(f"{score:.2f}" for score in summary.dev_scores))
    else:
        console.print("The weights are the recipe's own; a dev set would let them be tuned.")
    for name, test in report.tests.items():
        lines = format_count(len(test.translations), "line")
        console.print(f"{name}: {lines}, {test.coverage.percent:.2f}% of source tokens unknown")
        for score in test.scores.values():
            console.print(f"  {score.name:8} {score.score:6.2f}  {score.signature}")
