"""Parsing and expansion, against brute force; and Joshua's format."""

from dataclasses import replace
from functools import cache
from itertools import product
from random import Random

import numpy as np
import pytest

from fstmt.core.errors import InputError
from fstmt.core.vocab import Vocab
from fstmt.formats.joshua import Gap, Rule, read_rules
from fstmt.fst.graph import Graph
from fstmt.fst.lattice import Lattice
from fstmt.fst.paths import nbest, path_labels
from fstmt.models.hiero import pieces
from fstmt.models.hiero.expand import apply_rules
from fstmt.models.hiero.grammar import index_rules
from fstmt.models.hiero.imported_rules import encode_rules
from fstmt.models.hiero.parse import WeightedRules
from fstmt.models.hiero.settings import HieroSettings, SyntaxSettings
from fstmt.models.word_choice import CHOICES

EXHAUSTIVE = HieroSettings(beam=1e6, arcs_per_word=5000, max_span=4)
GLUE = 0.5


def random_grammar(random, most_gaps=2):
    rules = [Rule(random.choice("XY"), [word], [word.upper()], {"0": random.random()}) for word in "aab"]
    for _ in range(10):
        gaps = [Gap(random.choice("XY"), number) for number in range(random.randint(0, most_gaps))]
        source = random.choices("ab", k=random.randint(len(gaps) < 2, 2))
        for place, gap in zip(sorted(random.sample(range(len(source) + len(gaps)), len(gaps))), gaps, strict=True):
            source.insert(place, gap)
        target = [*gaps, *random.choices("PQR", k=random.randint(0, 3))]
        rules.append(Rule(random.choice("XY"), source, random.sample(target, len(target)), {"0": random.random()}))
    return rules


def derive_all(rules, words, max_span, mismatch=None):
    """The best cost of each translation. With a cost for a `mismatch`, a gap takes any rule."""

    def splits(pattern, rest):
        if not pattern or not rest:
            yield from [[]] * (not pattern and not rest)
        elif isinstance(pattern[0], Gap):
            for size in range(1, len(rest) + 1):
                yield from ([(pattern[0].head, rest[:size]), *more] for more in splits(pattern[1:], rest[size:]))
        elif pattern[0] == rest[0]:
            yield from splits(pattern[1:], rest[1:])

    def best_of(options):
        return dict(sorted(options, key=lambda option: -option[1]))

    @cache
    def derive(head, span):
        options = []
        for rule in rules:
            own = rule.features["0"] + (0 if rule.head == head else mismatch or 0)
            for parts in splits(rule.source, span) if rule.head == head or mismatch else ():
                for filled in product(*(derive(*part).items() for part in parts)):
                    text = "".join(filled[each.number][0] if isinstance(each, Gap) else each for each in rule.target)
                    if not parts or len(span) <= max_span:
                        options.append((text, own + sum(cost for _, cost in filled)))
        return best_of(options)

    glued = [{"": 0}]
    for end in range(1, len(words) + 1):
        glued.append(
            best_of(
                (left + right, cost + more + GLUE)
                for start, head in product(range(end), "XY")
                for (left, cost), (right, more) in product(glued[start].items(), derive(head, words[start:end]).items())
            )
        )
    return glued[-1]


def expand(rules, inputs, settings, n=1, mismatch=None):
    """The lattices for sentences or a Lattice, and the best cost of each translation on their `n` best paths."""
    source_vocab, target_vocab = Vocab("ab"), Vocab()
    encoded = encode_rules(rules, source_vocab, target_vocab, labels := Vocab())
    syntax = SyntaxSettings() if mismatch is None else SyntaxSettings(target="composite", labels="soft")
    grammar, _, units = index_rules(*encoded, len(source_vocab), settings, syntax, labels)
    if isinstance(inputs, Lattice):
        graph = inputs.graph._replace(label=inputs.vocab.ids_in(source_vocab)[inputs.graph.label])
    else:
        graph = Graph.from_sentences(source_vocab.encode(inputs))
    inherited, weights = [1, 0][: graph.features.shape[1]], {"grammar-0": 1.0, "rule-choice": 0.0, "glue": GLUE}
    choices, run_costs = np.zeros((len(graph.label), CHOICES), np.float32), np.zeros(len(grammar.units), np.float32)
    weights |= {} if mismatch is None else {"target-mismatch": mismatch}
    weighted = WeightedRules.of(grammar, weights, run_costs)
    lattices = apply_rules(grammar, weighted, graph, graph.costs(inherited), choices, weights).graph
    paths = nbest(lattices, lattices.costs([*inherited, *weights.values()]), n)
    runs = ["".join(words) for words in target_vocab.decode(units.words.take(grammar.units))]
    texts = ["".join(runs[label] for label in row) for row in path_labels(lattices, paths).to_lists()]
    found = list(zip(texts, paths.costs.tolist(), strict=True))
    return lattices, [dict(found[a:b][::-1]) for a, b in zip(paths.first_path, paths.first_path[1:], strict=False)]


@pytest.mark.parametrize("seed", range(12))
def test_an_unpruned_lattice_has_every_derivation_and_a_pruned_one_the_best(seed):
    random = Random(seed)
    rules, sentences = random_grammar(random), ["".join(random.choices("ab", k=size)) for size in (5, 0, 1, 3, 4)]
    expected = [derive_all(rules, sentence, EXHAUSTIVE.max_span) for sentence in sentences]
    for ours, theirs in zip(expand(rules, sentences, EXHAUSTIVE, 20_000)[1], expected, strict=True):
        assert ours == pytest.approx(theirs, abs=1e-4)
    for limit in ({"arcs_per_word": 1}, {"beam": 0.01}):
        for ours, theirs in zip(expand(rules, sentences, replace(EXHAUSTIVE, **limit))[1], expected, strict=True):
            assert min(ours.values()) == pytest.approx(min(theirs.values()), abs=1e-4)


@pytest.mark.parametrize("seed", range(8))
def test_many_gaps_and_unary_rules_have_every_derivation(seed):
    random = Random(seed)
    rules = random_grammar(random, most_gaps=4)
    gaps = [Gap("XY"[seed % 2], number) for number in range(4)]
    rules.append(Rule("X", gaps, [gaps[1], gaps[3], "Z", gaps[0], gaps[2]], {"0": 0.1}))  # no binary tree gives this
    rules += [Rule("Y", [Gap("X", 0)], target, {"0": 0.2}) for target in ([Gap("X", 0)], ["U", Gap("X", 0)])]
    sentences = ["".join(random.choices("ab", k=size)) for size in (4, 1, 3)]
    found = expand(rules, sentences, replace(EXHAUSTIVE, arcs_per_word=50_000), 100_000)[1]
    for ours, words in zip(found, sentences, strict=True):
        assert ours == pytest.approx(derive_all(rules, words, 4), abs=1e-4)


def test_a_long_chain_of_unary_rules_is_followed_to_its_end():
    rules = [Rule("L0", ["a"], ["A"], {"0": 0}), Rule("X", ["b"], ["B"], {"0": 0})]
    rules += [Rule(f"L{n + 1}", [Gap(f"L{n}", 0)], [Gap(f"L{n}", 0), "P"], {"0": -1}) for n in range(100)]
    assert expand(rules, ["a"], HieroSettings(arcs_per_word=1))[1] == [{"A" + "P" * 100: -100 + GLUE}]


@pytest.mark.parametrize("seed", range(4))
def test_soft_labels_charge_for_each_gap_that_is_filled_with_another(seed):
    # Of rules that differ only in their own label, the parser keeps one.
    rules = list({(*rule.source, 0, *rule.target): rule for rule in random_grammar(Random(seed))}.values())
    (ours,) = expand(rules, ["abab"], EXHAUSTIVE, 50_000, mismatch=0.3)[1]
    assert ours == pytest.approx(derive_all(rules, "abab", 4, mismatch=0.3), abs=1e-4)
    assert ours.keys() > derive_all(rules, "abab", 4).keys()


def test_a_toll_on_gaps_steers_the_pruning_and_is_no_part_of_the_cost():
    rules = [Rule("X", [word], [word.upper()], {"0": 0}) for word in "ab"]
    rules.append(Rule("X", ["a", Gap("X", 0)], [Gap("X", 0), "A"], {"0": 0}))
    for toll, beam, expected in (
        (0, 0.1, {"BA": GLUE}),
        (2, 0.1, {"AB": 2 * GLUE}),
        (2, 9, {"AB": 2 * GLUE, "BA": GLUE}),
    ):
        assert expand(rules, ["ab"], HieroSettings(beam=beam, gap_toll=toll), 9)[1] == [expected]


def test_a_beam_keeps_all_that_lies_within_it():
    rules = random_grammar(Random(3))
    expected = derive_all(rules, "abaab", EXHAUSTIVE.max_span)
    within = {text: cost for text, cost in expected.items() if cost < min(expected.values()) + 0.6}
    (ours,) = expand(rules, ["abaab"], replace(EXHAUSTIVE, beam=0.6), 20_000)[1]
    assert 1 < len(within) <= len(ours) < len(expected)
    assert {text: ours[text] for text in within} == pytest.approx(within, abs=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_a_lattice_is_translated_as_all_of_its_paths(seed):
    rules, heard = random_grammar(Random(seed)), {"aba": 0.3, "abb": 0.1, "bb": 0.7}
    lattice = Lattice.from_hypotheses((list(words), -cost) for words, cost in heard.items()).without_epsilons()
    options = [
        (cost + more, text) for words, cost in heard.items() for text, more in derive_all(rules, words, 9).items()
    ]
    (ours,) = expand(rules, lattice, replace(EXHAUSTIVE, max_span=9), 20_000)[1]
    assert ours == pytest.approx({text: cost for cost, text in sorted(options, reverse=True)}, abs=1e-4)


def test_a_long_line_keeps_to_the_budget_even_when_all_derivations_tie():
    rules = [rule._replace(features={"0": 0}) for rule in random_grammar(Random(1))]
    lattices, _ = expand(rules, [Random(0).choices("ab", k=3000)], HieroSettings(arcs_per_word=20))
    assert 20 * 3000 <= len(lattices.label) < 21 * 3000


def test_long_lines_are_parsed_in_pieces(monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_STATES", 2)
    rules, sentences = random_grammar(Random(5)), ["abbab", "", "ab", "baab"]
    for ours, words in zip(expand(rules, sentences, EXHAUSTIVE, 20_000)[1], sentences, strict=True):
        parts = [derive_all(rules, words[start : start + 2], 4).items() for start in range(0, len(words), 2)]
        options = [(sum(cost for _, cost in each), "".join(text for text, _ in each)) for each in product(*parts)]
        assert ours == pytest.approx({text: cost for cost, text in sorted(options, reverse=True)}, abs=1e-4)


def test_a_lattice_is_cut_only_where_all_its_paths_meet(monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_STATES", 2)
    source, target = np.array([[0, 1, 1, 2, 3, 4], [1, 2, 3, 3, 4, 5]])
    graph, _ = Graph.from_arcs(np.array([0, 6]), source, target, source, np.zeros((6, 0)))
    cut, unfinished = pieces.split_lattices(graph)
    assert cut.arc_offsets.tolist() == [0, 4, 5, 6]
    assert all(map(np.array_equal, pieces.join_lattices(cut, unfinished), graph))


def test_rules_are_read_however_they_were_saved(tmp_path):
    path = tmp_path / "rules"
    lines = [
        "# a comment",
        "",
        "[S] |||  [NP,2] de\t[N/P,1] ||| [1] [,] [NP,2] ||| 0.5 Cost=-2 1e-3 ||| 1-1",
        "[X] ||| a ||| |||",
    ]
    path.write_text("\ufeff" + "\r\n".join(lines), "utf-8")
    first, second = Gap("NP", 0), Gap("N/P", 1)
    assert list(read_rules(path)) == [
        Rule("S", [first, "de", second], [second, "[,]", first], {"0": 0.5, "Cost": -2, "1": 0.001}, ((1, 1),)),
        Rule("X", ["a"], [], {}),
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("a ||| b ||| 0.1", "looks like"),
        ("[X] ||| a", "looks like"),
        ("[X] ||| a [X,1] ||| b ||| 0", "exactly once"),
        ("[X] ||| [X,1] a [X,1] ||| [X,1] ||| 0", "exactly once"),
        ("[X] ||| a ||| [X,1] ||| 0", "not on the source side"),
        ("[X]" + " ||| ".join(["", *[" ".join(f"[X,{n}]" for n in range(11))] * 2]), "11 gaps"),
        ("[X] ||| [X,1] ||| c [X,1] ||| 0", "circle: X, X"),
        ("[X] ||| ||| b ||| 0", "needs a word"),
        ("[X] ||| a ||| b ||| nan", "not a value"),
        ("[X] ||| a ||| b ||| 0,5", "not a value"),
        ("[X] ||| " + "a " * 51 + "||| b ||| 0", "limit of 50"),
        ("[X] ||| a ||| b |||" + " 0" * 101, "limit of 100"),
    ],
)
def test_a_faulty_rule_is_named_with_its_line(tmp_path, line, cause):
    (tmp_path / "rules").write_text(f"[X] ||| a ||| b ||| 0\n{line}\n")
    with pytest.raises(InputError, match=f"rules, line 2: .*{cause}"):
        list(read_rules(tmp_path / "rules"))


def test_other_tools_grammars_are_read(shared):
    folder = shared / "formats/grammar"
    assert not list(read_rules(folder / "joshua-glue"))
    assert len(list(read_rules(folder / "cdec.scfg"))) == 7
    rules, weights = encode_rules(read_rules(folder / "joshua-hiero-bn-en.head2000.gz"), Vocab(), Vocab(), Vocab())
    copied = rules.features[:, list(weights).index("rule-copied")]
    assert (len(weights), (copied == 0).sum()) == (18, 2000)
