"""Cutting cues into what one speaker says, and finding the sentences that run on from one cue to the next."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import regex

from fstmt.formats.subtitles import MAX_CUE_LENGTH, Cue
from fstmt.text.casing import Casing
from fstmt.text.cue_markup import pair_tags, to_plain
from fstmt.text.line_breaks import ends_sentence
from fstmt.text.sentences import SentenceSplitter

MAX_LINES = 2  # in a cue, by convention
_MAX_TURNS = 200  # in a passage, as each adds a table of all the ways to cut its words
_MAX_GAP, _MAX_OVERLAP = 5.0, 0.5  # in seconds, between two cues of one sentence

_TAG, _ELLIPSIS = r"< [^<>]* >", r"(?: \.\.\. | … )"
_SPEAKER = r"(?: \p{Pd} (?! \d ) | &gt;&gt; | \p{Lu} [\p{Lu}\d .'\#-]{1,30} : (?= \ .* \p{Ll} ) )"
_NOTE = r"(?: [♪♫] | (?<! [^\s>] ) \# (?! [^\s<] ) )"  # teletext has no notes, so broadcasters write a lone #
_STARTS_TURN = regex.compile(rf"(?x) (?: {_TAG} | \s )* (?: {_SPEAKER} | {_NOTE} | <v [\s.] )").match
_IS_ASIDE = regex.compile(rf"(?x) [\p{{Pd}}\s]*+ (?: \[ [^\]]* \] | \( [^)]* \) | {_NOTE} .* {_NOTE} )").fullmatch
_SECOND_SPEAKER = regex.compile(
    rf"(?x) (?<= [\p{{STerm}}…] (?: {_TAG} )* ) \ (?= (?: {_TAG} )* \p{{Pd}} \s? \p{{Lu}} )"
)
_REOPENED = regex.compile(r"(<([^\s.<>]+)[^<>]*>)([^<>]*)</\2> \1")
_MARGINS = regex.compile(
    rf"""
    (?: {_TAG} | \s | {_NOTE} | {_SPEAKER} | {_ELLIPSIS} )*+
    (?: [\[(] (?P<body> [^\[\]()]+ ) [\])] | (?P<body> .*? ) )
    (?: {_TAG} | \s | {_NOTE} )*+
    """,
    regex.VERBOSE | regex.DOTALL,
)
_TRAILS_OFF = regex.compile(rf"(?x) \s? {_ELLIPSIS} $")
_BREAKS_OFF = regex.compile(r"(?:--|—)$")
_COLOUR = regex.compile(r"(?i)<font\b[^<>]*color[^<>]*>|<c\.[^<>]*>")
_WORD = regex.compile(r"\w")
_VOICE = regex.compile(r"<v[\s.][^<>]*>")
_UNSPACED_JOINT = regex.compile(r"(?<=\p{ea=W}|\p{ea=F})(?<!\p{Hangul})\n(?=\p{ea=W})")


class Turn(NamedTuple):
    """What one speaker says in one cue. Only the body is translated: dashes and tags around it stay as they are."""

    cue: int
    prefix: str
    body: str
    suffix: str
    lines: int = MAX_LINES  # how many it may have
    width: int | None = None  # the most characters on each

    @property
    def margins(self) -> int:
        """How many characters the prefix and the suffix show."""
        return len(to_plain(self.prefix + self.suffix))

    @property
    def markup(self) -> str:
        return self.prefix + self.body + self.suffix


def split_turns(cues: Sequence[Cue]) -> Iterator[Turn]:
    """The cues' turns. A recogniser's segment is one, so that its words stay those that have times."""
    for index, cue in enumerate(cues):
        yield from _split_cue(index, cue) if cue.word_times is None else [Turn(index, "", cue.markup, "")]


def _split_cue(index: int, cue: Cue) -> Iterator[Turn]:
    groups: list[list[str]] = []
    for line in filter(None, map(str.strip, cue.markup.splitlines())):
        for part in _SECOND_SPEAKER.split(line) if _STARTS_TURN(line) else [line]:
            if not groups or _starts_another_turn(groups[-1][-1], part):
                groups.append([])
            groups[-1].append(part)
    for lines in groups:
        text = _UNSPACED_JOINT.sub("", "\n".join(lines)).replace("\n", " ")
        for _ in lines[1:]:
            text = _REOPENED.sub(r"\1\3 ", text)
        yield Turn(index, *_split_margins(text), max(len(lines), MAX_LINES if len(groups) == 1 else 1))


def _starts_another_turn(before: str, line: str) -> bool:
    is_aside = any(_IS_ASIDE(to_plain(each)) for each in (before, line))
    return is_aside or bool(_STARTS_TURN(line)) or _changes_colour(before, line)


def _changes_colour(before: str, after: str) -> bool:
    """Whether each text as a whole has its own colour, by which broadcasters tell speakers apart."""
    return _find_colours(before) != _find_colours(after) and not to_plain(after).lstrip()[:1].islower()


def _find_colours(text: str) -> list[str]:
    """The colour tags that are opened before all of a text's words, and closed after them."""
    return [
        opening[0]
        for opening, closing in pair_tags(text)
        if _COLOUR.match(opening[0]) and not _WORD.search(to_plain(text[: opening.start()] + text[closing.end() :]))
    ]


def _split_margins(text: str) -> tuple[str, str, str]:
    """The prefix, body and suffix. A tag at either end is part of the body if its partner is."""
    found = _MARGINS.fullmatch(text)
    assert found
    start, end = found.span("body")
    for opening, closing in pair_tags(text):
        if opening.start() < start < closing.start() < end:
            start = opening.start()
        elif start <= opening.start() < end <= closing.start():
            end = closing.end()
    return text[:start], text[start:end], text[end:]


def group_passages(
    cues: Sequence[Cue], turns: Sequence[Turn], casing: Casing | None, is_transcript: bool
) -> list[list[Turn]]:
    """The turns, with those that share a sentence together.

    Where no turn ends a sentence, none can be seen to run on. In a transcript any may, as the search ends sentences.
    """
    may_run_on = is_transcript or any(ends_sentence(word) for turn in turns for word in to_plain(turn.body).split())
    passages: list[list[Turn]] = []
    for turn in turns:
        last = passages[-1] if passages and may_run_on else []
        fits = len(last) < _MAX_TURNS and sum(len(each.body) for each in [*last, turn]) <= MAX_CUE_LENGTH
        is_next = last and fits and _are_neighbours(cues, last[-1], turn)
        if is_next and (not turn.margins if is_transcript else _runs_on(last[-1], turn, casing)):
            if dots := _TRAILS_OFF.search(last[-1].body):
                last[-1] = last[-1]._replace(body=last[-1].body[: dots.start()], suffix=dots[0] + last[-1].suffix)
            last.append(turn)
        else:
            passages.append([turn])
    return passages


def has_words(turn: Turn) -> bool:
    return any(map(str.isalpha, to_plain(turn.body)))


def _are_neighbours(cues: Sequence[Cue], before: Turn, after: Turn) -> bool:
    """Whether two turns are speech in one voice, in cues that follow each other closely."""
    gap, voice = cues[after.cue].start - cues[before.cue].end, _VOICE.findall(after.prefix)
    if before.cue + 1 != after.cue or not -_MAX_OVERLAP <= gap <= _MAX_GAP:
        return False
    if cues[before.cue].speaker != cues[after.cue].speaker or _changes_colour(before.markup, after.markup):
        return False
    are_spoken = all(
        any(map(str.isalnum, to_plain(turn.body))) and not _IS_ASIDE(to_plain(turn.markup)) for turn in (before, after)
    )
    return are_spoken and voice in ([], _VOICE.findall(before.prefix))


def _runs_on(before: Turn, after: Turn, casing: Casing | None) -> bool:
    """Whether the last sentence of one turn goes on in the next."""
    end, start = to_plain(before.body), to_plain(after.body)
    first_word = start.split()[0]
    if _TRAILS_OFF.search(end):
        return first_word.islower() or bool(_TRAILS_OFF.search(to_plain(after.prefix).rstrip()))
    if first_word.islower():
        return not ends_sentence(end)
    if _BREAKS_OFF.search(end) or _STARTS_TURN(to_plain(after.prefix) + start):
        return False
    if ends_sentence(end):  # unless it ends in a title such as `Mr.`
        last_sentence = SentenceSplitter(casing).split(f"{end} {first_word}")[-1]
        return end[-1] == "." and first_word[0].isupper() and last_sentence != first_word
    is_capital_for_a_sentence = casing and casing.truecase_initial(first_word.rstrip(",.!?")).islower()
    return end[-1] == "," or start.isupper() or not is_capital_for_a_sentence
