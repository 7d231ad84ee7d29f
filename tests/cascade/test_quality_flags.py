"""Flags and the quality score."""

import json
import random
import tracemalloc
from functools import partial
from itertools import islice, product

import numpy as np
import polib
import pytest
import sacrebleu
from toy_data import contents, write

import fstmt
from fstmt.cascade.quality.evidence import gather_evidence
from fstmt.cascade.quality.flags import Checker

QUALITY = fstmt.Options(quality=True)


@pytest.mark.parametrize(
    "line, text, expected",
    [
        ("The black cat eats fish.", "El gato negro come pescado.", {}),
        ("The <b>black</b> cat eats %s.", "El gato <b>negro</b> come %s.", {}),
        ("The black cat eats fish.", "El gato come pescado.", {"dropped": "black"}),
        ("The cat eats spaghetti as PDF.", "El gato come spaghetti como PDF.", {"untranslated": "spaghetti"}),
        ("The cat eats 25 fish.", "El gato come pescado.", {"number": "25"}),
        ("The cat eats fish.", "El gato come 250 pescado.", {"number": "250"}),
        ("The cat eats 1,000 fish.", "El gato come 1.000 pescado.", {}),
        ("The cat doesn't eat.", "El gato come.", {"negation": "doesn't"}),
        ("The cat eats.", "El gato no come.", {"negation": "no"}),
        ("The cat is not black.", "El gato no es negro.", {}),
        ("The bird sings.", "El pájaro canta.", {"glossary": "bird"}),
        ("The cat eats.", "El gato come el gato come el gato come.", {"length": "long"}),
    ],
)
def test_flags_name_what_is_wrong(demo_system, line, text, expected):
    model = demo_system.with_glossary({"bird": "ave"}).model
    (evidence,) = gather_evidence(model, [line], [fstmt.Result(text)])
    assert {flag.kind: flag.message.split()[-1] for flag in Checker(model).check(evidence, False)} == expected


def make_pairs(count, seed):
    """Each `sure` word has one translation, and each `vague` word has any of five."""
    rng, letters, pairs = random.Random(seed), "bcdfghjklmnpqrstvwxz", []
    for _ in range(count):
        doubt = rng.random()
        words = [("vague" if rng.random() < doubt else "sure", rng.choice(letters)) for _ in range(rng.randint(3, 7))]
        target = (
            random.Random(f"{kind}{letter}{rng.randrange(5) * (kind == 'vague')}").choices("aeioulmnrst", k=6)
            for kind, letter in words
        )
        pairs.append((" ".join(map("".join, words)), " ".join(map("".join, target))))
    return pairs


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    folder, settings = tmp_path_factory.mktemp("quality") / "model", {"tune.iterations": 1, "classes": 4}
    fstmt.train(
        "monotone", folder, pairs=make_pairs(1500, 0), dev_pairs=make_pairs(400, 1), settings=settings, threads=1
    )
    return folder


def test_the_score_estimates_sacrebleus_chrf_on_new_sentences(scored):
    lines, references = zip(*make_pairs(200, 2), strict=True)
    results = fstmt.load(scored).run(lines, QUALITY)
    assert [each.text for each in results] == fstmt.load(scored).translate(lines)
    assert {(each.lattice, each.links, each.features) for each in results} == {(None, None, None)}
    true = [sacrebleu.sentence_chrf(each.text, [text]).score for each, text in zip(results, references, strict=True)]
    scores = [each.quality for each in results]
    assert np.corrcoef(scores, true)[0, 1] > 0.6
    assert abs(np.mean(scores) - np.mean(true)) < 5
    assert [fstmt.load(scored).run(line, QUALITY).quality for line in lines[:10]] == pytest.approx(
        scores[:10], abs=0.11
    )


def test_a_line_that_was_searched_again_is_scored_beside_one_that_was_not(scored):
    lines, system = ["sureb surec sured", "suref sureg sureh"], fstmt.load(scored)
    system = system.with_glossary({}, forbidden=[system.translate("surec")])
    alone = [system.run(line, QUALITY).quality for line in lines]
    for order in 1, -1:
        assert [each.quality for each in system.run(lines[::order], QUALITY)] == pytest.approx(alone[::order], abs=0.11)


def test_weak_drafts_are_left_empty(scored, cli, tmp_path):
    lines = ["sureb surec sured", "vagueb vaguec vagued", ""]
    good, weak, blank = map(
        json.loads, cli("translate", scored, "--json", stdin="\n".join(lines) + "\n").stdout.splitlines()
    )
    assert weak["quality"] < 70 < good["quality"] and good["flags"] == [] and "quality" not in blank
    printed = cli("translate", scored, write(tmp_path / "in.txt", lines), "--min-quality", 70).stdout
    assert printed == good["text"] + "\n\n\n"
    write(tmp_path / "in.po", [f'msgid "{line}"\nmsgstr ""\n' for line in lines[:2]])
    printed = cli("translate", scored, tmp_path / "in.po", "--min-quality", 70).stdout
    first, second = polib.pofile(printed)
    assert (first.msgstr, first.fuzzy, second.msgstr, second.fuzzy) == (good["text"], True, "", False)
    assert f"quality {good['quality']:.0f}\n" in printed


@pytest.mark.parametrize(
    "name, layout",
    [
        ("in.txt", "{}\n\n{}\n{}"),
        ("in.html", "<p>{}</p><p>{}</p><p>{}</p>"),
        ("in.po", 'msgid "{}"\nmsgstr ""\n\nmsgid "{}"\nmsgstr ""\n\nmsgid "{}"\nmsgstr ""'),
    ],
)
def test_the_closing_message_counts_weak_drafts(scored, cli, tmp_path, name, layout):
    text = layout.format("sureb surec sured", "vagueb vaguec vagued", "vaguec vagued vagueb")
    assert "low quality: 2." in cli("translate", scored, write(tmp_path / name, [text]), "--min-quality", 70).stderr
    assert "quality" not in cli("translate", scored, tmp_path / name).stderr


def test_training_again_repeats_neither_the_fit_nor_the_index(tmp_path):
    data = {"pairs": make_pairs(300, 0), "dev_pairs": make_pairs(220, 1), "threads": 1}
    settings = {"tune.iterations": 1, "classes": 4, "memory": True}
    for name in "ab":
        system = fstmt.train("monotone", tmp_path / name, settings=settings, report=tmp_path / f"{name}.json", **data)
    timings = json.loads((tmp_path / "b.json").read_text())["training"]["timings"]
    assert {"Fitting the quality score", "Indexing the memory"} < {each["stage"] for each in timings if each["cached"]}
    assert system.model.quality and contents(tmp_path / "a") == contents(tmp_path / "b")
    assert (tmp_path / "a.memory").read_bytes() == (tmp_path / "b.memory").read_bytes()


def test_a_stored_translation_is_never_too_weak(scored):
    result = fstmt.load(scored).with_memory({"vagueb": "mine"}).run("vagueb", fstmt.Options(min_quality=100))
    assert (result.text, result.quality) == ("mine", 100)


def test_a_model_without_a_score_has_flags_and_refuses_a_threshold(demo_system):
    result = demo_system.run("The cat eats spaghetti.", QUALITY)
    assert (result.quality, [flag.kind for flag in result.flags]) == (None, ["untranslated"])
    with pytest.raises(fstmt.FstmtError, match="fstmt tune"):
        demo_system.run("The cat eats.", fstmt.Options(min_quality=50))


def test_a_very_long_line_is_checked_in_stretches(demo_system):
    names = ["".join(letters) for letters in islice(product("bcdfghjklm", repeat=4), 1500)]
    line = " ".join(f"The dog sees {name}." for name in names)
    demo_system.run("The dog.", fstmt.Options(quality=True))
    evidence = partial(gather_evidence, demo_system.model, [line, "The cat."])
    results = [demo_system.run(text) for text in (line, "The cat.")]
    tracemalloc.start()
    long, short = evidence(results)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6  # all 1,500 words against each other take over 100 MB
    for side in long.source, long.target:
        assert [value for token, value in zip(side.tokens, side.support, strict=True) if token in names] == [1] * 1500
    assert short == gather_evidence(demo_system.model, ["The cat."], results[1:])[0]
