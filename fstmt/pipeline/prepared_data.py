"""Preparing the data for training: tokenising and cleaning the corpus, and choosing the sentences to tune on."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from fstmt.cascade.corpus import Corpus
from fstmt.core.arrays import Array, Longs
from fstmt.core.errors import FstmtError
from fstmt.core.ragged import Ragged
from fstmt.core.stage_graph import Stage
from fstmt.formats.links import read_links
from fstmt.formats.pair_reader import MemoryEntry, Pairs
from fstmt.pipeline.cache import StageRunner
from fstmt.pipeline.data.dev_selection import sample_for_quality
from fstmt.pipeline.data.encoding import encode_corpus
from fstmt.pipeline.data.parallel_text import DevSet, group_references
from fstmt.pipeline.data.reading import TrainingData
from fstmt.pipeline.families.base import Recipe
from fstmt.pipeline.reports.report import TrainingSummary


class PreparedData(NamedTuple):
    """Everything that training needs of its data. It holds the corpus as ids, so that its lines can be freed."""

    corpus: Corpus  # the pairs that the stages learn from
    usable: Corpus  # all the usable pairs, repeated ones included
    counts: Array  # how often each of those was seen
    links: Ragged | None  # the user's own word links
    dev: DevSet | None
    not_held_out: Longs | None  # the pairs to train on while tuning, if the dev set is from the corpus
    sample: DevSet | None  # more pairs that are held out, for the quality score
    tests: dict[str, DevSet]
    summary: TrainingSummary  # as yet without the results of tuning
    remembered: Sequence[MemoryEntry]


def prepare_data(recipe: Recipe, data: TrainingData, runner: StageRunner) -> PreparedData:
    """Tokenise and clean the corpus. If the recipe tunes and there is no fit dev set, hold one out of the corpus."""
    if data.links and recipe.clean.unpunctuate_target:
        raise FstmtError("given links cannot be used with clean.unpunctuate_target, which moves the words")
    pairs, target = data.pairs, recipe.clean.normalise_targets(data.pairs.target)
    texts = recipe.gather_texts(pairs.source, target, recipe.clean.normalise_targets(data.lm_text))
    encoded = runner.run(Stage.sharded("Tokenising", encode_corpus, *texts[:3], recipe.text))
    encoded = recipe.annotate_corpus(encoded, texts, data.dev)
    runner.release_results()
    lines, dropped = recipe.clean.find_usable_pairs(encoded, texts.source, texts.target, recipe.max_words)
    dropped = dict(Counter(pairs.skipped) + Counter(dropped))
    corpus = usable = encoded.take(lines)
    counts = np.append(pairs.counts or [], np.ones(encoded.source.size))[lines]
    if len(selected := lines[recipe.select_pairs(usable)]) < len(lines):
        corpus = encoded.take(lines := selected)
    links = None if data.links is None else read_links(data.links, encoded.source, encoded.target).take(lines)
    dev, not_held_out, held_out, sample = data.dev, None, 0, None
    remembered = recipe.list_remembered(pairs)
    if dev and recipe.tune.iterations:
        dev = recipe.select_dev_set(dev, corpus)
    if dev is None and recipe.tune.iterations:
        kept, chosen = recipe.hold_out_dev_set(corpus)
        if len(chosen):
            # Every withheld pair of the main domain that has a chosen source gives a reference.
            sources = {pairs.source[line] for line in lines[chosen].tolist()}
            withheld = [(pairs.source[line], target[line]) for line in np.delete(lines, kept) if line < len(target)]
            dev = group_references(pair for pair in withheld if pair[0] in sources)
            not_held_out, held_out = kept, len(chosen)
            if remembered:
                not_held_out, sampled = sample_for_quality(
                    corpus.source, kept, int(np.searchsorted(lines, len(target)))
                )
                sample = group_references((pairs.source[line], target[line]) for line in lines[sampled].tolist())
    summary = TrainingSummary(
        usable.source.size, dropped, held_out, languages=pairs.languages, sample=_pick_sample(pairs)
    )
    return PreparedData(corpus, usable, counts, links, dev, not_held_out, sample, data.tests, summary, remembered)


def _pick_sample(pairs: Pairs) -> tuple[str, str] | None:
    """A pair that shows the direction at a glance: one of the first, with sides that differ, of about six words."""
    candidates = filter(all, islice(pairs.texts(), 200))
    return min(candidates, key=lambda pair: (pair[0] == pair[1], abs(len(pair[0]) - 35)), default=None)
