"""`fstmt demo`."""

import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from fstmt.cli.options import Threads, print_lines

# None of these is in the corpus.
EXAMPLES = [
    "The black dog sleeps in the garden.",
    "My sister wants to buy a new car.",
    "Where is the white horse?",
    "We need a big table.",
    "Marta reads a green book in the park.",
]


def demo(
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Keep the model in this folder.")] = None,
    threads: Threads = None,
) -> None:
    """Train a tiny English-Spanish system and translate with it. Needs no files and no network."""
    from tempfile import TemporaryDirectory

    from fstmt.cli.progress import console, show_progress
    from fstmt.core.folders import bundled_folder
    from fstmt.core.parallel import Workers
    from fstmt.core.storage import check_destination
    from fstmt.formats.pairs import read_pairs
    from fstmt.pipeline.cache import StageRunner
    from fstmt.pipeline.data.parallel_text import ParallelText
    from fstmt.pipeline.data.reading import GivenData
    from fstmt.pipeline.recipe import load_recipe
    from fstmt.pipeline.training import run_experiment

    if output:
        check_destination(output)
    corpus = bundled_folder("recipes") / "demo" / "en-es.tsv"
    source, target, *_ = read_pairs(corpus)
    console.print(f"Training on {len(source)} model-written sentence pairs from {corpus}")
    with TemporaryDirectory() as stages, show_progress() as progress:
        os.environ["FSTMT_STAGES"] = stages
        given, runner = GivenData(ParallelText(source, [target])), StageRunner(progress, Workers(threads))
        system, _ = run_experiment(load_recipe("default"), given, None, None, runner)
        translations = system.translate(EXAMPLES, threads)
        if output:
            system.save(output)
    console.print("\nSentences that are not in the corpus:\n")
    width = max(map(len, EXAMPLES))
    print_lines(f"  {english:{width}}  ->  {spanish}" for english, spanish in zip(EXAMPLES, translations, strict=True))
    console.print(_describe_next_steps(output))


def _describe_next_steps(output: Path | None) -> str:
    """The commands to suggest after the demo, given where its model was kept, if anywhere."""
    model = shlex.quote(str(output or "demo-model"))
    commands = [f"fstmt demo -o {model}"] * (not output) + [f"echo 'I have a red bicycle.' | fstmt translate {model}"]
    return "\n".join(
        [
            "\nThis toy knows few words, and copies the others. To try it on sentences of your own:",
            *(f"  {command}" for command in commands),
            "To train on your own TSV, CSV, TMX, XLIFF or PO file:",
            "  fstmt train default -o my-model --pairs my-file.tsv",
        ]
    )
