"""Finding the files of pairs in a folder."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from fstmt.core.lines import content_suffix
from fstmt.formats.languages import WIDELY_USED, Languages, parse_language_code
from fstmt.formats.suffixes import CATALOGUE_SUFFIXES, MO_SUFFIXES

_NOTICE = re.compile(r"(readme|licen[cs]es?|copying|notice|authors|changelog)\b", re.IGNORECASE)
# Hidden files, and those that Excel and macOS leave beside the real ones.
_HIDDEN = (".", "~$", "__MACOSX")


def list_files(folder: Path, visited: set[Path] | None = None) -> Iterator[Path]:
    """The visible files at any depth, in the order of their names. A linked folder is entered once."""
    visited = set() if visited is None else visited
    visited.add(folder.resolve())
    for path in sorted(folder.iterdir()):
        if path.name.startswith(_HIDDEN):
            continue
        if not path.is_dir():
            yield path
        elif path.resolve() not in visited:
            yield from list_files(path, visited)


def find_reason_to_skip(path: Path, suffixes: Collection[str]) -> str | None:
    """Why a file in a folder is not opened, if it is not."""
    suffix = content_suffix(path)
    if suffix not in suffixes or not path.is_file() or (suffix not in CATALOGUE_SUFFIXES and _NOTICE.match(path.name)):
        return "the name is not that of a file of pairs"
    if suffix in MO_SUFFIXES and path.with_suffix(".po").is_file():
        return "it is compiled from a PO file that is read"
    return None


def guess_languages_from_name(path: Path) -> Languages:
    """What names such as `de.po`, `de.tsv`, `de/LC_MESSAGES/app.mo` and `news.en-de.tsv` suggest."""
    if content_suffix(path) in CATALOGUE_SUFFIXES:
        names = [path.parent.parent.name] if path.parent.name == "LC_MESSAGES" else []
        names += [*reversed(path.name.split(".")[:-1]), path.parent.name]
        codes = (parse_language_code(name) for name in names if re.fullmatch(r"[a-z]{2}([_@-]\w+)?", name))
        return "", next(filter(None, codes), "")
    for name in (path.name, path.parent.name):
        for source, target in re.findall(r"(?<![a-zA-Z])(?=([a-z]{2})[-_]([a-z]{2})(?![a-zA-Z]))", name):
            if source != target and WIDELY_USED & {source, target} and all(map(parse_language_code, (source, target))):
                return source, target
    stem = path.name.partition(".")[0]
    return "", (re.fullmatch(r"[a-z]{2}", stem) and parse_language_code(stem)) or ""
