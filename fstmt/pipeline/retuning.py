"""Tuning a whole model on a dev set, in training or afterwards, and changing the settings that need no training."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from fstmt.cascade.contracts import InputReader
from fstmt.cascade.model import Model
from fstmt.cascade.results import Options
from fstmt.components.sparse_reranking import SparseReranker, learn_reranker
from fstmt.core.errors import FstmtError
from fstmt.core.parallel import Workers
from fstmt.pipeline.cache import StageRunner
from fstmt.pipeline.data.parallel_text import DevSet
from fstmt.pipeline.families.base import Recipe
from fstmt.pipeline.families.choose_family import parse_stored_recipe
from fstmt.pipeline.mbr_tuning import tune_mbr
from fstmt.pipeline.tuning import Tuning, tune_weights
from fstmt.rescore.settings import MbrSettings
from fstmt.system.inputs import split_blocks
from fstmt.system.system import System
from fstmt.tune.settings import TuneSettings

_MAX_BLOCK_SENTENCES, _MAX_PARSED_SENTENCES = 128, 24  # rules give far larger lattices


def tune_model(model: Model, recipe: Recipe, dev: DevSet, runner: StageRunner) -> tuple[Model, Tuning]:
    """The model with tuned weights, and how they scored."""
    dev = dev.select([any(map(str.strip, lines)) for lines in zip(*dev.references, strict=True)])
    most = _MAX_PARSED_SENTENCES if model.parser else _MAX_BLOCK_SENTENCES
    blocks = list(split_blocks(dev.source, min(most, len(dev.references[0]) // 8 + 1)))
    inputs = DevSet(blocks, list(map(recipe.clean.normalise_targets, dev.references))), recipe.tune
    # Tuning reads neither the recipe nor the MBR settings, so they are kept out of its cache key.
    tuned = replace(
        model.keep_components(lambda component: component.is_tuned), recipe={}, mbr=MbrSettings(), quality=None
    )
    tuning = run_on_model(runner, "Tuning", tune_weights, tuned, *inputs, progress=partial(runner.progress, "Tuning"))
    tuned = replace(tuned, weights=tuning.weights, mbr=recipe.mbr)
    if recipe.tune.iterations:
        for component in tuned.components:
            calibrated = component.calibrate(tuned, dev.lines)
            if unset := {name: weight for name, weight in calibrated.items() if name not in recipe.weights}:
                tuned = replace(tuned, weights=tuned.weights | unset)
        if recipe.mbr.tune:
            tuned = replace(tuned, mbr=run_on_model(runner, "Tuning MBR", tune_mbr, tuned, *inputs))
    return replace(model, weights=tuned.weights, mbr=tuned.mbr), tuning


def add_reranker(model: Model, dev: DevSet, workers: Workers) -> tuple[Model, float, float]:
    """The model with a new reranker, or with none if that would not gain; and `learn_reranker`'s two scores."""
    model = model.without_component("reranker") if model.select(SparseReranker) else model
    dev = dev.select([any(map(str.strip, lines)) for lines in zip(*dev.references, strict=True)])
    blocks = System(model).run_blocks(dev.source, Options(nbest=SparseReranker.list_size), workers)
    reranker, before, after = learn_reranker([each.nbest for _, block in blocks for each in block], dev.references)
    return model.with_component(reranker) if after > before else model, before, after


def run_on_model(runner: StageRunner, title: str, function: Any, model: Model, *inputs: Any, **extras: Any) -> Any:
    """Run a stage that translates. It is cached, unless the model has no hash: a chain, or with a user's code."""
    modules = [type(component).__module__ for component in model.components]
    if all(module.startswith("fstmt.") for module in modules) and not model.select(InputReader):
        return runner.call_cached(title, function, (model, *inputs), modules, workers=runner.workers, **extras)
    with runner.time_stage(title):
        return function(model, *inputs, workers=runner.workers, **extras)


def change_settings(model: Model, changes: Mapping[str, Any]) -> tuple[Model, Recipe]:
    """The model with changes such as {"speech.beam": 8}, and the recipe to tune it by.

    Changes to `tune` hold for this tuning only. A section that is fixed in training is refused.
    """
    # A model that was trained without tuning is tuned now, unless `changes` say otherwise.
    rounds = {"tune.iterations": model.recipe["tune"]["iterations"] or TuneSettings.iterations}
    recipe, sections = (
        parse_stored_recipe(model.recipe, rounds | dict(changes)),
        {key.partition(".")[0] for key in changes},
    )
    changeable = ["tune", "search", *filter(None, (each.recipe_section for each in model.components)), "mbr", "weights"]
    if fixed := sections.difference(changeable):
        raise FstmtError(f"{min(fixed)} is fixed in training; tuning can change {', '.join(changeable)}")
    components = tuple(
        each.reconfigure(getattr(recipe, each.recipe_section)) if each.recipe_section in sections else each
        for each in model.components
    )
    lasting = {key: table for key, table in recipe.as_table().items() if key in sections - {"tune"}}
    search = recipe.get_search(components) if "search" in sections else model.search
    weighted = System(model).with_weights(parse_stored_recipe(model.recipe | {"weights": {}}, changes).weights).model
    return replace(weighted, recipe=model.recipe | lasting, search=search, components=components), recipe
