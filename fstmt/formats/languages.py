"""Languages, as files and their users name them."""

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
    language: str
    script: str  # named, or implied by the region
    region: str


def normal_tag(tag: str) -> str:
    """A tag or a POSIX locale, such as `sr_RS.UTF-8@latin`, in lower case with hyphens."""
    name, _, modifier = tag.strip().lower().replace("_", "-").partition("@")
    language, *rest = name.partition(".")[0].split("-")
    parts = [language, _MODIFIERS[modifier], *rest] if modifier in _MODIFIERS else [language, *rest, modifier]
    return "-".join(filter(None, parts))


@cache
def language_tag(text: str) -> str:
    """The tag for any code or name of a language, or "" if the text is neither."""
    tag = _LEGACY_TAGS.get(normal_tag(text), normal_tag(text))
    if not tag or tag.partition("-")[0] in _NO_LANGUAGE:
        return ""
    if re.fullmatch(r"[a-z]{2,3}(-[a-z0-9]{2,8})*", tag):
        return tag
    return language_named(text.strip()) or ""


def check_languages(languages: Sequence[str] | None) -> Languages:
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
    if not one or not other or normal_tag(one) == normal_tag(other):
        return True
    first, second = _variety(one), _variety(other)
    return first.language == second.language and len({first.script, second.script} - {""}) < 2


def same_direction(one: Languages, other: Languages) -> bool:
    return all(map(same_language, one, other))


def is_one_variety(tags: Collection[str]) -> bool:
    """Whether the tags differ in no script and no region: `de` and `de-DE` do not, `pt-PT` and `pt-BR` do."""
    if len(tags) < 2:
        return True
    return len(set(map(_usual_script, tags))) == 1 and len({_variety(tag).region for tag in tags} - {""}) < 2


def closest_tags(wanted: str, tags: Collection[str]) -> list[str]:
    """The tags that the wanted one covers, itself first; or else other varieties of it. One script is preferred."""
    found = [tag for tag in tags if tag and same_language(wanted, tag)]
    if len(found) > 1:
        found = [tag for tag in found if _usual_script(tag) == _usual_script(wanted)] or found
        found = [tag for tag in found if covers(language_tag(wanted), tag)] or found
    return sorted(found, key=lambda tag: normal_tag(tag) != normal_tag(wanted))


def common_tag(tags: Collection[str]) -> str:
    """One tag for varieties of a language: `de` for `de-DE` and `de-AT`, `zh-hant` for `zh-TW` and `zh-HK`."""
    known = sorted(set(tags) - {""})
    if len(known) < 2:
        return known[0] if known else ""
    language, script = _variety(known[0]).language, _usual_script(known[0])
    is_implied = script == _usual_script(language) and language != "zh"
    return language if is_implied or not script else f"{language}-{script}"


def refine_languages(asked: Languages, found: Languages) -> Languages:
    """The data's own tags, and those that were asked for where the data names none or a wider one."""

    def refine(wanted: str, tag: str) -> str:
        return language_tag(wanted) or tag if not tag or covers(tag, wanted) else tag

    return refine(asked[0], found[0]), refine(asked[1], found[1])


@cache
def _variety(text: str) -> _Variety:
    from babel.core import get_global

    language, *rest = (language_tag(text) or normal_tag(text)).split("-")
    language = get_global("language_aliases").get(language, language).partition("_")[0]
    language = "nb" if language == "no" else language
    region = next((part for part in rest if len(part) == 2 or part.isdecimal()), "")
    script = next((part for part in rest if len(part) == 4 and part.isalpha()), "")
    return _Variety(language, script or (region and _likely_script(language, region)), region)


def _usual_script(tag: str) -> str:
    return _variety(tag).script or _likely_script(_variety(tag).language, "")


def _likely_script(language: str, region: str) -> str:
    """By the likely subtags of the Unicode CLDR."""
    from babel.core import get_global

    likely = get_global("likely_subtags")
    full = likely.get(f"{language}_{region.upper()}") or likely.get(language)
    return full.split("_")[1].lower() if full else ""


def covers(wanted: str, tag: str) -> bool:
    """Whether `tag` is the language that is wanted, or a variety of it: `en` covers `en-GB`."""
    return f"{normal_tag(tag)}-".startswith(f"{normal_tag(wanted)}-")


def language_coded(text: str) -> str | None:
    """The tag for a code such as `fr`, `fra` or `pt_BR`."""
    from babel import Locale
    from babel.core import get_global

    found = re.fullmatch(r"([a-z]{2,3})((?:-(?:[a-z]{2}|\d{3}|han[st]|latn|cyrl))*)", normal_tag(text))
    if not found or "." in text:
        return None
    code = get_global("language_aliases").get(found[1], "") if len(found[1]) == 3 else found[1]
    return code + found[2] if len(code) == 2 and code in Locale("en").languages else None


def language_named(text: str) -> str | None:
    """The tag for a name such as `French`, `français` or `Französisch`."""
    return _names().get(text.casefold())


@cache
def _names() -> dict[str, str]:
    from babel import Locale

    tables = (Locale(locale).languages for locale in _NAMED_IN)
    return {name.casefold(): normal_tag(tag) for table in tables for tag, name in table.items() if tag[2:3] in "_"}
