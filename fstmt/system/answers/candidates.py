"""The translations that a search kept, after any second pass: their lattices, and the choice among them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Doubles, Ints, Longs
from fstmt.core.lines import split_tokens
from fstmt.core.ragged import Ragged
from fstmt.fst.lattice import LatticeBatch
from fstmt.fst.levels import compute_levels
from fstmt.fst.paths import Paths, backward_costs, best_paths, nbest, path_features, path_labels
from fstmt.fst.pruning import posteriors
from fstmt.rescore.lattice_mbr import find_mbr_paths
from fstmt.rescore.list_mbr import SentenceLists, expected_bleu
from fstmt.rescore.rescorers import NO_ORIGIN, PruningLimits, rescore_lattices
from fstmt.search.decoder import SearchSettings
from fstmt.system.answers.joining import with_whole_words
from fstmt.system.answers.links import local_posteriors, word_sources, words_holding
from fstmt.system.answers.outputs import Request, SecondPass, Translation
from fstmt.system.results import Results

CONFIDENCE_SCALE = 1.0


class _Trace(NamedTuple):
    """What each arc of the lattices stands for in the derivations; NO_ORIGIN where it is nothing."""

    unit: Longs  # the derivations' arc
    word: Longs  # the place among the derivations' words

    def following(self, origin: Longs) -> "_Trace":
        return _Trace(*(np.append(column, NO_ORIGIN)[origin] for column in self))


@dataclass(frozen=True)
class Candidates:
    results: Results
    lines: Sequence[str | None]
    second_pass: SecondPass
    lattices: LatticeBatch
    trace: _Trace

    @staticmethod
    def of(
        results: Results, lines: Sequence[str | None], second_pass: SecondPass, search: SearchSettings
    ) -> "Candidates":
        lattices, unit, word = results.traced_lattices()
        trace = _Trace(unit, word)
        if results.model.text.target_morphs:
            lattices, origin = with_whole_words(lattices)
            trace = trace.following(origin)
        for name, rescorer, weight, taken_from in second_pass.rescorings:
            if taken_from:
                lattices = replace(
                    lattices, weights=lattices.weights | {taken_from: lattices.weights[taken_from] - weight}
                )
            lattices, origin = rescore_lattices(
                lattices, rescorer, name, weight, PruningLimits(search.beam, search.expansions)
            )
            trace = trace.following(origin)
        return Candidates(results, lines, second_pass, lattices, trace)

    def chosen(self) -> Paths:
        """The path to print for each lattice."""
        graph, costs, settings = self.lattices.graph, self.lattices.costs(), self.results.model.mbr
        if not self.second_pass.mbr:
            return best_paths(graph, costs)
        if self.second_pass.mbr_nbest is None:
            return find_mbr_paths(graph, costs, settings)
        paths = nbest(graph, costs, self.second_pass.mbr_nbest)
        lists = SentenceLists(paths.first_path, path_labels(graph, paths))
        best = lists.best(expected_bleu(lists, lists.softmax(settings.scale * paths.costs)))
        return Paths(np.arange(graph.size + 1), paths.arcs.take(best), paths.costs[best])

    def texts(self, paths: Paths) -> list[str]:
        lines = (self.lines[owner] for owner in _owners(paths))
        return list(map(self.results.model.text.restore, self._sentences(paths), lines))

    def _sentences(self, paths: Paths) -> list[list[str]]:
        return self.lattices.vocab.decode(path_labels(self.lattices.graph, paths))

    def translations(self, request: Request, paths_to_try: int) -> list[list[Translation]]:
        """For each input, the chosen translation, then the best of the others that read differently."""
        lists: list[dict[str, Translation]] = [{} for _ in self.lines]
        rivals = [nbest(self.lattices.graph, self.lattices.costs(), paths_to_try)] if request.nbest > 1 else []
        for paths in [self.chosen(), *rivals]:
            features = path_features(self.lattices.graph, paths)
            scores = 0.0 - np.einsum("pf,f->p", features.astype(np.float64), self.lattices.weight_vector())
            gains, sentences = 0 - features, self._sentences(paths)
            for path, owner in enumerate(_owners(paths)):
                if len(lists[owner]) == request.nbest:
                    continue
                if (text := self.results.model.text.restore(sentences[path], self.lines[owner])) not in lists[owner]:
                    named = dict(zip(self.lattices.weights, gains[path].tolist(), strict=True))
                    translation = Translation(text, float(scores[path]), named)
                    if self.results.model.text.letters:
                        share = np.exp(translation.score + self._total_costs[owner])
                        translation = replace(translation, probability=min(round(float(share), 6), 1.0))
                    lists[owner][text] = self._annotated(translation, paths.arcs.row(path), owner, request)
        return [list(found.values()) for found in lists]

    def _annotated(self, translation: Translation, path: Ints, owner: int, request: Request) -> Translation:
        if not (request.alignments or request.confidences):
            return translation
        arcs, spellings = path[self.trace.word[path] != NO_ORIGIN], self.lattices.vocab.spellings
        printed = words_holding([spellings[word] for word in self.lattices.graph.label[arcs]], translation.text)
        if request.confidences:
            # A word made of several tokens is as sure as the least sure of them.
            confidences = [1.0] * len(split_tokens(translation.text))
            for words, confidence in zip(printed, self._confidences[arcs].tolist(), strict=True):
                for word in words:
                    confidences[word] = min(confidences[word], confidence)
            translation = replace(translation, confidences=confidences)
        if request.alignments:
            source, typed = self._source_of(path, self.lines[owner])
            sources = self._sources.take(self.trace.word[arcs]).to_lists()
            pairs = ((typed[arc], words) for row, words in zip(sources, printed, strict=True) for arc in row)
            links = {(i, j) for source_words, words in pairs for i in source_words for j in words}
            translation = replace(translation, source=source, links=sorted(links))
        return translation

    def _source_of(self, path: Ints, line: str | None) -> tuple[str, dict[int, range]]:
        """The text that a path translates, and the words in it of each arc of the source tokens."""
        source, units = self.results.source, np.unique(self.trace.unit[path])
        arcs = np.unique(source.origin[self.results.derivations.inputs.take(units[units != NO_ORIGIN]).values])
        spellings, labels = source.tokens.vocab.spellings, source.tokens.graph.label[arcs].tolist()
        tokens = [spellings[label].partition("\t")[0] if label else "" for label in labels]
        text = " ".join(filter(None, tokens)) if line is None else line
        return text, dict(zip(arcs.tolist(), words_holding(tokens, text), strict=True))

    @cached_property
    def _total_costs(self) -> Doubles:
        graph = self.lattices.graph
        return backward_costs(graph, self.lattices.costs(), log_semiring=True)[graph.first_state[:-1]]

    @cached_property
    def _sources(self) -> Ragged:
        return word_sources(self.results)

    @cached_property
    def _confidences(self) -> Doubles:
        graph, tokens = self.lattices.graph, self.results.source.tokens.graph
        first_source = np.append(self._sources.values, 0)[self._sources.offsets]
        places = np.append(compute_levels(tokens)[tokens.sources()], 0)[first_source[self.trace.word]]
        return local_posteriors(graph, posteriors(graph, CONFIDENCE_SCALE * self.lattices.costs()), places)


def _owners(paths: Paths) -> list[int]:
    return np.repeat(np.arange(len(paths.first_path) - 1), np.diff(paths.first_path)).tolist()
