"""The parts of a message that are not language, and that a translation must keep as they are."""

from collections.abc import Iterator
from typing import NamedTuple

import regex

_BRACES = r"\{ (?: [^{}]++ | \{ (?: [^{}]++ | \{ [^{}]*+ \} )*+ \} )*+ \}"
_FORMAT = r"[-+\#0']*+ (?: \d++ | \* )? (?: \. (?: \d++ | \* ) )? (?: hh? | ll? | [Lzjt] )? [A-Za-z@]"
# Two spaces are often a slip or the end of a sentence, so they separate columns only after an option such as `-q,`.
_COLUMN_GAP = r"\ {3,}+ | (?=\ \ ) (?<= (?<!\S) --? \w \S{0,60} ) \ \ "
_PLACEHOLDER = regex.compile(
    rf"""
    (?P<ordered> %% | (?<!\d) % {_FORMAT} | (?<=\d) %[sd](?![a-z]) | \{{ (?: [:!] [^{{}}]*+ )? \}} )
  | (?P<named>
        % (?: \( [^()\s]++ \) | \d++\$ ) {_FORMAT} | %L?\d++ | [%$\#]? {_BRACES} | \$ (?: \w++ | \( \w++ \) )
      | (?<![\w:]) (?: : [\w.+-]++ ){{1,3}} : ` [^`]++ ` | `` [^`]++ `` | ` [^`]++ ` _{{0,2}}
      | (?<!\w) \| [\w-]++ \| | \[ [\#\d] [\w-]*+ \]_ | &\#?\w++;
      | \b (?: https? | ftp ) :// [^\s<>"]+ (?<! [.,;:!?)'] ) | (?<![\w-]) --[a-z][\w-]*+
      | (?<![^\s(\[|/'"`‘“]) -[A-Za-z] (?![\w-]) | \b [A-Za-z_][A-Za-z\d_]*+ \(\) )
  | (?P<boundary>
        (?<![^\S\n\r\t]) [^\S\n\r\t]*+ [\n\r\t] \s*+ | </? (?: br | p | li | div | h\d ) \b [^<>]*+ > | {_COLUMN_GAP} )
  | (?P<tag> </? [A-Za-z\d] [^<>]*+ > | \\[nrt] )
    """,
    regex.VERBOSE,
)


class Code(NamedTuple):
    """An inline code: a placeholder, a tag or a line break."""

    text: str
    is_word: bool = False  # it stands for words, as %s does and <b> does not
    is_movable: bool = False  # it may change places with other codes, as {name} may and %s may not
    is_boundary: bool = False  # no word may cross it
    is_markup: bool = False  # it is part of the file's own syntax, and is written back unescaped


Piece = str | Code


def split_placeholders(text: str) -> Iterator[Piece]:
    """Split a message into text and codes. Joined, they are the message."""
    done = 0
    for found in _PLACEHOLDER.finditer(text):
        if done < found.start():
            yield text[done : found.start()]
        kind, done = found.lastgroup, found.end()
        yield Code(found[0], kind in ("ordered", "named"), kind == "named", kind == "boundary")
    if done < len(text):
        yield text[done:]
