"""Scored n-best lists: Moses's `id ||| text ||| features ||| score`, JSON, or tab-separated columns."""

import re
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import chain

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
from fstmt.formats.recogniser_json import (
    ID_KEYS,
    SCORE_KEYS,
    TEXT_KEYS,
    Lines,
    Transcript,
    get_first,
    parse_transcripts,
)
from fstmt.formats.separated import escape_bars, unescape_bars
from fstmt.fst.build import prefix_trees
from fstmt.fst.graph import Graph
from fstmt.fst.lattice import Hypothesis
from fstmt.fst.times import unknown_times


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
    rows = (parse_transcripts if is_json else _parse_moses_rows if is_moses else _parse_table_rows)(
        path, chain([first], lines)
    )
    for hypotheses, costs in convert_scores_to_costs(_group_by_utterance(rows), options, bounded=True):
        ranks = np.arange(len(costs), dtype=np.float64)
        lattice = _build_prefix_tree(hypotheses, ranks if hypotheses[0].score is None else costs)
        yield lattice._replace(word_of=str if is_moses else token_to_word)


def _group_by_utterance(rows: Iterable[Transcript]) -> Iterator[tuple[list[Transcript], Location, Doubles]]:
    """Group consecutive rows by utterance, and parse their scores. The scores of an unscored list are NaN."""
    seen = set()
    for hypotheses in group_rivals(rows):
        place = hypotheses[0].place
        if (key := _identify_utterance(hypotheses[0])) in seen and not hypotheses[-1].is_last:
            raise place.error("its hypotheses are not together; sort the file by id")
        seen.add(key)
        if all(row.score is None for row in hypotheses):
            yield hypotheses, place, np.full(len(hypotheses), np.nan)
        else:
            lines = [row.place.line or 0 for row in hypotheses]
            yield hypotheses, place, place.parse_numbers([row.score or "" for row in hypotheses], lines)


def group_rivals(rows: Iterable[Transcript]) -> Iterator[list[Transcript]]:
    """Each utterance's hypotheses. Unlike `groupby`, it reads no further after one that is known to be the last."""
    held: list[Transcript] = []
    for row in rows:
        if held and _identify_utterance(row) != _identify_utterance(held[0]):
            yield held
            held = []
        held.append(row)
        if row.is_last:
            yield held
            held = []
    if held:
        yield held


def _identify_utterance(row: Transcript) -> Hashable:
    """Timed segments may all have their recording's id, and one file may hold several that count from 0."""
    return (row.place.name, row.span) if row.place.name else row.record


def _build_prefix_tree(hypotheses: list[Transcript], costs: Doubles) -> RawLattices:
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
    raw = RawLattices([place], shapes, graph.sources(), graph.next_state, tokens, columns, {"posterior": 1.0})
    timed = [row for row in (hypotheses[index] for index in order) if row.word_times is not None]
    return raw.with_times(_time_prefix_tree(graph, tokens, timed)) if timed else raw


def _time_prefix_tree(tree: Graph, tokens: list[str], ranked: list[Transcript]) -> Doubles:
    """For each arc, the time of its word in the best hypothesis that passes through it."""
    arc_of = {key: arc for arc, key in enumerate(zip(tree.sources().tolist(), tokens, strict=True))}
    times = unknown_times(len(tokens))
    for row in reversed(ranked):
        path: list[int] = []
        for word in split_tokens(row.text):
            path.append(arc_of[int(tree.next_state[path[-1]]) if path else 0, word])
        times[path] = row.word_times
    return times


def _parse_moses_rows(path: FilePath, lines: Lines) -> Iterator[Transcript]:
    for number, line in lines:
        fields = line.split("|||")
        place = Location(path, number, unescape_bars(fields[0].strip()))
        # Alignments may follow the score, and in other programs' lists the text may hold the separator as a word.
        last = next((index for index in range(len(fields) - 1, 1, -1) if is_number(fields[index])), None)
        if last is None:
            raise place.error("expected `id ||| text ||| features ||| score`")
        yield Transcript(place, unescape_bars("|||".join(fields[1 : max(last - 1, 2)])), fields[last])


def _parse_table_rows(path: FilePath, lines: Lines) -> Iterator[Transcript]:
    """The columns are id, text and score, the last two in either order, unless a header names them."""
    names: list[str] = []
    for number, line in lines:
        fields = line.split("\t")
        if all(len(field) > 1 and field[0] == field[-1] == '"' for field in fields):
            fields = [field[1:-1].replace('""', '"') for field in fields]
        if not names:
            names = [field.strip().lower() for field in fields]
            found = [bool(set(names) & set(keys)) for keys in (ID_KEYS, TEXT_KEYS, SCORE_KEYS)]
            if found[0] and found[1]:
                continue
            if sum(found) > 1:
                raise Location(path, number).error("the header must name the columns id and text")
            score_first = len(fields) > 2 and is_number(fields[1]) and not is_number(fields[2])
            names = ["id", "score", "text"] if score_first else ["id", "text", "score"][: max(len(fields), 2)]
        if len(fields) < len(names) or "".join(fields[len(names) :]).strip():
            raise Location(path, number).error(f"expected these columns, with tabs between: {', '.join(names)}")
        record = dict(zip(names, fields, strict=False))
        if not (place := Location(path, number, get_first(record, ID_KEYS).strip())).name:
            raise place.error("the id is missing")
        yield Transcript(place, get_first(record, TEXT_KEYS), get_first(record, SCORE_KEYS))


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
