"""Cutting raw text into tokens. What differs between languages is learned from the corpus."""

import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from operator import iadd

import regex

from fstmt.text.memo import memoised

OPENING_QUOTE = "‘"

# A token's kind is one of these or, for punctuation, symbols and placeholders, the token itself.
WORD, NUMBER, UNSPACED, PROCLITIC, ENCLITIC, ADDRESS = "a", "0", "字", "a'", "'a", "a@a"
CASED_KINDS = frozenset([WORD, PROCLITIC, ENCLITIC])
WORD_KINDS = CASED_KINDS | {NUMBER, UNSPACED, ADDRESS}

_UNSPACED = r"[[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=Complex_Context}ー]&&[\p{L}\p{M}\p{N}]]"
_LETTER = rf"[[\p{{L}}\p{{N}}_]--{_UNSPACED}]"
_LETTERS = rf"(?:{_LETTER}[\p{{M}}\u200c\u200d]*+)++"
_URL_PART = rf"[[^<>()\"“”«»]--{_UNSPACED}--[\u3000-\u303f\uff00-\uffef]]"
# The bounds are those of real schemes and mailboxes; they keep the search linear.
_ADDRESS = rf"""
    (?i: [a-z][a-z+]{{1,15}}:// | www\. | mailto: )
    (?: {_URL_PART} | \( [^()]*+ \) | (?<=[/=_%-]) {_UNSPACED}++ )+ (?<! [.,;:!?'’\]] )
  | {_LETTER} [{_LETTER}.+%-]{{0,63}}+ @ {_LETTERS} (?: [.-]++ {_LETTERS} )++
"""
_PLACEHOLDER = r"""
    \$?\{\{?[\w.:,!$#-]*+\}\}? | %(?:\(\w++\)|\d++\$)?[-+0]?\d*+(?:\.\d++)?l{0,2}[sdifux@](?![a-z]) | (?<!\w)%\d++
  | </?[A-Za-z][\w:-]*+/?> | &\#?\w++; | (?<!\w)[$@\#][A-Za-z_]\w*+ | \\[nrt]
"""
_WORD = rf"{_LETTERS} (?: (?: [-‐‑.'’·] | (?<=\d)[,:/](?=\d) ) {_LETTERS} )*+ (?: (?: \+\+ | \# ) (?!\w) )?"
_SYMBOL = r"(?P<mark> [-.!?*+=#|/~^] ) (?P=mark)++ (?!\p{M}) | \X"
# Most chunks are a word with at most a mark on each side, which is far quicker to tell than the full rule.
_SIMPLE_CHUNK = re.compile(r"([(\"]?)([A-Za-zÀ-ÖØ-öø-ſ]+)([,.;:!?)\"]?)").fullmatch
_INVISIBLE = regex.compile(r"[\p{Cc}\xad\u200b\u2060\ufeff]")
_SCRIPT_SAMPLE = 1_000_000  # characters
_SPACED_SHARE = 0.2  # with more spaces than this between such characters, someone has marked the words already


@lru_cache
def _pattern(text: str) -> regex.Pattern[str]:
    return regex.compile(text, regex.VERBOSE | regex.VERSION1)


@memoised
def kind_of(token: str) -> str:
    if token.isascii() and token.isalpha():
        return WORD
    if _pattern(_UNSPACED).match(token):
        return UNSPACED
    if token[:1].isalnum():
        if _pattern(_ADDRESS).match(token):
            return ADDRESS
        return PROCLITIC if token[-1] == "'" else NUMBER if token[0].isdigit() and token[-1].isdigit() else WORD
    return ENCLITIC if token[:1] == "'" and token[1:2].isalpha() else token


def straight(text: str) -> str:
    return text.replace("’", "'")


def straightened(tokens: list[str]) -> list[str]:
    """The tokens with straight apostrophes. A ’ that closes a quotation is no apostrophe."""
    quoting = OPENING_QUOTE in tokens
    return [token if quoting and token == "’" else straight(token) for token in tokens]


@dataclass(frozen=True)
class Tokenizer:
    clitics: list[str]  # such as l' or 's, which are split from their words
    by_character: bool  # whether scripts without spaces are cut into characters

    @staticmethod
    def learn(lines: Iterable[str], chunks: Iterable[str]) -> "Tokenizer":
        """`chunks` are the distinct strings between the lines' spaces."""
        text = _beginning(lines)
        joined = len(_pattern(f"{_UNSPACED}{_UNSPACED}").findall(text, overlapped=True))
        spaced = len(_pattern(rf"{_UNSPACED}\ {_UNSPACED}").findall(text, overlapped=True))
        return Tokenizer(_learn_clitics(chunks), spaced < _SPACED_SHARE * (joined + spaced))

    def split(self, line: str) -> list[str]:
        return reduce(iadd, map(self.split_chunk, line.split()), [])

    def attachments(self, line: str) -> list[bool]:
        """For each token, whether it follows the one before without a space."""
        return reduce(iadd, map(self._attachments_in, line.split()), [])

    @cached_property
    def _attachments_in(self) -> Callable[[str], tuple[bool, ...]]:
        return memoised(lambda chunk: tuple(index > 0 for index in range(len(self.split_chunk(chunk)))))

    @cached_property
    def split_chunk(self) -> Callable[[str], tuple[str, ...]]:
        clitics = frozenset(self.clitics)
        unspaced = rf"(?={_UNSPACED})\X" if self.by_character else f"{_UNSPACED}++"
        token = "|".join([_ADDRESS, _PLACEHOLDER, _WORD, unspaced, _SYMBOL])

        @memoised
        def split(chunk: str) -> tuple[str, ...]:
            if simple := _SIMPLE_CHUNK(chunk):
                return tuple(map(sys.intern, filter(None, simple.groups())))
            if _plain(chunk) in clitics:
                return (sys.intern(chunk),)
            tokens = [match[0] for match in _pattern(token).finditer(_cleaned(chunk))]
            return tuple(sys.intern(part) for token in tokens for part in _without_clitics(token, clitics))

        return split


def _beginning(lines: Iterable[str]) -> str:
    taken, length = [], 0
    for line in lines:
        taken.append(line)
        length += len(line) + 1
        if length > _SCRIPT_SAMPLE:
            break
    return "\n".join(taken)[:_SCRIPT_SAMPLE]


def _cleaned(chunk: str) -> str:
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", chunk))


def _plain(text: str) -> str:
    return straight(text.lower())


def _without_clitics(token: str, clitics: frozenset[str]) -> list[str]:
    word = straight(token)
    if "'" in word and kind_of(word) == WORD:
        for cut in (word.index("'") + 1, word.rindex("'")):
            if _plain(token[:cut]) in clitics or _plain(token[cut:]) in clitics:
                return [token[:cut], token[cut:]]
    return [token]


def _learn_clitics(chunks: Iterable[str]) -> list[str]:
    """Clitics are on the side of the apostrophe that has fewer different words, and each leans on several hosts."""
    plain = {_plain(_cleaned(chunk)) for chunk in chunks if "'" in chunk or "’" in chunk}
    around = _pattern(r"(?<!\w)(\w++)'(\p{L}\w*+)")
    pairs = {pair for chunk in plain for pair in around.findall(chunk)}
    before, after = Counter(f"{left}'" for left, _ in pairs), Counter(f"'{right}" for _, right in pairs)
    return sorted(clitic for clitic, hosts in min(before, after, key=len).items() if hosts > 1)
