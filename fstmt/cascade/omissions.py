"""Telling the user which source words a constrained translation has lost."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from fstmt.cascade.batch import NO_ARC, OMITTED, START, Batch
from fstmt.cascade.faithful_units import list_own_units
from fstmt.cascade.links import find_word_sources
from fstmt.cascade.model import Model
from fstmt.cascade.non_blank import has_word
from fstmt.cascade.results import Notice
from fstmt.cascade.search import Search, build_network
from fstmt.cascade.source import encode_graph
from fstmt.core.arrays import Array, Bools, Floats
from fstmt.core.ragged import Ragged, rank_within_groups
from fstmt.core.vocab import EPSILON
from fstmt.fst.paths import best_paths
from fstmt.models.units import COPY, UNIT_WEIGHTS

_USUALLY_DROPPED = 20  # times in the corpus


class WordRatings(NamedTuple):
    """For each source arc, what the units of its word alone are like."""

    costs: Floats  # the best one's estimated cost, and at least 0
    is_expected: Bools  # false for a word such as an article, which the corpus often gives no translation


def rate_words(model: Model, batch: Batch) -> WordRatings:
    """A word with no unit of its own is rated as a copy."""
    estimates, labels = model.derive(build_network).unit_costs[:, 1], encode_graph(model, batch).label
    words = np.flatnonzero(np.bincount(np.maximum(labels, 0)))
    own, best = list_own_units(model.units, words), np.full(labels.max(initial=0) + 1, COPY)
    is_best = rank_within_groups(own.owners(), estimates[own.values]) == 0
    best[words[own.owners()[is_best]]] = own.values[is_best]
    offsets, rarity = model.units.words.offsets, model.units.features[own.values, list(UNIT_WEIGHTS).index("rarity")]
    is_usual_gap = (offsets[own.values + 1] == offsets[own.values]) & (rarity <= 1 / _USUALLY_DROPPED)
    is_expected = ~np.isin(labels, [EPSILON, *words[own.owners()[is_usual_gap]]])
    return WordRatings(np.clip(np.nan_to_num(estimates[best[np.maximum(labels, 0)]], posinf=0), 0, None), is_expected)


def list_placed_words(batch: Batch, arcs: Array) -> list[tuple[int, str]]:
    """The position in the input, and the word, of each of these source arcs."""
    return list(zip(batch.attributes[START].to_array(0)[arcs].tolist(), batch.get_words(arcs), strict=True))


def report_omissions(search: Search, chosen: Ragged | None) -> Iterator[tuple[int, Notice]]:
    """A notice for each input whose translation lacks words. `chosen` has the steps of its path, if there were several.

    A word is lacking if it was left out, or if its unit gives it no target word though one is expected.
    """
    found, batch = search.derivations, search.source.batch
    if chosen is None:
        steps = Ragged(found.graph.arc_offsets, found.graph.label)
    elif search.list_target_stages() and not any(stage.needs_rivals for stage in search.list_target_stages()):
        steps = best_paths(found.graph, search.compute_costs()).arcs  # the stages may have removed the epsilons
    else:
        steps = chosen.filtered(chosen.values != NO_ARC)
    links, step_of_word = find_word_sources(search), found.words.owners().astype(np.int64)
    linked = step_of_word[links.owners()] << 32 | links.values
    reads = found.inputs.take(steps.values)
    arcs, owners = reads.values, steps.owners()[reads.owners()]
    is_linked = np.isin(steps.values[reads.owners()].astype(np.int64) << 32 | arcs, linked)
    nulled = np.flatnonzero(~is_linked & rate_words(search.model, batch).is_expected[arcs])
    lost = list(zip(owners[nulled].tolist(), list_placed_words(batch, arcs[nulled]), strict=True))
    if omitted := batch.attributes.get(OMITTED):
        left_out = np.flatnonzero(omitted.rows[arcs] != NO_ARC)
        words = map(omitted.table.__getitem__, omitted.rows[arcs[left_out]].tolist())
        lost += zip(owners[left_out].tolist(), words, strict=True)
    for owner, own in groupby(sorted(set(lost)), lambda item: item[0]):
        if quoted := _quote_runs(word for _, word in own):
            yield owner, Notice("omitted", f"to meet the constraints, it leaves out {quoted}")


def _quote_runs(words: Iterable[tuple[int, str]]) -> str:
    """Sorted words with their positions, as a quotation for each run of neighbours that is more than marks."""
    runs = groupby(enumerate(words), lambda item: item[1][0] - item[0])
    texts = (" ".join(word for _, (_, word) in run) for _, run in runs)
    return ", ".join(f"“{text}”" for text in texts if has_word(text))
