"""The noisy channel: its costs against a case worked by hand, and a whole system."""

from math import log
from random import Random

import pytest

import fstmt
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import Vocab
from fstmt.models.noisy_channel import ChannelSettings, build_channel_units
from fstmt.models.units import UNIT_WEIGHTS


def test_units_carry_the_costs_of_the_cascade():
    sources, targets = [["ne", "va", "pas"], ["il", "va"]], [["does", "not", "go"], ["go"]]
    source_vocab, target_vocab = map(Vocab.by_frequency, (sources, targets))
    text = source_vocab.encode(sources), target_vocab.encode(targets), Ragged.from_rows([[0, 1, 1, 2, 2, 1], [1, 0]])
    tuples, units = build_channel_units(*text, len(source_vocab), ChannelSettings(max_fertility=2))
    columns = [list(UNIT_WEIGHTS).index(name) for name in ("inverse", "lexical-inverse", "deleted", "inserted")]
    sides = source_vocab.decode(tuples.source.take(units.tuples.values[1:])), target_vocab.decode(units.words)[2:]
    costs = dict(
        zip(zip(*(map(" ".join, side) for side in sides), strict=True), units.features[2:, columns], strict=True)
    )
    # With one added to each, fertilities 0, 1 and 2 have counts 2, 3 and 2. NULL added one word to four: p1 = 2/6.
    barren, single, double, plain = (1 + 4 / 7) / 3, (6 / 7) / 3, (1 + 4 / 7) / 3, 4 / 6
    expected = {("il", ""): [1, 1, (2 / 6) / plain, 1], ("va", "go"): [(2 + 6 / 7) / 4, 1, plain, 1]}
    for target, insertion in ("not", 1), ("does not", barren):
        expected["ne pas", target] = [double, 1 / 4, plain**2, insertion]
        expected["ne", target] = expected["pas", target] = [single, 1 / 2, plain, insertion]
    assert costs.keys() == expected.keys()
    for pair, probabilities in expected.items():
        assert costs[pair].tolist() == pytest.approx([-log(each) for each in probabilities], abs=2e-3)


def test_a_system_permutes_merges_and_inserts(cli, tmp_path):
    random, pairs = Random(0), []
    for _ in range(330):
        noun, adjective, verb = (f"{kind}{random.randrange(8)}" for kind in "nav")
        source, target = random.choice([("", ""), (" ne pas", " not")])
        pairs.append((f"{noun} {adjective}{source} {verb}", f"the {adjective} {noun}{target} {verb}".upper()))
    data = {"pairs": pairs[:250], "dev_pairs": pairs[250:300], "tokenized": True, "threads": 1}
    system = fstmt.train("word", tmp_path / "model", settings={"tune.iterations": 2}, **data)
    sources, targets = zip(*pairs[300:], strict=True)
    assert system.translate([*sources, "", "😀"]) == [*targets, "", "😀"]
    assert targets[0] in cli("explain", tmp_path / "model", sources[0]).stdout
