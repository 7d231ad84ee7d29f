"""Telling the user which source words a constrained translation has lost."""

from collections.abc import Iterator
from itertools import groupby, pairwise
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from fstmt.cascade.batch import NO_ARC, OMITTED, START, Batch
from fstmt.cascade.faithful_units import list_own_units
from fstmt.cascade.links import find_word_sources
from fstmt.cascade.model import Model
from fstmt.cascade.non_blank import has_word
from fstmt.cascade.results import Notice
from fstmt.cascade.search import Search, build_network
from fstmt.core.arrays import Array, Bools, Floats, Ints
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import EPSILON, UNKNOWN
from fstmt.fst.paths import best_paths
from fstmt.models.units import COPY, UNIT_WEIGHTS
from fstmt.text.token_positions import locate_characters

_USUALLY_DROPPED = 20  # times in the corpus


class WordRatings(NamedTuple):
    """For each of the decoder's labels, what the units of that word alone are like. One with none counts as a copy."""

    costs: Floats  # the best one's estimated cost
    is_expected: Bools  # false for a word such as an article, which the corpus often gives no translation


def rate_words(model: Model, labels: Ints) -> WordRatings:
    """The ratings of these labels."""
    ratings, words = model.derive(_rate_all_words), np.where(labels < EPSILON, UNKNOWN, labels)
    return WordRatings(ratings.costs.take(words, mode="clip"), ratings.is_expected.take(words, mode="clip"))


def _rate_all_words(model: Model) -> WordRatings:
    units, estimates = model.units, model.derive(build_network).unit_costs[:, 1]
    own = list_own_units(units, np.arange(len(units.translatable)))
    costs, owners = np.full(own.size, np.inf, np.float32), own.owners()
    np.minimum.at(costs, owners, estimates[own.values])
    is_empty = units.words.offsets[own.values + 1] == units.words.offsets[own.values]
    is_usual = units.features[own.values[is_empty], list(UNIT_WEIGHTS).index("rarity")] <= 1 / _USUALLY_DROPPED
    is_expected = np.bincount(np.append(owners[is_empty][is_usual], EPSILON), minlength=own.size) == 0
    return WordRatings(np.where(costs < np.inf, costs, estimates[COPY]), is_expected)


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
    links, reads = find_word_sources(search), found.inputs.take(steps.values)
    is_on_path = np.bincount(steps.values, minlength=found.words.size)[found.words.owners()] > 0
    is_linked = np.bincount(links.take(is_on_path).values, minlength=len(search.source.graph.label)) > 0
    arcs, firsts = np.unique(reads.values, return_index=True)  # `chosen` has a step once for each of its words
    owners = steps.owners()[reads.owners()[firsts]]
    nulled = ~is_linked[arcs] & rate_words(search.model, search.source.graph.label[arcs]).is_expected
    lost = [(owners[nulled], batch, arcs[nulled])]
    if omitted := batch.attributes.get(OMITTED):
        left_out = omitted.rows[arcs] != NO_ARC
        lost.append((owners[left_out], omitted.table, omitted.rows[arcs[left_out]]))
    for owner, runs in groupby(_list_runs(lost), itemgetter(0)):
        texts = (_write_run(search.model, batch.lines[owner], start, words) for _, start, words in runs)
        if quoted := ", ".join(f"“{text}”" for text in texts if has_word(text)):
            yield owner, Notice("omitted", f"to meet the constraints, it leaves out {quoted}")


def _list_runs(lost: list[tuple[Array, Batch, Array]]) -> Iterator[tuple[int, int, list[str]]]:
    """Each run of neighbouring words, in order, after its input and position. `lost` has inputs, a batch and arcs."""
    owners = np.concatenate([owners for owners, _, _ in lost]).astype(np.int64)
    places = np.concatenate([batch.attributes[START].to_array(0)[arcs] for _, batch, arcs in lost])
    keys = owners << 32 | places
    order = np.argsort(keys, kind="stable")
    words = np.array([word for _, batch, arcs in lost for word in batch.get_words(arcs)], object)[order].tolist()
    starts = np.flatnonzero(np.diff(keys[order], prepend=-2) > 1)
    runs = (words[start:end] for start, end in pairwise([*starts.tolist(), len(words)]))
    return zip(owners[order[starts]].tolist(), places[order[starts]].tolist(), runs, strict=True)


def _write_run(model: Model, line: str | None, start: int, words: list[str]) -> str:
    """Source tokens from position `start` on. Marks and letters are spaced as they are in the line, if it has them."""
    if line and len(words) > 1 and (model.text.letters or not "".join(words).isalpha()):
        if (guess := " ".join(words).replace(" ,", ",").replace(" .", ".")) in line and not model.text.letters:
            return guess  # as most are, which spares aligning the whole line
        tokens = model.text.source_tokens(line)
        if tokens[start : start + len(words)] == words:
            places = locate_characters(tokens, line)
            return line[places[start].start : places[start + len(words) - 1].stop]
    return " ".join(words)
