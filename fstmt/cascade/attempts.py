"""Searching a batch, and searching again, more widely, for the inputs whose results fall short."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from fstmt.cascade.batch import END, MATCH, STEP, Batch
from fstmt.cascade.contracts import Machine, TargetStage
from fstmt.cascade.hypotheses import Hypotheses
from fstmt.cascade.model import Model, Position
from fstmt.cascade.results import Match, Notice, Options, Result
from fstmt.cascade.search import Search, get_search_settings, list_composed_stages
from fstmt.cascade.source import Source
from fstmt.core.errors import FstmtError
from fstmt.core.ragged import Ragged
from fstmt.search.decoder import MAX_EXPANSIONS, SearchSettings
from fstmt.text.accelerators import may_have_accelerator, move_like
from fstmt.text.verbatim import needs_links

_WIDER = ((10.0, 200), (40.0, 2000))  # the beams and expansions to try where a component rejects all that was found
_MAX_EDGES = 300_000  # in such a search of one sentence
_NO_BEAM, _GROWTH = 1e4, 4  # for lists that are too short: the beam, and the factor on the expansions in each round
_WORK_AT_ONCE = 10_000  # inputs times their expansions or paths; this bounds the memory that lattices take


@dataclass(frozen=True)
class Searcher:
    """Finds the results for a batch that has been through the source stages."""

    model: Model
    options: Options
    batch: Batch
    exact_states: int | None = None  # the budget, if pynini searches in the decoder's place

    def solve(self) -> list[Result]:
        """A result for each input."""
        settings, stages = get_search_settings(self.model, self.batch), self.model.select(TargetStage)
        keeps_rivals = self.options.wants_details or any(stage.needs_rivals for stage in stages)
        if self.exact_states and self.options.wants_details:
            raise FstmtError("exact search gives the best translation alone: no lists, details or lattices")
        results, _ = self._attempt(None, settings, settings.beam * keeps_rivals)
        if not self.exact_states and self.model.derive(_has_opaque_constraints):
            for index in (index for index, result in enumerate(results) if result.is_rejected):
                results[index] = self._search_widely(index, settings)
        if self.options.nbest > 1:
            self._fill_lists(results, settings)
        return results

    def _search(
        self, indices: Sequence[int] | None, settings: SearchSettings, width: float
    ) -> tuple[Search, Sequence[int]]:
        """Search these inputs, or all. Also returns where their lattices are in the search."""
        source = Source.from_batch(self.model, self.batch if indices is None else self.batch.take(indices))
        if self.exact_states:
            from fstmt.cascade.exact_search import search_exactly

            return search_exactly(self.model, source, self.exact_states), range(source.graph.size)
        return Search.run(self.model, source, width, settings), range(source.graph.size)

    def _attempt(
        self, indices: Sequence[int] | None, settings: SearchSettings, width: float, paths: int = 0
    ) -> tuple[list[Result], list[int]]:
        """One search, which keeps the paths within `width` of the best. Returns results, and lattices' sizes."""
        model, (search, places) = self.model, self._search(indices, settings, width)
        lines, steps = search.source.batch.lines, None
        if width or search.list_target_stages() or any(map(needs_links, lines)):
            final = search.apply_target_stages()
            hypotheses = Hypotheses(search, final)
            results = hypotheses.build_results(self.options, paths or self.options.nbest)
            graph, notices = final.lattices.graph, list(final.notices)
            steps = hypotheses.chosen_paths.arcs.mapped(final.attributes[STEP].rows.astype(np.int32))
        else:
            results = list(map(Result, map(model.text.restore, search.get_sentences(), lines)))
            graph, notices = search.derivations.graph, []
        for index in np.flatnonzero(~search.derivations.found).tolist():
            names = " or ".join(machine.name for machine in model.select(Machine) if not machine.features)
            notices.append((index, Notice("rejected", f"{names} rejects every translation found, so it is left blank")))
        for index, notice in chain(notices, self._find_losses(search, steps)):
            results[index] = results[index].with_warning(notice)
        for index, match in _find_repairs(search, steps):
            text, line = results[index].text, lines[index] or ""
            # A translator has chosen that key, and users know it.
            if may_have_accelerator(text) and not may_have_accelerator(model.text.strip_accelerator(line)):
                text = move_like(text, match.target)
            results[index] = results[index]._replace(text=text, match=match)
        sizes = np.diff(graph.arc_offsets).tolist()
        return (results, sizes) if indices is None else ([results[at] for at in places], [sizes[at] for at in places])

    def _find_losses(self, search: Search, steps: Ragged | None) -> Iterable[tuple[int, Notice]]:
        """Notices of what the search had to give up. `steps` are those of the chosen paths, if there were several."""
        return ()

    def _search_widely(self, index: int, first: SearchSettings) -> Result:
        """Search one input ever more widely, until something is accepted."""
        length = int(self.batch.take([index]).attributes[END].to_array(0).max(initial=0))
        for beam, expansions in _WIDER:
            expansions = max(first.expansions, min(expansions, _MAX_EDGES // (length + 1)))
            wider = replace(first, beam=max(first.beam, beam), expansions=expansions)
            (result,), _ = self._attempt([index], wider, wider.beam if self.model.select(TargetStage) else first.beam)
            if not result.is_rejected:
                break
        return result

    def _fill_lists(self, results: list[Result], first: SearchSettings) -> None:
        """Lengthen the n-best lists that are too short, until they are long enough or the model has no more."""
        wanted, settings = self.options.nbest, replace(first, beam=_NO_BEAM)
        by_cost = self.model.keep_components(lambda component: component.position != Position.DECISION)
        searcher, paths = replace(self, model=by_cost, options=replace(self.options, lattice=False)), wanted
        sizes = {
            index: 0 for index, result in enumerate(results) if len(result.nbest) < wanted and not result.is_rejected
        }
        while waiting := list(sizes):
            settings = replace(settings, expansions=min(_GROWTH * settings.expansions, MAX_EXPANSIONS))
            paths *= 2
            at_once = max(_WORK_AT_ONCE // max(settings.expansions, paths), 1)
            for indices in (waiting[start : start + at_once] for start in range(0, len(waiting), at_once)):
                for index, wider, size in zip(
                    indices, *searcher._attempt(indices, settings, _NO_BEAM, paths), strict=True
                ):
                    # A search that is allowed more and finds no more has seen everything.
                    if size != sizes.pop(index) and len(wider.nbest) < wanted:
                        sizes[index] = size
                        continue
                    head = wider._replace(lattice=results[index].lattice) if by_cost is self.model else results[index]
                    others = [each for each in wider.nbest if each.text != head.text]
                    results[index] = head._replace(alternatives=others[: wanted - 1])


def _find_repairs(search: Search, steps: Ragged | None) -> Iterable[tuple[int, Match]]:
    """The inputs whose chosen paths go through the frame of a close match, each with that match."""
    if not (matches := search.source.batch.attributes.get(MATCH)):
        return ()
    found = search.derivations
    steps = steps or Ragged(found.graph.arc_offsets, np.arange(len(found.graph.label), dtype=np.int32))
    arcs = steps.filtered(steps.values >= 0).expanded(found.inputs)
    rows = matches.rows[arcs.values]
    chosen = dict(zip(arcs.owners()[rows >= 0].tolist(), rows[rows >= 0].tolist(), strict=True))
    return ((index, matches.table[row]) for index, row in chosen.items())


def _has_opaque_constraints(model: Model) -> bool:
    """Whether a component may reject translations that cannot be composed with the options, as constraints are."""
    later = model.select(TargetStage)[len(list_composed_stages(model)) :]
    filters = (machine for machine in model.select(Machine) if not machine.features)
    return any(type(stage).apply is not TargetStage.apply for stage in later) or any(
        machine.get_scorer(model).reads == "tuples" for machine in filters
    )
