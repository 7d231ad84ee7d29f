"""Reading the parts that translate, and merging their phrase pairs into one table of units."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from fstmt.cascade.model import Component
from fstmt.components import phrase_table
from fstmt.components.user_tables import TableCosts, UntranslatedWords
from fstmt.core.arrays import Array
from fstmt.core.errors import FstmtError, InputError
from fstmt.core.lines import read_lines
from fstmt.core.ragged import Ragged
from fstmt.core.trie import Trie
from fstmt.core.vocab import FIRST_WORD, Vocab
from fstmt.formats.phrase_table import SCORES, PhraseTable, read_phrase_table
from fstmt.fst.transducers import singles
from fstmt.grammar.grammar import compile_grammar
from fstmt.grammar.listing import list_rewrites
from fstmt.grammar.locate import is_table_of_rewrites
from fstmt.grammar.tables import Rewrite, merge_rewrites, read_rewrites
from fstmt.grammar.transducer import Transducer
from fstmt.models.tuples import Tuples
from fstmt.models.units import build_feature_table, index_units, select_best_translations
from fstmt.pipeline.families.parts.settings import TableSettings

COST = "cost"  # the one column of a table that is not Moses's


def is_moses_table(source: Any, encoding: str) -> bool:
    """Whether a part is a text file whose first line has Moses's separator."""
    if isinstance(source, str | Path) and Path(source).is_file():
        with suppress(InputError):  # it may be binary
            return "|||" in next(filter(str.strip, read_lines(source, encoding)), "")
    return False


def read_moses_table(path: str | Path, encoding: str, max_translations: int) -> PhraseTable:
    """The best translations of each phrase in a Moses table."""
    pairs = read_phrase_table(path, encoding)
    features = build_feature_table(pairs.costs, pairs.source.size)
    return take_pairs(pairs, select_best_translations(Trie.of(pairs.source)[1], features, max_translations))


def read_transducer(name: str, source: Any, settings: TableSettings, encoding: str) -> PhraseTable | Transducer:
    """The phrase pairs of a grammar file or an FST, or else its transducer, if they cannot be listed."""
    if isinstance(source, str | Path) and is_table_of_rewrites(Path(source), encoding):
        return _tabulate_rewrites(read_rewrites(Path(source), encoding))
    machine = compile_grammar(source, name, encoding, tokens=settings.tokens, seconds=settings.seconds).machine
    try:
        return machine if (rewrites := list_rewrites(machine)) is None else _tabulate_rewrites(rewrites)
    except FstmtError as error:
        raise FstmtError(f"table {name}: {error}") from None


def _tabulate_rewrites(rewrites: Sequence[Rewrite]) -> PhraseTable:
    costs = {pair: cost for pair, cost in merge_rewrites(rewrites).items() if any(pair)}
    if words := next((target for source, target in costs if not source), None):
        raise FstmtError(f"it writes {' '.join(words)!r} without reading a word; join that to a neighbouring phrase")
    sources, targets = ([pair[side] for pair in costs] for side in (0, 1))
    vocabs = Vocab.by_frequency(sources), Vocab.by_frequency(targets)
    return PhraseTable(
        *vocabs, vocabs[0].encode(sources), vocabs[1].encode(targets), {COST: np.array([*costs.values()])}
    )


def take_pairs(pairs: PhraseTable, rows: Array) -> PhraseTable:
    """The pairs picked by an array of indices or a mask."""
    costs = {name: column[rows] for name, column in pairs.costs.items()}
    return pairs._replace(source=pairs.source.take(rows), target=pairs.target.take(rows), costs=costs)


def respell_phrases(phrases: Ragged, vocab: Vocab, spell: Callable[[str], list[str]]) -> tuple[Ragged, Vocab]:
    """The phrases with each word replaced by those that `spell` gives, and their new vocabulary."""
    spelled = list(map(spell, vocab.words))
    new = Vocab(word for words in spelled for word in words)
    return phrases.expanded(new.encode([[]] * FIRST_WORD + spelled)), new


def merge_into_units(
    tables: Sequence[PhraseTable], source_vocab: Vocab, target_vocab: Vocab
) -> tuple[phrase_table.PhraseTable, list[Component]]:
    """A table with a unit for each pair, and the components that go with it. Costs are named after their features.

    A pair that two tables have is two units, each with its own table's costs.
    """
    source = Ragged.concatenate(each.source.mapped(each.source_vocab.ids_in(source_vocab)) for each in tables)
    target = Ragged.concatenate(each.target.mapped(each.target_vocab.ids_in(target_vocab)) for each in tables)
    columns = {
        name: np.concatenate([each.costs.get(name, np.zeros(each.source.size)) for each in tables])
        for table in tables
        for name in table.costs
    }
    stored = {name: columns.pop(name) for name in SCORES if name in columns}
    features = build_feature_table(stored | {"words": target.lengths}, source.size)
    ids, no_choices = singles(FIRST_WORD + np.arange(source.size)), source._replace(values=0 * source.values)
    units = index_units(source, target, ids, no_choices, features, np.full(source.size, np.inf), len(source_vocab))
    is_in_table = np.bincount(source.values, minlength=len(source_vocab)) > 0
    copies = UntranslatedWords(is_in_table & ~units.translatable)
    tuples = Tuples(*(Ragged.concatenate([Ragged.from_rows([[]] * FIRST_WORD), side]) for side in (source, target)))
    table = phrase_table.PhraseTable(tuples, units._replace(translatable=is_in_table))
    return table, [copies, *(TableCosts.build(name, costs, units) for name, costs in columns.items())]
