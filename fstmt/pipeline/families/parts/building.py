"""Building a system from parts."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from fstmt.cascade.faithful_units import find_faithful_units
from fstmt.cascade.model import Component, Model
from fstmt.components.grammars import place_grammar
from fstmt.components.ngrams import Categories, NgramFeature, NgramMachine, warn_of_poor_coverage
from fstmt.components.reordering import Reordering
from fstmt.components.speech.preprocess import SpeechInput
from fstmt.components.user_tables import UNTRANSLATED, TransducerTable
from fstmt.core.errors import FstmtError
from fstmt.core.ragged import Ragged
from fstmt.core.storage import check_destination
from fstmt.core.vocab import UNKNOWN, Vocab
from fstmt.formats.declared import UNSTATED_ENCODING
from fstmt.formats.languages import check_languages
from fstmt.formats.phrase_table import SCORES, PhraseTable, match_escapes
from fstmt.fst.arc_context import WordFeatures
from fstmt.grammar.grammar import compile_grammar
from fstmt.grammar.listing import list_input_words
from fstmt.grammar.transducer import Transducer
from fstmt.models.units import UNIT_WEIGHTS
from fstmt.ngram.arpa import read_arpa
from fstmt.ngram.compile import compile_model
from fstmt.pipeline.families.parts.raw_text import infer_language, tokenise_sources, unescape_table, unescape_vocab
from fstmt.pipeline.families.parts.settings import Cascade, CascadeSettings, load_cascade
from fstmt.pipeline.families.parts.tables import (
    COST,
    is_moses_table,
    merge_into_units,
    read_moses_table,
    read_transducer,
)
from fstmt.pipeline.families.phrases import PhraseRecipe
from fstmt.reorder.reorderer import REORDERING_WEIGHTS, Reorderer, ReorderSettings
from fstmt.system.system import System
from fstmt.text.processor import TextProcessor, TextSettings

# Without a Moses table, a translation costs what it does in the plain composition of the parts, plus its distortion.
_PLAIN_WEIGHTS = dict.fromkeys([*UNIT_WEIGHTS, *REORDERING_WEIGHTS, "choice"], 0.0) | {"distortion": 0.3}
# Moses's own defaults, where it has the setting.
_MOSES_WEIGHTS = {"words": -1.0, "units": -0.2, UNTRANSLATED: 10.0}
_MOSES_SCORE_WEIGHT, _MOSES_LM_WEIGHT = 0.2, 0.5


def build(
    cascade: str | Path | None = None,
    output: str | Path | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    encoding: str = UNSTATED_ENCODING,
    **parts: Any,
) -> System:
    """Build a system from parts, with no training, and save it at `output` if that is given.

    `cascade` is a TOML file. Any of its keys, such as `tables`, `lms`, `grammars`, `glossaries`, `reorder` or
    `weights`, may be a keyword instead; a table or a grammar may then be a pynini FST.
    `settings` changes single values, as in {"search.beam": 3}.
    """
    if output is not None:
        check_destination(Path(output))
    system = build_system(load_cascade(None if cascade is None else Path(cascade), parts, settings), encoding)
    if output is not None:
        system.save(output)
    return system


@dataclass
class _Tables:
    """The parts that translate. The columns of `pairs` are named after their features."""

    pairs: list[PhraseTable] = field(default_factory=list)
    transducers: list[TransducerTable] = field(default_factory=list)
    weights: dict[str, float] = field(default_factory=dict)
    has_moses_table: bool = False


def build_system(cascade: Cascade, encoding: str, only_moses_tables: bool = False) -> System:
    """Read the parts, and put them together."""
    settings, sources = cascade
    languages = check_languages(settings.languages)
    grammars = [
        compile_grammar(sources["grammars", name], name, encoding, **asdict(each))
        for name, each in settings.grammars.items()
    ]
    components: list[Component] = [SpeechInput(settings.speech), *map(place_grammar, grammars)]
    lms = {name: read_arpa(each.file, encoding) for name, each in settings.lms.items()}
    if not settings.tokenized:
        lms = {name: (model, unescape_vocab(vocab)) for name, (model, vocab) in lms.items()}
    lm_vocabs = [vocab for _, vocab in lms.values()]
    tables = _read_tables(cascade, lm_vocabs, encoding, only_moses_tables)
    written = _join_vocabs([each.target_vocab for each in tables.pairs])
    target_vocab = _join_vocabs([*lm_vocabs, written])  # so that a model sees its words, whichever part writes them
    readers = [each.machine for each in grammars if each.place != "target"]
    readers += [each.machine for each in tables.transducers]
    text, pairs, source_vocab = _prepare_text(settings, tables.pairs, readers, target_vocab)
    table, others = merge_into_units(pairs, source_vocab, target_vocab)
    components += [*tables.transducers, table, *others]
    if settings.reorder.method != "none":
        components.append(_build_reordering(settings.reorder, len(source_vocab)))
    categories = Categories.find(grammars, target_vocab).grammars
    for name, (model, vocab) in lms.items():
        warn_of_poor_coverage(settings.lms[name].file, vocab, written)
        compiled = compile_model(model), target_vocab.ids_in(vocab)
        components.append(NgramMachine.build(name, NgramFeature(), *compiled, table.units, categories))
    recipe = _as_recipe(settings, text.settings, _choose_weights(settings, tables))
    system = System(replace(recipe.assemble_model(components, text, source_vocab, target_vocab), languages=languages))
    if not tables.has_moses_table:  # a learned table has many such entries, and is better without them
        _warn_of_banned_units(system.model)
    for glossary in settings.glossaries:
        system = system.with_glossary(glossary, encoding=encoding)
    return system


def _read_tables(cascade: Cascade, lm_vocabs: list[Vocab], encoding: str, only_moses_tables: bool) -> _Tables:
    """Read each table. The first of Moses's has the decoder's own features, and any other has NAME-SCORE."""
    (settings, sources), tables = cascade, _Tables()
    for name, each in settings.tables.items():
        source, weight = sources["tables", name], each.weight
        if only_moses_tables or is_moses_table(source, encoding):
            found = read_moses_table(source, encoding, settings.units.max_translations)
            found = match_escapes(found, lm_vocabs) if settings.tokenized else unescape_table(found)
            costs = {f"{name}-" * tables.has_moses_table + score: column for score, column in found.costs.items()}
            weight, tables.has_moses_table = weight * _MOSES_SCORE_WEIGHT, True
        elif isinstance(read := read_transducer(name, source, each, encoding), Transducer):
            tables.transducers.append(TransducerTable(name, read))
            tables.weights[name] = weight
            continue
        elif name in SCORES:
            raise FstmtError(f"a table cannot be called {name}, as another feature is")
        else:
            found, costs = read, {name: read.costs[COST]}
        counted = {f"{name}-units": np.ones(found.source.size)} if tables.pairs else {}
        if clashes := tables.weights.keys() & (costs | counted):
            raise FstmtError(f"two tables would have the feature {min(clashes)}; rename one")
        tables.weights |= dict.fromkeys(costs, weight) | dict.fromkeys(counted, 0.0)
        tables.pairs.append(found._replace(costs=costs | counted))
    return tables


def _join_vocabs(vocabs: Sequence[Vocab]) -> Vocab:
    return Vocab(word for vocab in vocabs for word in vocab.words)


def _prepare_text(
    settings: CascadeSettings, pairs: list[PhraseTable], readers: list[Transducer], target_vocab: Vocab
) -> tuple[TextProcessor, list[PhraseTable], Vocab]:
    """The text processing, the tables in its tokens, and their source words. The `readers` know further words."""
    text = TextProcessor(TextSettings(settings.tokenized, protect=settings.protect))
    if not settings.tokenized:
        read = [word for machine in readers for word in list_input_words(machine)]
        source = infer_language(_join_vocabs([each.source_vocab for each in pairs]).words, read, is_source=True)
        text = replace(text, source=source, target=infer_language(target_vocab.words))
        pairs = [tokenise_sources(each, source) for each in pairs]
    return text, pairs, _join_vocabs([each.source_vocab for each in pairs])


def _warn_of_banned_units(model: Model) -> None:
    if len(banned := find_faithful_units(model).banned):
        example = " ".join(*model.target_vocab.decode(model.units.words.take(banned[:1])))
        logging.getLogger(__name__).warning(
            f"entries that change a number or a placeholder, such as the one for {example!r}, will not be used; "
            "set protect = false, or make them a grammar at units"
        )


def _build_reordering(settings: ReorderSettings, words: int) -> Reordering:
    """A plain constraint. Nothing is known about word order, so it sees every word alike."""
    alike = WordFeatures(*[np.minimum(np.arange(words, dtype=np.int32), UNKNOWN)] * 2)
    return Reordering(Reorderer.train(Ragged.from_rows([[UNKNOWN]]), np.arange(1), alike, settings), alike)


def _choose_weights(settings: CascadeSettings, tables: _Tables) -> dict[str, float]:
    """The starting weights: the usual ones, then those that the parts state, then those under `weights`."""
    weights = _PLAIN_WEIGHTS | (_MOSES_WEIGHTS if tables.has_moses_table else {}) | tables.weights
    usual = _MOSES_LM_WEIGHT / max(len(settings.lms), 1) if tables.has_moses_table else 1.0
    weights |= {name: usual if each.weight is None else each.weight for name, each in settings.lms.items()}
    length = (weights | settings.weights)["words"]
    return weights | {f"{each.name}-words": length for each in tables.transducers} | settings.weights


def _as_recipe(settings: CascadeSettings, text: TextSettings, weights: dict[str, float]) -> PhraseRecipe:
    """The recipe that the model stores, from which tuning takes its settings."""
    shared = ("description", "grammars", "reorder", "units", "speech", "search", "tune", "mbr")
    ngrams = {name: NgramFeature(arpa=each.file) for name, each in settings.lms.items()}
    return PhraseRecipe(text=text, ngrams=ngrams, weights=weights, **{key: getattr(settings, key) for key in shared})
