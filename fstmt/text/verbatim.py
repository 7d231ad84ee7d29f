"""Sentences with literals: placeholders, addresses and code, each of which is one token and is written as it was typed.

The tokeniser and the recaser never see a literal. They work on the sentence with a neutral stand-in in its place.
"""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import count, zip_longest
from typing import NamedTuple

import regex

from fstmt.text.accelerators import Convention
from fstmt.text.counters import Count
from fstmt.text.placeholders import FILLER

is_spaced_letter = regex.compile(
    r"[[\p{L}\p{M}\p{N}]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=Complex_Context}ー]]", regex.VERSION1
).match
_ENCLITIC = re.compile(r"['’][^\W\d]{1,2}\b").match
_FULL_WIDTH_MARKS = tuple("，。、；：！？）")  # no space comes before them
# A literal of this form stands for itself, as the tokeniser keeps it whole and a corpus shows how to space it.
_STAND_IN = re.compile(r"(\{[0-9]+\}|%(?:[0-9]\$)?l{0,2}[sdifu])")


class Literal(NamedTuple):
    """Where a literal is in its sentence."""

    start: int
    end: int
    is_positional: bool


class Sentence(str):
    """A sentence without its tags, and what protection has to know about it."""

    literals: Sequence[Literal]
    escapes: Mapping[str, str]  # how its format writes a character that would start a placeholder
    needs_links: bool  # whether tags are to be placed in its translation
    convention: Convention | None = None  # of its catalogue, if it has a mark that may be an accelerator
    counter: Count | None = None  # the literal that the model reads as a number

    @staticmethod
    def of(text: str, literals: Sequence[Literal], escapes: Mapping[str, str], needs_links: bool) -> "Sentence":
        sentence = Sentence(text)
        sentence.literals, sentence.escapes, sentence.needs_links = literals, escapes, needs_links
        return sentence

    def mark_translation(self, text: str) -> "Sentence":
        """A translation of this sentence as a sentence with the same literals, for a further system to read."""
        known = sorted({*self.literal_texts, *self.escapes.values()}, key=len, reverse=True)
        matches = re.finditer("|".join(map(re.escape, known)), text) if known else ()
        found = (at for at in matches if at[0] in self.stand_ins and self._is_spaced_as_typed(at))
        literals = [Literal(*at.span(), at[0] in self._positional_counts) for at in found]
        translation = Sentence.of(text, literals, self.escapes, self.needs_links)
        translation.convention = self.convention
        return translation

    @cached_property
    def literal_texts(self) -> list[str]:
        return [self[start:end] for start, end, _ in self.literals]

    @cached_property
    def positional_texts(self) -> list[str]:
        return [self[start:end] for start, end, is_positional in self.literals if is_positional]

    @cached_property
    def stand_ins(self) -> dict[str, str]:
        """The stand-in for each literal's text. No stand-in is something else that the sentence has."""
        typed = set(_STAND_IN.findall(self))
        free = (each for each in map("{{{}}}".format, count()) if each not in typed)
        return {text: text if text in typed else next(free) for text in dict.fromkeys(self.literal_texts)}

    @cached_property
    def prose(self) -> list[str]:
        """The text before each literal and after the last, with its escapes undone."""
        starts, ends = [0, *(each.end for each in self.literals)], [*(each.start for each in self.literals), len(self)]
        texts = [self[start:end] for start, end in zip(starts, ends, strict=True)]
        for character, escaped in self.escapes.items():
            texts = [text.replace(escaped, character) for text in texts]
        return texts

    @cached_property
    def masked(self) -> str:
        """The sentence with stand-ins."""
        stand_ins = [*map(self.stand_ins.__getitem__, self.literal_texts), ""]
        prose = self.prose.copy()
        for index in range(1, len(prose)):
            # The tokeniser would misread %s's, and %s with a letter after it. `unmask` restores what touched.
            is_ending = _ENCLITIC(prose[index]) and not self.prose[index - 1].endswith(("'", "‘"))
            if is_ending or "a" <= prose[index][:1] <= "z":
                prose[index] = " " + prose[index]
        return "".join(map(str.__add__, prose, stand_ins))

    @cached_property
    def blanked(self) -> str:
        """The sentence with a sign that means nothing in the place of each character of a literal or escape."""
        characters = list(self)
        for start, end, _ in self.literals:
            characters[start:end] = FILLER * (end - start)
        text = "".join(characters)
        for escaped in self.escapes.values():
            text = text.replace(escaped, FILLER * len(escaped))
        return text

    def split_around_literals(self, split: Callable[[str], list[str]]) -> list[str]:
        """The literals, and the tokens into which `split` cuts the text between them."""
        pairs = zip_longest(map(split, self.prose), self.literal_texts)
        return [token for tokens, literal in pairs for token in (*tokens, literal) if token]

    def unmask_tokens(self, tokens: Sequence[str]) -> list[str]:
        """The tokens of `masked`, with the literals for their stand-ins."""
        return [self._texts.get(token, token) for token in tokens]

    def mask_tokens(self, tokens: Sequence[str]) -> list[str]:
        """A translation's tokens, with stand-ins for the literals. The positional ones are put in order."""
        tokens = self._restore_counter(tokens, self.counter) if self.counter else tokens
        places = [place for place, token in enumerate(tokens) if token in self._positional_counts]
        if Counter(tokens[place] for place in places) == self._positional_counts:
            ordered = dict(zip(places, self.positional_texts, strict=True))
            tokens = [ordered.get(place, token) for place, token in enumerate(tokens)]
        return [self.stand_ins.get(token, token) for token in tokens]

    def _restore_counter(self, tokens: Sequence[str], counter: Count) -> Sequence[str]:
        """The tokens with the placeholder for the number that it was read as, if it has gone."""
        if str(counter.number) not in tokens or tokens.count(counter.placeholder) >= self.literal_texts.count(
            counter.placeholder
        ):
            return tokens
        place = tokens.index(str(counter.number))
        return [*tokens[:place], counter.placeholder, *tokens[place + 1 :]]

    def unmask(self, translation: str) -> str:
        """A translation with the literals for their stand-ins. Each touches a word only if it did so as typed."""
        parts, escapes = _STAND_IN.split(translation), str.maketrans(dict(self.escapes))
        parts[::2] = [text.translate(escapes) for text in parts[::2]]
        waiting: dict[str, list[int]] = {}
        for number, text in reversed(list(enumerate(self.literal_texts))):
            waiting.setdefault(self.stand_ins[text], []).append(number)
        for place in range(1, len(parts), 2):
            if not waiting.get(parts[place]):  # a glossary or a grammar has written it
                parts[place] = self._texts.get(parts[place], parts[place])
                continue
            number = waiting[parts[place]].pop()
            before, after = parts[place - 1].rstrip(" "), parts[place + 1].lstrip(" ")
            if is_spaced_letter(before[-1:]):
                parts[place - 1] = before + " " * (not is_spaced_letter(self.prose[number][-1:]))
            if is_spaced_letter(after[:1]):
                parts[place + 1] = " " * (not is_spaced_letter(self.prose[number + 1][:1])) + after
            elif after.startswith(_FULL_WIDTH_MARKS):
                parts[place + 1] = after
            elif not after and place + 2 < len(parts):
                parts[place + 1] = " "  # two literals that touched would be one
            parts[place] = self.literal_texts[number]
        return "".join(parts)

    def _is_spaced_as_typed(self, found: re.Match[str]) -> bool:
        """Whether a match touches a word only where its literal did. Otherwise it is chance, as -d is in au-dessus."""
        text, (start, end) = found.string, found.span()
        touches_before, touches_after = self._touching
        return (found[0] in touches_before or not is_spaced_letter(text[start - 1 : start])) and (
            found[0] in touches_after or not is_spaced_letter(text[end : end + 1])
        )

    @cached_property
    def _touching(self) -> tuple[set[str], set[str]]:
        """The literals that were typed straight after a letter, and those typed straight before one."""
        texts = list(enumerate(self.literal_texts))
        return (
            {text for number, text in texts if is_spaced_letter(self.prose[number][-1:])},
            {text for number, text in texts if is_spaced_letter(self.prose[number + 1][:1])},
        )

    @cached_property
    def _texts(self) -> dict[str, str]:
        return {stand_in: text for text, stand_in in self.stand_ins.items()}

    @cached_property
    def _positional_counts(self) -> Counter[str]:
        return Counter(self.positional_texts)


def needs_links(line: str | None) -> bool:
    """Whether the search must say where each word of the line's translation comes from."""
    return isinstance(line, Sentence) and line.needs_links
