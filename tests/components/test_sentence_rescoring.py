"""What a rescorer is shown, what it may return, and how its mistakes are reported."""

import numpy as np
import pytest

import fstmt

LINE = "The dog is black."


def rescore(system, score, list_size=2, line=LINE):
    members = {"score": lambda _, sources, translations: score(sources, translations), "list_size": list_size}
    return system.with_component(type("Mine", (fstmt.Rescorer,), members)()).translate(line)


@pytest.mark.parametrize("costs", [[1000, 0], np.array([1e3, 0]), (np.True_ * 1000, np.False_), iter([1e3, 0.0])])
def test_costs_may_be_numbers_of_any_kind(demo_system, costs):
    assert rescore(demo_system, lambda *_: costs) != demo_system.translate(LINE)


@pytest.mark.parametrize("cost", [float("nan"), float("inf"), 1e300, None, "low", [1.0], np.ones(2)])
def test_a_bad_cost_is_named_with_its_translation(demo_system, cost):
    with pytest.raises(fstmt.FstmtError, match=r"rescorer Mine gave .* for 'El perro es negro\.'; a cost must be"):
        rescore(demo_system, lambda *_: [cost, 0.0])


@pytest.mark.parametrize(("result", "message"), [(None, "None, and not a list"), ([1.0], "1 costs for 2")])
def test_a_result_that_is_not_a_cost_for_each_is_refused(demo_system, result, message):
    with pytest.raises(fstmt.FstmtError, match=message):
        rescore(demo_system, lambda *_: result)


@pytest.mark.parametrize("list_size", [0, -1, 2.5])
def test_the_list_size_is_a_positive_whole_number(demo_system, list_size):
    with pytest.raises(fstmt.FstmtError, match="list_size"):
        rescore(demo_system, lambda _, translations: [0] * len(translations), list_size)


def test_it_sees_each_sentence_without_its_tags(demo_system):
    seen = []
    line = "The <b>dog</b> is black. The house is red."
    rescore(demo_system, lambda sources, _: seen.extend(sources) or [0] * len(sources), 1, line)
    assert seen == [LINE, "The house is red."]
