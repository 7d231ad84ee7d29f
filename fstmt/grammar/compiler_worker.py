"""The child process that compiles a grammar file. On failure, its last line on standard error is the message."""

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
from fstmt.fst.openfst import import_pynini
from fstmt.fst.openfst_binary import decode_acceptors
from fstmt.grammar.from_pynini import convert_to_transducer
from fstmt.grammar.grammar import Grammar
from fstmt.grammar.settings import GrammarSettings
from fstmt.grammar.tables import read_rows

MAX_BYTES = 4 << 30
_DECLARATIONS = ("place", "phrases", "hard", "tokens")
_run_once = cache(runpy.run_path)


def main(file: str, folder: str, tokens: str, encoding: str, category: str, *variants: str) -> None:
    """Compile each variant under a memory limit, and save the i-th as `folder`/i. An empty argument means unset."""
    if sys.platform == "linux":
        hard_limit = resource.getrlimit(resource.RLIMIT_DATA)[1]
        resource.setrlimit(
            resource.RLIMIT_DATA, (MAX_BYTES if hard_limit < 0 else min(MAX_BYTES, hard_limit), hard_limit)
        )
    for index, variant in enumerate(variants):
        grammar = _compile_variant(Path(file), variant, tokens, encoding, bool(category))
        storage.save(grammar, Path(folder, str(index)), durable=False)


def _compile_variant(path: Path, variant: str, tokens: str, encoding: str, category: bool) -> Grammar:
    """Load one variant of a Python, table or OpenFst file, and convert it to a Grammar."""
    pynini = import_pynini()
    if content_suffix(path) == ".py":
        fst, declared = _load_python_grammar(path, variant)
    elif content_suffix(path) in (".tsv", ".csv", ".txt"):
        fst, declared = _load_table_grammar(path, encoding), {"phrases": True, "tokens": "byte"}
    else:
        fst, declared = _load_binary_grammar(path, variant), {}
    if not isinstance(fst, pynini.Fst):
        raise FstmtError(f"`grammar` must be a pynini.Fst, not a {type(fst).__name__}")
    settings = GrammarSettings.from_options(declared | ({"tokens": tokens} if tokens else {}))
    members = convert_to_transducer(fst.copy().project("output"), settings.tokens) if category else None
    hard = settings.place != "units" if settings.hard is None else settings.hard
    name = re.sub(r"[^\w-]+", "-", f"{path.name.split('.')[0]}-{variant}").strip("-") or "grammar"
    return Grammar(
        name,
        convert_to_transducer(fst.copy(), settings.tokens),
        settings.place,
        bool(settings.phrases),
        hard,
        category=members,
    )


def _select_variant(choices: dict[str, Any], variant: str) -> Any:
    """The named variant. The name may be empty if there is only one."""
    if not variant and len(choices) == 1:
        return next(iter(choices.values()))
    if variant not in choices:
        raise FstmtError(f"put a colon after its name, and then one of: {', '.join(choices)}")
    return choices[variant]


def _load_python_grammar(path: Path, variant: str) -> tuple[Any, dict[str, Any]]:
    """Run a Python file. Returns the variant of its `grammar`, and the settings that it declares, such as PLACE."""
    sys.path.append(str(path.parent))
    sys.dont_write_bytecode = True
    try:
        names = _run_once(str(path))
        if "grammar" not in names:
            raise FstmtError("it must define `grammar`: a pynini.Fst, or a dict of them")
        choices = names["grammar"] if isinstance(names["grammar"], dict) else {"": names["grammar"]}
        fst = _select_variant(choices, variant)
        fst = fst() if callable(fst) else fst
    except (FstmtError, MemoryError):
        raise
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        raise FstmtError(
            "".join(f"line {line}: " for line in lines[-1:]) + f"{type(error).__name__}: {error}"
        ) from None
    return fst, {key: names[key.upper()] for key in _DECLARATIONS if key.upper() in names}


def _load_table_grammar(path: Path, encoding: str) -> Any:
    """A string map from rows of a phrase, its replacement and an optional cost."""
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


def _load_binary_grammar(path: Path, variant: str) -> Any:
    """The FST in an OpenFst file, or the variant in a FAR. The data is checked before OpenFst reads it."""
    pynini = import_pynini()
    with open_binary(path) as stream:
        data = stream.read()
    try:
        keys = [key for key, _ in decode_acceptors(data)]
    except FstmtError as error:
        raise FstmtError(f"{error}. A grammar is a .py, .tsv, .csv, .fst or .far file") from None
    key = _select_variant({key: key for key in keys}, variant)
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
