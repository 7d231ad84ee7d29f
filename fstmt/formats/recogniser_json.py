"""Recognisers' JSON: Whisper's segments, Vosk's results, NeMo's manifests and plain n-best lists."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np

from fstmt.core.arrays import Doubles
from fstmt.core.lines import FilePath, split_tokens
from fstmt.core.text_fields import float_or_nan
from fstmt.formats.lattice_builder import MAX_SECONDS, Location
from fstmt.fst.times import fill_times, spread_times, unknown_times
from fstmt.text.token_positions import locate_tokens

ID_KEYS = ("id", "utt", "utt_id", "utterance", "key")
TEXT_KEYS = ("text", "hypothesis", "transcript")
SCORE_KEYS = ("score", "logprob", "avg_logprob", "confidence", "probability")
_LIST_KEYS = ("hypotheses", "nbest", "alternatives")
_SEGMENTS_KEYS = ("segments", "chunks", "transcription")  # Whisper, Transformers, whisper.cpp
_WORDS_KEYS = ("words", "result", "word", "timestamps_word")  # Whisper, Vosk, NeMo and its older versions
_UTTERANCE_KEYS = {*ID_KEYS, *_LIST_KEYS, "start", "timestamp", "pred_text", "result", "partial"}
_CHARACTERS_PER_SECOND = 15  # in ordinary speech

_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')
_NOT_SPACE = re.compile(r"\S")
_SURROGATE = re.compile("[\ud800-\udfff]")
_HAS_SEGMENTS = re.compile(rb'"(segments|chunks|transcription)"\s*:\s*\[\s*[{\]]').search
_HAS_TIMES = re.compile(rb'"start"\s*:\s*"?\d|"timestamp"\s*:\s*\[\s*\d').search
_HAS_TEXT = re.compile(rb'"text"\s*:\s*"').search
_HAS_HYPOTHESES = re.compile(
    rb'"(hypotheses|nbest|alternatives|result)"\s*:\s*\[|"pred_text\w*"\s*:|"score"\s*:\s*[-\d]'
    rb'|\{\s*"(text|partial)"\s*:\s*"[^"]*"\s*\}\s*(\{|\Z)'
).search

Lines = Iterable[tuple[int, str]]
TimeSpan = tuple[float, float]


class Transcript(NamedTuple):
    """One hypothesis, with its score not yet parsed."""

    place: Location
    text: str
    score: str | None
    record: int = -1  # tells utterances apart that have no id
    is_last: bool = False  # whether its utterance is known to have no more hypotheses
    span: TimeSpan | None = None  # the start and end that its record gives
    word_times: Doubles | None = None  # for each word of the text; estimated if there is only a span
    speaker: str | None = None  # from a tool that tells speakers apart, such as WhisperX


def detect_json_format(head: bytes) -> str | None:
    """Whether the start of a file shows timed segments ("whisper"), other recognisers' JSON ("json") or neither."""
    head = head.replace(b"\0", b"")
    if _HAS_SEGMENTS(head) and _HAS_TEXT(head):
        return "whisper"
    if _HAS_HYPOTHESES(head):
        return "json"
    return "whisper" if _HAS_TIMES(head) and _HAS_TEXT(head) else None


def only_resembles_speech(data: bytes) -> bool:
    """Whether this is one JSON object that merely shares key names with recognisers, as a program's strings may."""
    records = list[dict[str, Any]]()

    def collect(record: dict[str, Any]) -> dict[str, Any]:
        records.append(record)
        return record

    try:
        root = json.loads(data, object_hook=collect)
    except (ValueError, RecursionError):
        return False
    if not isinstance(root, dict) or root.keys() <= {*_UTTERANCE_KEYS, *TEXT_KEYS, *_SEGMENTS_KEYS, "language"}:
        return False
    has_records = any(isinstance(item, dict) for item in _get_list(root, _LIST_KEYS + _SEGMENTS_KEYS) or ())
    return not (has_records and get_first(root, ID_KEYS + TEXT_KEYS)) and not any(map(_is_recognised, records))


def _is_recognised(record: dict[str, Any]) -> bool:
    """Whether a record has a text with a score or a time."""
    measure = get_first(record, (*SCORE_KEYS, "start", "timestamp", "offsets"))
    is_measured = isinstance(measure, int | float | list | dict) or not np.isnan(float_or_nan(str(measure)))
    has_text = isinstance(get_first(record, (*TEXT_KEYS, "word", "content")), str)
    return (has_text and is_measured) or any(key.startswith("pred_text") for key in record)


def get_first(record: dict[str, Any], keys: tuple[str, ...]) -> Any:
    return next((record[key] for key in keys if record.get(key) is not None), None)


def _get_list(record: dict[str, Any], keys: tuple[str, ...]) -> list[Any] | None:
    return next((record[key] for key in keys if isinstance(record.get(key), list)), None)


def parse_transcripts(path: FilePath, lines: Lines) -> Iterator[Transcript]:
    """The hypotheses in a file's numbered lines, in order."""
    records = ((number, record) for number, value in _parse_values(path, lines) for record in _list_records(value))
    for serial, (number, record) in enumerate(records):
        yield from _parse_record(Location(path, number), record, serial)


def _parse_values(path: FilePath, lines: Lines) -> Iterator[tuple[int, Any]]:
    """Each JSON value, with its first line. Values may have several lines, or share one."""
    held, depth = list[tuple[int, str]](), 0
    for number, line in lines:
        held.append((number, line))
        brackets = _STRING.sub("", line)
        depth += sum(map(brackets.count, "{[")) - sum(map(brackets.count, "}]"))
        if depth <= 0:
            yield from _decode_lines(path, held)
            held, depth = [], 0
    yield from _decode_lines(path, held)


def _decode_lines(path: FilePath, lines: list[tuple[int, str]]) -> Iterator[tuple[int, Any]]:
    text, position, decoder = "\n".join(line for _, line in lines), 0, json.JSONDecoder()
    while start := _NOT_SPACE.search(text, position):
        try:
            value, position = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            line = lines[getattr(error, "lineno", 1) - 1][0]
            raise Location(path, line).error(f"this is not JSON: {getattr(error, 'msg', error)}") from None
        yield lines[0][0], value


def _list_records(value: Any) -> Iterator[dict[str, Any]]:
    """The utterances or hypotheses in a value. Vosk's partial results are left out, as a final one repeats them."""
    items = value if isinstance(value, list) else []
    has_many = any(
        isinstance(item, list) or (isinstance(item, dict) and item.keys() & _UTTERANCE_KEYS) for item in items
    )
    for item in items if has_many else [value]:
        record = {"hypotheses": item} if isinstance(item, list) else item if isinstance(item, dict) else {}
        if not (segments := _get_list(record, _SEGMENTS_KEYS)):
            yield from [record] * ("partial" not in record)
        elif "chunks" in record and len(segments) > 1 and all(map(_is_one_word, segments)):
            yield {"text": record.get("text"), "words": segments}
        else:
            yield from (segment if isinstance(segment, dict) else {} for segment in segments)


def _is_one_word(chunk: Any) -> bool:
    return isinstance(chunk, dict) and len(str(chunk.get("text")).split()) == 1


def _parse_record(place: Location, record: dict[str, Any], serial: int) -> Iterator[Transcript]:
    name, listed, span = get_first(record, ID_KEYS), _get_list(record, _LIST_KEYS), _parse_span(place, record)
    offset = 0.0
    if predicted := [key for key in record if key.startswith("pred_text")]:  # NeMo, whose `text` is the reference
        beams = _get_list(record, ("beams",)) or [[record[predicted[0]]]]
        listed = [dict(zip(("text", "score"), each, strict=False)) if isinstance(each, list) else {} for each in beams]
        listed = [each | {"words": _get_list(record, _WORDS_KEYS)} for each in listed]
        name = PurePath(str(record.get("audio_filepath", ""))).stem if name is None else name
        offset = _parse_seconds(place, record.get("offset") or 0)
        span = (offset, offset + _parse_seconds(place, record["duration"])) if record.get("duration") else None
    items = [
        item if isinstance(item, dict) else {"text": item} for item in ([record] if listed is None else listed or [""])
    ]
    for index, item in enumerate(items, 1):
        text, score, label = get_first(item, TEXT_KEYS), get_first(item, SCORE_KEYS), "" if name is None else str(name)
        if not isinstance(text, str) or _SURROGATE.search(text + label):
            raise place.error('expected {"id": "a", "text": "some words", "score": -1.5}')
        text = text.strip()
        times = _time_words(place, text, _get_list(item, _WORDS_KEYS) or [], offset, span)
        if listed is not None and not text and len(items) == 1:
            score = None  # Vosk gives silence a 1, which would make the file's other scores pass for probabilities
        elif span and "avg_logprob" in item and not np.isfinite(float_or_nan(str(score))):
            score = None  # Whisper writes NaN or an infinity for some segments
        is_last = index == len(items) and (name is None or bool(predicted))
        score = None if score is None else str(score)
        yield Transcript(place._replace(name=label), text, score, serial, is_last, span, times, record.get("speaker"))


def _parse_seconds(place: Location, value: Any, scale: float = 1) -> float:
    seconds = float_or_nan(str(value)) * scale
    if not 0 <= seconds < MAX_SECONDS:
        raise place.error(f"expected a time in seconds, not {str(value)[:40]}")
    return seconds


def _parse_span(place: Location, record: dict[str, Any]) -> TimeSpan | None:
    """When a segment or a word was spoken. Transformers gives no end where the audio stops inside a segment."""
    start, end, scale = record.get("start"), record.get("end"), 1.0
    if isinstance(pair := record.get("timestamp"), list) and len(pair) == 2:
        start, end = pair
    elif isinstance(offsets := record.get("offsets"), dict):
        start, end, scale = offsets.get("from"), offsets.get("to"), 0.001
    if start is None:
        return None
    start = _parse_seconds(place, start, scale)
    if end is None:
        return start, start + len(str(record.get("text", ""))) / _CHARACTERS_PER_SECOND
    return start, max(start, _parse_seconds(place, end, scale))


def _time_words(place: Location, text: str, words: list[Any], offset: float, span: TimeSpan | None) -> Doubles | None:
    """The times of the text's words: those in the list of `words`, or else the span shared out by their lengths."""
    timed = [(word, own) for word in words if isinstance(word, dict) and (own := _parse_span(place, word))]
    if timed:
        times = unknown_times(len(split_tokens(text)))
        spellings = [str(get_first(word, ("word", "text"))) for word, _ in timed]
        for positions, (_, (start, end)) in zip(locate_tokens(spellings, text), timed, strict=True):
            for position in positions:
                times[position] = np.fmin(times[position, 0], start), np.fmax(times[position, 1], end)
        if filled := fill_times(times):
            return np.array(filled) + offset
    return spread_times(span, split_tokens(text)) if span and split_tokens(text) else None
