"""A source line's tokens, and what its case and spacing say about how to write its translation."""

from functools import cached_property
from itertools import pairwise

from fstmt.text.casing import CLAUSE_MARKS
from fstmt.text.language import Language
from fstmt.text.spacing import KindPair, classify_tokens
from fstmt.text.tokens import CASED_KINDS, WORD, WORD_KINDS, ZERO_WIDTH_SPACE

MIN_CAPITAL_SHARE = 0.05  # a corpus with fewer lines that begin with a capital is taken to be lower-cased


class SourceLine:
    """A tokenised source line. What few lines need is computed lazily."""

    def __init__(self, language: Language, line: str) -> None:
        line = language.widen_zero_width_spaces(line) if ZERO_WIDTH_SPACE in line else line
        self.language, self.line, self.tokens = language, line, language.split(line)
        self.starts = language.casing.find_starts(self.tokens)
        self.truecased = language.casing.truecase(self.tokens, self.starts)

    @cached_property
    def kinds(self) -> list[str]:
        return classify_tokens(self.tokens)

    @cached_property
    def gaps(self) -> list[str]:
        """The space before each token; empty where it touches the one before."""
        return self.language.tokenizer.find_gaps(self.line)

    @cached_property
    def mark_spacing(self) -> dict[KindPair, bool]:
        """Whether each pair of kinds touches in the line, with every kind of word counted as `WORD`."""
        pairs = pairwise(WORD if kind in WORD_KINDS else kind for kind in self.kinds)
        return {pair: not gap for pair, gap in zip(pairs, self.gaps[1:], strict=True)} | {(WORD, WORD): False}

    def is_all_caps(self) -> bool:
        """Whether the line is in capitals by choice, unlike `I` or `NATO`."""
        if any(map(str.isalpha, filter(str.islower, self.tokens))):
            return False
        words = [token for token, kind in zip(self.tokens, self.kinds, strict=True) if kind in CASED_KINDS]
        get_usual_form = self.language.casing.get_usual_form
        return " ".join(words).isupper() and any(len(word) > 1 and get_usual_form(word) != word for word in words)

    def find_sentence_capitals(self, default: bool) -> tuple[bool, bool]:
        """Whether the first sentence begins with a capital, and whether later ones do."""
        casing = self.language.casing
        if not self.starts or casing.capital_share < MIN_CAPITAL_SHARE:
            return default, default
        first = casing.letter_case.is_capitalised(self.tokens[self.starts[0]])
        first = default if first is None else first
        if len(self.starts) == 1:
            return first, first
        later = [casing.letter_case.is_capitalised(self.tokens[start]) for start in self.starts[1:]]
        return first, True in later or (first and False not in later)

    def find_capitalising_marks(self) -> set[str]:
        """Find the colons and dashes after which the line capitalises a word that is usually in lower case."""
        following = zip(self.tokens, self.tokens[1:], self.truecased[1:], strict=False)
        return {mark for mark, typed, cased in following if mark in CLAUSE_MARKS and cased.islower() > typed.islower()}

    def find_recased_acronyms(self) -> dict[str, str]:
        """Find the tokens such as `CD` that truecasing changed, by their truecased form."""
        is_plain, tokens = self.language.casing.letter_case.is_plain, self.tokens
        if tokens[1:] == self.truecased[1:] and (not tokens or tokens[0].istitle() or is_plain(tokens[0])):
            return {}
        pairs = zip(tokens, self.truecased, strict=True)
        return {
            cased: typed for typed, cased in pairs if typed != cased and not is_plain(typed) and cased not in tokens
        }
