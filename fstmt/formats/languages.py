"""Languages, as files and their users name them."""

import re
from functools import cache

WIDELY_USED = frozenset(
    "ar bg ca cs da de el en es fa fi fr he hi hu it ja ko nl pl pt ro ru sv th tr uk vi zh".split()  # noqa: SIM905
)
_NAMED_IN = ("ar", "zh", "ja", "ko", "ru", "pl", "nl", "pt", "it", "de", "fr", "es", "en")


def normal_tag(tag: str) -> str:
    return tag.strip().lower().replace("_", "-")


def covers(wanted: str, tag: str) -> bool:
    """Whether `tag` is the language that is wanted, or a variety of it: `en` covers `en-GB`."""
    return f"{normal_tag(tag)}-".startswith(f"{normal_tag(wanted)}-")


def language_coded(text: str) -> str | None:
    """The tag for a code such as `fr`, `fra` or `pt_BR`."""
    from babel import Locale
    from babel.core import get_global

    if not (found := re.fullmatch(r"([a-z]{2,3})((?:-(?:[a-z]{2}|\d{3}|han[st]|latn|cyrl))*)", normal_tag(text))):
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
