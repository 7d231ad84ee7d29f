"""Scored n-best lists: Moses's `id ||| text ||| features ||| score`, JSON Lines, or tab-separated columns."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import chain, groupby
from typing import Any, NamedTuple

import numpy as np

from fstmt.core.arrays import Doubles
from fstmt.core.lines import FilePath, read_lines, split_tokens
from fstmt.core.vocab import EPSILON, Vocab
from fstmt.formats.lattice_builder import (
    MAX_COST,
    Location,
    RawLattices,
    ReadOptions,
    convert_scores_to_costs,
    is_number,
)
from fstmt.formats.nonwords import NO_WORD, token_to_word
from fstmt.formats.separated import escape_bars, unescape_bars
from fstmt.fst.build import prefix_trees
from fstmt.fst.lattice import Hypothesis

_ID_KEYS = ("id", "utt", "utt_id", "utterance", "key")
_TEXT_KEYS = ("text", "hypothesis", "transcript")
_SCORE_KEYS = ("score", "logprob", "avg_logprob", "confidence", "probability")
_LIST_KEYS = ("hypotheses", "nbest", "alternatives")
_UTTERANCE_KEYS = {*_ID_KEYS, *_LIST_KEYS}

_Lines = Iterable[tuple[int, str]]


class _Row(NamedTuple):
    """One hypothesis, with its score not yet parsed."""

    place: Location
    text: str
    score: str | None
    record: int = -1  # tells utterances apart that have no id


def read_nbest(path: FilePath, options: ReadOptions) -> Iterator[RawLattices]:
    """Read each utterance's hypotheses as a prefix-tree lattice. Hypotheses without scores cost their rank."""
    lines = ((number, line) for number, line in enumerate(read_lines(path, options.encoding), 1) if line.strip())
    if (first := next(lines, None)) is None:
        return
    is_json = first[1].lstrip().startswith(("{", "["))
    # Moses's lists come from translators, fstmt among them: they hold logs, and no fillers.
    is_moses = not is_json and bool(re.match(r"[^\t]*(\t\|\|\|.*)?\|\|\|", first[1]))
    if is_moses and options.scores == "auto":
        options = replace(options, scores="log")
    rows = (_parse_json_rows if is_json else _parse_moses_rows if is_moses else _parse_table_rows)(
        path, chain([first], lines)
    )
    for hypotheses, costs in convert_scores_to_costs(_group_by_utterance(rows), options, bounded=True):
        ranks = np.arange(len(costs), dtype=np.float64)
        lattice = _build_prefix_tree(hypotheses, ranks if hypotheses[0].score is None else costs)
        yield lattice._replace(word_of=str if is_moses else token_to_word)


def _group_by_utterance(rows: Iterable[_Row]) -> Iterator[tuple[list[_Row], Location, Doubles]]:
    """Group consecutive rows by utterance, and parse their scores. The scores of an unscored list are NaN."""
    seen = set()
    for (name, _), group in groupby(rows, lambda row: (row.place.name, row.place.name or row.record)):
        hypotheses = list(group)
        place = hypotheses[0].place
        if name and name in seen:
            raise place.error("its hypotheses are not together; sort the file by id")
        seen.add(name)
        if all(row.score is None for row in hypotheses):
            yield hypotheses, place, np.full(len(hypotheses), np.nan)
        else:
            lines = [row.place.line or 0 for row in hypotheses]
            yield hypotheses, place, place.parse_numbers([row.score or "" for row in hypotheses], lines)


def _build_prefix_tree(hypotheses: list[_Row], costs: Doubles) -> RawLattices:
    place, order = hypotheses[0].place, np.argsort(costs, kind="stable")[: max((costs < np.inf).sum(), 1)]
    if not (np.abs(costs[order]) < MAX_COST).all():
        raise place.error("a score is out of range")
    sentences = [split_tokens(hypotheses[index].text) for index in order]
    place.check_size(sum(map(len, sentences)))
    vocab = Vocab(chain.from_iterable(sentences))
    graph = prefix_trees(np.array([0, len(order)]), vocab.encode(sentences), costs[order, None])
    tokens = [NO_WORD if label == EPSILON else vocab.spellings[label] for label in graph.label.tolist()]
    shapes = np.array([[graph.states, len(tokens), 0, graph.states - 1]])
    columns = {"posterior": graph.features[:, 0]}
    return RawLattices([place], shapes, graph.sources(), graph.next_state, tokens, columns, {"posterior": 1.0})


def _parse_moses_rows(path: FilePath, lines: _Lines) -> Iterator[_Row]:
    for number, line in lines:
        fields = line.split("|||")
        place = Location(path, number, unescape_bars(fields[0].strip()))
        # Alignments may follow the score, and in other programs' lists the text may hold the separator as a word.
        last = next((index for index in range(len(fields) - 1, 1, -1) if is_number(fields[index])), None)
        if last is None:
            raise place.error("expected `id ||| text ||| features ||| score`")
        yield _Row(place, unescape_bars("|||".join(fields[1 : max(last - 1, 2)])), fields[last])


def _get_first(record: dict[str, Any], keys: tuple[str, ...]) -> Any:
    return next((record[key] for key in keys if record.get(key) is not None), None)


def _parse_json_records(path: FilePath, lines: _Lines) -> Iterator[tuple[int, Any]]:
    """Parse JSON Lines or a single JSON value, with line numbers. A list of utterances yields each of its items."""
    remaining = iter(lines)
    for index, (number, text) in enumerate(remaining):
        if index == 0 and not text.rstrip().endswith(("}", "]")):
            text = "\n".join([text, *(line for _, line in remaining)])
        try:
            value = json.loads(text)
        except (ValueError, RecursionError) as error:
            line = number + getattr(error, "lineno", 1) - 1
            raise Location(path, line).error(f"this is not JSON: {getattr(error, 'msg', error)}") from None
        items = value if isinstance(value, list) else []
        if any(isinstance(item, list) or (isinstance(item, dict) and item.keys() & _UTTERANCE_KEYS) for item in items):
            yield from ((number, item) for item in items)
        else:
            yield number, value


def _parse_json_rows(path: FilePath, lines: _Lines) -> Iterator[_Row]:
    for serial, (number, record) in enumerate(_parse_json_records(path, lines)):
        record = {"hypotheses": record} if isinstance(record, list) else record if isinstance(record, dict) else {}
        name, hypotheses = _get_first(record, _ID_KEYS), _get_first(record, _LIST_KEYS)
        place = Location(path, number, "" if name is None else str(name))
        for item in [record] if not isinstance(hypotheses, list) else hypotheses or [""]:
            item = item if isinstance(item, dict) else {"text": item}
            text, score = _get_first(item, _TEXT_KEYS), _get_first(item, _SCORE_KEYS)
            if not isinstance(text, str) or re.search("[\ud800-\udfff]", text + place.name):
                raise Location(path, number).error('expected {"id": "a", "text": "some words", "score": -1.5}')
            yield _Row(place, text, None if score is None else str(score), serial)


def _parse_table_rows(path: FilePath, lines: _Lines) -> Iterator[_Row]:
    """The columns are id, text and score, the last two in either order, unless a header names them."""
    names: list[str] = []
    for number, line in lines:
        fields = line.split("\t")
        if all(len(field) > 1 and field[0] == field[-1] == '"' for field in fields):
            fields = [field[1:-1].replace('""', '"') for field in fields]
        if not names:
            names = [field.strip().lower() for field in fields]
            found = [bool(set(names) & set(keys)) for keys in (_ID_KEYS, _TEXT_KEYS, _SCORE_KEYS)]
            if found[0] and found[1]:
                continue
            if sum(found) > 1:
                raise Location(path, number).error("the header must name the columns id and text")
            score_first = len(fields) > 2 and is_number(fields[1]) and not is_number(fields[2])
            names = ["id", "score", "text"] if score_first else ["id", "text", "score"][: max(len(fields), 2)]
        if len(fields) < len(names) or "".join(fields[len(names) :]).strip():
            raise Location(path, number).error(f"expected these columns, with tabs between: {', '.join(names)}")
        record = dict(zip(names, fields, strict=False))
        if not (place := Location(path, number, _get_first(record, _ID_KEYS).strip())).name:
            raise place.error("the id is missing")
        yield _Row(place, _get_first(record, _TEXT_KEYS), _get_first(record, _SCORE_KEYS))


def moses_line(name: str, hypothesis: Hypothesis) -> str:
    """Format a hypothesis as a line of a Moses n-best list. The format has scores, which are negated costs."""
    scores = [0.0 - cost for cost in [*hypothesis.features.values(), hypothesis.cost]]
    return _make_moses_template(*hypothesis.features) % (
        escape_bars(name),
        escape_bars(" ".join(hypothesis.words)),
        *scores,
    )


@lru_cache
def _make_moses_template(*features: str) -> str:
    fields = " ".join(f"{feature.replace('%', '%%')}= %.7g" for feature in features)
    return f"%s ||| %s ||| {fields} ||| %.7g"
