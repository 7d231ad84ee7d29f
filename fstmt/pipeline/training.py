"""Training from start to finish."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from fstmt.align.aligner import align
from fstmt.align.monotone import string_links
from fstmt.core.lines import FilePath
from fstmt.core.parallel import Workers, open_workers
from fstmt.core.ragged import Ragged
from fstmt.core.storage import check_destination
from fstmt.formats.declared import UNSTATED_ENCODING
from fstmt.grammar.grammar import Grammar
from fstmt.models.bitext import AlignedText
from fstmt.models.link_completion import complete_links
from fstmt.pipeline.cache import Progress, Stages
from fstmt.pipeline.data.corpus import Corpus, DevSet
from fstmt.pipeline.data.pairs import PairInputs, PairList
from fstmt.pipeline.data.reading import Text, TrainingData, dev_set, read_data, several
from fstmt.pipeline.families.characters import build_whole_model, with_memory
from fstmt.pipeline.families.classic import check_classic
from fstmt.pipeline.grammars import compile_grammars, with_declared
from fstmt.pipeline.material import Material, prepare_material
from fstmt.pipeline.mbr import with_tuned_mbr
from fstmt.pipeline.recipe import Recipe, load_recipe
from fstmt.pipeline.reports.evaluation import coverage_of, tested
from fstmt.pipeline.reports.report import Report, ReportFiles, Summary, model_fingerprint
from fstmt.pipeline.retuning import with_settings
from fstmt.pipeline.spoken import with_word_bonus
from fstmt.pipeline.tuning import Tuning, tune_weights
from fstmt.pipeline.upkeep import evict
from fstmt.rescore.settings import MbrSettings
from fstmt.system.inputs import Translatable, blocks_of, tokenise
from fstmt.system.model import Model
from fstmt.system.pieces import in_pieces
from fstmt.system.translator import System

_DEV_BATCH = 128  # sentences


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
    dev = dev_set(list(blocks_of(source)), "the source", several(target), "utf-8")
    with open_workers(threads, cluster) as workers:
        return System(tuned(*with_settings(system.model, settings or {}), dev, Stages(workers=workers))[0])


def check_places(output: Path | None, files: ReportFiles | None) -> None:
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
    started, stages = time.perf_counter(), Stages(progress, workers)
    check_classic(recipe)
    grammars = compile_grammars(recipe.grammars)
    data = read()
    languages, sample, material = data.languages, data.sample_pair(), prepare_material(recipe, data, stages)
    del data  # frees the corpus's lines
    system, summary = _learn(recipe, material, grammars, stages)
    system, summary = (
        System(replace(system.model, languages=languages)),
        replace(summary, languages=languages, sample=sample),
    )
    stages, tests = Stages(progress), {}
    if output:
        with stages.timed("Saving"):
            system.save(output)
    for name, test in material.tests.items():
        with stages.timed(f"Testing on {name}"):
            test = test._replace(references=list(map(recipe.clean.targets, test.references)))
            tests[name] = tested(system, test, recipe.score, workers)
    identity = (output.resolve().name, model_fingerprint(output)) if output else ("model", "")
    summary, seconds = replace(summary, timings=summary.timings + stages.timings), time.perf_counter() - started
    report = Report("fstmt report", *identity, summary, seconds, system.weights, recipe.as_table(), tests)
    if files:
        files.write(report)
    return system, report


def _learn(recipe: Recipe, material: Material, grammars: list[Grammar], stages: Stages) -> tuple[System, Summary]:
    def build(corpus: Corpus, links: Ragged) -> Model:
        return with_declared(build_whole_model(recipe, corpus, links, stages), grammars, recipe, corpus, stages)

    corpus, dev, rest = material.corpus, material.dev, material.rest
    links = material.links or _align(corpus, recipe, stages)
    # Weights come from a model that has not seen the held-out pairs; the final model learns from them too.
    model = build(corpus, links) if rest is None else build(corpus.take(rest), links.take(rest))
    model, tuning, coverage = replace(model, mbr=recipe.mbr), Tuning({}, [], None), None
    if dev is not None:
        model, tuning = tuned(model, recipe, dev, stages)
        coverage = coverage_of(model, dev.source)
    if rest is not None:
        weights, mbr = model.weights, model.mbr
        del model
        stages.forget()
        model = replace(build(corpus, links), weights=weights, mbr=mbr)
    evict()
    summary = Summary(
        material.given.source.size,
        material.dropped,
        material.held_out,
        tuning.scores,
        coverage,
        stages.timings,
        tuning.check,
    )
    return System(with_memory(model, recipe, material.given, material.counts)), summary


def tuned(model: Model, recipe: Recipe, dev: DevSet, stages: Stages) -> tuple[Model, Tuning]:
    """The model with tuned weights, and how they scored."""
    dev = dev.select([any(map(str.strip, lines)) for lines in zip(*dev.references, strict=True)])
    forgetful = replace(model, memory=None)
    batch_size = min(_DEV_BATCH, sum(map(len, dev.source)) // 8 + 1)  # batches go to two folds in turn
    source = [tokenise(forgetful, block).tokens for block in in_pieces(dev.source, batch_size)]
    dev = dev._replace(references=list(map(recipe.clean.targets, dev.references)))
    # Tuning reads neither of these, so a change in them need not repeat it.
    inputs = replace(model, recipe={}, mbr=MbrSettings()), source, dev.references, recipe.tune
    tuning: Tuning = stages.share("Tuning", tune_weights, *inputs, progress=partial(stages.progress, "Tuning"))
    model = replace(model, weights=tuning.weights)
    if recipe.tune.iterations and model.text.letters is None and "input-words" not in recipe.weights:
        model = with_word_bonus(model, dev.source)
    return with_tuned_mbr(model, source, dev.references, recipe, stages), tuning


def _align(corpus: Corpus, recipe: Recipe, stages: Stages) -> Ragged:
    if corpus.text.letters:
        return stages.run("Aligning letters", string_links, corpus.source, corpus.target, recipe.pieces)
    vocabs = corpus.source_vocab, corpus.target_vocab
    links = stages.share("Aligning words", align, corpus.source, corpus.target, *vocabs, recipe.align)
    if not recipe.complete_links:
        return links
    return stages.share("Completing links", complete_links, AlignedText(corpus.source, corpus.target, links), *vocabs)
