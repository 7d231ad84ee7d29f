"""`fstmt tune`."""

from pathlib import Path
from typing import Annotated

import typer

from fstmt.cli.lattice_options import AcousticScale, Format, FrameSeconds, Pause, ScoreKind, Scores, Symbols
from fstmt.cli.options import ClusterAddress, Encoding, Threads, parse_changes
from fstmt.core.errors import FstmtError


def tune(
    model: Annotated[Path, typer.Argument(help="A model. Its weights are replaced.")],
    source: Annotated[list[str], typer.Option(help="Text or lattices, in a file or a folder. May be repeated.")],
    target: Annotated[list[Path], typer.Option(help="Their translations, a line for each. Repeat for several.")],
    format: Format = None,
    symbols: Symbols = None,
    acoustic_scale: AcousticScale = None,
    scores: Scores = ScoreKind.auto,
    pause: Pause = None,
    frame_seconds: FrameSeconds = None,
    changes: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A tune, search, speech, mbr or weights key.")
    ] = None,
    rerank: Annotated[bool, typer.Option("--rerank", help="Keep the weights, and learn a sparse reranker.")] = False,
    encoding: Encoding = "utf-8",
    threads: Threads = None,
    cluster: ClusterAddress = None,
) -> None:
    """Tune a model's weights again, on text or on a recogniser's lattices."""
    from fstmt.cli.progress import console, print_tuning, show_progress
    from fstmt.cli.translate_files import read_inputs
    from fstmt.core import storage
    from fstmt.core.parallel import open_workers
    from fstmt.formats.lattice_builder import ReadOptions
    from fstmt.pipeline.cache import StageRunner
    from fstmt.pipeline.data.parallel_text import make_dev_set
    from fstmt.pipeline.quality_fitting import fit_quality
    from fstmt.pipeline.retuning import add_reranker, change_settings, tune_model
    from fstmt.system.model_files import load_model, read_revision, save_model

    revision = read_revision(model)
    changed, recipe = change_settings(load_model(model), parse_changes(changes))
    options = ReadOptions(symbols, acoustic_scale, encoding, scores.value, frame_seconds=frame_seconds, pause=pause)
    blocks = read_inputs(source, format, options, changed)
    dev = make_dev_set(list(blocks), " + ".join(source), target, encoding)
    with open_workers(threads, cluster) as workers, show_progress() as progress:
        runner = StageRunner(progress, workers)
        if rerank:
            changed, before, after = add_reranker(changed, dev, workers)
        else:
            changed, tuning = tune_model(changed, recipe, dev, runner)
        changed = fit_quality(changed, [dev], runner)
    try:
        save_model(changed, model, replacing=revision)
    except storage.ChangedError:
        raise FstmtError(f"something else saved {model} during tuning; that model is kept, so tune it again") from None
    if not rerank:
        print_tuning(tuning.check)
    elif after > before:
        console.print(f"On sentences that it had not seen, the reranker took BLEU from {before:.2f} to {after:.2f}.")
    else:
        console.print("The model has no reranker, as it gained too little on sentences that it had not seen.")
    console.print(f"The model is in {model}.")
