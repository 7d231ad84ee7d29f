"""Tokenising raw text. What differs between languages is learned from the corpus.

A chunk is a string between white space. It is tokenised without its context, so the result can be cached.
"""

import re
import sys
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from itertools import accumulate, pairwise
from operator import iadd

import regex

from fstmt.text.apostrophes import (
    GLOTTAL_STOP,
    ApostropheLetter,
    find_apostrophe,
    fold_medial_apostrophes,
    join_detached_apostrophes,
    learn_clitics,
    straighten,
)
from fstmt.text.memo import memoise

ZERO_WIDTH_SPACE = "\u200b"

# A token's kind is one of these or, for punctuation, symbols and placeholders, the token itself.
WORD, NUMBER, UNSPACED, PROCLITIC, ENCLITIC, ADDRESS = "a", "0", "字", "a'", "'a", "a@a"
CASED_KINDS = frozenset([WORD, PROCLITIC, ENCLITIC])
WORD_KINDS = CASED_KINDS | {NUMBER, UNSPACED, ADDRESS}

_UNSPACED = r"[[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=Complex_Context}ー]&&[\p{L}\p{M}\p{N}]]"
_LETTER = rf"[[\p{{L}}\p{{N}}_]--{_UNSPACED}]"
_LETTERS = rf"(?:{_LETTER}[\p{{M}}\u200c\u200d]*+)++"
_URL_PART = rf"[[^\s<>()\"“”«»]--{_UNSPACED}--[\u3000-\u303f\uff00-\uffef]]"
# The bounds are those of real schemes and mailboxes; they keep the search linear.
ADDRESS_PATTERN = rf"""
    (?i: [a-z][a-z+]{{1,15}}:// | www\. | mailto: )
    (?: {_URL_PART} | \( [^()\s]*+ \) | (?<=[/=_%-]) {_UNSPACED}++ )+ (?<! [.,;:!?'’\]] )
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
_SUSPENDED_HYPHEN = regex.compile(r"(\p{L}[\p{L}\p{M}]++-)(,?)").fullmatch  # as in "pre- and post-war"
_INVISIBLE = r"\p{Cc}\xad\u2060\ufeff"
_CHUNK_AFTER_SPACE = re.compile(r"(\s*)(\S+)")
SPECIAL_SPACES = frozenset("\xa0\u2007\u2009\u202f")  # no-break and thin spaces, which are typed on purpose
_ZERO_WIDTH_SHARE = 0.2  # of lines; with more, zero-width spaces are how the corpus marks its words
_SCRIPT_SAMPLE = 1_000_000  # characters
_SPACED_SHARE = 0.2  # with more spaces than this between such characters, someone has marked the words already


@lru_cache
def _pattern(text: str) -> regex.Pattern[str]:
    """Compile a pattern when it is first needed, which keeps start-up short."""
    return regex.compile(text, regex.VERBOSE | regex.VERSION1)


@memoise
def classify_token(token: str) -> str:
    """Find the token's kind: one of `WORD_KINDS`, or else the token itself."""
    if token.isascii() and token.isalpha():
        return WORD
    if _pattern(_UNSPACED).match(token):
        return UNSPACED
    if token[:1].isalnum():
        if _pattern(ADDRESS_PATTERN).match(token):
            return ADDRESS
        return PROCLITIC if token[-1] == "'" else NUMBER if token[0].isdigit() and token[-1].isdigit() else WORD
    return ENCLITIC if token[:1] == "'" and token[1:2].isalpha() else token


@dataclass(frozen=True)
class Tokenizer:
    """Splits lines into tokens. A line's tokens hold all its visible characters, in order, and no white space."""

    clitics: list[str]  # such as l' or 's, which are split from their words
    by_character: bool  # whether scripts without spaces are cut into characters
    apostrophe_letter: ApostropheLetter | None = None
    keeps_zero_width_spaces: bool = False  # as tokens, for the model to write
    revision: int = 1  # 2 drops direction marks, reads ‘ ` ´ ʼ in a word as ', and keeps suspended hyphens

    @staticmethod
    def learn(lines: Sequence[str], chunks: Mapping[str, int], detached: bool, is_target: bool) -> "Tokenizer":
        """`chunks` counts the lines' chunks. `detached` says that apostrophes have had to be joined to their words."""
        text = _sample_text(lines)
        joined = len(_pattern(f"{_UNSPACED}{_UNSPACED}").findall(text, overlapped=True))
        spaced = len(_pattern(rf"{_UNSPACED}\ {_UNSPACED}").findall(text, overlapped=True))
        with_zero_width = sum(ZERO_WIDTH_SPACE in line[1:-1] for line in text.split("\n"))
        keeps_zero_width = is_target and with_zero_width > _ZERO_WIDTH_SHARE * (text.count("\n") + 1)
        letter = ApostropheLetter.learn(chunks, detached)
        marked = {_fold_clitic(fold_medial_apostrophes(_clean(chunk))) for chunk in filter(find_apostrophe, chunks)}
        clitics = learn_clitics(marked, map(_fold_clitic, chunks) if letter else None)
        return Tokenizer(clitics, spaced < _SPACED_SHARE * (joined + spaced), letter, keeps_zero_width, revision=2)

    @cached_property
    def joins_apostrophes(self) -> bool:
        return self.apostrophe_letter is not None and self.apostrophe_letter.detached

    def split(self, line: str) -> list[str]:
        """Tokenise a line, keeping its case."""
        line = join_detached_apostrophes(line) if self.joins_apostrophes else line
        return reduce(iadd, map(self.split_chunk, line.split()), [])

    def split_as_typed(self, line: str) -> list[str]:
        """Tokenise as `split` does, but keep each apostrophe as the character that was typed."""
        typed = list[str]()
        for _, chunk in self._find_chunks(line):
            text, ends = self._clean(chunk), accumulate(map(len, self.split_chunk(chunk)), initial=0)
            typed += (text[start:end] for start, end in pairwise(ends))
        return typed

    def find_gaps(self, line: str) -> list[str]:
        """Find what comes before each token: nothing, a no-break or thin space, or " " for other white space."""
        if line.isascii() and not self.joins_apostrophes:
            return reduce(iadd, map(self._find_gaps_in_chunk, line.split()), [])
        gaps = list[str]()
        for space, chunk in self._find_chunks(line):
            within = self._find_gaps_in_chunk(chunk)
            gaps += (space, *within[1:]) if within and space in SPECIAL_SPACES else within
        return gaps

    @cached_property
    def _find_gaps_in_chunk(self) -> Callable[[str], tuple[str, ...]]:
        return memoise(lambda chunk: tuple("" if index else " " for index in range(len(self.split_chunk(chunk)))))

    @cached_property
    def split_chunk(self) -> Callable[[str], tuple[str, ...]]:
        """A cached function from a chunk to its tokens."""
        return memoise(lambda chunk: tuple(map(sys.intern, self._split_chunk(chunk))))

    def _find_chunks(self, line: str) -> list[tuple[str, str]]:
        """Find each chunk, and the white space before it."""
        line = join_detached_apostrophes(line) if self.joins_apostrophes else line
        return _CHUNK_AFTER_SPACE.findall(line.rstrip())

    def _split_chunk(self, chunk: str) -> Iterable[str]:
        if simple := _SIMPLE_CHUNK(chunk):
            return filter(None, simple.groups())
        if _fold_clitic(chunk) in self._clitics:
            return [chunk]
        chunk, letter = self._clean(chunk), self.apostrophe_letter
        if self.revision > 1:
            if suspended := _SUSPENDED_HYPHEN(chunk):
                if classify_token(chunk) == WORD and not _pattern(_UNSPACED).search(chunk):
                    return filter(None, suspended.groups())
            elif find_apostrophe(chunk):
                chunk = fold_medial_apostrophes(letter.fold_edges(chunk) if letter else chunk)
        tokens = [part for match in self._token.finditer(chunk) for part in self._split_clitic(match[0])]
        if letter:
            return [token.replace("'", GLOTTAL_STOP) if classify_token(token) == WORD else token for token in tokens]
        return tokens

    def _split_clitic(self, token: str) -> list[str]:
        word = straighten(token)
        if "'" in word and classify_token(word) == WORD:
            for cut in (word.index("'") + 1, word.rindex("'")):
                if _fold_clitic(token[:cut]) in self._clitics or _fold_clitic(token[cut:]) in self._clitics:
                    return [token[:cut], token[cut:]]
        return [token]

    def _clean(self, chunk: str) -> str:
        return _clean(chunk, self.revision > 1, not self.keeps_zero_width_spaces)

    @cached_property
    def _clitics(self) -> frozenset[str]:
        return frozenset(self.clitics)

    @cached_property
    def _token(self) -> regex.Pattern[str]:
        unspaced = rf"(?={_UNSPACED})\X" if self.by_character else f"{_UNSPACED}++"
        return _pattern("|".join([ADDRESS_PATTERN, _PLACEHOLDER, _WORD, unspaced, _SYMBOL]))


def _sample_text(lines: Iterable[str]) -> str:
    """Join the first lines, up to `_SCRIPT_SAMPLE` characters."""
    taken, length = [], 0
    for line in lines:
        taken.append(line)
        length += len(line) + 1
        if length > _SCRIPT_SAMPLE:
            break
    return "\n".join(taken)[:_SCRIPT_SAMPLE]


def _clean(chunk: str, direction_marks: bool = True, zero_width_spaces: bool = True) -> str:
    """Remove invisible characters, with or without these two kinds, and normalise to NFC."""
    if not chunk.isprintable():
        invisible = _INVISIBLE + r"\p{Bidi_Control}" * direction_marks + r"\u200b" * zero_width_spaces
        chunk = _pattern(f"[{invisible}]").sub("", chunk)
    return unicodedata.normalize("NFC", chunk)


def _fold_clitic(text: str) -> str:
    return straighten(text.lower())
