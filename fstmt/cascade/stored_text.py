"""Results whose text was not searched for, such as those of a translation memory."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fstmt.cascade.contracts import InputReader, SourceStage
from fstmt.cascade.model import Model
from fstmt.cascade.results import Match, Result
from fstmt.cascade.source import Block
from fstmt.fst.lattice import LatticeBatch
from fstmt.text.messages import NOT_PLURAL, Message
from fstmt.text.morphs import join_morphs
from fstmt.text.placeholders import Code, split_placeholders
from fstmt.text.verbatim import Sentence

_find_breaks = re.compile(r"[\t\n]").findall


def list_memories(model: Model) -> list[SourceStage]:
    """The source stages that have stored translations."""
    return [stage for stage in model.select(SourceStage) if type(stage).recall is not SourceStage.recall]


def apply_memories(model: Model, block: Block, results: list[Result]) -> list[Result]:
    """The results, with a stored translation in the place of each that has one. A lattice counts as its best path.

    Of equally good matches, that of the memory which was added last is used.
    """
    if not (memories := list_memories(model)[::-1]):
        return results
    results = list(results)
    for index, line in enumerate(_get_source_texts(model, block)):
        matches = (match for memory in memories if (match := memory.recall(line, model)))
        for match in sorted(matches, key=lambda match: -match.percent):
            if (text := _fit_layout(model, match, line)) is not None and _suits_format(text, line):
                results[index] = _with_match(model, results[index], text, match)
                break
    return results


def _with_match(model: Model, searched: Result, text: str, match: Match) -> Result:
    """If the search has found the stored text too, its links and alternatives are kept."""
    if searched.text == text:
        return searched._replace(match=match, warnings=())
    return fix_text(model, searched, text)._replace(match=match)


def _get_source_texts(model: Model, block: Block) -> Sequence[str]:
    if readers := model.select(InputReader):
        return readers[0].get_texts(block, model)
    return [" ".join(best.words) for best in block.best()] if isinstance(block, LatticeBatch) else block


def _fit_layout(model: Model, match: Match, line: str) -> str | None:
    """A stored translation with the line's white space at its ends, or None if it lacks the line's tabs or breaks."""
    is_one_line = "\n" not in line and not (isinstance(line, Message) and line == match.source)
    stored = " ".join(match.target.splitlines()) if is_one_line else match.target
    if line == match.source:
        return stored
    if not (model.text.protects or isinstance(line, Message)) or not line.strip():
        return stored
    before, text, after = line.partition(line.strip())
    return before + stored.strip() + after if _find_breaks(stored.strip()) == _find_breaks(text) else None


def _suits_format(stored: str, line: str) -> bool:
    """False if a format string, or a sentence of a line, would lose or gain a placeholder."""
    if isinstance(line, Sentence):
        return all(stored.count(text) == line.count(text) for text in line.literal_texts)
    if not (isinstance(line, Message) and line.formats and line.number == NOT_PLURAL):
        return True
    pieces = (split_placeholders(text, line.formats) for text in (stored, line))
    own, wanted = (
        sum(isinstance(each, Code) and each.text[0] in "%{$" and each.text != "%%" for each in side) for side in pieces
    )
    return own == wanted or any(name.startswith(("no-", "strftime")) for name in line.formats)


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
