"""Results whose text was not searched for, such as those of a translation memory."""

import re
from collections.abc import Container, Sequence
from dataclasses import replace

import numpy as np

from fstmt.cascade.contracts import InputReader, SourceStage
from fstmt.cascade.model import Model
from fstmt.cascade.results import Match, Result
from fstmt.cascade.source import Block
from fstmt.fst.lattice import LatticeBatch
from fstmt.text.factors import parse_if_tree
from fstmt.text.format_arguments import is_date_format, list_arguments
from fstmt.text.messages import NOT_PLURAL, Message
from fstmt.text.morphs import join_morphs
from fstmt.text.verbatim import Sentence

_find_breaks = re.compile(r"[\t\n]").findall


def list_memories(model: Model) -> list[SourceStage]:
    """The source stages that have stored translations."""
    return [stage for stage in model.select(SourceStage) if type(stage).recall is not SourceStage.recall]


def apply_memories(model: Model, block: Block, results: list[Result], skipped: Container[int] = ()) -> list[Result]:
    """The results, with a stored translation in the place of each that has one. A lattice counts as its best path.

    Of equally good matches, that of the memory which is later in the cascade is used.
    """
    if not (memories := list_memories(model)[::-1]):
        return results
    results = list(results)
    for index, line in enumerate(_get_source_texts(model, block)):
        found = [(match, each) for each in memories if index not in skipped and (match := each.recall(line, model))]
        for match, memory in sorted(found, key=lambda pair: -pair[0].percent):
            if (text := _fit_layout(model, match, line)) is not None and _suits_format(text, line):
                # A training sentence keeps its links and its alternatives, if the search has found its text too.
                is_found = memory.is_stored_apart and results[index].text == text
                result = results[index]._replace(warnings=()) if is_found else fix_text(model, results[index], text)
                results[index] = result._replace(match=match)
                break
    return results


def _get_source_texts(model: Model, block: Block) -> Sequence[str]:
    if readers := model.select(InputReader):
        return readers[0].get_texts(block, model)
    lines = [" ".join(best.words) for best in block.best()] if isinstance(block, LatticeBatch) else block
    return list(map(parse_if_tree, lines)) if model.text.settings.factors else lines


def _fit_layout(model: Model, match: Match, line: str) -> str | None:
    """A stored translation with the line's white space at its ends, or None if it lacks the line's tabs or breaks."""
    is_one_line = "\n" not in line and not (isinstance(line, Message) and line == match.source)
    stored = " ".join(match.target.splitlines()) if is_one_line else match.target
    if line == match.source and _locate_outer_breaks(stored) == _locate_outer_breaks(line):
        return stored
    if not (model.text.protects or isinstance(line, Message)) or not line.strip():
        return stored
    before, text, after = line.partition(line.strip())
    return before + stored.strip() + after if _find_breaks(stored.strip()) == _find_breaks(text) else None


def _locate_outer_breaks(text: str) -> tuple[bool, bool]:
    """Whether it begins and ends with a line break. gettext refuses a translation that differs in these."""
    return text.startswith("\n"), text.endswith("\n")


def _suits_format(stored: str, line: str) -> bool:
    """False if a format string, or a sentence of a line, would lose, gain or swap a placeholder."""
    if isinstance(line, Sentence):
        counted = [*line.literal_texts, *line.escapes.keys() & {"%"}]
        find_ordered = re.compile("|".join(map(re.escape, line.positional_texts)) or "(?!)").findall
        has_all = all(stored.count(text) == line.count(text) for text in counted)
        return has_all and find_ordered(stored) == find_ordered(line)
    if not isinstance(line, Message) or is_date_format(line):
        return True
    if not (formats := frozenset(name for name in line.formats if not name.startswith("no-"))):
        return True
    own, wanted = list_arguments(stored, formats), list_arguments(line, formats)
    # A plural form may leave out the count, and that for 1 may have it though its source does not.
    return own == wanted or (line.number != NOT_PLURAL and own < wanted) or (line.number == 1 and own > wanted)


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
