"""Reading the list of a CTC recogniser's symbols."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from fstmt.core.errors import FstmtError, InputError
from fstmt.core.lines import FilePath, content_suffix, read_lines

GivenSymbols = FilePath | Mapping[str, int] | Sequence[str]

_NUMBERED = re.compile(r"(.*)[ \t](\d{1,9})[ \t]*")
_SCORED = re.compile(r"(.+)\t-?[\d.]+(?:e[-+]?\d+)?")  # SentencePiece's .vocab
_DISAMBIGUATION = re.compile(r"#\d+")  # k2 lists these after the symbols, and no matrix has columns for them
_ADDED_TOKENS = "added_tokens.json"


def list_symbols(given: GivenSymbols, encoding: str = "utf-8") -> tuple[str, ...]:
    """The symbols in the order of a matrix's columns, from a file, a list, or a mapping to their numbers."""
    if not isinstance(given, str | Path):
        return _order_symbols(given)
    lines = list(read_lines(given, encoding))
    try:
        return _order_symbols(_parse_json(given, lines) if _is_json(given, lines) else _parse_lines(given, lines))
    except InputError:
        raise
    except FstmtError as error:
        raise InputError(given, None, str(error)) from None


def _is_json(path: FilePath, lines: list[str]) -> bool:
    return content_suffix(path) == ".json" or re.match(r'\s*[{\[]\s*"', "\n".join(lines)) is not None


def _parse_json(path: FilePath, lines: list[str]) -> object:
    """A vocab.json, with the symbols that Hugging Face keeps in a file beside it."""
    try:
        symbols = json.loads("\n".join(lines))
    except (ValueError, RecursionError) as error:
        line, problem = getattr(error, "lineno", None), getattr(error, "msg", error)
        raise InputError(path, line, f"this is not JSON: {problem}") from None
    added = Path(path).with_name(_ADDED_TOKENS)
    if Path(path).name == "vocab.json" and added.is_file() and isinstance(symbols, dict):
        more = _parse_json(added, list(read_lines(added)))
        return symbols | more if isinstance(more, dict) else symbols
    return symbols


def _parse_lines(path: FilePath, lines: list[str]) -> Sequence[str]:
    """A tokens.txt: a symbol on each line, either with its number or in order."""
    filled = [(number, line) for number, line in enumerate(lines, 1) if line]
    has_scores = any("\t-" in line for line in lines)
    if not filled or has_scores or not _NUMBERED.fullmatch(filled[0][1]):
        return [scored[1] if (scored := _SCORED.fullmatch(line)) else line.strip() or " " for _, line in filled]
    numbers: dict[str, int] = {}
    for number, line in filled:
        if fields := _NUMBERED.fullmatch(line):
            numbers[fields[1].strip() or " "] = int(fields[2])
        elif line.strip():
            raise InputError(path, number, "expected a symbol and its number")
    return _order_symbols({name: id for name, id in numbers.items() if not _DISAMBIGUATION.fullmatch(name)})


def _order_symbols(symbols: object) -> tuple[str, ...]:
    if isinstance(symbols, Mapping) and all(isinstance(number, int) for number in symbols.values()):
        by_number = {number: name for name, number in symbols.items()}
        if missing := set(range(len(symbols))) - by_number.keys():
            raise FstmtError(f"no symbol has the number {min(missing)}; they must be numbered from 0, each once")
        symbols = [by_number[number] for number in range(len(symbols))]
    if not isinstance(symbols, Sequence) or not symbols or not all(isinstance(name, str) for name in symbols):
        raise FstmtError("expected a list of symbols, or each symbol with its number as an integer")
    return tuple(symbols)
