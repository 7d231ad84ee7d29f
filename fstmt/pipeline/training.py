"""Training from start to finish."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from fstmt.cascade.model import Position
from fstmt.core.lines import FilePath
from fstmt.core.parallel import open_workers
from fstmt.formats.declared import UNSTATED_ENCODING
from fstmt.formats.given import GivenPairs
from fstmt.grammar.grammar import Grammar
from fstmt.pipeline.build import build_model
from fstmt.pipeline.cache import StageRunner
from fstmt.pipeline.cache_eviction import evict_old_entries
from fstmt.pipeline.data.parallel_text import ParallelText, Text, make_dev_set
from fstmt.pipeline.data.reading import GivenData, read_data
from fstmt.pipeline.families.base import Recipe
from fstmt.pipeline.memory_indexing import index_memory
from fstmt.pipeline.prepared_data import PreparedData, prepare_data
from fstmt.pipeline.quality_fitting import fit_quality
from fstmt.pipeline.recipe import load_recipe
from fstmt.pipeline.reports.evaluation import evaluate_system, measure_coverage
from fstmt.pipeline.reports.report import Report, ReportFiles, TrainingSummary, fingerprint_model
from fstmt.pipeline.retuning import change_settings, tune_model
from fstmt.system.inputs import Translatable, make_blocks
from fstmt.system.model_files import check_destination, save_model
from fstmt.system.system import System


def train(
    recipe: str | Path = "default",
    output: str | Path | None = None,
    *,
    source: Text | None = None,
    target: Text | None = None,
    dev_source: Text | None = None,
    dev_target: Text | Sequence[Text] | None = None,
    pairs: GivenPairs | None = None,
    dev_pairs: GivenPairs | None = None,
    languages: tuple[str, str] | None = None,
    columns: tuple[str | int, str | int] | None = None,
    tokenized: bool = False,
    lm_text: Text | Sequence[Text] = (),
    links: FilePath | None = None,
    settings: Mapping[str, Any] | None = None,
    report: str | Path | None = None,
    encoding: str = UNSTATED_ENCODING,
    threads: int | None = None,
    cluster: str | None = None,
) -> System:
    """Train a system, and save it at `output` if that is given.

    A text is a path or a list of lines. Several references, or several `lm_text`s, are a list of Paths or of lists.
    `pairs` may take the place of `source` and `target`: files or folders of pairs, a dict, or tuples or dicts.
    `settings` changes the recipe, as in {"search.beam": 3}. Data that is not given here comes from the recipe.
    With `report`, the recipe's test sets are scored, and a JSON file and an HTML page are written there.
    `cluster` is the address of a Dask scheduler, whose workers then share the work.
    """
    checked = load_recipe(recipe, ({"text.tokenized": True} if tokenized else {}) | dict(settings or {}))
    model = None if output is None else Path(output)
    files = None if report is None else ReportFiles.from_path(Path(report))
    if files is None:  # test sets are scored only for a report
        checked = replace(checked, data=replace(checked.data, tests={}))
    options = encoding, languages, columns
    training = ParallelText(source, [] if target is None else [target], pairs, *options)
    dev = ParallelText(dev_source, _list_texts(dev_target), dev_pairs, *options)
    given = GivenData(training, dev, lm_texts=_list_texts(lm_text), links=links)
    with open_workers(threads, cluster) as workers:
        return run_experiment(checked, given, model, files, StageRunner(workers=workers))[0]


def retune(
    system: System,
    source: Iterable[Translatable],
    target: Text | Sequence[Text],
    settings: Mapping[str, Any] | None = None,
    threads: int | None = None,
    cluster: str | None = None,
) -> System:
    """The system with its weights tuned on `source`, which holds sentences or lattices, and their references."""
    dev = make_dev_set(list(make_blocks(source)), "the source", _list_texts(target))
    with open_workers(threads, cluster) as workers:
        runner = StageRunner(workers=workers)
        model, _ = tune_model(*change_settings(system.model, settings or {}), dev, runner)
        return System(fit_quality(model, [dev], runner))


def run_experiment(
    recipe: Recipe, given: GivenData, output: Path | None, files: ReportFiles | None, runner: StageRunner
) -> tuple[System, Report]:
    """Read the data, train, save the model at `output`, score the test sets, and write the report to `files`.

    A destination that cannot be used is refused before any work, and the model is saved before testing begins.
    """
    if output:
        check_destination(output)
    if files:
        files.check_destination(output)
    started, grammars = time.perf_counter(), recipe.compile_grammars()
    recipe.check_files()
    data = prepare_data(recipe, read_data(given, recipe.data, recipe.text.level), runner)
    (system, summary), tests = _train_system(recipe, data, grammars, runner), {}
    runner.release_results()
    if output:
        with runner.time_stage("Saving"):
            save_model(system.model, output, is_new=True)
    for name, test in data.tests.items():
        with runner.time_stage(f"Testing on {name}"):
            test = test._replace(references=list(map(recipe.clean.normalise_targets, test.references)))
            tests[name] = evaluate_system(system, test, recipe.score, runner.workers)
    identity = (output.resolve().name, fingerprint_model(output)) if output else ("model", "")
    seconds = time.perf_counter() - started
    report = Report("fstmt report", *identity, summary, seconds, system.weights, system.model.recipe, tests)
    if files:
        from fstmt.pipeline.reports.page import render_page

        files.write(report, render_page(report))
    return system, report


def _train_system(
    recipe: Recipe, data: PreparedData, grammars: list[Grammar], runner: StageRunner
) -> tuple[System, TrainingSummary]:
    """Align the corpus, build the model and tune it."""
    corpus, links, kept = data.corpus, data.links or runner.run(recipe.plan_links(data.corpus)), data.not_held_out
    # Weights come from a model that has not seen the held-out pairs; the final model learns from them too.
    seen = (corpus, links) if kept is None else (corpus.take(kept), links.take(kept))
    model, summary = build_model(recipe, *seen, grammars, runner), replace(data.summary, timings=runner.timings)
    if data.dev is not None:
        model, tuning = tune_model(model, recipe, data.dev, runner)
        coverage = measure_coverage(model, data.dev.source)
        summary = replace(summary, dev_scores=tuning.scores, dev_coverage=coverage, check=tuning.check)
        held_out = [each for each in (data.sample, data.dev) if each]
        model = fit_quality(replace(model, languages=summary.languages), held_out, runner, data.remembered)
    if kept is not None:
        tuned = model.keep_components(lambda component: component.position == Position.CONTEXT)
        del model, seen
        runner.release_results()
        model = replace(
            build_model(recipe, corpus, links, grammars, runner, tuned),
            weights=tuned.weights,
            mbr=tuned.mbr,
            quality=tuned.quality,
        )
    evict_old_entries()
    model = recipe.finish_model(model, data.usable, data.counts)
    if data.remembered:
        memory = runner.call_cached("Indexing the memory", index_memory, [data.remembered])
        model = model.with_component(memory, first=True)
    return System(replace(model, languages=summary.languages)), summary


def _list_texts(texts: Any) -> Sequence[Text]:
    """An argument that is None, one text or several, as a list of texts. A list of strings is one text's lines."""
    if isinstance(texts, str | Path) or (texts and isinstance(texts[0], str)):
        return [texts]
    return texts or []
