"""Hiding the syntax of template languages from a parser, without moving any offset."""

import re

VALUE, STATEMENT = "\ufdd0", "\ufdd1"  # Unicode keeps these two for a program's own use


def _between(opening: str, closing: str) -> str:
    """An unclosed mark is given up at the next one, or at the end of a script, which has braces of its own."""
    return rf"{opening} (?: (?! {opening} | {closing} | </script | </style ) . )*+ {closing}"


_STATEMENTS = [
    _between(r"\{%", r"%\}"),
    _between(r"\{\#", r"\#\}"),
    _between(
        r"\{\{ (?= [-~\s]*+ (?: [\#/^!<>%] | (?: if | else | end | range | with | define | block ) \b ) )", r"\}\}"
    ),
    _between(r"<% (?!=)", "%>"),
    _between(r"<\?php (?! \s++ echo \b )", r"\?>"),
]
_VALUES = [
    _between(r"\{\{ \{?+", r"\}\} \}?+"),
    _between(r"\$\{", r"\}"),
    _between("<%=", "%>"),
    _between(r"<\? (?: = | php )", r"\?>"),
]
_TEMPLATE = re.compile(rf"(?P<statement> {'|'.join(_STATEMENTS)} ) | {'|'.join(_VALUES)}", re.VERBOSE | re.DOTALL)


def mask_templates(text: str) -> str:
    """The text with each character of `{{ a }}` as VALUE, and each of `{% if a < b %}` as STATEMENT."""
    return _TEMPLATE.sub(lambda found: (STATEMENT if found["statement"] else VALUE) * len(found[0]), text)
