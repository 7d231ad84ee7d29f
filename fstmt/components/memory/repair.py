"""Finding each sentence's close match in a memory, and planning its repair."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from fstmt.cascade.batch import Batch
from fstmt.cascade.model import Model
from fstmt.cascade.quality.word_statistics import compute_word_statistics
from fstmt.cascade.results import Match
from fstmt.components.memory.alignment import TokenisedPair, align_pairs, has_signature, tokenise_pair
from fstmt.components.memory.corrected_units import CorrectedUnits
from fstmt.components.memory.frame_paths import Frame, add_frames
from fstmt.components.memory.negations import Negations
from fstmt.components.memory.token_arcs import TokenArcs
from fstmt.core.vocab import UNKNOWN
from fstmt.models.memory.entries import Entries
from fstmt.models.memory.frames import NewSentence, plan_frame
from fstmt.models.memory.linked_pairs import LinkedPair
from fstmt.models.memory.segment_index import NO_SEGMENT, SegmentIndex, split_pair
from fstmt.text.messages import NOT_PLURAL
from fstmt.text.verbatim import Sentence

_LEAST_SIMILARITY, _LEAST_PERCENT = 0.55, 50  # by words, and by characters


class Memory(NamedTuple):
    """What a repair needs to know of a memory."""

    name: str
    entries: Entries
    segments: SegmentIndex
    preference: float


class _CloseMatch(NamedTuple):
    sentence: int
    similarity: float  # by words, from 0 to 1
    match: Match
    pair: TokenisedPair
    tokens: list[str]  # of the new sentence
    negation_links: list[int]


def add_repairs(batch: Batch, model: Model, memory: Memory) -> Batch:
    """A batch of text with a frame for each sentence that has a close match. The memory's must be its last feature."""
    lines = [line or "" for line in batch.lines]
    if not (found := list(_find_close_matches(lines, model, memory))):
        return batch
    corrections = model.select(CorrectedUnits)
    tokens = {each.sentence: each.tokens for each in found}
    arcs, frames = TokenArcs(batch, [tokens.get(sentence, []) for sentence in range(len(lines))]), []
    for (sentence, similarity, match, pair, own, negation_links), links in zip(
        found, align_pairs(model, (each.pair for each in found)).to_lists(), strict=True
    ):
        taken, joined = arcs.list_taken(sentence)
        taken += [position for position, token in enumerate(own) if has_signature(token)]
        for units in corrections:
            taken += units.list_overruled(model, own, pair.target)
        stored = LinkedPair(pair.source, pair.target, links + negation_links, pair.verbatim)
        if slots := plan_frame(stored, NewSentence(own, taken, joined)):
            frames.append(Frame(sentence, own, slots, match, similarity + memory.preference))
    return add_frames(batch, model, arcs, frames) if frames else batch


def _find_close_matches(lines: Sequence[str], model: Model, memory: Memory) -> Iterator[_CloseMatch]:
    entries, index = memory.entries, memory.segments
    closest, similarities = index.find_closest(lines, _LEAST_SIMILARITY)
    negations = model.derive(Negations)
    split_entry = cache(lambda row: split_pair(entries.sources[row], entries.targets[row]))  # many may match in one
    for sentence in np.flatnonzero(closest != NO_SEGMENT).tolist():
        line, (row, part) = lines[sentence], index.locate(int(closest[sentence]))
        number = get_plural_number(line)
        if number != entries.numbers[row]:  # another plural form has the same source
            if (sibling := entries.look_up(entries.sources[row], entries.contexts[row], number)) is None:
                continue
            row = sibling[0]
        segments = split_entry(row)
        is_whole = len(segments) == 1
        for source, target in segments[part : part + 1]:
            pair, tokens = tokenise_pair(model, source, target), model.text.source_tokens(line)
            percent = min(int(100 * Levenshtein.normalized_similarity(source, line)), 99)
            if (
                percent >= _LEAST_PERCENT
                and pair.is_alignable
                and negations.agree(line, tokens, (source, target), pair)
            ):
                match = Match(
                    memory.name,
                    percent,
                    *((entries.sources[row], entries.targets[row]) if is_whole else (str(source), str(target))),
                )
                pair, links = _swap_names(model, pair, tokens), negations.link((source, target), pair)
                yield _CloseMatch(sentence, float(similarities[sentence]), match, pair, tokens, links)


def _swap_names(model: Model, pair: TokenisedPair, tokens: list[str]) -> TokenisedPair:
    """The pair with a new name in the place of one that its translation has in a compound, as in `PIN-Code`."""
    if not any("-" in word for word in pair.target):
        return pair
    source, target, words = pair.source.copy(), pair.target.copy(), model.derive_from_table(compute_word_statistics)
    for edit in Levenshtein.editops(source, tokens):
        if edit.tag == "replace" and (new := tokens[edit.dest_pos]).isalpha():
            place = edit.src_pos
            word = model.source_vocab.ids.get(new, UNKNOWN)
            holders = [index for index, each in enumerate(target) if source[place].lower() in each.lower().split("-")]
            is_name = not words.uses[word] or words.copied_share[word] > 0.5
            if is_name and len(holders) == 1 and len(parts := target[holders[0]].split("-")) > 1:
                target[holders[0]] = "-".join(new if each.lower() == source[place].lower() else each for each in parts)
                source[place] = new
    return pair._replace(source=source, target=target)


def get_plural_number(sentence: str) -> int:
    """The number that a sentence of a plural message is translated for, if it holds the count."""
    return sentence.counter.number if isinstance(sentence, Sentence) and sentence.counter else NOT_PLURAL
