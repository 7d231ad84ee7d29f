"""The options that constrain translations, for the commands that search."""

import json
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fstmt.core.errors import FstmtError, InputError
from fstmt.core.lines import read_lines

if TYPE_CHECKING:
    from fstmt.cascade.constraints import Constraints

Require = Annotated[list[str] | None, typer.Option(metavar="PHRASE", help="Every line must have it. May be repeated.")]
Forbid = Annotated[list[str] | None, typer.Option(metavar="PHRASE", help="No line may have it. May be repeated.")]
MaxChars = Annotated[int | None, typer.Option(metavar="N", min=1, help="The most characters that a line may have.")]
MaxWords = Annotated[int | None, typer.Option(metavar="N", min=1, help="The most words that a line may have.")]
Vocabulary = Annotated[Path | None, typer.Option(help="A file of the only words that may be written.")]
Regex = Annotated[str | None, typer.Option(help="A regular expression that each whole line must match.")]
LineConstraints = Annotated[
    Path | None, typer.Option("--constraints", help="JSON Lines, with further constraints for each input.")
]


def make_constraints(
    require: list[str] | None,
    forbid: list[str] | None,
    max_chars: int | None,
    max_words: int | None,
    vocabulary: Path | None,
    regex: str | None,
    encoding: str,
) -> "Constraints":
    """The constraints that the options put on every line."""
    from fstmt.cascade.constraints import Constraints

    words = None if vocabulary is None else [word for line in read_lines(vocabulary, encoding) for word in line.split()]
    if vocabulary and not words:
        raise InputError(vocabulary, None, "the vocabulary has no words")
    return Constraints(require or (), forbid or (), max_chars, max_words, words, regex)


def read_line_constraints(path: Path, shared: "Constraints", encoding: str) -> list["Constraints"]:
    """An object for each line of the file. Its phrases add to the shared ones, and its other keys replace theirs."""
    from fstmt.cascade.constraints import Constraints

    keys, found = [each.name for each in fields(Constraints)], []
    for number, line in enumerate(read_lines(path, encoding), 1):
        try:
            given = json.loads(line) if line.strip() else {}
            if not isinstance(given, dict) or not given.keys() <= set(keys):
                raise FstmtError(f"a line is blank, or an object with some of the keys {', '.join(keys)}")
            # pandas writes null for an empty cell, and then 30.0 for the column's other limits.
            given = {key: value for key, value in given.items() if value is not None}
            given |= {key: int(each) for key, each in given.items() if isinstance(each, float) and each.is_integer()}
            own = replace(shared, **given)
            found.append(replace(own, require=[*shared.require, *own.require], forbid=[*shared.forbid, *own.forbid]))
        except (json.JSONDecodeError, RecursionError) as error:
            raise InputError(
                path, number, f"this is not JSON: {getattr(error, 'msg', 'it nests too deeply')}"
            ) from None
        except FstmtError as error:
            raise InputError(path, number, str(error)) from None
    return found
