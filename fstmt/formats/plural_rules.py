"""Gettext's plural rules: which of an entry's forms each count selects."""

import gettext
import re
from typing import NamedTuple

_MILLION = 1_000_000
_COUNTS = (*range(1, 200), _MILLION, 0)  # between them, they select every form of every language
_MANY = 5  # a count that takes a language's ordinary plural, not a dual
_MOST_FORMS = 10
_EXPRESSION = re.compile(r"\bplural\s*=\s*(?!\s|EXPRESSION)([^;]+)")
_FORMS = re.compile(r"nplurals\s*=\s*([0-9]{1,9})")


class PluralRule(NamedTuple):
    """The value of a Plural-Forms header, and what follows from it."""

    text: str
    forms: int
    form_of: dict[int, int]  # for each of `_COUNTS`

    @staticmethod
    def parse(text: str) -> "PluralRule | None":
        """None for a blank text or a template's. Raises ValueError if the rule is not valid."""
        if not (expression := _EXPRESSION.search(text)):
            return None
        try:
            form_of = dict(zip(_COUNTS, map(gettext.c2py(expression[1].strip()), _COUNTS), strict=True))
        except ZeroDivisionError as error:
            raise ValueError(text) from error
        forms = int(found[1]) if (found := _FORMS.search(text)) else max(form_of.values()) + 1
        if not 0 < forms <= _MOST_FORMS:
            raise ValueError(text)
        return PluralRule(text, forms, form_of)

    @staticmethod
    def of_language(tag: str) -> "PluralRule | None":
        """None if Babel does not know the language."""
        from babel.core import UnknownLocaleError
        from babel.messages.plurals import get_plural

        for name in (format_locale(tag).partition("@")[0], tag.partition("-")[0]) if tag else ():
            try:
                return PluralRule.parse(str(get_plural(name)))
            except (UnknownLocaleError, ValueError):
                continue
        return None

    def find_count(self, form: int) -> int:
        """The least count above 0 that selects a form, or else 0."""
        return next((count for count in _COUNTS if self.form_of[count] == form), 0)

    @property
    def singular(self) -> int:
        return self.form_of[1]

    @property
    def ordinary_plural(self) -> int:
        return self.form_of[_MANY]

    @property
    def has_several_plurals(self) -> bool:
        """Whether the choice of msgid or msgid_plural leaves the form open, for everyday counts."""
        return len({form for count, form in self.form_of.items() if count < _MILLION}) > 2

    @property
    def is_singular_for_one_only(self) -> bool:
        """False if a count such as 21 takes the form of 1."""
        return not any(form == self.singular and count > 1 for count, form in self.form_of.items())


ENGLISH_RULE = PluralRule("nplurals=2; plural=(n != 1);", 2, {count: int(count != 1) for count in _COUNTS})


def format_locale(tag: str) -> str:
    """A language tag as gettext writes it: `pt_BR` for `pt-br`, and `sr@latin` for `sr-latn`."""
    language, *parts = tag.split("-")
    regions = [part.upper() for part in parts if len(part) == 2 or part.isdigit()]
    scripts = [part.title() for part in parts if part in ("hans", "hant") and not regions]
    return "_".join([language, *scripts, *regions[:1]]) + "@latin" * ("latn" in parts)
