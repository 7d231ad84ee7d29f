"""The default family: units are runs of tuples, and n-gram models may read the tuples (Mariño et al. 2006)."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from fstmt.pipeline.families.base import Classes, TrainingSet, UnitPlan
from fstmt.pipeline.families.tuple_units import plan_tuple_units
from fstmt.pipeline.families.word_level import WordLevelRecipe


@dataclass(frozen=True)
class TupleRecipe(WordLevelRecipe):
    """A recipe with `model = "tuples"`."""

    family: ClassVar[str] = "tuples"
    model: Literal["tuples"] = "tuples"
    tuple_classes: Classes = 400

    def _plan_units(self, data: TrainingSet) -> UnitPlan:
        text, counterparts = self._prepare_text(data)
        draft = self._plan_draft_order(data.corpus, text)
        return plan_tuple_units(self, data.corpus, text, counterparts, self.tuple_classes, draft)
