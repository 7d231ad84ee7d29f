"""Recipes: TOML files that say how to train, checked against the settings of each part."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

from annotated_types import Ge, Le
from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config

from fstmt.align.aligner import AlignSettings
from fstmt.align.monotone import PieceSettings
from fstmt.core.errors import FstmtError, InputError
from fstmt.core.folders import bundled_folder
from fstmt.core.lines import read_lines
from fstmt.core.ragged import Ragged
from fstmt.grammar.locate import resolve_grammar_paths
from fstmt.grammar.settings import GrammarSettings
from fstmt.models.hiero.grammar import HieroSettings
from fstmt.models.noisy_channel import ChannelSettings
from fstmt.models.phrases import PhraseSettings
from fstmt.models.units import UnitSettings
from fstmt.ngram.estimate import NgramSettings
from fstmt.pipeline.data.annotations import DomainSettings, with_files_from
from fstmt.pipeline.data.cleaning import CleanSettings
from fstmt.pipeline.data.datasets import DataSettings, ScoreSettings, with_data_from
from fstmt.pipeline.explicit_settings import disable_size_rules, report_widening
from fstmt.pipeline.mistakes import described, dotted, line_of, misplaced_booleans
from fstmt.reorder.reorderer import Reorderer, ReorderSettings
from fstmt.rescore.settings import MbrSettings
from fstmt.search.decoder import SearchSettings
from fstmt.system.factored import FactorSettings
from fstmt.system.model import MAX_WEIGHT
from fstmt.system.speech.spoken import SpeechSettings
from fstmt.system.unknown.guesser import UnknownSettings
from fstmt.text.processor import TextSettings
from fstmt.tune.settings import TuneSettings

_NAMED_TABLES = ("grammars", "ngrams", "domains")
_PATHS = ("file", "grammar", "arpa", "source", "target")


@dataclass(frozen=True)
class NgramFeature(NgramSettings):
    over: Literal["words", "tuples", "word-classes", "tuple-classes"] = "words"
    cutoffs_above: Annotated[int, Ge(0)] = 0  # a text of this many symbols or fewer keeps all its n-grams
    enabled: bool = True
    factor: str = ""  # such as "tag", to read in the place of the words
    domains: tuple[str, ...] = ()  # a model for each, interpolated; by default, one model of all the text
    arpa: str = ""  # a ready-made model, alone or interpolated with those of `domains`
    encoding: str = "utf-8"  # of that file

    def for_text(self, text: Ragged) -> "NgramFeature":
        return self if len(text.values) > self.cutoffs_above else replace(self, cutoffs=())


@with_config(ConfigDict(extra="forbid", allow_inf_nan=False))
@dataclass(frozen=True)
class Recipe:
    description: str = ""
    model: Literal["tuples", "phrases", "hiero", "channel"] = "tuples"
    data: DataSettings = field(default_factory=DataSettings)
    clean: CleanSettings = field(default_factory=CleanSettings)
    score: ScoreSettings = field(default_factory=ScoreSettings)
    max_words: Annotated[int, Ge(1), Le(1000)] = 200
    classes: Annotated[int, Ge(1), Le(2000)] = 100
    tuple_classes: Annotated[int, Ge(1), Le(2000)] = 400
    complete_links: bool = True  # whether to add the links that the corpus shows the aligner to have missed
    source_context: bool = True
    remember: bool = True  # whether a character model repeats the answers of the words that it was trained on
    text: TextSettings = field(default_factory=TextSettings)
    align: AlignSettings = field(default_factory=AlignSettings)
    pieces: PieceSettings = field(default_factory=PieceSettings)  # how a character model aligns
    reorder: ReorderSettings = field(default_factory=ReorderSettings)
    units: UnitSettings = field(default_factory=UnitSettings)
    phrases: PhraseSettings = field(default_factory=PhraseSettings)
    hiero: HieroSettings = field(default_factory=HieroSettings)
    channel: ChannelSettings = field(default_factory=ChannelSettings)
    ngrams: dict[str, NgramFeature] = field(default_factory=dict)
    factors: FactorSettings = field(default_factory=FactorSettings)
    domains: dict[str, DomainSettings] = field(default_factory=dict)
    unknown: UnknownSettings = field(default_factory=UnknownSettings)
    speech: SpeechSettings = field(default_factory=SpeechSettings)
    grammars: dict[str, GrammarSettings] = field(default_factory=dict)
    search: SearchSettings = field(default_factory=SearchSettings)
    distant_widening: Annotated[int, Ge(1), Le(1000)] = 8  # times the expansions, where the BTG parser reorders
    tune: TuneSettings = field(default_factory=TuneSettings)
    mbr: MbrSettings = field(default_factory=MbrSettings)
    weights: dict[str, Annotated[float, Ge(-MAX_WEIGHT), Le(MAX_WEIGHT)]] = field(default_factory=dict)

    def search_with(self, reorderer: Reorderer | None) -> SearchSettings:
        search = self.search.widened(self.distant_widening if reorderer and reorderer.parser else 1)
        report_widening(self.search, search)
        return search

    def as_table(self) -> dict[str, Any]:
        """What a model records: nothing about where files were, which may be private, and differs among machines."""
        table = _adapter().dump_python(self, mode="json", exclude={"data", "score"})
        for section in (table["hiero"], *(each for key in _NAMED_TABLES for each in table[key].values())):
            section |= {key: Path(section[key]).name for key in _PATHS if section.get(key)}
        return table


@cache
def _adapter() -> TypeAdapter[Recipe]:
    return TypeAdapter(Recipe)


def without_blanks(value: Any) -> Any:
    """A table as TOML can hold it: that has no null."""
    if isinstance(value, dict):
        return {key: without_blanks(item) for key, item in value.items() if item is not None}
    return list(map(without_blanks, value)) if isinstance(value, list | tuple) else value


def bundled_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(bundled_folder("recipes").glob("*.toml"))}


def load_recipe(name: str | Path, changes: Mapping[str, Any] | None = None) -> Recipe:
    """A bundled recipe or a file, with `changes` such as {"search.beam": 3} applied."""
    layers = _layers(name, Path(), ())
    table: dict[str, Any] = {}
    given: dict[str, Any] = {}
    for path, layer in layers:
        table = _merged(table, layer)
        given = given if path.parent == bundled_folder("recipes").resolve() else _merged(given, layer)
    table = _merged(table, disable_size_rules(_with_changes(given, changes)))
    return recipe_from(table, changes, [path for path, _ in reversed(layers)])


def _with_changes(table: dict[str, Any], changes: Mapping[str, Any] | None) -> dict[str, Any]:
    for key, value in (changes or {}).items():
        for part in reversed(key.split(".")):
            value = {part: value}
        table = _merged(table, value)
    return table


def recipe_from(table: dict[str, Any], changes: Mapping[str, Any] | None, files: Sequence[Path] = ()) -> Recipe:
    table = _with_changes(table, changes)
    try:
        recipe = _adapter().validate_python(table)
        if (mistake := next(misplaced_booleans(table, recipe), None)) is None:
            return recipe
    except ValidationError as invalid:
        mistake = described(invalid.errors(), table, Recipe)
    if not any(f"{key}.".startswith(f"{dotted(mistake.keys)}.") for key in changes or ()):
        for path in files:
            if line := line_of(path, mistake.keys):
                raise InputError(path, line, mistake.problem)
    raise FstmtError(mistake.problem)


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
        problem = f"{name} is neither a file nor one of the bundled recipes: {', '.join(bundled_recipes())}"
        raise _in_extends(children[-1], problem) if children else FstmtError(problem)
    if path in children:
        raise _in_extends(path, "the recipe extends itself")
    try:
        table = tomllib.loads("\n".join(read_lines(path)))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(path, None, f"this is not valid TOML: {error}") from None
    except InputError as error:
        raise FstmtError(
            re.sub("; name the file's encoding.*", "; a recipe must be saved as UTF-8", str(error))
        ) from None
    # With no n-gram models at all, a recipe would train a poor system without a word of complaint.
    if not isinstance(parent := table.pop("extends", "" if "ngrams" in table else "default"), str):
        raise _in_extends(path, "extends must be the name of one recipe, in quotes")
    return [
        *(_layers(parent, path.parent, (*children, path)) if parent else ()),
        (path, with_data_from(path.parent, resolve_grammar_paths(path.parent, with_files_from(path.parent, table)))),
    ]


def _in_extends(path: Path, problem: str) -> InputError:
    return InputError(path, line_of(path, ("extends",)), problem)


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    nested = {key for key, value in changes.items() if isinstance(value, dict) and isinstance(base.get(key), dict)}
    return base | changes | {key: _merged(base[key], changes[key]) for key in nested}
