"""Aligning a distant pair of languages a second time, with the source words in the order that a parser predicts.

The aligner prefers short jumps, which misleads it where whole phrases move. In the predicted order few of them do.
"""

from functools import partial

import numpy as np

from fstmt.align.aligner import align
from fstmt.align.settings import AlignSettings
from fstmt.components.word_classes import learn_word_features
from fstmt.core.parallel import ONE_THREAD, Workers
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import Vocab
from fstmt.fst.arc_context import WordFeatures
from fstmt.models.bitext import AlignedText, Bitext, WordCounts, count_links_and_bigrams
from fstmt.models.tuples import drop_stray_links, find_unfolded_order
from fstmt.reorder.btg_parser import BtgParser
from fstmt.reorder.reference_order import needs_long_reordering

_SAMPLE_WORDS = 400_000  # to train the parser on; a rough one is enough


def realign_if_distant(
    text: AlignedText,
    source_vocab: Vocab,
    target_vocab: Vocab,
    settings: AlignSettings,
    classes: int,
    workers: Workers = ONE_THREAD,
) -> Ragged:
    """Better links for the text if its languages are distant, and otherwise its own."""
    rows = np.arange(0, text.source.size, len(text.source.values) // _SAMPLE_WORDS + 1)
    sample = Bitext.from_links(*(side.take(rows) for side in text))
    counts = WordCounts.of(sample.target.values, [count_links_and_bigrams(sample)])
    order = find_unfolded_order(drop_stray_links(sample, counts))
    if not needs_long_reordering(sample.source, order):
        return text.links
    features = learn_word_features(sample.source, len(source_vocab), classes)
    words, word_classes = (sample.source.mapped(column) for column in features)
    parser = BtgParser.train(words, word_classes.values, order, len(source_vocab), most_epochs=1)
    shards = workers.map(partial(_predict_order, parser, features), [shard.source for shard in text.shards()])
    places = Ragged.concatenate(shards)
    predicted = text.source.offsets[places.owners()] + places.values
    source = text.source._replace(values=text.source.values[predicted])
    links = align(source, text.target, source_vocab, target_vocab, settings, workers)
    return Bitext.from_links(source, text.target, links).reordered(np.argsort(predicted)).links()


def _predict_order(parser: BtgParser, features: WordFeatures, source: Ragged) -> Ragged:
    """Each sentence's positions, counted from its first word, in their likeliest order."""
    order = parser.find_best_order(source.mapped(features.word), features.word_class[source.values])
    return source._replace(values=(order - source.offsets[source.owners()]).astype(np.int32))
