"""The one function that translates a block. Plain text, lists, lattices and documents are views of its results."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise
from operator import is_not
from typing import NamedTuple

import numpy as np

from fstmt.cascade.attempts import Searcher
from fstmt.cascade.batch import FORCED, Batch
from fstmt.cascade.contracts import Machine, TargetTransducer
from fstmt.cascade.input_sizes import check_lengths, check_token_counts, split_batch
from fstmt.cascade.layout import Layout
from fstmt.cascade.model import Model, Position
from fstmt.cascade.non_blank import copy_input, find_wordless, require_word
from fstmt.cascade.results import Notice, Options, Result
from fstmt.cascade.search import list_composed_stages
from fstmt.cascade.source import Block, apply_stages, split_source_stages, tokenise_block
from fstmt.cascade.stored_text import apply_memories, fix_text, list_memories
from fstmt.cascade.utterances import SpeechLayout, lay_out_speech


def translate_block(model: Model, block: Block, options: Options, exact_states: int | None = None) -> list[Result]:
    """A result for each line or lattice. Raw text is translated a sentence at a time.

    With `exact_states`, pynini searches in the decoder's place, and may build that many states.
    """
    check_lengths(block)
    if options.quality or options.min_quality is not None:
        from fstmt.cascade.quality.assessment import translate_and_assess

        return translate_and_assess(
            model, block, options, partial(translate_block, model, block, exact_states=exact_states)
        )
    layout = lay_out_speech(model, block, options) or Layout(model, block, options)
    # A constraint holds for a whole utterance, so it needs all the sentences at once.
    if isinstance(layout, SpeechLayout) and not (options.constraints or _has_constraints(model) or exact_states):
        return apply_memories(model, block, layout.translate(lambda part: translate_sentences(model, part, options)))
    return _translate_lines(model, block, layout, options, exact_states)


def translate_sentences(model: Model, block: Block, options: Options) -> list[Result]:
    """Like `translate_block`, for a block that has been cut into sentences already."""
    return _translate_lines(model, block, _OwnSentences(block, range(len(block) + 1), options), options, None)


class _OwnSentences(NamedTuple):
    """The layout of a block in which each input is a sentence."""

    sentences: Block
    first_sentence: Sequence[int]
    options: Options

    def assemble(self, line: int, results: Sequence[Result]) -> Result:
        return results[0]


_AnyLayout = Layout | SpeechLayout | _OwnSentences
_NOT_SEARCHED = Result("", warnings=[Notice("rejected", "it breaks a constraint")])


def _translate_lines(
    model: Model,
    block: Block,
    layout: _AnyLayout,
    options: Options,
    exact_states: int | None,
) -> list[Result]:
    """Search without looking ahead at the constraints, which is quickest; then again for the lines that break one."""
    tokens = tokenise_block(model, layout.sentences)
    is_constrained = bool(options.constraints or _has_constraints(model))
    check_token_counts(block, layout.first_sentence, tokens, is_constrained)
    searched, notices = list[Result](), dict[int, list[Notice]]()
    for part in [tokens] if is_constrained else split_batch(tokens):
        batch, found, noticed = _search_sentences(model, layout, part, options, exact_states)
        notices |= {len(searched) + index: own for index, own in noticed.items()}
        searched += found

    def assemble(line: int, sentences: Sequence[Result]) -> Result:
        result, numbers = layout.assemble(line, sentences), range(*bounds[line])
        own = [notice for number in numbers for notice in notices.get(number, ())] if notices else ()
        return result._replace(warnings=(*result.warnings, *own)) if own else result

    bounds, is_cut = list(pairwise(layout.first_sentence)), layout.sentences is not block
    assembled = sentences = _recall_sentences(model, block, layout, searched) if is_cut else searched
    if is_cut or notices:
        assembled = [assemble(line, sentences[first:end]) for line, (first, end) in enumerate(bounds)]
    results = apply_memories(model, block, assembled)
    if not is_constrained:
        return results

    from fstmt.cascade.constrained.lines import ConstrainedTranslator
    from fstmt.cascade.constrained.selection import PlainLine, select_lines

    # Only a memory or a grammar can get round a machine in the search, so otherwise only dead ends need a look.
    is_any_in_doubt = options.constraints or list_memories(model) or model.select(TargetTransducer)
    lines, constraints = {}, options.list_constraints(len(block))
    for line in (line for line, result in enumerate(results) if is_any_in_doubt or result.warnings):
        result, own = results[line], slice(*bounds[line])
        is_stored = result is not assembled[line] or any(map(is_not, sentences[own], searched[own]))
        was_rejected = result.is_rejected and any(each.is_rejected for each in sentences[own])
        lines[line] = PlainLine(result, constraints[line], batch.lines[own.start], is_stored, was_rejected)
    retyped, wanted = select_lines(model, lines, options, exact_states is not None)
    translator = ConstrainedTranslator(model, batch, layout.first_sentence, layout.options, assemble, exact_states)
    again = retyped | translator.translate(wanted, results)
    return [again.get(line, result) for line, result in enumerate(results)]


def _recall_sentences(model: Model, block: Block, layout: _AnyLayout, searched: list[Result]) -> list[Result]:
    """A sentence that is a whole line is looked up only as that line, which knows its context and its format."""
    whole = set[int]()
    if isinstance(block, Sequence) and isinstance(sentences := layout.sentences, Sequence) and list_memories(model):
        whole = {
            first
            for line, first in zip(block, layout.first_sentence, strict=False)
            if sentences[first : first + 1] == [line]
        }
    return apply_memories(model, layout.sentences, searched, whole)


def _search_sentences(
    model: Model, layout: _AnyLayout, tokens: Batch, options: Options, exact_states: int | None
) -> tuple[Batch, list[Result], dict[int, list[Notice]]]:
    """The sentences after the source stages; their results; and by sentence, the notices about the source."""
    fixed_stages, weighted_stages = split_source_stages(model)
    words = apply_stages(model, tokens, fixed_stages)
    batch, notices = apply_stages(model, words, weighted_stages), dict[int, list[Notice]]()
    for index, notice in chain(batch.notices, _find_unseen_letters(model, words)):
        notices.setdefault(index, []).append(notice)
    # With a target grammar, exact search is over the options that the grammar leaves, so it comes in the second pass.
    searcher = Searcher(model, layout.options, batch, None if list_composed_stages(model) else exact_states)
    results = _solve_all_but_hopeless(searcher, layout, options) if options.constraints else searcher.solve()
    for index in find_wordless(words, results):
        alone = replace(searcher, batch=batch.take([index]))
        results[index] = _translate_with_word(alone, words.take([index]), results[index])
    return batch, results, notices


def _solve_all_but_hopeless(searcher: Searcher, layout: _AnyLayout, options: Options) -> list[Result]:
    """The sentences of a line that is bound to break a constraint are not searched, and count as rejected."""
    from fstmt.cascade.constrained.forecast import find_hopeless

    constraints = options.list_constraints(len(layout.first_sentence) - 1)
    is_hopeless = find_hopeless(searcher.model, searcher.batch, layout.first_sentence, constraints)
    if searcher.options.wants_details or not is_hopeless.any():
        return searcher.solve()
    others = np.flatnonzero(~is_hopeless).tolist()
    solved = iter(replace(searcher, batch=searcher.batch.take(others)).solve() if others else ())
    return [_NOT_SEARCHED if is_skipped else next(solved) for is_skipped in is_hopeless.tolist()]


def _has_constraints(model: Model) -> bool:
    return bool(model.select(TargetTransducer)) or any(not machine.features for machine in model.select(Machine))


def _translate_with_word(searcher: Searcher, words: Batch, wordless: Result) -> Result:
    """Search again for an input whose translation had no word. If the model has no other, the input is copied."""
    (result,) = replace(searcher, model=searcher.model.derive(require_word)).solve()
    if not result.is_rejected:
        return result
    if any(component.position == Position.CONSTRAINT for component in searcher.model.components):
        return wordless if wordless.warnings else result  # a copy could break the constraint
    return fix_text(searcher.model, wordless, copy_input(words))


def list_letters(model: Model) -> set[str]:
    """The characters of the training text's source side."""
    return set("".join(model.source_vocab.words))


def _find_unseen_letters(model: Model, batch: Batch) -> Iterator[tuple[int, Notice]]:
    """A notice for each input that has letters which the training text lacks."""
    graph, vocab = batch.lattices.graph, batch.lattices.vocab
    if not (unseen := set(filter(str.isalpha, set("".join(vocab.words)) - model.derive(list_letters)))):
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
