"""Which lines of a block must be searched under their constraints. The others keep their plain translations."""

from itertools import compress
from typing import NamedTuple

from fstmt.cascade.constrained.checks import check_result, find_rejected_by_model, list_word_filters
from fstmt.cascade.constraints import Constraints
from fstmt.cascade.contracts import TargetTransducer
from fstmt.cascade.model import Model
from fstmt.cascade.results import Options, Result
from fstmt.cascade.search import list_composed_stages
from fstmt.cascade.stored_text import fix_text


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
    """By line, the results that can be put right as they are; and the lines that must be searched again."""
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
        if was_rejected:
            wanted[number] = constraints
        elif result.text.strip():  # a blank line stays blank
            checked, broken = check_result(model, constraints, result) if constraints else (result, "")
            may_have_bad_rivals = (
                is_in_search
                or (options.lattice and bool(constraints))
                or len(checked.alternatives) < len(result.alternatives)
            )
            if broken or number in rejected or (may_have_bad_rivals and not is_stored):
                wanted[number] = constraints
            elif may_have_bad_rivals:  # searching again would lose the stored text
                lattice = fix_text(model, checked, checked.text).lattice
                retyped[number] = checked._replace(alternatives=(), lattice=lattice)
            elif checked is not result:
                retyped[number] = checked
    return retyped, wanted
