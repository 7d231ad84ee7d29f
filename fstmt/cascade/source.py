"""From a block of input to what the decoder reads: tokenising, the source stages, and the model's ids."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, takewhile
from operator import is_
from typing import Any, NamedTuple

import numpy as np

from fstmt.cascade.batch import CHOICE_COSTS, DECODER_LABEL, ESTIMATE, FORCED, START, Attribute, Batch
from fstmt.cascade.contracts import InputReader, SourceStage, TargetStage
from fstmt.cascade.model import Model
from fstmt.cascade.protection import list_source_stages, read_as_known_words
from fstmt.cascade.stand_ins import label_forced_arcs
from fstmt.core.arrays import Bools, Ints
from fstmt.core.errors import FstmtError
from fstmt.core.lines import FilePath
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import EPSILON, FIRST_WORD, Vocab
from fstmt.fst.arc_context import Context, WordFeatures, compute_context
from fstmt.fst.graph import Graph
from fstmt.fst.lattice import LatticeBatch
from fstmt.fst.levels import compute_levels
from fstmt.models.word_choice import CHOICES
from fstmt.search.network import Input
from fstmt.text.factors import parse_factored_lines, parse_factors

Block = Sequence[str] | LatticeBatch


class NumberedLines(list[str]):
    """A block of lines that knows where they are from, for messages."""

    def __init__(self, texts: Iterable[str], first: int = 1, file: FilePath | None = None) -> None:
        super().__init__(texts)
        self.first, self.file = first, file

    def __getitem__(self, index: Any) -> Any:
        taken = super().__getitem__(index)
        return NumberedLines(taken, self.first + (index.start or 0), self.file) if isinstance(index, slice) else taken


def tokenise_block(model: Model, block: Block) -> Batch:
    """Lines as lattices of the model's source tokens, each with a single path. Lattices stay as they are."""
    if readers := model.select(InputReader):
        return readers[0].read(block, model)
    if isinstance(block, LatticeBatch):
        return Batch.from_input(block, [None] * len(block))
    factors = []
    if names := model.text.settings.factors:
        where = block if isinstance(block, NumberedLines) else NumberedLines(block)
        block = parse_factored_lines(enumerate(block, where.first), names, str(where.file or "the input"))
        factors = [parse_factors(line, names).factors for line in block]
    lattices = LatticeBatch.from_sentences(list(map(model.text.source_tokens, block)))
    return Batch.from_input(replace(lattices, factors=factors), block)


def apply_source_stages(model: Model, batch: Batch) -> Batch:
    """The batch after all the model's source stages."""
    return apply_stages(model, batch, list_source_stages(model))


def apply_stages(model: Model, batch: Batch, stages: Iterable[SourceStage | TargetStage]) -> Batch:
    """The batch after each of the stages in turn."""
    for stage in stages:
        if not isinstance(batch := stage.apply(batch, model), Batch):
            raise FstmtError(f"the apply method of {stage.name} must return a Batch")
    return batch


def split_source_stages(model: Model) -> tuple[list[SourceStage], list[SourceStage]]:
    """The stages before the first one that depends on the weights, and the rest."""
    stages = list_source_stages(model)
    fixed = list(takewhile(lambda stage: not stage.depends_on_weights, stages))
    return fixed, stages[len(fixed) :]


def list_factor_values(batch: Batch, name: str) -> Iterator[tuple[int, str]]:
    """Each arc that still holds a word of the input, with that word's value for a factor."""
    lattices, starts = batch.lattices, batch.attributes[START].to_array(0).tolist()
    labels = lattices.graph.label.tolist()
    for arc, owner in enumerate(lattices.graph.owners().tolist()) if lattices.factors else ():
        factors, start = lattices.factors[owner], starts[arc]
        if name in factors and factors["word"][start : start + 1] == [lattices.vocab.spellings[labels[arc]]]:
            yield arc, factors[name][start]


def find_untranslatable(model: Model, vocab: Vocab) -> Bools:
    """For each id of a batch's vocabulary, whether it is a word that has no unit to itself, and so must be copied."""
    return np.append(np.zeros(FIRST_WORD, np.bool_), ~model.units.translatable[model.source_vocab.lookup(vocab.words)])


def encode_graph(model: Model, batch: Batch) -> Graph:
    """The batch's graph with the decoder's labels: the model's id for a word, and `-1 - i` for literal i.

    A literal is an arc that is not looked up in the table. The batch's word i is copied as literal i, and the forced
    translations are numbered on from there.
    """
    graph, vocab = batch.lattices.graph, batch.lattices.vocab
    ids = vocab.ids_in(model.source_vocab)
    ids = np.where(model.units.translatable[ids], ids, -1 - np.arange(len(ids), dtype=np.int32))
    ids[:FIRST_WORD] = EPSILON
    labels = ids[graph.label]
    if forced := batch.attributes.get(FORCED):
        labels[forced.rows >= 0] = -1 - len(vocab) - forced.rows[forced.rows >= 0]
    if given := batch.attributes.get(DECODER_LABEL):
        labels = np.where(given.rows >= 0, given.to_array(EPSILON), labels).astype(np.int32)
    return graph._replace(label=labels)


def compute_source_context(model: Model, batch: Batch, features: WordFeatures) -> tuple[Graph, Context]:
    """The batch's graph with the decoder's labels, and the words around each of its arcs.

    Successive stages ask for the same context, so it is cached on the lattices. A changed copy of them starts without.
    """
    cache = vars(batch.lattices)
    if "context" not in cache or not all(map(is_, features, cache["context"][0])):
        graph = encode_graph(model, batch)
        seen = graph._replace(label=label_forced_arcs(batch, model, read_as_known_words(batch, model, graph.label)))
        cache["context"] = features, (graph, compute_context(seen, batch.lattices.costs(), features))
    return cache["context"][1]


def get_choice_costs(batch: Batch) -> Attribute:
    """Each arc's costs for the outcomes of word choice, which are all 0 if no stage has scored them."""
    if CHOICE_COSTS not in batch.attributes:
        return Attribute(np.zeros((1, CHOICES), np.float32), np.zeros(len(batch.lattices.graph.label), np.int64))
    table, rows = batch.attributes[CHOICE_COSTS]
    return Attribute(table, np.maximum(rows, 0))


class Source(NamedTuple):
    """A batch as the decoder reads it. It holds no costs, so that tuning can use it under any weights."""

    batch: Batch
    graph: Graph  # the batch's, with the decoder's labels
    level: Ints
    literals: Ragged
    new_words: list[str]  # target words in literals that the model lacks; their ids follow its vocabulary's

    @staticmethod
    def from_batch(model: Model, batch: Batch) -> "Source":
        """`batch` has been through the source stages."""
        graph, spellings = encode_graph(model, batch), batch.lattices.vocab.spellings
        is_literal, known, new_words = graph.label < 0, model.target_vocab, dict[str, int]()
        used, which = np.unique(-1 - graph.label[is_literal], return_inverse=True)
        labels = graph.label.copy()
        labels[is_literal] = -1 - which
        forced, copies = batch.attributes[FORCED].table if FORCED in batch.attributes else (), len(spellings)
        phrases = [(spellings[each],) if each < copies else forced[each - copies].target for each in used.tolist()]
        ids = [
            known.ids.get(word) or new_words.setdefault(word, len(known) + len(new_words))
            for word in chain.from_iterable(phrases)
        ]
        literals = Ragged.from_lengths(list(map(len, phrases)), np.array(ids, np.int32))
        return Source(batch, graph._replace(label=labels), compute_levels(graph), literals, list(new_words))

    def to_input(self, model: Model) -> Input:
        """The decoder's input under the model's weights."""
        choice_costs, rows = get_choice_costs(self.batch)
        costs = model.compute_costs(self.batch.lattices)
        plain, estimates = (
            Input(self.graph, costs, self.level, self.literals, rows, choice_costs),
            self.batch.attributes.get(ESTIMATE),
        )
        return plain._replace(literal_estimates=estimates.to_array(0).astype(np.float32)) if estimates else plain


def prepare_source(model: Model, block: Block) -> Source:
    """A block after everything that comes before the search."""
    return Source.from_batch(model, apply_source_stages(model, tokenise_block(model, block)))
