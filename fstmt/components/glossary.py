"""Terms that a translation must use, and terms that it must not."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from fstmt.cascade.batch import START, Batch
from fstmt.cascade.contracts import Machine, SourceStage
from fstmt.cascade.model import Model, Position
from fstmt.cascade.printing import tokenise_term
from fstmt.core.arrays import Ints
from fstmt.core.errors import FstmtError
from fstmt.core.vocab import FIRST_WORD, UNKNOWN, Vocab
from fstmt.fst.acceptors import build_term_filter
from fstmt.grammar.phrase_index import PhraseIndex
from fstmt.grammar.spans import Span
from fstmt.search.network import Scorer

Key = tuple[str, ...]  # a term's tokens, in lower case


@dataclass(frozen=True)
class Glossary:
    """Terms as they were typed. A source term with several translations takes whichever fits best."""

    forced: dict[str, list[str]] = field(default_factory=dict)
    forbidden: list[str] = field(default_factory=list)

    def updated(self, newer: "Glossary") -> "Glossary":
        """Where the two disagree, the newer one holds."""
        wanted = {target.lower() for targets in newer.forced.values() for target in targets} if self.forbidden else ()
        unwanted = set(map(str.lower, newer.forbidden))
        older = {source: [t for t in targets if t.lower() not in unwanted] for source, targets in self.forced.items()}
        forced = {source: targets for source, targets in older.items() if targets} | newer.forced
        return Glossary(forced, [*(term for term in self.forbidden if term.lower() not in wanted), *newer.forbidden])


@dataclass(frozen=True)
class ForcedTerms(SourceStage):
    """Replaces each source term by arcs that bring its translations."""

    position = Position.TERMS
    translations: dict[str, list[str]]

    def get_phrases(self) -> Iterable[str]:
        return self.translations

    def apply(self, batch: Batch, model: Model) -> Batch:
        batch = batch.without_epsilons()
        return batch.translate_spans(list(model.derive(_TermMatcher, self).find_spans(batch)), lock=True)


@dataclass(frozen=True)
class ForbiddenTerms(Machine):
    """Rejects every translation that holds one of the terms, in any case."""

    position = Position.CONSTRAINT
    terms: list[str]

    def get_scorer(self, model: Model) -> Scorer:
        return model.derive(_ForbiddenIndex, self).scorer

    def label_new_words(self, words: Sequence[str], model: Model) -> Ints:
        return model.derive(_ForbiddenIndex, self).label_words(words)


def add_glossary(model: Model, newer: Glossary) -> Model:
    """The model with these terms too. Where they disagree with its own, they hold."""
    forced, forbidden = model.select(ForcedTerms), model.select(ForbiddenTerms)
    merged = Glossary(forced[0].translations if forced else {}, forbidden[0].terms if forbidden else []).updated(newer)
    model = model.keep_components(lambda component: not isinstance(component, ForcedTerms | ForbiddenTerms))
    model = model.with_component(ForcedTerms(merged.forced)) if merged.forced else model
    return model.with_component(ForbiddenTerms(merged.forbidden)) if merged.forbidden else model


class _TermMatcher:
    """A glossary's source terms as a trie over one model's tokens."""

    def __init__(self, terms: ForcedTerms, model: Model) -> None:
        self.translations, self.text = terms.translations, model.text
        self.entries: dict[Key, list[str]] = {}
        for source in terms.translations:
            self.entries.setdefault(_fold_case(self.text.source_tokens(source)), []).append(source)
        self.index = PhraseIndex(list(self.entries))
        indexes = (model.derive(_ForbiddenIndex, each) for each in model.select(ForbiddenTerms))
        self.forbidden = {key for index in indexes for key in index.keys}
        self._tokens: dict[str, list[str]] = {}

    def find_spans(self, batch: Batch) -> Iterator[Span]:
        """Each path that spells a source term, once with the tokens of each of its translations."""
        owners, starts = batch.lattices.graph.owners(), batch.attributes[START].to_array(0)
        for key, arcs in self.index.find(batch.lattices, str.lower):
            sources = self.entries[key]
            if len(sources) > 1 or sources[0] != sources[0].lower():
                place = slice(starts[arcs[0]], starts[arcs[0]] + len(arcs))
                sources = self._filter_by_case(sources, batch.lines[owners[arcs[0]]], place)
            for source in sources:
                for target in self.translations[source]:
                    yield Span(arcs, self._tokenise_target(target))

    def _filter_by_case(self, sources: list[str], line: str | None, place: slice) -> list[str]:
        """The entries that apply. One in lower case fits any text; a capital in one must be a capital in the text."""
        lower = [source for source in sources if source == source.lower()]
        if line is None or self.text.settings.speech:
            return lower or sources
        split = self.text.source.split if self.text.source else self.text.source_tokens
        tokens, length = split(line), place.stop - place.start
        wanted = _fold_case(split(sources[0]))
        # A grammar may have moved the words; then any occurrence in the line will do.
        starts = [place.start] if _fold_case(tokens[place]) == wanted else range(len(tokens))
        typed = ["".join(run) for start in starts if _fold_case(run := tokens[start : start + length]) == wanted]
        if not typed:
            return lower or sources
        spelled = {source: "".join(split(source)) for source in sources}
        exact = [source for source in sources if spelled[source] in typed]
        raised = [s for s in sources if s not in lower and any(_has_capitals_of(spelled[s], text) for text in typed)]
        return exact or raised or lower

    def _tokenise_target(self, term: str) -> list[str]:
        """The model's tokens, for its n-gram models to read; or one token, which no forbidden term can match."""
        if term not in self._tokens:
            tokens = tokenise_term(self.text, term)
            key = _fold_case(tokens)
            inner = (key[start:end] for end in range(len(key) + 1) for start in range(end))
            self._tokens[term] = tokens if self.forbidden.isdisjoint(inner) else [term]
        return self._tokens[term]


class _ForbiddenIndex:
    """Forbidden terms in one model's tokens."""

    def __init__(self, component: ForbiddenTerms, model: Model) -> None:
        keys = (_fold_case(model.text.target_tokens(term)) for term in component.terms)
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
    forced: dict[str, list[str]] = {}
    for source, target in pairs:
        source, target = " ".join(source.split()), " ".join(target.split())
        if not source or not target:
            raise FstmtError(f"a glossary entry needs both a term and a translation: {source!r}, {target!r}")
        if target not in forced.setdefault(source, []):
            forced[source].append(target)
    glossary = Glossary(forced, [forbidden] if isinstance(forbidden, str) else list(forbidden))
    if unwanted := set(map(str.lower, glossary.forbidden)):
        for source, targets in forced.items():
            if both := unwanted.intersection(map(str.lower, targets)):
                raise FstmtError(f"{min(both)!r} is forbidden, but is also the translation of {source!r}")
    return glossary


def _fold_case(tokens: Sequence[str]) -> Key:
    return tuple(map(str.lower, tokens))


def _has_capitals_of(term: str, typed: str) -> bool:
    return all(ours == theirs for ours, theirs in zip(term, typed, strict=False) if ours.isupper())
