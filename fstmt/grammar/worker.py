"""The child process that compiles one grammar. Its last line on standard error says what went wrong."""

import math
import re
import resource
import runpy
import sys
import traceback
import unicodedata
from functools import cache
from pathlib import Path
from typing import Any

from fstmt.core import storage
from fstmt.core.errors import FstmtError, InputError
from fstmt.core.lines import content_suffix, open_binary
from fstmt.fst.binary import decode
from fstmt.fst.openfst import import_pynini
from fstmt.grammar.convert import transducer_from
from fstmt.grammar.rewriting import Grammar
from fstmt.grammar.settings import GrammarSettings
from fstmt.grammar.tables import read_rows

MAX_BYTES = 4 << 30
_DECLARATIONS = ("place", "phrases", "hard", "tokens")
_run_once = cache(runpy.run_path)


def main(file: str, folder: str, tokens: str, encoding: str, category: str, *variants: str) -> None:
    if sys.platform == "linux":
        most = resource.getrlimit(resource.RLIMIT_DATA)[1]
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_BYTES if most < 0 else min(MAX_BYTES, most), most))
    for index, variant in enumerate(variants):
        grammar = _compiled(Path(file), variant, tokens, encoding, bool(category))
        storage.save(grammar, Path(folder, str(index)), durable=False)


def _compiled(path: Path, variant: str, tokens: str, encoding: str, category: bool) -> Grammar:
    pynini = import_pynini()
    if content_suffix(path) == ".py":
        fst, declared = _from_python(path, variant)
    elif content_suffix(path) in (".tsv", ".csv", ".txt"):
        fst, declared = _from_table(path, encoding), {"phrases": True, "tokens": "byte"}
    else:
        fst, declared = _from_binary(path, variant), {}
    if not isinstance(fst, pynini.Fst):
        raise FstmtError(f"`grammar` must be a pynini.Fst, not a {type(fst).__name__}")
    own = GrammarSettings.checked(declared | ({"tokens": tokens} if tokens else {}))
    members = transducer_from(fst.copy().project("output"), own.tokens) if category else None
    hard = own.place != "units" if own.hard is None else own.hard
    name = re.sub(r"[^\w-]+", "-", f"{path.name.split('.')[0]}-{variant}").strip("-") or "grammar"
    return Grammar(name, transducer_from(fst.copy(), own.tokens), own.place, bool(own.phrases), hard, category=members)


def _chosen(choices: dict[str, Any], variant: str) -> Any:
    if not variant and len(choices) == 1:
        return next(iter(choices.values()))
    if variant not in choices:
        raise FstmtError(f"put a colon after its name, and then one of: {', '.join(choices)}")
    return choices[variant]


def _from_python(path: Path, variant: str) -> tuple[Any, dict[str, Any]]:
    sys.path.append(str(path.parent))
    sys.dont_write_bytecode = True
    try:
        names = _run_once(str(path))
        if "grammar" not in names:
            raise FstmtError("it must define `grammar`: a pynini.Fst, or a dict of them")
        choices = names["grammar"] if isinstance(names["grammar"], dict) else {"": names["grammar"]}
        fst = _chosen(choices, variant)
        fst = fst() if callable(fst) else fst
    except (FstmtError, MemoryError):
        raise
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        raise FstmtError(
            "".join(f"line {line}: " for line in lines[-1:]) + f"{type(error).__name__}: {error}"
        ) from None
    return fst, {key: names[key.upper()] for key in _DECLARATIONS if key.upper() in names}


def _from_table(path: Path, encoding: str) -> Any:
    pynini, rewrites = import_pynini(), []
    for line, cells in read_rows(path, encoding):
        before, after, cost = [unicodedata.normalize("NFC", cell) for cell in [*cells, "", ""][:3]]
        try:
            number = float(cost.replace(",", ".") or 0)
        except ValueError:
            number = math.nan
        if not before or not len(cells) >= 2 or any(cells[3:]) or not math.isfinite(number):
            raise InputError(
                path.name, line, "expected a phrase, what it becomes (<eps> for nothing), and perhaps a cost"
            )
        rewrites.append((pynini.escape(before), pynini.escape(after), str(number)))
    if not rewrites:
        raise FstmtError("it has no rewrites")
    return pynini.string_map(rewrites)


def _from_binary(path: Path, variant: str) -> Any:
    pynini = import_pynini()
    with open_binary(path) as stream:
        data = stream.read()
    try:
        keys = [key for key, _ in decode(data)]
    except FstmtError as error:
        raise FstmtError(f"{error}. A grammar is a .py, .tsv, .csv, .fst or .far file") from None
    key = _chosen({key: key for key in keys}, variant)
    if not key:
        import pywrapfst

        return pynini.Fst.from_pywrapfst(pywrapfst.Fst.read_from_string(data))
    return next(fst for name, fst in pynini.Far(str(path)) if name == key)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except MemoryError:
        sys.exit(f"\ncompiling it takes more than {MAX_BYTES >> 30} GB")
    except (FstmtError, OSError) as problem:
        sys.exit("\n" + " ".join(str(problem).splitlines()))
