"""Small components and shortcuts for tests of the search."""

import numpy as np

import fstmt
from fstmt.cascade.batch import Forced
from fstmt.cascade.contracts import StoredMachine
from fstmt.cascade.source import Source, apply_source_stages, tokenise_block


class GivenMachine(StoredMachine):
    @property
    def features(self):
        return {self.name: fstmt.Feature(1.0)}


def prepare_words(model, sentences, forced=None):
    """Sentences of tokens, ready for the decoder. A token that is a key of `forced` brings that translation."""
    batch, forced = tokenise_block(model, list(map(" ".join, sentences))), forced or {}
    which = np.array([list(forced).index(word) if word in forced else -1 for word in batch.get_words()], np.int64)
    batch = batch.with_forced([Forced(*item) for item in forced.items()], which)
    return Source.from_batch(model, apply_source_stages(model, batch))
