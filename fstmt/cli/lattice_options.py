"""The options of every command that reads lattices. They fill in `formats.lattice_builder.ReadOptions`."""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class ScoreKind(StrEnum):
    """What the numbers in a lattice file are."""

    auto = "auto"
    log = "log"
    probability = "probability"
    cost = "cost"


Format = Annotated[
    str | None,
    typer.Option(
        "--format",
        metavar="FMT",
        show_default="from the suffix",
        help="text, plf, slf, kaldi, sausage, mesh, cn, ctm, nbest, json, whisper, openfst, k2 or ctc; "
        "for translate, also srt or vtt.",
    ),
]
Symbols = Annotated[Path | None, typer.Option(help="Kaldi's words.txt or the like, or a CTC recogniser's vocab.json.")]
WordsFrom = Annotated[
    Path | None, typer.Option("--model", help="The model in whose source words CTC posteriors are decoded.")
]
AcousticScale = Annotated[
    float | None,
    typer.Option(min=0, show_default="the file's, or 0.1; CTC 1", help="The acoustic weight against the LM's."),
]
Scores = Annotated[ScoreKind, typer.Option(help="What the numbers are in PLF, Moses networks and n-best lists.")]
Pause = Annotated[
    float | None,
    typer.Option(min=0, metavar="SECONDS", show_default="2", help="A longer silence ends an utterance in CTM."),
]
FrameSeconds = Annotated[
    float | None,
    typer.Option(min=1e-4, max=10, show_default="Kaldi 0.01, CTC 0.02", help="The length of a frame, for word times."),
]
Ids = Annotated[bool, typer.Option("--ids", help="Start each line with the utterance's id and a tab.")]


def make_utterance_ids(names: Sequence[str], done: int) -> list[str]:
    """Lattices' names with no tabs or line ends. One with no name gets its position, counting on from `done`."""
    return [" ".join(name.split()) or str(position) for position, name in enumerate(names, done)]
