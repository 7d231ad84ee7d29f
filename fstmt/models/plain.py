"""Units for the model families that are not made of runs of tuples."""

import numpy as np

from fstmt.core.arrays import Array, Bools
from fstmt.core.ragged import Ragged, offsets_of
from fstmt.core.trie import Trie
from fstmt.core.vocab import UNKNOWN
from fstmt.models.tuples import Tuples, number_pairs
from fstmt.models.units import COPY, SKIP, UNIT_WEIGHTS, Units

_SPECIAL = 2  # COPY and SKIP come first


def plain_units(
    source: Ragged, target: Ragged, features: dict[str, Array], translatable: Bools
) -> tuple[Tuples, Units]:
    """A tuple and a unit for each pair of rows. "words" is filled in, and other features that are not given are 0."""
    trie, nodes = Trie.of(source)
    order = np.argsort(nodes, kind="stable")
    table = np.zeros((_SPECIAL + source.size, len(UNIT_WEIGHTS)), np.float16)
    table[COPY] = [name in ("words", "copied") for name in UNIT_WEIGHTS]
    for name, column in (features | {"words": target.lengths}).items():
        table[_SPECIAL:, list(UNIT_WEIGHTS).index(name)] = column[order]
    tuples, ids = number_pairs(source, target)
    return tuples, Units(
        phrases=trie,
        first_unit=(_SPECIAL + offsets_of(np.bincount(nodes, minlength=trie.nodes))).astype(np.int32),
        tuples=Ragged.from_lengths(np.arange(len(table)) != SKIP, np.append(UNKNOWN, ids[order])),
        words=Ragged.concatenate([Ragged.from_rows([[]] * _SPECIAL), target.take(order)]),
        choices=np.zeros(len(table), np.int64),
        features=table,
        translatable=translatable,
    )
