"""Hierarchical rules as Joshua and cdec write them: `[X] ||| ne [X,1] pas ||| not [X,1] ||| 0.3 1.2`."""

import math
import re
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from fstmt.core.errors import InputError
from fstmt.core.lines import FilePath, read_lines, split_tokens

MAX_GAPS = 10
MAX_SYMBOLS = 50  # on a source side
MAX_FEATURES = 100
_MAX_VALUE = 1e9
_HEAD = re.compile(r"\[(.+)\]")
_GAP = re.compile(r"\[(.+),([0-9]{1,9})\]")
_BARE_GAP = re.compile(r"\[(?:(.+),)?([0-9]{1,9})\]")  # cdec leaves a target side's nonterminal out
_LINK = re.compile(r"([0-9]{1,9})-([0-9]{1,9})")
_SENTENCE_MARKS = {"<s>", "</s>"}


class Gap(NamedTuple):
    """A nonterminal on one side of a rule. `head` is its label."""

    head: str
    number: int  # from 0, in source order


class Rule(NamedTuple):
    """A synchronous context-free rule. `head` is its left-hand side, and each gap occurs once on either side."""

    head: str
    source: list[str | Gap]
    target: list[str | Gap]
    features: dict[str, float]  # unnamed ones are called "0", "1", ...
    links: tuple[tuple[int, int], ...] = ()  # between words, by their places among the symbols of the two sides


def read_rules(path: FilePath, encoding: str = "utf-8") -> Iterator[Rule]:
    """A file's rules, apart from Joshua's glue rules: those for GOAL that only mark or lengthen the sentence.

    Unary rules come last, each after those that give the nonterminal of its gap.
    """
    names, unary = set[str](), dict[str, list[tuple[str, int, Rule]]]()
    for number, line in enumerate(read_lines(path, encoding), 1):
        tokens = split_tokens(line)
        if not tokens or tokens[0].startswith("#"):
            continue
        try:
            rule = _parse_rule(tokens)
            if _is_glue(rule):
                continue
            _check_limits(rule, names)
        except ValueError as problem:
            raise InputError(path, number, str(problem)) from None
        if len(rule.source) == 1 and isinstance(gap := rule.source[0], Gap):
            unary.setdefault(rule.head, []).append((gap.head, number, rule))
        else:
            yield rule
    try:
        order = TopologicalSorter({head: [each[0] for each in own] for head, own in unary.items()}).static_order()
        yield from (rule for head in order for *_, rule in unary.get(head, ()))
    except CycleError as error:
        cycle = error.args[1]
        number = next(number for gap, number, _ in unary[cycle[1]] if gap == cycle[0])
        raise InputError(path, number, f"unary rules go round in a circle: {', '.join(cycle[:10])}") from None


def _parse_rule(tokens: list[str]) -> Rule:
    """Parse a line's tokens. Raises ValueError if they are malformed."""
    fields: list[list[str]] = [[]]
    for token in tokens:
        fields.append([]) if token == "|||" else fields[-1].append(token)
    if not 3 <= len(fields) <= 5 or len(fields[0]) != 1 or not (head := _HEAD.fullmatch(fields[0][0])):
        raise ValueError("a rule looks like [X] ||| source ||| target ||| values")
    gaps: dict[int, Gap] = {}
    source: list[str | Gap] = []
    for token in fields[1]:
        found = _GAP.fullmatch(token)
        source.append(gaps.setdefault(int(found[2]), Gap(found[1], len(gaps))) if found else token)
    target = [_parse_target_symbol(token, gaps) for token in fields[2]]
    if any(
        sorted(each for each in side if isinstance(each, Gap)) != sorted(gaps.values()) for side in (source, target)
    ):
        raise ValueError("each gap must be on each side exactly once")
    values, links = [*fields[3:], [], []][:2]
    return Rule(head[1], source, target, _parse_features(values), tuple(_parse_links(links, source, target)))


def _parse_links(tokens: list[str], source: list[str | Gap], target: list[str | Gap]) -> Iterator[tuple[int, int]]:
    """The links that join two words. Some tools keep other things in this field."""
    for found in filter(None, map(_LINK.fullmatch, tokens)):
        i, j = int(found[1]), int(found[2])
        if i < len(source) and j < len(target) and isinstance(source[i], str) and isinstance(target[j], str):
            yield i, j


def _parse_target_symbol(token: str, gaps: dict[int, Gap]) -> str | Gap:
    """The source side's Gap that the token refers to, or else the token as a word."""
    found = _BARE_GAP.fullmatch(token)
    if found and found[1] and int(found[2]) not in gaps:
        raise ValueError(f"the gap {token} is not on the source side")
    return gaps.get(int(found[2]), token) if found else token


def _parse_features(tokens: list[str]) -> dict[str, float]:
    """Parse values written as `name=number`, or as bare numbers, which are named by their position among those."""
    features, unnamed = {}, 0
    for token in tokens:
        name, _, text = token.rpartition("=")
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not abs(value) <= _MAX_VALUE:
            raise ValueError(f"{token} is not a value: a number of size {_MAX_VALUE:,.0f} at most, or name=number")
        features[name or str(unnamed)] = value
        unnamed += not name
    return features


def _is_glue(rule: Rule) -> bool:
    words = {symbol for symbol in rule.source if isinstance(symbol, str)}
    return rule.head == "GOAL" and rule.source == rule.target and words <= _SENTENCE_MARKS


def _check_limits(rule: Rule, feature_names: set[str]) -> None:
    """Raise ValueError for a rule that the decoder cannot use. Adds its features to `feature_names`."""
    gaps = sum(isinstance(symbol, Gap) for symbol in rule.source)
    feature_names.update(rule.features)
    if gaps > MAX_GAPS:
        raise ValueError(f"the rule has {gaps} gaps; the limit is {MAX_GAPS}")
    if not rule.source:
        raise ValueError("a source side needs a word or a gap")
    if len(rule.source) > MAX_SYMBOLS:
        raise ValueError(f"the source side is longer than the limit of {MAX_SYMBOLS} words and gaps")
    if len(feature_names) > MAX_FEATURES:
        raise ValueError(f"the grammar has more than the limit of {MAX_FEATURES} different features")
