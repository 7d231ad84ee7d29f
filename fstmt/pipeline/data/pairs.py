"""Training and dev data that come as pairs, rather than as two texts."""

from collections.abc import Iterable
from itertools import zip_longest
from typing import NamedTuple

from fstmt.formats.collection import join_pairs
from fstmt.formats.columns import Columns
from fstmt.formats.given import GivenPairs, read_given
from fstmt.formats.languages import Languages, check_languages, refine_languages
from fstmt.formats.lexicons import LexiconReader
from fstmt.formats.pairs import PairReader, Pairs

PairList = GivenPairs

# Each reference costs as much as the whole dev set, so a source with very many answers keeps its first ones.
_MOST_REFERENCES = 16


class PairInputs(NamedTuple):
    train: PairList | None = None
    dev: PairList | None = None
    languages: Languages | None = None
    columns: Columns | None = None
    level: str = "words"  # the recipe's text.level

    def read(self, pairs: PairList, encoding: str) -> Pairs:
        asked = check_languages(self.languages)
        reader = LexiconReader if self.level == "phones" else PairReader
        found = join_pairs(read_given(pairs, reader(encoding, asked, self.columns)))
        return found._replace(languages=refine_languages(asked, found.languages))

    def knowing(self, found: Languages) -> "PairInputs":
        """These inputs, with the training data's languages if none were asked for."""
        return self if self.languages else self._replace(languages=found)


def with_references(pairs: Iterable[tuple[str, str]]) -> tuple[list[str], list[list[str]]]:
    """The distinct sources, and their targets as sets of references. A blank is a reference that is not given."""
    targets: dict[str, dict[str, None]] = {}
    for source, target in pairs:
        targets.setdefault(source, {})[target] = None
    columns = zip_longest(*(list(each)[:_MOST_REFERENCES] for each in targets.values()), fillvalue="")
    return list(targets), list(map(list, columns))
