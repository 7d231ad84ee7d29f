"""A sentence's labelled spans: from brackets, from dependencies, or from tags alone."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import product

from fstmt.text.brackets import Node, list_nodes
from fstmt.text.factors import Factors

VIRTUAL = "@"  # begins the label of a node that binarising added
_MAX_TAGGED_WORDS = 20  # in a span that is labelled by its first and last tags


def find_constituents(factors: Factors, label_factor: str, binarise: bool) -> list[Node]:
    """The sentence's tree, in preorder, or nothing if it has none."""
    if "brackets" in factors:
        nodes = [(node, node.end - 1) for node in list_nodes(factors["brackets"])]
    elif "head" in factors:
        nodes = list(_project(factors["head"], factors.get(label_factor) or ["_"] * len(factors["head"])))
    else:
        return []
    ordered = [*(_binarise(nodes) if binarise else (node for node, _ in nodes))]
    ordered.reverse()  # of several nodes over one span, the outermost must come first
    return sorted(ordered, key=lambda node: (node.start, -node.end))


def _project(heads: Sequence[str], tags: Sequence[str]) -> Iterator[tuple[Node, int]]:
    """A node for each word, and one for each unbroken subtree of several words; each with its head's position."""
    dependents: list[list[int]] = [[] for _ in range(len(heads) + 1)]  # the last is the root's
    for word, head in enumerate(heads):
        dependents[int(head) - 1].append(word)
    top_down = list(dependents[-1])
    for word in top_down:
        top_down += dependents[word]
    starts, ends, sizes = list(range(len(heads))), list(range(1, len(heads) + 1)), [1] * len(heads)
    for word in reversed(top_down):
        for each in dependents[word]:
            starts[word], ends[word] = min(starts[word], starts[each]), max(ends[word], ends[each])
            sizes[word] += sizes[each]
        yield Node(word, word + 1, tags[word]), word
        if 1 < sizes[word] == ends[word] - starts[word]:
            yield Node(starts[word], ends[word], f"{tags[word]}P"), word


def _binarise(nodes: Iterable[tuple[Node, int]]) -> Iterator[Node]:
    """Join each node's head child to its left sisters one by one, and then to its right ones. Inner nodes are first."""
    end_of = dict[int, int]()  # of the widest node so far that starts at a position
    for node, head in nodes:
        bounds = [node.start]
        while bounds[-1] < node.end:
            bounds.append(end_of.get(bounds[-1], bounds[-1] + 1))
        left, right = [each for each in bounds if each <= head], [each for each in bounds if each > head]
        grown = [(start, right[0]) for start in reversed(left[:-1])] + [(node.start, end) for end in right[1:]]
        yield from (Node(start, end, VIRTUAL + node.label) for start, end in grown[:-1])
        yield node
        end_of[node.start] = node.end


def find_composite_labels(factors: Factors, label_factor: str) -> list[Node]:
    """The spans that have a label in the sense of Zollmann and Venugopal (2006).

    In order of preference, a span is a constituent; two of them, `A+B`; or an A that lacks a B on its right, `A/B`, or
    on its left, `B\\A`. With tags and no tree, a longer span has its first tag and its last.
    """
    nodes = find_constituents(factors, label_factor, binarise=False)
    if not nodes:
        tags = factors.get(label_factor, [])
        return [
            Node(start, start + width + 1, first + ("", "+", "..")[min(width, 2)] + last * (width > 0))
            for start, first in enumerate(tags)
            for width, last in enumerate(tags[start : start + _MAX_TAGGED_WORDS])
        ]
    labels = {(start, end): label for start, end, label in reversed(nodes)}
    starting, ending = defaultdict(list), defaultdict(list)
    for (start, end), label in labels.items():
        starting[start].append((end, label))
        ending[end].append((start, label))
    for middle, before in ending.items():
        for (start, left), (end, right) in product(before, starting[middle]):
            labels.setdefault((start, end), f"{left}+{right}")
    # The narrowest constituent that would be completed is preferred.
    for _, sharing in sorted(ending.items()):
        for (start, whole), (end, missing) in product(sharing, repeat=2):
            if start < end:
                labels.setdefault((start, end), f"{whole}/{missing}")
    for _, sharing in sorted(starting.items(), reverse=True):
        for (start, missing), (end, whole) in product(sharing, repeat=2):
            if start < end:
                labels.setdefault((start, end), f"{missing}\\{whole}")
    return [Node(*span, label) for span, label in labels.items()]
