"""The stages that train an n-gram model: from the corpus, from an ARPA file, or as a mixture of domains."""

import logging
from typing import NamedTuple

import numpy as np

from fstmt.cascade.corpus import Corpus, CorpusFactors, Domains
from fstmt.components.ngrams import Categories, NgramFeature, NgramMachine, estimate_machine, warn_of_poor_coverage
from fstmt.components.word_classes import learn_target_classes, learn_word_features
from fstmt.core.arrays import Bools, Ints
from fstmt.core.errors import FstmtError
from fstmt.core.ragged import Ragged
from fstmt.core.stage_graph import Stage
from fstmt.core.vocab import FIRST_WORD, Vocab
from fstmt.fst.machine import Fst
from fstmt.models.tuples import Tuples, number_pairs
from fstmt.models.units import Units
from fstmt.ngram.arpa import read_arpa
from fstmt.ngram.compile import compile_model
from fstmt.ngram.estimate import estimate
from fstmt.ngram.mix import MixturePart, fit_mixture_weights, mix_models, restrict_vocabulary, score_under_parts
from fstmt.ngram.model import NgramModel

_MOST_HELD_OUT = 1000  # sentences, to fit a mixture's weights on where there is no dev set

log = logging.getLogger(__name__)


class SymbolText(NamedTuple):
    """The text of target words, or of tuples, that n-gram models are estimated from."""

    sentences: Ragged | Stage
    size: int | Stage  # the number of ids
    classes: Stage  # the class of each id
    tuples: Stage | None = None  # what the ids stand for, if they are tuples


def plan_word_text(corpus: Corpus, classes: int) -> SymbolText:
    """The target text, with the stage that clusters its words, which runs only if a model needs it."""
    text, vocab = corpus.all_target, corpus.target_vocab
    return SymbolText(
        text, len(vocab), Stage.cached("Clustering target words", learn_target_classes, text, vocab, classes)
    )


def plan_tuple_text(sentences: Stage, tuples: Stage, classes: int) -> SymbolText:
    """The corpus as tuples, with the stage that clusters them, which runs only if a model needs it."""
    features = Stage.cached("Clustering tuples", learn_word_features, sentences, tuples.get("size"), classes)
    return SymbolText(sentences, tuples.get("size"), features.get("word_class"), tuples)


def has_factor(corpus: Corpus, settings: NgramFeature) -> bool:
    """Whether the corpus has what an n-gram model is over. One over tuples makes do with either side."""
    if not settings.factor:
        return True
    factors = corpus.factors or CorpusFactors([], {}, {})
    return settings.factor in factors.target or (settings.over == "tuples" and settings.factor in factors.source)


def plan_ngram_model(
    name: str, settings: NgramFeature, corpus: Corpus, text: SymbolText, units: Stage, categories: Categories
) -> Stage:
    """The stage whose result is the NgramMachine with these settings."""
    labels, title = Stage.quick(np.arange, 0, text.size, 1, np.int32), f"Estimating {name}"
    if settings.over.endswith("classes"):
        labels = text.classes
    elif settings.factor:
        labels = Stage.quick(_label_by_factor, corpus.factors, settings.factor, text.tuples)
    arpa = Stage(read_arpa, (settings.arpa, settings.encoding), f"Reading {name}") if settings.arpa else None
    if settings.domains:
        ready = Stage.quick(_as_mixture_parts, arpa, corpus.target_vocab)
        mixture = Stage.cached(title, _estimate_mixture, name, settings, corpus.domains, text.sentences, labels, ready)
        fst = Stage.quick(_report_mixture, name, settings, mixture)
    elif arpa:
        return Stage.quick(_build_from_arpa, name, settings, arpa, corpus.target_vocab, units, categories)
    else:
        labels = labels if text.tuples else Stage.quick(np.take, labels, categories.stand_ins)
        fitted = Stage.quick(settings.for_text, text.sentences)
        fst = Stage.sharded(title, estimate_machine, text.sentences, labels, fitted)
    return Stage.quick(NgramMachine.build, name, settings, fst, labels, units, categories.grammars)


def _build_from_arpa(
    name: str, settings: NgramFeature, arpa: tuple[NgramModel, Vocab], words: Vocab, units: Units, found: Categories
) -> NgramMachine:
    model, own = arpa
    warn_of_poor_coverage(settings.arpa, own, words)
    machine = NgramMachine.build(name, settings, compile_model(model), words.ids_in(own), units, found.grammars)
    return machine.with_further_words(own, words)


def _label_by_factor(factors: CorpusFactors, name: str, tuples: Tuples | None) -> Ints:
    """The label of each tuple, or else each target word. Of a side without the factor, a tuple shows the length."""
    if tuples is None:
        return factors.target[name].of_word
    source, target = (
        side.mapped(usual[name].of_word) if name in usual else side._replace(values=0 * side.values)
        for side, usual in zip(tuples, (factors.source, factors.target), strict=True)
    )
    _, labels = number_pairs(source.slice(FIRST_WORD, source.size), target.slice(FIRST_WORD, target.size))
    return np.append(np.arange(FIRST_WORD, dtype=np.int32), labels)


def _as_mixture_parts(arpa: tuple[NgramModel, Vocab] | None, words: Vocab) -> list[MixturePart]:
    return [MixturePart(arpa[0], arpa[1].ids_in(Vocab([*words.words, *arpa[1].words])))] if arpa else []


class _Mixture(NamedTuple):
    """A compiled mixture, and the weight of each of its parts."""

    fst: Fst
    weights: list[float]


def _estimate_mixture(
    name: str, settings: NgramFeature, domains: Domains, text: Ragged, labels: Ints, ready: list[MixturePart]
) -> _Mixture:
    """A model for each chosen domain, interpolated with the `ready` ones to suit the dev set or held-out sentences."""
    chosen = list(map(domains.names.index, dict.fromkeys(settings.domains)))
    is_over_words = settings.over.startswith("word")
    domain = np.append(domains.of_pair, domains.of_extra) if is_over_words else domains.of_pair
    if lacking := [domains.names[each] for each in chosen if each not in domain]:
        raise FstmtError(f"ngrams.{name} names the domain {lacking[0]}, which has no {settings.over} to learn from")
    text, size, rest = text.mapped(labels), int(labels.max()) + 1, np.ones(text.size, np.bool_)
    if is_over_words and len(domains.dev.values):  # the dev set is not aligned, so it has no tuples
        dev = domains.dev.mapped(labels)
    else:
        main = np.flatnonzero(domains.of_pair == 0)
        rest[main[len(main) - min(len(main) // 10, _MOST_HELD_OUT) :]] = False
        dev = text.take(~rest)

    def estimate_part(number: int, kept: Bools | bool) -> MixturePart:
        fitted = settings.for_text(text.take(domain == number))
        model = estimate(text.take(kept & (domain == number)), size, fitted)
        return MixturePart(model, np.arange(size, dtype=np.int32))

    parts = [*(estimate_part(number, True) for number in chosen), *ready]
    weights, common = np.full(len(parts), 1 / len(parts)), max([size, *(int(part.ids.max()) + 1 for part in ready)])
    if len(parts) > 1 and dev.size:
        # The weights come from models that have not seen the sentences on which they are fitted.
        blind = [
            part if rest[domain == number].all() else estimate_part(number, rest)
            for number, part in zip(chosen, parts, strict=False)
        ]
        weights = fit_mixture_weights(score_under_parts([*blind, *ready], dev, common))
    return _Mixture(compile_model(restrict_vocabulary(mix_models(parts, weights, common), size)), weights.tolist())


def _report_mixture(name: str, settings: NgramFeature, mixture: _Mixture) -> Fst:
    if len(mixture.weights) > 1:
        shares = zip([*dict.fromkeys(settings.domains), settings.arpa], mixture.weights, strict=False)
        log.info("%s is a mixture of %s.", name, ", ".join(f"{part} {weight:.3f}" for part, weight in shares))
    return mixture.fst
