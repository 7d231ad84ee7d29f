"""Gettext catalogues. polib parses them, and their lines are kept for `po_drafts` to edit."""

import logging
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
from fstmt.formats.plural_rules import ENGLISH_RULE, PluralRule, format_locale
from fstmt.text.counters import Count, find_count, make_countable
from fstmt.text.messages import NOT_PLURAL

_DECLARATION = rb"Content-Type:[^\n]*charset=(?!CHARSET)([\w.-]+)"
_STRING = re.compile(r'"((?:[^"\\]++|\\.)*+)"')
_LINE = re.compile(rf"\s*+(?:#.*|(?:msg(?:ctxt|id_plural|id|str\[[0-9]\]|str)\s*+)?(?:{_STRING.pattern}\s*+)*+)")
KEYWORD = re.compile(r"\s*(msg\w+)(?:\[([0-9])\])?")
_FOLLOWERS = {"msgctxt": ["msgid"], "msgid": ["msgstr", "msgid_plural"], "msgid_plural": ["msgstr"]}
# polib would end lines at these, so lone surrogates, which no decoded text holds, stand in for them.
_BREAKS = "\r\v\f\x1c\x1d\x1e\x85\u2028\u2029"
_STAND_INS = "".join(chr(0xD800 + index) for index in range(len(_BREAKS)))
_HIDE, _SHOW = str.maketrans(_BREAKS, _STAND_INS), str.maketrans(_STAND_INS, _BREAKS)
_ESCAPE = re.compile(r"\\(?:([0-3]?[0-7]{1,2})|x([0-9a-fA-F]{1,2})|(.))")
_RARE_ESCAPES = {"a": "\a", "'": "'", "?": "?"}
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")
# Programs show the translations of these as the names of their translators, or read them as settings.
_NOT_TEXT = re.compile(r"translator[-_]credits|Your (?:names|emails)|default:(?:LTR|mm)|calendar:(?:MY|week_start:0)")
_QT_FORMATS = {"qt-format", "qt-plural-format", "kde-format", "kde-kuit-format"}
log = logging.getLogger(__name__)


class Message(NamedTuple):
    """One msgstr: an entry has several if it has plural forms."""

    line: int  # where the entry's flags, or else its strings, begin
    form: int | None
    source: str
    target: str
    fuzzy: bool
    typical: bool  # False for plural forms other than those for 1 and for 5
    formats: frozenset[str] = frozenset()  # the entry's flags, such as c-format
    context: str = ""
    number: int = NOT_PLURAL  # the least count above 0 that selects its plural form, or else 0
    counter: Count | None = None  # the placeholder that a model should read as that number
    singular: str = ""  # the msgid, for a form that serves 1 too but has the msgid_plural as its source

    @property
    def is_text(self) -> bool:
        """False for an entry that only a person can fill in, such as `translator-credits`."""
        return not _NOT_TEXT.fullmatch(self.source)


class _BaseCatalogue:
    """The languages and messages of a PO or MO file."""

    def __init__(self, path: FilePath, entries: polib.POFile | polib.MOFile) -> None:
        self.path, self.entries = path, entries
        source, target = (parse_language(entries.metadata.get(key, "")) for key in ("X-Source-Language", "Language"))
        self.languages: Languages = source, target
        try:
            self.rule = PluralRule.parse(entries.metadata.get("Plural-Forms", ""))
        except ValueError:
            raise InputError(self.path, None, "the header's Plural-Forms is no valid rule") from None

    def messages(self) -> Iterator[Message]:
        """Yield each msgstr with its source: the msgid or the msgid_plural. Obsolete entries are left out."""
        for entry in self.entries:
            if entry.obsolete or not entry.msgid:
                continue
            singular, plural = self._decode(entry, entry.msgid), self._decode(entry, entry.msgid_plural)
            fuzzy = isinstance(entry, polib.POEntry) and entry.fuzzy
            formats = frozenset(flag for flag in getattr(entry, "flags", ()) if flag.endswith("-format"))
            line, context = _get_line_number(entry), self._decode(entry, entry.msgctxt or "")
            for form, target in self._list_forms(entry).items():
                message = Message(line, form, singular, self._decode(entry, target), fuzzy, True, formats, context)
                yield message if form is None else self._describe_form(message, form, plural or singular)

    def _describe_form(self, message: Message, form: int, plural: str) -> Message:
        """The message with the source and the count that suit its plural form."""
        rule, singular = self.rule or ENGLISH_RULE, message.source
        source, other = plural, singular
        if form == rule.singular and rule.is_singular_for_one_only:
            source, other = singular, plural
        # Where 21 takes the form of 1, that form needs the number, which "One file" lacks.
        elif form == rule.singular != rule.ordinary_plural and (
            one := make_countable(singular, plural, message.formats)
        ):
            source, other = one, plural
        number, typical = rule.find_count(form), form in (rule.singular, rule.ordinary_plural)
        counter = find_count(source, other, message.formats, number) if rule.has_several_plurals else None
        also = singular if form == rule.singular == rule.ordinary_plural and source != singular else ""
        return message._replace(source=source, typical=typical, number=number, counter=counter, singular=also)

    def _list_forms(self, entry: polib.POEntry) -> dict[int | None, str]:
        return entry.msgstr_plural or {None: entry.msgstr}

    def _decode(self, entry: polib.POEntry, text: str) -> str:
        return text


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
        self.new_fields: dict[str, str] = {}  # for its header
        super().__init__(path, self._parse())

    @property
    def accelerator_marks(self) -> str | None:
        """The characters that mark accelerators, if the header or the flags of Qt and KDE say."""
        metadata = self.entries.metadata
        if (declared := metadata.get("X-Accelerator-Marker")) is not None:
            return "".join(mark for mark in declared if mark in "_&~")
        is_qt = "X-Qt-Contexts" in metadata or any(_QT_FORMATS.intersection(entry.flags) for entry in self.entries)
        return "&" if is_qt else None

    def adopt_language(self, language: str) -> None:
        """Give a template a language and its plural rule, and likewise a file that needs a rule and has none."""
        plurals = [entry.msgstr_plural for entry in self.entries if entry.msgid_plural and not entry.obsolete]
        started = [forms for forms in plurals if any(forms.values())]
        is_template = not (self.languages[1] or started)
        has_field = "Plural-Forms" in self.entries.metadata
        if language and not self.languages[1] and not any(each.target for each in self.messages()):
            self.new_fields["Language"] = format_locale(language)
        if (self.rule and not (is_template and plurals)) or not (plurals or has_field):
            return
        rule = PluralRule.of_language(self.languages[1] or language)
        if rule is None and has_field and not self.rule:
            log.warning("%s gets English plural forms, as the model's target language is not known", self.path)
            rule, language = ENGLISH_RULE, ""
        if rule and all(max(forms) < rule.forms for forms in started):
            self.rule, self.new_fields["Plural-Forms"] = rule, rule.text
            if language and not self.languages[1]:
                self.new_fields["Language"] = format_locale(language)

    def _list_forms(self, entry: polib.POEntry) -> dict[int | None, str]:
        """An entry has the forms that the rule gives it, apart from any others that hold text."""
        forms = super()._list_forms(entry)
        if self.rule and entry.msgid_plural and None not in forms:
            return dict.fromkeys(range(self.rule.forms), "") | {form: text for form, text in forms.items() if text}
        return forms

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
        keywords = [(number, found[1]) for number, line in enumerate(self.lines, 1) if (found := KEYWORD.match(line))]
        for (number, keyword), (_, following) in pairwise([*keywords, (0, "")]):
            if following not in _FOLLOWERS.get(keyword, [following]):
                raise InputError(self.path, number, f"no {_FOLLOWERS[keyword][0]} follows this {keyword}")
        # polib is stricter about comments than gettext is, and only flags and obsolete entries matter here.
        stripped = (_ESCAPE.sub(_expand_escape, re.sub(r"^#,", "#, ", line.strip())) for line in self.lines)
        kept = map(_join_strings, stripped)
        text = "\n".join("" if re.match(r"#(?!,|~ +[m\"])", line) else line.translate(_HIDE) for line in kept)
        try:
            return polib.pofile(text + "\n", encoding="utf-8")
        except OSError as error:
            place = re.search(r"line (\d+)", str(error))
            raise InputError(
                self.path, int(place[1]) if place else None, "this is out of place in a PO entry"
            ) from None


def _join_strings(line: str) -> str:
    """polib wants one string on a line, and one after each keyword."""
    if not line or line[0] == "#":
        return line
    keyword = line.partition('"')[0].strip()
    return f'{keyword} "{"".join(_STRING.findall(line))}"'.lstrip()


def _get_line_number(entry: polib.POEntry | polib.MOEntry) -> int:
    return getattr(entry, "linenum", None) or 1


def _expand_escape(found: re.Match[str]) -> str:
    """Expand a C escape that polib lacks. A non-ASCII byte becomes a surrogate, which `_decode` decodes later."""
    octal, hexadecimal, letter = found.groups()
    if letter:
        return _RARE_ESCAPES.get(letter, found[0])
    byte = int(octal, 8) if octal else int(hexadecimal, 16)
    return polib.escape(bytes([byte]).decode("ascii", "surrogateescape"))
