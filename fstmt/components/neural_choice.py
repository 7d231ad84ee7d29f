"""Word choice by a network that reads the whole source sentence, mixed with the log-linear model of nearby words."""

import logging
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Ge, Le

from fstmt.cascade.batch import CHOICE_COSTS, Batch
from fstmt.cascade.model import Model
from fstmt.cascade.source import compute_source_context
from fstmt.components.word_choice import WordChoice, train_word_choice
from fstmt.core.arrays import Bools, Floats, Ints
from fstmt.core.invariants import InvariantError, check_lengths
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import EPSILON, UNKNOWN
from fstmt.fst.arc_context import CENTRE, compute_context
from fstmt.fst.graph import Graph
from fstmt.models.neural.descriptions import compute_prior, count_outcomes, describe_outcomes, encode_bags
from fstmt.models.neural.examples import ChoiceCorpus, list_positions, split_sentences
from fstmt.models.neural.runtime import NetworkRunner, OutcomeTable, StoredNetwork, embed_bags
from fstmt.models.neural.settings import require_runtime

_SHARES = np.linspace(0, 1, 11, dtype=np.float32)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class NeuralChoice(WordChoice):
    """It takes the place of WordChoice, and like it reads only the source, so the system stays finite-state."""

    network: StoredNetwork
    outcomes: OutcomeTable
    share: Annotated[float, Ge(0), Le(1)]  # the network's, in each cost
    widening: Annotated[int, Ge(1), Le(1000)]

    def __post_init__(self) -> None:
        require_runtime()

    def check_fit(self, model: Model) -> None:
        super().check_fit(model)
        check_lengths(len(model.source_vocab), outcomes=self.outcomes.rows)
        graph = Graph.from_sentences(Ragged.from_rows([[UNKNOWN] * 2, [UNKNOWN]]))
        context = compute_context(graph, np.zeros(3, np.float32), self.word_features)
        try:
            model.derive(_open_runner, self).compute_costs(graph, context, ["a"], np.zeros(3, np.int64), self.outcomes)
        except Exception as error:  # ONNX Runtime's errors share no other base
            raise InvariantError(f"does not run ({str(error).strip():.200})", "network") from None

    def get_widening(self, batch: Batch) -> int:
        return self.widening if batch.is_text else 1  # the search of lattices is wide already

    def apply(self, batch: Batch, model: Model) -> Batch:
        graph, context = compute_source_context(model, batch, self.word_features)
        linear = self.compute_costs(context, model.text.letters is not None)
        # The network reads the word that stands in for an arc; or, if that is rare or unknown, the arc's own spelling.
        words, known, own = context.words[:-1, CENTRE], model.source_vocab.spellings, batch.lattices.vocab.spellings
        keys = np.where(words == UNKNOWN, -1 - batch.lattices.graph.label, words)
        distinct, spelling = np.unique(keys, return_inverse=True)
        spellings = [known[key] if key >= 0 else own[-1 - key] for key in distinct.tolist()]
        graph = graph._replace(label=np.maximum(graph.label, EPSILON))  # a literal has no outcomes to choose from
        neural = model.derive(_open_runner, self).compute_costs(graph, context, spellings, spelling, self.outcomes)
        mixed = np.where(graph.label[:, None] == EPSILON, linear, linear + self.share * (neural - linear))
        # Tuning about doubles the weight of a network's costs. With this factor, one starting weight suits any share.
        return batch.with_attribute(CHOICE_COSTS, (1 + self.share) * mixed)


def _open_runner(component: NeuralChoice, model: Model) -> NetworkRunner:
    return NetworkRunner(component.network)


def add_network(
    linear: WordChoice, corpus: ChoiceCorpus, network: StoredNetwork, share: float, widening: int
) -> WordChoice:
    """The component that mixes the two models, unless the network has no share."""
    if not share:
        log.info("The network is left out, as it does not improve word choice on held-out pairs.")
        return linear
    counts = count_outcomes(corpus.text.source.values, corpus.choices, len(corpus.source_vocab))
    outcomes = _tabulate_outcomes(corpus, network, counts)
    return NeuralChoice(linear.model, linear.word_features, network, outcomes, share, widening)


def reuse_network(linear: WordChoice, corpus: ChoiceCorpus, tuned: Model) -> WordChoice:
    """The component for a whole corpus, with the network of the model that was tuned on a part of it, if it has one."""
    for earlier in tuned.select(NeuralChoice):
        return add_network(linear, corpus, earlier.network, earlier.share, earlier.widening)
    return linear


def fit_share(linear: WordChoice, corpus: ChoiceCorpus, network: StoredNetwork, is_letters: bool) -> float:
    """The network's share that best predicts the pairs which it was not trained on.

    The log-linear model has seen those pairs, so it is trained again without them.
    """
    source, features = corpus.text.source, linear.word_features
    kept, held_out = split_sentences(source)
    positions, choices = list_positions(source, kept), corpus.choices[list_positions(source, held_out)]
    graph = Graph.from_sentences(source.take(held_out))
    context = compute_context(graph, np.zeros(len(choices), np.float32), features)
    unseen = train_word_choice(source.take(kept), features, corpus.choices[positions], is_letters)
    counts = count_outcomes(source.values[positions], corpus.choices[positions], len(corpus.source_vocab))
    outcomes, spellings = _tabulate_outcomes(corpus, network, counts), corpus.source_vocab.spellings
    neural = NetworkRunner(network).compute_costs(graph, context, spellings, graph.label.astype(np.int64), outcomes)
    costs = unseen.compute_costs(context, is_letters)
    losses = [_sum_losses(costs + share * (neural - costs), counts[graph.label] > 0, choices) for share in _SHARES]
    return round(float(_SHARES[np.argmin(losses)]), 2)


def _sum_losses(costs: Floats, is_possible: Bools, choices: Ints) -> float:
    """The log loss of the choices that are possible, with the costs normalised over the possible outcomes."""
    rows = np.flatnonzero(is_possible[np.arange(len(choices)), choices])
    normalisers = np.logaddexp.reduce(np.where(is_possible[rows], -costs[rows], -np.inf), axis=1)
    return float((costs[rows, choices[rows]] + normalisers).sum())


def _tabulate_outcomes(corpus: ChoiceCorpus, network: StoredNetwork, counts: Floats) -> OutcomeTable:
    """The vectors of the corpus's outcomes, and their priors under these counts."""
    rows, descriptions = describe_outcomes(corpus.outcomes, corpus.source_vocab, corpus.target_vocab)
    vectors = embed_bags(encode_bags(descriptions, network.target_features), network.target_embeddings)
    # A tuple that was made for a word which occurs only inside larger ones has no count, but the search may use it.
    return OutcomeTable(rows, vectors, compute_prior(np.maximum(counts, rows > 0)))
