"""`fstmt grammar`, and `fstmt complete`."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from fstmt.cli.options import Encoding, print_lines
from fstmt.core.errors import FstmtError, InputError
from fstmt.core.lines import read_blocks, read_lines, split_tokens
from fstmt.core.wording import format_count
from fstmt.formats.separated import join_with_tabs

if TYPE_CHECKING:
    from fstmt.system.system import System

app = typer.Typer(no_args_is_help=True, help="Compile, try and test grammars, and add them to models.")
log = logging.getLogger(__name__)

Spec = Annotated[
    str, typer.Argument(metavar="GRAMMAR", help="A .py, .tsv, .fst, .far or .att file, or a bundled name.")
]
StoredModel = Annotated[Path, typer.Argument(help="A model.")]
Input = Annotated[str, typer.Argument(metavar="[INPUT]", show_default="stdin", help="A text file.")]
Place = Annotated[Literal["source", "units", "target"] | None, typer.Option(help="Where in the cascade it goes.")]
Tokens = Annotated[Literal["byte", "utf8", "word"] | None, typer.Option(help="What its labels are, if not as guessed.")]
Phrases = Annotated[bool | None, typer.Option("--phrases/--sentences", help="What it accepts.")]
Hard = Annotated[bool | None, typer.Option("--hard/--soft", help="A soft grammar may be passed over, at a cost.")]
Seconds = Annotated[float, typer.Option(min=0.01, help="How long it may take to compile.")]

# For `fstmt translate`.
_GRAMMAR_WORDS: dict[str, tuple[str, Any]] = {
    **{place: ("place", place) for place in ("source", "units", "target")},
    "phrases": ("phrases", True),
    "sentences": ("phrases", False),
    "hard": ("hard", True),
    "soft": ("hard", False),
    **{tokens: ("tokens", tokens) for tokens in ("byte", "utf8", "word")},
}
Grammars = Annotated[
    list[str] | None,
    typer.Option(
        "--grammar",
        metavar="[HOW=]GRAMMAR",
        help="Add a grammar. HOW is source, units or target, and may add phrases or "
        "sentences, and hard or soft, with commas between. May be repeated.",
    ),
]
Glossaries = Annotated[list[Path] | None, typer.Option(help="A table of forced and forbidden terms. May be repeated.")]
Memories = Annotated[
    list[Path] | None, typer.Option(help="Translations to reuse, and to repair for close lines. May be repeated.")
]


@app.command("compile")
def compile_to_folder(
    spec: Spec,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write.")],
    place: Place = None,
    tokens: Tokens = None,
    phrases: Phrases = None,
    hard: Hard = None,
    seconds: Seconds = 60,
    encoding: Encoding = "utf-8",
) -> None:
    """Compile a grammar into a folder, which loads at once and runs no code."""
    from fstmt.core import storage
    from fstmt.grammar.grammar import compile_grammar, load_compiled_grammar

    if (output / storage.MANIFEST).exists():
        load_compiled_grammar(output)  # so that a model is never replaced
    storage.check_destination(output)
    options = {"place": place, "tokens": tokens, "phrases": phrases, "hard": hard, "seconds": seconds}
    grammar = compile_grammar(spec, None, encoding, **options)
    storage.save(grammar, output)
    arcs = grammar.machine.arcs
    size = f"{format_count(len(arcs.first_arc) - 1, 'state')} and {format_count(len(arcs.cost), 'arc')}"
    log.info("%s: %s over %ss", output, size, grammar.machine.tokens)


@app.command()
def apply(
    spec: Spec,
    text: Input = "-",
    nbest: Annotated[int | None, typer.Option(min=1, max=10**4, help="Print line, cost and text for so many.")] = None,
    tokens: Tokens = None,
    phrases: Phrases = None,
    seconds: Seconds = 60,
    encoding: Encoding = "utf-8",
) -> None:
    """Rewrite each line of tokenised text. A rejected line comes out blank."""
    from fstmt.grammar.grammar import compile_grammar

    grammar, number = compile_grammar(spec, None, encoding, tokens=tokens, phrases=phrases, seconds=seconds), 0
    for block in read_blocks(text, encoding):
        printed = []
        for outputs in grammar.apply(list(map(split_tokens, block)), nbest or 1):
            number += 1
            if not outputs:
                log.warning("%s", InputError(text, number, f"grammar {grammar.name} rejects this line"))
            listed = [join_with_tabs([str(number), f"{cost:g}", output]) for output, cost in outputs]
            printed += listed if nbest else [outputs[0][0] if outputs else ""]
        print_lines(printed)


@app.command()
def test(
    specs: Annotated[list[str] | None, typer.Argument(metavar="[GRAMMAR]...", show_default="all bundled ones")] = None,
    examples: Annotated[Path | None, typer.Option(show_default="NAME.examples.tsv beside the grammar")] = None,
    tokens: Tokens = None,
    phrases: Phrases = None,
    seconds: Seconds = 60,
    encoding: Encoding = "utf-8",
) -> None:
    """Check grammars against their tables of examples."""
    from fstmt.grammar.examples import find_failing_examples, locate_examples, read_examples
    from fstmt.grammar.grammar import compile_variants
    from fstmt.grammar.locate import list_bundled_grammars, locate_grammar

    failed = 0
    for spec in specs or list_bundled_grammars():
        path, variant = locate_grammar(spec)
        table = examples or locate_examples(path)
        rows = [row._replace(variant=row.variant or variant) for row in read_examples(table, encoding)]
        if not (rows := [row for row in rows if variant in ("", row.variant)]):
            raise InputError(table, None, f"there are no examples for {spec}")
        variants, passed = list(dict.fromkeys(row.variant for row in rows)), len(rows)
        grammars = compile_variants(path, variants, spec, encoding, tokens=tokens, phrases=phrases, seconds=seconds)
        for each, grammar in zip(variants, grammars, strict=True):
            for row, outputs in find_failing_examples(grammar, [row for row in rows if row.variant == each]):
                gives = " and ".join(map(repr, outputs))
                print_lines([f"{table}, line {row.line}: {row.input!r} gives {gives}, not {row.expected!r}"])
                passed -= 1
        print_lines(
            [f"{spec}: {passed:,} of {format_count(len(rows), 'example')} {'passes' if len(rows) == 1 else 'pass'}"]
        )
        failed += len(rows) - passed
    if failed:
        raise typer.Exit(1)


@app.command()
def add(
    model: StoredModel,
    spec: Spec,
    place: Place = None,
    name: Annotated[str | None, typer.Option(help="The name of its feature.", show_default="the file's")] = None,
    weight: Annotated[float | None, typer.Option(help="The weight of its costs.", show_default="1")] = None,
    tokens: Tokens = None,
    phrases: Phrases = None,
    hard: Hard = None,
    seconds: Seconds = 60,
    encoding: Encoding = "utf-8",
) -> None:
    """Put a grammar into a trained model, after the others at its place, or instead of one with its name."""
    from fstmt.components.grammars import add_grammar
    from fstmt.grammar.grammar import compile_grammar
    from fstmt.system.model_files import read_revision, update_model

    read_revision(model)  # a wrong path is reported before the wait for the compiler
    options = {"place": place, "weight": weight, "tokens": tokens, "phrases": phrases, "hard": hard, "seconds": seconds}
    grammar = compile_grammar(spec, name, encoding, **options)
    update_model(model, lambda loaded: add_grammar(loaded, grammar))


@app.command()
def remove(model: StoredModel, name: Annotated[str, typer.Argument(help="The grammar's name in the model.")]) -> None:
    """Take a grammar out of a model."""
    from fstmt.cascade.model import Model
    from fstmt.components.grammars import GrammarComponent
    from fstmt.system.model_files import update_model

    def remove_from(loaded: Model) -> Model:
        if name not in (names := [grammar.name for grammar in loaded.select(GrammarComponent)]):
            raise FstmtError(f"{model} has no grammar {name}; it has {', '.join(names) or 'none'}")
        return loaded.without_component(name)

    update_model(model, remove_from)


def parse_grammar_option(value: str) -> tuple[str, dict[str, Any]]:
    """The grammar and its options in a value of --grammar, such as `source,phrases=rules.att`."""
    how, _, spec = value.partition("=")
    words, options = [word.strip() for word in how.split(",")], dict[str, Any]()
    if not spec or _GRAMMAR_WORDS.keys().isdisjoint(words):  # the = belongs to a file's name
        return value, options
    for word in words:
        if word not in _GRAMMAR_WORDS:
            raise typer.BadParameter(f"{word!r} is none of {', '.join(_GRAMMAR_WORDS)}", param_hint="--grammar")
        key, setting = _GRAMMAR_WORDS[word]
        if options.setdefault(key, setting) != setting:
            raise typer.BadParameter(f"{word} contradicts an earlier word in {how}", param_hint="--grammar")
    return spec, options


def add_user_files(
    system: "System", grammars: list[str], glossaries: list[Path], memories: list[Path], encoding: str
) -> "System":
    """The system with what --grammar, --glossary and --memory name."""
    for spec, options in map(parse_grammar_option, grammars):
        system = system.with_grammar(spec, encoding=encoding, **options)
    for path in glossaries:
        system = system.with_glossary(path, encoding=encoding)
    for path in memories:
        system = system.with_memory(path, encoding)
    return system


def complete(model: StoredModel, text: Input = "-", glossary: Glossaries = None, encoding: Encoding = "utf-8") -> None:
    """Finish translations. Each line is a source sentence, a tab, and the beginning of its translation."""
    from fstmt.system.system import load

    system = add_user_files(load(model), [], glossary or [], [], encoding)
    for line in read_lines(text, encoding):
        source, _, prefix = line.partition("\t")
        print_lines([system.complete(source, prefix)])
