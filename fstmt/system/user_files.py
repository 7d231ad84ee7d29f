"""Reading users' glossaries and translation memories."""

from collections.abc import Iterable
from itertools import starmap

from fstmt.cascade.model import Model
from fstmt.components.glossary import Glossary, make_glossary
from fstmt.core.errors import FstmtError, InputError
from fstmt.formats import pairs as pair_files
from fstmt.formats.declared import UNSTATED_ENCODING
from fstmt.formats.given import GivenPairs, read_given
from fstmt.formats.glossaries import GlossaryReader
from fstmt.formats.languages import UNKNOWN, Languages
from fstmt.formats.pair_reader import MemoryEntry
from fstmt.formats.refusals import ChoiceNeeded
from fstmt.text.factors import parse_if_tree


def read_glossary(
    terms: GivenPairs, forbidden: Iterable[str] = (), encoding: str = UNSTATED_ENCODING, languages: Languages = UNKNOWN
) -> Glossary:
    """A glossary from files or from pairs. Where files disagree, the later one holds."""
    glossary = Glossary()
    for part in _read_pairs(terms, GlossaryReader(encoding, languages, languages_are_chosen=False)):
        if not part.is_from_file:
            return make_glossary(part.texts(), forbidden)
        forced = [(term, translation) for term, translation in part.texts() if term]
        try:
            newer = make_glossary(forced, [translation for term, translation in part.texts() if not term])
        except FstmtError as error:
            raise InputError(str(terms), None, str(error)) from None
        glossary = glossary.updated(newer)
    return glossary.updated(make_glossary((), forbidden))


def read_memory(given: GivenPairs, encoding: str, model: Model) -> list[MemoryEntry]:
    """The pairs of a memory, or of an update. A model that reads trees stores their sentences."""
    parts = _read_pairs(given, pair_files.PairReader(encoding, model.languages, languages_are_chosen=False))
    entries = [entry for part in parts for entry in part.entries or starmap(MemoryEntry, part.texts())]
    if not model.text.settings.factors:
        return entries
    return [each._replace(source=parse_if_tree(each.source), target=parse_if_tree(each.target)) for each in entries]


def _read_pairs(given: GivenPairs, reader: pair_files.PairReader) -> list[pair_files.Pairs]:
    """The pairs that were given, with advice that fits a trained model where a file's columns are ambiguous."""
    try:
        return read_given(given, reader)
    except ChoiceNeeded as error:  # its advice names options that only training has
        file, line, problem = error.without_advice
        advice = "train the model with --languages, or in a table head two columns source and target"
        raise InputError(file, line, f"{problem}; {advice}") from None
