"""The one function that translates a block. Plain text, lists, lattices and documents are views of its results."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from fstmt.cascade.attempts import Searcher
from fstmt.cascade.batch import Batch
from fstmt.cascade.contracts import SourceStage
from fstmt.cascade.model import Model, Position
from fstmt.cascade.non_blank import copy_input, find_wordless, require_word
from fstmt.cascade.paragraphs import join_sentences
from fstmt.cascade.results import Notice, Options, Result
from fstmt.cascade.source import Block, apply_stages, split_source_stages, tokenise_block
from fstmt.fst.lattice import LatticeBatch
from fstmt.text.morphs import join_morphs
from fstmt.text.sentences import SentenceSplitter


def translate_block(model: Model, block: Block, options: Options, exact_states: int | None = None) -> list[Result]:
    """A result for each line or lattice. Raw text is translated a sentence at a time.

    With `exact_states`, pynini searches in the decoder's place, and may build that many states.
    """
    if isinstance(block, LatticeBatch):
        return _apply_memories(model, block, _translate_sentences(model, block, options, exact_states))
    splitter = model.derive(_build_splitter)
    split = list(map(splitter.split, block)) if model.text.source else []
    if max(map(len, split), default=1) == 1:
        return _apply_memories(model, block, _translate_sentences(model, block, options, exact_states))
    sentences = [sentence for parts in split for sentence in parts[::2]]
    results = _apply_memories(model, sentences, _translate_sentences(model, sentences, options, exact_states))
    for index, marker in splitter.find_markers(split):
        results[index] = _fix_text(model, results[index], marker)
    unused, lines = iter(results), []
    for parts in split:
        own = [next(unused) for _ in parts[::2]]
        lines.append(own[0] if len(own) == 1 else join_sentences(own, parts, options, splitter))
    return _apply_memories(model, block, lines)


def list_memories(model: Model) -> list[SourceStage]:
    """The source stages that have stored translations."""
    return [stage for stage in model.select(SourceStage) if type(stage).recall is not SourceStage.recall]


def _build_splitter(model: Model) -> SentenceSplitter:
    phrases = chain.from_iterable(stage.get_phrases() for stage in model.select(SourceStage))
    memories = list_memories(model)
    casing = model.text.source.casing if model.text.source else None
    return SentenceSplitter(casing, phrases, lambda text: any(memory.recall(text) is not None for memory in memories))


def _apply_memories(model: Model, block: Block, results: list[Result]) -> list[Result]:
    """The results, with a stored translation in the place of each that has one. A lattice counts as its best path."""
    for memory in list_memories(model):
        texts = [" ".join(best.words) for best in block.best()] if isinstance(block, LatticeBatch) else block
        for index, stored in enumerate(map(memory.recall, texts)):
            if stored is not None:
                results[index] = _fix_text(model, results[index], stored)
    return results


def split_target_words(model: Model, text: str) -> list[str]:
    """A target text as the words of output lattices: the model's tokens, with any morphs joined."""
    tokens = model.text.target_tokens(text)
    return join_morphs(tokens) if model.text.target_morphs else tokens


def _fix_text(model: Model, result: Result, text: str) -> Result:
    """The result with a text that was not searched for. Its lattice, if it has one, holds that text alone."""
    if result.lattice:
        path = LatticeBatch.from_sentences([split_target_words(model, text)])
        graph = path.graph._replace(features=np.zeros((len(path.graph.label), len(result.lattice.weights)), np.float32))
        result = result._replace(lattice=replace(result.lattice, graph=graph, vocab=path.vocab))
    return result.with_fixed_text(text)


def _translate_sentences(model: Model, block: Block, options: Options, exact_states: int | None) -> list[Result]:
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
    return _fix_text(searcher.model, wordless, copy_input(words))


def _list_letters(model: Model) -> set[str]:
    return set("".join(model.source_vocab.words))


def _find_unseen_letters(model: Model, batch: Batch) -> Iterator[tuple[int, Notice]]:
    """A notice for each input that has letters which the training text lacks."""
    graph, vocab = batch.lattices.graph, batch.lattices.vocab
    if not (unseen := set(filter(str.isalpha, set("".join(vocab.words)) - model.derive(_list_letters)))):
        return
    labels = vocab.lookup(word for word in vocab.words if not unseen.isdisjoint(word))
    arcs = np.flatnonzero(np.isin(graph.label, labels))
    letters: dict[int, set[str]] = {}
    for index, word in zip(graph.owners()[arcs].tolist(), batch.get_words(arcs), strict=True):
        letters.setdefault(index, set()).update(unseen.intersection(word))
    for index, found in letters.items():
        listed = " ".join(sorted(found)[:40])
        message = f"the model has never seen {listed}; words with such letters are copied as they are"
        yield index, Notice("unseen-letters", message)
