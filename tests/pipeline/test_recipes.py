"""Recipe files: inheritance, messages, the `recipe` command and the reference."""

import json
import re
from dataclasses import MISSING, fields, is_dataclass
from pathlib import Path
from typing import Literal, get_args, get_origin, get_type_hints

import pytest
from toy_data import write

from fstmt import FstmtError
from fstmt.pipeline.families.choose_family import FAMILIES
from fstmt.pipeline.recipe import list_bundled_recipes, load_recipe

DOCS = Path(__file__).parents[2] / "docs"
PART = 'source = "a"\ntarget = "b"'


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("[serch]\nbeam = 1", 1, "no setting serch; the nearest is search"),
        ("classes = 5\nsearch.bem = 1", 2, "nearest is search.beam"),
        ("[ngrams.a]\norder = 2\n[ngrams.b]\nordr = 2", 4, "nearest is ngrams.b.order"),
        ("[ngrams]\na = { order = 2 }\nb = { over = 'words', ordr = 2 }", 3, "nearest is ngrams.b.order"),
        ('description = """\nsearch.bem = 1\n"""\nsearch.bem = 1', 4, "nearest is search.beam"),
        ("expansions = 3", 1, "nearest is search.expansions"),
        ('[search]\nextends = "default"', 2, "extends, which goes at the top"),
        (f"[[data.train]]\n{PART}\n[[data.train]]\n{PART}\nfrist = 1", 7, "nearest is data.train.first"),
        (f"[[data.train]]\n{PART}\nfirst = 1\n[[data.train]]\n{PART}\nfirst = 0", 8, "data.train.first cannot be 0"),
        ('[data.tests.a]\nsource = "a"\ntraget = "b"', 3, "nearest is data.tests.a.target"),
        ('\n[data.dev]\nsource = "a"', 2, "data.dev needs either pairs, or a source and a target"),
        ("[data.train]\nsource = 'a'\ntarget = 3", 3, "data.train.target cannot be 3"),
        ("\ndata = 3", 2, "data cannot be 3: it must be a table"),
        ("data.tests = ['a']", 1, "it must be a table"),
        ("[[search]]\nbeam = 1", 1, "it must be a table"),
        ("[search]\nbeam = 'wide'", 2, "search.beam cannot be 'wide'"),
        ("[search]\nbeam = true", 2, "search.beam cannot be true"),
        ("[search]\nbeam = nan", 2, "search.beam cannot be nan"),
        ("[units]\nmin_counts = [\n1,\n0,\n]", 2, "units.min_counts cannot be 0"),
        ("[tune]\nmetric = { blue = 1 }", 2, "cannot be 'blue'"),
        ("[data.checksums]\n'a.txt' = 'abc'", 2, "cannot be 'abc'"),
        ("\nextends = ['default']", 2, "one recipe"),
        ("\nextends = 'defualt'", 2, "neither a file nor"),
        ("extends = 'mine.toml'", 1, "extends itself"),
    ],
)
def test_a_mistake_gets_its_line(tmp_path, text, line, message):
    with pytest.raises(FstmtError, match=rf"mine\.toml, line {line}: .*{re.escape(message)}"):
        load_recipe(write(tmp_path / "mine.toml", [text]))


def test_a_mistake_is_found_in_the_file_that_made_it(tmp_path):
    write(tmp_path / "parent.toml", ["[search]", "beam = -1"])
    child = write(tmp_path / "child.toml", ["extends = 'parent.toml'", "[search]", "expansions = 3"])
    with pytest.raises(FstmtError, match=r"parent\.toml, line 2"):
        load_recipe(child)
    assert load_recipe(child, {"search.beam": 2}).search.beam == 2


def test_a_recipe_saved_on_windows_is_the_same_or_names_the_cause(tmp_path):
    (path := tmp_path / "mine.toml").write_bytes(b"\xef\xbb\xbf[search]\r\nbeam = 2")
    assert load_recipe(path).search.beam == 2
    path.write_text("[search]", "utf-16")
    with pytest.raises(FstmtError, match="must be saved as UTF-8"):
        load_recipe(path)


def test_a_recipe_with_no_parent_and_no_ngrams_extends_the_default(tmp_path):
    assert load_recipe(write(tmp_path / "a.toml", ["classes = 5"])) == load_recipe("default", {"classes": 5})
    assert list(load_recipe(write(tmp_path / "b.toml", ["ngrams.own.order = 2"])).ngrams) == ["own"]


def test_paths_are_relative_to_the_file_that_gives_them(tmp_path):
    (tmp_path / "up").mkdir()
    write(tmp_path / "up/parent.toml", ["[data.train]", PART, "[data.dev]", PART, "format = 'plf'", "first = 5"])
    data = load_recipe(write(tmp_path / "child.toml", ["extends = 'up/parent.toml'", "data.dev.pairs = 'c'"])).data
    assert (data.train[0].source, data.dev.pairs) == (str(tmp_path / "up/a"), (str(tmp_path / "c"),))
    assert (data.dev.source, data.dev.format, data.dev.first) == (None, None, None)


@pytest.mark.parametrize("name", ["multi30k", "fisher", "cmudict"])
def test_bundled_experiments_pin_a_commit_and_every_file(name):
    data = load_recipe(name).data
    sets = filter(None, [*data.train, data.dev, *data.tests.values()])
    assert {file for each in sets for file in (each.source, *each.pairs, *each.target) if file} == set(data.checksums)
    assert re.search("/[0-9a-f]{40}/", data.folder)
    assert data.tests


def test_list_show_and_new(cli, tmp_path):
    assert [line.split()[0] for line in cli("recipe", "list").stdout.splitlines()] == list(list_bundled_recipes())
    shown = write(tmp_path / "shown.toml", [cli("recipe", "show", "fisher", "--set", "search.beam=2").stdout])
    assert load_recipe(shown) == load_recipe("fisher", {"search.beam": 2})
    cli("recipe", "new", new := tmp_path / "a folder/new.toml", "--extends", shown)
    assert load_recipe(new).data == load_recipe("fisher").data
    assert "exists" in cli("recipe", "new", shown, fails=True).stderr
    assert load_recipe(shown).search.beam == 2


def test_the_examples_in_a_new_recipe_are_valid(cli, tmp_path):
    cli("recipe", "new", new := tmp_path / "new.toml")
    new.write_text(re.sub(r"(?m)^# (\[|\w+ = )", r"\1", new.read_text()))
    assert load_recipe(new).data.tests["test"].source == str(tmp_path / "test.en")


def test_the_examples_in_the_docs_are_valid(tmp_path):
    """Those that add a component need their page's Python code, and tests/test_docs.py runs them with it.

    It also runs the examples of parts.md, which are cascades and no recipes.
    """
    pages = "".join(page.read_text("utf-8") for page in DOCS.glob("*.md") if page.name != "parts.md")
    examples = [text for text in re.findall(r"(?s)```toml\n(.*?)```", pages) if "[components." not in text]
    assert examples
    for example in examples:
        load_recipe(write(tmp_path / "example.toml", [example]))


def list_settings(hint, prefix=""):
    """The name, default and type of each setting. The keys that all sets of data share are named SET.key."""
    for field in fields(hint):
        name, inner = prefix + field.name, get_type_hints(hint)[field.name]
        if table := next(filter(is_dataclass, list_nested_hints(inner)), None):
            name += ".NAME" * (get_origin(inner) is dict)
            yield from list_settings(table, re.sub(r"^data\.(train|dev|tests\.NAME)$", "SET", name) + ".")
        else:
            yield name, None if field.default in (MISSING, "", ()) else field.default, inner


def list_nested_hints(hint):
    return [hint, *(nested for inner in get_args(hint) for nested in list_nested_hints(inner))]


def test_every_setting_is_documented():
    """With its default and its choices. Where families differ in a default, the first family's is documented."""
    rows = re.findall(r"(?m)^\| `([\w.]+)` \|(.*?)\|(.+)\|$", (DOCS / "settings.md").read_text("utf-8"))
    meanings, defaults = {name: meaning for name, _, meaning in rows}, {}
    for family in FAMILIES:
        for name, default, hint in list_settings(family):
            defaults.setdefault(name, "" if default is None else f"`{json.dumps(default, ensure_ascii=False)}`")
            literals = [each for each in list_nested_hints(hint) if get_origin(each) is Literal]
            for choice in (choice for each in literals for choice in get_args(each) if isinstance(choice, str)):
                assert f"`{choice}`" in meanings.get(name, ""), f"{name} can be {choice}"
    assert {name: default.strip() for name, default, _ in rows} == defaults


def test_each_familys_own_settings_are_documented():
    page = (DOCS / "settings.md").read_text("utf-8")
    keys = {family.family: {field.name for field in fields(family)} for family in FAMILIES}
    for family, own in keys.items():
        cell = re.search(rf"(?m)^\| {family} \|.*\|(.*)\|$", page)[1]
        assert set(re.findall(r"`(\w+)`", cell)) == own - set.intersection(*keys.values())
