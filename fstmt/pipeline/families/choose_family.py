"""Choosing a recipe's family, and checking its table as that family's settings."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from fstmt.core.errors import FstmtError
from fstmt.pipeline.families.base import Recipe, get_adapter
from fstmt.pipeline.families.letters import LetterRecipe
from fstmt.pipeline.families.noisy_channel import ChannelRecipe
from fstmt.pipeline.families.phrases import PhraseRecipe
from fstmt.pipeline.families.rules import RuleRecipe
from fstmt.pipeline.families.tuples import TupleRecipe
from fstmt.pipeline.recipe_errors import Mistake, describe_validation_error, find_misplaced_booleans
from fstmt.pipeline.recipe_tables import apply_changes, merge_tables

_WORD_FAMILIES = {"tuples": TupleRecipe, "phrases": PhraseRecipe, "hiero": RuleRecipe, "channel": ChannelRecipe}
FAMILIES: list[type[Recipe]] = [*_WORD_FAMILIES.values(), LetterRecipe]


def parse_recipe(table: dict[str, Any], changes: Mapping[str, Any] | None, files: Sequence[Path] = ()) -> Recipe:
    """Apply `changes` to a table, and check it as the settings of its family.

    A mistake that is not in `changes` is reported with its line in the first of `files` that sets that value.
    """
    table = apply_changes(table, changes)
    family = _choose_family(table)
    table, mistake = _drop_other_families(table, family)
    try:
        recipe = get_adapter(family).validate_python(table)
        if (mistake := mistake or next(find_misplaced_booleans(table, recipe), None)) is None:
            return recipe
    except ValidationError as invalid:
        mistake = describe_validation_error(invalid.errors(), table, family)
    raise mistake.make_error(files, changes or ())


def parse_stored_recipe(table: dict[str, Any], changes: Mapping[str, Any]) -> Recipe:
    """Like `parse_recipe`, for a model's own. An old one has every family's settings, at the defaults of its day."""
    return parse_recipe(_drop_other_families(table, _choose_family(table))[0], changes)


def _choose_family(table: dict[str, Any]) -> type[Recipe]:
    """The settings type that the table's `text.level` and `model` select."""
    if isinstance(text := table.get("text"), dict) and text.get("level", "words") != "words":
        return LetterRecipe
    if str(model := table.get("model", "tuples")) not in _WORD_FAMILIES:
        raise FstmtError(f"model cannot be {model!r}: it is one of {', '.join(_WORD_FAMILIES)}")
    return _WORD_FAMILIES[model]


def _drop_other_families(table: dict[str, Any], family: type[Recipe]) -> tuple[dict[str, Any], Mistake | None]:
    """The table without other families' settings. It is a mistake for one of those to differ from its default."""
    own, kept, mistake = {field.name for field in fields(family)}, dict(table), None
    for other in FAMILIES:
        for key in [field.name for field in fields(other) if field.name in kept and field.name not in own]:
            value, default = kept.pop(key), other().as_table()[key]
            if value != default and not (isinstance(value, dict) and merge_tables(default, value) == default):
                owner = f"{key} is a setting of the {other.family} family"
                mistake = mistake or Mistake((key,), f"{owner}, and this recipe is of the {family.family} family")
    return kept, mistake
