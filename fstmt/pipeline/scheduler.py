"""Running a graph of stages on several threads."""

from collections.abc import Callable
from threading import Condition
from typing import Any

from fstmt.core.parallel import Workers
from fstmt.core.stage_graph import Stage


def run_graph(goal: Stage, run: Callable[[Stage, list[Any]], Any], workers: Workers) -> Any:
    """The result of the goal stage. `run` is called once for each stage, with its inputs, when those are ready.

    This is list scheduling: of the stages that are ready, the one with the longest path to the goal goes first.
    """
    lengths = _measure_critical_paths(goal)
    waiting, results, changed = sorted(lengths, key=lambda stage: -lengths[stage]), dict[Stage, Any](), Condition()

    def find_ready() -> Stage | None:
        return next((stage for stage in waiting if all(need in results for need in stage.needs)), None)

    def take_next() -> Stage | None:
        with workers.release_core(), changed:
            changed.wait_for(lambda: not waiting or find_ready())
            if stage := find_ready():
                waiting.remove(stage)
            return stage

    def work() -> None:
        try:
            while stage := take_next():
                result = run(stage, [results[each] if isinstance(each, Stage) else each for each in stage.inputs])
                with changed:
                    results[stage] = result
                    changed.notify_all()
        finally:  # after a failure, no further stage may begin
            with changed:
                waiting.clear()
                changed.notify_all()

    workers.together(*[work] * workers.threads)
    return results[goal]


def _measure_critical_paths(goal: Stage) -> dict[Stage, int]:
    """For every stage that the goal needs, the most titled stages on a path from it to the goal."""
    lengths, unvisited = dict[Stage, int](), [(goal, 0)]
    for stage, after in unvisited:
        if (length := after + bool(stage.title)) > lengths.get(stage, -1):
            lengths[stage] = length
            unvisited += [(need, length) for need in stage.needs]
    return lengths
