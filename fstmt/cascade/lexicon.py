"""What a trained model knows of word links, for comparing and aligning the pairs that it meets later."""

from typing import TYPE_CHECKING

import numpy as np

from fstmt.cascade.contracts import InputReader
from fstmt.cascade.model import Model
from fstmt.core.hash_table import pair_keys
from fstmt.core.tally import PairCounts
from fstmt.models.units import UNIT_WEIGHTS

if TYPE_CHECKING:
    from fstmt.align.with_lexicon import LexiconAligner

_RARITY = list(UNIT_WEIGHTS).index("rarity")
_MOST_WORD_PAIRS = 6  # in a tuple, for it to be evidence of links


def has_lexicon(model: Model) -> bool:
    """Whether a model translates words by a table of units. One of letters or of hierarchical rules does not."""
    return not (model.text.letters or model.parser)


def links_input_to_output(model: Model) -> bool:
    """Whether a model's lexicon relates the words of its input to those of its output. In a chain it does not."""
    return has_lexicon(model) and not model.select(InputReader)


def load_aligner(model: Model) -> "LexiconAligner":
    """An aligner that counts each two words of one of the model's small tuples as linked."""
    return model.derive_from_table(_build_aligner)


def _build_aligner(model: Model) -> "LexiconAligner":
    from fstmt.align.with_lexicon import LexiconAligner

    units, tuples = model.units, model.tuples
    single = np.flatnonzero(units.tuples.lengths == 1)
    ids = units.tuples.values[units.tuples.offsets[single]]
    sizes = tuples.source.lengths[ids] * tuples.target.lengths[ids]
    is_small = (sizes > 0) & (sizes <= _MOST_WORD_PAIRS)
    uses = 1 / np.maximum(units.features[single[is_small], _RARITY].astype(np.float32), 1e-4) / sizes[is_small]
    source = tuples.source.take(ids[is_small])
    target = tuples.target.take(ids[is_small][source.owners()])
    keys = pair_keys(source.values[target.owners()], target.values)
    links = PairCounts.of(keys, uses[source.owners()][target.owners()])
    return LexiconAligner(links, model.source_vocab, model.target_vocab)
