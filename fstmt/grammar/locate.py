"""Finding the file that a grammar's name refers to."""

from pathlib import Path
from typing import Any

from fstmt.core.errors import FstmtError
from fstmt.core.folders import bundled_folder


def list_bundled_grammars() -> dict[str, Path]:
    """The file of each grammar that comes with the package, by name."""
    return {path.stem: path for path in sorted(bundled_folder("grammars").glob("[!_]*.py"))}


def locate_grammar(spec: str | Path) -> tuple[Path, str]:
    """The file and the variant that `numbers:en-fr` or `rules.far:KEY` names."""
    name, _, variant = str(spec).rpartition(":")
    for file, key in [(str(spec), ""), (name, variant)]:
        if file in list_bundled_grammars():
            return list_bundled_grammars()[file], key
        if file and Path(file).exists():
            return Path(file).absolute(), key
    raise FstmtError(f"there is no grammar {spec}: it is no file, nor one of {', '.join(list_bundled_grammars())}")


def resolve_grammar_paths(folder: Path, table: dict[str, Any]) -> dict[str, Any]:
    """Resolve the grammar files in a recipe's table against the recipe's folder, in place. Returns the table."""
    for settings in table["grammars"].values() if isinstance(table.get("grammars"), dict) else ():
        file = settings.get("file") if isinstance(settings, dict) else None
        if isinstance(file, str) and file.partition(":")[0] not in list_bundled_grammars():
            settings["file"] = str(folder / file)
    return table
