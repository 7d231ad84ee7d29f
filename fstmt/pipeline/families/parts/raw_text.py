"""Raw text for a model that has no corpus: its case and its tokens are judged from the words of its parts."""

from collections.abc import Iterable, Sequence

import numpy as np

from fstmt.core.vocab import FIRST_WORD, Vocab
from fstmt.formats.phrase_table import PhraseTable, unescape_moses
from fstmt.pipeline.families.parts.tables import respell_phrases, take_pairs
from fstmt.text.apostrophes import straighten
from fstmt.text.casing import Casing
from fstmt.text.language import Language
from fstmt.text.letter_case import LetterCase
from fstmt.text.spacing import Spacing
from fstmt.text.tokens import ENCLITIC, PROCLITIC, UNSPACED, Tokenizer, classify_token


def unescape_table(pairs: PhraseTable) -> PhraseTable:
    """The table without Moses's escapes, such as &apos;, which raw text never has."""
    source, source_vocab = respell_phrases(pairs.source, pairs.source_vocab, lambda word: [unescape_moses(word)])
    target, target_vocab = respell_phrases(pairs.target, pairs.target_vocab, lambda word: [unescape_moses(word)])
    return PhraseTable(source_vocab, target_vocab, source, target, pairs.costs)


def unescape_vocab(vocab: Vocab) -> Vocab:
    """A language model's words without those escapes. Ids stay, so a word that it has in both forms keeps both."""
    plain = Vocab()
    for word in vocab.words:
        plain.add(word if (new := unescape_moses(word)) in vocab or new in plain else new)
    return plain


def infer_language(words: Sequence[str], more_words: Iterable[str] = (), is_source: bool = False) -> Language:
    """How a language with these words is written. `more_words` count only where `words` lack them in any case."""
    taken = set(map(str.lower, words))
    words = [*words, *(word for word in more_words if word.lower() not in taken)]
    clitics = {word.lower() for word in map(straighten, words) if classify_token(word) in (PROCLITIC, ENCLITIC)}
    tokenizer = Tokenizer(sorted(clitics), by_character=is_source, revision=2)
    spacing = Spacing({f"{UNSPACED} {UNSPACED}": True})
    abbreviations = sorted({word[:-1].lower() for word in words if word[-1] == "." and word[0].isalpha()})
    tokens = (straighten(token) for word in words for token in tokenizer.split(word)) if is_source else words
    forms = sorted(dict.fromkeys(tokens), key=lambda form: (not form.islower(), form.isupper()))
    return Language(tokenizer, Casing(forms, abbreviations, 1.0, LetterCase.learn(forms), revision=2), spacing, False)


def tokenise_sources(pairs: PhraseTable, language: Language) -> PhraseTable:
    """The table with its source phrases as the input will have them.

    The input's first word may lose its capital, so a phrase such as `New York` is also listed as `new York`.
    """
    source, vocab = respell_phrases(pairs.source, pairs.source_vocab, language.split)
    pairs = take_pairs(pairs._replace(source=source, source_vocab=vocab), source.lengths > 0)
    as_first = np.array([*range(FIRST_WORD), *map(vocab.add, map(language.casing.truecase_initial, vocab.words))])
    first_words, size = pairs.source.values[pairs.source.offsets[:-1]], pairs.source.size
    recased = np.flatnonzero((as_first[first_words] != first_words) & (pairs.source.lengths > 1))
    pairs = take_pairs(pairs, np.append(np.arange(size), recased))
    pairs.source.values[pairs.source.offsets[size:-1]] = as_first[first_words[recased]]
    return pairs
