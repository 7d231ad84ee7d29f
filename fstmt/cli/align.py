"""`fstmt align`: word links for parallel text."""

import logging
from typing import Annotated

import typer

from fstmt.align.settings import AlignmentModel, AlignSettings, Symmetrisation
from fstmt.cli.options import ClusterAddress, Encoding, Threads, print_lines
from fstmt.core.wording import format_count


def _check_probability(value: float) -> float:
    """Refuse an option's value unless it is strictly between 0 and 1."""
    if not 0 < value < 1:
        raise typer.BadParameter("it must lie between 0 and 1")
    return value


def align(
    source: Annotated[str, typer.Option(help="Tokenised text, a sentence on each line; - is standard input.")],
    target: Annotated[str, typer.Option(help="Its tokenised translation, line by line.")],
    model: AlignmentModel = AlignSettings.model,
    symmetrisation: Annotated[
        Symmetrisation, typer.Option(help="How the two directions are combined.")
    ] = AlignSettings.symmetrisation,
    threshold: Annotated[
        float, typer.Option(callback=_check_probability, help="How probable a link must be, for posterior.")
    ] = AlignSettings.threshold,
    iterations: Annotated[
        int | None, typer.Option(min=1, help="Passes over the whole text.", show_default="4, or 3 on a large text")
    ] = None,
    threads: Threads = None,
    cluster: ClusterAddress = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Align the words of parallel text, printing a line of source-target links such as 0-0 1-2 for each pair."""
    from fstmt.align import aligner
    from fstmt.core.parallel import open_workers
    from fstmt.core.shards import shard_rows
    from fstmt.formats.links import format_links
    from fstmt.pipeline.data.parallel_text import read_parallel
    from fstmt.text.splitting import encode_lines

    settings = AlignSettings(model, symmetrisation, iterations, threshold)
    with open_workers(threads, cluster) as workers:
        sides = [encode_lines(lines, workers) for lines in read_parallel([source, target], encoding)]
        (source_vocab, sources), (target_vocab, targets) = sides
        if len(skipped := (~aligner.alignable(sources, targets)).nonzero()[0]):
            logging.getLogger(__name__).warning(
                f"no links for {len(skipped):,} of {format_count(sources.size, 'pair')}, for a blank side or more than "
                f"{aligner.MAX_WORDS:,} words; the first is on line {skipped[0] + 1:,}"
            )
        links = aligner.align(sources, targets, source_vocab, target_vocab, settings, workers)
    for rows in shard_rows(links.offsets):
        print_lines(format_links(links.slice(rows.start, rows.stop)))
