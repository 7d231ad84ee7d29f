"""Running a stored network over lattices with ONNX Runtime.

An arc's forward state follows that of the best arc into its start, and its backward state that of the best arc out of
its end. So the first layer reads the best path through each arc, at the cost of one step in each direction.
"""

import os
from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fstmt.core.arrays import Array, Floats, Ints, Longs
from fstmt.core.invariants import Shape, check_indices, check_lengths
from fstmt.core.ragged import Ragged, lengths_to_offsets, stable_argsort
from fstmt.core.vocab import Vocab
from fstmt.fst.arc_context import Context
from fstmt.fst.graph import Graph
from fstmt.fst.levels import compute_levels
from fstmt.models.neural.descriptions import describe_word, encode_bags
from fstmt.models.neural.graph_checks import check_graph
from fstmt.models.word_choice import CHOICES

_MAX_COST = 1e3
_HEAD_ROWS = 128  # arcs to score at once, so that their outcomes' vectors stay in the processor's cache


class Direction(NamedTuple):
    """One direction of a layer of the LSTM, as the bytes of two ONNX graphs."""

    projection: NDArray[np.uint8]
    step: NDArray[np.uint8]

    def check_invariants(self) -> None:
        check_graph(self.projection, "projection")
        check_graph(self.step, "step")


class StoredNetwork(NamedTuple):
    """A trained network. It knows words and outcomes only by their features, so it fits any table of tuples."""

    source_features: Vocab
    source_embeddings: Annotated[Floats, Shape(None, None)]
    target_features: Vocab
    target_embeddings: Annotated[Floats, Shape(None, None)]
    layers: list[tuple[Direction, Direction]]
    head: NDArray[np.uint8]

    def check_invariants(self) -> None:
        check_lengths(len(self.source_features), source_embeddings=self.source_embeddings)
        check_lengths(len(self.target_features), target_embeddings=self.target_embeddings)
        check_graph(self.head, "head")


class OutcomeTable(NamedTuple):
    """The outcomes of a model's words, as the network scores them."""

    rows: Annotated[Ints, Shape(None, CHOICES)]  # words by outcomes: a row of `vectors`
    vectors: Annotated[Floats, Shape(None, None)]
    prior: Annotated[Floats, Shape(None, CHOICES)]  # words by outcomes

    def check_invariants(self) -> None:
        check_lengths(len(self.rows), prior=self.prior)
        check_indices(len(self.vectors), rows=self.rows)


def embed_bags(bags: Ragged, embeddings: Floats) -> Floats:
    """The sum of the embeddings in each bag."""
    sums, lengths = np.zeros((bags.size, embeddings.shape[1]), np.float32), bags.lengths
    for place in range(lengths.max(initial=0)):
        rows = np.flatnonzero(lengths > place)
        sums[rows] += embeddings[bags.values[bags.offsets[rows] + place]]
    return sums


class NetworkRunner:
    """A network that is ready to run. Several threads may use it at once."""

    def __init__(self, network: StoredNetwork) -> None:
        self.network, self.head = network, _open_session(network.head)
        self.layers = [[tuple(map(_open_session, direction)) for direction in layer] for layer in network.layers]

    def compute_costs(
        self, graph: Graph, context: Context, spellings: Sequence[str], spelling: Longs, outcomes: OutcomeTable
    ) -> Floats:
        """The negative log probability of each outcome, in a row for each arc.

        The network reads `spellings[spelling[arc]]`, and scores the outcomes of the word that labels the arc.
        """
        source = graph.sources()
        levels = compute_levels(graph)[source]
        order = stable_argsort(levels)  # from here on, arcs are numbered level by level
        number = np.full(len(order) + 1, len(order))  # NO_ARC gets the last row of states, which stays zero
        number[order] = np.arange(len(order))
        before, after = number[context.best_in[source[order]]], number[context.best_out[graph.next_state[order]]]
        spans = [slice(*ends) for ends in pairwise(lengths_to_offsets(np.bincount(levels)).tolist())]

        bags = encode_bags(list(map(describe_word, spellings)), self.network.source_features)
        states, rows = embed_bags(bags, self.network.source_embeddings), spelling[order]
        for forward, backward in self.layers:
            halves = (
                _run_lstm(forward, states, rows, before, spans),
                _run_lstm(backward, states, rows, after, spans[::-1]),
            )
            states, rows = np.hstack(halves), np.arange(len(order))

        costs, words = np.empty((len(order), CHOICES), np.float32), graph.label[order]
        for start in range(0, len(order), _HEAD_ROWS):
            part = slice(start, start + _HEAD_ROWS)
            tables = {
                "vectors": outcomes.vectors,
                "rows": outcomes.rows[words[part]],
                "prior": outcomes.prior[words[part]],
            }
            (costs[order[part]],) = self.head.run(None, {"states": states[part], **tables})
        return np.nan_to_num(costs, nan=_MAX_COST).clip(0, _MAX_COST)  # no check of a graph can bound its results


def _run_lstm(sessions: Sequence[Any], inputs: Floats, rows: Longs, previous: Longs, spans: list[slice]) -> Floats:
    """Each arc's output in one direction. It reads `inputs[rows[arc]]` after the arc `previous[arc]`."""
    projection, step = sessions
    (projected,) = projection.run(None, {"inputs": inputs})
    outputs, cells = np.zeros((2, len(rows) + 1, projected.shape[1] // 4), np.float32)
    tables = {"projected": projected, "outputs": outputs, "cells": cells}
    for span in spans:
        outputs[span], cells[span] = step.run(None, {"rows": rows[span], "previous": previous[span], **tables})
    return outputs[:-1]


def _open_session(graph: Array) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or ONNX Runtime reports its use to its makers
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # each of our own threads has a block to itself
    options.enable_mem_pattern = False  # it would keep a plan for every size of input
    options.add_session_config_entry("session.load_model_format", "ONNX")  # the only one that `check_graph` reads
    options.log_severity_level = 4  # errors are raised too
    return onnxruntime.InferenceSession(graph.tobytes(), options, ["CPUExecutionProvider"], enable_fallback=False)
