import shutil

import pynini
import pytest
from pynini.lib import byte

import fstmt

LINES = ["The black dog sleeps in the garden.", "The white cat drinks milk.", "A small bird sings."]


def optional(*rules):
    return (byte.BYTE | pynini.string_map(rules)).star


def test_three_grammars_match_composition_in_pynini(demo_system):
    first = optional(("kitten", "cat", "0.5"), ("kitten", "dog", "0.25"), ("hound", "dog", "0"))
    second = optional(("cat ", "white cat ", "-0.5"), ("dog", "horse", "0.75"))
    third = optional(("perro", "can", "-1"), ("gato", "felino", "-2.5"), ("El ", "Un ", "3"))
    # Models of context are left out: in a lattice they see each word's likeliest neighbours, not those on its path.
    system = demo_system.without_component("reordering").without_component("word-choice").with_search(1000, 100_000)
    cascade = fstmt.Grammar.of(first) @ (fstmt.Grammar.of(second) @ system) @ third
    for line in ["the kitten sleeps", "the hound runs"]:
        totals = {}
        # The system is a black box here: each source string goes through it, and each of its outputs on.
        for _, source, before in (line @ first @ second).paths().items():
            for middle in system.lattice(source).nbest(300):
                path = pynini.shortestpath(pynini.escape(" ".join(middle.words)) @ third).paths()
                cost = float(before) + middle.cost + float(path.weight())
                totals[path.ostring()] = min(cost, totals.get(path.ostring(), 1e9))
        best = cascade.lattice(line).best()
        assert " ".join(best.words) == min(totals, key=totals.get)
        assert best.cost == pytest.approx(min(totals.values()), abs=1e-3)


def test_a_hard_constraint_holds_or_the_line_is_named(cli, demo_model, tmp_path):
    text = "import pynini\nfrom pynini.lib import byte\ngrammar = byte.BYTE.star + 'negro perro' + byte.BYTE.star\n"
    (tmp_path / "poetic.py").write_text(text)
    done = cli(
        "translate",
        demo_model,
        "--grammar",
        f"target={tmp_path}/poetic.py",
        stdin="\n".join([*LINES[:2], ""]),
        fails=True,
    )
    first, second = done.stdout.splitlines()
    assert "negro perro" in first
    assert second == ""
    assert "line 2: grammar poetic rejects" in done.stderr


def test_added_grammars_are_stored_without_their_files(cli, demo_model, tmp_path):
    model = shutil.copytree(demo_model, tmp_path / "model")
    (tmp_path / "slang.tsv").write_text("doggo\tblack dog\nreally\t<eps>\n")
    cli("grammar", "add", model, tmp_path / "slang.tsv", "--place", "source")
    (tmp_path / "slang.tsv").unlink()
    assert fstmt.load(model).translate("The doggo really runs.") == "El perro negro corre."


def test_recipe_grammars_are_tuned_and_categories_generalise(tmp_path):
    (tmp_path / "digits.py").write_text("from pynini.lib import byte\ngrammar = byte.DIGIT.plus\n")
    (tmp_path / "spelling.tsv").write_text("perros\tcanes\t0.5\n")
    (tmp_path / "recipe.toml").write_text(
        'extends = "monotone"\n[grammars.digits]\nfile = "digits.py"\nplace = "units"\ncategory = true\n'
        '[grammars.spelling]\nfile = "spelling.tsv"\nplace = "target"\nhard = false\n[weights]\nlm = 0.5\n'
    )
    source, target = (
        [f"{start} {n} {noun} a b c" for n in range(60)] for start, noun in [("see", "dogs"), ("ve", "perros")]
    )
    system = fstmt.train(
        tmp_path / "recipe.toml",
        source=source[:30],
        target=target[:30],
        dev_source=source[30:],
        dev_target=target[30:],
        tokenized=True,
        threads=1,
    )
    assert system.translate("see 999 dogs a b c") == "ve 999 perros a b c"  # tuning has turned the rewrite off
    seen, unseen = (system.lattice(f"see {n} dogs").best().features["lm"] for n in (7, 999))
    assert seen == pytest.approx(unseen)
