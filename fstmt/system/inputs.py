"""Whatever a user translates, as batches of lattices of the model's source tokens."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count, groupby, islice
from typing import Any, NamedTuple

from fstmt.core.vocab import Vocab
from fstmt.fst.graph import Graph
from fstmt.fst.lattice import Lattice, LatticeBatch
from fstmt.system.custom.cascade import NumberedLines, before_search, numbered
from fstmt.system.input_types import check_collection, check_item, is_pynini
from fstmt.system.letters.recall import recalled
from fstmt.system.model import Model
from fstmt.system.speech.heard import heard
from fstmt.system.unknown.alternatives import with_alternatives
from fstmt.text.factors import Factors, parse_factored_lines, parse_factors

# A line of text, a Lattice, a pynini FST, or a recogniser's hypotheses as pairs of text and log probability.
Translatable = Any
Block = Sequence[str] | LatticeBatch

BLOCK_SIZE = 500
_BATCH_SIZE = 100_000  # arcs


class Batch(NamedTuple):
    tokens: LatticeBatch
    lines: Sequence[str | None]  # the text as typed, which the output's case and spacing follow


def is_single(given: Any) -> bool:
    """Whether this is one thing to translate, rather than a collection of them."""
    if isinstance(given, str | Lattice) or is_pynini(given):
        return True
    first = given[0] if isinstance(given, Sequence) and given else None
    return isinstance(first, tuple | list) and len(first) == 2 and not isinstance(first[1], str | tuple | list)


def blocks_of(items: Iterable[Translatable]) -> Iterator[Block]:
    done = 0
    for block in _blocks_of(items):
        yield block if isinstance(block, LatticeBatch) else next(numbered([block], first=done + 1))
        done += len(block)


def _blocks_of(items: Iterable[Translatable]) -> Iterator[Block]:
    check_collection(items)
    checked = [items] if isinstance(items, LatticeBatch) else map(check_item, items, count())
    for is_text, run in groupby(checked, lambda item: isinstance(item, str)):
        if is_text:
            yield from iter(lambda run=run: list(islice(run, BLOCK_SIZE)), [])  # type: ignore[misc]  # noqa: B031
        else:
            yield from _joined(map(_as_lattices, run))


def _joined(batches: Iterable[LatticeBatch]) -> Iterator[LatticeBatch]:
    """Neighbours with the same features go together, as each batch has a fixed cost."""
    held: list[LatticeBatch] = []
    size = 0
    for batch in batches:
        if held and (size > _BATCH_SIZE or list(batch.weights.items()) != list(held[0].weights.items())):
            yield _as_one(held)
            held, size = [], 0
        held.append(batch)
        size += len(batch.graph.label) + _BATCH_SIZE // BLOCK_SIZE
    if held:
        yield _as_one(held)


def _as_one(batches: list[LatticeBatch]) -> LatticeBatch:
    if len(batches) == 1:
        return batches[0]
    vocab, given = Vocab(), {id(batch.vocab): batch.vocab for batch in batches}
    ids = {key: vocab.add_all(words) for key, words in given.items()}
    graphs = [batch.graph._replace(label=ids[id(batch.vocab)][batch.graph.label]) for batch in batches]
    names = [name for batch in batches for name in batch.names]
    return LatticeBatch(Graph.concatenate(graphs), vocab, batches[0].weights, names)


def _as_lattices(item: Translatable) -> LatticeBatch:
    if isinstance(item, LatticeBatch):
        return item
    if isinstance(item, Sequence):
        item = Lattice.from_hypotheses(item)
    return (item if isinstance(item, Lattice) else Lattice.from_pynini(item)).as_batch()


def tokenise(model: Model, block: Block) -> Batch:
    if isinstance(block, LatticeBatch):
        lines = [None] * len(block)
        return Batch(with_alternatives(model, before_search(model, heard(model, block), lines)), lines)
    block, factors = _analysed(block, model.text.settings.factors)
    sentences = list(map(model.text.source_tokens, block))
    tokens = recalled(model, sentences) if model.memory else LatticeBatch.from_sentences(sentences)
    return Batch(with_alternatives(model, replace(before_search(model, tokens, block), factors=factors)), block)


def _analysed(lines: Sequence[str], names: Sequence[str]) -> tuple[Sequence[str], list[Factors]]:
    """The lines as plain words, and their factors."""
    if not names:
        return lines, []
    where = lines if isinstance(lines, NumberedLines) else next(numbered([lines]))
    plain = parse_factored_lines(zip(where.numbers, lines, strict=True), names, str(where.file or "the input"))
    return NumberedLines(plain, where.numbers, where.file), [parse_factors(line, names).factors for line in plain]
