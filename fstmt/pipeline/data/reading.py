"""Reading all the data of a training run: what the caller gives, and otherwise what the recipe declares."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from fstmt.cascade.source import Block
from fstmt.core.errors import FstmtError
from fstmt.core.lines import FilePath
from fstmt.formats.collection import join_pairs
from fstmt.formats.languages import UNKNOWN, describe_direction, refine_languages, same_direction
from fstmt.formats.lattice_builder import ReadOptions
from fstmt.formats.lattices import detect_format, read_lattices
from fstmt.formats.pairs import Pairs
from fstmt.formats.tables import collapse_white_space
from fstmt.pipeline.data.datasets import DataSettings, DevFiles, ParallelFiles
from fstmt.pipeline.data.downloads import fetch_file
from fstmt.pipeline.data.parallel_text import (
    DevSet,
    ParallelText,
    Text,
    group_references,
    make_dev_set,
    name_text,
    read_text,
)
from fstmt.system.inputs import make_blocks


class GivenData(NamedTuple):
    """The data that a caller names. The encoding, languages and columns of `train` are defaults for the recipe's."""

    train: ParallelText = ParallelText()
    dev: ParallelText = ParallelText()
    test: ParallelText = ParallelText()
    lm_texts: Sequence[Text] = ()
    links: FilePath | None = None


class TrainingData(NamedTuple):
    """The data of a training run as it was read, before tokenising and cleaning."""

    pairs: Pairs
    dev: DevSet | None
    tests: dict[str, DevSet]
    lm_text: list[str]
    links: FilePath | None


def read_data(given: GivenData, declared: DataSettings, level: str = "words") -> TrainingData:
    """Read and check all the data. Whatever is given replaces its kind in `declared`, the recipe's own data."""
    for kind, text in ("dev", given.dev), ("test", given.test):
        if (text.source is None) != (not text.targets):
            raise FstmtError(f"a {kind} set needs both a source and a target")
        if text.source is not None and text.pairs is not None:
            raise FstmtError(f"give the {kind} set either as pairs, or as a source and a target")
    training_source, links = given.train.source, given.links
    defaults = given.train._replace(encoding=declared.encoding or given.train.encoding)
    if declared.train and not given.train.is_given:
        pairs, training_source = _read_declared_pairs(declared, defaults, level), declared.train[0].source
        links = links or (fetch_file(declared.links, declared) if declared.links else None)
    else:
        pairs = given.train.read_pairs(level)

    def read_set(text: ParallelText, files: DevFiles) -> DevSet:
        """Read one dev or test set. `files` gives its lattice options and its length."""
        if text.source is None:
            dev = group_references(text._replace(languages=text.languages or pairs.languages).read_pairs(level).texts())
        else:
            symbols = fetch_file(files.symbols, declared) if files.symbols else None
            options = ReadOptions(symbols, files.acoustic_scale, text.encoding, files.scores)
            blocks = _read_dev_source(text.source, files.format, options, training_source)
            dev = make_dev_set(blocks, name_text(text.source, "the dev source"), text.targets, text.encoding)
        return dev.select([line < files.first for line in range(len(dev.references[0]))]) if files.first else dev

    def read_sets(text: ParallelText, name: str, declared_sets: dict[str, DevFiles]) -> dict[str, DevSet]:
        """The given text under `name` if there is one, or else the enabled sets that the recipe declares."""
        if text.is_given:
            return {name: read_set(text, DevFiles())}
        enabled = {key: files for key, files in declared_sets.items() if files.enabled}
        return {key: read_set(_fetch_set(files, declared, defaults), files) for key, files in enabled.items()}

    dev = read_sets(given.dev, "dev", {"dev": declared.dev} if declared.dev else {}).get("dev")
    lm_texts = given.lm_texts or [fetch_file(name, declared) for name in declared.lm_text]
    lm_encoding = given.train.encoding if given.lm_texts else defaults.encoding
    lm_text = [line for text in lm_texts for line in read_text(text, lm_encoding)]
    return TrainingData(pairs, dev, read_sets(given.test, "test", declared.tests), lm_text, links)


def _fetch_set(files: ParallelFiles, declared: DataSettings, defaults: ParallelText) -> ParallelText:
    """A declared set as local files. The encoding, languages and columns that it lacks come from `defaults`."""
    return ParallelText(
        None if files.source is None else fetch_file(files.source, declared),
        [fetch_file(name, declared) for name in files.target],
        [fetch_file(name, declared) for name in files.pairs] or None,
        files.encoding or defaults.encoding,
        files.languages or defaults.languages,
        files.columns or defaults.columns,
    )


def _read_declared_pairs(declared: DataSettings, defaults: ParallelText, level: str) -> Pairs:
    """The recipe's training sets, joined. One that names no languages is read in those of the sets before it."""
    parts, languages = [], UNKNOWN
    for files in declared.train:
        text = _fetch_set(files, declared, defaults)
        pairs = text._replace(languages=text.languages or languages).read_pairs(level)
        if not same_direction(languages, pairs.languages):
            directions = " and ".join(map(describe_direction, (languages, pairs.languages)))
            raise FstmtError(f"the sets in data.train differ in their languages: {directions}")
        languages = refine_languages(pairs.languages, languages)
        parts.append(_keep_first_lines(pairs, files.first, len(text.targets) or 1) if files.first else pairs)
    return join_pairs(parts)._replace(languages=languages)


def _keep_first_lines(pairs: Pairs, first: int, targets: int) -> Pairs:
    """The pairs from the first lines of a source that was paired with several targets in turn."""
    lines = len(pairs.source) // targets
    kept = [pair for pair in range(len(pairs.source)) if pair % lines < first]
    source, target = [pairs.source[pair] for pair in kept], [pairs.target[pair] for pair in kept]
    sources = set(source)
    entries = [entry for entry in pairs.entries if collapse_white_space(entry.source) in sources]
    return pairs._replace(source=source, target=target, counts=pairs.counts and pairs.counts[:first], entries=entries)


def _read_dev_source(text: Text, format: str | None, options: ReadOptions, training_source: Text | None) -> list[Block]:
    """Read lattices if `format` or the file's suffix says so, and otherwise lines.

    A suffix that the training source has too, such as .cn, names a language and not a lattice format.
    """
    if isinstance(text, str | Path) and format != "text":
        if format or detect_format(text) not in ("text", detect_format(name_text(training_source, "text"))):
            return list(read_lattices(text, format, options))
        if options.symbols or options.acoustic_scale is not None:
            raise FstmtError(f"the name of {text} tells no lattice format; give its format in the recipe")
    return list(make_blocks(read_text(text, options.encoding)))
