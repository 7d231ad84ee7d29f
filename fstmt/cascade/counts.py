"""Reading the count of a plural message as a number that selects its form. See `text/counters.py`."""

from collections.abc import Sequence

import numpy as np

from fstmt.cascade.batch import NO_ARC, Batch, Forced
from fstmt.cascade.contracts import TargetTransducer, UnitSource
from fstmt.cascade.faithful_units import find_faithful_units
from fstmt.cascade.model import Model, Position
from fstmt.core.trie import NO_NODE
from fstmt.grammar.spans import Span
from fstmt.text.verbatim import Sentence

_BEFORE_UNITS = (Position.SOURCE, Position.TERMS, Position.CONSTRAINT)


def find_counts(batch: Batch, model: Model, words: Sequence[str]) -> dict[int, str]:
    """The arc of each sentence's count, with its number. `words` are those of the arcs."""
    has_target_grammar = bool(model.select(TargetTransducer))  # which must see the placeholder itself
    counts, offsets = dict[int, str](), batch.lattices.graph.arc_offsets.tolist()
    for index, line in enumerate(() if batch.earlier or has_target_grammar else batch.lines):
        if isinstance(line, Sentence) and (count := line.counter):
            first, end = offsets[index : index + 2]
            arcs = [arc for arc in range(first, end) if words[arc] == count.placeholder]
            for arc in arcs[count.earlier : count.earlier + 1]:
                if _suits_model(str(count.number), words[arc + 1] if arc + 1 < end else "", model):
                    counts[arc] = str(count.number)
    return counts


def _suits_model(number: str, following: str, model: Model) -> bool:
    """False if the model has seen the next word only after `%d`, as when its corpus had no plural forms."""
    trie, (*firsts, second) = model.units.phrases, model.source_vocab.lookup([number, "%d", following])
    nodes = trie.children(np.full(2, trie.root), np.array(firsts))
    after_number, after_placeholder = (nodes != NO_NODE) & (
        trie.children(np.maximum(nodes, 0), np.full(2, second)) != NO_NODE
    )
    return number in model.target_vocab and bool(after_number or not after_placeholder)


def read_as_numbers(batch: Batch, model: Model, counts: dict[int, str]) -> Batch:
    """The batch with the numbers on their arcs. They must reach the translation, to become placeholders again.

    So they are locked copies, unless only the model's units can read them, and all of those keep them.
    """
    keeps_digits, ids = model.derive(find_faithful_units).keeps_digits, model.source_vocab.ids
    has_others = len(model.select(UnitSource)) > 1 or any(each.position in _BEFORE_UNITS for each in model.components)
    copies, copy_of, spans = list[Forced](), np.full(len(batch.lattices.graph.label), NO_ARC), []
    for arc, number in counts.items():
        if has_others or not keeps_digits[ids.get(number, 0)]:
            copy_of[arc] = len(copies)
            copies.append(Forced(number, [number], is_locked=True))
        else:
            spans.append(Span((arc,), [number]))
    batch = batch.with_forced(copies, copy_of) if copies else batch
    return batch.replace_spans(spans) if spans else batch
