"""Joining the results for the sentences of a line into one result for the line."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, chain, product, zip_longest

import numpy as np

from fstmt.cascade.model import Model
from fstmt.cascade.results import Match, Options, Result
from fstmt.cascade.stored_text import fix_text
from fstmt.cascade.tag_links import place_tags
from fstmt.core.lines import split_tokens
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import FIRST_WORD
from fstmt.fst.build import chains, concatenate_lattices
from fstmt.fst.lattice import Lattice, LatticeBatch
from fstmt.fst.paths import nbest, path_labels
from fstmt.fst.times import fill_times, unknown_times
from fstmt.text.line_plan import LinePlan
from fstmt.text.sentences import SentenceSplitter
from fstmt.text.tags import TaggedText

_WORD = re.compile(r"\S+", re.ASCII)


def join_sentences(
    model: Model, plan: LinePlan, sentences: list[Result], options: Options, splitter: SentenceSplitter
) -> Result:
    """The result for the line of a plan. The alternatives are the best combinations of the sentences'."""
    warnings = tuple(notice for sentence in sentences for notice in sentence.warnings)
    match = _join_matches(plan, sentences)
    if not options.wants_details:
        return Result(_write_line(model, plan, sentences, splitter).text, warnings=warnings, match=match)
    lists = [sentence.nbest for sentence in sentences]
    rows = _find_best_combinations([[each.score or 0.0 for each in found] for found in lists], options.nbest)
    combinations = ([found[pick] for found, pick in zip(lists, row, strict=True)] for row in rows)
    first, *rest = (_concatenate(model, plan, combination, splitter) for combination in combinations)
    distinct = {first.text: first}
    for each in sorted(rest, key=lambda each: -(each.score or 0.0)):
        distinct.setdefault(each.text, each)
    lattice = None
    if batches := [each.lattice.as_batch() for each in _add_gaps(model, plan, sentences) if each.lattice]:
        batch = LatticeBatch.concatenate(batches)
        lattice = Lattice(concatenate_lattices(batch.graph, np.array([0, len(batch)])), batch.vocab, batch.weights)
    return first._replace(alternatives=list(distinct.values())[1:], lattice=lattice, warnings=warnings, match=match)


def _join_matches(plan: LinePlan, sentences: list[Result]) -> Match | None:
    """The sentences' matches as one, whose percentage is their mean by length. A sentence without one counts as 0."""
    found = [(each.match, len(text)) for each, text in zip(sentences, plan.sentences, strict=True) if each.match]
    if not found:
        return None
    percent = sum(match.percent * length for match, length in found) // max(sum(map(len, plan.sentences)), 1)
    origins, _, sources, targets, verbatim = zip(*(match for match, _ in found), strict=True)
    is_verbatim = all(verbatim) and len(found) == len(sentences)
    return Match(" and ".join(dict.fromkeys(origins)), percent, " ".join(sources), " ".join(targets), is_verbatim)


def _find_best_combinations(scores: list[list[float]], n: int) -> list[list[int]]:
    """The `n` best ways to pick one from each list. The heads come first, even where MBR chose a lower score."""
    losses = np.concatenate([np.append(0, row[1:].max(initial=row[0]) - row[1:]) for row in map(np.array, scores)])
    picks = Ragged.from_rows([range(FIRST_WORD, FIRST_WORD + len(row)) for row in scores])
    network = chains(np.array([0, len(scores)]), picks, losses[:, None])  # a bin for each list
    best = path_labels(network, nbest(network, network.features[:, 0], n)).values.reshape(-1, len(scores)) - FIRST_WORD
    return [[0] * len(scores), *best[best.any(axis=1)][: n - 1].tolist()]


def _add_gaps(model: Model, plan: LinePlan, sentences: list[Result]) -> Iterator[Result]:
    """The sentences' results, and one for each gap that is more than white space."""
    for gap, sentence in zip_longest(plan.gaps, sentences):
        yield from [fix_text(model, sentences[0], gap.strip())] if gap.strip() else []
        yield from [sentence] if sentence else []


def _write_line(model: Model, plan: LinePlan, sentences: list[Result], splitter: SentenceSplitter) -> TaggedText:
    written = [plan.gaps[0], *splitter.join([each.text for each in sentences], plan.gaps[1:-1]), plan.gaps[-1]]
    return TaggedText(written, place_tags(model, plan, sentences, written) if plan.tags else ())


def _concatenate(model: Model, plan: LinePlan, sentences: list[Result], splitter: SentenceSplitter) -> Result:
    """One translation of each sentence as a translation of the line, with its words numbered anew."""
    written = _write_line(model, plan, sentences, splitter)
    tables = [each.features or {} for each in sentences]
    features = {name: sum(table[name] for table in tables) for name in tables[0]}
    whole = Result(written.text, sum(each.score or 0.0 for each in sentences), features)
    if trees := [each.tree for each in sentences if each.tree]:
        whole = whole._replace(tree=" ".join(trees))
    if sentences[0].links is not None:
        # A lattice's text is not known beforehand: it is the path that was translated.
        sources = [text or each.source or "" for text, each in zip(plan.sentences, sentences, strict=True)]
        typed = TaggedText(plan._replace(sentences=sources).parts, plan.tags)
        numbered = zip(sentences, _number_words(typed), _number_words(written), strict=True)
        pairs = (product(source[i], target[j]) for each, source, target in numbered for i, j in each.links or ())
        links = sorted(set(chain.from_iterable(pairs)))
        whole = whole._replace(source=typed.text, links=links, source_times=_join_times(sentences))
    if sentences[0].confidences is not None:
        confidences = [1.0] * len(split_tokens(whole.text))
        for each, words in zip(sentences, _number_words(written), strict=True):
            for numbers, confidence in zip(words, each.confidences or (), strict=True):
                for number in numbers:
                    confidences[number] = min(confidences[number], confidence)
        whole = whole._replace(confidences=confidences)
    return whole


def _join_times(sentences: list[Result]) -> list[tuple[float, float]] | None:
    if not any(each.source_times for each in sentences):
        return None
    times = [each.source_times or unknown_times(len(split_tokens(each.source or ""))) for each in sentences]
    return fill_times(np.vstack(times))


def _number_words(line: TaggedText) -> list[list[set[int]]]:
    """For each word of each sentence, the numbers of the words of the line that it is part of.

    Where no ASCII space parts two sentences, they share a word. A tag with a space in it may cut one in two.
    """
    starts, offsets = [word.start() for word in _WORD.finditer(line.text)], line.list_offsets()
    places = list(accumulate(map(len, line.parts), initial=0))
    return [
        [
            {bisect_right(starts, offsets[place + at]) - 1 for at in (word.start(), word.end() - 1)}
            for word in _WORD.finditer(sentence)
        ]
        for sentence, place in zip(line.parts[1::2], places[1::2], strict=False)
    ]
