"""Word orders from a dependency tree: each head and its dependents are rearranged among themselves.

A head and its dependents are a family. The model is the probability that two members of one change places.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Annotated, NamedTuple
from zlib import crc32

import numpy as np

from fstmt.core.arrays import Array, Doubles, Floats, Longs
from fstmt.core.invariants import Shape, check_lengths, require
from fstmt.core.ragged import concatenate_ranges, lengths_to_offsets
from fstmt.fst.graph import Graph
from fstmt.text.factors import Factors

_MAX_SWAP_DISTANCE = 6  # members of a family that are further apart than this keep their order
_MAX_DETOUR_WORDS = 24  # words
_PRIOR_COUNT = 4
_TEMPLATES = 4


class Detour(NamedTuple):
    """An alternative order, with its extra cost, for the stretch of the best order that begins at `start`."""

    start: int
    words: list[int]
    cost: float


class _Families(NamedTuple):
    """The members of all families, family by family and in the order of the text."""

    head: Longs
    member: Longs
    first: Longs  # `first` and `second` list the pairs of members, as indices into `member`
    second: Longs
    keys: Longs  # each pair's hashed features: a row for each template, from coarse to fine

    @staticmethod
    def of(sentences: Sequence[Factors]) -> "_Families":
        words, tags, relations = (_hash_factor(sentences, name) for name in ("word", "tag", "relation"))
        heads = _find_heads(sentences)
        everyone, dependents = np.arange(len(heads)), np.flatnonzero(heads >= 0)
        head, member = np.append(everyone, heads[dependents]), np.append(everyone, dependents)
        order = np.lexsort((member, head))
        head, member = head[order], member[order]
        following = np.arange(len(head)) + 1
        beyond = np.minimum(np.searchsorted(head, head, "right"), following + _MAX_SWAP_DISTANCE)
        first, second = np.repeat(following - 1, beyond - following), concatenate_ranges(following, beyond)
        role = np.where(head == member, 0, relations[member])
        roles = _combine_hashes(role[first], role[second], head[first] < member[first], head[first] < member[second])
        tagged = _combine_hashes(roles, tags[head[first]], tags[member[first]], tags[member[second]])
        keys = np.array(
            [
                roles,
                tagged,
                _combine_hashes(roles, words[member[first]], 1),
                _combine_hashes(roles, words[member[second]], 2),
            ]
        )
        return _Families(head, member, first, second, keys)


def _hash_factor(sentences: Sequence[Factors], name: str) -> Longs:
    """The CRC-32 of each word's value of the factor `name`, which is "_" where a sentence lacks it."""
    values = (value for factors in sentences for value in factors.get(name, ["_"] * len(factors["word"])))
    return np.fromiter((crc32(value.encode(errors="replace")) for value in values), np.int64)


def _combine_hashes(key: Longs, *others: Array | int) -> Longs:
    for other in others:
        key = key * 0x2545F4914F6CDD1D + other
    return key


def _find_heads(sentences: Sequence[Factors]) -> Longs:
    """Each word's head as a position in the whole text, or -1. Without a tree, every word is a root."""
    lengths = [len(factors["word"]) for factors in sentences]
    heads = np.array([int(head) for each in sentences for head in each.get("head", "0" * len(each["word"]))], np.int64)
    return np.where(heads > 0, np.repeat(lengths_to_offsets(lengths)[:-1], lengths) + heads - 1, -1)


class TreeReorderer(NamedTuple):
    """Counts of how often two members of a family change places, by their relations, tags and words."""

    keys: Longs  # sorted
    # For each key and then for any other: how often it was seen, and how often its pair was swapped.
    counts: Annotated[Floats, Shape(2, None)]

    def check_invariants(self) -> None:
        seen, swapped = self.counts
        check_lengths(len(self.keys) + 1, counts=seen)
        require(((swapped >= 0) & (swapped <= seen)).all(), "counts", "have more swaps than pairs, or fewer than none")

    @staticmethod
    def train(sentences: Sequence[Factors], order: Longs) -> "TreeReorderer":
        """Learn from `order`, the text's positions in the order of their translation."""
        families = _Families.of(sentences)
        rank = np.argsort(order)[families.member]
        swapped = np.tile(rank[families.first] > rank[families.second], _TEMPLATES)
        keys, index = np.unique(families.keys.ravel(), return_inverse=True)
        counts = [np.bincount(index, weights, len(keys) + 1) for weights in (None, swapped)]
        return TreeReorderer(keys, np.array(counts, np.float32))

    def _swap_costs(self, keys: Longs) -> Doubles:
        """-ln of the odds that each pair swaps. Estimates by word back off to those by tags, and those to relations."""
        index = np.searchsorted(self.keys, keys)
        seen, swapped = self.counts[:, np.where(np.append(self.keys, 0)[index] == keys, index, -1)].astype(np.float64)

        def estimate(template: int, prior: Doubles | float) -> Doubles:
            return (swapped[template] + _PRIOR_COUNT * prior) / (seen[template] + _PRIOR_COUNT)

        by_tags = estimate(1, estimate(0, 0.1))
        first, second, neither = (
            np.log(1 / each - 1) for each in (estimate(2, by_tags), estimate(3, by_tags), by_tags)
        )
        return first + second - neither

    def find_orders(self, sentences: Sequence[Factors], beam: float) -> tuple[list[int], list[Detour]]:
        """A locally best order of the text's positions, and the detours within `beam` that move one family member."""
        families = _Families.of(sentences)
        costs, heads = self._swap_costs(families.keys), _find_heads(sentences)
        bounds = np.searchsorted(families.head, np.arange(len(heads) + 1))
        members = [each.tolist() for each in np.split(families.member, bounds[1:-1])] if len(heads) else []
        pairs = zip(families.member[families.first].tolist(), families.member[families.second].tolist(), strict=True)
        swaps = dict(zip(pairs, costs.tolist(), strict=True))
        movable = np.unique(families.head[families.first[costs < beam]]).tolist()
        for head in movable:
            _reorder_greedily(members[head], swaps)
        best, extent = _linearise(members, np.flatnonzero(heads < 0).tolist())
        detours = []
        for head in movable:
            sizes = [1 if member == head else len(extent[member]) for member in members[head]]
            starts = list(accumulate(sizes, initial=extent[head].start))
            for cost, low, middle, high in _list_moves(members[head], swaps):
                start, turn, end = starts[low], starts[middle], starts[high]
                if cost < beam and end - start <= _MAX_DETOUR_WORDS:
                    detours.append(Detour(start, best[turn:end] + best[start:turn], cost))
        return best, detours


def _list_moves(members: list[int], swaps: dict[tuple[int, int], float]) -> Iterator[tuple[float, int, int, int]]:
    """Yield (cost, low, middle, high) for each way to move one member past its neighbours.

    The move exchanges `members[low:middle]` and `members[middle:high]`.
    """

    def cost(left: int, right: int) -> float:
        return swaps.get((left, right), np.inf) if left < right else -swaps[right, left]

    for place, member in enumerate(members):
        later = members[place + 1 : place + 1 + _MAX_SWAP_DISTANCE]
        for steps, total in enumerate(accumulate(cost(member, other) for other in later), 1):
            yield total, place, place + 1, place + 1 + steps
        earlier = members[max(place - _MAX_SWAP_DISTANCE, 0) : place][::-1]
        for steps, total in enumerate(accumulate(cost(other, member) for other in earlier), 1):
            if steps > 1:
                yield total, place - steps, place, place + 1


def _reorder_greedily(members: list[int], swaps: dict[tuple[int, int], float]) -> None:
    """Apply the cheapest move to `members`, in place, while it lowers the cost, for a bounded number of steps."""
    for _ in range(_MAX_SWAP_DISTANCE):
        cost, low, middle, high = min(_list_moves(members, swaps))
        if cost >= 0:
            return
        members[low:high] = members[middle:high] + members[low:middle]


def _linearise(members: list[list[int]], roots: list[int]) -> tuple[list[int], dict[int, range]]:
    """The words in the order that the families give, and the stretch of that order under each head."""
    order, extent = list[int](), dict[int, range]()
    stack = [(-1, 0, iter(roots))]
    while stack:
        head, start, rest = stack[-1]
        if (member := next(rest, None)) is None:
            extent[stack.pop()[0]] = range(start, len(order))
        elif member == head:
            order.append(head)
        else:
            stack.append((member, len(order), iter(members[member])))
    return order, extent


def reorder_by_trees(
    graph: Graph, sentences: Sequence[Factors], model: TreeReorderer, beam: float
) -> tuple[Graph, Longs]:
    """The lattices of likely orders, with their cost as a further feature, and each arc's input arc.

    What moves is a piece: all that lies between two states that every path visits, such as a word and its alternatives.
    A lattice that does not have one piece for each word of its sentence keeps its order.
    """
    source = graph.sources()
    reached = np.maximum.accumulate(np.append(0, graph.next_state))[graph.first_arc[:-1]]
    joints = np.flatnonzero(reached <= np.arange(graph.states))
    opens = np.flatnonzero(~np.isin(joints, graph.first_state[1:] - 1))
    low, high = joints[opens], joints[opens + 1]
    first_piece = np.searchsorted(low, graph.first_state)
    sentences = [
        factors if len(factors["word"]) == end - start else {"word": [""] * (end - start)}
        for factors, (start, end) in zip(sentences, pairwise(first_piece.tolist()), strict=True)
    ]
    layout = _build_piece_lattices(first_piece, *model.find_orders(sentences, beam))
    # Each arc of the layout becomes a copy of its piece, whose inner states follow the state that the arc leaves.
    piece, before = layout.label, layout.sources()
    inner = lengths_to_offsets(high[piece] - low[piece] - 1)
    number = np.arange(layout.states + 1) + inner[layout.first_arc]
    starts, ends = graph.first_arc[low[piece]], graph.first_arc[high[piece]]
    origin, copy = concatenate_ranges(starts, ends), np.repeat(np.arange(len(piece)), ends - starts)
    shift, enters = (before + inner[:-1] - low[piece])[copy], source[origin] == low[piece[copy]]
    leaves = graph.next_state[origin] == high[piece[copy]]
    orders, kept = Graph.from_arcs(
        number[layout.first_state],
        np.where(enters, number[before[copy]], source[origin] + shift),
        np.where(leaves, number[layout.next_state[copy]], graph.next_state[origin] + shift),
        graph.label[origin],
        np.column_stack([graph.features[origin], layout.features[copy, 0] * enters]),
    )
    return orders, origin[kept]


def _build_piece_lattices(first_piece: Longs, best: list[int], detours: list[Detour]) -> Graph:
    """Lattices of the best order and its detours, labelled with piece numbers. States are in topological order."""
    chains = sorted([*(Detour(start, [piece], 0.0) for start, piece in enumerate(best)), *detours])
    starts, lengths = np.array([(each.start, len(each.words)) for each in chains], np.int64).reshape(-1, 2).T
    starts = starts + np.searchsorted(first_piece, starts, "right") - 1  # each lattice has a final state too
    first_state, first_link, inner = (
        first_piece + np.arange(len(first_piece)),
        lengths_to_offsets(lengths),
        lengths_to_offsets(lengths - 1),
    )
    old = np.arange(first_state[-1] + 1)
    number = old + inner[np.searchsorted(starts, old)]
    source = concatenate_ranges(starts + inner[:-1], starts + inner[:-1] + lengths)
    target, costs = source + 1, np.zeros((len(source), 1))
    source[first_link[:-1]], target[first_link[1:] - 1] = number[starts], number[starts + lengths]
    costs[first_link[:-1], 0] = [each.cost for each in chains]
    pieces = np.array([piece for each in chains for piece in each.words], np.int32)
    return Graph.from_arcs(number[first_state], source, target, pieces, costs)[0]
