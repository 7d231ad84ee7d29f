"""Searching a batch, and searching again, more widely, for the inputs whose results fall short."""

from dataclasses import dataclass, replace

import numpy as np

from fstmt.cascade.batch import END, NO_ARC, SURCHARGE, Batch
from fstmt.cascade.contracts import Machine, TargetStage
from fstmt.cascade.hypotheses import Hypotheses
from fstmt.cascade.model import Model, Position
from fstmt.cascade.results import Notice, Options, Result
from fstmt.cascade.search import Search, get_search_settings
from fstmt.cascade.source import Source
from fstmt.core.errors import FstmtError
from fstmt.core.vocab import EPSILON
from fstmt.fst.graph import Graph
from fstmt.search.decoder import MAX_EXPANSIONS, SearchSettings
from fstmt.text.verbatim import needs_links

_WIDER = ((10.0, 200), (40.0, 2000))  # the beams and expansions to try where a constraint rejects all that was found
_MAX_EDGES = 300_000  # in such a search of one sentence
_OMISSION_COST = 30.0
_NO_BEAM, _GROWTH = 1e4, 4  # for lists that are too short: the beam, and the factor on the expansions in each round
_WORK_AT_ONCE = 10_000  # inputs times their expansions or paths; this bounds the memory that lattices take
_OMITTED = Notice("omitted", "a word is left out, as each of its translations is forbidden")


@dataclass(frozen=True)
class Searcher:
    """Finds the results for batches that have been through the source stages."""

    model: Model
    options: Options
    exact_states: int | None = None  # the budget, if pynini searches in the decoder's place

    def solve(self, batch: Batch) -> list[Result]:
        """A result for each input."""
        settings, stages = get_search_settings(self.model, batch), self.model.select(TargetStage)
        keeps_rivals = self.options.wants_details or any(stage.needs_rivals for stage in stages)
        results, _ = self._attempt(batch, settings, settings.beam * keeps_rivals)
        if not self.exact_states:
            self._retry_rejected(batch, results)
        if self.options.nbest > 1:
            self._fill_lists(batch, results)
        return results

    def _attempt(
        self, batch: Batch, settings: SearchSettings, width: float, paths: int = 0
    ) -> tuple[list[Result], Graph]:
        """One search, which keeps the paths within `width` of the best. Returns the results, and their lattices."""
        model, source = self.model, Source.from_batch(self.model, batch)
        if self.exact_states:
            from fstmt.cascade.exact_search import search_exactly

            if self.options.wants_details:
                raise FstmtError("exact search gives the best translation alone: no lists, details or lattices")
            search = search_exactly(model, source, self.exact_states)
        else:
            search = Search.run(model, source, width, settings)
        if width or model.select(TargetStage) or any(map(needs_links, batch.lines)):
            final = search.apply_target_stages()
            results = Hypotheses(search, final).build_results(self.options, paths or self.options.nbest)
            graph, notices = final.lattices.graph, list(final.notices)
        else:
            results = list(map(Result, map(model.text.restore, search.get_sentences(), batch.lines)))
            graph, notices = search.derivations.graph, []
        for index in np.flatnonzero(~search.derivations.found).tolist():
            names = " or ".join(machine.name for machine in model.select(Machine) if not machine.features)
            notices.append((index, Notice("rejected", f"{names} rejects every translation found, so it is left blank")))
        for index, notice in notices:
            results[index] = results[index].with_warning(notice)
        return results, graph

    def _retry_rejected(self, batch: Batch, results: list[Result]) -> None:
        """Replace the results that a machine or a target stage rejected, where a wider search does better."""
        if not (rejected := [index for index, result in enumerate(results) if result.warnings and result.is_rejected]):
            return
        first = get_search_settings(self.model, batch)
        doubled = replace(first, beam=2 * first.beam, expansions=min(2 * first.expansions, MAX_EXPANSIONS))
        for index, result in zip(rejected, self._attempt(batch.take(rejected), doubled, doubled.beam)[0], strict=True):
            results[index] = self._search_hard(batch.take([index])) if result.is_rejected else result

    def _search_hard(self, one: Batch) -> Result:
        """Search one input ever more widely and, if a constraint still leaves no path, let words be left out."""
        first, length = get_search_settings(self.model, one), int(one.attributes[END].to_array(0).max(initial=0))
        for beam, expansions in _WIDER:
            expansions = max(first.expansions, min(expansions, _MAX_EDGES // (length + 1)))
            wider = replace(first, beam=max(first.beam, beam), expansions=expansions)
            (result,), _ = self._attempt(one, wider, wider.beam if self.model.select(TargetStage) else first.beam)
            if not result.is_rejected:
                return result
        if Search.run(self.model, Source.from_batch(self.model, one), 0, wider).derivations.found.all():
            return result
        (shorter,), _ = self._attempt(_allow_omissions(one), replace(wider, beam=4 * _OMISSION_COST), first.beam)
        return result if shorter.is_rejected else shorter.with_warning(_OMITTED)

    def _fill_lists(self, batch: Batch, results: list[Result]) -> None:
        """Lengthen the n-best lists that are too short, until they are long enough or the model has no more."""
        wanted, settings = self.options.nbest, replace(get_search_settings(self.model, batch), beam=_NO_BEAM)
        by_cost = self.model.keep_components(lambda component: component.position != Position.DECISION)
        searcher, paths = Searcher(by_cost, replace(self.options, lattice=False)), wanted
        sizes = {index: 0 for index, result in enumerate(results) if len(result.nbest) < wanted and not result.warnings}
        while waiting := list(sizes):
            settings = replace(settings, expansions=min(_GROWTH * settings.expansions, MAX_EXPANSIONS))
            paths *= 2
            at_once = max(_WORK_AT_ONCE // max(settings.expansions, paths), 1)
            for indices in (waiting[start : start + at_once] for start in range(0, len(waiting), at_once)):
                found, graph = searcher._attempt(batch.take(indices), settings, _NO_BEAM, paths)
                for index, wider, size in zip(indices, found, np.diff(graph.arc_offsets).tolist(), strict=True):
                    # A search that is allowed more and finds no more has seen everything.
                    if size != sizes.pop(index) and len(wider.nbest) < wanted:
                        sizes[index] = size
                        continue
                    head = wider._replace(lattice=results[index].lattice) if by_cost is self.model else results[index]
                    others = [each for each in wider.nbest if each.text != head.text]
                    results[index] = head._replace(alternatives=others[: wanted - 1])


def _allow_omissions(batch: Batch) -> Batch:
    """The batch with a costly epsilon beside each arc. A forced translation is the last to go."""
    graph, arcs = batch.lattices.graph, np.arange(len(batch.lattices.graph.label))
    twice, label = np.tile(arcs, 2), np.append(graph.label, np.full_like(graph.label, EPSILON))
    wider, order = Graph.from_arcs(
        graph.first_state, graph.sources()[twice], graph.next_state[twice], label, graph.features[twice]
    )
    origin = np.append(arcs, np.full(len(arcs), NO_ARC))[order]
    surcharge = np.append(0 * arcs, _OMISSION_COST * (1 + batch.find_forced_arcs())).astype(np.float32)[order]
    return batch.rewrite(replace(batch.lattices, graph=wider), origin).with_attribute(SURCHARGE, surcharge)
