"""The component that makes a model the last of a chain."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, TypeGuard

import numpy as np

from fstmt.cascade.batch import Batch
from fstmt.cascade.contracts import InputReader, get_sentence_reader
from fstmt.cascade.model import Feature, Model
from fstmt.cascade.results import Options
from fstmt.cascade.source import Block, find_untranslatable
from fstmt.cascade.translate import translate_block
from fstmt.components.chain.agreement import measure_disagreement
from fstmt.components.chain.pivots import COST, find_pivots
from fstmt.components.chain.retokenise import retokenise
from fstmt.components.chain.word_by_word import respell_words
from fstmt.core.errors import FstmtError
from fstmt.core.vocab import EPSILON
from fstmt.formats.languages import same_language
from fstmt.fst.lattice import LatticeBatch

_WIDENING = 4  # of both searches: the earlier one must find rivals, and the later one must try them
_WORDS, _UNKNOWN, _DISAGREEMENT = "pivot-words", "pivot-unknown", "pivot-disagreement"
_FEATURES = {
    COST: Feature(2.0, "a pivot that the earlier system finds unlikely"),
    _WORDS: Feature(0.0, "a long pivot"),
    _UNKNOWN: Feature(3.0, "unknown words in the pivot"),
    _DISAGREEMENT: Feature(20.0, "a pivot that translates unlike its rivals"),
}


@dataclass(frozen=True)
class EarlierSystem(InputReader):
    """Translates the input with another model, which may itself be a chain, and passes on the lattices of pivots."""

    name = "chain"
    features = _FEATURES
    refusals: ClassVar[Mapping[str, str]] = dict.fromkeys(
        ("save", "export", "explain", "streaming"), "it is a whole system before this one; use each system on its own"
    )
    earlier: Model

    def read(self, block: Block, model: Model) -> Batch:
        if _goes_word_by_word(block, model):
            pivots = respell_words(self.earlier, block, model.text)
        else:
            pivots = find_pivots(self.earlier, block)
        batch = retokenise(pivots, model.derive(_remove_chain))
        lattices, weights = batch.lattices, self.get_weights(model)
        has_sentences = not (self.earlier.text.letters or model.text.letters)
        labels = lattices.graph.label
        features = {
            _WORDS: labels != EPSILON,
            _UNKNOWN: find_untranslatable(model, lattices.vocab)[labels],
            _DISAGREEMENT: measure_disagreement(batch, model) if has_sentences else np.zeros(len(labels)),
        }
        notices = [(index, notice) for index, each in enumerate(batch.earlier) for notice in each.result.warnings]
        batch = replace(batch, lattices=replace(lattices, weights={COST: weights[COST]}), notices=notices)
        for name, values in features.items():
            batch = batch.with_feature(name, values, weights[name])
        return replace(batch, has_rivals=True)

    def get_widening(self, batch: Batch) -> int:
        return _WIDENING if batch.earlier else 1

    def get_texts(self, block: Block, model: Model) -> list[str]:
        if _goes_word_by_word(block, model):
            return [each.result.text for each in respell_words(self.earlier, block, model.text).batch.earlier]
        return [result.text for result in translate_block(self.earlier, block, Options())]


def _goes_word_by_word(block: Block, model: Model) -> TypeGuard[Sequence[str]]:
    """Whether the input is text, and only character models come before a model of words."""
    return not (isinstance(block, LatticeBatch) or model.text.letters) and get_sentence_reader(model) is model


def _remove_chain(model: Model) -> Model:
    return model.keep_components(lambda component: not isinstance(component, EarlierSystem))


def change_first_model(model: Model, change: Callable[[Model], Model]) -> Model:
    """A chain with its first model changed, or else the changed model."""
    is_chain = model.select(EarlierSystem)
    return _change_earlier(model, partial(change_first_model, change=change)) if is_chain else change(model)


def change_each_model(model: Model, change: Callable[[Model], Model]) -> Model:
    """A chain with all its models changed, or else the changed model."""
    return change(_change_earlier(model, partial(change_each_model, change=change)))


def _change_earlier(model: Model, change: Callable[[Model], Model]) -> Model:
    readers = [EarlierSystem(change(reader.earlier)) for reader in model.select(EarlierSystem)]
    return replace(model, components=(*readers, *_remove_chain(model).components))


def chain_models(earlier: Model, later: Model) -> Model:
    """`later`, reading what `earlier` writes. Either may be a chain."""
    return change_first_model(later, partial(_join, earlier))


def _join(earlier: Model, later: Model) -> Model:
    if not same_language(earlier.languages[1], later.languages[0]):
        raise FstmtError(
            f"the systems cannot be chained: one writes {earlier.languages[1]}, but the next reads {later.languages[0]}"
        )
    earlier = replace(earlier, search=earlier.search.widened(_WIDENING))
    joined = later.with_component(EarlierSystem(earlier), first=True)
    # Each word costs something to translate, so short pivots would win without the bonus that speech lattices get.
    bonus = {} if later.text.letters else {_WORDS: later.weights.get("input-words", 0.0)}
    return replace(joined, weights=joined.weights | bonus)
