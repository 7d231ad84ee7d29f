"""Finding required and forbidden phrases in printed text: as whole words, in any case, however marks are spaced."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from fstmt.grammar.patterns import CharacterAcceptor, Complement, RegularExpression
from fstmt.text.tokens import UNSPACED, classify_token

_APOSTROPHES = "'’"


def _is_spaced_letter(character: str) -> bool:
    """Whether a character belongs to words that white space sets apart."""
    return character.isalnum() and classify_token(character) != UNSPACED


def _write_pattern(phrase: str) -> str:
    pattern = r"\b" * _is_spaced_letter(phrase[0])
    for character, following in pairwise(phrase + " "):
        if character != " ":
            pattern += f"[{_APOSTROPHES}]" if character in _APOSTROPHES else re.escape(character)
        if character == " ":
            pattern += "" if pattern.endswith(r"\s*") else r"\s+" if _is_spaced_letter(following) else r"\s*"
        elif not (_is_spaced_letter(character) and (following == " " or _is_spaced_letter(following))):
            pattern += r"\s*"
    return pattern.removesuffix(r"\s*") + r"\b" * _is_spaced_letter(phrase[-1])


@lru_cache(1024)
def compile_phrases(phrases: tuple[str, ...]) -> re.Pattern[str]:
    """A pattern that finds any of the phrases."""
    return re.compile("|".join(map(_write_pattern, phrases)), re.IGNORECASE)


@lru_cache(64)
def build_phrase_acceptor(phrases: tuple[str, ...]) -> CharacterAcceptor:
    """An acceptor of the texts that hold any of the phrases."""
    return RegularExpression(f"(?is).*(?:{compile_phrases(phrases).pattern}).*", max_positions=10**7)


@lru_cache(64)
def build_phrase_filter(phrases: tuple[str, ...]) -> CharacterAcceptor:
    """An acceptor of the texts that hold none of the phrases."""
    return Complement(build_phrase_acceptor(phrases))


def retype_phrases(text: str, phrases: Sequence[str]) -> tuple[str, list[str]]:
    """The text with each phrase spaced as it was typed and with its capitals; and the phrases that the text lacks."""
    missing = []
    for phrase in phrases:
        head, found, tail = text.partition(phrase)
        if found and not head[-1:].isalnum() and not tail[:1].isalnum():
            continue
        # Compiling a pattern takes longer than translating a sentence.
        is_hopeless = phrase.isalnum() and phrase.casefold() not in text.casefold()
        if is_hopeless or not (match := compile_phrases((phrase,)).search(text)):
            missing.append(phrase)
        else:
            text = text[: match.start()] + _keep_capitals(phrase, match[0]) + text[match.end() :]
    return text, missing


def _keep_capitals(phrase: str, printed: str) -> str:
    """The phrase, with the further capitals that it has been printed with."""
    own = iter("".join(printed.split()))
    letters = (character if character == " " else (next(own), character) for character in phrase)
    return "".join(each if isinstance(each, str) else each[0] if each[0].isupper() else each[1] for each in letters)
