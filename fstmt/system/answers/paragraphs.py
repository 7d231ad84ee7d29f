"""Detailed answers for lines as plain output treats them: a sentence at a time, and from the memory if it has them."""

import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np

from fstmt.core.lines import split_tokens
from fstmt.core.ragged import concatenate_ranges, lengths_to_offsets
from fstmt.fst.build import concatenate_lattices
from fstmt.system.answers.outputs import Answer, Request, Translation
from fstmt.system.custom.cascade import numbered_like
from fstmt.system.model import Model, memory_key
from fstmt.text.sentences import SentenceSplitter

_WORD = re.compile(r"\S+", re.ASCII)


def answer_lines(
    model: Model, answer: Callable[[Sequence[str]], Answer], lines: Sequence[str], request: Request
) -> Answer:
    split = [model.splitter.split(line) if model.text.source else [line] for line in lines]
    sentences = [sentence for parts in split for sentence in parts[::2]]
    if len(sentences) == len(lines):
        lists, lattices = answer(lines)
    else:
        counts = [len(parts[::2]) for parts in split]
        lists, lattices = answer(numbered_like(lines, sentences, counts))
        lists, first = _remembered(model, sentences, lists), lengths_to_offsets(counts)
        for index, marker in model.splitter.find_markers(split):
            lists[index] = [_certain(marker, lists[index][0])]
        groups = (lists[start:end] for start, end in pairwise(first.tolist()))
        lists = [
            _joined_lists(group, parts, request.nbest, model.splitter)
            for group, parts in zip(groups, split, strict=True)
        ]
        lattices = replace(lattices, graph=concatenate_lattices(lattices.graph, first), names=[""] * len(lines))
    return Answer(_remembered(model, lines, lists), lattices)


def _remembered(model: Model, lines: Sequence[str], lists: list[list[Translation]]) -> list[list[Translation]]:
    if not model.exact_matches:
        return lists
    stored = (model.exact_matches.get(memory_key(line)) for line in lines)
    return [found if text is None else [_certain(text, found[0])] for text, found in zip(stored, lists, strict=True)]


def _certain(text: str, like: Translation) -> Translation:
    """A stored translation, with the details that `like` has."""
    return Translation(
        text,
        0.0,
        dict.fromkeys(like.features, 0.0),
        like.source,
        None if like.links is None else [],
        None if like.confidences is None else [1.0] * len(split_tokens(text)),
        None if like.probability is None else 1.0,
    )


def _joined_lists(
    lists: list[list[Translation]], parts: list[str], n: int, splitter: SentenceSplitter
) -> list[Translation]:
    if len(lists) == 1:
        return lists[0]
    choices = _best_choices([[each.score for each in found] for found in lists], n)
    first, *rest = (
        _joined([found[pick] for found, pick in zip(lists, row, strict=True)], parts, splitter) for row in choices
    )
    distinct: dict[str, Translation] = {}
    for each in [first, *sorted(rest, key=lambda each: -each.score)]:
        distinct.setdefault(each.text, each)
    return list(distinct.values())


def _best_choices(scores: list[list[float]], n: int) -> list[list[int]]:
    """The `n` best ways to pick one from each list. The heads come first, even where MBR chose a lower score."""
    totals, steps = np.zeros(1), []
    for row in map(np.array, scores):
        losses = np.append(0, row[1:].max(initial=row[0]) - row[1:])
        # The i-th way so far with the j-th pick has i * j - 1 ways that are no worse.
        reach = np.minimum(n // np.arange(1, len(totals) + 1), len(row))
        before, pick = np.repeat(np.arange(len(totals)), reach), concatenate_ranges(np.zeros_like(reach), reach)
        sums = totals[before] + losses[pick]
        kept = np.argsort(sums, kind="stable")[:n]
        totals = sums[kept]
        steps.append((before[kept], pick[kept]))
    ways, columns = np.arange(len(totals)), []
    for before, pick in reversed(steps):
        columns.append(pick[ways])
        ways = before[ways]
    return np.column_stack(columns[::-1]).tolist()


def _joined(sentences: list[Translation], parts: list[str], splitter: SentenceSplitter) -> Translation:
    written = splitter.join([each.text for each in sentences], parts[1::2])
    features = {name: sum(each.features[name] for each in sentences) for name in sentences[0].features}
    whole = Translation("".join(written), sum(each.score for each in sentences), features)
    if sentences[0].links is not None:
        numbered = zip(sentences, _word_numbers(parts), _word_numbers(written), strict=True)
        links = {(source[i], target[j]) for each, source, target in numbered for i, j in each.links or ()}
        whole = replace(whole, source="".join(parts), links=sorted(links))
    if sentences[0].confidences is not None:
        confidences = [1.0] * len(split_tokens(whole.text))
        for each, words in zip(sentences, _word_numbers(written), strict=True):
            for word, confidence in zip(words, each.confidences or (), strict=True):
                confidences[word] = min(confidences[word], confidence)
        whole = replace(whole, confidences=confidences)
    return whole


def _word_numbers(parts: list[str]) -> list[list[int]]:
    """For each sentence, its words' numbers in the line. Where no ASCII space parts two sentences, they share one."""
    starts = [word.start() for word in _WORD.finditer("".join(parts))]
    places = list(accumulate(map(len, parts), initial=0))
    return [
        [bisect_right(starts, place + word.start()) - 1 for word in _WORD.finditer(sentence)]
        for sentence, place in zip(parts[::2], places[::2], strict=True)
    ]
