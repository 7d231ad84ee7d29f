"""Cutting lines into the sentences that are searched, and putting each line together from its sentences' results."""

from collections.abc import Sequence
from itertools import accumulate, chain

from fstmt.cascade.contracts import SourceStage, get_sentence_reader
from fstmt.cascade.model import Model
from fstmt.cascade.paragraphs import join_sentences
from fstmt.cascade.results import Options, Result
from fstmt.cascade.source import Block
from fstmt.cascade.stored_text import list_memories
from fstmt.fst.lattice import LatticeBatch
from fstmt.text.line_plan import LinePlan, LinePlanner
from fstmt.text.sentences import SentenceSplitter


class Layout:
    """A block's sentences. Line i has those in `range(first_sentence[i], first_sentence[i + 1])`, and at least one.

    A lattice, or a line of tokenised text, is one sentence. Tags, indentation, tabs and labels such as `1)` are in no
    sentence, and `assemble` puts them back.
    """

    def __init__(self, model: Model, block: Block, options: Options) -> None:
        self.model, self.options, self.sentences = model, options, block
        self.first_sentence: Sequence[int] = range(len(block) + 1)
        self._plans: dict[int, LinePlan] = {}  # of the lines that are more than one plain sentence
        if isinstance(block, LatticeBatch):
            return
        planner = get_sentence_reader(model).derive(_build_planner)
        self._plans = {line: plan for line, plan in enumerate(map(planner.plan, block)) if plan}
        if self._plans:
            own = [self._plans[line].sentences if line in self._plans else [text] for line, text in enumerate(block)]
            self.sentences = list(chain.from_iterable(own))
            self.first_sentence = list(accumulate(map(len, own), initial=0))

    def assemble(self, line: int, results: Sequence[Result]) -> Result:
        """The result for a line, from a result for each of its sentences."""
        plan = self._plans.get(line)
        if plan is None or (plan.gaps == ["", ""] and not plan.tags):
            return results[0]
        return join_sentences(self.model, plan, list(results), self.options, self.model.derive(_build_splitter))


def mark_literals(model: Model, block: Block) -> Block:
    """The block as `Layout` would have it searched, for those of its lines that are one sentence and nothing else."""
    if isinstance(block, LatticeBatch) or not model.text.protects:
        return block
    plans = zip(block, map(model.derive(_build_planner).plan, block), strict=True)
    return [plan.sentences[0] if plan and plan.sentences == [line] else line for line, plan in plans]


def plan_lines(model: Model, lines: Sequence[str]) -> list[list[str]]:
    """The sentences of each line, without its tags and its layout."""
    plans = zip(lines, map(model.derive(_build_planner).plan, lines), strict=True)
    return [plan.sentences if plan else [line] for line, plan in plans]


def _list_phrases(model: Model) -> list[str]:
    return list(chain.from_iterable(stage.get_phrases() for stage in model.select(SourceStage)))


def _build_planner(model: Model) -> LinePlanner:
    splitter = model.derive(_build_splitter) if model.text.source else None
    return LinePlanner(splitter, model.text.protects, _list_phrases(model))


def _build_splitter(model: Model) -> SentenceSplitter:
    memories = list_memories(model)
    casing = model.text.source.casing if model.text.source else None
    return SentenceSplitter(
        casing, _list_phrases(model), lambda text: any(memory.recall(text, model) for memory in memories)
    )
