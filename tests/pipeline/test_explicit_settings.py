"""A setting that the user gives holds, whatever the corpus."""

from types import SimpleNamespace

import pytest

from fstmt.core.ragged import Ragged
from fstmt.pipeline.recipe import load_recipe

LARGE = 6_000_000


@pytest.mark.parametrize("recipe", ["default", "monotone"])
def test_min_counts_hold_on_a_large_corpus_only_if_given(recipe, tmp_path):
    (tmp_path / "base.toml").write_text(f'extends = "{recipe}"\nunits.min_counts = [1, 1, 2, 2, 2]\n')
    (tmp_path / "my.toml").write_text('extends = "base.toml"\n')
    assert load_recipe(recipe).units.for_text(LARGE).min_counts == (1, 2, 2, 2, 2)
    assert load_recipe(tmp_path / "my.toml").units.for_text(LARGE).min_counts == (1, 1, 2, 2, 2)
    assert load_recipe(recipe, {"units.min_counts": [1, 1]}).units.for_text(LARGE).min_counts == (1, 1)
    assert load_recipe(tmp_path / "my.toml", {"units.repeated_above": 9}).units.for_text(10).min_counts[1] == 2


def test_cutoffs_hold_on_a_small_corpus_only_if_given():
    ngrams, text = load_recipe("default", {"ngrams.lm.cutoffs": [0, 1]}).ngrams, Ragged.from_rows([[5, 6]])
    assert (ngrams["lm"].for_text(text).cutoffs, ngrams["class-lm"].for_text(text).cutoffs) == ((0, 1), ())


def test_given_min_counts_hold_for_distant_languages_too():
    assert load_recipe("default").units.for_languages(True).min_counts == (1, 1, 1, 1, 2)
    assert load_recipe("default", {"units.min_counts": [1, 3]}).units.for_languages(True).min_counts == (1, 3)


def test_widening_a_given_search_is_reported(caplog):
    distant = [SimpleNamespace(widens_search=True)]
    load_recipe("default").get_search(distant)
    load_recipe("default", {"search.expansions": 30, "distant_widening": 1}).get_search(distant)
    assert not caplog.text
    assert load_recipe("default", {"search.expansions": 30}).get_search(distant).expansions == 90
    assert "distant_widening" in caplog.text
