"""Cutting lines into the sentences that are searched, and putting each line together from its sentences' results."""

from collections.abc import Sequence
from itertools import accumulate, chain

from fstmt.cascade.contracts import SourceStage
from fstmt.cascade.model import Model
from fstmt.cascade.paragraphs import join_sentences
from fstmt.cascade.results import Options, Result
from fstmt.cascade.source import Block
from fstmt.cascade.stored_text import fix_text, list_memories
from fstmt.fst.lattice import LatticeBatch
from fstmt.text.sentences import SentenceSplitter


class Layout:
    """A block's sentences. Line i has those in `range(first_sentence[i], first_sentence[i + 1])`, and at least one.

    A lattice, or a line of tokenised text, is one sentence. A label such as `1)` is copied, and is no sentence.
    """

    def __init__(self, model: Model, block: Block, options: Options) -> None:
        self.model, self.options, self.sentences = model, options, block
        self.first_sentence: Sequence[int] = range(len(block) + 1)
        self._splitter = splitter = model.derive(_build_splitter)
        self._parts: dict[int, list[str]] = {}  # of the lines that have several
        if isinstance(block, LatticeBatch) or not model.text.source:
            return
        self._parts = {line: parts for line, parts in enumerate(map(splitter.split, block)) if len(parts) > 1}
        if self._parts:
            own = [self._list_sentences(line) if line in self._parts else [text] for line, text in enumerate(block)]
            self.sentences = list(chain.from_iterable(own))
            self.first_sentence = list(accumulate(map(len, own), initial=0))

    def assemble(self, line: int, results: Sequence[Result]) -> Result:
        """The result for a line, from a result for each of its sentences."""
        if (parts := self._parts.get(line)) is None:
            return results[0]
        markers, searched = dict(self._splitter.find_markers([parts])), iter(results)
        pieces = [
            fix_text(self.model, results[0], markers[index]) if index in markers else next(searched)
            for index in range(len(parts) // 2 + 1)
        ]
        return join_sentences(pieces, parts, self.options, self._splitter)

    def _list_sentences(self, line: int) -> list[str]:
        parts = self._parts[line]
        markers = dict(self._splitter.find_markers([parts]))
        return [sentence for index, sentence in enumerate(parts[::2]) if index not in markers]


def _build_splitter(model: Model) -> SentenceSplitter:
    phrases = chain.from_iterable(stage.get_phrases() for stage in model.select(SourceStage))
    memories = list_memories(model)
    casing = model.text.source.casing if model.text.source else None
    return SentenceSplitter(casing, phrases, lambda text: any(memory.recall(text) is not None for memory in memories))
