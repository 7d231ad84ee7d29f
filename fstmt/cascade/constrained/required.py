"""Keeping the paths that hold a required phrase, which is matched token by token and in any case."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

import numpy as np

from fstmt.cascade.constrained.lattices import OptionLattices
from fstmt.cascade.constrained.vocabulary import fold_token
from fstmt.cascade.model import Model
from fstmt.core.arrays import Ints
from fstmt.core.jit import inline, kernel
from fstmt.core.ragged import Ragged, get_row
from fstmt.core.vocab import FIRST_WORD, Vocab
from fstmt.fst.graph import Graph
from fstmt.fst.size_limit import check_size
from fstmt.fst.table_compose import TableAcceptors, compose_with_tables

_REMEMBERED_PHRASES = 4096


def require_phrases(
    model: Model, lattices: OptionLattices, phrases: Sequence[list[str]], beam: float
) -> OptionLattices:
    """The paths of lattice i that hold the tokens `phrases[i]`. A state of the acceptor counts those still to come."""
    known, folded = model.derive(_fold_target_words)
    extra = Vocab()

    def number(tokens: Iterable[str]) -> list[int]:
        return [known.ids.get(token) or len(known) + extra.add(token) for token in map(fold_token, tokens)]

    graph, wanted = lattices.graph, Ragged.from_rows(list(map(number, phrases)))
    words = lattices.moves.words.mapped(np.append(folded, np.array(number(lattices.new_words), np.int32)))
    sizes, arcs = wanted.lengths + 1, np.arange(len(graph.label), dtype=np.int32)
    check_size(len(arcs) * int(sizes.max(initial=0)))
    table = np.empty((len(arcs), sizes.max(initial=0)), np.int32)
    _tabulate_matching(graph, words, wanted, table)
    product = compose_with_tables(
        graph, lattices.costs(), TableAcceptors(table, arcs, sizes, np.ones_like(sizes)), beam
    )
    completes = (product.acceptor_state > 0) & (table[product.origin, product.acceptor_state] == 0)
    return lattices.with_product(product).with_progress(completes)


def tokenise_required(model: Model, phrases: Iterable[str]) -> list[list[str]]:
    """The target tokens of each phrase. They are needed in every attempt, so they are kept."""
    return list(map(model.derive(_remember_tokens), phrases))


def _remember_tokens(model: Model) -> Callable[[str], list[str]]:
    return lru_cache(_REMEMBERED_PHRASES)(model.text.target_tokens)


def _fold_target_words(model: Model) -> tuple[Vocab, Ints]:
    words = list(map(fold_token, model.target_vocab.words))
    return (vocab := Vocab(words)), np.append(np.zeros(FIRST_WORD, np.int32), vocab.lookup(words))


@kernel
def _tabulate_matching(graph: Graph, words: Ragged, phrases: Ragged, table: Ints) -> None:
    """For each arc and each number of tokens still to match, how many are after it (Knuth, Morris and Pratt 1977)."""
    fallback = np.zeros(table.shape[1] + 1, np.int32)
    for lattice in range(len(phrases.offsets) - 1):
        phrase = get_row(phrases, lattice)
        for matched in range(2, len(phrase)):
            fallback[matched] = _match_word(phrase, fallback, fallback[matched - 1], phrase[matched - 1])
        for arc in range(graph.first_arc[graph.first_state[lattice]], graph.first_arc[graph.first_state[lattice + 1]]):
            for missing in range(len(phrase) + 1):
                matched = len(phrase) - missing
                for position in range(words.offsets[graph.label[arc]], words.offsets[graph.label[arc] + 1]):
                    if matched < len(phrase):
                        matched = _match_word(phrase, fallback, matched, words.values[position])
                table[arc, missing] = len(phrase) - matched


@inline
def _match_word(phrase: Ints, fallback: Ints, matched: int, word: int) -> int:
    while matched > 0 and phrase[matched] != word:
        matched = fallback[matched]
    return matched + (phrase[matched] == word)
