"""`fstmt cache`."""

from collections import defaultdict
from typing import TYPE_CHECKING, Annotated

import typer

from fstmt.cli.options import print_lines
from fstmt.core.errors import FstmtError

if TYPE_CHECKING:
    from fstmt.pipeline.upkeep import Entry

app = typer.Typer(no_args_is_help=True, help="See or clear cached stages, downloads and compiled kernels.")


@app.command()
def show() -> None:
    """Show what is cached, and where."""
    from fstmt.core.folders import stage_folder
    from fstmt.pipeline import upkeep

    stages, downloads, kernels = upkeep.stages(), upkeep.downloads(), upkeep.kernels()
    by_step = defaultdict(list)
    for entry in stages:
        by_step[entry.path.name.lstrip(".").partition("-")[0]].append(entry)
    print_lines(
        [
            f"{_row('stages', stages)}  {stage_folder()}",
            *(_row(f"  {step}", entries) for step, entries in sorted(by_step.items())),
            f"{_row('downloads', downloads)}  {upkeep.download_folder()}",
            f"{_row('kernels', kernels)}  {upkeep.kernel_folder()}",
            _row("  of other versions", upkeep.outdated(kernels)),
        ]
    )


@app.command()
def clear(
    downloads: Annotated[bool, typer.Option("--downloads", help="Delete downloaded corpora too.")] = False,
    kernels: Annotated[bool, typer.Option("--kernels", help="Delete this version's kernels too.")] = False,
) -> None:
    """Delete the cached stages, and the kernels of other versions. No model depends on them."""
    from fstmt.pipeline import upkeep

    doomed = {"stages": upkeep.stages(), "kernels": upkeep.kernels() if kernels else upkeep.outdated(upkeep.kernels())}
    for kind, entries in (doomed | ({"downloads": upkeep.downloads()} if downloads else {})).items():
        row = _row(f"deleted {kind}", entries)
        for entry in entries:
            entry.delete()
        if left := [entry.path for entry in entries if entry.path.exists()]:
            raise FstmtError(f"could not delete {left[0]}; the cache is read-only, or another user's")
        print_lines([row])


def _row(title: str, entries: "list[Entry]") -> str:
    return f"{title:22} {len(entries):6,} {sum(entry.size() for entry in entries) / 1e6:10,.1f} MB"
