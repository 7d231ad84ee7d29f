"""`fstmt export`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from fstmt.cli.constraints import Forbid, MaxChars, MaxWords, Regex, Require, Vocabulary, make_constraints
from fstmt.cli.grammar import Glossaries, Grammars, add_user_files
from fstmt.cli.options import Encoding


class Backoff(StrEnum):
    """How the back-off of n-gram models is written."""

    auto = "auto"
    expanded = "expanded"
    failure = "failure"
    epsilon = "epsilon"


def export(
    model: Annotated[Path, typer.Argument(help="A model.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A new or empty folder to write.")],
    input: Annotated[Path | None, typer.Option(help="Sentences to export as input machines, one on each line.")] = None,
    backoff: Annotated[
        Backoff, typer.Option(help="Expanded and failure arcs are exact; epsilons are not. Auto expands a small model.")
    ] = Backoff.auto,
    grammar: Grammars = None,
    glossary: Glossaries = None,
    require: Require = None,
    forbid: Forbid = None,
    max_chars: MaxChars = None,
    max_words: MaxWords = None,
    vocabulary: Vocabulary = None,
    regex: Regex = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Write a model as OpenFst machines, ARPA files and a Moses phrase table."""
    from fstmt.cli.progress import console
    from fstmt.formats.conllu import read_sentences
    from fstmt.system.export.folder import write_export
    from fstmt.system.system import load

    sentences = list(read_sentences(input, encoding)) if input else []
    constraints = make_constraints(require, forbid, max_chars, max_words, vocabulary, regex, encoding)
    system = add_user_files(load(model, memory=False), grammar or [], glossary or [], [], encoding)
    machines = system.machines(sentences, backoff.value, constraints=constraints)
    write_export(machines, output)
    console.print(f"Exported with {machines.backoff} back-off. {output / 'README.md'} has the commands to use it.")
