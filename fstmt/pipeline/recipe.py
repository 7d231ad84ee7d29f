"""Recipes: TOML files that say how to train, checked against the settings of each part."""

import difflib
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_type_hints

from annotated_types import Ge, Le
from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config

from fstmt.align.aligner import AlignSettings
from fstmt.align.monotone import PieceSettings
from fstmt.core.errors import FstmtError, InputError
from fstmt.core.lines import read_lines
from fstmt.core.places import bundled
from fstmt.grammar.compiler import with_paths_from
from fstmt.grammar.settings import GrammarSettings
from fstmt.models.units import UnitSettings
from fstmt.ngram.estimate import NgramSettings
from fstmt.reorder.reorderer import ReorderSettings
from fstmt.rescore.settings import MbrSettings
from fstmt.search.decoder import SearchSettings
from fstmt.system.spoken import SpeechSettings
from fstmt.system.unknown import UnknownSettings
from fstmt.text.processor import TextSettings
from fstmt.tune.settings import TuneSettings


@dataclass(frozen=True)
class NgramFeature(NgramSettings):
    over: Literal["words", "tuples", "word-classes", "tuple-classes"] = "words"
    cutoffs_above: Annotated[int, Ge(0)] = 0  # a text of this many symbols or fewer keeps all its n-grams
    enabled: bool = True


@with_config(ConfigDict(extra="forbid", allow_inf_nan=False))
@dataclass(frozen=True)
class Recipe:
    description: str = ""
    max_words: Annotated[int, Ge(1), Le(1000)] = 200
    classes: Annotated[int, Ge(1), Le(2000)] = 100
    tuple_classes: Annotated[int, Ge(1), Le(2000)] = 400
    source_context: bool = True
    remember: bool = True  # whether a character model repeats the answers of the words that it was trained on
    text: TextSettings = field(default_factory=TextSettings)
    align: AlignSettings = field(default_factory=AlignSettings)
    pieces: PieceSettings = field(default_factory=PieceSettings)  # how a character model aligns
    reorder: ReorderSettings = field(default_factory=ReorderSettings)
    units: UnitSettings = field(default_factory=UnitSettings)
    ngrams: dict[str, NgramFeature] = field(default_factory=dict)
    unknown: UnknownSettings = field(default_factory=UnknownSettings)
    speech: SpeechSettings = field(default_factory=SpeechSettings)
    grammars: dict[str, GrammarSettings] = field(default_factory=dict)
    search: SearchSettings = field(default_factory=SearchSettings)
    distant_widening: Annotated[int, Ge(1), Le(1000)] = 8  # times the expansions, where the BTG parser reorders
    tune: TuneSettings = field(default_factory=TuneSettings)
    mbr: MbrSettings = field(default_factory=MbrSettings)
    weights: dict[str, float] = field(default_factory=dict)

    def as_table(self) -> dict[str, Any]:
        return TypeAdapter(Recipe).dump_python(self, mode="json")


def bundled_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(bundled("recipes").glob("*.toml"))}


def load_recipe(name: str | Path, changes: Mapping[str, Any] | None = None) -> Recipe:
    """A bundled recipe or a file, with `changes` such as {"search.beam": 3} applied."""
    layers = _layers(name, Path(), ())
    table: dict[str, Any] = {}
    for _, layer in layers:
        table = _merged(table, layer)
    return recipe_from(table, changes, [path for path, _ in reversed(layers)])


def recipe_from(table: dict[str, Any], changes: Mapping[str, Any] | None, files: Sequence[Path] = ()) -> Recipe:
    for key, value in (changes or {}).items():
        for part in reversed(key.split(".")):
            value = {part: value}
        table = _merged(table, value)
    try:
        return TypeAdapter(Recipe).validate_python(table)
    except ValidationError as invalid:
        error = invalid.errors()[0]
    keys = [str(key) for key in error["loc"] if isinstance(key, str) and not re.search(r"[\[(]", key)]
    name = ".".join(keys)
    if error["type"] == "unexpected_keyword_argument":
        nearest = difflib.get_close_matches(keys[-1], _valid_keys(keys[:-1]), n=1, cutoff=0)[0]
        problem = f"there is no setting {name}; the nearest is {'.'.join([*keys[:-1], nearest])}"
    else:
        problem = f"{name} cannot be {error['input']!r}: {error['msg'][0].lower()}{error['msg'][1:]}"
    if not any(f"{key}.".startswith(f"{name}.") for key in changes or ()):
        for path in files:
            if line := _line_of(path, keys):
                raise InputError(path, line, problem)
    raise FstmtError(problem)


def parse_changes(assignments: Sequence[str]) -> dict[str, Any]:
    """KEY=VALUE strings as changes. A value is TOML, or else a plain word."""
    changes = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise FstmtError(f"--set takes KEY=VALUE, not {assignment!r}")
        try:
            changes[key.strip()] = tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError:
            changes[key.strip()] = value.strip()
    return changes


def _layers(name: str | Path, folder: Path, children: tuple[Path, ...]) -> list[tuple[Path, dict[str, Any]]]:
    """The recipe's table, after those of the recipes that it extends."""
    path = bundled_recipes().get(str(name), folder / name).resolve()
    if not path.is_file():
        raise FstmtError(f"{name} is neither a file nor one of the bundled recipes: {', '.join(bundled_recipes())}")
    if path in children:
        raise InputError(path, _line_of(path, ["extends"]), "the recipe extends itself")
    try:
        table = tomllib.loads("\n".join(read_lines(path)))
    except tomllib.TOMLDecodeError as error:
        raise InputError(path, None, str(error)) from None
    parent = table.pop("extends", None)
    return [
        *(_layers(str(parent), path.parent, (*children, path)) if parent else ()),
        (path, with_paths_from(path.parent, table)),
    ]


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    nested = {key for key, value in changes.items() if isinstance(value, dict) and isinstance(base.get(key), dict)}
    return base | changes | {key: _merged(base[key], changes[key]) for key in nested}


def _valid_keys(section: Sequence[str]) -> list[str]:
    hint: Any = Recipe
    for key in section:
        hint = get_type_hints(hint)[key] if is_dataclass(hint) else get_args(hint)[1]
    return [each.name for each in fields(hint)] + ["extends"] * (not section)


def _line_of(path: Path, keys: Sequence[str]) -> int | None:
    """The line that sets a key. tomllib keeps no positions, so this follows the section headers."""
    section: list[str] = []
    for number, line in enumerate(read_lines(path), 1):
        if found := re.match(r"\s*(\[*)([\w.\"' -]+?)\s*[\]=]", line):
            parts = [part.strip("\"' ") for part in found[2].split(".")]
            section, here = (parts, parts) if found[1] else (section, section + parts)
            shared = min(len(here), len(keys)) if not found[1] else len(keys)
            if here[:shared] == list(keys[:shared]):
                return number
    return None
