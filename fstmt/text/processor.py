"""Text on its way into and out of a model, handled the same way in training and translating."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import chain
from typing import Literal

import regex

from fstmt.core.errors import FstmtError
from fstmt.core.lines import split_tokens
from fstmt.core.parallel import ONE_THREAD, Workers
from fstmt.text.accelerators import NO_CONVENTION, Accelerators, Convention
from fstmt.text.encoded import Encoded
from fstmt.text.factors import parse_factors
from fstmt.text.language import Language
from fstmt.text.letters import Letters
from fstmt.text.memo import memoise
from fstmt.text.morphs import JOIN, Morphs, join_morphs
from fstmt.text.punctuation import pair_quotes, tidy_marks
from fstmt.text.restore import Restorer
from fstmt.text.source_line import SourceLine
from fstmt.text.splitting import split_lines
from fstmt.text.tokens import CASED_KINDS, classify_token
from fstmt.text.verbatim import Sentence

_CACHED_LINES, _LONGEST_CACHED = 1 << 12, 1000
_UNSPOKEN = regex.compile(r"[\p{P}--[%&@#]]+", regex.VERSION1)
_HYPHEN = regex.compile("[-‐‑]")


@dataclass(frozen=True)
class TextSettings:
    """The `text` section of a recipe."""

    tokenized: bool = False  # split on ASCII white space, change nothing, and join with spaces
    speech: bool = False  # the source side loses its case and punctuation, as a recogniser's output does
    level: Literal["words", "characters", "phones"] = "words"  # phones: characters in, spaced symbols out
    morphs: Literal["none", "source", "target", "both"] = "none"  # the sides whose rare words are cut up
    factors: tuple[str, ...] = ()  # what the parts of a token such as dogs|dog|NOUN are
    protect: bool | None = None  # whether placeholders, tags and numbers are protected; by default, in raw written text

    def __post_init__(self) -> None:
        if self.factors and ("word" not in self.factors or len(set(self.factors)) < len(self.factors)):
            raise FstmtError("text.factors must be distinct names, and one of them must be word")
        if self.factors and (not self.tokenized or self.speech or self.level != "words" or self.morphs != "none"):
            raise FstmtError("text with factors must be tokenized words, without text.speech or text.morphs")


@dataclass(frozen=True)
class TextProcessor:
    """Turns both sides' lines into a model's tokens, and target tokens back into text. It is stored with the model."""

    settings: TextSettings
    source: Language | None = None  # None for tokenized text
    target: Language | None = None
    letters: Letters | None = None  # in their place, below the level of words
    source_morphs: Morphs | None = None
    target_morphs: Morphs | None = None
    accelerators: Accelerators | None = None  # for software strings

    @staticmethod
    def learn(
        source_lines: Sequence[str], target_lines: Sequence[str], settings: TextSettings, workers: Workers = ONE_THREAD
    ) -> tuple["TextProcessor", Encoded, Encoded]:
        """Learn a processor from a corpus. Also return the tokens of its source and target lines."""
        if settings.level != "words":
            letters = Letters.learn(source_lines, target_lines, spaced=settings.level == "phones")
            text = TextProcessor(settings, letters=letters)
            return text, Encoded.of([*map(text.source_tokens, source_lines)]), text.encode_target(target_lines, workers)
        accelerators = None if settings.tokenized or settings.speech else Accelerators.learn(source_lines, target_lines)
        if accelerators:
            source_lines = list(map(accelerators.strip_source, source_lines))
            target_lines = list(map(accelerators.strip_target, target_lines))
        (source, source_text), (target, target_text) = workers.together(
            partial(_learn_side, source_lines, settings, workers, is_target=False),
            partial(_learn_side, target_lines, settings, workers, is_target=True),
        )
        if source and target:
            target, target_text = target.lowercase_first_words(target_text, source, workers)
        if settings.speech:
            source_text = source_text.expand_words(source_text.split_words(_normalise_for_speech), workers)
        source_morphs = _learn_morphs(source_text, "") if settings.morphs in ("source", "both") else None
        target_morphs = _learn_morphs(target_text, JOIN) if settings.morphs in ("target", "both") else None
        text = TextProcessor(settings, source, target, None, source_morphs, target_morphs, accelerators)
        return (
            text,
            _split_into_morphs(source_text, source_morphs, workers),
            _split_into_morphs(target_text, target_morphs, workers),
        )

    @property
    def protects(self) -> bool:
        """Whether placeholders, tags, layout and numbers are protected in any line, and not just in documents."""
        is_written = self.source is not None and not self.settings.speech
        return is_written if self.settings.protect is None else self.settings.protect

    def encode_target(self, lines: Sequence[str], workers: Workers = ONE_THREAD) -> Encoded:
        """Tokenise a whole target text, as `target_tokens` does a line."""
        if self.letters or self.settings.factors:
            return Encoded.of([*map(self.target_tokens, lines)])
        lines = list(map(self.accelerators.strip_target, lines)) if self.accelerators else lines
        text = self.target.encode(lines, workers) if self.target else split_lines(lines, workers, ascii_only=True)
        return _split_into_morphs(text, self.target_morphs, workers)

    def source_tokens(self, line: str) -> list[str]:
        """The model's tokens for a source line, in a new list."""
        if isinstance(line, Sentence):
            if self.source:
                return line.unmask_tokens(self._segment_source(self._read_source(line).truecased.copy()))
            return line.split_around_literals(self.source_tokens)
        if self.letters:
            return self.letters.source_tokens(line)
        return self._segment_source(
            self._read_source(line).truecased.copy() if self.source else self._split_tokenized(line)
        )

    def strip_accelerator(self, line: str) -> str:
        """A source line without its accelerator, and with stand-ins for any literals."""
        accelerators, convention = self._get_accelerators(line)
        text = line.masked if isinstance(line, Sentence) else line
        return accelerators.strip_source(text, convention) if accelerators else text

    def _get_accelerators(self, line: str) -> tuple[Accelerators | None, Convention]:
        """A string of a catalogue may have an accelerator even if the corpus had none."""
        if isinstance(line, Sentence) and line.convention and self.source:
            return self.accelerators or self._assumed_accelerators, line.convention
        return self.accelerators, NO_CONVENTION

    @cached_property
    def _assumed_accelerators(self) -> Accelerators:
        assert self.source
        assert self.target
        return Accelerators.assume(self.source.casing.forms, self.target.casing.forms)

    def target_tokens(self, line: str) -> list[str]:
        """The model's tokens for a target line."""
        if self.letters:
            return self.letters.target_tokens(line)
        line = self.accelerators.strip_target(line) if self.accelerators else line
        tokens = self.target.tokenise(line) if self.target else self._split_tokenized(line)
        return self.target_morphs.split(tokens) if self.target_morphs else tokens

    def spoken_tokens(self, word: str) -> list[str]:
        """The source tokens for one of a recogniser's words, whose case says nothing. There may be none."""
        if self.source is None:
            return self._segment_source([word])
        return self._segment_source(list(map(self.source.casing.get_usual_form, self.source.split(word))))

    def restore(self, tokens: Sequence[str], source_line: str | None = None) -> str:
        """The text for target tokens. Case, and the spacing of whatever was copied, follow the source line."""
        if isinstance(source_line, Sentence):
            return source_line.unmask(self._restore_masked(source_line.mask_tokens(tokens), source_line))
        return self._restore_masked(tokens, source_line)

    def _restore_masked(self, tokens: Sequence[str], source_line: str | None) -> str:
        if self.letters:
            return self.letters.restore(tokens)
        if self.target_morphs:
            tokens = join_morphs(tokens)
        if self.source is None or self.target is None:
            return " ".join(tokens)
        line = "" if source_line is None or self.settings.speech else source_line
        source, masked = self._read_source(line), line.masked if isinstance(line, Sentence) else line
        text = tidy_marks(self._restorer.restore(pair_quotes(tokens, source.tokens), source), masked)
        accelerators, convention = self._get_accelerators(line)
        return accelerators.put_back(text, masked, convention) if accelerators else text

    @cached_property
    def _restorer(self) -> Restorer:
        assert self.source
        assert self.target
        return Restorer(self.source, self.target)

    def _read_source(self, line: str) -> SourceLine:
        return self._read_plain_source(self.strip_accelerator(line))

    @cached_property
    def _read_plain_source(self) -> Callable[[str], SourceLine]:
        """A cached `SourceLine` constructor: a line is needed to tokenise, and again to restore its translation."""
        assert self.source
        read = partial(SourceLine, self.source)
        cached = lru_cache(_CACHED_LINES)(read)
        return lambda line: cached(line) if len(line) <= _LONGEST_CACHED else read(line)

    def _split_tokenized(self, line: str) -> list[str]:
        return split_tokens(parse_factors(line, self.settings.factors) if self.settings.factors else line)

    def _segment_source(self, tokens: list[str]) -> list[str]:
        """Normalise for speech and split into morphs, where the settings ask for it."""
        tokens = list(chain.from_iterable(map(_normalise_for_speech, tokens))) if self.settings.speech else tokens
        return self.source_morphs.split(tokens) if self.source_morphs else tokens


def _learn_side(
    lines: Sequence[str], settings: TextSettings, workers: Workers, is_target: bool
) -> tuple[Language | None, Encoded]:
    if settings.tokenized:
        return None, split_lines(lines, workers, ascii_only=True)
    return Language.learn(lines, workers, is_target)


def _learn_morphs(text: Encoded, join: str) -> Morphs:
    return Morphs.learn(text.count_words(text.sentences.values), join)


def _split_into_morphs(text: Encoded, morphs: Morphs | None, workers: Workers) -> Encoded:
    return text.expand_words(text.split_words(morphs.split_word), workers) if morphs else text


@memoise
def _normalise_for_speech(token: str) -> tuple[str, ...]:
    """Write a token as a recogniser would: in lower case, split at hyphens, and not at all if it is punctuation."""
    if _UNSPOKEN.fullmatch(token):
        return ()
    if classify_token(token) not in CASED_KINDS:
        return (token,)
    return tuple(sys.intern(part) for part in _HYPHEN.split(token.replace("İ", "i").lower()) if part)
