"""Training from start to finish."""

import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fstmt.align.aligner import align
from fstmt.align.monotone import string_links
from fstmt.core.errors import FstmtError
from fstmt.core.lines import FilePath
from fstmt.core.ragged import Ragged
from fstmt.core.storage import check_destination
from fstmt.formats.links import read_links
from fstmt.pipeline.cache import Progress, Stages
from fstmt.pipeline.data.corpus import Corpus, DevSet, encode_corpus, usable_pairs
from fstmt.pipeline.data.pairs import PairInputs, PairList, with_references
from fstmt.pipeline.data.reading import Text, TrainingData, dev_set, read_data, several
from fstmt.pipeline.domains import DomainTexts, hold_out_main, with_domains
from fstmt.pipeline.families.characters import build_whole_model, distinct_pairs, hold_out_words, new_words, with_memory
from fstmt.pipeline.families.classic import check_classic
from fstmt.pipeline.families.factored import analysed_texts, with_factors
from fstmt.pipeline.grammars import compile_grammars, with_declared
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
from fstmt.system.translator import System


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
    encoding: str = "utf-8",
    threads: int | None = None,
) -> System:
    """Train a system, and save it at `output` if that is given.

    A text is a path or a list of lines. Several references, or several `lm_text`s, are a list of Paths or of lists.
    `pairs` may take the place of `source` and `target`: a TSV, CSV, TMX, XLIFF or PO file, or a list of tuples.
    `settings` changes the recipe, as in {"search.beam": 3}. Data that is not given here comes from the recipe.
    With `report`, the recipe's test sets are scored, and a JSON file and an HTML page are written there.
    """
    checked = load_recipe(recipe, ({"text.tokenized": True} if tokenized else {}) | dict(settings or {}))
    model, files = None if output is None else Path(output), None if report is None else ReportFiles.at(Path(report))
    check_places(model, files)
    declared = checked.data if files else replace(checked.data, tests={})
    texts = source, [] if target is None else [target], dev_source, several(dev_target), several(lm_text)
    data = read_data(*texts, links, encoding, PairInputs(pairs, dev_pairs, languages, columns), declared)
    return run_experiment(checked, data, model, files, threads)[0]


def retune(
    system: System,
    source: Iterable[Translatable],
    target: Text | Sequence[Text],
    settings: Mapping[str, Any] | None = None,
    threads: int | None = None,
) -> System:
    """The system with its weights tuned on `source`, which holds sentences or lattices, and their references."""
    dev = dev_set(list(blocks_of(source)), "the source", several(target), "utf-8")
    return System(tuned(*with_settings(system.model, settings or {}), dev, Stages(), threads)[0])


def check_places(output: Path | None, files: ReportFiles | None) -> None:
    if output:
        check_destination(output)
    if files:
        files.check(output)


def run_experiment(
    recipe: Recipe,
    data: TrainingData,
    output: Path | None,
    files: ReportFiles | None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> tuple[System, Report]:
    """Train, save, test and report. The model is safe before testing begins."""
    started = time.perf_counter()
    system, summary = run_recipe(recipe, data, threads, progress)
    stages, tests = Stages(progress), {}
    if output:
        with stages.timed("Saving"):
            system.save(output)
    for name, test in data.tests.items():
        with stages.timed(f"Testing on {name}"):
            test = test._replace(references=list(map(recipe.clean.targets, test.references)))
            tests[name] = tested(system, test, recipe.score, threads)
    identity = (output.resolve().name, model_fingerprint(output)) if output else ("model", "")
    summary, seconds = replace(summary, timings=summary.timings + stages.timings), time.perf_counter() - started
    report = Report("fstmt report", *identity, summary, seconds, system.weights, recipe.as_table(), tests)
    if files:
        files.write(report)
    return system, report


def run_recipe(
    recipe: Recipe, data: TrainingData, threads: int | None = None, progress: Progress | None = None
) -> tuple[System, Summary]:
    check_classic(recipe)
    stages, grammars = Stages(progress, threads), compile_grammars(recipe.grammars)

    def build(corpus: Corpus, links: Ragged) -> Model:
        return with_declared(build_whole_model(recipe, corpus, links, stages), grammars, recipe, corpus, stages)

    if data.links and recipe.clean.unpunctuate_target:
        raise FstmtError("given links cannot be used with clean.unpunctuate_target, which moves the words")
    data = replace(data, target=recipe.clean.targets(data.target), lm_text=recipe.clean.targets(data.lm_text))
    texts = analysed_texts(DomainTexts.read(recipe, data.source, data.target, data.lm_text), recipe)
    everything = with_factors(stages.run("Tokenising", encode_corpus, *texts[:3], recipe.text), recipe, texts)
    everything = with_domains(everything, recipe, texts, data.dev.references if data.dev else [])
    usable, dropped = usable_pairs(everything, recipe.max_words)
    usable, unwanted = recipe.clean.wanted(texts.source, texts.target, usable)
    corpus = given = everything.take(usable)
    counts = np.array(data.counts)[usable] if data.counts and corpus.text.letters else np.ones(len(usable))
    if corpus.text.letters:
        usable = usable[distinct_pairs(corpus)]
        corpus = everything.take(usable)
    if data.links is None:
        links = _align(corpus, recipe, stages, threads)
    else:
        links = read_links(data.links, everything.source, everything.target).take(usable)
    dev = new_words(data.dev, corpus) if data.dev and corpus.text.letters else data.dev
    rest, held_out = usable, usable[:0]
    if dev is None and recipe.tune.iterations:
        rest, held_out = hold_out_words(corpus.source) if corpus.text.letters else hold_out_main(corpus)
    scores: list[float] = []
    coverage = None
    if len(held_out):
        # The weights come from a model that has not seen the held-out pairs; the final model learns from them too.
        held = np.delete(usable, rest).tolist()
        source, references = with_references((data.source[line], data.target[line]) for line in held)
        trial = build(corpus.take(rest), links.take(rest))
        dev = DevSet(list(blocks_of(source)), references)
        trial, scores = tuned(trial, recipe, dev, stages, threads)
        coverage = coverage_of(trial, dev.source)
        model = replace(build(corpus, links), weights=trial.weights, mbr=trial.mbr)
    else:
        model = replace(build(corpus, links), mbr=recipe.mbr)
        if dev is not None:
            model, scores = tuned(model, recipe, dev, stages, threads)
            coverage = coverage_of(model, dev.source)
    evict()
    dropped = dict(Counter(data.skipped) + Counter(dropped) + unwanted)
    summary = Summary(given.source.size, dropped, len(held_out), scores, coverage, stages.timings)
    return System(with_memory(model, recipe, given, counts)), summary


def tuned(model: Model, recipe: Recipe, dev: DevSet, stages: Stages, threads: int | None) -> tuple[Model, list[float]]:
    """The model with tuned weights, and its dev score before tuning and after each round."""
    source = [tokenise(replace(model, memory=None), block).tokens for block in dev.source]
    dev = dev._replace(references=list(map(recipe.clean.targets, dev.references)))
    # Tuning reads neither of these, so a change in them need not repeat it.
    inputs = replace(model, recipe={}, mbr=MbrSettings()), source, dev.references, recipe.tune
    tuning: Tuning = stages.run(
        "Tuning", tune_weights, *inputs, threads=threads, progress=lambda done: stages.progress("Tuning", done)
    )
    model = replace(model, weights=tuning.weights)
    if recipe.tune.iterations and model.text.letters is None and "input-words" not in recipe.weights:
        model = with_word_bonus(model, dev.source)
    return with_tuned_mbr(model, source, dev.references, recipe, stages, threads), tuning.scores


def _align(corpus: Corpus, recipe: Recipe, stages: Stages, threads: int | None) -> Ragged:
    if corpus.text.letters:
        return stages.run("Aligning letters", string_links, corpus.source, corpus.target, recipe.pieces)
    vocabs = corpus.source_vocab, corpus.target_vocab
    return stages.run("Aligning words", align, corpus.source, corpus.target, *vocabs, recipe.align, threads=threads)
