"""`fstmt cache`."""

from collections import defaultdict
from typing import TYPE_CHECKING, Annotated

import typer

from fstmt.cli.options import print_lines
from fstmt.core.errors import FstmtError

if TYPE_CHECKING:
    from fstmt.pipeline.cache_eviction import CacheEntry

app = typer.Typer(no_args_is_help=True, help="See or clear cached stages, downloads and compiled kernels.")


@app.command()
def show() -> None:
    """Show what is cached, and where."""
    from fstmt.core.folders import stage_folder
    from fstmt.pipeline import cache_eviction

    stages, kernels = cache_eviction.list_stages(), cache_eviction.list_kernels()
    downloads = cache_eviction.list_downloads()
    by_function = defaultdict(list)
    for entry in stages:
        by_function[entry.path.name.lstrip(".").partition("-")[0]].append(entry)
    print_lines(
        [
            f"{_format_row('stages', stages)}  {stage_folder()}",
            *(_format_row(f"  {function}", entries) for function, entries in sorted(by_function.items())),
            f"{_format_row('downloads', downloads)}  {cache_eviction.get_download_folder()}",
            f"{_format_row('kernels', kernels)}  {cache_eviction.get_kernel_folder()}",
            _format_row("  of other versions", cache_eviction.select_outdated(kernels)),
        ]
    )


@app.command()
def clear(
    downloads: Annotated[bool, typer.Option("--downloads", help="Delete downloaded corpora too.")] = False,
    kernels: Annotated[bool, typer.Option("--kernels", help="Delete this version's kernels too.")] = False,
) -> None:
    """Delete the cached stages, and the kernels of other versions. No model depends on them."""
    from fstmt.pipeline import cache_eviction

    compiled = cache_eviction.list_kernels()
    to_delete = {
        "stages": cache_eviction.list_stages(),
        "kernels": compiled if kernels else cache_eviction.select_outdated(compiled),
    }
    if downloads:
        to_delete["downloads"] = cache_eviction.list_downloads()
    for kind, entries in to_delete.items():
        row = _format_row(f"deleted {kind}", entries)
        for entry in entries:
            entry.delete()
        if left := [entry.path for entry in entries if entry.path.exists()]:
            raise FstmtError(f"could not delete {left[0]}; the cache is read-only, or another user's")
        print_lines([row])


def _format_row(title: str, entries: "list[CacheEntry]") -> str:
    """A line of the table: a title, the number of entries and their total size."""
    return f"{title:22} {len(entries):6,} {sum(entry.measure_bytes() for entry in entries) / 1e6:10,.1f} MB"
