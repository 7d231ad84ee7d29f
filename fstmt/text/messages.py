"""Translating messages so that all their placeholders and tags come back, in an order that is still valid.

The ways are tried from the most fluent to the most certain: without formatting tags, which are put back around the
translation of what they enclosed; with placeholders as typed, since the model may know them; with neutral stand-ins;
and a segment of text at a time, with the codes left where they were.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, groupby, islice, pairwise
from typing import NamedTuple

from fstmt.text.placeholders import Code, Piece, split_placeholders
from fstmt.text.sentences import Translate

_MAX_PAIRS = 20  # each is searched for in the whole translation
_SIMPLE = re.compile(r"[%$-]?[\w(){}$.]+")
_CLOSING = re.compile(r"</|<(?:\w+:)?(?:ept|ex|ec)\b")


class _Segment(NamedTuple):
    """Text with codes in it. There is a text, perhaps empty, on both sides of each code."""

    texts: list[str]
    codes: list[Code]

    @staticmethod
    def of(pieces: Iterable[Piece]) -> "_Segment":
        segment = _Segment([""], [])
        for piece in pieces:
            if isinstance(piece, Code):
                segment.codes.append(piece)
                segment.texts.append("")
            else:
                segment.texts[-1] += piece
        return segment

    def pieces(self) -> list[Piece]:
        pieces: list[Piece] = [self.texts[0]]
        for code, text in zip(self.codes, self.texts[1:], strict=True):
            pieces += [code, text]
        return pieces


def translate_messages(messages: Sequence[Sequence[Piece]], translate: Translate) -> list[list[Piece]]:
    """Translate each message. Placeholders in its text become Codes too; white space at its ends is kept."""
    plans = [list(_split_segments(message)) for message in messages]
    segments = [part for plan in plans for part in plan if isinstance(part, _Segment)]
    results = dict(_translate_without_tags(segments, translate))
    for stand_ins in (_name_codes_as_typed, _name_codes_by_number):
        tried = {
            index: names
            for index, segment in enumerate(segments)
            if index not in results and (names := stand_ins(segment)) is not None
        }
        lines = translate([_write_with_stand_ins(segments[index], names) for index, names in tried.items()])
        for (index, names), line in zip(tried.items(), lines, strict=True):
            if result := _recover_codes(line, segments[index], names):
                results[index] = result
    failed = [index for index in range(len(segments)) if index not in results]
    results |= zip(failed, _translate_between_codes([segments[index] for index in failed], translate), strict=True)
    done = (results[index].pieces() for index in range(len(segments)))
    return [
        [piece for part in plan for piece in (next(done) if isinstance(part, _Segment) else part) if piece]
        for plan in plans
    ]


def _split_segments(message: Sequence[Piece]) -> Iterator[_Segment | list[Piece]]:
    """The segments to translate, and between them what stays as it is."""
    pieces = chain.from_iterable([piece] if isinstance(piece, Code) else _split_pieces(piece) for piece in message)
    for _, group in groupby(pieces, lambda piece: isinstance(piece, Code) and piece.is_boundary):
        run = list(group)
        if not any(isinstance(piece, str) and _has_letters(piece) for piece in run):
            yield run
            continue
        inner = [at for at, piece in enumerate(run) if (piece.is_word if isinstance(piece, Code) else piece.strip())]
        yield from (run[: inner[0]], _Segment.of(run[inner[0] : inner[-1] + 1]), run[inner[-1] + 1 :])


def _split_pieces(text: str) -> Iterator[Piece]:
    for piece in split_placeholders(text):
        yield from [piece] if isinstance(piece, Code) else filter(None, _split_margins(piece))


def _split_margins(text: str) -> tuple[str, str, str]:
    return text.partition(text.strip()) if text.strip() else (text, "", "")


def _has_letters(text: str) -> bool:
    return any(map(str.isalpha, text))


def _translate_without_tags(segments: list[_Segment], translate: Translate) -> Iterator[tuple[int, _Segment]]:
    """Translate `a <b>red</b> car` as `a red car` and as `red`, and tag the one in the other, so words may move."""
    tagged = {index: segment for index, segment in enumerate(segments) if _has_only_pairs(segment)}
    lines = iter(translate([line for each in tagged.values() for line in ("".join(each.texts), *each.texts[1::2])]))
    for index, segment in tagged.items():
        whole, *spans = islice(lines, len(segment.codes) // 2 + 1)
        found = [list(re.finditer(rf"(?i)(?<!\w){re.escape(span.strip())}(?!\w)", whole)) for span in spans]
        cuts = [0, *(cut for matches in found if len(matches) == 1 for cut in matches[0].span()), len(whole)]
        if len(cuts) == len(segment.codes) + 2 and cuts == sorted(cuts) and all(map(str.strip, spans)):
            texts = [whole[start:end] for start, end in pairwise(cuts)]
            if not any(isinstance(piece, Code) for piece in split_placeholders(whole)):
                yield index, _Segment(texts, segment.codes)


def _has_only_pairs(segment: _Segment) -> bool:
    closes = [bool(_CLOSING.match(code.text)) for code in segment.codes]
    paired = closes == [False, True] * (len(closes) // 2) and not any(code.is_word for code in segment.codes)
    return paired and 0 < len(closes) <= 2 * _MAX_PAIRS


def _name_codes_as_typed(segment: _Segment) -> list[str] | None:
    names = [code.text for code in segment.codes]
    return names if all(map(_SIMPLE.fullmatch, names)) else None


def _name_codes_by_number(segment: _Segment) -> list[str] | None:
    return [f"{{code{index}}}" for index in range(len(segment.codes))] or None


def _write_with_stand_ins(segment: _Segment, names: list[str]) -> str:
    # The spaces make each stand-in a token, whichever way the model cuts its text.
    pieces = segment._replace(codes=list(map(Code, names))).pieces()
    return " ".join(filter(None, (piece.text if isinstance(piece, Code) else piece.strip() for piece in pieces)))


def _recover_codes(line: str, source: _Segment, names: list[str]) -> _Segment | None:
    """The translation with the source's codes for their stand-ins, if all are there and in a valid order."""
    found = _Segment.of(split_placeholders(line.strip()))
    if not line.strip() or Counter(code.text for code in found.codes) != Counter(names):
        return None
    places = defaultdict(list)
    for place in reversed(range(len(names))):
        places[names[place]].append(place)
    order = [places[code.text].pop() for code in found.codes]
    fixed = [place for place in order if not source.codes[place].is_movable]
    spans = _find_filled_spans(source.texts, sorted(order), source)
    if fixed != sorted(fixed) or _find_filled_spans(found.texts, order, source) != spans:
        return None
    texts = list(map(_make_escaper(source), found.texts))
    return _Segment(_respace_codes(texts, order, source), [source.codes[place] for place in order])


def _find_filled_spans(texts: list[str], order: list[int], source: _Segment) -> list[bool]:
    """For each tag but the last, whether anything lies between it and the next."""
    tags = [position for position, place in enumerate(order) if not source.codes[place].is_word]
    return [following > tag + 1 or bool(texts[following].strip()) for tag, following in pairwise(tags)]


def _respace_codes(texts: list[str], order: list[int], source: _Segment) -> list[str]:
    """Make each code touch what it touched in the source: `<b>` the next word, `%s` its brackets."""
    for position, place in enumerate(order):
        left, right = source.texts[place][-1:], source.texts[place + 1][:1]
        if _touches(left, texts[position].rstrip()[-1:], source.codes[place]):
            texts[position] = texts[position].rstrip()
        elif texts[position][-1:].isalnum():
            texts[position] += " "
        if _touches(right, texts[position + 1].lstrip()[:1], source.codes[place]):
            texts[position + 1] = texts[position + 1].lstrip()
        elif texts[position + 1][:1].isalnum():
            texts[position + 1] = " " + texts[position + 1]
    for position, (place, following) in enumerate(pairwise(order), 1):
        both_words = source.codes[place].is_word and source.codes[following].is_word
        if both_words and not texts[position].strip():
            texts[position] = "" if following == place + 1 and not source.texts[following] else " "
    return texts


def _touches(typed: str, translated: str, code: Code) -> bool:
    """Whether a code touches a character of the translation, given the one that was on that side of it."""
    return not typed.isspace() and (typed == translated or (bool(typed) and not code.is_word and typed.isalnum()))


def _make_escaper(source: _Segment) -> Callable[[str], str]:
    """Make a function that escapes a % and removes braces that the model added, which would start a placeholder."""
    typed, formats = "".join(source.texts), {code.text[0] for code in source.codes}
    changes = {"%": "%%"} if "%" in formats and "%" not in typed else {}
    changes |= {brace: "" for brace in "{}" if "{" in formats and brace not in typed}
    return lambda text: text.translate(str.maketrans(changes))


def _translate_between_codes(segments: list[_Segment], translate: Translate) -> Iterator[_Segment]:
    lines = iter(translate([text.strip() for segment in segments for text in segment.texts if _has_letters(text)]))
    for segment in segments:
        texts, escape = list(segment.texts), _make_escaper(segment)
        places = [place for place, text in enumerate(texts) if _has_letters(text)]
        for place, line in zip(places, islice(lines, len(places)), strict=True):
            before, words, after = _split_margins(texts[place])
            # Any placeholder here is the model's own invention.
            plain = " ".join(filter(None, (piece.strip() for piece in _Segment.of(split_placeholders(line)).texts)))
            texts[place] = before + (escape(plain) or words) + after
        yield _Segment(texts, segment.codes)
