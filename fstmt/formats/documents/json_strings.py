"""JSON files of a program's strings: flat or nested, as i18next has them, Chrome's `messages.json`, and ARB."""

import json
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from fstmt.core.errors import InputError
from fstmt.core.lines import FilePath
from fstmt.formats.documents.units import LanguageMark, ParsedDocument, Unit, get_text, read_text
from fstmt.text.placeholders import Code, Kind, Piece, split_placeholders

_STRING = r'"(?:[^"\\\n]++|\\.)*+"?'
_COMMENT = re.compile(rf"({_STRING})|\A\ufeff|//.*|/\*(?s:.*?)(?:\*/|\Z)")
_LAST_COMMA = re.compile(rf"({_STRING})|,(?=\s*+[\]}}])")
_TOKEN = re.compile(rf"(?P<string>{_STRING})(?P<key>\s*+:)?|[\[\]{{}}]")
_IS_METADATA = re.compile(r"@|\$(?:schema|id|ref|comment)\Z|//|_+(?:comment|meta)|_.+\.comment\Z|smartling\Z").match
_LANGUAGE_KEYS = ("@@locale", "locale", "language", "lang")
_IS_LANGUAGE = re.compile(r"[a-z]{2,3}(?:[-_]\w{2,4})*").fullmatch
# In these formats each entry is an object, with its text under one key: Chrome's, FormatJS's and Transifex's.
_TEXT_KEYS = ("message", "defaultMessage", "string")
_NOTE_KEYS = {"description", "placeholders", "example", "id", "context", "developer_comment", "character_limit"}
_CHROME_PLACEHOLDER = re.compile(r"(\$[A-Za-z_@][\w@]*\$|\$[1-9$])")
# These mark the commonest JSON files that hold settings: npm's, TypeScript's, an extension's and an API's.
_SETTINGS_KEYS = (
    {"name", "version", "scripts"},
    {"devDependencies"},
    {"compilerOptions"},
    {"manifest_version"},
    {"openapi", "paths"},
)
_SURROGATE = re.compile("[\ud800-\udfff]")
_SPEECH_ADVICE = "for a recogniser's output, give --format json"


def read_json_strings(path: FilePath, encoding: str) -> ParsedDocument:
    text, encoding = read_text(path, encoding)
    view = _blank_out(_LAST_COMMA, _blank_out(_COMMENT, text))  # Chrome and VS Code allow both
    entries = _parse(path, view)
    text_key = _find_text_key(path, entries)
    write = partial(_write, not encoding.lower().startswith("utf") or (text.isascii() and "\\u" in text))
    strings = list(_list_strings(view))
    units = [
        Unit(
            start,
            end,
            _split_message(value, entries[keys[0]]) if text_key == "message" else [value],
            write,
            *_read_keys(keys),
        )
        for keys, value, start, end in strings
        if _is_text(keys, value, text_key)
    ]
    marks = [
        LanguageMark(start + 1, end - 1, "_" if keys == ["@@locale"] or "_" in value else "-")
        for keys, value, start, end in strings
        if _names_language(keys, value)
    ]
    return ParsedDocument.of_text(path, text, encoding, units, has_labels=True, language_marks=marks)


def _blank_out(pattern: re.Pattern[str], text: str) -> str:
    """The text with spaces for the pattern's matches. Its group is a string, which stays."""
    return pattern.sub(lambda found: found[1] or re.sub(".", " ", found[0]), text)


def _parse(path: FilePath, view: str) -> dict[str, Any]:
    """The top-level entries, without metadata. Raises InputError unless it is a file of strings."""
    try:
        root = json.loads(view, parse_int=float)
    except json.JSONDecodeError as error:
        raise InputError(path, error.lineno, f"this is not valid JSON ({error.msg}); {_SPEECH_ADVICE}") from None
    except RecursionError:
        raise InputError(path, None, "its values are nested too deeply") from None
    if isinstance(root, list) and all(isinstance(item, str) for item in root):
        return {}
    if not isinstance(root, dict) or any(keys <= root.keys() for keys in _SETTINGS_KEYS):
        raise InputError(path, None, f"this JSON holds data or settings, and not a program's strings; {_SPEECH_ADVICE}")
    return {key: value for key, value in root.items() if not _IS_METADATA(key)}


def _find_text_key(path: FilePath, entries: dict[str, Any]) -> str | None:
    """The key that holds the text of every entry, if the rest of each entry is notes."""
    is_named = Path(path).name.lower().startswith("messages.json")
    for key in _TEXT_KEYS if entries else ():
        if all(isinstance(entry, dict) and isinstance(entry.get(key), str) for entry in entries.values()) and (
            is_named or all(entry.keys() - {key} <= _NOTE_KEYS for entry in entries.values())
        ):
            return key
    return None


def _list_strings(view: str) -> Iterator[tuple[list[str], str, int, int]]:
    """Each string value of valid JSON, with the keys that lead to it and its offsets."""
    keys = list[str | None]()  # None in an array
    for found in _TOKEN.finditer(view):
        if found["key"]:
            keys[-1] = json.loads(found["string"])
        elif found["string"]:
            yield [key for key in keys if key is not None], json.loads(found[0]), *found.span()
        elif found[0] in "[{":
            keys.append(None)
        else:
            keys.pop()


def _is_text(keys: list[str], value: str, text_key: str | None) -> bool:
    if any(map(_IS_METADATA, keys)) or _SURROGATE.search(value):
        return False
    if text_key:
        return keys[1:] == [text_key]
    return not _names_language(keys, value)


def _names_language(keys: list[str], value: str) -> bool:
    return len(keys) == 1 and keys[0] in _LANGUAGE_KEYS and bool(_IS_LANGUAGE(value))


def _read_keys(keys: list[str]) -> tuple[str, str]:
    """A string's whole key, and the plural category that i18next reads from its end."""
    key = ".".join(keys)
    return key, found[1] if (found := re.search(r"_(zero|one|two|few|many|other)\Z", key)) else ""


def _split_message(text: str, entry: dict[str, Any]) -> list[Piece]:
    """Split a message of Chrome's at its placeholders. One that stands for a tag moves as that tag would."""
    declared, tags = entry.get("placeholders"), dict[str, Code]()
    for name, placeholder in declared.items() if isinstance(declared, dict) else ():
        for key in ("example", "content") if isinstance(placeholder, dict) else ():
            match list(split_placeholders(str(placeholder.get(key)))):
                case [Code(kind=Kind.OPENING | Kind.CLOSING) as tag]:
                    tags[f"${name.lower()}$"] = tag
    parts = enumerate(_CHROME_PLACEHOLDER.split(text))
    return [tags.get(part.lower(), Code(part))._replace(text=part) if index % 2 else part for index, part in parts]


def _write(as_ascii: bool, pieces: list[Piece]) -> list[str]:
    return [json.dumps("".join(map(get_text, pieces)), ensure_ascii=as_ascii)]
