"""`fstmt info`."""

from pathlib import Path
from textwrap import wrap
from typing import Annotated

import typer

from fstmt.cli.options import print_lines


def info(model: Annotated[Path, typer.Argument(help="A model folder.")]) -> None:
    """Print a model's languages and its cascade: each component, its size and its weights."""
    from fstmt.core.packing import measure_bytes
    from fstmt.formats.languages import describe_direction
    from fstmt.system.model_files import load_model

    loaded = load_model(model)
    form = "tokenized" if loaded.text.settings.tokenized else "raw"
    lines = [
        f"languages   {describe_direction(loaded.languages) if any(loaded.languages) else 'not known'}",
        f"text        {form}, as {loaded.text.settings.level}",
        f"vocabulary  {len(loaded.source_vocab.words):,} source and {len(loaded.target_vocab.words):,} target tokens",
        f"search      beam {loaded.search.beam:.3g}, {loaded.search.expansions} expansions",
        "",
    ]
    width = max(len(component.name) for component in loaded.components)
    lines.append(f"{'component':{width}}  {'kind':12}  {'MB':>7}  weights")
    for component in loaded.components:
        weights = " ".join(f"{name}={weight:.3g}" for name, weight in component.get_weights(loaded).items())
        row = f"{component.name:{width}}  {component.kind:12}  {measure_bytes(component) / 1e6:7.2f}  "
        lines += wrap(weights or "-", 120, initial_indent=row, subsequent_indent=" " * len(row), break_on_hyphens=False)
    print_lines(lines)
