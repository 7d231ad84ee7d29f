"""`fstmt info`."""

from pathlib import Path
from textwrap import wrap
from typing import Annotated

import typer

from fstmt.cli.options import print_lines
from fstmt.core.wording import format_count

_LEVELS = {"words": "words to words", "characters": "letters to letters", "phones": "letters to phones"}


def info(model: Annotated[Path, typer.Argument(help="A model.")]) -> None:
    """Print a model's languages and its cascade: each component, its size and its weights."""
    from fstmt.core.packing import measure_bytes
    from fstmt.formats.languages import describe_direction
    from fstmt.system.model_files import load_model

    loaded = load_model(model)
    settings = loaded.text.settings
    lines = [
        f"languages   {describe_direction(loaded.languages) if any(loaded.languages) else 'not known'}",
        f"recipe      {' '.join(loaded.recipe.get('description', '').split()) or 'not described'}",
        f"text        {'tokenized' if settings.tokenized else 'raw'}, {_LEVELS[settings.level]}",
        f"vocabulary  {format_count(len(loaded.source_vocab.words), 'source token')}, "
        f"{format_count(len(loaded.target_vocab.words), 'target token')}",
        f"search      beam {loaded.search.beam:.3g}, {format_count(loaded.search.expansions, 'expansion')}",
        "",
    ]
    width = max(len(component.name) for component in loaded.components)
    lines.append(f"{'component':{width}}  {'kind':12}  {'size':>9}  weights")
    for component in loaded.components:
        weights = " ".join(f"{name}={weight:.3g}" for name, weight in component.get_weights(loaded).items())
        row = f"{component.name:{width}}  {component.kind:12}  {_format_size(measure_bytes(component)):>9}  "
        lines += wrap(weights or "-", 120, initial_indent=row, subsequent_indent=" " * len(row), break_on_hyphens=False)
    print_lines(lines)


def _format_size(size: int) -> str:
    """A number of bytes in kB or MB."""
    return f"{size / 1e3:.1f} kB" if size < 1e6 else f"{size / 1e6:.1f} MB"
