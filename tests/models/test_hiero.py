"""Rule extraction, parsing and expansion, against brute force; and Joshua's format."""

from collections import Counter
from dataclasses import replace
from functools import cache
from itertools import combinations, product
from random import Random

import numpy as np
import pytest

from fstmt.core.errors import InputError
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import Vocab
from fstmt.formats.joshua import Gap, Rule, read_rules
from fstmt.fst.graph import Graph
from fstmt.fst.lattice import Lattice
from fstmt.fst.paths import nbest, path_labels
from fstmt.models.bitext import Bitext
from fstmt.models.hiero import extract, pieces
from fstmt.models.hiero.expand import apply_rules
from fstmt.models.hiero.grammar import GAP, HieroSettings, index_rules
from fstmt.models.hiero.imported_rules import encode_rules
from fstmt.models.hiero.occurrences import MAX_TARGET_WORDS, MAX_UNALIGNED_EDGE_WORDS
from fstmt.models.word_choice import CHOICES

EXHAUSTIVE = HieroSettings(beam=1e6, arcs_per_word=5000, max_span=4)
GLUE = 0.5


def rules_by_definition(source, target, links, settings):
    def tight_target(start, end):
        inside = [j for i, j in links if start <= i < end]
        if inside and all(start <= i < end for i, j in links if min(inside) <= j <= max(inside)):
            return min(inside), max(inside) + 1
        return None

    def side(words, start, end, holes):
        symbols = list(words[start:end])
        for low, high, mark in sorted(holes, reverse=True):
            symbols[low - start : high - start] = [mark]
        return tuple(symbols)

    aligned, aligned_targets = {i for i, _ in links}, {j for _, j in links}
    yield from (((word,), ()) for i, word in enumerate(source) if i not in aligned)
    spans = [span for span in combinations(range(len(source) + 1), 2) if tight_target(*span)]
    for start, end in spans:
        low, high = tight_target(start, end)
        lows = [
            j for j in range(max(low - MAX_UNALIGNED_EDGE_WORDS, 0), low + 1) if not aligned_targets & {*range(j, low)}
        ]
        highs = [
            j
            for j in range(high, len(target) + 1)[: MAX_UNALIGNED_EDGE_WORDS + 1]
            if not aligned_targets & {*range(high, j)}
        ]
        inner = [(a, b) for a, b in spans if start <= a and b <= end and {a, b - 1} <= aligned]
        for holes in [(), *zip(inner), *(pair for pair in combinations(inner, 2) if pair[0][1] < pair[1][0])]:
            left = side(source, start, end, [(*hole, GAP) for hole in holes])
            rest = {*range(start, end)}.difference(*(range(*hole) for hole in holes))
            if end - start <= settings.max_span and len(left) <= settings.max_symbols and rest & aligned:
                for ends in product(lows, highs):
                    right = side(target, *ends, [(*tight_target(*hole), -1 - k) for k, hole in enumerate(holes)])
                    if len(right) - len(holes) <= MAX_TARGET_WORDS:
                        yield left, right


@pytest.mark.parametrize("seed", range(3))
def test_extracted_rules_and_their_frequencies_match_the_definition(seed, monkeypatch):
    monkeypatch.setattr(extract, "_SHARD_WORDS", 20)
    random, settings = Random(seed), HieroSettings(max_span=5, max_symbols=4, min_count=1, max_translations=10_000)
    pairs = [([word], [word], [(0, 0)]) for word in range(4, 8)]
    pairs.append(([4, 5, 6, 7], [4, 5, 6, 7, 4, 5], [(0, 4), (1, 3), (2, 1), (3, 0)]))
    for _ in range(40):
        source, target = (random.choices(range(4, 8), k=random.randint(1, 7)) for _ in range(2))
        links = {(random.randrange(len(source)), random.randrange(len(target))) for _ in range(random.randint(0, 5))}
        pairs.append((source, target, sorted(links)))
    sources, targets, links = zip(*pairs, strict=True)
    bitext = Bitext.from_links(*map(Ragged.from_rows, (sources, targets, [sum(row, ()) for row in links])))
    rules = extract.extract_rules(bitext, np.zeros(len(bitext.source.values), np.int32), settings)
    found, runs = {}, rules.runs.to_lists()
    for index, left in enumerate(rules.source.to_lists()):
        before, between, after = runs[3 * index : 3 * index + 3]
        marks = [-2, -1] if rules.swapped[index] else [-1, -2][: left.count(GAP)]
        found[tuple(left), (*before, *marks[:1], *between, *marks[1:], *after)] = rules.features[index, :2].tolist()
    counts = Counter(rule for pair in pairs for rule in set(rules_by_definition(*pair, settings)))
    totals = [Counter(rule[side] for rule in counts.elements()) for side in (0, 1)]
    assert len(found) == len(rules.head)
    assert found.keys() == counts.keys()
    assert rules.swapped.any()
    for rule, count in counts.items():
        expected = [np.log(total[side] / (count - 0.6)) for total, side in zip(totals, rule, strict=True)]
        assert found[rule] == pytest.approx(expected, abs=1e-4)


def random_grammar(random):
    rules = [Rule(random.choice("XY"), [word], [word.upper()], {"0": random.random()}) for word in "aab"]
    for _ in range(10):
        gaps = [Gap(random.choice("XY"), number) for number in range(random.randint(0, 2))]
        source = random.choices("ab", k=random.randint(len(gaps) < 2, 2))
        for place, gap in zip(sorted(random.sample(range(len(source) + len(gaps)), len(gaps))), gaps, strict=True):
            source.insert(place, gap)
        target = [*gaps, *random.choices("PQR", k=random.randint(0, 3))]
        rules.append(Rule(random.choice("XY"), source, random.sample(target, len(target)), {"0": random.random()}))
    return rules


def derive_all(rules, words, max_span):
    """The best cost of each translation."""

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
            for parts in splits(rule.source, span) if rule.head == head else ():
                for filled in product(*(derive(*part).items() for part in parts)):
                    text = "".join(filled[each.number][0] if isinstance(each, Gap) else each for each in rule.target)
                    if not parts or len(span) <= max_span:
                        options.append((text, rule.features["0"] + sum(cost for _, cost in filled)))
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


def expand(rules, inputs, settings, n=1):
    """The lattices for sentences or a Lattice, and the best cost of each translation on their `n` best paths."""
    source_vocab, target_vocab = Vocab("ab"), Vocab()
    grammar, _, units = index_rules(*encode_rules(rules, source_vocab, target_vocab), len(source_vocab), settings)
    if isinstance(inputs, Lattice):
        graph = inputs.graph._replace(label=inputs.vocab.ids_in(source_vocab)[inputs.graph.label])
    else:
        graph = Graph.from_sentences(source_vocab.encode(inputs))
    inherited, weights = [1, 0][: graph.features.shape[1]], {"grammar-0": 1.0, "rule-choice": 0.0, "glue": GLUE}
    choices, run_costs = np.zeros((len(graph.label), CHOICES), np.float32), np.zeros(len(grammar.units), np.float32)
    lattices, _ = apply_rules(grammar, graph, graph.costs(inherited), choices, run_costs, weights)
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
        Rule("S", [first, "de", second], [second, "[,]", first], {"0": 0.5, "Cost": -2, "1": 0.001}),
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
        ("[X] ||| [X,1] [X,2] [X,3] ||| [X,1] [X,2] [X,3] ||| 0", "3 gaps"),
        ("[S] ||| [X,1] ||| [X,1] ||| 0", "unary"),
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
    rules, weights = encode_rules(read_rules(folder / "joshua-hiero-bn-en.head2000.gz"), Vocab(), Vocab())
    copied = rules.features[:, list(weights).index("rule-copied")]
    assert (len(weights), (copied == 0).sum()) == (18, 2000)
