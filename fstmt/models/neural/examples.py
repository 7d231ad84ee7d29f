"""The corpus as the network's training examples, and its division into batches."""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Floats, Ints, Longs
from fstmt.core.ragged import Ragged, concatenate_ranges, intern_parallel_rows, stable_argsort
from fstmt.core.vocab import START, Vocab
from fstmt.models.bitext import AlignedText, Bitext
from fstmt.models.neural.descriptions import (
    OutcomeTuples,
    compute_prior,
    count_outcomes,
    describe_outcomes,
    describe_word,
    encode_bags,
    select_features,
)

HISTORY = 3  # the target words that the joint model sees
NO_ANSWER = -1
_HELD_OUT_SHARE, _MAX_HELD_OUT_WORDS = 0.05, 8000


class ChoiceCorpus(NamedTuple):
    """All that the network learns from."""

    text: AlignedText
    source_vocab: Vocab
    target_vocab: Vocab
    order: Longs  # the source positions in the order of their translation
    choices: Ints  # each source position's outcome
    outcomes: OutcomeTuples


class ExampleBatch(NamedTuple):
    """Sentences of one length, as the network takes them."""

    source_bags: Ragged  # of their distinct words
    words: Longs  # sentences by places: a row of `source_bags`
    target_bags: Ragged  # of those words' outcomes, and then of the distinct target words
    outcome_rows: Longs  # source words by outcomes: a row of `target_bags`
    prior: Floats  # source words by outcomes
    choices: Longs  # each source word's outcome, or NO_ANSWER if the training pairs never have it
    target_bias: Floats  # for each distinct target word
    windows: Longs  # for each target word, the HISTORY before it and itself, as numbers of distinct target words
    affiliation: Longs  # for each target word, its source word
    next_word: Longs  # for each source word, the place of the one that is translated next


def split_sentences(source: Ragged) -> tuple[Longs, Longs]:
    """The sentences to train on, and those to check on. All the copies of a sentence go the same way."""
    distinct, firsts = intern_parallel_rows(source)
    share = min(_HELD_OUT_SHARE, _MAX_HELD_OUT_WORDS / len(source.values))
    is_held = np.isin(distinct, np.random.default_rng(0).permutation(len(firsts))[: max(1, int(share * len(firsts)))])
    return np.flatnonzero(~is_held), np.flatnonzero(is_held)


def list_positions(text: Ragged, sentences: Longs) -> Longs:
    """The positions of these sentences' words."""
    return concatenate_ranges(text.offsets[sentences], text.offsets[sentences + 1])


class Examples:
    """A corpus with its words and outcomes as bags of features, and the answers of each prediction task."""

    def __init__(self, corpus: ChoiceCorpus) -> None:
        self.source, self.target, self.choices = corpus.text.source, corpus.text.target, corpus.choices
        self.kept, self.held_out = split_sentences(self.source)
        positions = list_positions(self.source, self.kept)
        self.counts = count_outcomes(self.source.values[positions], self.choices[positions], len(corpus.source_vocab))

        words = list(map(describe_word, corpus.source_vocab.spellings))
        self.source_features, self.source_uses = select_features(words, self.counts.sum(axis=1))
        self.source_bags = encode_bags(words, self.source_features)

        self.outcome_rows, outcomes = describe_outcomes(corpus.outcomes, corpus.source_vocab, corpus.target_vocab)
        uses = np.bincount(self.outcome_rows.ravel(), self.counts.ravel(), len(outcomes))
        self.target_features, self.target_uses = select_features(outcomes, uses)
        target_words = list(map(describe_word, corpus.target_vocab.spellings))
        self.target_bags = encode_bags(outcomes + target_words, self.target_features)
        self.first_word_bag = len(outcomes)
        self.target_shares: Floats = (np.bincount(self.target.values) / len(self.target.values)).astype(np.float32)

        self.affiliation = _affiliate(Bitext.from_links(*corpus.text))
        self.next_word = _find_next_words(self.source, corpus.order)

    def group_sentences(self, sentences: Longs, words: int, random: np.random.Generator) -> list[Longs]:
        """The sentences in shuffled batches of about `words` words. Those of a batch have one length."""
        sentences = random.permutation(sentences)
        sentences = sentences[stable_argsort(self.source.lengths[sentences])]
        lengths, firsts = np.unique(self.source.lengths[sentences], return_index=True)
        batches = []
        for length, group in zip(lengths, np.split(sentences, firsts[1:]), strict=True):
            batches += np.array_split(group, np.clip(round(len(group) * length / words), 1, len(group)))
        return [batches[index] for index in random.permutation(len(batches))]

    def make_batch(self, sentences: Longs, leave_out: bool) -> ExampleBatch:
        """With `leave_out`, a word's own outcome is taken from its counts, as no new sentence has been counted."""
        positions = list_positions(self.source, sentences)
        words, choices = self.source.values[positions], self.choices[positions].astype(np.int64)
        distinct, which = np.unique(words, return_inverse=True)
        outcomes, rows = np.unique(self.outcome_rows[distinct], return_inverse=True)
        counts, answers = self.counts[words], (np.arange(len(words)), choices)
        counts[answers] -= leave_out & (counts[answers] > 1)
        windows, affiliation = self._get_target_windows(sentences)
        targets, places = np.unique(windows, return_inverse=True)
        # A word's share of the text, divided by its chance of being in the batch, corrects the sampled softmax.
        expected = len(windows) * np.maximum(self.target_shares[targets], 1e-9)
        return ExampleBatch(
            source_bags=self.source_bags.take(distinct),
            words=which.reshape(len(sentences), -1),
            target_bags=self.target_bags.take(np.append(outcomes, self.first_word_bag + targets)),
            outcome_rows=rows.reshape(len(distinct), -1)[which],
            prior=compute_prior(counts),
            choices=np.where(counts[answers] > 0, choices, NO_ANSWER),
            target_bias=np.log(expected / -np.expm1(-expected)),
            windows=places.reshape(windows.shape),
            affiliation=affiliation,
            next_word=self.next_word[positions],
        )

    def _get_target_windows(self, sentences: Longs) -> tuple[Array, Longs]:
        """Each target word after the HISTORY words before it; and its source word, counted within the batch."""
        positions = list_positions(self.target, sentences)
        owner = np.repeat(
            np.arange(len(sentences)), self.target.offsets[sentences + 1] - self.target.offsets[sentences]
        )
        places = positions[:, None] + np.arange(-HISTORY, 1)
        is_inside = places >= self.target.offsets[sentences][owner, None]
        length = self.source.offsets[sentences[0] + 1] - self.source.offsets[sentences[0]]
        windows = np.where(is_inside, self.target.values.take(places, mode="clip"), START)
        return windows, owner * length + self.affiliation[positions]


def _affiliate(bitext: Bitext) -> Longs:
    """For each target word, the place in its sentence of a source word: its own, or else the next linked word's."""
    source, target = bitext.source, bitext.target
    linked = np.full(len(target.values), len(source.values))
    linked[bitext.link_target] = bitext.link_source
    following = np.where(linked < len(source.values), np.arange(len(linked)), len(linked) - 1)
    linked, owner = linked[np.minimum.accumulate(following[::-1])[::-1]], target.owners()
    return np.clip(linked - source.offsets[owner], 0, source.lengths[owner] - 1)


def _find_next_words(source: Ragged, order: Longs) -> Longs:
    """For each source word, the place in its sentence of the word that is translated next. The last has its own."""
    following = np.append(order[1:], 0)
    following[source.offsets[1:] - 1] = order[source.offsets[1:] - 1]
    places = np.empty_like(order)
    places[order] = following - source.offsets[source.owners()]
    return places
