"""Units that each hold one tuple, for the model families that do not use runs of tuples."""

import numpy as np

from fstmt.core.arrays import Array, Bools
from fstmt.core.ragged import Ragged
from fstmt.models.tuples import Tuples, number_pairs
from fstmt.models.units import COPY, UNIT_WEIGHTS, Units, build_feature_table, index_units


def build_single_tuple_units(
    source: Ragged, target: Ragged, features: dict[str, Array], translatable: Bools
) -> tuple[Tuples, Units]:
    """Make a tuple and a unit of each pair of rows. "words" is filled in, and other features not given are 0."""
    tuples, ids = number_pairs(source, target)
    alone = Ragged.from_lengths(np.ones(source.size, np.int64), ids)
    no_choices = Ragged(source.offsets, np.zeros_like(source.values))
    table = build_feature_table({"units": 0, "words": target.lengths, **features}, source.size)
    units = index_units(source, target, alone, no_choices, table, np.zeros(source.size), len(translatable))
    units.features[COPY] = [name in ("words", "copied") for name in UNIT_WEIGHTS]
    return tuples, units._replace(translatable=translatable)
