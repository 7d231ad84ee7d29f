"""Pricing a stored translation of some words against the model's own, so that a margin means the same in any model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fstmt.cascade.contracts import Machine
from fstmt.cascade.model import Model
from fstmt.cascade.omissions import rate_words
from fstmt.cascade.search import build_network
from fstmt.core.arrays import Floats
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import UNKNOWN
from fstmt.models.units import COPY
from fstmt.ngram.score import score_sentences


class Prices(NamedTuple):
    """For each of some forced arcs, the cost that makes it level with the model's words, out of context."""

    level: Floats
    machines: Floats  # what the n-gram models will add for its target words


def price_translations(model: Model, sources: Sequence[Sequence[str]], targets: Sequence[Sequence[str]]) -> Prices:
    """The prices of translating each list of source tokens as its list of target tokens."""
    words, copy_cost = model.source_vocab.encode(sources), model.derive(build_network).unit_costs[COPY, 1]
    copy = _estimate_machine_costs(model, Ragged.from_rows([[UNKNOWN]]))[0]
    word_costs = rate_words(model, words.values).costs + copy * ~model.units.translatable[words.values]
    own = np.bincount(words.owners(), word_costs, words.size)
    machines = _estimate_machine_costs(model, model.target_vocab.encode(targets))
    return Prices((own - machines - copy_cost).astype(np.float32), machines)


def _estimate_machine_costs(model: Model, phrases: Ragged) -> Floats:
    costs = np.zeros(phrases.size, np.float32)
    for machine in model.select(Machine):
        if machine.is_ngram_model and (scorer := machine.get_scorer(model)).reads == "words":
            costs += model.weights[machine.name] * score_sentences(scorer.fst, phrases.mapped(scorer.labels), 0, False)
    return costs
