"""Grammars, glossaries and translation memories from users' files."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from fstmt.core.errors import FstmtError, InputError
from fstmt.core.lines import FilePath
from fstmt.formats import pairs as pair_files
from fstmt.formats.declared import UNSTATED_ENCODING
from fstmt.formats.given import GivenPairs, read_given
from fstmt.formats.glossaries import GlossaryReader
from fstmt.formats.languages import UNKNOWN, Languages
from fstmt.formats.refusals import ChoiceNeeded
from fstmt.grammar.grammar import Place
from fstmt.system.custom.glossary import Glossary, glossary_of

if TYPE_CHECKING:
    from fstmt.system.translator import System

Pairs = GivenPairs


def customised(
    system: "System", grammars: Sequence[str], glossaries: Sequence[Path], memories: Sequence[Path], encoding: str
) -> "System":
    """What the command line's options ask for. A grammar may have `PLACE=` before it."""
    for spec in grammars:
        place, _, rest = spec.partition("=")
        options: dict[str, Any] = {"place": place} if rest and place in get_args(Place) else {}
        system = system.with_grammar(rest if options else spec, encoding=encoding, **options)
    for path in glossaries:
        system = system.with_glossary(path, encoding=encoding)
    for path in memories:
        system = system.with_memory(path, encoding)
    return system


def glossary_from(terms: Pairs, forbidden: Iterable[str], encoding: str, languages: Languages) -> Glossary:
    """Where files disagree, the later one holds."""
    glossary = Glossary()
    for part in _read(terms, GlossaryReader(encoding, languages, languages_are_chosen=False)):
        if not part.is_from_file:
            return glossary_of(part.texts(), forbidden)
        forced = [(term, translation) for term, translation in part.texts() if term]
        try:
            newer = glossary_of(forced, [translation for term, translation in part.texts() if not term])
        except FstmtError as error:
            raise InputError(str(terms), None, str(error)) from None
        glossary = glossary.updated(newer)
    return glossary.updated(glossary_of((), forbidden))


def read_glossary(path: FilePath, encoding: str = UNSTATED_ENCODING) -> Glossary:
    return glossary_from(path, (), encoding, UNKNOWN)


def pairs_from(given: Pairs, encoding: str, languages: Languages) -> Iterable[tuple[str, str]]:
    """The pairs of a memory. Of the translations in one unit, only the first is given."""
    for part in _read(given, pair_files.PairReader(encoding, languages, languages_are_chosen=False)):
        firsts: dict[tuple[int, str], str] = {}
        for line, source, target in zip(part.lines, part.source, part.target, strict=True):
            firsts.setdefault((line, source), target)
        yield from ((source, target) for (_, source), target in firsts.items())


def _read(given: Pairs, reader: pair_files.PairReader) -> list[pair_files.Pairs]:
    try:
        return read_given(given, reader)
    except ChoiceNeeded as error:  # its advice names options that only training has
        file, line, problem = error.without_advice
        advice = "train the model with --languages, or in a table head two columns source and target"
        raise InputError(file, line, f"{problem}; {advice}") from None
