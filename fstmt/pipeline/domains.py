"""Domain adaptation: n-gram models of separate corpora or from ARPA files, alone or interpolated."""

import logging
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Ints, Longs
from fstmt.core.errors import FstmtError
from fstmt.core.lines import FilePath
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import FIRST_WORD, UNKNOWN, Vocab
from fstmt.formats.conllu import read_sentences
from fstmt.fst.machine import Fst
from fstmt.ngram.arpa import read_arpa
from fstmt.ngram.compile import compile_model
from fstmt.ngram.estimate import NgramSettings, estimate
from fstmt.ngram.mix import MixturePart, fit_mixture_weights, mix_models, restrict_vocabulary, score_under_parts
from fstmt.ngram.model import NgramModel
from fstmt.pipeline.cache import Stages
from fstmt.pipeline.data.annotations import MAIN, Domains
from fstmt.pipeline.data.corpus import Corpus
from fstmt.pipeline.data.dev_selection import SentenceIndex
from fstmt.pipeline.recipe import NgramFeature, Recipe

_MOST_HELD_OUT = 1000
_POOR_COVERAGE = 0.5

log = logging.getLogger(__name__)


def _check(recipe: Recipe) -> None:
    if MAIN in recipe.domains:
        raise FstmtError(f"a domain cannot be called {MAIN}, as the text given for training is")
    if recipe.text.level != "words" and (recipe.domains or any(each.domains for each in recipe.ngrams.values())):
        raise FstmtError("domains are for models of words")
    for name, feature in recipe.ngrams.items():
        if strangers := set(feature.domains) - {MAIN, *recipe.domains}:
            raise FstmtError(f"there is no domain {min(strangers)}; there are {', '.join([MAIN, *recipe.domains])}")
        if feature.arpa and (feature.over != "words" or feature.factor):
            raise FstmtError(f"ngrams.{name} reads an ARPA file, so it must be over plain words")
        if feature.arpa and feature.enabled and not Path(feature.arpa).exists():
            raise FstmtError(f"ngrams.{name}.arpa names {feature.arpa}, but there is no such file")


class DomainTexts(NamedTuple):
    """The lines of all the domains, one after another."""

    source: list[str]
    target: list[str]
    extra: list[str]
    sizes: list[tuple[int, int]]  # each domain's pairs, and its monolingual lines

    @staticmethod
    def read(recipe: Recipe, source: list[str], target: list[str], extra: list[str]) -> "DomainTexts":
        """The main domain's lines are given."""
        _check(recipe)
        parts = [(source, target, extra)]
        for each in recipe.domains.values():
            source, target = (
                list(read_sentences(path, each.encoding)) if path else [] for path in (each.source, each.target)
            )
            if each.source and len(source) != len(target):
                raise FstmtError(
                    f"{each.source} has {len(source):,} lines but {each.target} has {len(target):,}; they must match"
                )
            target = recipe.clean.targets(target)
            parts.append((source, target, []) if each.source else ([], [], target))
        source, target, extra = (list(chain.from_iterable(column)) for column in zip(*parts, strict=True))
        return DomainTexts(source, target, extra, [(len(pairs), len(lines)) for pairs, _, lines in parts])


def with_domains(corpus: Corpus, recipe: Recipe, texts: DomainTexts, dev: Sequence[Sequence[str]]) -> Corpus:
    """`corpus` was made from `texts`, and `dev` holds any references."""
    if not recipe.domains and not any(feature.domains for feature in recipe.ngrams.values()):
        return corpus
    numbers = np.arange(len(texts.sizes), dtype=np.int32)
    of_pair, of_extra = (np.repeat(numbers, column) for column in zip(*texts.sizes, strict=True))
    has_words = np.array([bool(corpus.text.target_tokens(line)) for line in texts.extra], np.bool_)
    references = corpus.target_vocab.encode([corpus.text.target_tokens(line) for lines in dev for line in lines])
    return corpus._replace(domains=Domains([MAIN, *recipe.domains], of_pair, of_extra[has_words], references))


def hold_out_main(corpus: Corpus) -> tuple[Longs, Longs]:
    """Pairs to train on, and pairs of the main domain to tune on."""
    main = int(np.count_nonzero(corpus.domains.of_pair == 0)) if corpus.domains else corpus.source.size
    return SentenceIndex(corpus.source, corpus.source_vocab).hold_out(main)


def arpa_machine(path: FilePath, model: NgramModel, vocab: Vocab, words: Vocab) -> tuple[Fst, Ints]:
    """A file's model as a machine, and its label for each of the words."""
    labels = words.ids_in(vocab)
    if np.count_nonzero(labels[FIRST_WORD:] != UNKNOWN) < _POOR_COVERAGE * min(len(words.words), len(vocab.words)):
        log.warning("%s has few of the model's target words; is it tokenised and cased alike?", path)
    return compile_model(model), labels


class _Mixture(NamedTuple):
    fst: Fst
    weights: list[float]


def adapted_machine(
    name: str, feature: NgramFeature, corpus: Corpus, text: Ragged, labels: Ints, stages: Stages
) -> tuple[Fst, Ints]:
    """The machine and the labels of a feature that names its own sources. `text` is that of all the domains."""
    if not feature.domains:
        with stages.timed(f"Reading {name}"):
            return arpa_machine(feature.arpa, *read_arpa(feature.arpa, feature.encoding), corpus.target_vocab)
    assert corpus.domains
    (names, domain, of_extra, dev), chosen = corpus.domains, list(dict.fromkeys(feature.domains))
    if feature.over.startswith("word"):
        domain, dev = np.append(domain, of_extra), dev.mapped(labels)
    else:
        dev = Ragged.from_rows([])  # the dev set is not aligned, so it has no tuples
    text, size = text.mapped(labels), int(labels.max()) + 1
    if lacking := [each for each in chosen if names.index(each) not in domain]:
        raise FstmtError(f"ngrams.{name} names the domain {lacking[0]}, which has no {feature.over} to learn from")
    rest = np.ones(text.size, np.bool_)
    if not len(dev.values):
        main = np.flatnonzero(corpus.domains.of_pair == 0)
        rest[main[len(main) - min(len(main) // 10, _MOST_HELD_OUT) :]] = False
        dev = text.take(~rest)
    texts, trials = ([text.take(kept & (domain == names.index(each))) for each in chosen] for kept in (True, rest))
    settings = list(map(feature.for_text, texts))
    ready = [_ready_made(feature, corpus.target_vocab)] if feature.arpa else []
    mixture = stages.run(f"Estimating {name}", _mixture, texts, trials, settings, ready, dev, size)
    if len(mixture.weights) > 1:
        shares = zip([*chosen, feature.arpa], mixture.weights, strict=False)
        log.info("%s is a mixture of %s.", name, ", ".join(f"{part} {weight:.3f}" for part, weight in shares))
    return mixture.fst, labels


def _ready_made(feature: NgramFeature, words: Vocab) -> MixturePart:
    model, vocab = read_arpa(feature.arpa, feature.encoding)
    return MixturePart(model, vocab.ids_in(Vocab([*words.words, *vocab.words])))


def _mixture(
    texts: list[Ragged],
    trials: list[Ragged],
    settings: Sequence[NgramSettings],
    ready: list[MixturePart],
    dev: Ragged,
    size: int,
) -> _Mixture:
    """The weights come from models of `trials`, which are the texts without any of their sentences that are `dev`."""
    common = max([size, *(int(part.ids.max()) + 1 for part in ready)])

    def part(text: Ragged, chosen: NgramSettings) -> MixturePart:
        return MixturePart(estimate(text, size, chosen), np.arange(size, dtype=np.int32))

    parts = [*map(part, texts, settings), *ready]
    weights = np.full(len(parts), 1 / len(parts))
    if len(parts) > 1 and dev.size:
        blind = [
            whole if trial.size == text.size else part(trial, chosen)
            for whole, text, trial, chosen in zip(parts, texts, trials, settings, strict=False)
        ]
        weights = fit_mixture_weights(score_under_parts([*blind, *ready], dev, common))
    return _Mixture(compile_model(restrict_vocabulary(mix_models(parts, weights, common), size)), weights.tolist())
