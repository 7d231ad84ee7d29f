"""`fstmt demo`."""

import os
import shlex
import sys
from pathlib import Path
from threading import Thread
from typing import Annotated
from urllib.parse import quote

import typer

from fstmt.cli.options import Threads, print_lines
from fstmt.cli.serve import DEFAULT_PORT, Port, check_server_is_installed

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
    serve: Annotated[bool, typer.Option("--serve", help="Then open a page to try the model on.")] = False,
    port: Port = DEFAULT_PORT,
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

    if serve:
        check_server_is_installed()
    if output:
        check_destination(output)
    corpus = bundled_folder("recipes") / "demo" / "en-es.tsv"
    source, target, *_ = read_pairs(corpus)
    console.print(f"Training on {len(source)} model-written sentence pairs from {corpus}")
    # Windows cannot delete a file that is still mapped.
    with TemporaryDirectory(ignore_cleanup_errors=True) as stages, show_progress() as progress:
        os.environ["FSTMT_STAGES"] = stages
        given, runner = (
            GivenData(ParallelText(source, [target], languages=("en", "es"))),
            StageRunner(progress, Workers(threads)),
        )
        system, _ = run_experiment(load_recipe("default"), given, None, None, runner)
        translations = system.translate(EXAMPLES, threads)
        if output:
            system.save(output)
    console.print("\nSentences that are not in the corpus:\n")
    width = max(map(len, EXAMPLES))
    print_lines(f"  {english:{width}}  ->  {spanish}" for english, spanish in zip(EXAMPLES, translations, strict=True))
    if serve:
        with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            if not output:
                system.save(output := Path(folder, "demo-model"))
            _serve_page(output, port, threads)
    else:
        console.print(_describe_next_steps(output))


def _serve_page(model: Path, port: int, threads: int | None) -> None:
    from fstmt.server.run import serve
    from fstmt.server.settings import Settings

    def open_page(url: str) -> None:
        if sys.stdout.isatty():  # opening may wait for the browser, which waits for the page
            Thread(target=typer.launch, args=[f"{url}#q={quote(EXAMPLES[0])}"], daemon=True).start()

    print(file=sys.stderr)
    serve([model], [None], Settings(port=port, threads=threads), open_page)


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
