"""The trained network as small ONNX graphs. A lattice is no sequence, so the LSTM is exported as a single step."""

import io
import warnings

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fstmt.core.arrays import Array
from fstmt.core.vocab import Vocab
from fstmt.models.neural.network import ChoiceNetwork
from fstmt.models.neural.runtime import Direction, StoredNetwork
from fstmt.models.word_choice import CHOICES


class _Projection(nn.Module):
    """What a direction's gates take from their input, which needs no order and is shared by copies of a word."""

    def __init__(self, input_weights: Tensor, bias: Tensor) -> None:
        super().__init__()
        self.weights, self.bias = nn.Parameter(input_weights), nn.Parameter(bias)

    def forward(self, inputs: Tensor) -> Tensor:
        return functional.linear(inputs, self.weights, self.bias)


class _Step(nn.Module):
    """One step of an LSTM for many arcs, each with a row of `projected` and a previous row of `outputs` and `cells`."""

    def __init__(self, recurrent_weights: Tensor) -> None:
        super().__init__()
        self.weights = nn.Parameter(recurrent_weights.T.contiguous())

    def forward(self, projected: Tensor, rows: Tensor, outputs: Tensor, cells: Tensor, previous: Tensor) -> tuple:
        gates = projected[rows] + outputs[previous] @ self.weights
        write, keep, new, show = gates.split(len(self.weights), 1)
        cell = keep.sigmoid() * cells[previous] + write.sigmoid() * new.tanh()
        return show.sigmoid() * cell.tanh(), cell


def export_network(network: ChoiceNetwork, source_features: Vocab, target_features: Vocab) -> StoredNetwork:
    """What translating needs of a network: its embeddings, its LSTM and its head for word choice."""
    source, target = network.source.table.detach(), network.target.table.detach()
    layers = [(_export_direction(layer, ""), _export_direction(layer, "_reverse")) for layer in network.layers]
    states, prior = torch.zeros(2, 2 * source.shape[1]), torch.zeros(2, CHOICES)
    head = _to_onnx(network.choice, states=states, vectors=target, rows=prior.int(), prior=prior)
    return StoredNetwork(source_features, source.numpy(), target_features, target.numpy(), layers, head)


def _export_direction(layer: nn.Module, suffix: str) -> Direction:
    inputs, recurrent, *biases = (
        layer.get_parameter(f"{name}_l0{suffix}").detach() for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
    )
    states, indices = torch.zeros(2, recurrent.shape[1]), torch.zeros(2, dtype=torch.int64)
    projection = _to_onnx(_Projection(inputs, biases[0] + biases[1]), inputs=torch.zeros(2, inputs.shape[1]))
    projected = torch.zeros(2, len(recurrent))
    step = _to_onnx(
        _Step(recurrent), projected=projected, rows=indices, outputs=states, cells=states.clone(), previous=indices + 1
    )
    return Direction(projection, step)


def _to_onnx(module: nn.Module, **examples: Tensor) -> Array:
    """The bytes of a module's graph. Its inputs are named as here, and may have any number of rows."""
    file = io.BytesIO()
    sizes = {name: {0: f"{name}_rows"} for name in examples}
    with warnings.catch_warnings(action="ignore"):  # that the tracing exporter is deprecated; the other takes seconds
        torch.onnx.export(
            module, (*examples.values(),), file, input_names=[*examples], dynamic_axes=sizes, dynamo=False
        )
    return np.frombuffer(file.getvalue(), np.uint8)
