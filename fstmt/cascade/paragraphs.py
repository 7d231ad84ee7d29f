"""Joining the results for the sentences of a line into one result for the line."""

import re
from bisect import bisect_right
from itertools import accumulate

import numpy as np

from fstmt.cascade.results import Options, Result
from fstmt.core.lines import split_tokens
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import FIRST_WORD
from fstmt.fst.build import chains, concatenate_lattices
from fstmt.fst.lattice import Lattice, LatticeBatch
from fstmt.fst.paths import nbest, path_labels
from fstmt.fst.times import fill_times, unknown_times
from fstmt.text.sentences import SentenceSplitter

_WORD = re.compile(r"\S+", re.ASCII)


def join_sentences(sentences: list[Result], parts: list[str], options: Options, splitter: SentenceSplitter) -> Result:
    """`parts` is the line as `splitter` split it. The alternatives are the best combinations of the sentences'."""
    warnings = tuple(notice for sentence in sentences for notice in sentence.warnings)
    if not options.wants_details:
        return Result("".join(splitter.join([each.text for each in sentences], parts[1::2])), warnings=warnings)
    lists = [sentence.nbest for sentence in sentences]
    rows = _find_best_combinations([[each.score or 0.0 for each in found] for found in lists], options.nbest)
    combinations = ([found[pick] for found, pick in zip(lists, row, strict=True)] for row in rows)
    first, *rest = (_concatenate(combination, parts, splitter) for combination in combinations)
    distinct = {first.text: first}
    for each in sorted(rest, key=lambda each: -(each.score or 0.0)):
        distinct.setdefault(each.text, each)
    lattice = None
    if batches := [each.lattice.as_batch() for each in sentences if each.lattice]:
        batch = LatticeBatch.concatenate(batches)
        lattice = Lattice(concatenate_lattices(batch.graph, np.array([0, len(batch)])), batch.vocab, batch.weights)
    return first._replace(alternatives=list(distinct.values())[1:], lattice=lattice, warnings=warnings)


def _find_best_combinations(scores: list[list[float]], n: int) -> list[list[int]]:
    """The `n` best ways to pick one from each list. The heads come first, even where MBR chose a lower score."""
    losses = np.concatenate([np.append(0, row[1:].max(initial=row[0]) - row[1:]) for row in map(np.array, scores)])
    picks = Ragged.from_rows([range(FIRST_WORD, FIRST_WORD + len(row)) for row in scores])
    network = chains(np.array([0, len(scores)]), picks, losses[:, None])  # a bin for each list
    best = path_labels(network, nbest(network, network.features[:, 0], n)).values.reshape(-1, len(scores)) - FIRST_WORD
    return [[0] * len(scores), *best[best.any(axis=1)][: n - 1].tolist()]


def _concatenate(sentences: list[Result], parts: list[str], splitter: SentenceSplitter) -> Result:
    """One translation of each sentence as a translation of the line, with its words numbered anew."""
    written = splitter.join([each.text for each in sentences], parts[1::2])
    tables = [each.features or {} for each in sentences]
    features = {name: sum(table[name] for table in tables) for name in tables[0]}
    whole = Result("".join(written), sum(each.score or 0.0 for each in sentences), features)
    if sentences[0].links is not None:
        parts = parts.copy()  # a lattice's text is not known beforehand: it is the path that was translated
        parts[::2] = [part or each.source or "" for part, each in zip(parts[::2], sentences, strict=True)]
        numbered = zip(sentences, _number_words(parts), _number_words(written), strict=True)
        links = {(source[i], target[j]) for each, source, target in numbered for i, j in each.links or ()}
        whole = whole._replace(source="".join(parts), links=sorted(links), source_times=_join_times(sentences))
    if sentences[0].confidences is not None:
        confidences = [1.0] * len(split_tokens(whole.text))
        for each, words in zip(sentences, _number_words(written), strict=True):
            for word, confidence in zip(words, each.confidences or (), strict=True):
                confidences[word] = min(confidences[word], confidence)
        whole = whole._replace(confidences=confidences)
    return whole


def _join_times(sentences: list[Result]) -> list[tuple[float, float]] | None:
    if not any(each.source_times for each in sentences):
        return None
    times = [each.source_times or unknown_times(len(split_tokens(each.source or ""))) for each in sentences]
    return fill_times(np.vstack(times))


def _number_words(parts: list[str]) -> list[list[int]]:
    """For each sentence, its words' numbers in the line. Where no ASCII space parts two sentences, they share one."""
    starts = [word.start() for word in _WORD.finditer("".join(parts))]
    places = list(accumulate(map(len, parts), initial=0))
    return [
        [bisect_right(starts, place + word.start()) - 1 for word in _WORD.finditer(sentence)]
        for sentence, place in zip(parts[::2], places[::2], strict=True)
    ]
