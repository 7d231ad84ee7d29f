"""Speech as a block of sentences, and each utterance's result from its sentences' results."""

from collections.abc import Callable, Sequence
from itertools import pairwise

from fstmt.cascade.contracts import SourceStage, Utterances, list_models
from fstmt.cascade.model import Model
from fstmt.cascade.paragraphs import join_sentences
from fstmt.cascade.results import Options, Result
from fstmt.cascade.source import Block
from fstmt.cascade.transcripts import invent_times, link_to_transcript
from fstmt.fst.lattice import LatticeBatch
from fstmt.text.line_plan import LinePlan
from fstmt.text.sentences import SentenceSplitter

SENTENCES_AT_ONCE = 500  # this bounds the search's memory, however long an utterance is


class SpeechLayout:
    """What `Layout` is for written text."""

    def __init__(self, model: Model, block: Block, options: Options, utterances: Utterances) -> None:
        self.block, self.options, (self.sentences, self.first_sentence) = block, options, utterances
        self.model = model
        self._splitter = SentenceSplitter(model.text.source.casing if model.text.source else None)

    def translate(self, translate_sentences: Callable[[LatticeBatch], list[Result]]) -> list[Result]:
        """A result for each utterance. The sentences are translated a few at a time."""
        numbers, results = range(len(self.sentences)), []
        size = max(SENTENCES_AT_ONCE, len(self.block))  # a block of single sentences is small enough already
        for first in numbers[::size]:
            results += translate_sentences(self.sentences.take(numbers[first : first + size])[0])
        bounds = enumerate(pairwise(self.first_sentence))
        return [self.assemble(index, results[first:end]) for index, (first, end) in bounds]

    def assemble(self, index: int, results: Sequence[Result]) -> Result:
        """The result for an utterance, from a result for each of its sentences."""
        whole, plan = results[0], LinePlan([""] * len(results), ["", *" " * (len(results) - 1), ""])
        if len(results) > 1:
            whole = join_sentences(self.model, plan, list(results), self.options, self._splitter)
        if isinstance(self.block, LatticeBatch) or not self.options.alignments:
            return whole
        line = self.block[index]
        first, *rest = (link_to_transcript(each, line, invent_times(line)) for each in whole.nbest)
        return first._replace(alternatives=rest)


def lay_out_speech(model: Model, block: Block, options: Options) -> SpeechLayout | None:
    """The layout of a block that one of the model's stages takes for speech, or else None."""
    first = list_models(model)[0]
    for stage in first.select(SourceStage):
        if utterances := stage.cut_speech(block, first):
            return SpeechLayout(model, block, options, utterances)
    return None
