"""Confusion networks: Kaldi's sausages, SRILM's word meshes, and Moses's."""

import re
from collections.abc import Iterator
from itertools import groupby

from fstmt.core.arrays import Doubles
from fstmt.core.lines import FilePath, read_lines, split_tokens
from fstmt.formats.drafts import (
    Draft,
    Place,
    ReadOptions,
    is_id,
    is_number,
    network_draft,
    probability_costs,
    with_costs,
)
from fstmt.formats.symbols import Speller

_Bin = tuple[int, list[str]]  # a line number, and words with their scores
_SCORE_LIKE = re.compile(r"-?\d\.\d+(?:e-?\d+)?")
_MOST_SCORES = 10


def _numbered_fields(path: FilePath, options: ReadOptions) -> Iterator[_Bin]:
    return enumerate(map(split_tokens, read_lines(path, options.encoding)), 1)


def _unpack(place: Place, bins: list[_Bin], stride: int = 2) -> tuple[list[int], list[str], Doubles]:
    """The size of each bin, the words, and each word's first score."""
    for line, fields in bins:
        if not fields or len(fields) % stride:
            raise place.error("expected pairs of a word and its probability", line)
    flat = [field for _, fields in bins for field in fields]
    lines = [line for line, fields in bins for _ in fields[::stride]]
    return [len(fields) // stride for _, fields in bins], flat[::stride], place.numbers(flat[1::stride], lines)


def _posterior_costs(place: Place, posteriors: Doubles) -> Doubles:
    if (posteriors < -1e-3).any():
        raise place.error("a probability is negative")
    return probability_costs(posteriors)


def read_sausages(path: FilePath, options: ReadOptions) -> Iterator[Draft]:
    speller = Speller(options)
    for line, fields in _numbered_fields(path, options):
        if not fields:
            continue
        position = int(fields[0] != "[")
        place, bins = Place(path, line, fields[0] * position), []
        while position < len(fields):
            end = position + 1
            while end < len(fields) and (fields[end] != "]" or is_number("".join(fields[end + 1 : end + 2]))):
                end += 2
            if fields[position] != "[" or end >= len(fields):
                raise place.error("expected bins such as [ 17 0.9 0 0.1 ]")
            bins.append((line, fields[position + 1 : end]))
            position = end + 1
        sizes, labels, posteriors = _unpack(place, bins)
        yield network_draft(place, sizes, speller.tokens(labels, place), _posterior_costs(place, posteriors))


def read_meshes(path: FilePath, options: ReadOptions) -> Iterator[Draft]:
    place = Place(path, 1)
    header: dict[str, str] = {}
    bins: dict[int, _Bin] = {}
    for line, fields in _numbered_fields(path, options):
        if not fields or fields[0] in ("info", "reference", "hyps", "time"):
            continue
        if fields[0] in ("name", "numaligns", "posterior"):
            if bins or fields[0] in header:
                yield _mesh(place, header, bins)
                place, header, bins = Place(path, line), {}, {}
            header[fields[0]] = " ".join(fields[1:])
            place = place._replace(name=header.get("name", ""))
        elif fields[0] == "align" and len(fields) > 1 and is_id(fields[1]) and int(fields[1]) not in bins:
            bins[int(fields[1])] = (line, fields[2:])
        else:
            raise place.error(f"expected `align` and a new bin's number, not {' '.join(fields[:2])[:40]!r}", line)
    if header or bins:
        yield _mesh(place, header, bins)


def _mesh(place: Place, header: dict[str, str], bins: dict[int, _Bin]) -> Draft:
    place = place.or_file_name()
    if header.get("numaligns") != str(len(bins)):
        raise place.error(f"numaligns is {header.get('numaligns', 'missing')[:20]} but there are {len(bins)} bins")
    total = place.numbers([header.get("posterior", "1")])[0]
    sizes, tokens, posteriors = _unpack(place, [bins[index] for index in sorted(bins)])
    return network_draft(place, sizes, tokens, _posterior_costs(place, posteriors / (total if total > 0 else 1)))


def read_moses_networks(path: FilePath, options: ReadOptions) -> Iterator[Draft]:
    def scored() -> Iterator[tuple[tuple[Place, list[int], list[str]], Place, Doubles]]:
        for is_network, lines in groupby(_numbered_fields(path, options), lambda line: bool(line[1])):
            if is_network:
                bins = list(lines)
                place = Place(path, bins[0][0])
                sizes, tokens, scores = _unpack(place, bins, _stride(bins))
                yield (place, sizes, tokens), place, scores

    return (network_draft(*network, costs) for network, costs in with_costs(scored(), options))


def _stride(bins: list[_Bin]) -> int:
    """One more than the number of scores after each word, which the file does not state."""

    def fits(fields: list[str], stride: int) -> bool:
        return len(fields) % stride == 0 and all(is_number(text) for at, text in enumerate(fields) if at % stride)

    fitting = (stride for stride in range(2, _MOST_SCORES + 2) if all(fits(fields, stride) for _, fields in bins))
    stride = next(fitting, 2)
    # Three scores also fit the pattern of one, but then the second "word" of every bin looks like a score.
    if all(len(fields) > stride and _SCORE_LIKE.fullmatch(fields[stride]) for _, fields in bins):
        is_normalised = all(abs(sum(map(float, filter(is_number, row[1::stride]))) - 1) < 1e-3 for _, row in bins)
        return stride if is_normalised else next(fitting, stride)
    return stride
