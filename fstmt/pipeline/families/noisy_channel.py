"""The word-based noisy channel of the IBM models, compiled into units."""

from dataclasses import dataclass, field
from typing import ClassVar, Literal

from fstmt.components.phrase_table import PhraseTable
from fstmt.core.errors import FstmtError
from fstmt.core.stage_graph import Stage
from fstmt.models.noisy_channel import ChannelSettings, build_channel_units
from fstmt.pipeline.families.base import TrainingSet, UnitPlan
from fstmt.pipeline.families.tuple_units import plan_tuple_units
from fstmt.pipeline.families.word_level import WordLevelRecipe, WordNgrams


@dataclass(frozen=True)
class ChannelRecipe(WordLevelRecipe):
    """A recipe with `model = "channel"`. It has no `source_context`, as the channel translates each word alone."""

    family: ClassVar[str] = "words"
    model: Literal["channel"] = "channel"
    source_context: Literal[False] = False
    ngrams: WordNgrams = field(default_factory=dict)
    channel: ChannelSettings = field(default_factory=ChannelSettings)

    def check_files(self) -> None:
        if self.neural.enabled:
            raise FstmtError("neural.enabled must be false, as the word model has no word choice for a network to make")
        super().check_files()

    def _plan_units(self, data: TrainingSet) -> UnitPlan:
        corpus = data.corpus
        text = corpus.source, corpus.target, data.links, len(corpus.source_vocab)
        units = Stage.cached("Estimating the channel", build_channel_units, *text, self.channel)
        table = Stage.quick(lambda found: PhraseTable(*found), units)
        return plan_tuple_units(self, corpus, *self._prepare_text(data))._replace(table=table, tuple_text=None)
