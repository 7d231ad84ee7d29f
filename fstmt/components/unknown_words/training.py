"""Learning what the guesses at unknown words need: affixes, lemmas and pairs of transliterated words."""

import unicodedata
from collections import Counter
from typing import NamedTuple

import numpy as np

from fstmt.align.monotone import PieceSettings, align_strings
from fstmt.cascade.corpus import Corpus
from fstmt.components.unknown_words.alternatives import Lemmas
from fstmt.components.unknown_words.guesser import (
    LONGEST_ENDING,
    LONGEST_WORD,
    SHORTEST_PART,
    SHORTEST_STEM,
    Lexicon,
    UnknownSettings,
)
from fstmt.core.arrays import Bools, Longs
from fstmt.core.hash_table import pair_keys
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import Vocab
from fstmt.models.bitext import Bitext
from fstmt.text.letters import split_letters

_SAMPLE = 10_000  # words
_MOST_AFFIXES = 10
_LEAST_EVIDENCE = 20  # words with an affix
_LONGEST_JOINT = 2  # letters between the parts of a compound, as in Arbeit-s-platz
_MOST_CANDIDATES = 30_000
_FEWEST_SPELLINGS = 100
_LEAST_GAIN = 0.7  # nats that a source word must tell about each letter of its target


class Spellings(NamedTuple):
    """Words, and their transliterations."""

    source: list[str]
    target: list[str]


def learn_lexicon(source: Ragged, vocab: Vocab, translatable: Bools, settings: UnknownSettings) -> Lexicon:
    """The words' counts, and the endings and joints that often lead from one known word to another."""
    counts = (np.bincount(source.values, minlength=len(vocab)) * translatable).astype(np.int32)
    known = {word.lower() for word in vocab.words}
    endings, joints = Counter[str](), Counter[str]()
    for word in filter(str.isalpha, map(str.lower, vocab.words[:: len(vocab) // _SAMPLE + 1])):
        for cut in range(SHORTEST_PART, min(len(word), LONGEST_WORD)):
            if word[:cut] in known:
                if cut >= max(SHORTEST_STEM, len(word) - LONGEST_ENDING):
                    endings[word[cut:]] += 1
                starts = range(cut, min(cut + _LONGEST_JOINT, len(word) - SHORTEST_STEM) + 1)
                joints.update(word[cut:start] for start in starts if word[start:] in known)
    return Lexicon(settings, counts, ["", *_keep_common(endings)], ["-", *_keep_common(joints)])


def _keep_common(affixes: Counter[str]) -> list[str]:
    least = max(_LEAST_EVIDENCE, affixes.total() / 100)
    return [affix for affix, count in affixes.most_common(_MOST_AFFIXES) if count >= least]


def learn_lemmas(corpus: Corpus, translatable: Bools) -> Lemmas | None:
    """The translatable forms of each source lemma, if the corpus has lemmas."""
    if corpus.factors is None or "lemma" not in corpus.factors.source:
        return None
    vocab, lemma_of = corpus.factors.source["lemma"]
    words = np.flatnonzero(translatable & (lemma_of != vocab.ids.get("_")))
    lengths = np.bincount(lemma_of[words], minlength=len(vocab))
    return Lemmas(vocab, Ragged.from_lengths(lengths, words[np.argsort(lemma_of[words], kind="stable")]))


def mine_spellings(corpus: Corpus, links: Ragged) -> Spellings:
    """Linked words of which one spells the other in another script; none if the corpus more often copies names.

    The pairs that a letter model explains worst are dropped, and it is trained again (Sajjad et al. 2011).
    """
    if _find_main_script(corpus.target_vocab) == _find_main_script(corpus.source_vocab):
        return Spellings([], [])
    linked = [pair for pair in _list_linked_words(corpus, links) if all(map(_is_word, pair))]
    across = [(source, target) for source, target in linked if _find_script(source) != _find_script(target)]
    pairs = [(source.lower(), target.lower()) for source, target in across[-_MOST_CANDIDATES:]]
    fewest = max(_FEWEST_SPELLINGS, sum(source == target for source, target in linked))
    while len(pairs) >= fewest:
        sources, targets = map(list, zip(*pairs, strict=True))
        gains = _measure_gains(sources, targets)
        if (gains < _LEAST_GAIN).mean() < 0.02:
            return Spellings(sources, targets)
        pairs = [pairs[index] for index in np.flatnonzero(gains >= min(_LEAST_GAIN, np.quantile(gains, 0.3))).tolist()]
        if len(pairs) == len(gains):  # all tie, so no round could drop any
            break
    return Spellings([], [])


def _measure_gains(sources: list[str], targets: list[str]) -> np.ndarray:
    """For each pair, the nats a letter by which a letter model predicts the target better than letter counts do."""
    letters = [*map(split_letters, sources)], [*map(split_letters, targets)]
    source, target = (Vocab.by_frequency(side).encode(side) for side in letters)
    alone = np.log(len(target.values) / np.bincount(target.values)[target.values])
    given_source = align_strings(source, target, PieceSettings(iterations=5)).costs
    return (np.add.reduceat(alone, target.offsets[:-1]) - given_source) / target.lengths


def _list_linked_words(corpus: Corpus, links: Ragged) -> list[tuple[str, str]]:
    """The distinct pairs that are linked to each other and to nothing else, commonest source word first."""
    _, _, here, there = Bitext.from_links(corpus.source, corpus.target, links)
    alone = (np.bincount(here)[here] == 1) & (np.bincount(there)[there] == 1)
    keys: Longs = np.unique(pair_keys(corpus.source.values[here[alone]], corpus.target.values[there[alone]]))
    source, target = corpus.source_vocab.spellings, corpus.target_vocab.spellings
    return [(source[key >> 32], target[key & 0xFFFFFFFF]) for key in keys.tolist()]


def _is_word(token: str) -> bool:
    return 1 < len(token) <= LONGEST_WORD and all(unicodedata.category(letter)[0] in "LM" for letter in token)


def _find_script(word: str) -> str:
    """The first word of the Unicode name of the word's first letter, such as CYRILLIC."""
    return unicodedata.name(word[0], "").partition(" ")[0]


def _find_main_script(vocab: Vocab) -> str:
    scripts = Counter(_find_script(word) for word in vocab.words[:_SAMPLE] if word[0].isalpha())
    return max(scripts, key=scripts.__getitem__, default="")
