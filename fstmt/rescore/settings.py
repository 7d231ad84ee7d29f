"""What a model and a recipe say about minimum Bayes risk (MBR) decoding."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Gt


@dataclass(frozen=True)
class MbrSettings:
    tune: bool = False
    scale: Annotated[float, Gt(0)] = 1.0
