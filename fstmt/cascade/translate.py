"""The one function that translates a block. Plain text, lists, lattices and documents are views of its results."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, pairwise

import numpy as np

from fstmt.cascade.attempts import Searcher
from fstmt.cascade.batch import FORCED, Batch
from fstmt.cascade.layout import Layout
from fstmt.cascade.model import Model, Position
from fstmt.cascade.non_blank import copy_input, find_wordless, require_word
from fstmt.cascade.results import Notice, Options, Result
from fstmt.cascade.source import Block, apply_stages, split_source_stages, tokenise_block
from fstmt.cascade.stored_text import apply_memories, fix_text
from fstmt.cascade.utterances import lay_out_speech


def translate_block(model: Model, block: Block, options: Options, exact_states: int | None = None) -> list[Result]:
    """A result for each line or lattice. Raw text is translated a sentence at a time.

    With `exact_states`, pynini searches in the decoder's place, and may build that many states.
    """
    layout = lay_out_speech(model, block, options) or Layout(model, block, options)
    results = translate_sentences(model, layout.sentences, layout.options, exact_states)
    if layout.sentences is not block:
        results = apply_memories(model, layout.sentences, results)
        own = (results[first:end] for first, end in pairwise(layout.first_sentence))
        results = list(map(layout.assemble, range(len(block)), own))
    return apply_memories(model, block, results)


def translate_sentences(model: Model, block: Block, options: Options, exact_states: int | None) -> list[Result]:
    """A result for each sentence of a block that has been laid out. Memories are not looked up."""
    fixed_stages, weighted_stages = split_source_stages(model)
    words = apply_stages(model, tokenise_block(model, block), fixed_stages)
    batch = apply_stages(model, words, weighted_stages)
    searcher = Searcher(model, options, exact_states)
    results = searcher.solve(batch)
    for index in find_wordless(words, results):
        results[index] = _translate_with_word(searcher, batch.take([index]), words.take([index]), results[index])
    for index, notice in chain(batch.notices, _find_unseen_letters(model, words)):
        results[index] = results[index].with_warning(notice)
    return results


def _translate_with_word(searcher: Searcher, one: Batch, words: Batch, wordless: Result) -> Result:
    """Search again for an input whose translation had no word. If the model has no other, the input is copied."""
    (result,) = replace(searcher, model=searcher.model.derive(require_word)).solve(one)
    if not result.is_rejected:
        return result
    if any(component.position == Position.CONSTRAINT for component in searcher.model.components):
        return wordless if wordless.warnings else result  # a copy could break the constraint
    return fix_text(searcher.model, wordless, copy_input(words))


def _list_letters(model: Model) -> set[str]:
    return set("".join(model.source_vocab.words))


def _find_unseen_letters(model: Model, batch: Batch) -> Iterator[tuple[int, Notice]]:
    """A notice for each input that has letters which the training text lacks."""
    graph, vocab = batch.lattices.graph, batch.lattices.vocab
    if not (unseen := set(filter(str.isalpha, set("".join(vocab.words)) - model.derive(_list_letters)))):
        return
    forced = batch.attributes[FORCED].table if FORCED in batch.attributes else ()
    offered = {word for each in forced for word in each.source.split(" ")}  # a grammar may translate these
    labels = vocab.lookup(word for word in vocab.words if not (unseen.isdisjoint(word) or word in offered))
    arcs = np.flatnonzero(np.isin(graph.label, labels))
    letters: dict[int, set[str]] = {}
    for index, word in zip(graph.owners()[arcs].tolist(), batch.get_words(arcs), strict=True):
        letters.setdefault(index, set()).update(unseen.intersection(word))
    for index, found in letters.items():
        listed = " ".join(sorted(found)[:40])
        message = f"the model has never seen {listed}; words with such letters are copied as they are"
        yield index, Notice("unseen-letters", message)
