"""The translations that an earlier system passes on: the one that it would print, and the rivals of that one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fstmt.cascade.batch import END, FIRST_SOURCE, LAST_SOURCE, START, TARGET_WORD, Attribute, Batch, Earlier
from fstmt.cascade.hypotheses import Hypotheses
from fstmt.cascade.links import trace_search
from fstmt.cascade.model import Model
from fstmt.cascade.results import Options, Result
from fstmt.cascade.search import Search
from fstmt.cascade.source import Block, prepare_source
from fstmt.cascade.translate import translate_sentences
from fstmt.components.chain.retokenise import Pivots
from fstmt.core.arrays import Array, Longs
from fstmt.core.lines import split_tokens
from fstmt.fst.build import trim
from fstmt.fst.epsilons import remove_epsilons
from fstmt.fst.lattice import LatticeBatch
from fstmt.fst.paths import backward_costs, best_paths, nbest
from fstmt.fst.pruning import prune
from fstmt.text.token_positions import locate_tokens

COST = "pivot"
BEAM = 4.0  # a rival costs at most this much more than the best
_SENTENCES, _ARCS_PER_WORD = 32, 4


def find_pivots(model: Model, block: Block) -> Pivots:
    """A lattice for each sentence, whose best path is what the model prints for it.

    A text that is not the search's best, such as one from a memory, has no rivals.
    """
    printed = translate_sentences(model, block, Options(alignments=True))
    search = Search.run(model, prepare_source(model, block), BEAM)
    rivals, source = _prune(_link_to_input(search)), search.source.batch
    searched = map(model.text.restore, (best.words for best in rivals.lattices.best()), source.lines)
    has_rivals = [text == result.text for text, result in zip(searched, printed, strict=True)]

    def write(index: int, tokens: list[str]) -> str:
        return model.text.restore(tokens, source.lines[index]) if has_rivals[index] else printed[index].text

    earlier = [Earlier(result, _locate_input_tokens(search, index, result)) for index, result in enumerate(printed)]
    words = LatticeBatch.from_sentences([split_tokens(result.text) for result in printed])
    alone = Batch(words, source.lines, earlier=earlier).with_feature(COST, np.zeros(len(words.graph.label)), 1.0)
    return Pivots(_choose(rivals, link_words(alone), has_rivals), write)


def link_words(batch: Batch) -> Batch:
    """Spans for lattices in which state i is followed by word i of the earlier result, from that result's links."""
    graph, links = batch.lattices.graph, list[tuple[int, int]]()
    for start, (result, places) in zip(graph.first_state.tolist(), batch.earlier, strict=False):
        tokens_of = defaultdict[int, list[int]](list)
        for token, words in enumerate(places):
            for word in words:
                tokens_of[word].append(token)
        links += [(start + word, token) for source, word in result.links or () for token in tokens_of[source]]
    states, tokens = np.array(links, np.int64).reshape(-1, 2).T
    first, last = (ends[graph.sources()] for ends in _find_extremes(states, tokens, tokens, graph.states))
    return batch.with_attribute(FIRST_SOURCE, first).with_attribute(LAST_SOURCE, last)


def _locate_input_tokens(search: Search, index: int, result: Result) -> Sequence[range]:
    """The words of the result's source that each input token is part of. A lattice's tokens are those words."""
    source, text = search.source.batch, result.source or ""
    if source.earlier:
        return source.earlier[index].places
    line = source.lines[index]
    return locate_tokens(split_tokens(text) if line is None else search.model.text.source_tokens(line), text)


def _link_to_input(search: Search) -> Batch:
    """The search's final lattices, with the first and the last input token that each target word translates."""
    batch, (source, _, arcs) = search.apply_target_stages(), trace_search(search)
    if source.earlier:
        first, last = (source.attributes[name].to_array(-1) for name in (FIRST_SOURCE, LAST_SOURCE))
    elif source.is_text:
        first, last = source.attributes[START].to_array(-1), source.attributes[END].to_array(0) - 1
    else:
        first, last = _locate_on_best_paths(Hypotheses(search, batch))
    first, last = _find_extremes(arcs.owners(), first[arcs.values], last[arcs.values], arcs.size)
    rows = batch.attributes[TARGET_WORD].rows
    return replace(batch, attributes={FIRST_SOURCE: Attribute(first, rows), LAST_SOURCE: Attribute(last, rows)})


def _locate_on_best_paths(found: Hypotheses) -> tuple[Array, Array]:
    """For each arc of input lattices, the first and last word at its place on the path that was translated, or -1."""
    source, lattices = found.trace.source, found.batch.lattices
    paths, read = best_paths(lattices.graph, lattices.costs()).arcs, dict[int, list[int]]()
    for owner in range(paths.size):
        read |= {arc: words for arc, words in found.locate_source(paths.row(owner), owner)[1].items() if words}
    owners = source.lattices.graph.owners()
    starts, ends = ((owners << 32) + source.attributes[name].to_array(0) for name in (START, END))
    ranked = sorted(read, key=starts.__getitem__)

    def look_up(places: Longs, end: int) -> Array:
        nearest = np.searchsorted(starts[ranked], places, "right") - 1
        words = np.array([*(read[arc][end] for arc in ranked), -1])[nearest]
        return np.where((np.append(owners[ranked], -1)[nearest] == owners) & (starts < ends), words, -1)

    return look_up(starts, 0), look_up(ends - 1, -1)


def _find_extremes(groups: Array, firsts: Array, lasts: Array, size: int) -> tuple[Longs, Longs]:
    """The least of each group's `firsts` and the greatest of its `lasts`. -1 stands for no token."""
    known, low, high = firsts >= 0, np.full(size, np.iinfo(np.int64).max), np.full(size, -1)
    np.minimum.at(low, groups[known], firsts[known])
    np.maximum.at(high, groups[known], lasts[known])
    return np.minimum(low, high), high


def _prune(batch: Batch) -> Batch:
    """The likely paths, without epsilons. A path costs what it loses to the best one, as early as that is known."""
    graph = batch.lattices.graph._replace(features=batch.lattices.costs()[:, None])
    # Many arcs are just other ways to write the best sentence, so a budget of arcs alone may leave it no rival.
    best, keep = nbest(graph, graph.features[:, 0], _SENTENCES), np.zeros(len(graph.label), np.bool_)
    keep[best.arcs.values] = True
    lengths = best.arcs.lengths[best.first_path[:-1]]
    keep[prune(graph, graph.features[:, 0], BEAM, _ARCS_PER_WORD * lengths)[1]] = True
    graph, origin = trim(graph, keep)
    graph, kept = remove_epsilons(graph, graph.features[:, 0])
    onward = backward_costs(graph, graph.features[:, 0])
    losses = graph.features[:, 0] + onward[graph.next_state] - onward[graph.sources()]
    graph = graph._replace(features=losses[:, None].astype(np.float32))
    return batch.rewrite(replace(batch.lattices, graph=graph, weights={COST: 1.0}), origin[kept])


def _choose(one: Batch, other: Batch, takes_one: Sequence[bool]) -> Batch:
    """`other`, with the lattices of `one` where `takes_one` says so."""
    both, size = LatticeBatch.concatenate([one.lattices, other.lattices]), len(takes_one)
    lattices, origin = both.take([index + size * (not is_one) for index, is_one in enumerate(takes_one)])
    attributes = {
        name: Attribute(np.append(values.to_array(-1), other.attributes[name].to_array(-1)), origin)
        for name, values in one.attributes.items()
    }
    return replace(other, lattices=lattices, attributes=attributes)
