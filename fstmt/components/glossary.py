"""Terms that a translation must use, and terms that it must not."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from fstmt.cascade.batch import Batch
from fstmt.cascade.contracts import Machine, SourceStage
from fstmt.cascade.model import Model, Position
from fstmt.cascade.printing import tokenise_term
from fstmt.components.term_matcher import Key, TermMatcher, fold_case
from fstmt.core.arrays import Ints
from fstmt.core.errors import FstmtError
from fstmt.core.vocab import FIRST_WORD, UNKNOWN, Vocab
from fstmt.formats.glossaries import ExactTerm
from fstmt.fst.acceptors import build_term_filter
from fstmt.fst.lattice import LatticeBatch
from fstmt.grammar.spans import ArcPath, Span
from fstmt.search.network import Scorer
from fstmt.text.line_plan import LinePlanner
from fstmt.text.visible import hide_markup


@dataclass(frozen=True)
class Glossary:
    """Terms as they were typed. A source term with several translations takes whichever fits best."""

    forced: dict[str, list[str]] = field(default_factory=dict)
    forbidden: list[str] = field(default_factory=list)
    exact: list[str] = field(default_factory=list)  # the source terms that are not inflected, on either side

    def made_exact(self) -> "Glossary":
        return Glossary(self.forced, self.forbidden, list(self.forced))

    def updated(self, newer: "Glossary") -> "Glossary":
        """Where the two disagree, the newer one holds."""
        wanted = {target.lower() for targets in newer.forced.values() for target in targets} if self.forbidden else ()
        unwanted = set(map(str.lower, newer.forbidden))
        older = {source: [t for t in targets if t.lower() not in unwanted] for source, targets in self.forced.items()}
        forced = {source: targets for source, targets in older.items() if targets} | newer.forced
        forbidden = [*(term for term in self.forbidden if term.lower() not in wanted), *newer.forbidden]
        return Glossary(forced, forbidden, [*(term for term in self.exact if term not in newer.forced), *newer.exact])


@dataclass(frozen=True)
class ForcedTerms(SourceStage):
    """Replaces each source term by arcs that bring its translations."""

    position = Position.TERMS
    translations: dict[str, list[str]]
    exact: list[str] = field(default_factory=list)

    def get_phrases(self) -> Iterable[str]:
        return self.translations

    def apply(self, batch: Batch, model: Model) -> Batch:
        batch, matcher = batch.without_epsilons(), model.derive(_build_matcher, self)
        spans = [
            Span(arcs, tokens)
            for arcs, term, typed in matcher.find(batch)
            for tokens in _avoid_forbidden(matcher.list_translations(term, typed), self.translations[term], model)
        ]
        return batch.translate_spans(spans, lock=True)

    def list_missed(self, model: Model, source: str, translation: str) -> list[str]:
        """The source terms in a line for which the translation has no allowed form of any of their targets."""
        plan, matcher = model.derive(_build_planner, self).plan(source), model.derive(_build_matcher, self)
        sentences = plan.sentences if plan else [source]
        batch = Batch.from_input(LatticeBatch.from_sentences([*map(model.text.source_tokens, sentences)]), sentences)
        places: dict[ArcPath, list[str]] = {}
        for match in matcher.find(batch):
            places.setdefault(match.arcs, []).append(match.term)
        visible = hide_markup(model.text, translation) if places else None
        texts, missed, end = [translation, *([visible.text] if visible else [])], dict[str, None](), 0
        for arcs in sorted(places, key=lambda arcs: (arcs[0], -len(arcs))):  # as in `apply`, if terms overlap
            if arcs[0] >= end:
                end, forms = arcs[-1] + 1, [form for term in places[arcs] for form in matcher.list_translations(term)]
                if not any(_has_phrase(text, form, model) for form in forms for text in texts):
                    missed |= dict.fromkeys(places[arcs])
        return list(missed)


@dataclass(frozen=True)
class ForbiddenTerms(Machine):
    """Rejects every translation that holds one of the terms, in any case."""

    position = Position.CONSTRAINT
    terms: list[str]

    def check_fit(self, model: Model) -> None:
        """Its labels are made for each model."""

    def get_scorer(self, model: Model) -> Scorer:
        return model.derive(_ForbiddenIndex, self).scorer

    def label_new_words(self, words: Sequence[str], model: Model) -> Ints:
        return model.derive(_ForbiddenIndex, self).label_words(words)


def add_glossary(model: Model, newer: Glossary) -> Model:
    """The model with these terms too. Where they disagree with its own, they hold."""
    forced, forbidden = model.select(ForcedTerms), model.select(ForbiddenTerms)
    terms = forced[0] if forced else ForcedTerms({})
    merged = Glossary(terms.translations, forbidden[0].terms if forbidden else [], terms.exact).updated(newer)
    model = model.keep_components(lambda component: not isinstance(component, ForcedTerms | ForbiddenTerms))
    model = model.with_component(ForcedTerms(merged.forced, merged.exact)) if merged.forced else model
    return model.with_component(ForbiddenTerms(merged.forbidden)) if merged.forbidden else model


def _build_matcher(terms: ForcedTerms, model: Model) -> TermMatcher:
    return TermMatcher(terms.translations, terms.exact, model)


def _build_planner(terms: ForcedTerms, model: Model) -> LinePlanner:
    return LinePlanner(None, model.text.protects, terms.translations)


def _list_forbidden(model: Model) -> dict[int, set[Key]]:
    """The forbidden terms, by their length."""
    terms = dict[int, set[Key]]()
    for key in (key for each in model.select(ForbiddenTerms) for key in model.derive(_ForbiddenIndex, each).keys):
        terms.setdefault(len(key), set()).add(key)
    return terms


def _avoid_forbidden(forms: list[list[str]], targets: list[str], model: Model) -> list[list[str]]:
    """The forms that hold no forbidden term; and each target that does as one token, which no such term can match."""
    if not (forbidden := model.derive(_list_forbidden)):
        return forms

    def is_allowed(tokens: list[str]) -> bool:
        key = fold_case(tokens)
        spans = ((start, length) for length in forbidden for start in range(len(key) - length + 1))
        return not any(key[start : start + length] in forbidden[length] for start, length in spans)

    whole = [[target] for target in targets if not is_allowed(tokenise_term(model.text, target))]
    return [*filter(is_allowed, forms), *whole] or [[target] for target in targets]


def _has_phrase(text: str, tokens: Sequence[str], model: Model) -> bool:
    """Whether a translation has these tokens as whole words, in any case."""
    words, wanted = (fold_case(model.text.target_tokens(each)) for each in (text, model.text.restore(tokens)))
    return any(words[start : start + len(wanted)] == wanted for start in range(len(words)))


class _ForbiddenIndex:
    """Forbidden terms in one model's tokens."""

    def __init__(self, component: ForbiddenTerms, model: Model) -> None:
        keys = (fold_case(model.text.target_tokens(term)) for term in component.terms)
        self.keys = list(filter(None, dict.fromkeys(keys)))
        self.alphabet = Vocab(word for key in self.keys for word in key)
        labels = np.append(np.full(FIRST_WORD, UNKNOWN, np.int32), self.label_words(model.target_vocab.words))
        acceptor = build_term_filter(self.alphabet.encode(self.keys).to_lists(), len(self.alphabet))
        self.scorer = Scorer(component.name, "words", acceptor, labels)

    def label_words(self, words: Iterable[str]) -> Ints:
        """The acceptor's label for each word."""
        return self.alphabet.lookup(map(str.lower, words))


def make_glossary(pairs: Iterable[tuple[str, str]], forbidden: Iterable[str] = ()) -> Glossary:
    """A glossary from terms with their translations. None of those may be blank, or forbidden."""
    distinct, exact = dict[tuple[str, str], None](), []
    for typed, translation in pairs:
        source, target = " ".join(typed.split()), " ".join(translation.split())
        exact += [source] * isinstance(typed, ExactTerm)
        if not source or not target:
            raise FstmtError(f"a glossary entry needs both a term and a translation: {source!r}, {target!r}")
        distinct[source, target] = None
    forced = dict[str, list[str]]()
    for source, target in distinct:
        forced.setdefault(source, []).append(target)
    glossary = Glossary(forced, [forbidden] if isinstance(forbidden, str) else list(forbidden), exact)
    if unwanted := set(map(str.lower, glossary.forbidden)):
        for source, targets in forced.items():
            if both := unwanted.intersection(map(str.lower, targets)):
                raise FstmtError(f"{min(both)!r} is forbidden, but is also the translation of {source!r}")
    return glossary
