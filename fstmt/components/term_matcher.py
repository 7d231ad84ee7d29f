"""Finding a glossary's terms in a text, in any of their forms, and listing the forms of their translations."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import islice, product
from typing import NamedTuple

from rapidfuzz.distance import Prefix

from fstmt.cascade.batch import START, Batch
from fstmt.cascade.inflections import Inflections
from fstmt.cascade.model import Model
from fstmt.cascade.printing import tokenise_term
from fstmt.grammar.phrase_index import PhraseIndex
from fstmt.grammar.spans import ArcPath
from fstmt.text.memo import memoise

Key = tuple[str, ...]  # a term's tokens, in lower case
_MOST_COMBINATIONS = 1000  # of the forms of a translation's words, that are looked for in the corpus
_CACHED_PHRASES = 1 << 15


class TermMatch(NamedTuple):
    """A path that spells a source term."""

    arcs: ArcPath
    term: str
    typed: Key


class TermMatcher:
    """A glossary's source terms as a trie over the stems of one model's tokens."""

    def __init__(self, translations: Mapping[str, Sequence[str]], exact: Collection[str], model: Model) -> None:
        self._translations, self._exact, self._model, self._text = translations, set(exact), model, model.text
        self._keys = {term: fold_case(self._text.source_tokens(term)) for term in translations}
        self._inflected_words = {word for term, key in self._keys.items() if term not in self._exact for word in key}
        self._stem = memoise(self._find_stem)
        self._terms: dict[Key, list[str]] = {}
        for term, key in self._keys.items():
            self._terms.setdefault(tuple(map(self._stem, key)), []).append(term)
        self._index = PhraseIndex(list(self._terms))
        self._list_terms = lru_cache(_CACHED_PHRASES)(self._find_terms)
        self._forms: dict[tuple[str, Key | None], list[list[str]]] = {}

    @cached_property
    def _inflections(self) -> Inflections:
        return self._model.derive(Inflections)

    def _find_stem(self, word: str) -> str:
        """The word in lower case; or if it is a form of a word in some term, the first such base."""
        family = [word.lower()]
        for member in family if self._inflected_words else ():
            family += self._inflected_words.intersection(self._inflections.list_bases(member)).difference(family)
        return min(family, key=lambda member: (member not in self._inflected_words, len(member), member))

    def find(self, batch: Batch) -> Iterator[TermMatch]:
        """The matches, which may overlap. A term that is typed as it was given rules out those that it is a form of."""
        graph, words = batch.lattices.graph, fold_case(batch.lattices.vocab.spellings)
        labels, owners, starts = graph.label.tolist(), graph.owners(), batch.attributes[START].to_array(0)
        for _, arcs in self._index.find(batch.lattices, self._stem):
            typed = tuple([words[labels[arc]] for arc in arcs])
            terms, has_capitals = self._list_terms(typed)
            if has_capitals:
                terms = self._filter_by_case(terms, typed, batch.lines[owners[arcs[0]]], starts[arcs[0]])
            if len(terms) > 1:
                terms = [term for term in terms if self._keys[term] == typed] or terms
            for term in terms:
                yield TermMatch(arcs, term, typed)

    def _find_terms(self, typed: Key) -> tuple[list[str], bool]:
        """The terms of which a phrase is a form, and whether any has a capital."""
        terms = [term for term in self._terms[tuple(map(self._stem, typed))] if self._is_form_of(term, typed)]
        return terms, any(term != term.lower() for term in terms)

    def _is_form_of(self, term: str, typed: Key) -> bool:
        changed = [(word, form) for word, form in zip(self._keys[term], typed, strict=True) if word != form]
        return not changed or (
            term not in self._exact and all(word in self._inflections.list_bases(form) for word, form in changed)
        )

    def _filter_by_case(self, terms: list[str], key: Key, line: str | None, start: int) -> list[str]:
        """The terms that apply. One in lower case fits any text; a capital in one must be a capital in the text."""
        lower = [term for term in terms if term == term.lower()]
        if line is None or self._text.settings.speech:
            return lower or terms
        split = self._text.source.split if self._text.source else self._text.source_tokens
        tokens = split(self._text.strip_accelerator(line))
        wanted = fold_case(split(terms[0])) if self._text.source_morphs or self._text.letters else key
        # A grammar may have moved the words; then any occurrence in the line will do.
        starts = [start] if fold_case(tokens[start : start + len(key)]) == wanted else range(len(tokens))
        typed = ["".join(run) for start in starts if fold_case(run := tokens[start : start + len(key)]) == wanted]
        if not typed:
            return lower or terms
        spelled = {term: "".join(split(term)) for term in terms}
        exact = [term for term in terms if spelled[term] in typed]
        raised = [t for t in terms if t not in lower and any(_has_capitals_of(spelled[t], text) for text in typed)]
        return exact or raised or lower

    def list_translations(self, term: str, typed: Key | None = None) -> list[list[str]]:
        """The tokens of each form of the term's translations: those that suit how it was `typed`, or else all."""
        if (term, typed) not in self._forms:
            forms = [form for target in self._translations[term] for form in self._list_forms(term, target, typed)]
            self._forms[term, typed] = forms
        return self._forms[term, typed]

    def _list_forms(self, term: str, target: str, typed: Key | None) -> list[list[str]]:
        given, key = tokenise_term(self._text, target), self._keys[term]
        if term in self._exact or not key:
            return [given]
        changed = [pair for pair in zip(key, typed or key, strict=True) if pair[0] != pair[1]]
        word, form = changed[0] if changed else (key[-1], key[-1] if typed else None)
        words = fold_case(given)
        fitting = [self._inflections.list_target_forms(each, word, form) for each in words]
        if len(words) == 1:
            found: list[Key] = [(each,) for each in sorted(fitting[0])]
        else:
            # A word that agrees with the head may translate one that does not change, so any of its forms will do.
            choices = [sorted(self._inflections.list_target_forms(each, word) | {each}) for each in words]
            found = [
                phrase
                for phrase in islice(product(*choices), _MOST_COMBINATIONS)
                if _fits(phrase, fitting, is_inflected=bool(changed)) and self._inflections.is_attested(phrase)
            ]
        forms = [list(map(_respell, given, phrase)) for phrase in found]
        return forms if given in forms or (changed and forms) else [given, *forms]


def _fits(phrase: Key, fitting: list[set[str]], is_inflected: bool) -> bool:
    """Whether one of the words has a fitting form, for an inflected term; or else all that have such forms."""
    verdicts = [word in forms for word, forms in zip(phrase, fitting, strict=True) if forms]
    return any(verdicts) if is_inflected else all(verdicts)


def fold_case(tokens: Sequence[str]) -> Key:
    return tuple(map(str.lower, tokens))


def _respell(given: str, form: str) -> str:
    """A form in lower case, with its stem as it is in the word that was given."""
    stem = Prefix.similarity(given.lower(), form)
    return given[:stem] + form[stem:]


def _has_capitals_of(term: str, typed: str) -> bool:
    return all(ours == theirs for ours, theirs in zip(term, typed, strict=False) if ours.isupper())
