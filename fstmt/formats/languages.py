"""Parsing and comparing language tags and names, with the Unicode CLDR data in Babel."""

import re
from collections.abc import Collection, Sequence
from functools import cache
from typing import NamedTuple

from fstmt.core.errors import FstmtError

Languages = tuple[str, str]  # the tags of a source and a target; "" is a language that is not known
UNKNOWN: Languages = ("", "")

WIDELY_USED = frozenset(
    "ar bg ca cs da de el en es fa fi fr he hi hu it ja ko nl pl pt ro ru sv th tr uk vi zh".split()  # noqa: SIM905
)
_NAMED_IN = ("ar", "zh", "ja", "ko", "ru", "pl", "nl", "pt", "it", "de", "fr", "es", "en")
_MODIFIERS = {"latin": "latn", "cyrillic": "cyrl", "devanagari": "deva"}  # gettext writes sr@latin
_LEGACY_TAGS = {"zh-chs": "zh-hans", "zh-cht": "zh-hant"}
_NO_LANGUAGE = ("und", "mul", "zxx", "ll", "xx")  # the last two are left in templates


class _Variety(NamedTuple):
    """The parts of a tag that matter when tags are compared. A missing part is blank."""

    language: str
    script: str  # named, or implied by the region
    region: str


def normalise_tag(tag: str) -> str:
    """Write a tag or a POSIX locale, such as `sr_RS.UTF-8@latin`, in lower case with hyphens."""
    name, _, modifier = tag.strip().lower().replace("_", "-").partition("@")
    language, *rest = name.partition(".")[0].split("-")
    parts = [language, _MODIFIERS[modifier], *rest] if modifier in _MODIFIERS else [language, *rest, modifier]
    return "-".join(filter(None, parts))


@cache
def parse_language(text: str) -> str:
    """Find the tag for a language's code or name; blank if the text is neither."""
    tag = _LEGACY_TAGS.get(normalise_tag(text), normalise_tag(text))
    if not tag or tag.partition("-")[0] in _NO_LANGUAGE:
        return ""
    if re.fullmatch(r"[a-z]{2,3}(-[a-z0-9]{2,8})*", tag):
        return tag
    return look_up_language_name(text.strip()) or ""


def check_languages(languages: Sequence[str] | None) -> Languages:
    """Check that a caller gave two strings, or None for unknown languages."""
    if languages is None:
        return UNKNOWN
    if isinstance(languages, str) or len(languages) != 2 or not all(isinstance(each, str) for each in languages):
        raise FstmtError(f"languages are a source and a target, such as ('en', 'de'), not {languages!r}")
    return languages[0], languages[1]


def describe_direction(languages: Languages) -> str:
    return " to ".join(tag or "an unnamed language" for tag in languages)


def same_language(one: str, other: str) -> bool:
    """Whether text in one can serve for the other: `de-AT` for `de`, but not `zh-TW` for `zh-CN`.

    A language that is not known may be any.
    """
    if not one or not other or normalise_tag(one) == normalise_tag(other):
        return True
    first, second = _parse_variety(one), _parse_variety(other)
    return first.language == second.language and len({first.script, second.script} - {""}) < 2


def same_direction(one: Languages, other: Languages) -> bool:
    return all(map(same_language, one, other))


def is_one_variety(tags: Collection[str]) -> bool:
    """Whether the tags differ in no script and no region: `de` and `de-DE` do not, `pt-PT` and `pt-BR` do."""
    if len(tags) < 2:
        return True
    return len(set(map(_find_usual_script, tags))) == 1 and len({_parse_variety(tag).region for tag in tags} - {""}) < 2


def find_closest_tags(wanted: str, tags: Collection[str]) -> list[str]:
    """Find the tags that best match `wanted`, with an exact match first.

    Of the tags for the same language, those in its script are preferred, and then those that it covers.
    """
    found = [tag for tag in tags if tag and same_language(wanted, tag)]
    if len(found) > 1:
        found = [tag for tag in found if _find_usual_script(tag) == _find_usual_script(wanted)] or found
        found = [tag for tag in found if covers(parse_language(wanted), tag)] or found
    return sorted(found, key=lambda tag: normalise_tag(tag) != normalise_tag(wanted))


def find_common_tag(tags: Collection[str]) -> str:
    """Find one tag for varieties of a language: `de` for `de-DE` and `de-AT`, `zh-hant` for `zh-TW` and `zh-HK`."""
    known = sorted(set(tags) - {""})
    if len(known) < 2:
        return known[0] if known else ""
    language, script = _parse_variety(known[0]).language, _find_usual_script(known[0])
    is_implied = script == _find_usual_script(language) and language != "zh"
    return language if is_implied or not script else f"{language}-{script}"


def refine_languages(asked: Languages, found: Languages) -> Languages:
    """Combine two pairs of tags. The data's tag is kept, unless it is missing or the one asked for is narrower."""

    def refine(wanted: str, tag: str) -> str:
        return parse_language(wanted) or tag if not tag or covers(tag, wanted) else tag

    return refine(asked[0], found[0]), refine(asked[1], found[1])


@cache
def _parse_variety(text: str) -> _Variety:
    from babel.core import get_global

    language, *rest = (parse_language(text) or normalise_tag(text)).split("-")
    language = get_global("language_aliases").get(language, language).partition("_")[0]
    language = "nb" if language == "no" else language
    region = next((part for part in rest if len(part) == 2 or part.isdecimal()), "")
    script = next((part for part in rest if len(part) == 4 and part.isalpha()), "")
    return _Variety(language, script or (region and _find_likely_script(language, region)), region)


def _find_usual_script(tag: str) -> str:
    return _parse_variety(tag).script or _find_likely_script(_parse_variety(tag).language, "")


def _find_likely_script(language: str, region: str) -> str:
    """Look up the script in the likely subtags of the CLDR."""
    from babel.core import get_global

    likely = get_global("likely_subtags")
    full = likely.get(f"{language}_{region.upper()}") or likely.get(language)
    return full.split("_")[1].lower() if full else ""


def covers(wanted: str, tag: str) -> bool:
    """Whether `tag` is the language that is wanted, or a variety of it: `en` covers `en-GB`."""
    return f"{normalise_tag(tag)}-".startswith(f"{normalise_tag(wanted)}-")


def parse_language_code(text: str) -> str | None:
    """Find the tag for a code such as `fr`, `fra` or `pt_BR`, if the language has a two-letter code."""
    from babel import Locale
    from babel.core import get_global

    found = re.fullmatch(r"([a-z]{2,3})((?:-(?:[a-z]{2}|\d{3}|han[st]|latn|cyrl))*)", normalise_tag(text))
    if not found or "." in text:
        return None
    code = get_global("language_aliases").get(found[1], "") if len(found[1]) == 3 else found[1]
    return code + found[2] if len(code) == 2 and code in Locale("en").languages else None


def look_up_language_name(text: str) -> str | None:
    """The tag for a name such as `French`, `français` or `Französisch`."""
    return _index_names().get(text.casefold())


@cache
def _index_names() -> dict[str, str]:
    from babel import Locale

    tables = (Locale(locale).languages for locale in _NAMED_IN)
    return {name.casefold(): normalise_tag(tag) for table in tables for tag, name in table.items() if tag[2:3] in "_"}
