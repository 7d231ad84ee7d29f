"""A rough parser that guides the training of a distant pair of languages, by predicting the source words' order.

The aligner prefers short jumps, which misleads it where whole phrases move. In the predicted order few of them do.
"""

from dataclasses import dataclass, replace

import numpy as np

from fstmt.align.aligner import align
from fstmt.align.settings import AlignSettings
from fstmt.components.word_classes import learn_word_features
from fstmt.core.arrays import Longs
from fstmt.core.parallel import ONE_THREAD, Workers
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import Vocab
from fstmt.fst.arc_context import WordFeatures
from fstmt.models.bitext import AlignedText, Bitext, WordCounts, count_links_and_bigrams
from fstmt.models.tuples import drop_stray_links, find_unfolded_order
from fstmt.reorder.btg_parser import BtgParser
from fstmt.reorder.reference_order import needs_long_reordering

_TESTED_WORDS, _TRAINING_WORDS = 30_000, 100_000  # the sizes of the samples


@dataclass(frozen=True)
class DraftOrder:
    """A parser that was trained briefly, and the words and classes that it sees."""

    parser: BtgParser
    features: WordFeatures

    def __call__(self, source: Ragged) -> Longs:
        """The positions of `source` in their likeliest order."""
        return self.parser.find_best_order(source.mapped(self.features.word), self.features.word_class[source.values])


def learn_draft_order(text: AlignedText, vocab_size: int, classes: int) -> DraftOrder | None:
    """None unless the text's languages are distant."""
    if not needs_long_reordering(*_unfold_sample(text, _TESTED_WORDS)):
        return None
    source, order = _unfold_sample(text, _TRAINING_WORDS)
    features = learn_word_features(source, vocab_size, classes)
    words, word_classes = source.mapped(features.word), features.word_class[source.values]
    return DraftOrder(BtgParser.train(words, word_classes, order, vocab_size, most_epochs=1), features)


def _unfold_sample(text: AlignedText, words: int) -> tuple[Ragged, Longs]:
    """Evenly spaced source sentences of at most about so many words, and their positions in the target's order."""
    rows = np.arange(0, text.source.size, len(text.source.values) // words + 1)
    sample = Bitext.from_links(*(side.take(rows) for side in text))
    counts = WordCounts.of(sample.target.values, [count_links_and_bigrams(sample)])
    return sample.source, find_unfolded_order(drop_stray_links(sample, counts))


def realign_if_distant(
    text: AlignedText,
    source_vocab: Vocab,
    target_vocab: Vocab,
    settings: AlignSettings,
    classes: int,
    workers: Workers = ONE_THREAD,
) -> Ragged:
    """The links found with the source in its predicted order if the languages are distant, or else the text's own."""
    if not (draft := learn_draft_order(text, len(source_vocab), classes)):
        return text.links
    shards = [shard.source for shard in text.shards()]
    firsts = np.cumsum([0, *(len(shard.values) for shard in shards[:-1])])
    predicted = np.concatenate([first + order for first, order in zip(firsts, workers.map(draft, shards), strict=True)])
    source = text.source._replace(values=text.source.values[predicted])
    shorter = replace(settings, iterations=(settings.count_passes(len(predicted)) + 1) // 2)  # for an easier task
    links = align(source, text.target, source_vocab, target_vocab, shorter, workers)
    return Bitext.from_links(source, text.target, links).reordered(np.argsort(predicted)).links()
