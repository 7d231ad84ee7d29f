"""Hierarchical rules and the noisy channel: two families whose units take the place of runs of tuples."""

from dataclasses import replace

from fstmt.core.arrays import Ints
from fstmt.core.errors import FstmtError, InputError
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import Vocab
from fstmt.formats.joshua import read_rules
from fstmt.models.bitext import Bitext
from fstmt.models.counterparts import Counterparts
from fstmt.models.hiero.extract import RULE_WEIGHTS, extract_rules
from fstmt.models.hiero.grammar import HieroSettings, RuleTable, index_rules
from fstmt.models.hiero.imported_rules import encode_rules
from fstmt.models.noisy_channel import build_channel_units
from fstmt.models.tuples import Tuples
from fstmt.models.units import Units
from fstmt.pipeline.cache import Stages
from fstmt.pipeline.data.corpus import Corpus
from fstmt.pipeline.recipe import Recipe
from fstmt.pipeline.stages import Inventory

Compiled = tuple[RuleTable, Tuples, Units]


def check_classic(recipe: Recipe) -> None:
    """Refuse settings that make no sense with these families."""
    if recipe.hiero.grammar and recipe.model != "hiero":
        raise FstmtError('hiero.grammar needs the hiero recipe, or model = "hiero"')
    if recipe.model == "hiero" and recipe.reorder.method != "none":
        raise FstmtError('rules reorder by themselves: hiero needs reorder.method = "none"')
    if recipe.model == "channel" and recipe.source_context:
        raise FstmtError("a channel does not see the source words around a word: it needs source_context = false")
    if recipe.model in ("hiero", "channel"):
        if recipe.text.level != "words":
            raise FstmtError('hiero and channel models need text.level = "words"')
        for name, feature in recipe.ngrams.items():
            if feature.enabled and feature.over.startswith("tuple"):
                raise FstmtError(f"ngrams.{name} cannot be over {feature.over}: hiero and channel models have none")


def with_imported_rules(corpus: Corpus, settings: HieroSettings, stages: Stages) -> tuple[Corpus, Compiled | None]:
    """The corpus with the words of the recipe's grammar file in its vocabularies, and that grammar, if there is one."""
    if not settings.grammar:
        return corpus, None
    source_vocab, target_vocab = Vocab(corpus.source_vocab.words), Vocab(corpus.target_vocab.words)
    with stages.timed("Reading rules"):
        try:
            rules, weights = encode_rules(read_rules(settings.grammar, settings.encoding), source_vocab, target_vocab)
        except InputError as error:
            raise FstmtError(str(error).replace("with --encoding", "with --set hiero.encoding=NAME")) from None
    if not len(rules.head):
        raise InputError(settings.grammar, None, "there are no rules here, apart from any glue, which is built in")
    compiled = index_rules(rules, weights, len(source_vocab), replace(settings, grammar=""))  # paths are private
    return corpus._replace(source_vocab=source_vocab, target_vocab=target_vocab), compiled


def classic_inventory(
    recipe: Recipe,
    corpus: Corpus,
    links: Ragged,
    choices: Ints,
    counterparts: Counterparts | None,
    imported: Compiled | None,
    stages: Stages,
) -> Inventory:
    text = corpus.source, corpus.target, links, len(corpus.source_vocab)
    if recipe.model == "channel":
        return Inventory(*stages.run("Estimating the channel", build_channel_units, *text, recipe.channel))
    rules, tuples, units = imported or stages.run(
        "Extracting rules", _extracted, *text, choices, recipe.hiero, counterparts
    )
    return Inventory(tuples, units, rules)


def _extracted(
    source: Ragged,
    target: Ragged,
    links: Ragged,
    vocab_size: int,
    choices: Ints,
    settings: HieroSettings,
    counterparts: Counterparts | None,
) -> Compiled:
    rules = extract_rules(Bitext.from_links(source, target, links), choices, settings, counterparts)
    return index_rules(rules, RULE_WEIGHTS, vocab_size, settings)
