"""Reading results off the final lattices: the chosen translation, its rivals, and the details of each."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from fstmt.cascade.batch import END, FIRST_SOURCE, LAST_SOURCE, NO_ARC, START, STEP, TARGET_WORD, Batch
from fstmt.cascade.contracts import TargetStage
from fstmt.cascade.links import Trace, compute_local_posteriors, sort_by_position, trace_search
from fstmt.cascade.results import Options, Result
from fstmt.cascade.search import Search
from fstmt.core.arrays import Doubles, Ints, Longs
from fstmt.core.lines import split_tokens
from fstmt.fst.paths import Paths, backward_costs, best_paths, nbest, path_features, path_labels
from fstmt.fst.pruning import posteriors
from fstmt.fst.times import fill_times, unknown_times
from fstmt.text.token_positions import locate_tokens
from fstmt.text.verbatim import needs_links


@dataclass(frozen=True)
class Hypotheses:
    """A search, and its lattices after the target stages."""

    search: Search
    batch: Batch

    def build_results(self, options: Options, paths_to_try: int) -> list[Result]:
        """A result for each input. Its alternatives are the distinct texts among its `paths_to_try` best paths."""
        lattices, text = self.batch.lattices, self.search.model.text
        lists: list[dict[str, Result]] = [{} for _ in self.batch.lines]
        rivals = [nbest(lattices.graph, lattices.costs(), paths_to_try)] if options.nbest > 1 else []
        for paths in [self.chosen_paths, *rivals]:
            features = path_features(lattices.graph, paths)
            scores = 0.0 - np.einsum("pf,f->p", features.astype(np.float64), lattices.weight_vector())
            sentences, gains = lattices.vocab.decode(path_labels(lattices.graph, paths)), 0 - features
            for path, owner in enumerate(np.repeat(np.arange(len(lists)), np.diff(paths.first_path)).tolist()):
                if len(lists[owner]) == options.nbest:
                    continue
                if (line := text.restore(sentences[path], self.batch.lines[owner])) not in lists[owner]:
                    result = Result(line)
                    if options.wants_details:
                        named = dict(zip(lattices.weights, gains[path].tolist(), strict=True))
                        result = Result(line, float(scores[path]), named)
                        result = self._add_details(result, paths.arcs.row(path), owner, options)
                    if needs_links(self.batch.lines[owner]):
                        result = result._replace(origins=self._trace_tokens(paths.arcs.row(path)))
                    lists[owner][line] = result
        kept = lattices if options.lattice else [None] * len(lists)
        ranked = zip((found.values() for found in lists), kept, strict=True)
        return [first._replace(alternatives=rest, lattice=lattice) for (first, *rest), lattice in ranked]

    @cached_property
    def chosen_paths(self) -> Paths:
        """The path to print for each input."""
        for stage in reversed(self.search.model.select(TargetStage)):
            if paths := stage.choose(self.batch, self.search.model):
                return paths
        return best_paths(self.batch.lattices.graph, self.batch.lattices.costs())

    def _add_details(self, result: Result, path: Ints, owner: int, options: Options) -> Result:
        if self.search.model.text.letters:
            share = np.exp(result.score + self._total_costs[owner])
            result = result._replace(probability=min(round(float(share), 6), 1.0))
        if options.tree:
            result = result._replace(tree=self._write_tree(self._list_steps(path)))
        if not (options.alignments or options.confidences):
            return result
        arcs = path[self._target_words[path] != NO_ARC]
        printed = locate_tokens(self.batch.get_words(arcs), result.text)
        if options.confidences:
            # A word made of several tokens is as sure as the least sure of them.
            confidences = [1.0] * len(split_tokens(result.text))
            for words, confidence in zip(printed, self._confidences[arcs].tolist(), strict=True):
                for word in words:
                    confidences[word] = min(confidences[word], confidence)
            result = result._replace(confidences=confidences)
        if options.alignments:
            sources = self.trace.linked.take(self._target_words[arcs]).to_lists()
            source, typed = self.locate_source(path, owner)
            pairs = ((typed.get(arc, ()), words) for row, words in zip(sources, printed, strict=True) for arc in row)
            links = {(i, j) for source_words, words in pairs for i in source_words for j in words}
            earlier = self.search.source.batch.earlier
            times = earlier[owner].result.source_times if earlier else self._time_words(source, typed)
            result = result._replace(source=source, links=sorted(links), source_times=times)
        return result

    def _trace_tokens(self, path: Ints) -> list[tuple[str, list[int]]]:
        arcs, (starts, ends) = path[self._target_words[path] != NO_ARC], self._input_spans
        sources = self.trace.linked.take(self._target_words[arcs]).to_lists()
        positions = ([position for arc in row for position in range(starts[arc], ends[arc])] for row in sources)
        return list(zip(self.batch.get_words(arcs), positions, strict=True))

    def locate_source(self, path: Ints, owner: int) -> tuple[str, dict[int, list[int]]]:
        """The text that a path translates, and the words in it of each source arc that the path may have read."""
        source, written = self.trace.source, self._target_words[path]
        linked = self.trace.linked.take(written[written != NO_ARC]).values
        read = self.trace.read.take(self._list_steps(path)).values
        # A target stage may have dropped the wordless step that completes a rule.
        read = np.append(read, np.setdiff1d(linked, read))
        if (line := self.batch.lines[owner]) is None:
            arcs = sort_by_position(source, read)
            tokens = source.get_words(arcs)
            text = " ".join(filter(None, tokens))
            return text, dict(zip(arcs.tolist(), map(list, locate_tokens(tokens, text)), strict=True))
        if earlier := self.search.source.batch.earlier:
            line, places = earlier[owner].result.source or "", earlier[owner].places
        else:
            places = locate_tokens(self.search.model.text.source_tokens(line), line)
        starts, ends = self._input_spans
        words = {arc: list(chain.from_iterable(places[starts[arc] : ends[arc]])) for arc in read.tolist()}
        return line, words

    def _list_steps(self, path: Ints) -> Longs:
        steps = self.batch.attributes[STEP].rows[path]
        return np.unique(steps[steps != NO_ARC])

    def _time_words(self, text: str, words_of_arc: dict[int, list[int]]) -> list[tuple[float, float]] | None:
        """The start and end of each word of the text that was translated, if its arcs have times."""
        if self._source_times is None:
            return None
        times = unknown_times(len(split_tokens(text)))
        for arc, words in words_of_arc.items():
            times[words] = self._source_times[arc]
        return fill_times(times)

    @cached_property
    def _source_times(self) -> Doubles | None:
        return self.trace.source.get_times()

    @property
    def _target_words(self) -> Longs:
        return self.batch.attributes[TARGET_WORD].rows

    @cached_property
    def _spans(self) -> list[list[int]]:
        return [self.trace.source.attributes[name].to_array(0).tolist() for name in (START, END)]

    @cached_property
    def _input_spans(self) -> list[list[int]]:
        """Like `_spans`, but in a chain they count the tokens of the first system's input."""
        source = self.trace.source
        if not source.earlier:
            return self._spans
        first, last = (source.attributes[name].to_array(-1) for name in (FIRST_SOURCE, LAST_SOURCE))
        low, high = np.minimum(first, last), np.maximum(first, last)  # a term's pivot words may have changed places
        return [np.where(low < 0, np.maximum(high, 0), low).tolist(), (high + 1).tolist()]

    @cached_property
    def _total_costs(self) -> Doubles:
        graph = self.batch.lattices.graph
        return backward_costs(graph, self.batch.lattices.costs(), log_semiring=True)[graph.first_state[:-1]]

    @cached_property
    def trace(self) -> Trace:
        return trace_search(self.search)

    @cached_property
    def _write_tree(self) -> Callable[[Longs], str]:
        from fstmt.cascade.parses import DerivationReader

        return DerivationReader(self.search).write_tree

    @cached_property
    def _confidences(self) -> Doubles:
        graph, sources = self.batch.lattices.graph, self.trace.linked
        first_source = np.append(sources.values, NO_ARC)[sources.offsets]
        places = np.array([*self._spans[0], 0])[first_source[self._target_words]]
        return compute_local_posteriors(graph, posteriors(graph, self.batch.lattices.costs()), places)
