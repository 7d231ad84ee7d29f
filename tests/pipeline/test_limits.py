from math import inf, nan

import pytest

from fstmt import FstmtError
from fstmt.pipeline.recipe import load_recipe


@pytest.mark.parametrize("settings", [(nan, None), (0, None), (-1, None), (4, 0), (4, -5), (4, 2.5), (4, 10**12)])
def test_a_search_that_cannot_work_is_refused(demo_system, settings):
    with pytest.raises(FstmtError, match="must be"):
        demo_system.with_search(*settings)


@pytest.mark.parametrize("weight", [nan, inf, -1e39])
def test_a_weight_that_would_spoil_the_costs_is_refused(demo_system, weight):
    with pytest.raises(FstmtError, match="weight of lm"):
        demo_system.with_weights({"lm": weight})
    with pytest.raises(FstmtError, match=r"weights\.lm"):
        load_recipe("default", {"weights.lm": weight})
