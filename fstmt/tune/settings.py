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
    metric: Literal["auto"] | MetricName | Shares = "auto"
    iterations: Annotated[int, Ge(0)] = 10  # the most rounds of optimising; the dev set is decoded once more
    nbest: Annotated[int, Ge(2)] = 50
    seed: Annotated[int, Ge(0)] = 0

    def get_shares(self, if_auto: Shares) -> Shares:
        """The metric as shares of a mean."""
        if self.metric == "auto":
            return if_auto
        return {self.metric: 1} if isinstance(self.metric, str) else self.metric
