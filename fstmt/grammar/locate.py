"""Finding the file that a grammar's name refers to, its kind, and the files beside it."""

from pathlib import Path
from typing import Any

from fstmt.core.errors import FstmtError
from fstmt.core.folders import bundled_folder
from fstmt.core.lines import content_suffix
from fstmt.formats.att import begins_with_arc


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
        if isinstance(file, str):
            settings["file"] = resolve_grammar_path(folder, file)
    return table


def resolve_grammar_path(folder: Path, spec: str) -> str:
    """A grammar's file as seen from `folder`. A bundled name stays as it is."""
    return spec if spec.partition(":")[0] in list_bundled_grammars() else str(folder / spec)


def is_att_text(path: Path, encoding: str) -> bool:
    """Whether a file is named as AT&T text, or begins as that does."""
    is_named = content_suffix(path) == ".att" or path.suffixes[-2:] == [".fst", ".txt"]
    return is_named or (path.is_file() and begins_with_arc(path, encoding))


def is_table_of_rewrites(path: Path, encoding: str) -> bool:
    suffix = content_suffix(path)
    return suffix in (".tsv", ".csv") or (suffix == ".txt" and not is_att_text(path, encoding))


def locate_symbol_tables(path: Path) -> list[Path | None]:
    """The tables for a file's input and output labels: NAME.isyms and NAME.osyms beside it, or NAME.syms for both."""
    stem = path.name.split(".")[0]
    sides = ([path.with_name(f"{stem}.{suffix}") for suffix in (own, "syms")] for own in ("isyms", "osyms"))
    return [next(filter(Path.is_file, files), None) for files in sides]
