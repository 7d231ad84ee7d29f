"""Applying a grammar to lattices of translations: it may read them as printed, and leaves locked words alone."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from fstmt.cascade.batch import LOCKED, NO_ARC, Attribute, Batch
from fstmt.cascade.model import Model
from fstmt.cascade.printing import PrintedAcceptor, Printer
from fstmt.core.arrays import Array, Bools, Longs
from fstmt.core.hash_table import intern_keys, pair_keys
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import EPSILON, Vocab
from fstmt.fst.graph import Graph
from fstmt.fst.lattice import LatticeBatch
from fstmt.fst.lazy_compose import compose_lazily
from fstmt.grammar.grammar import Grammar
from fstmt.grammar.printed import PrintedTransducer
from fstmt.grammar.spans import Span

_FIRST_MASK, _MASKS = 0x100000, 0xFFFE  # characters for private use, which no rule is about


def find_repeats(graph: Graph, origin: Array) -> Bools:
    """Which arcs have the same origin as the arc before them, being later words of one output."""
    origin_before = np.full(graph.states, NO_ARC)
    origin_before[graph.next_state] = origin
    return (origin == origin_before[graph.sources()]) & (origin != NO_ARC)


def compose_sentences(
    batch: Batch, grammar: Grammar, model: Model, weights: dict[str, float], is_acceptor: bool
) -> tuple[LatticeBatch, Longs, Bools]:
    """Compose whole lattices with a grammar. Returns the outputs, each arc's origin, and which lattices it rejected.

    A locked word that the grammar would change is read as a character that it does not know, and then put back.
    """
    lattices, labels = batch.lattices, batch.lattices.graph.label

    def compose(lattices: LatticeBatch) -> tuple[LatticeBatch, Longs, Bools]:
        if not isinstance(grammar.machine, PrintedTransducer):
            return grammar.rewrite(lattices, weights)
        printed, parent = _print_lattices(lattices, batch.lines, model)
        written, origin, rejected = grammar.rewrite(printed, weights)
        written, part = written.respell_with_origin(str.split)  # the paths that bypass a soft grammar have their gaps
        return written, np.append(parent, NO_ARC)[origin[part]], rejected

    if is_acceptor:
        written, origin, rejected = compose(lattices)
        graph = written.graph._replace(label=np.append(labels, np.int32(EPSILON))[origin])
        return replace(written, graph=graph, vocab=lattices.vocab), origin, rejected
    is_locked, is_masked = get_locks(batch) & (labels != EPSILON), np.zeros(len(labels), np.bool_)
    while True:
        masked, word_of = _mask_words(lattices, is_masked)
        written, origin, rejected = compose(masked)
        if not (altered := _find_altered(masked, written, origin, is_locked) & ~is_masked).any():
            break
        is_masked |= altered
    if word_of:
        written, part = written.respell_with_origin(lambda word: [word.translate(word_of)])
        origin = origin[part]
    return written, origin, rejected


def get_locks(batch: Batch) -> Bools:
    """Which target arcs no rule may change."""
    return batch.attributes.get(LOCKED, Attribute([], np.full(len(batch.lattices.graph.label), NO_ARC))).to_array(0) > 0


def keep_locks(batch: Batch, spans: Iterable[Span]) -> Iterator[Span]:
    """The spans that leave locked words as they are: they hold none, or have them unchanged at one end."""
    is_locked = get_locks(batch).tolist()
    for span in spans:
        locks = [is_locked[arc] for arc in span.arcs]
        if not (count := sum(locks)):
            yield span
        elif count < len(locks):
            words = batch.get_words(np.array(span.arcs))
            if any(
                all(locks[end]) and list(span.words[end]) == words[end] for end in (slice(count), slice(-count, None))
            ):
                yield span


def _print_lattices(lattices: LatticeBatch, sources: Iterable[str | None], model: Model) -> tuple[LatticeBatch, Longs]:
    """The lattices with each token as it will be printed, after its gap; and each arc's origin."""
    ids = np.arange(len(lattices.vocab))
    printer = PrintedAcceptor(model.derive(Printer), lattices.vocab.spellings, None)
    words, starts = Ragged.from_lengths(ids != EPSILON, ids[1:]), printer.number_starts(sources)
    graph, origin, state, _ = compose_lazily(lattices.graph, words, printer, starts)
    which, firsts = intern_keys(pair_keys(state, graph.label))
    pairs = zip(state[firsts].tolist(), graph.label[firsts].tolist(), strict=True)
    pieces = [printer.print_word(printer.states[each][0], word)[0] if word else "" for each, word in pairs]
    vocab = Vocab(filter(None, pieces))
    label = np.where(list(map(bool, pieces)), vocab.lookup(pieces), np.int32(EPSILON))[which]
    return replace(lattices, graph=graph._replace(label=label), vocab=vocab), origin


def _mask_words(lattices: LatticeBatch, is_masked: Bools) -> tuple[LatticeBatch, dict[int, str]]:
    """The lattices with a mask on each of these arcs, and the word for each mask's code point."""
    if not is_masked.any():
        return lattices, {}
    label = lattices.graph.label.copy()
    words, which = np.unique(label[is_masked], return_inverse=True)
    word_of = {
        _FIRST_MASK + number % _MASKS: lattices.vocab.spellings[word] for number, word in enumerate(words.tolist())
    }
    vocab = Vocab([*lattices.vocab.words, *map(chr, word_of)])
    label[is_masked] = vocab.lookup(map(chr, word_of))[which]
    return replace(lattices, graph=lattices.graph._replace(label=label), vocab=vocab), word_of


def _find_altered(read: LatticeBatch, written: LatticeBatch, origin: Longs, is_locked: Bools) -> Bools:
    """The locked arcs whose output is not their own word. Delayed output may come first, but not inside a term."""
    if not is_locked.any():
        return is_locked
    graph, arcs = written.graph, np.flatnonzero(np.append(is_locked, False)[origin])
    is_continued = np.zeros(graph.states, np.bool_)
    is_continued[graph.sources()[find_repeats(graph, origin)]] = True
    follows_lock = np.bincount(read.graph.next_state, is_locked, read.graph.states)[read.graph.sources()] > 0
    own = read.vocab.ids_in(written.vocab)[read.graph.label[origin[arcs]]]
    is_wrong = np.where(is_continued[graph.next_state[arcs]], follows_lock[origin[arcs]], graph.label[arcs] != own)
    return np.bincount(origin[arcs], is_wrong, len(is_locked)) > 0
