"""Encoding the rules of a grammar file as arrays of a model's word ids."""

from array import array
from collections.abc import Iterable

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
    """The rules and their starting weights. The vocabularies are extended with their words and nonterminals.

    A word that is only in longer rules gets one that copies it, so that every sentence has a derivation.
    """
    builder, alone, anywhere = _RulesBuilder(source_vocab, target_vocab, labels), set(), dict[str | Gap, None]()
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

    def __init__(self, source_vocab: Vocab, target_vocab: Vocab, labels: Vocab) -> None:
        self.vocabs, self.labels, self.columns = (source_vocab, target_vocab), labels, dict[str, int]()
        # The source symbols, the target symbols, the nonterminals, the links, and the columns of the features.
        self.values, self.lengths = [array("i") for _ in range(5)], array("i")
        self.feature_values = array("f")

    def add(self, rule: Rule, features: dict[str, float]) -> None:
        """Append a rule with these feature values, numbering any new words, nonterminals and features."""
        rows = [
            [-1 - each.number if isinstance(each, Gap) else vocab.add(each) for each in side]
            for side, vocab in zip((rule.source, rule.target), self.vocabs, strict=True)
        ]
        heads = [rule.head, *(each.head for each in rule.source if isinstance(each, Gap))]
        rows.append([0 if head == "X" else self.labels.add(head) for head in heads])
        rows.append([place for link in rule.links for place in link])
        rows.append([self.columns.setdefault(name, len(self.columns)) for name in features])
        for values, row in zip(self.values, rows, strict=True):
            values.extend(row)
        self.lengths.extend(map(len, rows))
        self.feature_values.extend(features.values())

    def build(self) -> Rules:
        lengths = np.array(self.lengths, np.int32).reshape(-1, len(self.values)).T
        source, target, heads, links, columns = map(Ragged.from_lengths, lengths, map(np.array, self.values))
        features = np.zeros((source.size, len(self.columns)), np.float32)
        features[columns.owners(), columns.values] = self.feature_values
        labels = np.zeros((source.size, heads.lengths.max(initial=2)), np.int32)
        labels[np.arange(labels.shape[1]) < heads.lengths[:, None]] = heads.values
        return Rules.of(source, target, labels, features, links)
