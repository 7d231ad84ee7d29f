"""N-best lists that reach their length: inputs with too few translations are searched again, more widely."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fstmt.search.decoder import MAX_EXPANSIONS
from fstmt.system.answers.candidates import Candidates
from fstmt.system.answers.outputs import Answer, Request, SecondPass, Translation
from fstmt.system.custom.constrained import constrained_search, refuse_target_grammars
from fstmt.system.pieces import some_of
from fstmt.system.results import Results
from fstmt.system.source import prepare

_NO_BEAM = 1e4
_GROWTH = 4
_WORK_AT_ONCE = 10_000  # inputs times their expansions or paths; this bounds the memory that lattices take


def answer(results: Results, lines: Sequence[str | None], second_pass: SecondPass, request: Request) -> Answer:
    if request.alignments or request.confidences:
        refuse_target_grammars(results.model, "links and confidences")
    candidates = Candidates.of(results, lines, second_pass, results.model.search)
    lists = candidates.translations(request, request.nbest)
    short = [index for index, found in enumerate(lists) if len(found) < request.nbest]
    for index, wider in _widened(candidates, short, request):
        choice = lists[index][:1] if second_pass.mbr else []
        others = (each for each in wider if not choice or each.text != choice[0].text)
        lists[index] = [*choice, *others][: request.nbest]
    return Answer(lists, candidates.lattices)


def _widened(first: Candidates, short: list[int], request: Request) -> Iterator[tuple[int, list[Translation]]]:
    """The inputs at these indices, each with the list from a search that is wide enough."""
    model, tokens = first.results.model, first.results.source.tokens
    search, second_pass = replace(model.search, beam=_NO_BEAM), SecondPass(first.second_pass.rescorings)
    sizes, tries = dict.fromkeys(short, 0), request.nbest  # of the last lattice of each that is still short
    while waiting := list(sizes):
        search, tries = replace(search, expansions=min(_GROWTH * search.expansions, MAX_EXPANSIONS)), 2 * tries
        at_once = max(_WORK_AT_ONCE // max(search.expansions, tries), 1)
        for indices in (waiting[start : start + at_once] for start in range(0, len(waiting), at_once)):
            results = constrained_search(model, prepare(model, some_of(tokens, indices)), _NO_BEAM, search)
            candidates = Candidates.of(results, [first.lines[index] for index in indices], second_pass, search)
            lists, new_sizes = candidates.translations(request, tries), np.diff(candidates.lattices.graph.arc_offsets)
            for index, wider, size in zip(indices, lists, new_sizes.tolist(), strict=True):
                # A search that is allowed more and finds no more has seen everything.
                if size == sizes.pop(index) or len(wider) == request.nbest:
                    yield index, wider
                else:
                    sizes[index] = size
