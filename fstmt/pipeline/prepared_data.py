"""From the data as it was read to what training needs of it: ids, cleaned, with a dev set."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fstmt.cascade.corpus import Corpus
from fstmt.core.arrays import Array, Longs
from fstmt.core.errors import FstmtError
from fstmt.core.ragged import Ragged
from fstmt.core.stage_graph import Stage
from fstmt.formats.links import read_links
from fstmt.pipeline.cache import StageRunner
from fstmt.pipeline.data.encoding import DevSet, encode_corpus, usable_pairs
from fstmt.pipeline.data.pairs import with_references
from fstmt.pipeline.data.reading import TrainingData
from fstmt.pipeline.families.base import Recipe
from fstmt.system.inputs import make_blocks


class PreparedData(NamedTuple):
    """Everything that training needs of its data. It holds none of the corpus's lines."""

    corpus: Corpus  # the pairs that the stages learn from
    usable: Corpus  # all the usable pairs, repeated ones included
    counts: Array  # how often each of those was seen
    links: Ragged | None  # if the user has them
    dev: DevSet | None
    rest: Longs | None  # if the dev set was held out of the corpus: the pairs to train on while tuning
    held_out: int
    dropped: dict[str, int]  # how many pairs, for each reason
    tests: dict[str, DevSet]
    languages: tuple[str, str]
    sample: tuple[str, str] | None


def prepare_data(recipe: Recipe, data: TrainingData, runner: StageRunner) -> PreparedData:
    """Tokenise and clean the corpus, and choose the sentences to tune on."""
    if data.links and recipe.clean.unpunctuate_target:
        raise FstmtError("given links cannot be used with clean.unpunctuate_target, which moves the words")
    for name, settings in recipe.ngrams.items():
        if settings.arpa and settings.enabled and not Path(settings.arpa).exists():
            raise FstmtError(f"ngrams.{name}.arpa names {settings.arpa}, but there is no such file")
    target = recipe.clean.targets(data.target)
    texts = recipe.gather_texts(data.source, target, recipe.clean.targets(data.lm_text))
    everything = recipe.annotate(
        runner.run(Stage.sharded("Tokenising", encode_corpus, *texts[:3], recipe.text)), texts, data.dev
    )
    runner.forget()
    lines, faulty = usable_pairs(everything, recipe.max_words)
    lines, unwanted = recipe.clean.wanted(texts.source, texts.target, lines)
    dropped = dict(Counter(data.skipped) + Counter(faulty) + unwanted)
    corpus = usable = everything.take(lines)
    counts = np.append(data.counts or [], np.ones(everything.source.size))[lines]
    if len(selected := lines[recipe.select_pairs(usable)]) < len(lines):
        corpus = everything.take(lines := selected)
    links = None if data.links is None else read_links(data.links, everything.source, everything.target).take(lines)
    dev, rest, held_out = data.dev, None, 0
    if dev and recipe.tune.iterations:
        dev = recipe.select_dev(dev, corpus)
    if dev is None and recipe.tune.iterations:
        others, chosen = recipe.hold_out(corpus)
        if len(chosen):
            sources = {data.source[line] for line in lines[chosen].tolist()}
            withheld = (
                line
                for line in np.delete(lines, others).tolist()
                if line < len(target) and data.source[line] in sources
            )
            source, references = with_references((data.source[line], target[line]) for line in withheld)
            dev, rest, held_out = DevSet(list(make_blocks(source)), references), others, len(chosen)
    return PreparedData(
        corpus, usable, counts, links, dev, rest, held_out, dropped, data.tests, data.languages, data.sample_pair()
    )
