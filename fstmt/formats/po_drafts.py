"""Inserting drafts and notes into a PO file by editing its lines, so that no other byte changes."""

import codecs
import re
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import polib

from fstmt.core.errors import InputError
from fstmt.formats.po import KEYWORD, Catalogue, Message

_LABEL = "# fstmt: "
_CONTENT_TYPE = "text/plain; charset={}"
_FIELD_END = r'(?:[^\\]|\\[^n])*?(?=\\n|"\s*\Z)'


class Draft(NamedTuple):
    """A translation for a msgstr, with the lines that its reviewer should read."""

    message: Message
    text: str
    notes: Sequence[str] = ()


def insert_drafts(catalogue: Catalogue, drafts: list[Draft]) -> bytes:
    """The file's bytes with these translations, and their entries marked fuzzy. The drafts are in the file's order."""
    editor, fields, encoding = _Editor(catalogue), dict(catalogue.new_fields), catalogue.encoding
    if _must_declare_utf8(catalogue, all(draft.text.isascii() for draft in drafts)):
        fields["Content-Type"], encoding = _CONTENT_TYPE.format("UTF-8"), "utf-8"
    elif (drafts or fields) and not catalogue.entries.metadata:  # gettext refuses a file without a header
        fields["Content-Type"] = _CONTENT_TYPE.format(_name_charset(encoding))
    texts = {(draft.message.line, draft.message.form): draft.text for draft in drafts}
    for line, messages in groupby(catalogue.messages(), lambda message: message.line):
        editor.write_forms(line, {each.form: texts.get((line, each.form)) for each in messages})
    for _, own in groupby(drafts, lambda draft: draft.message.line):
        editor.mark(list(own), encoding)
    if fields:
        editor.set_fields(fields)
    try:
        return editor.text.encode(encoding)
    except UnicodeEncodeError as error:
        problem = f"a translation has {error.object[error.start]!r}, which {encoding} lacks"
        raise InputError(catalogue.path, None, f"{problem}; convert the file with msgconv --to-code=UTF-8") from None


def _name_charset(encoding: str) -> str:
    """An encoding's name as gettext spells it."""
    return codecs.lookup(encoding).name.upper().replace("ISO8859", "ISO-8859").replace("EUC_", "EUC-")


def _must_declare_utf8(catalogue: Catalogue, is_ascii: bool) -> bool:
    """Whether the header names ASCII, which the drafts outgrow, or names no charset where it should."""
    encoding, metadata = codecs.lookup(catalogue.encoding).name, catalogue.entries.metadata
    if encoding == "ascii":
        return not is_ascii
    if encoding != "utf-8" or re.search("charset=(?!CHARSET)", metadata.get("Content-Type", "")):
        return False
    return bool("Content-Type" in metadata or catalogue.new_fields or (metadata and not is_ascii))


class _Editor:
    """A catalogue's lines, each with those that are to take its place."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue, self._lines = catalogue, catalogue.lines
        self._edited = [[line] for line in self._lines]
        self._return = "\r" * self._lines[0].endswith("\r")

    @property
    def text(self) -> str:
        lines = [line for lines in self._edited for line in lines]
        if not self._lines[-1].endswith("\r"):  # a file may end without a line end
            lines[-1] = lines[-1].removesuffix("\r")
        return self._catalogue.mark + "\n".join(lines)

    def write_forms(self, line: int, texts: dict[int | None, str | None]) -> None:
        """Give an entry a msgstr for just these forms, with the text of those that get one."""
        slots = self._find_slots(line)
        for form, indices in slots.items():
            if form not in texts or texts[form] is not None:
                keyword = self._lines[indices[0]].partition('"')[0].removesuffix("\r")
                for index in indices:
                    self._edited[index] = []
                self._edited[indices[0]] = self._format_strings(keyword, texts[form] or "") if form in texts else []
        last = max(index for indices in slots.values() for index in indices)
        for form in (form for form in texts if form not in slots):
            self._append(last, self._format_strings(f"msgstr[{form}] ", texts[form] or ""))

    def mark(self, drafts: list[Draft], encoding: str) -> None:
        """Mark the drafts' entry fuzzy, and put their notes in the place of those of an earlier run."""
        keyword = first = self._find_first_keyword(drafts[0].message.line)
        while first and re.match(r"\s*#(?!~)", self._lines[first - 1]):
            first -= 1
        if not drafts[0].message.fuzzy:
            self._add_fuzzy_flag(drafts[0].message.line, keyword)
        for index in range(first, keyword):
            if self._lines[index].startswith(_LABEL):
                self._edited[index] = []
        place = next(index for index in range(first, keyword + 1) if not re.match(r"#(\s|$)", self._lines[index]))
        for note in reversed(_list_notes(drafts)):
            # A backslash at its end would join the next line to the comment.
            text = note.encode(encoding, "replace").decode(encoding) + " " * note.endswith("\\")
            self._edited[place].insert(0, _LABEL + text + self._return)

    def set_fields(self, fields: dict[str, str]) -> None:
        """Set fields of the header, which is added if there is none."""
        if (indices := self._find_header()) is None:
            text = "".join(f"{name}: {value}\n" for name, value in fields.items())
            self._edited[0][:0] = [f'msgid ""{self._return}', *self._format_strings("msgstr ", text), self._return]
            return
        header = "\n".join(self._lines[index] for index in indices)
        for name, value in fields.items():
            header, found = re.subn(rf'(?:(?<=")|(?<=\\n)){name}:{_FIELD_END}', f"{name}: {value}", header, count=1)
            if not found:
                header = re.sub(r'(?<!\\n)(?<!")"(?=\s*\Z)', r'\\n"', header) + f'\n"{name}: {value}\\n"{self._return}'
        for index in indices:
            self._edited[index] = header.split("\n") if index == indices[0] else []

    def _find_header(self) -> list[int] | None:
        """The lines of the header's msgstr."""
        keywords = [(index, found[1]) for index, found in enumerate(map(KEYWORD.match, self._lines)) if found]
        for (_, before), (start, keyword), (end, _) in zip([(0, ""), *keywords], keywords, keywords[1:], strict=False):
            strings = "".join(self._lines[start:end]).partition("msgid")[2]
            if keyword == "msgid" and before != "msgctxt" and re.fullmatch(r'\s*(""\s*)+', strings):
                return self._find_slots(start + 1).get(None)
        return None

    def _find_slots(self, line: int) -> dict[int | None, list[int]]:
        """The lines of each msgstr of an entry."""
        slots: dict[int | None, list[int]] = {}
        current = list[int]()
        for index in range(self._find_first_keyword(line), len(self._lines)):
            keyword = KEYWORD.match(self._lines[index])
            if keyword and keyword[1] == "msgstr":
                current = slots[int(keyword[2]) if keyword[2] else None] = [index]
            elif keyword and slots:
                break
            elif self._lines[index].lstrip().startswith('"'):
                current.append(index)
        return slots

    def _find_first_keyword(self, line: int) -> int:
        return next(index for index in range(line - 1, len(self._lines)) if KEYWORD.match(self._lines[index]))

    def _add_fuzzy_flag(self, line: int, index: int) -> None:
        for flags in reversed(range(line - 1, index)):
            if self._lines[flags].lstrip().startswith("#,"):
                self._edited[flags] = [self._lines[flags].replace("#,", "#, fuzzy,", 1)]
                return
        while index and self._lines[index - 1].startswith("#|"):
            index -= 1
        self._edited[index].insert(0, f"#, fuzzy{self._return}")

    def _append(self, index: int, lines: list[str]) -> None:
        self._edited[index] = [line.removesuffix("\r") + self._return for line in self._edited[index]] + lines

    def _format_strings(self, keyword: str, text: str) -> list[str]:
        """Write text after a keyword as quoted PO strings, one for each of its lines."""
        parts = re.findall(r"[^\n]*\n|[^\n]+", text)
        escaped = (polib.escape(part).replace("\a", "\\a") for part in [""] * (len(parts) != 1) + parts)
        first, *rest = (f'"{part}"{self._return}' for part in escaped)
        return [keyword + first, *rest]


def _list_notes(drafts: list[Draft]) -> list[str]:
    """An entry's notes. Each names its plural form, unless all the forms have it."""
    shared = [note for note in drafts[0].notes if all(note in draft.notes for draft in drafts)]
    own = (f"form {each.message.form}: {note}" for each in drafts for note in each.notes if note not in shared)
    return [*shared, *own]
