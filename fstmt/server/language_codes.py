"""Languages as LibreTranslate's clients know them."""

from babel import Locale

from fstmt.formats.languages import normalise_tag
from fstmt.server.answers import NamedLanguage

UNNAMED = "und"  # BCP 47's tag for a language that is not known
_CODES = {"": UNNAMED, "zh": "zh-Hans", "zh-cn": "zh-Hans", "zh-tw": "zh-Hant"}
_OLDER_CODES = {"pb": "pt-br", "zt": "zh-hant"}  # Argos Translate's, which LibreTranslate still takes


def write_code(tag: str) -> str:
    """A model's tag as it is listed: `pt-BR` for `pt_br`."""
    language, *rest = (tag := normalise_tag(tag)).split("-")
    return _CODES.get(tag) or "-".join([language, *(part.title() if len(part) == 4 else part.upper() for part in rest)])


def read_code(code: str) -> str:
    """The tag that a client means."""
    return _OLDER_CODES.get(tag := normalise_tag(code), tag)


def name_language(code: str) -> NamedLanguage:
    english, (language, *rest) = Locale("en"), code.split("-")
    details = ", ".join(english.territories.get(part) or english.scripts.get(part) or part for part in rest)
    return {"code": code, "name": english.languages.get(language, language) + f" ({details})" * bool(rest)}
