"""Reading and checking the data that training is given."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from fstmt.core.errors import FstmtError
from fstmt.core.lines import FilePath, read_lines
from fstmt.formats.drafts import ReadOptions
from fstmt.formats.lattices import detect_format, read_lattices
from fstmt.pipeline.corpus import DevSet
from fstmt.pipeline.pairs import PairInputs, with_references
from fstmt.system.inputs import Block, blocks_of

Text = FilePath | Sequence[str]  # a file, or its lines


@dataclass(frozen=True)
class TrainingData:
    source: list[str]
    target: list[str]
    dev: DevSet | None = None
    lm_text: list[str] = field(default_factory=list)
    links: FilePath | None = None
    counts: list[float] | None = None  # how often each pair was seen
    skipped: dict[str, int] = field(default_factory=dict)  # how many more pairs the file had, by reason


def read_data(
    source: Text | None,
    targets: Sequence[Text],
    dev_source: Text | None,
    dev_targets: Sequence[Text],
    lm_texts: Sequence[Text],
    links: FilePath | None,
    encoding: str,
    pairs: PairInputs,
) -> TrainingData:
    """Read and check everything before any work is done. Each target is paired with the source in turn."""
    if (dev_source is None) != (not dev_targets):
        raise FstmtError("a dev set needs both a source and a target")
    if dev_source is not None and pairs.dev is not None:
        raise FstmtError("give the dev set either as pairs, or as a source and a target")
    data, dev = _training_pairs(source, targets, pairs, encoding), None
    if pairs.dev is not None:
        found = pairs.read(pairs.dev, encoding)
        lines, references = with_references(zip(found.source, found.target, strict=True))
        dev = dev_set(list(blocks_of(lines)), "the dev pairs", references, encoding)
    elif dev_source is not None:
        blocks = _dev_blocks(dev_source, source, encoding)
        dev = dev_set(blocks, _name(dev_source, "the dev source"), dev_targets, encoding)
    lm_text = [line for text in lm_texts for line in _lines(text, encoding)]
    return replace(data, dev=dev, lm_text=lm_text, links=links)


def _dev_blocks(dev: Text, source: Text | None, encoding: str) -> list[Block]:
    """Lattices if the file's name says so. A suffix that the training text has too, such as .cn, names a language."""
    if isinstance(dev, str | Path) and detect_format(dev) not in ("text", detect_format(_name(source or [], "text"))):
        return list(read_lattices(dev, None, ReadOptions(encoding=encoding)))
    return list(blocks_of(_lines(dev, encoding)))


def _training_pairs(source: Text | None, targets: Sequence[Text], pairs: PairInputs, encoding: str) -> TrainingData:
    if pairs.train is not None and source is None and not targets:
        found = pairs.read(pairs.train, encoding)
        return TrainingData(found.source, found.target, counts=found.counts, skipped=found.skipped)
    if pairs.train is not None or source is None or not targets:
        raise FstmtError("give the training data either as --pairs, or as --source and --target")
    source_lines = _lines(source, encoding)
    target_lines = _matching(targets, len(source_lines), _name(source, "the source"), encoding)
    return TrainingData(source_lines * len(targets), [line for lines in target_lines for line in lines])


def dev_set(source: list[Block], name: str, targets: Sequence[Text], encoding: str) -> DevSet:
    if len({isinstance(block, Sequence) for block in source}) > 1:
        raise FstmtError(f"there are both lattices and lines of text in {name}; tune on one kind")
    references = _matching(targets, sum(map(len, source)), name, encoding)
    if not any(line.strip() for lines in references for line in lines):
        raise FstmtError(f"there is nothing to tune on in {_name(targets[0], 'the references') if targets else name}")
    return DevSet(source, references)


def several(texts: Any) -> Sequence[Text]:
    if isinstance(texts, str | Path) or (texts and isinstance(texts[0], str)):
        return [texts]
    return texts or []


def _lines(text: Text, encoding: str) -> list[str]:
    return list(read_lines(text, encoding) if isinstance(text, str | Path) else text)


def _name(text: Text, otherwise: str) -> str:
    return str(text) if isinstance(text, str | Path) else otherwise


def _matching(targets: Sequence[Text], expected: int, source_name: str, encoding: str) -> list[list[str]]:
    texts = [_lines(target, encoding) for target in targets]
    for target, lines in zip(targets, texts, strict=True):
        if len(lines) != expected:
            counts = f"{source_name} has {expected:,} lines but {_name(target, 'its target')} has {len(lines):,}"
            raise FstmtError(f"{counts}; they must match")
    return texts
