"""The public interface for reading sentence pairs from a file or a folder."""

from fstmt.core.lines import FilePath
from fstmt.formats.collection import join_pairs, read_collection
from fstmt.formats.columns import Columns
from fstmt.formats.declared import UNSTATED_ENCODING
from fstmt.formats.languages import Languages, check_languages
from fstmt.formats.pair_reader import PairReader, Pairs

__all__ = ["PairReader", "Pairs", "read_pairs"]


def read_pairs(
    path: FilePath,
    encoding: str = UNSTATED_ENCODING,
    languages: Languages | None = None,
    columns: Columns | None = None,
) -> Pairs:
    """Read the pairs in a file, or in all the files of a folder."""
    return join_pairs(read_collection([path], PairReader(encoding, check_languages(languages), columns)))
