"""Finding required and forbidden phrases in printed text: as whole words, in any case, however marks are spaced."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from fstmt.grammar.patterns import CharacterAcceptor, Complement, RegularExpression
from fstmt.text.verbatim import is_spaced_letter

_APOSTROPHES = "'’"


def _is_in_word(character: str) -> bool:
    """Whether a character belongs to words that white space sets apart. `re` would count 文, and no vowel sign."""
    return character == "_" or bool(is_spaced_letter(character))


def _is_whole(text: str, start: int, end: int) -> bool:
    """Whether neither end of a span is inside a word."""
    goes_back = _is_in_word(text[start - 1 : start]) and _is_in_word(text[start])
    return not (goes_back or (_is_in_word(text[end : end + 1]) and _is_in_word(text[end - 1])))


def _write_character(character: str) -> str:
    if len(capitals := character.upper()) > 1:  # as for ß
        return f"(?:{character}|(?-i:{capitals}))"
    return f"[{_APOSTROPHES}]" if character in _APOSTROPHES else re.escape(character)


def write_pattern(phrase: str) -> str:
    """A regular expression for a phrase. Only a space between two words' letters matters."""
    pattern = ""
    for character, following in pairwise(" ".join(phrase.split()) + " "):
        if character == " ":
            pattern += "" if pattern.endswith(r"\s*") else r"\s+" if _is_in_word(following) else r"\s*"
        else:
            is_within_words = _is_in_word(character) and (following == " " or _is_in_word(following))
            pattern += _write_character(character) + r"\s*" * (not is_within_words)
    return pattern.removesuffix(r"\s*")


@lru_cache(1024)
def _compile_phrases(phrases: tuple[str, ...]) -> list[re.Pattern[str]]:
    return [re.compile(write_pattern(phrase), re.IGNORECASE) for phrase in phrases]


def find_phrase(phrases: tuple[str, ...], text: str) -> re.Match[str] | None:
    """An occurrence of one of the phrases."""
    for pattern in _compile_phrases(phrases):
        start = 0
        while match := pattern.search(text, start):
            if _is_whole(text, *match.span()):
                return match
            start = match.start() + 1
    return None


@lru_cache(64)
def build_phrase_acceptor(phrases: tuple[str, ...]) -> CharacterAcceptor:
    """An acceptor of the texts that hold any of the phrases."""
    patterns = (r"\b" * _is_in_word(each[0]) + write_pattern(each) + r"\b" * _is_in_word(each[-1]) for each in phrases)
    return RegularExpression(f"(?is).*(?:{'|'.join(patterns)}).*", 10**7, _is_in_word)


@lru_cache(64)
def build_phrase_filter(phrases: tuple[str, ...]) -> CharacterAcceptor:
    """An acceptor of the texts that hold none of the phrases."""
    return Complement(build_phrase_acceptor(phrases))


def retype_phrases(text: str, phrases: Sequence[str]) -> tuple[str, list[str]]:
    """The text with each phrase spaced as it was typed and with its capitals; and the phrases that the text lacks."""
    missing = []
    for phrase in phrases:
        if (start := text.find(phrase)) >= 0 and _is_whole(text, start, start + len(phrase)):
            continue
        # Compiling a pattern takes longer than translating a sentence.
        is_hopeless = phrase.isalnum() and phrase.casefold() not in text.casefold()
        if is_hopeless or not (match := find_phrase((phrase,), text)):
            missing.append(phrase)
        else:
            text = text[: match.start()] + _keep_capitals(phrase, match[0]) + text[match.end() :]
    return text, missing


def _keep_capitals(phrase: str, printed: str) -> str:
    """The phrase, with the further capitals that it has been printed with."""
    if len(letters := "".join(printed.split())) != len(phrase.replace(" ", "")):
        return printed  # in capitals, as SS for ß
    own = iter(letters)
    return "".join(letter if typed != " " and (letter := next(own)).isupper() else typed for typed in phrase)
