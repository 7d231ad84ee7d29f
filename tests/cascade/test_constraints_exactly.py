"""Under any constraints, the search must find what pynini finds by composing the whole model with them."""

from dataclasses import replace
from functools import reduce

import numpy as np
import pytest
from exported import score_in_pynini, word_of
from random_models import WORDS, trained

import fstmt
from fstmt import Constraints, Grammar, Options

pynini = pytest.importorskip("pynini")

TARGET = [*"UVWXYZa", "new"]
LETTER = pynini.union(*"UVWXYZabcdefgnw")
ANY = (LETTER | " ").optimize().star


def holding(phrase):
    return (pynini.closure(ANY + " ", 0, 1) + phrase + pynini.closure(" " + ANY, 0, 1)).optimize()


def random_constraints(random):
    """Some constraints, and an acceptor of bytes for each."""

    def phrase():
        return " ".join(random.choice(TARGET[:-1], random.integers(1, 3)))

    chars, words, required, banned = (
        int(random.integers(2, 9)),
        int(random.integers(2, 4)),
        [phrase(), phrase()],
        phrase(),
    )
    vocabulary, (first, later) = random.choice(TARGET, 6).tolist(), random.choice(TARGET[:-1], 2)
    word = pynini.union(*vocabulary)
    kinds = [
        ("max_chars", chars, (LETTER | " ").closure(0, chars)),
        ("max_words", words, LETTER.plus + (" " + LETTER.plus).closure(0, words - 1)),
        ("require", required[:1], holding(required[0])),
        ("require", required, holding(required[0]) @ holding(required[1])),
        ("forbid", banned, ANY.copy().optimize() - holding(banned)),
        ("vocabulary", vocabulary, word + (" " + word).star),
        ("regex", f"[^{first}]*{later}.?.?", (LETTER - first | " ").star + later + (LETTER | " ").closure(0, 2)),
    ]
    picked = {name: (value, fst) for name, value, fst in (kinds[i] for i in random.choice(7, random.integers(1, 3)))}
    return Constraints(**{name: value for name, (value, _) in picked.items()}), [fst for _, fst in picked.values()]


def random_system(random, seed):
    model = trained(seed % 3, ["none", "window"][seed % 2])
    weights = {name: float(random.uniform(-0.2, 1)) for name in model.weights}
    return fstmt.System(replace(model, weights=weights))


def list_translations(system, lines):
    """For each line, every translation that has a word, as a weighted acceptor of bytes."""
    machines = system.machines(lines)
    table = machines.tables["target"]
    words = [(label, word_of(symbol)) for label, symbol in table if label >= 4]
    word = pynini.union(
        *(pynini.cross(pynini.accep(table.find(label), token_type=table), text) for label, text in words)
    )
    speller = (word + (pynini.cross("", " ") + word).star).optimize()
    for lattice in machines.inputs():
        scored = score_in_pynini(machines, lattice).set_input_symbols(None).set_output_symbols(None)
        yield (scored @ speller).project("output").rmepsilon()


def find_best(translations, *machines):
    composed = reduce(pynini.compose, machines, translations)
    if composed.start() < 0:
        return None
    path = pynini.shortestpath(composed).paths()
    return path.ostring(), pytest.approx(float(path.weight()), abs=2e-3)


def random_lines(random):
    return [" ".join(random.choice(WORDS, random.integers(2, 5))) for _ in range(5)]


def check(system, lines, expected, constraints=None):
    """Returns how many of the lines have a path."""
    unpruned = system.with_search(1e4, 100_000).run(lines, Options(features=True, constraints=constraints), 1)
    narrow = system.with_search(0.01, 1).run(lines, Options(constraints=constraints), 1)
    exact = system.with_exact_search().translate(lines, 1, constraints=constraints)
    for best, wide, quick, composed in zip(expected, unpruned, narrow, exact, strict=True):
        if best is None:
            assert wide.is_rejected or wide.features["constraint-edits"] < 0
        else:
            assert (wide.text, -wide.score) == best
            assert composed == best[0]
            assert quick.text
    return sum(best is not None for best in expected), [each.text for each in narrow]


@pytest.mark.parametrize("seed", range(12))
def test_built_in_constraints_give_pynini_s_path_and_cost(seed):
    random = np.random.default_rng(seed)
    system, lines = random_system(random, seed), random_lines(random) * 3
    constraints, acceptors = zip(*(random_constraints(random) for _ in lines), strict=True)
    expected = [find_best(each, *own) for each, own in zip(list_translations(system, lines), acceptors, strict=True)]
    feasible, texts = check(system, lines, expected, constraints)
    assert feasible
    for text, own in zip(texts, acceptors, strict=True):
        assert not text or find_best(pynini.accep(text), *own)


def random_acceptor(random):
    """Ambiguous, with costs of both signs, over the letters of the target words."""
    fst = pynini.Fst()
    fst.add_states(4)
    fst.set_start(0)
    for state in range(4):
        fst.add_arc(state, pynini.Arc(32, 32, 0, state))
        fst.set_final(state, random.choice([random.uniform(0, 2), np.inf]) if state else 1)
        for letter in map(ord, random.choice([*"UVWXYZabcdefg"], 14)):
            fst.add_arc(state, pynini.Arc(letter, letter, random.uniform(-0.5, 4), random.integers(4)))
    return fst.arcsort()


@pytest.mark.parametrize("seed", range(4))
def test_acceptors_and_rewriting_grammars_give_pynini_s_path_and_cost(seed):
    random = np.random.default_rng(seed)
    system, lines, acceptor = random_system(random, seed), random_lines(random), random_acceptor(random)
    plain, grammar = list(list_translations(system, lines)), Grammar.of(acceptor, name="random", place="target")
    assert check(system @ grammar, lines, [find_best(each, acceptor) for each in plain])[0]

    bypassed = acceptor | ANY + pynini.accep("", weight=5)
    check(system @ replace(grammar, hard=False), lines, [find_best(each, bypassed) for each in plain])

    rules = [("U", "Y Y", "0.5"), ("U", "Z", "1.5"), ("V W", "X", "0")]
    rewrite = pynini.cdrewrite(pynini.string_map(rules), "", "", ANY)
    limit, short = Constraints(max_words=3), LETTER.plus + (" " + LETTER.plus).closure(0, 2)
    expected = [find_best(each, rewrite, acceptor, short) for each in plain]
    table = Grammar.of(pynini.string_map(rules), name="rules", place="target", phrases=True)
    for rewriter in rewrite, table:
        check(system @ rewriter @ grammar, lines, expected, limit)
