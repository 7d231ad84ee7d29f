"""Reading and checking the data that training is given."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

from fstmt.core.errors import FstmtError
from fstmt.core.lines import FilePath
from fstmt.formats.conllu import read_sentences
from fstmt.formats.languages import (
    UNKNOWN,
    Languages,
    check_languages,
    describe_direction,
    refine_languages,
    same_direction,
)
from fstmt.formats.lattice_builder import ReadOptions
from fstmt.formats.lattices import detect_format, read_lattices
from fstmt.pipeline.data.corpus import DevSet
from fstmt.pipeline.data.datasets import DataSettings, Parallel, Unseen
from fstmt.pipeline.data.downloads import local_file
from fstmt.pipeline.data.pairs import PairInputs, PairList, with_references
from fstmt.system.inputs import Block, blocks_of
from fstmt.system.pieces import part_of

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
    tests: dict[str, DevSet] = field(default_factory=dict)
    languages: Languages = UNKNOWN

    def sample_pair(self) -> tuple[str, str] | None:
        """A pair that shows the direction at a glance: one of the first, whose sides differ, of about six words."""
        pairs = [pair for pair in islice(zip(self.source, self.target, strict=True), 200) if all(pair)]
        return min(pairs, key=lambda pair: (pair[0] == pair[1], abs(len(pair[0]) - 35)), default=None)


def read_data(
    source: Text | None,
    targets: Sequence[Text],
    dev_source: Text | None,
    dev_targets: Sequence[Text],
    lm_texts: Sequence[Text],
    links: FilePath | None,
    encoding: str,
    pairs: PairInputs,
    declared: DataSettings = DataSettings(),  # noqa: B008
) -> TrainingData:
    """Read and check everything before any work is done. Each target is paired with the source in turn.

    Whatever is given takes the place of its kind in `declared`, the recipe's own data.
    """
    if (dev_source is None) != (not dev_targets):
        raise FstmtError("a dev set needs both a source and a target")
    if dev_source is not None and pairs.dev is not None:
        raise FstmtError("give the dev set either as pairs, or as a source and a target")
    own = _Declared(declared, declared.encoding or encoding, pairs, source)
    if declared.train and source is None and not targets and pairs.train is None:
        own = replace(own, training_source=declared.train[0].source)
        data = own.all_training()
        links = links or (own.file(declared.links) if declared.links else None)
    else:
        data = _training_pairs(source, targets, pairs, encoding)
    pairs = pairs.knowing(data.languages)
    own, dev = replace(own, given=pairs), None
    if pairs.dev is not None:
        dev = _dev_pairs(pairs.dev, pairs, encoding)
    elif dev_source is not None:
        blocks = _dev_blocks(dev_source, own.training_source, ReadOptions(encoding=encoding))
        dev = dev_set(blocks, _name(dev_source, "the dev source"), dev_targets, encoding)
    elif declared.dev and declared.dev.enabled:
        dev = own.unseen(declared.dev)
    if not lm_texts:
        lm_texts, encoding = list(map(own.file, declared.lm_text)), own.encoding
    lm_text = [line for text in lm_texts for line in _lines(text, encoding)]
    tests = {name: own.unseen(test) for name, test in declared.tests.items() if test.enabled}
    return replace(data, dev=dev, lm_text=lm_text, links=links, tests=tests)


@dataclass(frozen=True)
class _Declared:
    """Reads the sets that a recipe declares."""

    settings: DataSettings
    encoding: str
    given: PairInputs  # its languages and columns serve where a set has none
    training_source: Text | None

    def file(self, name: str) -> Path:
        return local_file(name, self.settings)

    def all_training(self) -> TrainingData:
        """The training sets joined. Each is read in the languages of those before it, if it names none."""
        parts, languages = [], UNKNOWN
        for part in self.settings.train:
            data = replace(self, given=self.given.knowing(languages)).training(part)
            if not same_direction(languages, data.languages):
                directions = " and ".join(map(describe_direction, (languages, data.languages)))
                raise FstmtError(f"the sets in data.train differ in their languages: {directions}")
            languages = refine_languages(data.languages, languages)
            parts.append(data)
        return replace(_joined(parts), languages=languages)

    def training(self, part: Parallel) -> TrainingData:
        source, targets, pairs = self._files(part)
        data = _training_pairs(source, targets, pairs, part.encoding or self.encoding)
        if part.first is None:
            return data
        each = len(data.source) // max(len(targets), 1)
        kept = [line for line in range(len(data.source)) if line % each < part.first]
        sources, translations = [data.source[line] for line in kept], [data.target[line] for line in kept]
        return replace(data, source=sources, target=translations, counts=data.counts and data.counts[: part.first])

    def unseen(self, part: Unseen) -> DevSet:
        source, targets, pairs = self._files(part)
        encoding = part.encoding or self.encoding
        if source is None:
            dev = _dev_pairs(pairs.train or [], pairs, encoding)
        else:
            symbols = self.file(part.symbols) if part.symbols else None
            options = ReadOptions(symbols, part.acoustic_scale, encoding, part.scores)
            blocks = _dev_blocks(source, self.training_source, options, part.format)
            dev = dev_set(blocks, str(source), targets, encoding)
        return dev if part.first is None else _beginning(dev, part.first)

    def _files(self, part: Parallel) -> tuple[Path | None, list[Path], PairInputs]:
        source, pairs = None if part.source is None else self.file(part.source), list(map(self.file, part.pairs))
        languages, columns = part.languages or self.given.languages, part.columns or self.given.columns
        inputs = PairInputs(pairs or None, None, languages, columns, self.given.level)
        return source, list(map(self.file, part.target)), inputs


def _joined(parts: list[TrainingData]) -> TrainingData:
    source, target = [line for part in parts for line in part.source], [line for part in parts for line in part.target]
    counts = [count for part in parts for count in part.counts or [1.0] * len(part.source)]
    skipped = sum((Counter(part.skipped) for part in parts), Counter[str]())
    return TrainingData(source, target, counts=counts, skipped=dict(skipped))


def _beginning(dev: DevSet, lines: int) -> DevSet:
    blocks: list[Block] = []
    wanted = lines
    for block in dev.source:
        if wanted > 0:
            blocks.append(part_of(block, 0, wanted))
        wanted -= len(block)
    return DevSet(blocks, [references[:lines] for references in dev.references])


def _dev_pairs(given: PairList, pairs: PairInputs, encoding: str) -> DevSet:
    found = pairs.read(given, encoding)
    lines, references = with_references(zip(found.source, found.target, strict=True))
    return dev_set(list(blocks_of(lines)), "the dev pairs", references, encoding)


def _dev_blocks(dev: Text, source: Text | None, options: ReadOptions, format: str | None = None) -> list[Block]:
    """Lattices if the file's name says so. A suffix that the training text has too, such as .cn, names a language."""
    if isinstance(dev, str | Path) and format != "text":
        is_text = detect_format(dev) in ("text", detect_format(_name(source or [], "text")))
        if format or not is_text:
            return list(read_lattices(dev, format, options))
        if options.symbols or options.acoustic_scale is not None:
            raise FstmtError(f"the name of {dev} tells no lattice format; give its format in the recipe")
    return list(blocks_of(_lines(dev, options.encoding)))


def _training_pairs(source: Text | None, targets: Sequence[Text], pairs: PairInputs, encoding: str) -> TrainingData:
    if pairs.train is not None and source is None and not targets:
        found = pairs.read(pairs.train, encoding)
        return TrainingData(
            found.source, found.target, counts=found.counts, skipped=found.skipped, languages=found.languages
        )
    if pairs.train is not None or source is None or not targets:
        raise FstmtError("give the training data either as --pairs, or as --source and --target, or in the recipe")
    source_lines = _lines(source, encoding)
    target_lines = _matching(targets, len(source_lines), _name(source, "the source"), encoding)
    languages = refine_languages(check_languages(pairs.languages), UNKNOWN)
    return TrainingData(
        source_lines * len(targets), [line for lines in target_lines for line in lines], languages=languages
    )


def dev_set(source: list[Block], name: str, targets: Sequence[Text], encoding: str) -> DevSet:
    if len({isinstance(block, Sequence) for block in source}) > 1:
        raise FstmtError(f"there are both lattices and lines of text in {name}; tune on one kind")
    references = _matching(targets, sum(map(len, source)), name, encoding)
    if not any(line.strip() for lines in references for line in lines):
        raise FstmtError(
            f"there is nothing to tune or test on in {_name(targets[0], 'the references') if targets else name}"
        )
    return DevSet(source, references)


def several(texts: Any) -> Sequence[Text]:
    if isinstance(texts, str | Path) or (texts and isinstance(texts[0], str)):
        return [texts]
    return texts or []


def _lines(text: Text, encoding: str) -> list[str]:
    return list(read_sentences(text, encoding) if isinstance(text, str | Path) else text)


def _name(text: Text, otherwise: str) -> str:
    return str(text) if isinstance(text, str | Path) else otherwise


def _matching(targets: Sequence[Text], expected: int, source_name: str, encoding: str) -> list[list[str]]:
    texts = [_lines(target, encoding) for target in targets]
    for target, lines in zip(targets, texts, strict=True):
        if len(lines) != expected:
            counts = f"{source_name} has {expected:,} lines but {_name(target, 'its target')} has {len(lines):,}"
            raise FstmtError(f"{counts}; they must match")
    return texts
