"""Each kind of rule against a brute-force reading of its paper's definition, on random trees and links.

A rule is written as its two sides, in which gap k is -1 - k. The definitions share no code with the extractor.
"""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import combinations, pairwise, product
from random import Random
from typing import NamedTuple

import numpy as np
import pytest

from fstmt.core.packing import fingerprint
from fstmt.core.parallel import Workers
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import Vocab
from fstmt.models.bitext import Bitext
from fstmt.models.hiero import extract
from fstmt.models.hiero.grammar import GAP
from fstmt.models.hiero.occurrences import MAX_TARGET_WORDS, MAX_UNALIGNED_EDGE_WORDS, ParsedText
from fstmt.models.hiero.settings import HieroSettings, SyntaxSettings
from fstmt.models.hiero.trees import CLOSE, WORD, Trees
from fstmt.text.brackets import parse_brackets

LIMITS = HieroSettings(max_span=6, max_symbols=4, max_gaps=3, min_count=1, max_translations=10_000)


@dataclass(frozen=True, eq=False)
class Tree:
    label: str
    start: int
    end: int
    children: tuple

    def nodes(self):
        return [self, *(node for child in self.children for node in child.nodes())]

    def write(self, cuts=()):
        """Its brackets, with `w` for a word and a number for each node that is cut off."""
        if self in cuts:
            return str(cuts.index(self))
        return f"({self.label} {' '.join(child.write(cuts) for child in self.children) or 'w'} )"

    def list_cuts(self, allowed):
        """For every fragment with this root, the nodes on its frontier, which are among those `allowed`."""
        ways = ([(child,)] * (child in allowed) + child.list_cuts(allowed) for child in self.children)
        return [sum(parts, ()) for parts in product(*ways)]


class Pair(NamedTuple):
    source: list
    target: list
    links: list
    source_tree: Tree = None
    target_tree: Tree = None
    heads: list = None


def random_tree(random, start, end):
    if end - start == 1:
        return Tree(random.choice("NV"), start, end, ())
    cuts = [start, *sorted(random.sample(range(start + 1, end), random.randint(1, min(2, end - start - 1)))), end]
    return Tree(random.choice("ST"), start, end, tuple(random_tree(random, *ends) for ends in pairwise(cuts)))


def random_pairs(seed):
    random, pairs = Random(seed), [Pair([word], [word], [(0, 0)]) for word in range(4, 8)]
    for number in range(70):
        source, target = (random.choices(range(4, 8), k=random.randint(1, 7)) for _ in range(2))
        links = {(random.randrange(len(source)), random.randrange(len(target))) for _ in range(random.randint(0, 5))}
        if number % 2:  # one to one, which gives many rules
            count = random.randint(1, min(len(source), len(target)))
            links = zip(*(random.sample(range(len(side)), count) for side in (source, target)), strict=True)
        order, heads = random.sample(range(len(source)), len(source)), [-1] * len(source)
        for index, word in enumerate(order[1:], 1):
            heads[word] = random.choice(order[:index])
        trees = (random_tree(random, 0, len(side)) for side in (source, target))
        pairs.append(Pair(source, target, sorted(links), *trees, heads))
    return pairs


def run_extractor(pairs, syntax, settings=LIMITS, workers=Workers(1)):  # noqa: B008
    def analyse(tree, heads=None):
        if tree is None:
            return {}
        return parse_brackets(tree.write()) | ({"head": [str(head + 1) for head in heads]} if heads else {})

    sources, targets, links, *_ = zip(*pairs, strict=True)
    bitext, labels = (
        Bitext.from_links(*map(Ragged.from_rows, (sources, targets, [sum(row, ()) for row in links]))),
        Vocab(),
    )
    source = Trees.of([analyse(each.source_tree, each.heads) for each in pairs], syntax.source, syntax, labels.add)
    target = Trees.of([analyse(each.target_tree) for each in pairs], syntax.target, syntax, labels.add)
    choices = np.zeros(len(bitext.source.values), np.int32)
    return extract.extract_rules(ParsedText(bitext, source, target), choices, settings, syntax, None, workers), labels


class Found(NamedTuple):
    sides: tuple
    labels: tuple
    fragment: str
    pattern: int
    features: list
    links: set


def extract_all(pairs, settings=LIMITS, **syntax):
    rules, labels = run_extractor(
        pairs, SyntaxSettings(binarise=False, phrases=False, max_labellings=10_000, **syntax), settings
    )
    runs, every, width = rules.runs.to_lists(), np.arange(rules.source.size), settings.max_gaps + 1
    fragments, links, found = rules.fragments.take(every).to_lists(), rules.links.take(every).to_lists(), []
    for index, symbols in enumerate(rules.source.to_lists()):
        gaps, own = symbols.count(GAP), runs[width * index : width * (index + 1)]
        left = tuple(-symbols[: at + 1].count(GAP) if each == GAP else each for at, each in enumerate(symbols))
        right = (*own[0], *(each for k in range(gaps) for each in (-1 - int(rules.order[index, k]), *own[k + 1])))
        names = tuple(labels.spellings[label] if label else "X" for label in rules.labels[index, : gaps + 1])
        tokens = (
            {WORD: "w", CLOSE: ")"}.get(each) or (str(-1 - each) if each < 0 else f"({labels.spellings[each]}")
            for each in fragments[index]
        )
        triples = np.reshape(links[index], (-1, 3)).tolist()
        linked = {(symbol, sum(map(len, own[:run])) + run + word) for symbol, run, word in triples}
        found.append(
            Found((left, right), names, " ".join(tokens), rules.patterns[index], rules.features[index].tolist(), linked)
        )
    return found


def cut(words, whole, holes):
    symbols = list(words[slice(*whole)])
    for (low, high), mark in sorted(zip(holes, range(-1, -9, -1), strict=False), reverse=True):
        symbols[low - whole[0] : high - whole[0]] = [mark]
    return tuple(symbols)


def write_sides(pair, source, target):
    """`source` and `target` have the whole's span and then those of the gaps."""
    return cut(pair.source, source[0], source[1:]), cut(pair.target, target[0], target[1:])


def project(links, start, end):
    """The least span that holds all that a span is linked to, if nothing else is linked into it."""
    inside = [j for i, j in links if start <= i < end]
    if inside and all(start <= i < end for i, j in links if min(inside) <= j <= max(inside)):
        return min(inside), max(inside) + 1
    return None


def widen(span, aligned, length, most):
    """The span with up to `most` unaligned words more at either end."""
    lows = [low for low in range(max(span[0] - most, 0), span[0] + 1) if not aligned & {*range(low, span[0])}]
    highs = [high for high in range(span[1], length + 1)[: most + 1] if not aligned & {*range(span[1], high)}]
    return product(lows, highs)


def is_within_limits(pair, source, target, settings=LIMITS):
    """Besides the limits on size, a rule must read a word or two gaps."""
    (left, right), gaps = write_sides(pair, source, target), len(source) - 1
    fits = source[0][1] - source[0][0] <= settings.max_span and len(left) <= settings.max_symbols
    return fits and gaps <= settings.max_gaps and len(right) - gaps <= MAX_TARGET_WORDS and left != (-1,)


def list_chiang_rules(pair, settings=LIMITS):
    """Phrase pairs less smaller ones that do not touch, with an aligned word left (Chiang 2007)."""
    aligned, aligned_targets = {i for i, _ in pair.links}, {j for _, j in pair.links}
    spans = [span for span in combinations(range(len(pair.source) + 1), 2) if project(pair.links, *span)]
    for start, end in spans:
        inner = [(a, b) for a, b in spans if start <= a and b <= end and {a, b - 1} <= aligned]
        for holes in (holes for count in range(settings.max_gaps + 1) for holes in combinations(inner, count)):
            are_apart = all(left[1] < right[0] for left, right in pairwise(holes))
            if are_apart and {*range(start, end)}.difference(*(range(*hole) for hole in holes)) & aligned:
                tight = project(pair.links, start, end)
                for whole in widen(tight, aligned_targets, len(pair.target), MAX_UNALIGNED_EDGE_WORDS):
                    spans_of_rule = [(start, end), *holes], [whole, *(project(pair.links, *hole) for hole in holes)]
                    yield from [spans_of_rule] * is_within_limits(pair, *spans_of_rule, settings)


def list_frontier_fragments(tree, links, length, most):
    """The fragments whose root and cuts are in the frontier set (Galley et al. 2004), with the other side's spans.

    Those with no frontier node inside are minimal, and the others are composed. `links` lead from the tree's side.
    """
    frontier = {}
    for node in tree.nodes():
        span = {j for i, j in links if node.start <= i < node.end}
        complement = {j for i, j in links if not node.start <= i < node.end}
        if span and complement.isdisjoint(range(min(span), max(span) + 1)):
            frontier[node] = min(span), max(span) + 1
    for root, span in frontier.items():
        for cuts, whole in product(root.list_cuts(frontier), widen(span, {j for _, j in links}, length, most)):
            yield root, cuts, whole, frontier


def get_spans(*nodes):
    return [(node.start, node.end) for node in nodes]


def assert_same_patterns(found, expected, describe=lambda rule: rule.sides):
    """Patterns are hashes. So each rule must have as many as it has structures, and share them just as those are."""
    groups = {}, {}
    for key, pattern in expected:
        groups[0].setdefault(pattern, set()).add(key)
    for rule in found:
        if rule.pattern:
            groups[1].setdefault(rule.pattern, set()).add(describe(rule))
    assert len(groups[0]) > 10
    assert Counter(map(frozenset, groups[1].values())) == Counter(map(frozenset, groups[0].values()))


@pytest.fixture(params=range(2))
def pairs(request, monkeypatch):
    monkeypatch.setattr(extract, "_SHARD_WORDS", 60)
    return random_pairs(request.param)


@pytest.mark.parametrize(("max_gaps", "min_count"), [(2, 1), (3, 1), (2, 2)])
def test_hiero_rules_and_their_frequencies_and_links(pairs, max_gaps, min_count):
    settings, counts = replace(LIMITS, max_gaps=max_gaps, max_symbols=2 + max_gaps, min_count=min_count), Counter()
    links = {}
    for pair in pairs:
        own = {((word,), ()) for i, word in enumerate(pair.source) if i not in {i for i, _ in pair.links}}
        for source, target in list_chiang_rules(pair, settings):
            left, right = write_sides(Pair(range(9), range(9), []), source, target)
            own.add(rule := write_sides(pair, source, target))
            links.setdefault(rule, []).append({(left.index(i), right.index(j)) for i, j in pair.links if i in left})
        counts.update(own)
    totals = [Counter(rule[side] for rule in counts.elements()) for side in (0, 1)]
    found = extract_all(pairs, settings)
    kept = [rule for rule, count in counts.items() if count >= min_count or (rule[1] and min(rule[0]) > 0)]
    assert sorted(rule.sides for rule in found) == sorted(kept)
    assert min_count > 1 or any(rule.features[7] for rule in found)
    for rule in found:
        costs = [
            np.log(total[side] / (counts[rule.sides] - 0.6)) for total, side in zip(totals, rule.sides, strict=True)
        ]
        assert rule.features[:2] == pytest.approx(costs, rel=1e-3)
        assert rule.links in links.get(rule.sides, [set()])


def test_syntax_augmented_rules(pairs):
    def label(tree, start, end):
        nodes = {(node.start, node.end): node.label for node in tree.nodes()}
        names = [nodes[start, end]] if (start, end) in nodes else []
        names += [f"{nodes[start, at]}+{nodes[at, end]}" for at in range(9) if {(start, at), (at, end)} <= {*nodes}]
        names += [f"{nodes[start, at]}/{nodes[end, at]}" for at in range(9) if {(start, at), (end, at)} <= {*nodes}]
        names += [
            f"{nodes[at, start]}\\{nodes[at, end]}" for at in range(9, -1, -1) if {(at, start), (at, end)} <= {*nodes}
        ]
        return [*names, "X"][0]

    expected = {
        (
            write_sides(pair, source, target),
            tuple(label(pair.target_tree, *span) if pair.target_tree else "X" for span in target),
        )
        for pair in pairs
        for source, target in list_chiang_rules(pair)
    }
    found = [(rule.sides, rule.labels) for rule in extract_all(pairs, target="composite") if rule.sides[1]]
    assert sorted(found) == sorted(expected)
    assert all(any(mark in labels[0] for _, labels in found) for mark in "+/\\X")


def test_string_to_tree_rules(pairs):
    expected = set()
    for pair in pairs[4:]:
        inverse = [(j, i) for i, j in pair.links]
        for root, cuts, whole, frontier in list_frontier_fragments(pair.target_tree, inverse, len(pair.source), 9):
            cuts = sorted(cuts, key=frontier.get)
            spans = [whole, *map(frontier.get, cuts)], get_spans(root, *cuts)
            if is_within_limits(pair, *spans):
                expected.add((write_sides(pair, *spans), tuple(node.label for node in (root, *cuts)), root.write(cuts)))
    found = extract_all(pairs, target="constituents")
    assert sorted(rule[:3] for rule in found if rule.fragment) == sorted(expected)
    assert any(len(rule.labels) == 4 for rule in found)
    assert {len(rule.sides[0]) for rule in found if not rule.fragment} == {1}


def write_pattern(root, cuts):
    return root.write(cuts), *(node.label for node in cuts)


def test_tree_to_string_rules(pairs):
    expected = set()
    for pair in pairs[4:]:
        fragments = list_frontier_fragments(pair.source_tree, pair.links, len(pair.target), MAX_UNALIGNED_EDGE_WORDS)
        for root, cuts, whole, frontier in fragments:
            if is_within_limits(pair, *(spans := (get_spans(root, *cuts), [whole, *map(frontier.get, cuts)]))):
                expected.add((write_sides(pair, *spans), write_pattern(root, cuts)))
    assert_same_patterns(extract_all(pairs, source="constituents"), expected)


def test_tree_to_tree_rules(pairs):
    """Pairs of elementary trees whose roots, and whose frontier nodes, translate each other (Eisner 2003)."""
    expected = set()
    for pair in pairs[4:]:

        def list_links(node, side, links=pair.links):
            return [link for link in links if node.start <= link[side] < node.end]

        sources, targets = pair.source_tree.nodes(), pair.target_tree.nodes()
        paired = [
            (one, other) for one, other in product(sources, targets) if list_links(one, 0) == list_links(other, 1) != []
        ]
        for root, other in paired:
            for cuts, other_cuts in product(root.list_cuts(sources), other.list_cuts(targets)):
                mates = [mate for node in cuts for mate in other_cuts if (node, mate) in paired]
                spans = get_spans(root, *cuts), get_spans(other, *mates)
                if len(cuts) == len(mates) == len(other_cuts) and is_within_limits(pair, *spans):
                    labels = tuple(node.label for node in (other, *mates))
                    expected.add(((write_sides(pair, *spans), labels, other.write(mates)), write_pattern(root, cuts)))
    found = extract_all(pairs, source="constituents", target="constituents")
    assert_same_patterns(found, expected, lambda rule: rule[:3])


def test_treelet_rules(pairs):
    """The source words are a connected piece of the tree, perhaps under a wildcard root (Quirk et al. 2005)."""

    def is_connected(words, heads):
        reached = {min(words)}
        for _ in words:
            reached |= {word for word in words if heads.get(word) in reached or word in map(heads.get, reached)}
        return reached == words

    expected = set()
    for pair in pairs[4:]:
        heads = dict(enumerate(pair.heads))
        for source, target in list_chiang_rules(pair):
            symbols = cut(range(9), source[0], source[1:])
            words = {word for word in symbols if word >= 0}
            if any(
                is_connected(words | extra, heads)
                for extra in [set(), *({heads[word]} for word in words)]
                if all(heads.get(each) not in words for each in extra)
            ):
                structure = tuple(
                    symbols.index(heads[word]) if heads[word] in words else None for word in sorted(words)
                )
                expected.add((write_sides(pair, source, target), structure))
    assert_same_patterns(extract_all(pairs, source="treelets"), expected)


@pytest.mark.parametrize("syntax", [{"source": "treelets"}, {"source": "constituents", "target": "constituents"}])
def test_a_pair_without_a_tree_gives_unlabelled_rules(pairs, syntax):
    found = extract_all([pair._replace(source_tree=None) for pair in pairs], **syntax)
    assert [rule[:4] for rule in found] == [rule[:4] for rule in extract_all(pairs)]


def test_phrase_pairs_that_the_trees_do_not_allow_are_kept_on_request(pairs):
    def list_phrases(syntax):
        rules, _ = run_extractor(pairs, syntax)
        sides = zip(rules.source.to_lists(), rules.runs.to_lists()[:: LIMITS.max_gaps + 1], strict=True)
        return {(*source, 0, *target) for source, target in sides if GAP not in source}

    syntax = SyntaxSettings(source="constituents")
    assert list_phrases(replace(syntax, phrases=False)) < list_phrases(syntax) == list_phrases(SyntaxSettings())


def test_the_rules_do_not_depend_on_the_threads(pairs):
    syntax = SyntaxSettings("constituents", "constituents")
    assert len({fingerprint(run_extractor(pairs, syntax, workers=Workers(threads))) for threads in (1, 3)}) == 1
