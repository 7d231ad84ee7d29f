"""A cascade's file: its parts and its settings."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from annotated_types import Ge, Gt, Le
from pydantic import ConfigDict, ValidationError, with_config

from fstmt.cascade.model import MAX_WEIGHT
from fstmt.components.speech.preprocess import SpeechSettings
from fstmt.core.errors import FstmtError
from fstmt.grammar.locate import locate_grammar, resolve_grammar_path
from fstmt.grammar.settings import GrammarSettings
from fstmt.grammar.transducer import Tokens
from fstmt.models.units import UnitSettings
from fstmt.pipeline.families.base import get_adapter
from fstmt.pipeline.recipe_errors import Mistake, describe_validation_error, find_misplaced_booleans
from fstmt.pipeline.recipe_tables import Table, apply_changes, merge_tables, read_toml
from fstmt.reorder.reorderer import ReorderSettings
from fstmt.rescore.settings import MbrSettings
from fstmt.search.decoder import SearchSettings
from fstmt.tune.settings import TuneSettings

Weight = Annotated[float, Ge(-MAX_WEIGHT), Le(MAX_WEIGHT)]

_PART_NAMES = {"tables": "table", "lms": "lm", "grammars": "grammar"}  # of each section's parts, if they are listed
_DEFAULTS = {
    "reorder": {"method": "window", "window": 6, "beam": 4.0, "states_per_word": 16},
    "units": {"max_translations": 20},
    "search": {"beam": 10.0, "expansions": 40},
}


@dataclass(frozen=True)
class TableSettings:
    """A part that translates phrases: a Moses phrase table, or any kind of grammar file."""

    file: str = ""
    weight: Weight = 1.0
    tokens: Tokens | None = None
    seconds: Annotated[float, Gt(0)] = 60.0  # for compiling


@dataclass(frozen=True)
class LmSettings:
    """An ARPA model of the target language."""

    file: str = ""
    weight: Weight | None = None


@dataclass(frozen=True)
class ConstraintSettings(ReorderSettings):
    """The reordering methods that need no training text."""

    method: Literal["none", "window", "ibm", "itg"] = "window"


@with_config(ConfigDict(extra="forbid", allow_inf_nan=False))
@dataclass(frozen=True)
class CascadeSettings:
    """Everything that a cascade's file may say."""

    description: str = "A cascade that was built from parts."
    languages: tuple[str, str] | None = None
    tokenized: bool = False
    protect: bool | None = None
    tables: dict[str, TableSettings] = field(default_factory=dict)
    lms: dict[str, LmSettings] = field(default_factory=dict)
    grammars: dict[str, GrammarSettings] = field(default_factory=dict)
    glossaries: tuple[Any, ...] = ()
    reorder: ConstraintSettings = field(default_factory=ConstraintSettings)
    units: UnitSettings = field(default_factory=UnitSettings)
    speech: SpeechSettings = field(default_factory=SpeechSettings)
    search: SearchSettings = field(default_factory=SearchSettings)
    tune: TuneSettings = field(default_factory=TuneSettings)
    mbr: MbrSettings = field(default_factory=MbrSettings)
    weights: dict[str, Weight] = field(default_factory=dict)


class Cascade(NamedTuple):
    """Checked settings, and each part's file or Python object by its section and its name."""

    settings: CascadeSettings
    sources: dict[tuple[str, str], Any]


def load_cascade(path: Path | None, given: Table, changes: Mapping[str, Any] | None = None) -> Cascade:
    """Read a cascade's file, if there is one, add what is `given` in Python, and apply `changes`."""
    written, added = read_toml(path, "a cascade") if path else {}, _name_parts(given)
    own = _resolve_paths(_name_parts(written), path.parent if path else Path())
    for glossary in own["glossaries"]:
        if not (isinstance(glossary, Path) and glossary.exists()):
            problem = f"glossaries must be a list of files, and {glossary} is no file"
            raise Mistake(("glossaries",), problem).make_error([path] if path else [])
    table = merge_tables(own, added) | {"glossaries": own["glossaries"] + added["glossaries"]}
    table = _name_parts(apply_changes(table, changes))
    table = merge_tables(_DEFAULTS, {"reorder": {"method": "none"}} | table)
    sources = {}
    for section in _PART_NAMES:
        for name, part in table[section].items():
            source = sources[section, name] = part.get("file", "")
            part["file"] = str(source) if isinstance(source, str | Path) else name
    try:
        settings = get_adapter(CascadeSettings).validate_python(table)
        mistake = next(find_misplaced_booleans(table, settings), None)
        if (mistake := mistake or _find_missing_part(settings, sources)) is None:
            return Cascade(settings, sources)
    except ValidationError as invalid:
        mistake = describe_validation_error(invalid.errors(), table, CascadeSettings)
    if mistake.keys and mistake.keys[0] in _PART_NAMES and not isinstance(written.get(str(mistake.keys[0])), dict):
        mistake = mistake._replace(keys=mistake.keys[:1])  # the file has not named these parts
    raise mistake.make_error([path] if path else [], changes or ())


def _name_parts(table: Table) -> Table:
    """A copy in which each section of parts maps names to tables. A section may also be one part, or a list."""
    table = table | {"glossaries": _as_list(table.get("glossaries", []))}
    for section, usual in _PART_NAMES.items():
        parts = table.get(section, {})
        if not isinstance(parts, dict) or "file" in parts:
            parts = {f"{usual}-{place}" if place > 1 else usual: each for place, each in enumerate(_as_list(parts), 1)}
        table[section] = {
            name: dict(each) if isinstance(each, dict) else {"file": each} for name, each in parts.items()
        }
    return table


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _resolve_paths(table: Table, folder: Path) -> Table:
    """Make the table's paths relative to `folder`, in place. Returns the table."""
    for section in _PART_NAMES:
        for part in table[section].values():
            if isinstance(file := part.get("file"), str):
                part["file"] = str(folder / file) if section == "lms" else resolve_grammar_path(folder, file)
    table["glossaries"] = [folder / each if isinstance(each, str) else each for each in table["glossaries"]]
    return table


def _find_missing_part(settings: CascadeSettings, sources: dict[tuple[str, str], Any]) -> Mistake | None:
    """The first part whose file is not named or does not exist. It is found before any part is read."""
    for (section, name), source in sources.items():
        if isinstance(source, str | Path) and source:
            if not _exists(source):
                return Mistake((section, name), f"{section}.{name} names {source}, but there is no such file")
        elif section == "lms" or isinstance(source, str | int | float | list | dict):
            return Mistake((section, name), f"{section}.{name}.file must be the name of a file")
    if not (settings.tables or settings.grammars or settings.glossaries):
        return Mistake(("tables",), "a cascade needs something to translate with: tables, grammars or glossaries")
    return None


def _exists(source: str | Path) -> bool:
    """Whether a name is that of a file, of a variant in one, of a bundled grammar, or of standard input."""
    try:
        return source == "-" or bool(locate_grammar(source))
    except FstmtError:
        return False
