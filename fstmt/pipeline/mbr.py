"""Tuning minimum Bayes risk decoding on a dev set."""

from collections.abc import Sequence
from dataclasses import replace

from fstmt.fst.lattice import LatticeBatch
from fstmt.pipeline.cache import Stages
from fstmt.pipeline.recipe import Recipe
from fstmt.system.model import Model


def with_tuned_mbr(
    model: Model,
    dev: list[LatticeBatch],
    references: Sequence[Sequence[str]],
    recipe: Recipe,
    stages: Stages,
    threads: int | None,
) -> Model:
    return replace(model, mbr=recipe.mbr)
