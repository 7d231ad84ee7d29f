"""Results whose text was not searched for, such as those of a translation memory."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fstmt.cascade.contracts import InputReader, SourceStage
from fstmt.cascade.model import Model
from fstmt.cascade.results import Result
from fstmt.cascade.source import Block
from fstmt.fst.lattice import LatticeBatch
from fstmt.text.messages import Message
from fstmt.text.morphs import join_morphs

_find_breaks = re.compile(r"[\t\n]").findall


def list_memories(model: Model) -> list[SourceStage]:
    """The source stages that have stored translations."""
    return [stage for stage in model.select(SourceStage) if type(stage).recall is not SourceStage.recall]


def apply_memories(model: Model, block: Block, results: list[Result]) -> list[Result]:
    """The results, with a stored translation in the place of each that has one. A lattice counts as its best path."""
    results = list(results)
    for memory in list_memories(model):
        texts = _get_source_texts(model, block)
        for index, stored in enumerate(map(memory.recall, texts)):
            if stored is not None and (fitted := _fit_layout(model, stored, texts[index])) is not None:
                results[index] = fix_text(model, results[index], fitted)
    return results


def _get_source_texts(model: Model, block: Block) -> Sequence[str]:
    if readers := model.select(InputReader):
        return readers[0].get_texts(block, model)
    return [" ".join(best.words) for best in block.best()] if isinstance(block, LatticeBatch) else block


def _fit_layout(model: Model, stored: str, line: str) -> str | None:
    """A stored translation with the line's white space at its ends, or None if it lacks the line's tabs or breaks."""
    if not (model.text.protects or isinstance(line, Message)) or not line.strip():
        return stored
    before, text, after = line.partition(line.strip())
    return before + stored.strip() + after if _find_breaks(stored.strip()) == _find_breaks(text) else None


def split_target_words(model: Model, text: str) -> list[str]:
    """A target text as the words of output lattices: the model's tokens, with any morphs joined."""
    tokens = model.text.target_tokens(text)
    return join_morphs(tokens) if model.text.target_morphs else tokens


def fix_text(model: Model, result: Result, text: str) -> Result:
    """The result with a text that was not searched for. Its lattice, if it has one, holds that text alone."""
    if result.lattice:
        path = LatticeBatch.from_sentences([split_target_words(model, text)])
        graph = path.graph._replace(features=np.zeros((len(path.graph.label), len(result.lattice.weights)), np.float32))
        result = result._replace(lattice=replace(result.lattice, graph=graph, vocab=path.vocab))
    return result.with_fixed_text(text)
