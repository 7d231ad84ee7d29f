"""The parts of a text that are not language, and that a translation must keep as they are."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

import regex

from fstmt.text.tokens import ADDRESS_PATTERN


class Kind(Enum):
    """How a code may move in a translation."""

    NAMED = auto()  # stands for words, and goes where they would: {name}, an address
    POSITIONAL = auto()  # likewise, but stays in order with the others of its kind: %s
    OPENING = auto()  # with the CLOSING of the same name, goes round the translation of what they held
    CLOSING = auto()
    POINT = auto()  # a tag that holds nothing, and goes with the word beside it: <img/>
    SPACE = auto()  # a POINT that also parts two words: a <br> inside a sentence
    BOUNDARY = auto()  # no word crosses it: a tab, <p>


class Code(NamedTuple):
    """An inline code: a placeholder, an address, a tag or a piece of layout."""

    text: str
    kind: Kind = Kind.NAMED
    name: str = ""  # of a tag

    @property
    def is_word(self) -> bool:
        return self.kind in (Kind.NAMED, Kind.POSITIONAL)


FILLER = "\ufffc"  # hides a character, and is neither a letter nor a space

Piece = str | Code
Formats = frozenset[str]  # gettext's flags, such as c-format and no-c-format

_PRINTF_LANGUAGES = "c objc python php perl ruby awk javascript lua java-printf tcl boost gcc-internal elisp go"
PRINTF_FORMATS = frozenset(f"{language}-format" for language in _PRINTF_LANGUAGES.split())

BRACES = r"\{ (?: [^{}]++ | \{ (?: [^{}]++ | \{ [^{}]*+ \} )*+ \} )*+ \}"
_SIZE = r"(?: \d++ | \* (?: \d++\$ )? )"
_WIDTH = rf"{_SIZE}? (?: \. {_SIZE}? )?"
# All the letters are taken, so that %lld, %Ey and %dpx are whole. The flags are printf's, PHP's and strftime's.
_CONVERSION = rf"(?: '[^\w\s](?=\d) | [-+\#'_^:] ){{0,4}} {_WIDTH} (?: [A-Za-z]++ | @ | <PRI\w++> )"
_SPACED_CONVERSION = rf"[-+\#0]*+ \ [-+\#]*+ {_WIDTH} (?: [hlLjzt]{{0,2}} [A-Za-z] | <PRI\w++> )"
_NAMED_PERCENT = rf"""
    %% | %\#@\w++@ | % [A-Za-z_] [\w.]++ % (?![A-Za-z\d%]) | % (?! <PRI ) <\w++> (?: {_CONVERSION} )?
  | % (?: \( [^()]++ \) | \d++\$ ) (?: {_CONVERSION} | {_SPACED_CONVERSION} ) | %L?\d++ (?! [\dA-Za-z@<] | \.[\d*] ) %?
"""
# Unless a flag says otherwise, the sign in "50% of" and "100%sure" is a plain one.
_LIKELY_PERCENT = rf"""
    (?<!\d) % {_CONVERSION} | % (?= [\d.]*+ l{{0,2}} [sdufxXo] \b ) {_CONVERSION}
  | (?<! \d\s? ) %\ [\d.]*+ [df] (?![\w'’])
"""
_SEGMENT = r"[\w.~+@%*$=-]++"
_FILE_NAME = r"[\w*-]{0,255}+ (?: \. [A-Za-z\d_-]++ )++"
_PATH = rf"""
    (?: (?<![\w/.<:)-]) (?: ~ | \.\.? )? (?: /{{1,2}} {_SEGMENT} )++ /?
      | (?<![\w/.-]) (?: {_FILE_NAME} (?<=[A-Za-z]{{2}}) (?: :\d++ )? | src | usr | etc | bin | lib | var | tmp | docs )
        (?: / [\w.~+@%*$=?&\#-]*+ )++
      | (?<![\w/.-]) (?: [A-Za-z_.][\w.-]*+ / )++ (?: {_FILE_NAME} | (?<= /[\w.-]+/ ) (?!\w) | [A-Za-z]++ _ \w++ )
      | (?: \b[A-Za-z]: | (?<![\w\\]) (?: \\ | \.\.? ) ) \\
        (?: {_SEGMENT} (?: \ [\w()]++ ){{0,3}} \\ )*+ (?: {_SEGMENT} )?
      | (?<![\w/.-]) [a-z][a-z\d_-]*+ (?: / [a-z\d_-]++ ){{2,}}+ (?!\w)
      | (?<![\w\\.-]) (?: \w[\w-]*+ \\ )++ {_FILE_NAME}
      | (?<![\w\\.-]) \w++ (?: \\ (?! [nrt] ) {_SEGMENT} )++ (?: \\ {_SEGMENT} )*+
    )
"""
_PATH_FROM_VARIABLE = rf"""
    (?: \$\w++ | \$\{{\w++\}} | (?: %s | \{{\w*+\}} ) / {_SEGMENT} ) (?: / {_SEGMENT} )++ /?
  | %\w++% (?: [/\\] {_SEGMENT} )++
"""
_DOTTED_NAME = r"""
    (?<![\w.-]) (?: [A-Za-z_][A-Za-z\d_-]++ | \* ) (?: \. [A-Za-z\d_-]++ )++ (?<= [A-Za-z][A-Za-z\d]+ | \.[ch] ) (?!\w)
    (?: :\d++ )? (?! \( ) | (?<![^\s("“„«]) \. [a-z][A-Za-z\d_.-]++
"""
# Brackets after a name make it a call, unless they hold an ending or plain words: dog(s), dog(black and white).
_PROGRAM_TEXT = r"""
    (?is: < (?P<element> code | kbd | samp | tt | var | pre | script | style ) \b [^<>]*+ >
        .{0,5000}? </ (?P=element) > )
  | <su[bp]> [^<>\s]{1,6} </su[bp]> | <[%?] [^<>]++ (?<=[%?]) >
  | (?<![\w:]) (?: : [\w.+-]++ ){1,3} : ` [^`]++ ` | ```? [^`]++ ```? | ` [^`]++ (?<! \s | ['’] \s [^`]* ) ` _{0,2}
  | (?<!\w) \| [\w-]++ \| | \[ [\#\d] [\w-]*+ \]_ | \$t\( [^()]*+ \) | \$ (?: (?!\d) \w++ | \( \w++ \) )
  | (?! (?<=\p{L}) & (?: \#39 | \#x27 | apos ) ; \p{L} ) &\#?\w++;
  | (?<![\w:]) : [A-Za-z_] \w++ | (?<![\w&]) [@\#] [A-Za-z_] \w*+
  | (?<![\w-]) (?: -[A-Za-z\d?]{1,3} ,\  )? -- (?: \[ no-? \] -? )? [A-Za-z][\w-]*+ (?: = [a-z\d][\w,/-]*+ )?
  | (?<![^\s(\[|/'"`‘“]) -[A-Za-z] (?![\w-])
  | (?<![\w.]) [A-Za-z_][A-Za-z\d_]*+
    (?: (?: (?: \. | :: | -> ) [A-Za-z_]\w*+ )*+
        \( (?! [A-Za-z'-]++ (?: \ [A-Za-z'-]++ ){2,}+ \) )
        (?: (?! (?: [_&]? [A-Za-z]{1,2} | ies | ren | innen ) \) (?<! [_.:>] \w+ \( \w+ \) ) ) [\ -'*-~]{0,80}+ ) \)
      | (?: (?: :: | -> ) \w++ )++ | (?<=\w\w) = (?: [\w/-]++ (?: \.\w++ )*+ | "[^"]*+" )
      | (?<= _\w+_\w+ | \b[A-Z\d]{2,}_[A-Z\d_]{2,} ) (?! \w | [./]\w ) )
  | \[\[ [\w.-]++ \]\] | (?<=[(\[]) [A-Za-z] (?: / [A-Za-z] )++ (?=[)\]])
  | \( (?i: c | r | tm ) \) | [\d\#*] \ufe0f? \u20e3
"""
# Names that a sign holds together: R&D, C++11, PR#45, Ctrl+S, A*B. O&K is a label with an accelerator.
_SIGNED_NAME = r"""
    (?<![\w&]) (?! O&K ) [A-Z]{1,2} & (?: & | amp; )? [A-Z] s? (?![\w&])
  | (?<![\w./-]) [A-Za-z] (?: \w*+ \+\+ -? \d++ (?: \.\d++ )*+ \w*+ | [\w./-]*+ \# \d++ (?!\w) )
  | (?<![\w+]) (?: (?i: ctrl | control | alt | shift | cmd | command | meta | super | option | win | fn ) \+ )++
    (?: [A-Za-z\d]++ (?!\w) | [-+=/] )
  | (?<![\w*+^]) [A-Za-z] (?: [*+^] (?: [A-Za-z] | \d++ ) )++ (?![\w*])
"""
# Two spaces are often a slip or the end of a sentence, so they separate columns only after an option such as `-q,`,
# or after a padded placeholder that starts a line. Semicolons part Qt's file filters, and the keywords of a desktop
# entry: `text;editor;`.
_BOUNDARY = r"""
    (?<![^\S\n\r\t]) [^\S\n\r\t]*+ [\n\r\t] \s*+ | \ {3,}+ | \\[nrt]
  | (?=\ \ ) (?<= (?<!\S) --? \w \S{0,60} | (?m:^) \ {0,8} % -? \d{1,3} [.\dA-Za-z]{1,6} ) \ {2}
  | \{% [^{}]*+ (?<=%) \} | \{\# [^{}]*+ (?<=\#) \} | \{\{ (?: [\#/^] [^{}]*+ | else ) \}\} | (?s: <!-- .{0,5000}? --> )
  | \|++ (?! [\w-]++ \| (?!\w) ) (?: \s?+ (?: \{\d++\} | [\[\]] [\d*]++ , (?: [\d*]++ | Inf ) [\[\]] ) )?
  | \A (?: \{\d++\} | [\[\]] [\d*]++ , [\d*]++ [\[\]] ) (?= [^|]++ \| \s? [\[\]{] [\d*] )
  | \A \s*+ \d \ufe0f? \u20e3 | <[!?] [A-Za-z] [^<>]*+ >
  | (?<=\)) ;; | ; (?= (?: \w [^;\n]{0,60}+ ; ){1,40}+ \Z ) (?<! &\#?\w+; )
  | ; \Z (?<= \w ; (?<! &\#?\w+; ) \w [^;&\n]{0,60} ; )
"""
_TAG = r"""</? (?P<name> [A-Za-z] [\w:.-]*+ | \d++ (?= /?> ) ) (?: = \s*+ (?: "[^"<]*+" | '[^'<]*+' ) | [^<>] )*+ >"""
_EMPHASISED = r"[^\s*./,)] .{0,300}?"
_LINK_TARGET = r"""\( (?: [^()\s]++ | \( [^()\s]*+ \) )++ (?: \ "[^"]*+" )? \)"""
# Markdown's emphasis and links, and BBCode. Each mark counts only if its partner is near, so 2*3 and a[i] are text.
_LIGHT_MARKUP = rf"""
    (?<![\w*/\\]) (?P<opening> (?P<name> \*{{1,3}}+ ) ) (?= {_EMPHASISED} (?<![\s*]) (?P=name) (?! [\w*] | \.\w ) )
  | (?<![\s*]) (?P<closing> (?P<name> \*{{1,3}}+ ) ) (?! [\w*] | \.\w )
    (?<= (?<![\w*/\\]) (?P=name) {_EMPHASISED} (?P=name) )
  | (?<![\w\]]) (?P<opening> !? \[ ) (?= [^\[\]]{{1,300}}+ \] {_LINK_TARGET} )
  | (?=\]\() (?<= (?<![\w\]]) \[ [^\[\]]{{1,300}} ) (?P<closing> \] {_LINK_TARGET} )
  | (?P<opening> \[ (?P<name> [a-z]++ ) (?: = [^\[\]]++ )? \] ) (?= .{{0,300}}? \[/ (?P=name) \] )
  | (?P<closing> \[/ (?P<name> [a-z]++ ) \] )
"""
_BLOCK_TAGS = re.compile(r"p|div|li|[uod]l|d[dt]|h[1-6r]|t[dhr]|table|thead|tbody|blockquote|section|body|html|title")
_SENTENCE_GOES_ON = regex.compile(r"(?<![.!?:]\s?<[^<>]*>)\s?\p{Ll}")

# Every code holds a match of this or one of the strings in `may_have_codes`. It is far quicker than the full rules.
_HINT = re.compile(
    r"[-%{}<$&@#\\/`|=~*[\a\x1b\t\n\r\u20e3_:.(+^;]"
    r"(?:(?<![-:.(;])|(?<=[.:;])[\w:;]|(?<=\()(?:\)|[cCrRtT][mM]?\))|(?<=\w\()|(?<=[wW]{3}\.)|(?<=-)(?:>|(?<!\w-)\S))"
).search


def may_have_codes(text: str) -> bool:
    """A quick test, which is false for most ordinary sentences and true for all that have a code."""
    return bool(_HINT(text)) or "   " in text


@lru_cache
def _compile(formats: Formats) -> regex.Pattern[str]:
    named, positional = [_NAMED_PERCENT], [_LIKELY_PERCENT]
    if formats & PRINTF_FORMATS:
        # Here %s% begins two conversions, and is no name between signs.
        positional = [f"% (?: {_CONVERSION} | {_SPACED_CONVERSION} )"]
        named = [rf"(?! %[A-Za-z_] ) (?: {_NAMED_PERCENT} )"]
    elif "no-c-format" in formats:
        positional = [rf"% (?<!\d%) {_CONVERSION}"]
    if formats & {"python-brace-format", "csharp-format"}:
        named.append(r"\{\{ | \}\}")
    if "java-format" in formats:
        named.append(r"(?<!') ' [{}] [^']*+ '")
    if formats & {"lisp-format", "scheme-format"}:
        positional.append(r"~ [\d,@:]*+ \S")
    return regex.compile(
        rf"""
        (?P<BOUNDARY> {_BOUNDARY} ) | {_LIGHT_MARKUP}
      | (?P<path> {_PATH_FROM_VARIABLE} ) | (?P<NAMED> {"|".join(named)} )
      | (?P<POSITIONAL> {"|".join(positional)} | \{{ (?: [:!] [^{{}}]*+ )? \}} )
      | (?P<NAMED> [%$\#]? {BRACES} | [{{}}] | {_PROGRAM_TEXT} | {_SIGNED_NAME} | (?<!\w) (?: {ADDRESS_PATTERN} ) )
      | (?P<path> {_PATH} | {_DOTTED_NAME} ) | (?P<tag> {_TAG} ) | (?P<signal> \x1b \[ [\d;]*+ [A-Za-z] | \a )
        """,
        regex.VERBOSE | regex.VERSION1,
    )


def split_placeholders(
    text: str, formats: Formats = frozenset(), start: int = 0, end: int | None = None
) -> Iterator[Piece]:
    """Split a text, or the part of it from `start` to `end`, into plain text and codes. Joined, they are that part."""
    for found in _compile(formats).finditer(text, start, end) if may_have_codes(text[start:end]) else ():
        if start < found.start():
            yield text[start : found.start()]
        yield (code := _read_code(found))
        start = found.start() + len(code.text)
    if rest := text[start:end]:
        yield rest


def blank_codes(text: str) -> str:
    """The text with a filler in the place of each character of its codes."""
    return "".join(piece if isinstance(piece, str) else FILLER * len(piece.text) for piece in split_placeholders(text))


def is_positional(text: str) -> bool:
    """Whether there is a placeholder such as %s anywhere in a code, as there may be in an address or an attribute."""
    return bool(_find_positional(text))


_find_positional = re.compile(r"(?<!%)(?:%%)*+%(?![\dA-F]{2})[-+#\d.*]*+(?:[A-Za-z@]|<PRI)|(?<!\{)\{\}").search


def _read_code(found: regex.Match[str]) -> Code:
    text = found[0]
    if found["path"]:
        text = text.rstrip(".?") if text[-2:] != ".." else text
    if found["signal"]:
        return Code(text, Kind.POINT)
    if found["opening"] or found["closing"]:
        return Code(text, Kind.OPENING if found["opening"] else Kind.CLOSING, f"[{found['name'] or ''}]")
    if not found["tag"]:
        is_ordered = found["POSITIONAL"] or ((found["path"] or text[0] not in "%{") and is_positional(text))
        return Code(text, Kind.BOUNDARY if found["BOUNDARY"] else Kind.POSITIONAL if is_ordered else Kind.NAMED)
    name = found["name"].lower()
    if name == "br":
        return Code(text, Kind.SPACE if _SENTENCE_GOES_ON.match(found.string, found.end()) else Kind.BOUNDARY)
    if _BLOCK_TAGS.fullmatch(name):
        return Code(text, Kind.BOUNDARY)
    return Code(text, Kind.CLOSING if text[1] == "/" else Kind.POINT if text[-2] == "/" else Kind.OPENING, name)
