"""Compiling grammars. pynini can hang or crash, so it runs in a child process, under a budget."""

import signal
import subprocess
import sys
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import xxhash

from fstmt.core import storage
from fstmt.core.errors import FstmtError
from fstmt.core.places import bundled
from fstmt.grammar.rewriting import Grammar
from fstmt.grammar.settings import GrammarSettings


def bundled_grammars() -> dict[str, Path]:
    return {path.stem: path for path in sorted(bundled("grammars").glob("[!_]*.py"))}


def locate(spec: str | Path) -> tuple[Path, str]:
    """The file and the variant that `numbers:en-fr` or `rules.far:KEY` names."""
    name, _, variant = str(spec).rpartition(":")
    for file, key in [(str(spec), ""), (name, variant)]:
        if file in bundled_grammars():
            return bundled_grammars()[file], key
        if file and Path(file).exists():
            return Path(file).absolute(), key
    raise FstmtError(f"there is no grammar {spec}: it is no file, nor one of {', '.join(bundled_grammars())}")


def with_paths_from(folder: Path, table: dict[str, Any]) -> dict[str, Any]:
    """A recipe's table, with its grammars' files sought from the recipe's own folder."""
    for settings in table["grammars"].values() if isinstance(table.get("grammars"), dict) else ():
        file = settings.get("file") if isinstance(settings, dict) else None
        if isinstance(file, str) and file.partition(":")[0] not in bundled_grammars():
            settings["file"] = str(folder / file)
    return table


def compile_grammar(source: Any, name: str | None = None, encoding: str = "utf-8", **options: Any) -> Grammar:
    """`source` is a bundled name, a file, a compiled grammar or a pynini FST; `options` are GrammarSettings."""
    if isinstance(source, Grammar):
        grammar = _placed(source, GrammarSettings.checked(options))
    elif isinstance(source, str | Path):
        path, variant = locate(source)
        (grammar,) = compile_variants(path, [variant], str(source), encoding, **options)
    elif hasattr(source, "write_to_string"):
        with TemporaryDirectory(prefix="fstmt-") as scratch:
            data, path = source.write_to_string(), Path(scratch, "grammar.fst")
            path.write_bytes(data)
            (grammar,) = compile_variants(path, [""], name or "given as an FST", encoding, **options)
        grammar = replace(grammar, name=f"grammar-{xxhash.xxh32_hexdigest(data)}")
    else:
        raise FstmtError(f"a grammar is a name, a path or a pynini FST, not a {type(source).__name__}")
    return replace(grammar, name=name or grammar.name)


def compile_variants(path: Path, variants: list[str], title: str, encoding: str, **options: Any) -> list[Grammar]:
    settings = GrammarSettings.checked(options)
    if path.is_dir():
        return [_placed(load_compiled(path), settings) for _ in variants]
    with TemporaryDirectory(prefix="fstmt-") as scratch:
        arguments = [path, scratch, settings.tokens or "", encoding, settings.category * "category", *variants]
        outputs = [Path(scratch, str(index)) for index in range(len(variants))]
        if problem := _run_worker(arguments, settings.seconds * len(variants), outputs[-1]):
            raise FstmtError(f"grammar {title}: {problem}")
        return [_placed(load_compiled(output), settings) for output in outputs]


def load_compiled(folder: Path) -> Grammar:
    try:
        if (folder / storage.MANIFEST).exists():
            return storage.load(Grammar, folder)
    except KeyError:  # a field of something else
        pass
    raise FstmtError(f"{folder} is not a compiled grammar")


def _placed(grammar: Grammar, settings: GrammarSettings) -> Grammar:
    chosen = {key: asdict(settings)[key] for key in ("place", "phrases", "hard", "weight")}
    if settings.place == "units" and grammar.place is None and settings.hard is None:
        chosen["hard"] = False
    grammar = replace(grammar, **{key: value for key, value in chosen.items() if value is not None})
    if grammar.place == "units" and settings.phrases is False:
        raise FstmtError("a grammar at units always rewrites phrases; leave out --sentences, or `phrases = false`")
    return replace(grammar, phrases=True) if grammar.place == "units" else grammar


def _run_worker(arguments: list[Any], seconds: float, last_output: Path) -> str:
    """What went wrong, if anything did."""
    command = [sys.executable, "-P", "-m", "fstmt.grammar.worker", *map(str, arguments)]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds, check=False)
    except subprocess.TimeoutExpired:
        return (
            f"it was still compiling after {seconds:g} seconds. pynini never finishes determinising some machines, nor "
            "searching one with a negative cycle; if this one is merely large, allow it more `seconds`"
        )
    last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    if done.returncode < 0:
        crash = signal.Signals(-done.returncode).name
        return f"pynini crashed on it ({crash}); it may be damaged, or too large for the memory. {last_words}".strip()
    return (last_words or "it stopped Python") if done.returncode or not last_output.exists() else ""
