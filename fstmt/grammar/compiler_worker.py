"""The child process that compiles a grammar file. On failure, its last line on standard error is the message."""

import re
import runpy
import sys
import traceback
from functools import cache
from pathlib import Path
from typing import Any

from fstmt.core import storage
from fstmt.core.errors import FstmtError
from fstmt.core.lines import content_suffix, open_binary
from fstmt.formats.att import read_att
from fstmt.formats.symbol_tables import read_symbols
from fstmt.fst.openfst import import_pynini
from fstmt.fst.openfst_binary import FST_MAGIC, LIST_MAGIC, TABLE_MAGIC, decode_acceptors
from fstmt.grammar.from_att import convert_att
from fstmt.grammar.from_pynini import convert_to_transducer
from fstmt.grammar.grammar import Grammar
from fstmt.grammar.locate import is_att_text, is_table_of_rewrites, locate_symbol_tables
from fstmt.grammar.settings import GrammarSettings
from fstmt.grammar.tables import read_rewrites
from fstmt.grammar.transducer import Tokens

MAX_BYTES = 4 << 30
_DECLARATIONS = ("place", "phrases", "hard", "tokens", "numbers")
_run_once = cache(runpy.run_path)


def main(file: str, folder: str, tokens: str, encoding: str, category: str, *variants: str) -> None:
    """Compile each variant under a memory limit, and save the i-th as `folder`/i. An empty argument means unset."""
    if sys.platform == "linux":
        import resource

        hard_limit = resource.getrlimit(resource.RLIMIT_DATA)[1]
        resource.setrlimit(
            resource.RLIMIT_DATA, (MAX_BYTES if hard_limit < 0 else min(MAX_BYTES, hard_limit), hard_limit)
        )
    for index, variant in enumerate(variants):
        grammar = _compile_variant(Path(file), variant, tokens, encoding, bool(category))
        storage.save(grammar, Path(folder, str(index)), durable=False)


def _compile_variant(path: Path, variant: str, tokens: str, encoding: str, category: bool) -> Grammar:
    """Load one variant of a Python, table, AT&T or OpenFst file, and convert it to a Grammar."""
    pynini = import_pynini()
    if content_suffix(path) == ".py":
        fst, declared = _load_python_grammar(path, variant)
    elif is_table_of_rewrites(path, encoding):
        fst, declared = _load_table_grammar(path, encoding), {"phrases": True, "tokens": "byte"}
    elif is_att_text(path, encoding):
        fst, found = _load_att_grammar(path, variant, tokens or None, encoding)
        declared, tokens = {}, found or ""
    else:
        fst, declared = _attach_symbol_tables(_load_binary_grammar(path, variant), path, encoding), {}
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
        numbers=bool(settings.numbers),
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
    pynini, rewrites = import_pynini(), read_rewrites(path, encoding)
    return pynini.string_map((pynini.escape(old), pynini.escape(new), str(cost)) for old, new, cost in rewrites)


def _load_att_grammar(path: Path, variant: str, tokens: Any, encoding: str) -> tuple[Any, Tokens | None]:
    """The FST in AT&T text, and what its labels are. The variants of a file that has several are 1, 2 and so on."""
    att = _select_variant({str(number): each for number, each in enumerate(read_att(path, encoding), 1)}, variant)
    fst, tokens = convert_att(path, att, tokens, any(locate_symbol_tables(path)))
    return fst if tokens == "byte" else _attach_symbol_tables(fst, path, encoding), tokens


def _attach_symbol_tables(fst: Any, path: Path, encoding: str) -> Any:
    """Give each side of the FST that has no table of its own the one that lies beside its file."""
    sides = (fst.input_symbols(), fst.set_input_symbols), (fst.output_symbols(), fst.set_output_symbols)
    for file, (own, attach) in zip(locate_symbol_tables(path), sides, strict=True):
        if file and not own:
            table = import_pynini().SymbolTable()
            for label, symbol in read_symbols(file, encoding).items():
                table.add_symbol(symbol, label)
            attach(table)
    return fst


def _load_binary_grammar(path: Path, variant: str) -> Any:
    """The FST in an OpenFst file, or the variant in a FAR. The data is checked before OpenFst reads it."""
    pynini = import_pynini()
    with open_binary(path) as stream:
        data = stream.read()
    if not data.startswith((FST_MAGIC, TABLE_MAGIC, LIST_MAGIC)):
        raise FstmtError(
            "it is not a .py, .tsv or .csv file, an OpenFst binary, or AT&T text. To get that text, use `write att` in "
            "foma, or hfst-fst2txt"
        )
    keys = [key for key, _ in decode_acceptors(data)]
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
