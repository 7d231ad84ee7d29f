"""Speech as a block of sentences, and each utterance's result from its sentences' results."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fstmt.cascade.contracts import SourceStage, Utterances
from fstmt.cascade.model import Model
from fstmt.cascade.paragraphs import join_sentences
from fstmt.cascade.results import Options, Result
from fstmt.cascade.source import Block
from fstmt.core.lines import split_tokens
from fstmt.formats.nonwords import token_to_word
from fstmt.fst.lattice import LatticeBatch
from fstmt.text.line_plan import LinePlan
from fstmt.text.sentences import SentenceSplitter

# A transcript's words carry their positions through the cascade as times. At this pace, no gap counts as a pause.
_WORDS_PER_SECOND = 1e6


def read_transcripts(lines: Sequence[str]) -> LatticeBatch:
    """Each line as a lattice of one path, without markers such as `[noise]`."""
    lattices = LatticeBatch.from_sentences(list(map(split_tokens, lines)))
    graph = lattices.graph
    positions = np.arange(len(graph.label)) - graph.arc_offsets[graph.owners()]
    lattices = replace(lattices, times=np.column_stack([positions, positions + 1]) / _WORDS_PER_SECOND)
    return lattices.respelled(lambda token: token_to_word(token).split())


class SpeechLayout:
    """What `Layout` is for written text."""

    def __init__(self, model: Model, block: Block, options: Options, utterances: Utterances) -> None:
        self.block, self.options, (self.sentences, self.first_sentence) = block, options, utterances
        self.model = model
        self._splitter = SentenceSplitter(model.text.source.casing if model.text.source else None)

    def assemble(self, index: int, results: Sequence[Result]) -> Result:
        """The result for an utterance, from a result for each of its sentences."""
        whole, plan = results[0], LinePlan([""] * len(results), ["", *" " * (len(results) - 1), ""])
        if len(results) > 1:
            whole = join_sentences(self.model, plan, list(results), self.options, self._splitter)
        if isinstance(self.block, LatticeBatch) or not self.options.alignments:
            return whole
        first, *rest = (_link_to_transcript(each, self.block[index]) for each in whole.nbest)
        return first._replace(alternatives=rest)


def lay_out_speech(model: Model, block: Block, options: Options) -> SpeechLayout | None:
    """The layout of a block that one of the model's stages takes for speech, or else None."""
    for stage in model.select(SourceStage):
        if utterances := stage.cut_speech(block, model):
            return SpeechLayout(model, block, options, utterances)
    return None


def _link_to_transcript(result: Result, line: str) -> Result:
    """The result with links to the words as they were typed. A mark that was added counts as the word before it."""
    spans = np.rint(np.array(result.source_times or []) * _WORDS_PER_SECOND).astype(np.int64).tolist()
    typed = [range(min(start, end - 1), end) for start, end in spans]
    links = {(word, target) for source, target in result.links or () if typed for word in typed[source]}
    return result._replace(source=line, links=sorted(links), source_times=None)
