"""What a recipe can say about tuning."""

from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Ge, Gt, MinLen

Optimiser = Literal["blend", "expected", "mert", "mira", "lattice-mert", "simplex"]
MetricName = Literal["bleu", "chrf", "nist", "wer", "ser"]
Shares = Annotated[dict[MetricName, Annotated[float, Gt(0)]], MinLen(1)]  # a weighted mean of metrics


@dataclass(frozen=True)
class TuneSettings:
    optimiser: Optimiser = "blend"
    metric: MetricName | Shares = "bleu"
    iterations: Annotated[int, Ge(0)] = 10  # the most rounds of optimising; the dev set is decoded once more
    nbest: Annotated[int, Ge(2)] = 50
    seed: Annotated[int, Ge(0)] = 0
