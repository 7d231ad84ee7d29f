"""Detokenising and recasing a translation: as the target corpus is written, but with copied text as it was typed."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import TypeVar

from fstmt.text.apostrophes import count_curly_apostrophes, find_apostrophe
from fstmt.text.casing import CLAUSE_MARKS
from fstmt.text.language import Language
from fstmt.text.punctuation import QUOTES
from fstmt.text.source_line import MIN_CAPITAL_SHARE, SourceLine
from fstmt.text.spacing import KindPair, classify_tokens
from fstmt.text.tokens import CASED_KINDS, UNSPACED, WORD, WORD_KINDS

Key = TypeVar("Key")
_COMMON_FORMS = 200
# These join two words, as in `H&M` and `and/or`, or stand between them. Only the line can tell which.
_OPERATORS = frozenset([*"&/+=*<>~^×→#", "--"])


class Restorer:
    """Turns target tokens into text, for one pair of languages."""

    def __init__(self, source: Language, target: Language) -> None:
        self._source, self._target = source, target
        self._copies_acronyms = target.casing.revision > 1 and target.casing.capital_share >= MIN_CAPITAL_SHARE
        self._is_caseless = target.casing.revision > 1 and _is_mostly_caseless(target.casing.forms)
        # A mark that both corpora space either way, such as the hyphen of `a - b` and `-b`, follows the source line.
        variable = set(map(_generalise_pair, source.spacing.variable)) - {(WORD, WORD)}
        self._spaced_as_typed = {
            tuple(pair.split(" ")): general
            for pair in target.spacing.variable
            if (general := _generalise_pair(pair)) in variable
        }
        self._variable_marks = set(chain.from_iterable(self._spaced_as_typed)) - WORD_KINDS

    def restore(self, tokens: Sequence[str], source: SourceLine) -> str:
        """Write the tokens as text. Only their case, their apostrophes and the spaces between them are chosen."""
        if not tokens:
            return ""
        target, kinds = self._target, classify_tokens(tokens)
        words = self._recase(tokens, kinds, source)
        if self._copies_acronyms and (acronyms := source.find_recased_acronyms()):
            words = [acronyms.get(token, word) for token, word in zip(tokens, words, strict=True)]
        if target.curly or ("’" in source.line and count_curly_apostrophes(source.line) > 0):
            words = _curl_apostrophes(words, kinds)
        if target.tokenizer.apostrophe_letter:
            words = list(map(target.tokenizer.apostrophe_letter.spell, words))
        if self._is_caseless or not target.casing.known.issuperset(tokens):
            self._retype_copies(words, tokens, source)
        pieces = [""] * (2 * len(words) - 1)
        pieces[::2], pieces[1::2] = words, self._choose_gaps(tokens, kinds, source)
        return "".join(pieces)

    def _recase(self, tokens: Sequence[str], kinds: list[str], source: SourceLine) -> list[str]:
        """Add the capitals that the source line has by position or by style."""
        words, casing = list(tokens), self._target.casing
        if casing.capital_share < MIN_CAPITAL_SHARE:
            return words
        if source.is_all_caps():
            uppercase = casing.letter_case.uppercase
            return [uppercase(word) if kind in CASED_KINDS else word for word, kind in zip(words, kinds, strict=True)]
        capitalise, starts = casing.letter_case.capitalise, casing.find_starts(tokens)
        if casing.revision > 1 and len(starts) > 1 and len(source.starts) == 1:
            # Within one sentence, the full stop after a number or a placeholder makes an ordinal.
            starts[1:] = [start for start in starts[1:] if tokens[start - 1] != "." or kinds[start - 2] in CASED_KINDS]
            # Nor does a quoted stop end it, where the translation has moved the verb to after the quotation.
            starts[1:] = [start for start in starts[1:] if tokens[start - 1] not in QUOTES]
        capital, later_capitals = source.find_sentence_capitals(default=casing.capital_share > 0.5)
        for start in starts:
            if capital:
                words[start] = capitalise(words[start])
            capital = later_capitals
        if casing.revision > 1 and not CLAUSE_MARKS.isdisjoint(tokens) and (marks := source.find_capitalising_marks()):
            words[1:] = [capitalise(word) if before in marks else word for before, word in pairwise(words)]
        return words

    def _retype_copies(self, words: list[str], tokens: Sequence[str], source: SourceLine) -> None:
        """Write copied tokens as they were typed.

        They are the source line's tokens that the target corpus lacks; or all of them, if its script has no case.
        """
        casing = self._target.casing
        copied = set(source.truecased).intersection(tokens)
        if not self._is_caseless:
            copied -= casing.known
        typed = self._source.tokenizer.split_as_typed(source.line) if find_apostrophe(source.line) else source.tokens
        for position, origin in _match_copies(tokens, source.truecased, copied):
            if self._is_caseless and typed[origin].islower() and tokens[position] in casing.known:
                words[position] = tokens[position]  # the corpus may know better: `Linux` for `linux`
            # An ordinary word that has moved to the start keeps its new capital. An unknown one may be a command.
            elif (
                casing.revision == 1
                or self._is_caseless
                or typed[origin] != tokens[position]
                or typed[origin] not in self._source.casing.known
            ):
                words[position] = typed[origin]

    def _choose_gaps(self, tokens: Sequence[str], kinds: list[str], source: SourceLine) -> list[str]:
        """Choose what goes between each two tokens."""
        spacing = self._target.spacing
        try:
            seen = spacing.gaps
            gaps = [seen[left][right] for left, right in pairwise(kinds)]
        except KeyError:
            gaps = [spacing.choose_gap(left, right, source.mark_spacing) for left, right in pairwise(kinds)]
        if not self._variable_marks.isdisjoint(kinds):
            for position, pair in enumerate(pairwise(kinds)):
                if (general := self._spaced_as_typed.get(pair)) and general in source.mark_spacing:
                    gaps[position] = "" if source.mark_spacing[general] else spacing.choose_space(*pair)
        copied = list(filter(set(tokens).__contains__, source.truecased))  # most lines share only their full stop
        if len(copied) > 1 and (shared := set(pairwise(source.truecased)).intersection(pairwise(tokens))):
            for position, origin in _match_copies(pairwise(tokens), pairwise(source.truecased), shared):
                self._copy_gap(gaps, kinds, position, source, origin)
        if not _OPERATORS.isdisjoint(tokens):
            _free_operators(gaps, kinds, source)
        if "%" in kinds and not source.mark_spacing.get(("%", WORD)):  # before a letter, it would make a placeholder
            gaps = [gap or " " * (pair == ("%", WORD)) for gap, pair in zip(gaps, pairwise(kinds), strict=True)]
        return gaps

    def _copy_gap(self, gaps: list[str], kinds: list[str], position: int, source: SourceLine, origin: int) -> None:
        """Keep the spacing of two tokens that are neighbours in the source line too.

        The exception is the source language's custom, where the target language has its own: `f(x)` stays, while
        `Zorg!` may become `Zorg !`.
        """
        spacing, typed, pair = self._target.spacing, source.gaps[origin + 1], kinds[position : position + 2]
        customary = self._source.spacing.get_touching(*source.kinds[origin : origin + 2]) == (not typed)
        if not customary or spacing.get_touching(*pair) is None:
            gaps[position] = typed and spacing.choose_space(*pair)
        if gaps[position] == " " and typed and spacing.special_spaces is not None:
            gaps[position] = typed
        if not typed and not customary:
            # The marks of `/usr` or `:-(` are no punctuation, so they touch no word that they were typed apart from.
            if position and kinds[position - 1] == WORD and source.gaps[origin]:
                gaps[position - 1] = " "
            if kinds[position + 2 : position + 3] == [WORD] and all(source.gaps[origin + 2 : origin + 3]):
                gaps[position + 1] = " "


def _free_operators(gaps: list[str], kinds: list[str], source: SourceLine) -> None:
    """Part words from each operator that the line has only between spaces."""
    typed = list(zip(source.tokens, source.gaps, [*source.gaps[1:], " "], strict=False))
    free = _OPERATORS.intersection(source.tokens) - {token for token, before, after in typed if not (before and after)}
    for position, pair in enumerate(pairwise(kinds)):
        if not free.isdisjoint(pair) and any(kind != UNSPACED and any(map(str.isalnum, kind)) for kind in pair):
            gaps[position] = gaps[position] or " "


def _is_mostly_caseless(ranked_forms: list[str]) -> bool:
    """Whether most of a corpus's commonest words are in a script without case, such as Japanese or Arabic."""
    words = [form for form in ranked_forms[:_COMMON_FORMS] if form[0].isalpha()]
    return 2 * sum(word.lower() == word.upper() for word in words) > len(words)


def _generalise_pair(stored: str) -> KindPair:
    """Read a pair of kinds as `Spacing` stores it, with every kind of word as `WORD`."""
    left, right = (WORD if kind in WORD_KINDS else kind for kind in stored.split(" ", 1))
    return left, right


def _match_copies(copies: Iterable[Key], originals: Iterable[Key], shared: set[Key]) -> Iterator[tuple[int, int]]:
    """Pair the position of each copy of a shared key with an original's, in order. Spare copies take the last one."""
    places: dict[Key, deque[int]] = {key: deque() for key in shared}
    for origin, key in enumerate(originals):
        if key in shared:
            places[key].append(origin)
    for position, key in enumerate(copies):
        if key in shared:
            yield position, places[key].popleft() if len(places[key]) > 1 else places[key][0]


def _curl_apostrophes(words: list[str], kinds: list[str]) -> list[str]:
    """Write ’ in words, and for a single ' that pairs with no other."""
    curls = CASED_KINDS | {"'"} if kinds.count("'") == 1 and "'(" not in kinds else CASED_KINDS
    return [word.replace("'", "’") if kind in curls else word for word, kind in zip(words, kinds, strict=True)]
