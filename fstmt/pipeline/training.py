"""Training from start to finish."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from fstmt.core.errors import FstmtError
from fstmt.core.lines import FilePath
from fstmt.core.parallel import Workers, open_workers
from fstmt.core.storage import check_destination
from fstmt.formats.declared import UNSTATED_ENCODING
from fstmt.grammar.grammar import Grammar, compile_grammar
from fstmt.pipeline.build import build_model
from fstmt.pipeline.cache import Progress, StageRunner
from fstmt.pipeline.cache_eviction import evict
from fstmt.pipeline.data.pairs import PairInputs, PairList
from fstmt.pipeline.data.reading import Text, TrainingData, dev_set, read_data, several
from fstmt.pipeline.families.base import Recipe
from fstmt.pipeline.prepared_data import PreparedData, prepare_data
from fstmt.pipeline.recipe import load_recipe
from fstmt.pipeline.reports.evaluation import coverage_of, tested
from fstmt.pipeline.reports.report import Report, ReportFiles, Summary, model_fingerprint
from fstmt.pipeline.retuning import change_settings, tune_model
from fstmt.pipeline.tuning import Tuning
from fstmt.system.inputs import Translatable, make_blocks
from fstmt.system.system import System


def train(
    recipe: str | Path = "default",
    output: str | Path | None = None,
    *,
    source: Text | None = None,
    target: Text | None = None,
    dev_source: Text | None = None,
    dev_target: Text | Sequence[Text] | None = None,
    pairs: PairList | None = None,
    dev_pairs: PairList | None = None,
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
    model, files = None if output is None else Path(output), None if report is None else ReportFiles.at(Path(report))
    check_places(model, files)
    declared = checked.data if files else replace(checked.data, tests={})
    texts = source, [] if target is None else [target], dev_source, several(dev_target), several(lm_text)
    read = partial(
        read_data,
        *texts,
        links,
        encoding,
        PairInputs(pairs, dev_pairs, languages, columns, checked.text.level),
        declared,
    )
    with open_workers(threads, cluster) as workers:
        return run_experiment(checked, read, model, files, workers)[0]


def retune(
    system: System,
    source: Iterable[Translatable],
    target: Text | Sequence[Text],
    settings: Mapping[str, Any] | None = None,
    threads: int | None = None,
    cluster: str | None = None,
) -> System:
    """The system with its weights tuned on `source`, which holds sentences or lattices, and their references."""
    dev = dev_set(list(make_blocks(source)), "the source", several(target), "utf-8")
    with open_workers(threads, cluster) as workers:
        return System(tune_model(*change_settings(system.model, settings or {}), dev, StageRunner(workers=workers))[0])


def check_places(output: Path | None, files: ReportFiles | None) -> None:
    """Refuse, before any work, a place for the model or the report that cannot be used."""
    if output:
        check_destination(output)
    if files:
        files.check(output)


def run_experiment(
    recipe: Recipe,
    read: Callable[[], TrainingData],
    output: Path | None,
    files: ReportFiles | None,
    workers: Workers,
    progress: Progress | None = None,
) -> tuple[System, Report]:
    """Train, save, test and report. The model is safe before testing begins."""
    started, runner, grammars = time.perf_counter(), StageRunner(progress, workers), _compile_grammars(recipe)
    data = prepare_data(recipe, read(), runner)
    (system, summary), tests = _learn(recipe, data, grammars, runner), {}
    runner.forget()
    if output:
        with runner.timed("Saving"):
            system.save(output)
    for name, test in data.tests.items():
        with runner.timed(f"Testing on {name}"):
            test = test._replace(references=list(map(recipe.clean.targets, test.references)))
            tests[name] = tested(system, test, recipe.score, workers)
    identity = (output.resolve().name, model_fingerprint(output)) if output else ("model", "")
    report = Report(
        "fstmt report", *identity, summary, time.perf_counter() - started, system.weights, system.model.recipe, tests
    )
    if files:
        from fstmt.pipeline.reports.page import page

        files.write(report, page(report))
    return system, report


def _compile_grammars(recipe: Recipe) -> list[Grammar]:
    grammars = [compile_grammar(each.file or name, name, **asdict(each)) for name, each in recipe.grammars.items()]
    for grammar in grammars:
        if grammar.place is None:
            raise FstmtError(f"set grammars.{grammar.name}.place to source, units or target")
    return grammars


def _learn(recipe: Recipe, data: PreparedData, grammars: list[Grammar], runner: StageRunner) -> tuple[System, Summary]:
    corpus, links = data.corpus, data.links or runner.run(recipe.plan_links(data.corpus))
    # Weights come from a model that has not seen the held-out pairs; the final model learns from them too.
    seen = (corpus, links) if data.rest is None else (corpus.take(data.rest), links.take(data.rest))
    model, tuning, coverage = build_model(recipe, *seen, grammars, runner), Tuning({}, [], None), None
    if data.dev is not None:
        model, tuning = tune_model(model, recipe, data.dev, runner)
        coverage = coverage_of(model, data.dev.source)
    if data.rest is not None:
        weights, mbr = model.weights, model.mbr
        del model, seen
        runner.forget()
        model = replace(build_model(recipe, corpus, links, grammars, runner), weights=weights, mbr=mbr)
    evict()
    counts = data.usable.source.size, data.dropped, data.held_out
    summary = Summary(*counts, tuning.scores, coverage, runner.timings, tuning.check, data.languages, data.sample)
    return System(replace(recipe.finish(model, data.usable, data.counts), languages=data.languages)), summary
