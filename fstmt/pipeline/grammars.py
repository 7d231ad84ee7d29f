"""The grammars that a recipe declares."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace

import numpy as np

from fstmt.core.errors import FstmtError
from fstmt.core.vocab import FIRST_WORD
from fstmt.grammar.grammar import Grammar, compile_grammar
from fstmt.grammar.settings import GrammarSettings
from fstmt.pipeline.build import ngram_scorer
from fstmt.pipeline.cache import Stages
from fstmt.pipeline.data.corpus import Corpus
from fstmt.pipeline.recipe import Recipe
from fstmt.pipeline.stages import ngram_machine
from fstmt.search.network import Scorer
from fstmt.system.custom.cascade import with_grammar
from fstmt.system.model import Model


def compile_grammars(declared: Mapping[str, GrammarSettings]) -> list[Grammar]:
    grammars = [compile_grammar(settings.file or name, name, **asdict(settings)) for name, settings in declared.items()]
    for grammar in grammars:
        if grammar.place is None:
            raise FstmtError(f"set grammars.{grammar.name}.place to source, units or target")
    return grammars


def with_declared(model: Model, grammars: Sequence[Grammar], recipe: Recipe, corpus: Corpus, stages: Stages) -> Model:
    """The model with the grammars. Its models of target words read all the words of a category as the commonest."""
    vocab = model.target_vocab
    stand_ins = np.arange(len(vocab), dtype=np.int32)
    for grammar in grammars:
        if grammar.category and len(members := FIRST_WORD + np.flatnonzero(grammar.match_category(vocab.words))):
            stand_ins[members] = stand_ins[members[0]]
            grammar = replace(grammar, stand_in=int(stand_ins[members[0]]))
        model = with_grammar(model, grammar)
    if not any(grammar.stand_in for grammar in model.grammars):
        return model
    text = corpus.all_target

    def generalised(scorer: Scorer) -> Scorer:
        feature = recipe.ngrams.get(scorer.name)
        if scorer.reads != "words" or feature is None or feature.arpa or feature.domains:
            return scorer
        labels = scorer.labels[stand_ins]
        fst = stages.share(f"Estimating {scorer.name}", ngram_machine, text, labels, feature.for_text(text))
        return ngram_scorer(scorer.name, "words", fst, labels, model.units)

    return replace(model, scorers=list(map(generalised, model.scorers)))
