"""Which lines of a block must be searched under their constraints. The others keep their plain translations."""

from itertools import compress
from typing import NamedTuple

from fstmt.cascade.constrained.checks import check_line, find_rejected_by_model, list_word_filters
from fstmt.cascade.constraints import Constraints
from fstmt.cascade.contracts import TargetTransducer
from fstmt.cascade.model import Model
from fstmt.cascade.results import Options, Result
from fstmt.cascade.search import list_composed_stages


class PlainLine(NamedTuple):
    """A line as it was translated with no look-ahead at the constraints."""

    result: Result
    constraints: Constraints
    source: str | None  # of its first sentence
    is_stored: bool  # whether a memory gave its text, or part of it
    was_rejected: bool  # whether the search or a target stage found nothing for one of its sentences


def select_lines(
    model: Model, lines: dict[int, PlainLine], options: Options, is_exact: bool
) -> tuple[dict[int, Result], dict[int, Constraints]]:
    """By line, the results that change as required phrases are retyped; and the lines whose results will not do."""
    stages, wants_rivals = list_composed_stages(model), options.nbest > 1 or options.lattice
    has_filters = bool(list_word_filters(model))
    # What prefers one translation to another, or filters a whole list, must be inside the search whatever its best is.
    is_in_search = any(
        is_exact or (stage.is_acceptor and (stage.needs_rivals or wants_rivals)) or (has_filters and wants_rivals)
        for stage in stages
    )
    has_grammars = bool(model.select(TargetTransducer))
    doubtful = {number: line for number, line in lines.items() if line.is_stored or has_grammars}
    texts, sources = [line.result.text for line in doubtful.values()], [line.source for line in doubtful.values()]
    rejected = set(compress(doubtful, find_rejected_by_model(model, texts, sources))) if doubtful else ()
    retyped, wanted = {}, {}
    for number, (result, constraints, _, is_stored, was_rejected) in lines.items():
        if was_rejected or result.text.strip():  # a blank line stays blank
            text, broken = check_line(model, constraints, result.text) if constraints else (result.text, "")
            is_listed = (is_in_search or (wants_rivals and bool(constraints))) and not is_stored
            if broken or is_listed or was_rejected or number in rejected:
                wanted[number] = constraints
            elif text != result.text:
                retyped[number] = result._replace(text=text)
    return retyped, wanted
