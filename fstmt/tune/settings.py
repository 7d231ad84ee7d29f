"""What a recipe can say about tuning."""

from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Ge

Optimiser = Literal["expected", "mert", "mira", "lattice-mert", "simplex"]
MetricName = Literal["bleu", "chrf", "nist", "wer", "ser"]


@dataclass(frozen=True)
class TuneSettings:
    optimiser: Optimiser = "expected"
    metric: MetricName | dict[MetricName, Annotated[float, Ge(0)]] = "bleu"  # a table gives each metric's share
    iterations: Annotated[int, Ge(0)] = 10  # the most rounds of optimising; the dev set is decoded once more
    nbest: Annotated[int, Ge(2)] = 50
    seed: Annotated[int, Ge(0)] = 0
