"""Hierarchical rules as Joshua and cdec write them: `[X] ||| ne [X,1] pas ||| not [X,1] ||| 0.3 1.2`."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from fstmt.core.errors import InputError
from fstmt.core.lines import FilePath, read_lines, split_tokens

MAX_GAPS = 2
MAX_SYMBOLS = 50  # on a source side
MAX_FEATURES = 100
_MAX_VALUE = 1e9
_HEAD = re.compile(r"\[(.+)\]")
_GAP = re.compile(r"\[(.+),([0-9]{1,9})\]")
_BARE_GAP = re.compile(r"\[(?:(.+),)?([0-9]{1,9})\]")  # cdec leaves a target side's nonterminal out
_SENTENCE_MARKS = {"<s>", "</s>"}


class Gap(NamedTuple):
    head: str
    number: int  # from 0, in source order


class Rule(NamedTuple):
    head: str
    source: list[str | Gap]
    target: list[str | Gap]
    features: dict[str, float]  # unnamed ones are called "0", "1", ...


def read_rules(path: FilePath, encoding: str = "utf-8") -> Iterator[Rule]:
    """A file's rules, apart from Joshua's glue rules: those for GOAL that only mark or lengthen the sentence."""
    names: set[str] = set()
    for number, line in enumerate(read_lines(path, encoding), 1):
        tokens = split_tokens(line)
        if not tokens or tokens[0].startswith("#"):
            continue
        try:
            rule = _rule(tokens)
            if not _is_glue(rule):
                _check(rule, names)
                yield rule
        except ValueError as problem:
            raise InputError(path, number, str(problem)) from None


def _rule(tokens: list[str]) -> Rule:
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
    target = [_target_symbol(token, gaps) for token in fields[2]]
    if any(
        sorted(each for each in side if isinstance(each, Gap)) != sorted(gaps.values()) for side in (source, target)
    ):
        raise ValueError("each gap must be on each side exactly once")
    return Rule(head[1], source, target, _features(fields[3] if len(fields) > 3 else []))


def _target_symbol(token: str, gaps: dict[int, Gap]) -> str | Gap:
    found = _BARE_GAP.fullmatch(token)
    if found and found[1] and int(found[2]) not in gaps:
        raise ValueError(f"the gap {token} is not on the source side")
    return gaps.get(int(found[2]), token) if found else token


def _features(tokens: list[str]) -> dict[str, float]:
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


def _check(rule: Rule, names: set[str]) -> None:
    gaps = sum(isinstance(symbol, Gap) for symbol in rule.source)
    names.update(rule.features)
    if gaps > MAX_GAPS:
        raise ValueError(f"the rule has {gaps} gaps; the limit is {MAX_GAPS}")
    if len(rule.source) == gaps < 2:
        raise ValueError("a source side needs a word or two gaps; leave out unary rules, as glue is built in")
    if len(rule.source) > MAX_SYMBOLS:
        raise ValueError(f"the source side is longer than the limit of {MAX_SYMBOLS} words and gaps")
    if len(names) > MAX_FEATURES:
        raise ValueError(f"the grammar has more than the limit of {MAX_FEATURES} different features")
