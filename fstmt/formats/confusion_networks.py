"""Reading confusion networks: Kaldi's sausages, SRILM's word meshes, and Moses's format."""

import re
from collections.abc import Iterator
from itertools import groupby

from fstmt.core.arrays import Doubles
from fstmt.core.lines import FilePath, read_lines, split_tokens
from fstmt.formats.lattice_builder import (
    Location,
    RawLattices,
    ReadOptions,
    convert_scores_to_costs,
    is_id,
    is_number,
    make_raw_confusion_network,
    probabilities_to_costs,
)
from fstmt.formats.symbol_tables import LabelDecoder

_Bin = tuple[int, list[str]]  # a line number, and words with their scores
_SCORE_LIKE = re.compile(r"-?\d\.\d+(?:e-?\d+)?")
_MAX_SCORES_PER_WORD = 10


def _read_numbered_fields(path: FilePath, options: ReadOptions) -> Iterator[_Bin]:
    return enumerate(map(split_tokens, read_lines(path, options.encoding)), 1)


def _parse_bins(location: Location, bins: list[_Bin], stride: int = 2) -> tuple[list[int], list[str], Doubles]:
    """The size of each bin, the words, and each word's first score."""
    for line, fields in bins:
        if not fields or len(fields) % stride:
            raise location.error("expected pairs of a word and its probability", line)
    flat = [field for _, fields in bins for field in fields]
    lines = [line for line, fields in bins for _ in fields[::stride]]
    return [len(fields) // stride for _, fields in bins], flat[::stride], location.parse_numbers(flat[1::stride], lines)


def _posteriors_to_costs(location: Location, posteriors: Doubles) -> Doubles:
    if (posteriors < -1e-3).any():
        raise location.error("a probability is negative")
    return probabilities_to_costs(posteriors)


def read_sausages(path: FilePath, options: ReadOptions) -> Iterator[RawLattices]:
    """Read Kaldi's sausages: on each line an optional id, and then bins such as `[ 17 0.9 0 0.1 ]`."""
    label_decoder = LabelDecoder(options)
    for line, fields in _read_numbered_fields(path, options):
        if not fields:
            continue
        position = int(fields[0] != "[")
        location, bins = Location(path, line, fields[0] * position), []
        while position < len(fields):
            end = position + 1
            while end < len(fields) and (fields[end] != "]" or is_number("".join(fields[end + 1 : end + 2]))):
                end += 2
            if fields[position] != "[" or end >= len(fields):
                raise location.error("expected bins such as [ 17 0.9 0 0.1 ]")
            bins.append((line, fields[position + 1 : end]))
            position = end + 1
        sizes, labels, posteriors = _parse_bins(location, bins)
        yield make_raw_confusion_network(
            location, sizes, label_decoder.decode(labels, location), _posteriors_to_costs(location, posteriors)
        )


def read_meshes(path: FilePath, options: ReadOptions) -> Iterator[RawLattices]:
    """Read SRILM's word meshes: a header, and then a line `align N word posterior ...` for each bin."""
    location = Location(path, 1)
    header: dict[str, str] = {}
    bins: dict[int, _Bin] = {}
    for line, fields in _read_numbered_fields(path, options):
        if not fields or fields[0] in ("info", "reference", "hyps", "time"):
            continue
        if fields[0] in ("name", "numaligns", "posterior"):
            if bins or fields[0] in header:
                yield _build_mesh(location, header, bins)
                location, header, bins = Location(path, line), {}, {}
            header[fields[0]] = " ".join(fields[1:])
            location = location._replace(name=header.get("name", ""))
        elif fields[0] == "align" and len(fields) > 1 and is_id(fields[1]) and int(fields[1]) not in bins:
            bins[int(fields[1])] = (line, fields[2:])
        else:
            raise location.error(f"expected `align` and a new bin's number, not {' '.join(fields[:2])[:40]!r}", line)
    if header or bins:
        yield _build_mesh(location, header, bins)


def _build_mesh(location: Location, header: dict[str, str], bins: dict[int, _Bin]) -> RawLattices:
    """One mesh as a confusion network, with its posteriors divided by the header's total."""
    location = location.with_default_name()
    if header.get("numaligns") != str(len(bins)):
        raise location.error(f"numaligns is {header.get('numaligns', 'missing')[:20]} but there are {len(bins)} bins")
    total = location.parse_numbers([header.get("posterior", "1")])[0]
    sizes, tokens, posteriors = _parse_bins(location, [bins[index] for index in sorted(bins)])
    return make_raw_confusion_network(
        location, sizes, tokens, _posteriors_to_costs(location, posteriors / (total if total > 0 else 1))
    )


def read_moses_networks(path: FilePath, options: ReadOptions) -> Iterator[RawLattices]:
    """Read Moses's confusion networks: a line of words and scores for each bin, and a blank line after each network."""

    def parse_networks() -> Iterator[tuple[tuple[Location, list[int], list[str]], Location, Doubles]]:
        for is_network, lines in groupby(_read_numbered_fields(path, options), lambda line: bool(line[1])):
            if is_network:
                bins = list(lines)
                location = Location(path, bins[0][0])
                sizes, tokens, scores = _parse_bins(location, bins, _infer_stride(bins))
                yield (location, sizes, tokens), location, scores

    return (
        make_raw_confusion_network(*network, costs)
        for network, costs in convert_scores_to_costs(parse_networks(), options)
    )


def _infer_stride(bins: list[_Bin]) -> int:
    """The number of fields for each word: the word and its scores. The file does not state it."""

    def fits(fields: list[str], stride: int) -> bool:
        return len(fields) % stride == 0 and all(is_number(text) for at, text in enumerate(fields) if at % stride)

    fitting = (
        stride for stride in range(2, _MAX_SCORES_PER_WORD + 2) if all(fits(fields, stride) for _, fields in bins)
    )
    stride = next(fitting, 2)
    # Three scores also fit the pattern of one, but then the second "word" of every bin looks like a score.
    if all(len(fields) > stride and _SCORE_LIKE.fullmatch(fields[stride]) for _, fields in bins):
        is_normalised = all(abs(sum(map(float, filter(is_number, row[1::stride]))) - 1) < 1e-3 for _, row in bins)
        return stride if is_normalised else next(fitting, stride)
    return stride
