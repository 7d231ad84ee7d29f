"""Encoding the rules of a grammar file as arrays of a model's word ids."""

from array import array
from collections.abc import Iterable, Iterator

import numpy as np

from fstmt.core.ragged import Ragged
from fstmt.core.vocab import Vocab
from fstmt.formats.joshua import Gap, Rule
from fstmt.models.hiero.grammar import Rules

# Weights before tuning. The file's own values are taken to be costs.
_FILE_WEIGHT = 0.2
_BUILT_IN_WEIGHTS = {"rule-copied": 10.0}


def encode_rules(
    rules: Iterable[Rule], source_vocab: Vocab, target_vocab: Vocab, labels: Vocab
) -> tuple[Rules, dict[str, float]]:
    """The rules and their starting weights. The vocabularies are extended with their words and nonterminals."""
    # A grammar may have millions of rules, so they go into flat arrays: one for each of a rule's five rows.
    flat, lengths, values, names = [array("i") for _ in range(5)], array("i"), array("f"), dict[str, int]()
    for rule, features in _add_copying_rules(rules):
        rows = [
            [-1 - each.number if isinstance(each, Gap) else vocab.add(each) for each in side]
            for side, vocab in ((rule.source, source_vocab), (rule.target, target_vocab))
        ]
        nonterminals = [rule.head, *(each.head for each in rule.source if isinstance(each, Gap))]
        rows.append([0 if head == "X" else labels.add(head) for head in nonterminals])
        rows.append([place for link in rule.links for place in link])
        rows.append([names.setdefault(name, len(names)) for name in features])
        for own, row in zip(flat, rows, strict=True):
            own.extend(row)
        lengths.extend(map(len, rows))
        values.extend(features.values())
    sizes = np.array(lengths, np.int32).reshape(-1, len(flat)).T
    source, target, heads, links, columns = map(Ragged.from_lengths, sizes, map(np.array, flat))
    table = np.zeros((source.size, len(names)), np.float32)
    table[columns.owners(), columns.values] = values
    padded = np.zeros((source.size, heads.lengths.max(initial=2)), np.int32)
    padded[np.arange(padded.shape[1]) < heads.lengths[:, None]] = heads.values
    weights = {name: _BUILT_IN_WEIGHTS.get(name, _FILE_WEIGHT) for name in names}
    return Rules.of(source, target, padded, table, links), weights


def _add_copying_rules(rules: Iterable[Rule]) -> Iterator[tuple[Rule, dict[str, float]]]:
    """Each rule with its features, and one to copy each word that is only in longer rules, so that any line parses."""
    alone, anywhere = set(), dict[str | Gap, None]()
    for rule in rules:
        yield rule, {f"grammar-{name}": value for name, value in rule.features.items()}
        anywhere.update(dict.fromkeys(rule.source))
        alone.update(rule.source * (len(rule.source) == 1))
    for word in anywhere:
        if isinstance(word, str) and word not in alone:
            yield Rule("X", [word], [word], {}), {"rule-copied": 1}
