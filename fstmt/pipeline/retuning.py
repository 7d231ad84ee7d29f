"""What may change in a model after training, besides its tuned weights."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from fstmt.core.errors import FstmtError
from fstmt.pipeline.recipe import Recipe, recipe_from
from fstmt.system.model import Model
from fstmt.system.translator import System
from fstmt.tune.settings import TuneSettings

_CHANGEABLE = ("tune", "search", "speech", "mbr", "weights")


def with_settings(model: Model, changes: Mapping[str, Any]) -> tuple[Model, Recipe]:
    """The model with changes such as {"speech.beam": 8}, and the recipe to tune it by. Those to `tune` do not last."""
    # A model that was trained without tuning is tuned now, unless `changes` say otherwise.
    rounds = {"tune.iterations": model.recipe["tune"]["iterations"] or TuneSettings.iterations}
    recipe = recipe_from(model.recipe, rounds | dict(changes))
    sections = {key.partition(".")[0] for key in changes}
    if fixed := sections.difference(_CHANGEABLE):
        raise FstmtError(f"{min(fixed)} is fixed in training; tuning can change {', '.join(_CHANGEABLE)}")
    weights = recipe_from(model.recipe | {"weights": {}}, changes).weights
    lasting = {key: table for key, table in recipe.as_table().items() if key in sections - {"tune"}}
    changed = replace(
        System(model).with_weights(weights).model,
        recipe=model.recipe | lasting,
        search=recipe.search_with(model.reorderer) if "search" in sections else model.search,
        spoken=replace(model.spoken, settings=recipe.speech),
    )
    return changed, recipe
