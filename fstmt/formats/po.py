"""Gettext catalogues. polib parses them; drafts are inserted by editing lines, so that no other byte changes."""

import gettext
import re
import struct
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import polib

from fstmt.core.errors import InputError
from fstmt.core.lines import CR_ALONE, FilePath
from fstmt.formats.declared import UNSTATED_ENCODING, is_stated, read_bytes, read_declared
from fstmt.formats.languages import Languages, parse_language
from fstmt.formats.mo_segments import read_system_dependent_entries
from fstmt.text.messages import NOT_PLURAL

_DECLARATION = rb"Content-Type:[^\n]*charset=(?!CHARSET)([\w.-]+)"
_LINE = re.compile(r'\s*+(?:#.*|(?:msg(?:ctxt|id|id_plural|str|str\[[0-9]\])\s*+)?"(?:[^"\\]++|\\.)*+"\s*+)?')
_KEYWORD = re.compile(r"\s*(msg\w+)(?:\[([0-9])\])?")
_FOLLOWERS = {"msgctxt": ["msgid"], "msgid": ["msgstr", "msgid_plural"], "msgid_plural": ["msgstr"]}
# polib would end lines at these, so lone surrogates, which no decoded text holds, stand in for them.
_BREAKS = "\r\v\f\x1c\x1d\x1e\x85\u2028\u2029"
_STAND_INS = "".join(chr(0xD800 + index) for index in range(len(_BREAKS)))
_HIDE, _SHOW = str.maketrans(_BREAKS, _STAND_INS), str.maketrans(_STAND_INS, _BREAKS)
_ESCAPE = re.compile(r"\\(?:([0-3]?[0-7]{1,2})|x([0-9a-fA-F]{1,2})|(.))")
_RARE_ESCAPES = {"a": "\a", "'": "'", "?": "?"}
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")
_NUMBER = re.compile("[%{]")
_MANY = 5  # a count that takes a language's ordinary plural, not a dual


class Message(NamedTuple):
    """One msgstr: an entry has several if it has plural forms."""

    line: int  # where the entry's flags, or else its strings, begin
    form: int | None
    source: str
    target: str
    fuzzy: bool
    typical: bool  # False for plural forms other than those for 1 and for `_MANY`
    formats: frozenset[str] = frozenset()  # the entry's flags, such as c-format
    context: str = ""
    number: int = NOT_PLURAL  # the least count above 0 that selects its plural form, or else 0


class _BaseCatalogue:
    """The languages and messages of a PO or MO file."""

    def __init__(self, path: FilePath, entries: polib.POFile | polib.MOFile) -> None:
        self.path, self.entries = path, entries
        source, target = (parse_language(entries.metadata.get(key, "")) for key in ("X-Source-Language", "Language"))
        self.languages: Languages = source, target
        self._form_of = self._tabulate_plural_forms()

    def messages(self) -> Iterator[Message]:
        """Yield each msgstr with its source: the msgid or the msgid_plural. Obsolete entries are left out."""
        one, many = self._form_of[1], self._form_of[_MANY]
        one_alone = one not in self._form_of[2:]
        for entry in self.entries:
            if entry.obsolete or not entry.msgid:
                continue
            singular, plural = self._decode(entry, entry.msgid), self._decode(entry, entry.msgid_plural)
            fuzzy = isinstance(entry, polib.POEntry) and entry.fuzzy
            formats = frozenset(flag for flag in getattr(entry, "flags", ()) if flag.endswith("-format"))
            # Where 21 takes the form of 1, that form needs the number, which "One file" lacks.
            suits_one = one_alone or (one != many and bool(_NUMBER.search(singular) or not _NUMBER.search(plural)))
            for form, target in (entry.msgstr_plural or {None: entry.msgstr}).items():
                source = singular if form is None or not plural or (form == one and suits_one) else plural
                typical = form in (None, one, many)
                target = self._decode(entry, target)
                number = NOT_PLURAL if form is None else next((n for n in range(1, 200) if self._form_of[n] == form), 0)
                context = self._decode(entry, entry.msgctxt or "")
                yield Message(_get_line_number(entry), form, source, target, fuzzy, typical, formats, context, number)

    def _decode(self, entry: polib.POEntry, text: str) -> str:
        return text

    def _tabulate_plural_forms(self) -> list[int]:
        """Evaluate the header's plural rule for each count below 200."""
        rule = re.search(r"plural\s*=\s*(?!\s|EXPRESSION)([^;]+)", self.entries.metadata.get("Plural-Forms", ""))
        try:
            return list(map(gettext.c2py(rule[1].strip() if rule else "n != 1"), range(200)))
        except (ValueError, ZeroDivisionError):
            raise InputError(self.path, None, "the header's Plural-Forms is no valid rule") from None


class CompiledCatalogue(_BaseCatalogue):
    """An MO file."""

    def __init__(self, path: FilePath, encoding: str = UNSTATED_ENCODING) -> None:
        data = bytes(read_bytes(path))
        try:
            entries = polib.mofile(data, encoding=encoding if is_stated(encoding) else None)
            entries.extend(read_system_dependent_entries(data, entries.encoding))
        except (UnicodeError, LookupError):
            raise InputError(path, None, "its text cannot be decoded; name its encoding with --encoding") from None
        except (OSError, ValueError, struct.error):
            raise InputError(path, None, "this is not a gettext MO file, or it is damaged") from None
        # Each string ends in a NUL, and polib takes a string that is cut short for a whole one.
        if not data.endswith(b"\0") and len(entries):
            raise InputError(path, None, "this MO file is cut short")
        super().__init__(path, entries)


class Catalogue(_BaseCatalogue):
    """A PO file."""

    def __init__(self, path: FilePath, encoding: str = UNSTATED_ENCODING) -> None:
        text, self.encoding = read_declared(path, encoding, _DECLARATION)
        self.path, self.mark = path, "\ufeff" * text.startswith("\ufeff")
        self.lines = text.removeprefix(self.mark).split("\n")
        super().__init__(path, self._parse())

    def with_drafts(self, drafts: list[tuple[Message, str]]) -> bytes:
        """Return the file's bytes with these translations inserted and their entries marked fuzzy."""
        edited: list[str | None] = list(self.lines)
        for message, translation in drafts:
            first, *rest = self._find_msgstr_lines(message)
            keyword = self.lines[first].partition('"')[0]
            edited[first] = keyword + self._format_strings(translation) + self._get_carriage_return(first)
            for index in rest:
                edited[index] = None
        for line in {message.line for message, _ in drafts if not message.fuzzy}:
            index, text = self._add_fuzzy_flag(line)
            edited[index] = text
        try:
            return (self.mark + "\n".join(line for line in edited if line is not None)).encode(self.encoding)
        except UnicodeEncodeError as error:
            problem = f"a translation has {error.object[error.start]!r}, which {self.encoding} lacks"
            raise InputError(self.path, None, f"{problem}; convert the file with msgconv --to-code=UTF-8") from None

    def _decode(self, entry: polib.POEntry, text: str) -> str:
        """Undo the substitutions of `_parse`: restore line breaks, and decode octal and hexadecimal escapes."""
        text = text.translate(_SHOW)
        if not _ESCAPED_BYTE.search(text):
            return text
        try:
            return text.encode(self.encoding, "surrogateescape").decode(self.encoding)
        except UnicodeError:
            raise InputError(
                self.path, _get_line_number(entry), f"the escaped bytes are not {self.encoding} text"
            ) from None

    def _parse(self) -> polib.POFile:
        """Check the syntax, so that errors have line numbers, and then parse with polib."""
        if len(self.lines) == 1 and "\r" in self.lines[0]:
            raise InputError(self.path, 1, CR_ALONE)
        for number, line in enumerate(self.lines, 1):
            if not _LINE.fullmatch(line):
                raise InputError(self.path, number, "this is no PO comment, keyword or closed string")
        keywords = [(number, found[1]) for number, line in enumerate(self.lines, 1) if (found := _KEYWORD.match(line))]
        for (number, keyword), (_, following) in pairwise([*keywords, (0, "")]):
            if following not in _FOLLOWERS.get(keyword, [following]):
                raise InputError(self.path, number, f"no {_FOLLOWERS[keyword][0]} follows this {keyword}")
        # polib is stricter about comments than gettext is, and only flags and obsolete entries matter here.
        kept = (_ESCAPE.sub(_expand_escape, re.sub(r"^#,", "#, ", line.strip())) for line in self.lines)
        text = "\n".join("" if re.match(r"#(?!,|~ +[m\"])", line) else line.translate(_HIDE) for line in kept)
        try:
            return polib.pofile(text + "\n", encoding="utf-8")
        except OSError as error:
            place = re.search(r"line (\d+)", str(error))
            raise InputError(
                self.path, int(place[1]) if place else None, "this is out of place in a PO entry"
            ) from None

    def _find_msgstr_lines(self, message: Message) -> list[int]:
        found: list[int] = []
        wanted = "msgstr", None if message.form is None else str(message.form)
        for index in range(message.line - 1, len(self.lines)):
            keyword = _KEYWORD.match(self.lines[index])
            if keyword and found:
                break
            if (keyword and keyword.groups() == wanted) or (found and self.lines[index].lstrip().startswith('"')):
                found.append(index)
        return found

    def _find_first_keyword(self, line: int) -> int:
        return next(index for index in range(line - 1, len(self.lines)) if _KEYWORD.match(self.lines[index]))

    def _add_fuzzy_flag(self, line: int) -> tuple[int, str]:
        """Return the index of the line to edit to mark an entry fuzzy, and its new text."""
        index = self._find_first_keyword(line)
        for flags in reversed(range(line - 1, index)):
            if self.lines[flags].lstrip().startswith("#,"):
                return flags, self.lines[flags].replace("#,", "#, fuzzy,", 1)
        while index and self.lines[index - 1].startswith("#|"):
            index -= 1
        return index, f"#, fuzzy{self._get_carriage_return(0)}\n{self.lines[index]}"

    def _format_strings(self, text: str) -> str:
        """Write text as quoted PO strings, one for each of its lines."""
        parts = re.findall(r"[^\n]*\n|[^\n]+", text)
        return f"{self._get_carriage_return(0)}\n".join(
            f'"{_escape(part)}"' for part in [""] * (len(parts) != 1) + parts
        )

    def _get_carriage_return(self, index: int) -> str:
        return "\r" * self.lines[index].endswith("\r")


def _get_line_number(entry: polib.POEntry | polib.MOEntry) -> int:
    return getattr(entry, "linenum", None) or 1


def _expand_escape(found: re.Match[str]) -> str:
    """Expand a C escape that polib lacks. A non-ASCII byte becomes a surrogate, which `_decode` decodes later."""
    octal, hexadecimal, letter = found.groups()
    if letter:
        return _RARE_ESCAPES.get(letter, found[0])
    byte = int(octal, 8) if octal else int(hexadecimal, 16)
    return polib.escape(bytes([byte]).decode("ascii", "surrogateescape"))


def _escape(text: str) -> str:
    return polib.escape(text).replace("\a", "\\a")
