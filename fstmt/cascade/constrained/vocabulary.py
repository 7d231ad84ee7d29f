"""A closed vocabulary, in one model's tokens."""

import unicodedata
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import lru_cache

import numpy as np

from fstmt.cascade.model import Model
from fstmt.core.arrays import Bools
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import FIRST_WORD
from fstmt.grammar.patterns import WordListAcceptor
from fstmt.text.memo import memoise
from fstmt.text.processor import TextProcessor
from fstmt.text.tokens import WORD_KINDS, classify_token


def writes_parts_of_words(text: TextProcessor) -> bool:
    """Whether a model's target tokens are letters or morphs, so that words can be told only once they are printed."""
    return bool(text.target_morphs or (text.letters and text.letters.symbols is None))


class ClosedVocabulary:
    """The words that a line may have, in any case. Numbers, marks and placeholders are always allowed."""

    def __init__(self, model: Model, entries: Collection[str]) -> None:
        text = model.text
        self._split = text.target.split if text.target else str.split
        entries = [fold_token(unicodedata.normalize("NFC", entry)) for entry in entries]
        is_unspaced = bool(text.target and text.target.tokenizer.by_character)
        self.acceptor: WordListAcceptor | None = None  # for a model whose tokens are no words
        if is_unspaced or writes_parts_of_words(text):
            self.acceptor = WordListAcceptor({word for entry in entries for word in entry.split()}, is_unspaced)
            return
        self._words = {word for entry in entries for word in self._split(entry)}
        self._allows_chunk = memoise(self._judge_chunk)
        self._known = np.append(np.ones(FIRST_WORD, np.bool_), self.judge_tokens(model.target_vocab.words))
        # For each source word, whether any tuple that has it writes only allowed words.
        source, target = model.tuples
        is_allowed = np.bincount(target.owners(), ~self._known[target.values], target.size) == 0
        self.is_translatable = np.bincount(source.take(is_allowed).values, minlength=len(model.source_vocab)) > 0
        self.is_translatable[:FIRST_WORD] = True

    def allows(self, line: str) -> bool:
        if self.acceptor:
            return self.acceptor.accepts(line)
        return all(map(self._allows_chunk, line.split()))

    def _judge_chunk(self, chunk: str) -> bool:
        return all(map(self._allows_token, self._split(fold_token(chunk))))

    def judge_words(self, new_words: Sequence[str]) -> Bools:
        """For each id of the model's words and then the new ones, whether it is allowed."""
        return np.append(self._known, self.judge_tokens(new_words))

    def judge_tokens(self, tokens: Iterable[str]) -> Bools:
        return np.array([self._allows_token(fold_token(token)) for token in tokens], np.bool_)

    def _allows_token(self, token: str) -> bool:
        is_word = classify_token(token) in WORD_KINDS and _has_letter(token)
        return not is_word or token in self._words or token.strip("'") in self._words


def hide_fixed_text(words: Ragged, is_locked: Bools, spellings: Sequence[str]) -> tuple[Ragged, list[str]]:
    """The rows of words with a number, which any vocabulary allows, for each placeholder and each locked word."""
    used = np.unique(words.values).tolist()
    codes = [
        word for word in used if classify_token(spellings[word]) not in WORD_KINDS and _has_letter(spellings[word])
    ]
    is_fixed = is_locked[words.owners()] | np.isin(words.values, codes)
    return words._replace(values=np.where(is_fixed, np.int32(len(spellings)), words.values)), [*spellings, "0"]


def _has_letter(token: str) -> bool:
    return any(map(str.isalpha, token))


def fold_token(text: str) -> str:
    """The text in lower case and with straight apostrophes."""
    return text.lower().replace("’", "'")


def get_vocabulary(model: Model, entries: Collection[str]) -> ClosedVocabulary:
    """The vocabulary with these entries, which must be hashable. The last few are kept."""
    return model.derive(_make_cache)(entries)


def _make_cache(model: Model) -> Callable[..., ClosedVocabulary]:
    return lru_cache(8)(lambda entries: ClosedVocabulary(model, entries))
