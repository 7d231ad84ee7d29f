"""Words and outcomes as bags of features. The network embeds the features, so rare words share what others teach."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Floats, Ints
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import UNKNOWN, Vocab
from fstmt.models.tuples import Tuples
from fstmt.models.word_choice import CHOICES

_MIN_USES = 3  # a rarer feature has no embedding, so that training has examples of unknown words
_IMPOSSIBLE = -30.0  # the log prior of an outcome that a word does not have


class OutcomeTuples(NamedTuple):
    """What the outcomes of word choice stand for."""

    tuples: Tuples
    choices: Ragged  # for each tuple, its source words' outcomes


def describe_word(word: str) -> list[str]:
    """A word's features: itself, its stem, its endings, and whether it has a capital."""
    lower = word.lower()
    affixes = [f"<{lower[:4]}", f">{lower[-1:]}", f">{lower[-2:]}", f">{lower[-4:]}"] if len(word) > 1 else []
    return [f"={lower}", *affixes, *(["capital"] if word[:1].isupper() else [])]


def describe_outcomes(
    outcomes: OutcomeTuples, source_vocab: Vocab, target_vocab: Vocab
) -> tuple[Ints, list[list[str]]]:
    """A table of words by outcomes, whose entries index a list of the outcomes' features.

    Entry 0 is for an outcome that does not exist, and entry 1 for "any other tuple".
    """
    (source, target), choices = outcomes
    sources, targets = source_vocab.decode(source), target_vocab.decode(target)
    rows, descriptions = np.zeros((len(source_vocab), CHOICES), np.int32), [[], ["other"]]
    owners = source.owners()
    is_other = choices.values == CHOICES - 1
    rows[source.values[is_other], -1] = 1
    places = np.flatnonzero(~is_other)
    rows[source.values[places], choices.values[places]] = len(descriptions) + np.arange(len(places))
    for owner, place in zip(owners[places].tolist(), (places - source.offsets[owners[places]]).tolist(), strict=True):
        descriptions.append(_describe_tuple(sources[owner], targets[owner], place))
    return rows, descriptions


def _describe_tuple(source: list[str], target: list[str], place: int) -> list[str]:
    """The features of a tuple, as the outcome of the word at `place` in its source side."""
    features = [f"shape {min(len(source), 3)} {min(len(target), 4)}", f"tuple {place} {source} {target}"]
    features += [f"{'before' if at < place else 'after'} {word}" for at, word in enumerate(source) if at != place]
    if len(target) > 1:
        features += [f"first {target[0]}", f"last {target[-1]}"]
    return features + list(chain.from_iterable(map(describe_word, target)))


def select_features(descriptions: Iterable[list[str]], uses: Array) -> tuple[Vocab, Array]:
    """The features that are common enough to learn, and their uses, if description i is used `uses[i]` times."""
    counts = Counter[str]()
    for description, count in zip(descriptions, uses.tolist(), strict=True):
        for feature in description:
            counts[feature] += count
    features = Vocab(feature for feature, count in counts.most_common() if count >= _MIN_USES)
    return features, np.array([counts[feature] for feature in features.spellings], np.float32)


def encode_bags(descriptions: Sequence[list[str]], features: Vocab) -> Ragged:
    """The descriptions as rows of ids, without the features that have no embedding."""
    bags = features.encode(descriptions)
    return bags.filtered(bags.values != UNKNOWN)


def count_outcomes(words: Ints, choices: Ints, vocab_size: int) -> Floats:
    """How often each word has each outcome."""
    counts = np.bincount(words.astype(np.int64) * CHOICES + choices, minlength=vocab_size * CHOICES)
    return counts.reshape(-1, CHOICES).astype(np.float32)


def compute_prior(counts: Floats) -> Floats:
    """The discounted log counts, to which the network's scores are added."""
    return np.where(counts > 0, np.log(np.maximum(counts - 0.5, 0.5)), _IMPOSSIBLE).astype(np.float32)
