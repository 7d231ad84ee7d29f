"""The stages that add a network to word choice, in any family."""

import logging
from dataclasses import replace

from fstmt.cascade.model import Model
from fstmt.components.neural_choice import add_network, fit_share, reuse_network
from fstmt.core.ragged import Ragged, intern_parallel_rows
from fstmt.core.stage_graph import Stage
from fstmt.models.neural.settings import NeuralSettings


def plan_neural_choice(
    settings: NeuralSettings, source: Ragged, linear: Stage, corpus: Stage, tuned: Model | None, is_letters: bool
) -> Stage:
    """The stage whose result takes the place of `linear`'s. `corpus` gives a ChoiceCorpus, whose source is `source`.

    Given the model that was `tuned` on part of the corpus, its network is kept, as the weights were tuned for it.
    """
    if tuned:
        return Stage.quick(reuse_network, linear, corpus, tuned)
    if len(source.values) < settings.min_words or len(intern_parallel_rows(source)[1]) < 2:
        logging.getLogger(__name__).info("The corpus is too small for a network, so the model has none.")
        return linear

    from fstmt.models.neural.training import train_network

    training = replace(settings, min_words=0, widening=1)  # a cached network serves for any values of these
    network = Stage.resumable("Training the network", train_network, corpus, training)
    share = Stage.cached("Checking the network", fit_share, linear, corpus, network, is_letters)
    return Stage.quick(add_network, linear, corpus, network, share, settings.widening)
