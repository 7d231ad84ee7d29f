"""Parsing and comparing language tags and names, with the Unicode CLDR data in Babel."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from functools import cache, lru_cache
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


@lru_cache(4096)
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


def is_reverse_direction(one: Languages, other: Languages) -> bool:
    """Whether one direction is the other reversed. At least one language must be named in both to show it."""
    return same_direction(one, other[::-1]) and any(map(all, zip(one, other[::-1], strict=True)))


def is_one_variety(tags: Collection[str]) -> bool:
    """Whether the tags differ in no script and no region: `de` and `de-DE` do not, `pt` and `pt-BR` do."""
    if len(tags) < 2:
        return True
    return len(set(map(_find_usual_script, tags))) == 1 and len(set(map(_find_outlying_region, tags))) == 1


def find_closest_tags(wanted: str, tags: Collection[str]) -> list[str]:
    """Find the tags that best match `wanted`, with an exact match first.

    Of the tags for the same language, those in its script are preferred, and then those that it covers.
    """
    found = [tag for tag in tags if tag and same_language(wanted, tag)]
    if len(found) > 1:
        found = [tag for tag in found if _find_usual_script(tag) == _find_usual_script(wanted)] or found
        found = [tag for tag in found if covers(parse_language(wanted), tag)] or found
    return sorted(found, key=lambda tag: normalise_tag(tag) != normalise_tag(wanted))


def find_closest_variety(wanted: str, tags: Collection[str]) -> list[str]:
    """The tags of the wanted region, or else of the language's home region, or else any of `find_closest_tags`."""
    found = [tag for tag in tags if tag and wanted and same_language(wanted, tag)]
    if len(found) > 1:
        of_script = [tag for tag in found if _find_usual_script(tag) == _find_usual_script(wanted)]
        for region in (_find_outlying_region(wanted), ""):
            if of_region := [tag for tag in of_script if _find_outlying_region(tag) == region]:
                return of_region
    return find_closest_tags(wanted, tags)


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


@lru_cache(4096)
def _parse_variety(text: str) -> _Variety:
    from babel.core import get_global

    language, *rest = (parse_language(text) or normalise_tag(text)).split("-")
    language = get_global("language_aliases").get(language, language).partition("_")[0]
    language = "nb" if language == "no" else language
    region = next((part for part in rest if len(part) == 2 or part.isdecimal()), "")
    script = next((part for part in rest if len(part) == 4 and part.isalpha()), "")
    return _Variety(language, script or (region and _find_likely_script(language, region)), region)


def _find_outlying_region(tag: str) -> str:
    """The tag's region, or "" for the one that the bare language stands for: Portugal for `pt`, Sweden for `sv`."""
    from babel.core import get_global
    from babel.localedata import exists

    variety = _parse_variety(tag)
    namesake = f"{variety.language}_{variety.language.upper()}"
    home = namesake if exists(namesake) else get_global("likely_subtags").get(variety.language, "")
    return "" if variety.region.upper() == home.rpartition("_")[2] else variety.region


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
    """Find the tag for a name such as `French`, `Französisch` or `Portuguese (Brazil)`, in a few major languages."""
    name, qualifier = split_qualifier(text)
    tag = _index_common_names().get(_fold(name))
    if not tag or not qualifier:
        return tag
    subtag = _index_qualifiers().get(_fold(qualifier))
    return subtag and f"{tag}-{subtag}"


def look_up_native_names(names: Sequence[str]) -> list[str | None]:
    """Find the tag for each name, in its own language (`Türkçe`), in that of another of the names, or in English.

    This loads every locale, so it is far slower than `look_up_language_name`.
    """
    keys = [_fold(split_qualifier(name)[0]) for name in names]
    own = _index_own_names()
    tables = [own, *(_index_names_in(own[key]) for key in keys if key in own), _index_names_in("en")]
    return [next((table[key] for table in tables if key in table), None) for key in keys]


def is_name_of(text: str, language: str, locale: str) -> bool:
    """Whether the text is the name of `language` in the language `locale`."""
    tag = _index_names_in(_parse_variety(locale).language).get(_fold(text), "") if language and locale else ""
    return bool(tag) and same_language(tag, language)


def split_qualifier(text: str) -> tuple[str, str]:
    """Split `English (UK)` into `English` and `UK`. The second part is blank if there are no brackets."""
    found = re.fullmatch(r"([^(]+)\(([^()]+)\)", text)
    return (found[1].strip(), found[2].strip()) if found else (text, "")


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


@cache
def _index_names_in(locale: str) -> dict[str, str]:
    """Map the names of languages in one locale to their tags. A locale that the CLDR lacks has none."""
    from babel import Locale, localedata

    names = Locale(locale).languages if localedata.exists(locale) else {}
    return {_fold(name): normalise_tag(tag) for tag, name in names.items()}


@cache
def _index_common_names() -> dict[str, str]:
    """Languages without a two-letter code are left out, as many of their names are also common words."""
    return {name: tag for locale in _NAMED_IN for name, tag in _index_names_in(locale).items() if tag[2:3] in "-"}


@cache
def _index_own_names() -> dict[str, str]:
    """Map the name that each language with a two-letter code has for itself to that code."""
    from babel import Locale, localedata

    codes = (code for code in map(str, Locale("en").languages) if len(code) == 2 and localedata.exists(code))
    return {_fold(name): code for code in codes if (name := Locale(code).languages.get(code))}


@cache
def _index_qualifiers() -> dict[str, str]:
    """Map the names of regions and scripts, and the codes of regions, to their subtags."""
    from babel import Locale

    tables = [table for locale in map(Locale, _NAMED_IN) for table in (locale.territories, locale.scripts)]
    names = {_fold(name): subtag.lower() for table in tables for subtag, name in table.items()}
    return names | {code.lower(): code.lower() for code in map(str, Locale("en").territories)} | {"uk": "gb"}
