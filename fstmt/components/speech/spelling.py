"""Writing a recogniser's words as a model's source tokens."""

from collections.abc import Callable
from functools import cached_property, lru_cache

import numpy as np
import regex

from fstmt.core.arrays import Bools
from fstmt.core.vocab import FIRST_WORD, Vocab
from fstmt.text.memo import CACHED_WORDS
from fstmt.text.processor import TextProcessor

_MARKS = '.,;:!?…"“”„«»¿¡()。，、？！؟،।'
_SPELT_LETTER = regex.compile(r"(?<=^\p{Ll})\.(?=$|')")  # dictionaries write the name of a letter as `b.`
# The ways in which tokenisers cut a word: don 't, do n't, l' eau, don ' t; and well - known, well known.
_CUTS = ("(?=')", "(?=n't$)", "(?<=')", "(')", "(-)", "[-_]")


def is_mark(token: str) -> bool:
    """Whether the token is a punctuation mark."""
    return not token.strip(_MARKS) or token == "&quot;"


def flag_words(vocab: Vocab, test: Callable[[str], bool]) -> Bools:
    """For each id, whether its word passes the test. The reserved ids do not."""
    return np.array([False] * FIRST_WORD + list(map(test, vocab.words)), np.bool_)


def find_comma(vocab: Vocab) -> str:
    """The vocabulary's commonest kind of comma, or "" if it has none."""
    return min((mark for mark in ",，、،" if mark in vocab), key=vocab.ids.__getitem__, default="")


class SpokenWordSpeller:
    """Writes a recogniser's words as the model's source tokens."""

    def __init__(self, text: TextProcessor, vocab: Vocab, fillers: tuple[str, ...]) -> None:
        self.text, self.vocab, self.fillers = text, vocab, fillers
        self.spell: Callable[[str], list[str]] = lru_cache(CACHED_WORDS)(self._spell)

    def _spell(self, word: str) -> list[str]:
        """The tokens for one word. Marks and fillers that the model does not know are dropped."""
        if "." in word and word not in self.vocab:
            word = _SPELT_LETTER.sub("", word)
        parts = self._tokenise_like_corpus(word) if self.text.settings.tokenized else [word]
        tokens = (token for part in parts for token in self.text.spoken_tokens(part))
        return [each for each in tokens if each in self.vocab or not (is_mark(each) or each.lower() in self.fillers)]

    def _tokenise_like_corpus(self, word: str) -> list[str]:
        """The word cut and cased as the corpus would have it, which only the vocabulary shows."""
        if word in self.vocab:
            return [word]
        if form := self._forms.get(_simplify_spelling(word)):
            return [form]
        core = word.strip(_MARKS)
        if core and core != word:
            before, _, after = word.partition(core)
            return [token for part in (*before, core, *after) for token in self._tokenise_like_corpus(part)]
        if _simplify_spelling(word).isalnum():
            return [word]
        for cut in _CUTS:
            parts = list(filter(None, regex.split(cut, _simplify_spelling(word), flags=regex.VERSION1)))
            if parts and all(part in self._forms for part in parts):
                return [self._forms[part] for part in parts]
        stem, apostrophe, clitic = word.rpartition("'")
        form = self._forms.get(apostrophe + clitic.lower()) if stem else None
        return [stem, form] if form else [word]

    @cached_property
    def _forms(self) -> dict[str, str]:
        """The commonest token for each plain spelling."""
        tokens = self.vocab.words[::-1]
        return dict(zip(_simplify_spelling("\n".join(tokens)).split("\n"), tokens, strict=False))


def _simplify_spelling(text: str) -> str:
    """The text in lower case, with plain apostrophes and without the Moses tokeniser's escapes."""
    return text.replace("&apos;", "'").replace("’", "'").replace("&quot;", '"').replace("@-@", "-").lower()
