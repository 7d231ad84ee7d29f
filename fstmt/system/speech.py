"""Bridging the gap between what a recogniser writes and the text that a model was trained on."""

from dataclasses import replace

import numpy as np

from fstmt.fst.lattice import LatticeBatch
from fstmt.system.model import Model

# Each feature's weight before tuning. A recogniser's score enters already scaled as its format prescribes.
INPUT_WEIGHTS = {"input-acoustic": 1.0, "input-lm": 1.0, "input-posterior": 1.0, "input-words": 0.0}


def heard(model: Model, lattices: LatticeBatch) -> LatticeBatch:
    """The lattices pruned, in the model's own tokens, and with features that it has weights for."""
    lattices = lattices.respelled(model.text.spoken_tokens).simplified()
    scaled = lattices.graph.features * lattices.weight_vector().astype(np.float32)
    features = np.zeros((len(scaled), len(INPUT_WEIGHTS)), np.float32)
    columns = {"acoustic": 0, "lm": 1}
    for column, name in enumerate(lattices.weights):
        features[:, columns.get(name, 2)] += scaled[:, column]
    features[:, 3] = lattices.graph.label != 0
    weights = {name: model.weights[name] for name in INPUT_WEIGHTS}
    return replace(lattices, graph=lattices.graph._replace(features=features), weights=weights)
