"""Reading one set of parallel text, whether it comes as pairs or as a source text and its translations."""

from collections.abc import Iterable, Sequence
from itertools import chain, compress, zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fstmt.cascade.source import Block
from fstmt.core.arrays import Bools
from fstmt.core.errors import FstmtError
from fstmt.core.lines import FilePath
from fstmt.core.wording import format_count
from fstmt.formats.collection import join_pairs
from fstmt.formats.columns import Columns
from fstmt.formats.conllu import read_sentences
from fstmt.formats.declared import UNSTATED_ENCODING
from fstmt.formats.given import GivenPairs, read_given
from fstmt.formats.languages import Languages, check_languages, refine_languages
from fstmt.formats.lexicons import LexiconReader
from fstmt.formats.pairs import PairReader, Pairs
from fstmt.fst.lattice import LatticeBatch
from fstmt.system.inputs import make_blocks

Text = FilePath | Sequence[str]  # a file, or its lines

# Each set of references costs as much as the whole dev set, so a source with very many targets keeps its first ones.
_MAX_REFERENCES = 16


class ParallelText(NamedTuple):
    """A training, dev or test set that has yet to be read: either `pairs`, or a `source` and its `targets`."""

    source: Text | None = None
    targets: Sequence[Text] = ()
    pairs: GivenPairs | None = None
    encoding: str = UNSTATED_ENCODING
    languages: Languages | None = None
    columns: Columns | None = None

    @property
    def is_given(self) -> bool:
        """Whether it names any text at all."""
        return self.source is not None or bool(self.targets) or self.pairs is not None

    def read_pairs(self, level: str = "words") -> Pairs:
        """Read the pairs, for a recipe with this `text.level`. Each target is paired with the source in turn."""
        asked = check_languages(self.languages)
        if self.pairs is not None and self.source is None and not self.targets:
            reader = LexiconReader if level == "phones" else PairReader
            pairs = join_pairs(read_given(self.pairs, reader(self.encoding, asked, self.columns)))
        elif self.pairs is None and self.source is not None and self.targets:
            source, *targets = read_parallel([self.source, *self.targets], self.encoding)
            pairs = Pairs(source * len(targets), list(chain.from_iterable(targets)), [], {})
        else:
            raise FstmtError("give the training data either as --pairs, or as --source and --target, or in the recipe")
        return pairs._replace(languages=refine_languages(asked, pairs.languages))


class DevSet(NamedTuple):
    """A dev or test set: blocks of lines or lattices, and sets of references. A blank reference is missing."""

    source: list[Block]
    references: list[list[str]]

    @property
    def lines(self) -> list[str]:
        """The inputs that are text, without the lattices."""
        return [line for block in self.source if not isinstance(block, LatticeBatch) for line in block]

    def select(self, wanted: Sequence[bool] | Bools) -> "DevSet":
        """The set with only the inputs for which `wanted` is true."""
        if all(wanted):
            return self
        marks = np.split(np.array(wanted), np.cumsum(list(map(len, self.source)))[:-1])
        blocks: list[Block] = [
            block.take(np.flatnonzero(kept).tolist())[0]
            if isinstance(block, LatticeBatch)
            else [*compress(block, kept)]
            for block, kept in zip(self.source, marks, strict=True)
            if kept.any()
        ]
        return DevSet(blocks, [list(compress(lines, wanted)) for lines in self.references])


def read_text(text: Text, encoding: str) -> list[str]:
    """The sentences of a file, or a copy of the given lines."""
    return list(read_sentences(text, encoding) if isinstance(text, str | Path) else text)


def read_parallel(texts: Sequence[Text], encoding: str) -> list[list[str]]:
    """The sentences of each of several texts, which must have equally many."""
    first = read_text(texts[0], encoding)
    return [first, *_read_targets(texts[1:], encoding, len(first), name_text(texts[0], "the source"))]


def name_text(text: Text | None, default: str) -> str:
    """What a message calls a text: its path, or `default` if it is not a file."""
    return str(text) if isinstance(text, str | Path) else default


def make_dev_set(source: list[Block], source_name: str, targets: Sequence[Text], encoding: str = "utf-8") -> DevSet:
    """Read the references of a source that is all lines or all lattices. There must be a line for each input."""
    if len({isinstance(block, Sequence) for block in source}) > 1:
        raise FstmtError(f"there are both lattices and lines of text in {source_name}; tune on one kind")
    references = _read_targets(targets, encoding, sum(map(len, source)), source_name)
    if not any(line.strip() for lines in references for line in lines):
        name = name_text(targets[0], "the references") if targets else source_name
        raise FstmtError(f"there is nothing to tune or test on in {name}")
    return DevSet(source, references)


def group_references(pairs: Iterable[tuple[str, str]]) -> DevSet:
    """A dev set of the distinct sources, with all the targets of each as its references."""
    targets: dict[str, dict[str, None]] = {}
    for source, target in pairs:
        targets.setdefault(source, {})[target] = None
    references = zip_longest(*(list(each)[:_MAX_REFERENCES] for each in targets.values()), fillvalue="")
    return make_dev_set(list(make_blocks(list(targets))), "the dev pairs", list(references))


def _read_targets(targets: Sequence[Text], encoding: str, expected: int, source_name: str) -> list[list[str]]:
    """The lines of each target, which must be as many as the source's."""
    texts = [read_text(target, encoding) for target in targets]
    for target, lines in zip(targets, texts, strict=True):
        if len(lines) != expected:
            has = f"{source_name} has {format_count(expected, 'line')}"
            raise FstmtError(f"{has} but {name_text(target, 'its target')} has {len(lines):,}; they must match")
    return texts
