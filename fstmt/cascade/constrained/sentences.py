"""Guides for inputs that are each taken as one sentence, as explaining and exporting take them."""

import numpy as np

from fstmt.cascade.batch import Batch
from fstmt.cascade.constrained.guide import Guide
from fstmt.cascade.constrained.lines import edit_for_constraints
from fstmt.cascade.constraints import Constraints
from fstmt.cascade.model import Model


def guide_sentences(model: Model, batch: Batch, constraints: Constraints, beam: float) -> Guide:
    """The options that translating would search, with edits for those inputs that need them."""
    each, first_sentence = [constraints] * len(batch.lines), np.arange(len(batch.lines) + 1)
    guide = Guide.build(model, batch, first_sentence, each, beam)
    if not (needy := guide.list_needy_lines()):
        return guide
    is_edited = np.bincount(needy, minlength=len(each)) > 0
    return Guide.build(model, edit_for_constraints(model, batch, each, is_edited), first_sentence, each, beam)
