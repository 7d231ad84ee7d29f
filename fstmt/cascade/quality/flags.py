"""The checks that flag a translation. Each compares the finished text with its source."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from fstmt.cascade.contracts import SourceStage, list_models
from fstmt.cascade.lexicon import links_input_to_output
from fstmt.cascade.model import Model
from fstmt.cascade.quality.evidence import Evidence, Side
from fstmt.cascade.quality.word_statistics import compute_word_statistics
from fstmt.cascade.results import Flag, FlagKind
from fstmt.core.arrays import Bools
from fstmt.text.accelerators import strip_from_pair
from fstmt.text.negation import choose_negations
from fstmt.text.numbers import compute_signature, has_digit

_LEAST_SUPPORT = 0.03  # for a word to count as translated
_GOOD_SUPPORT = 0.15  # for a number or a negation to count as written in other words
_FEWEST_USES = 5  # of a word in the corpus, for its translations to be known
_MOST_DROPPED_SHARE = 0.03  # an article is dropped more often
_LEAST_TOP_SHARE = 0.25  # a preposition has more translations than that allows
_COMMON_SHARE = 0.01  # of the corpus: such a word needs twice that, as an article may merge with its neighbour
_LEAST_NEGATED_SHARE = 0.1
_LEAST_COPIED_SHARE = 0.1  # for a word to be the same in both languages
_LENGTH_RATIOS, _LENGTH_SLACK = (0.6, 1.7), 10  # against the corpus's ratio, with so many letters added to each side
_MOST_LISTED = 8


class Checker:
    """Flags one model's translations. Get it through `Model.derive`."""

    def __init__(self, model: Model) -> None:
        first = list_models(model)[0]
        self._model, self._stages = model, model.select(SourceStage)
        self._words = model.derive_from_table(compute_word_statistics) if links_input_to_output(model) else None
        self._find_source_negations = choose_negations(first.languages[0], first.source_vocab)
        self._find_target_negations = choose_negations(model.languages[1], model.target_vocab)

    def check(self, evidence: Evidence, is_stored: bool) -> list[Flag]:
        """A translation that `is_stored` was written by a person, so only its numbers and terms are checked."""
        flags = [*self._check_numbers(evidence), *self._check_terms(evidence)]
        return flags if is_stored else [*self._check_negation(evidence), *flags, *self._check_words(evidence)]

    def _check_numbers(self, evidence: Evidence) -> Iterator[Flag]:
        sides = evidence.source, evidence.target
        values = [
            {part for token in side.tokens if has_digit(token) for part in compute_signature(token).split()}
            for side in sides
        ]
        for side, others, problem in zip(sides, values[::-1], ("missing", "not in the source"), strict=True):
            numbers = [
                token
                for token, support in zip(side.tokens, side.support, strict=True)
                if has_digit(token) and not others.issuperset(compute_signature(token).split())
                if support < _GOOD_SUPPORT or not self._words or len(token) > 2
            ]
            yield from _list_words("number", f"number {problem}", numbers)

    def _check_terms(self, evidence: Evidence) -> Iterator[Flag]:
        pair = strip_from_pair(evidence.line, evidence.result.text)
        missed = (stage.list_missed(self._model, *pair) for stage in self._stages)
        return _list_words("glossary", "glossary term missed", (term for terms in missed for term in terms))

    def _check_negation(self, evidence: Evidence) -> Iterator[Flag]:
        """The two sides differ in their negations, and the lexicon does not explain it, as it would for "unable"."""
        source, target, statistics = evidence.source, evidence.target, self._words
        wanted = self._find_source_negations(source.text) if self._find_source_negations else []
        found = self._find_target_negations(target.text) if self._find_target_negations else []
        if len(wanted) > len(found):
            if self._find_target_negations and (found or not statistics):
                yield from _list_words("negation", "negation may be lost", wanted)
            elif statistics:
                lost = (word for word in wanted if not _is_supported(word, source))
                yield from _list_words("negation", "negation may be lost", lost)
        elif found and not wanted and (statistics or self._find_source_negations):
            words = self._model.source_vocab.lookup(source.tokens)
            if not (statistics and (statistics.negated_share[words] >= _LEAST_NEGATED_SHARE).any()):
                yield from _list_words("negation", "negation may be added", found)

    def _check_words(self, evidence: Evidence) -> Iterator[Flag]:
        if not (statistics := self._words):
            return
        source, target = evidence.source, evidence.target
        written, text, dropped, untranslated = set(map(str.lower, target.tokens)), target.text.lower(), [], []
        words = self._model.source_vocab.lookup(source.tokens).tolist()
        for token, word, support in zip(source.tokens, words, source.support, strict=True):
            if not token.isalpha():
                continue
            if token.lower() in written:
                if token[1:].islower() and statistics.copied_share[word] < _LEAST_COPIED_SHARE:  # not PDF or GitHub
                    untranslated.append(token)
            elif support < _LEAST_SUPPORT and token.lower() not in text and self._is_always_translated[word]:
                dropped.append(token)
        # A word of the translation that nothing explains is probably a rare translation of such a word.
        pairs = zip(target.tokens, target.support, strict=True)
        if len(dropped) > sum(support < _LEAST_SUPPORT and token.isalpha() for token, support in pairs):
            yield from _list_words("dropped", "may be dropped", dropped)
        yield from _list_words("untranslated", "left untranslated", untranslated)
        expected, found = (len("".join(side.tokens)) for side in (source, target))
        ratio = (found / statistics.length_ratio + _LENGTH_SLACK) / (expected + _LENGTH_SLACK)
        if not _LENGTH_RATIOS[0] <= ratio <= _LENGTH_RATIOS[1]:
            yield Flag("length", f"unusually {'short' if ratio < 1 else 'long'}")

    @cached_property
    def _is_always_translated(self) -> Bools:
        words = self._words
        assert words
        is_known = (words.uses >= _FEWEST_USES) & (words.top_share >= _LEAST_TOP_SHARE)
        is_known &= (words.uses < _COMMON_SHARE * words.uses.sum()) | (words.top_share >= 2 * _LEAST_TOP_SHARE)
        return is_known & (words.dropped_share < _MOST_DROPPED_SHARE)


def _is_supported(negation: str, side: Side) -> bool:
    """Whether the other side has a usual translation of it. The tokeniser may have cut a word such as "don't"."""
    pairs = zip(side.tokens, side.support, strict=True)
    return any(support >= _GOOD_SUPPORT and negation.endswith(token.lower()) for token, support in pairs)


def _list_words(kind: FlagKind, problem: str, words: Iterable[str]) -> Iterator[Flag]:
    """A flag that names the words, if there are any."""
    if distinct := list(dict.fromkeys(words)):
        yield Flag(kind, f"{problem}: {', '.join(distinct[:_MOST_LISTED])}" + ", …" * (len(distinct) > _MOST_LISTED))
