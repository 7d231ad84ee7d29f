"""Terms that a translation must use, and terms that it must not."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from fstmt.core.arrays import Ints
from fstmt.core.errors import FstmtError
from fstmt.core.ragged import concatenate_ranges
from fstmt.core.trie import NO_NODE, Trie
from fstmt.core.vocab import FIRST_WORD, UNKNOWN, Vocab
from fstmt.fst.lattice import LatticeBatch
from fstmt.fst.machine import NO_STATE, Fst, MachineArcs
from fstmt.grammar.spans import ArcPath
from fstmt.text.processor import TextProcessor
from fstmt.text.tokens import WORD_KINDS, classify_token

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


class Terms:
    """A glossary in one model's tokens."""

    def __init__(self, glossary: Glossary, text: TextProcessor, target_vocab: Vocab) -> None:
        self.glossary, self.text, self.target_vocab = glossary, text, target_vocab
        self.entries: dict[Key, list[str]] = {}
        for source in glossary.forced:
            self.entries.setdefault(_key(text.source_tokens(source)), []).append(source)
        self.source_alphabet = Vocab(word for key in self.entries for word in key)
        self.trie, nodes = Trie.of(self.source_alphabet.encode(list(self.entries)))
        self.term_at = dict(zip(nodes.tolist(), self.entries, strict=True))
        self._ends_term = np.bincount(nodes, minlength=self.trie.nodes) > 0
        self.forbidden = {_key(text.target_tokens(term)): term for term in glossary.forbidden}
        self.forbidden.pop((), None)
        self._tokens: dict[str, list[str]] = {}

    def matches(self, batch: LatticeBatch, lines: Sequence[str | None]) -> Iterator[tuple[ArcPath, list[str]]]:
        """Each path that spells a source term, with each translation's tokens. `lines` is the text as typed."""
        offsets = batch.graph.arc_offsets
        for key, arcs in self._occurrences(batch):
            sources = self.entries[key]
            if len(sources) > 1 or sources[0] != sources[0].lower():
                lattice = int(offsets.searchsorted(arcs[0], "right")) - 1
                place = slice(arcs[0] - offsets[lattice], arcs[-1] + 1 - offsets[lattice])
                sources = self._in_this_case(sources, lines[lattice], place)
            for source in sources:
                for target in self.glossary.forced[source]:
                    yield arcs, self._target_tokens(target)

    def _occurrences(self, batch: LatticeBatch) -> Iterator[tuple[Key, ArcPath]]:
        """Each path that spells a source term. All paths grow together, an arc at a time."""
        graph, words = batch.graph, self.source_alphabet.lookup(map(str.lower, batch.vocab.words))
        labels = np.append(np.full(FIRST_WORD, UNKNOWN, np.int32), words)[graph.label]
        paths = np.flatnonzero(labels != UNKNOWN)[:, None]
        nodes = np.full(len(paths), self.trie.root)
        while len(paths):
            nodes = self.trie.children(nodes, labels[paths[:, -1]])
            paths, nodes = paths[nodes != NO_NODE], nodes[nodes != NO_NODE]
            ends = self._ends_term[nodes]
            yield from zip(
                map(self.term_at.__getitem__, nodes[ends].tolist()), map(tuple, paths[ends].tolist()), strict=True
            )
            first, end = (graph.first_arc[graph.next_state[paths[:, -1]] + side] for side in (0, 1))
            paths = np.column_stack([np.repeat(paths, end - first, axis=0), concatenate_ranges(first, end)])
            nodes = np.repeat(nodes, end - first)

    def _in_this_case(self, sources: list[str], line: str | None, place: slice) -> list[str]:
        """The entries that apply. One in lower case fits any text; a capital in one must be a capital in the text."""
        lower = [source for source in sources if source == source.lower()]
        if line is None or self.text.settings.speech:
            return lower or sources
        split = self.text.source.split if self.text.source else self.text.source_tokens
        tokens, length = split(line), place.stop - place.start
        wanted = _key(split(sources[0]))
        # A grammar may have moved the words; then any occurrence in the line will do.
        starts = [place.start] if _key(tokens[place]) == wanted else range(len(tokens))
        typed = ["".join(run) for start in starts if _key(run := tokens[start : start + length]) == wanted]
        if not typed:
            return lower or sources
        spelled = {source: "".join(split(source)) for source in sources}
        exact = [source for source in sources if spelled[source] in typed]
        raised = [s for s in sources if s not in lower and any(_has_capitals_of(spelled[s], text) for text in typed)]
        return exact or raised or lower

    def _target_tokens(self, term: str) -> list[str]:
        """The model's tokens, for its n-gram models to read; or one token, if they might be put together otherwise."""
        if term not in self._tokens:
            text = self.text
            tokens = text.target.split(term) if text.target else text.target_tokens(term)
            plain = not text.target or (
                WORD_KINDS.issuperset(map(classify_token, tokens)) and text.restore(tokens).lower() == term.lower()
            )
            key = _key(tokens)
            inner = (key[start:end] for end in range(len(key) + 1) for start in range(end))
            self._tokens[term] = tokens if plain and self.forbidden.keys().isdisjoint(inner) else [term]
        return self._tokens[term]

    @cached_property
    def alphabet(self) -> Vocab:
        return Vocab(word for key in self.forbidden for word in key)

    def labels(self, words: Iterable[str]) -> Ints:
        return self.alphabet.lookup(map(str.lower, words))

    @cached_property
    def known_labels(self) -> Ints:
        return np.append(np.full(FIRST_WORD, UNKNOWN, np.int32), self.labels(self.target_vocab.words))

    @cached_property
    def censor(self) -> Fst:
        """Accepts the sentences without a forbidden term (Aho and Corasick 1975). It reads `labels`."""
        banned = set(map(tuple, self.alphabet.encode(list(self.forbidden)).to_lists()))
        prefixes = sorted({term[:end] for term in banned for end in range(len(term) + 1)})
        state = {prefix: number for number, prefix in enumerate(prefixes)}
        arcs = {(0, label): (0, 0.0) for label in range(len(self.alphabet))}
        failure = [NO_STATE]
        for prefix in prefixes[1:]:
            suffixes = [prefix[start:] for start in range(len(prefix) + 1)]
            arcs[state[prefix[:-1]], prefix[-1]] = state[prefix], 0.0 if banned.isdisjoint(suffixes) else np.inf
            failure.append(next(state[suffix] for suffix in suffixes[1:] if suffix in state))
        rows = np.array([(*key, *value) for key, value in sorted(arcs.items())]).T
        source, label, next_state = np.ascontiguousarray(rows[:3], np.int32)
        costs = rows[3].astype(np.float32), np.zeros(len(failure), np.float32)
        return Fst.from_arcs(MachineArcs(source, label, next_state, costs[0], np.array(failure, np.int32), costs[1], 0))


def glossary_of(pairs: Iterable[tuple[str, str]], forbidden: Iterable[str] = ()) -> Glossary:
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


def _key(tokens: Sequence[str]) -> Key:
    return tuple(map(str.lower, tokens))


def _has_capitals_of(term: str, typed: str) -> bool:
    return all(ours == theirs for ours, theirs in zip(term, typed, strict=False) if ours.isupper())
