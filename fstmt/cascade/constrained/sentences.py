"""Guides for inputs that are each taken as one sentence, as explaining and exporting take them."""

import numpy as np

from fstmt.cascade.batch import Batch
from fstmt.cascade.constrained.guide import Guide
from fstmt.cascade.constrained.lines import edit_for_constraints, edits_at_once
from fstmt.cascade.constraints import Constraints
from fstmt.cascade.model import Model


def guide_sentences(model: Model, batch: Batch, constraints: Constraints, beam: float) -> Guide:
    """The options that translating would search, with edits for those inputs that need them."""
    each, first_sentence = [constraints] * len(batch.lines), np.arange(len(batch.lines) + 1)
    is_edited = np.full(len(each), edits_at_once(model, batch, constraints, beam == np.inf))
    if not is_edited.any():
        if not (guide := Guide.build(model, batch, first_sentence, each, beam)).rejections:
            return guide
        is_edited[list(guide.rejections)] = True
    return Guide.build(model, edit_for_constraints(model, batch, each, is_edited), first_sentence, each, beam)
