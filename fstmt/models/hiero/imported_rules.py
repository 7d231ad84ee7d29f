"""Encoding the rules of a grammar file as arrays of a model's word ids."""

from array import array
from collections.abc import Iterable

import numpy as np

from fstmt.core.ragged import Ragged
from fstmt.core.vocab import Vocab
from fstmt.formats.joshua import Gap, Rule
from fstmt.models.hiero.grammar import GAP, RUNS_PER_RULE, Rules

# Weights before tuning. The file's own values are taken to be costs.
_FILE_WEIGHT = 0.2
_BUILT_IN_WEIGHTS = {"rule-copied": 10.0}


def encode_rules(rules: Iterable[Rule], source_vocab: Vocab, target_vocab: Vocab) -> tuple[Rules, dict[str, float]]:
    """The rules and their starting weights. The vocabularies are extended with their words.

    A word that is only in longer rules gets one that copies it, so that every sentence has a derivation.
    """
    builder, alone, anywhere = _RulesBuilder(source_vocab, target_vocab), set(), dict[str | Gap, None]()
    for rule in rules:
        builder.add(rule, {f"grammar-{name}": value for name, value in rule.features.items()})
        anywhere.update(dict.fromkeys(rule.source))
        alone.update(rule.source * (len(rule.source) == 1))
    for word in anywhere:
        if isinstance(word, str) and word not in alone:
            builder.add(Rule("X", [word], [word], {}), {"rule-copied": 1})
    return builder.build(), {name: _BUILT_IN_WEIGHTS.get(name, _FILE_WEIGHT) for name in builder.columns}


class _RulesBuilder:
    """Collects rules one at a time, in flat arrays, as a grammar may have millions."""

    def __init__(self, source_vocab: Vocab, target_vocab: Vocab) -> None:
        self.source_vocab, self.target_vocab = source_vocab, target_vocab
        self.heads, self.columns = {"X": 0}, dict[str, int]()
        self.source, self.target, self.shapes = array("i"), array("i"), array("i")
        self.feature_columns, self.feature_values = array("i"), array("f")

    def add(self, rule: Rule, features: dict[str, float]) -> None:
        """Append a rule with these feature values, numbering any new words, nonterminals and features."""
        self.source.extend(GAP if isinstance(each, Gap) else self.source_vocab.add(each) for each in rule.source)
        gap_heads, lengths, order = [0, 0], [0] * RUNS_PER_RULE, list[int]()
        for symbol in rule.target:
            if isinstance(symbol, Gap):
                gap_heads[symbol.number] = self._nonterminal_id(symbol.head)
                order.append(symbol.number)
            else:
                self.target.append(self.target_vocab.add(symbol))
                lengths[len(order)] += 1
        head = self._nonterminal_id(rule.head)
        self.shapes.extend([head, len(rule.source), order == [1, 0], len(features), *gap_heads, *lengths])
        self.feature_columns.extend(self.columns.setdefault(name, len(self.columns)) for name in features)
        self.feature_values.extend(features.values())

    def _nonterminal_id(self, name: str) -> int:
        return self.heads.setdefault(name, len(self.heads))

    def build(self) -> Rules:
        shapes = np.array(self.shapes, np.int32).reshape(-1, 6 + RUNS_PER_RULE)
        head, source_lengths, swapped, feature_counts = shapes[:, :4].T
        features = np.zeros((len(head), len(self.columns)), np.float32)
        features[np.repeat(np.arange(len(head)), feature_counts), np.array(self.feature_columns)] = self.feature_values
        source = Ragged.from_lengths(source_lengths, np.array(self.source))
        runs = Ragged.from_lengths(shapes[:, 6:].ravel(), np.array(self.target))
        return Rules(head, source, shapes[:, 4:6], runs, swapped > 0, features, np.zeros((len(head), 0), np.uint8))
