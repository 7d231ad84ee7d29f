"""N-best lists that reach their length: inputs with too few translations are searched again, more widely."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fstmt.fst.lattice import LatticeBatch
from fstmt.search.decoder import MAX_EXPANSIONS
from fstmt.system.answers.candidates import Candidates
from fstmt.system.answers.outputs import Answer, Request, SecondPass, Translation
from fstmt.system.custom.constrained import constrained_search, refuse_target_grammars
from fstmt.system.results import Results
from fstmt.system.source import prepare

_NO_BEAM = 1e4
_GROWTH = 4


def some_of(batch: LatticeBatch, start: int, stop: int) -> LatticeBatch:
    graph, _ = batch.graph.take(np.arange(start, stop))
    return replace(batch, graph=graph, names=batch.names[start:stop], factors=batch.factors[start:stop])


def answer(results: Results, lines: Sequence[str | None], second_pass: SecondPass, request: Request) -> Answer:
    if request.alignments or request.confidences:
        refuse_target_grammars(results.model, "links and confidences")
    candidates = Candidates.of(results, lines, second_pass, results.model.search)
    lists = candidates.translations(request, request.nbest)
    for index, found in enumerate(lists):
        if len(found) < request.nbest:
            lists[index] = _filled(found, candidates, index, request)
    return Answer(lists, candidates.lattices)


def _filled(found: list[Translation], first: Candidates, index: int, request: Request) -> list[Translation]:
    model, tokens = first.results.model, first.results.source.tokens
    source, search = prepare(model, some_of(tokens, index, index + 1)), replace(model.search, beam=_NO_BEAM)
    second_pass, size, tries = SecondPass(first.second_pass.rescorings), 0, request.nbest
    while True:
        search, tries = replace(search, expansions=min(_GROWTH * search.expansions, MAX_EXPANSIONS)), 2 * tries
        candidates = Candidates.of(
            constrained_search(model, source, _NO_BEAM, search), [first.lines[index]], second_pass, search
        )
        (wider,) = candidates.translations(request, tries)
        # A search that is allowed more and finds no more has seen everything.
        size, old_size = len(candidates.lattices.graph.label), size
        if len(wider) == request.nbest or size == old_size:
            break
    choice = found[:1] if first.second_pass.mbr else []
    return [*choice, *(each for each in wider if not choice or each.text != choice[0].text)][: request.nbest]
