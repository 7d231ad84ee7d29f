"""Learning from corrections without training: an overlay of three components on a model that stays as it was."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from fstmt.cascade.lexicon import has_lexicon
from fstmt.cascade.model import Component, Model, Position
from fstmt.cascade.quality.word_statistics import compute_word_statistics
from fstmt.cascade.results import Options
from fstmt.cascade.translate import translate_sentences
from fstmt.components.memory.alignment import TokenisedPair, align_pairs, tokenise_pair
from fstmt.components.memory.corrected_ngrams import CorrectedNgrams
from fstmt.components.memory.corrected_text import CorrectedText
from fstmt.components.memory.corrected_units import FEWEST_USES, CorrectedUnits
from fstmt.components.memory.translation_memory import TranslationMemory
from fstmt.core.errors import FstmtError
from fstmt.formats.pair_reader import MemoryEntry
from fstmt.models.memory.segment_index import split_pair

_FUNCTION_WORDS, _FUNCTION_WORD_LETTERS = 40, 3
_COMMON_WORDS, _CAPITALISED_SHARE = 1000, 0.25


@dataclass(frozen=True)
class Corrections(TranslationMemory):
    """The pairs of all the updates, as a memory."""

    position = Position.CORRECTIONS
    preference = 0.15
    first_entries: list[int] = field(default_factory=list)  # of each update


def add_corrections(model: Model, entries: Sequence[MemoryEntry]) -> Model:
    """The model after one more update."""
    if not (entries := [each for each in entries if each.source.strip() and each.target.strip()]):
        raise FstmtError("an update needs at least one pair with both a source and a translation")
    earlier, text = _get_overlay(model)
    first = len(earlier.entries)
    if has_lexicon(model) and (segments := list(_list_segments(model, entries, first))):
        rows, sources, pairs = zip(*segments, strict=True)
        # A choice among short, common words, such as articles, is one of grammar, and holds for no other sentence.
        common = [word for word in model.target_vocab.words[:_FUNCTION_WORDS] if len(word) <= _FUNCTION_WORD_LETTERS]
        drafts = [
            model.text.target_tokens(each.text) + common for each in translate_sentences(model, sources, Options())
        ]
        pairs = tuple(map(partial(_lower_new_initial, model), pairs))
        text = text.extended(rows, pairs, align_pairs(model, pairs), drafts)
    memory = replace(earlier.with_entries(first, entries), first_entries=[*earlier.first_entries, first])
    return _with_overlay(model, memory, text)


def undo_corrections(model: Model) -> Model:
    """The model as it was before its last update."""
    memory, text = _get_overlay(model)
    if not memory.first_entries:
        raise FstmtError("the model has no update to undo")
    *first_entries, kept = memory.first_entries
    return _with_overlay(model, replace(memory.with_entries(kept), first_entries=first_entries), text.before(kept))


def _list_segments(
    model: Model, entries: Sequence[MemoryEntry], first: int
) -> Iterator[tuple[int, str, TokenisedPair]]:
    """Each sentence pair that can be aligned, with its entry's number and its source."""
    for row, entry in enumerate(entries, first):
        for source, target in split_pair(entry.source, entry.target):
            if (pair := tokenise_pair(model, source, target)).is_alignable and not _is_known_label(model, source, pair):
                yield row, source, pair


def _is_known_label(model: Model, source: str, pair: TokenisedPair) -> bool:
    """A label such as "Set" shows one sense of its word, in the form for a label. That says nothing of sentences."""
    words = model.source_vocab.lookup(token.lower() for token in pair.source if token.isalpha())
    is_label = len(words) == 1 and source.lstrip("_& ")[:1].isupper()
    return is_label and model.derive_from_table(compute_word_statistics).uses[words[0]] >= FEWEST_USES


def _lower_new_initial(model: Model, pair: TokenisedPair) -> TokenisedPair:
    """A new first word owes its capital to its place, unless it is copied or the language capitalises its nouns."""
    first, *rest = pair.target
    if first.istitle() and model.text.target and first not in model.target_vocab and first not in pair.source:
        words = model.target_vocab.words[:_COMMON_WORDS]
        if sum(map(str.istitle, words)) < _CAPITALISED_SHARE * len(words):
            return pair._replace(target=[first.lower(), *rest])
    return pair


def _get_overlay(model: Model) -> tuple[Corrections, CorrectedText]:
    text = next((units.text for units in model.select(CorrectedUnits)), CorrectedText.empty())
    return next(iter(model.select(Corrections)), Corrections()), text


def _with_overlay(model: Model, memory: Corrections, text: CorrectedText) -> Model:
    wanted = bool(memory.first_entries), bool(len(text.entry)), bool(len(text.entry))
    components: tuple[Component, ...] = memory, CorrectedUnits(text), CorrectedNgrams(text.vocab, text.aligned.target)
    for component, is_wanted in zip(components, wanted, strict=True):
        model = model.with_component(component)
        model = model if is_wanted else model.without_component(component.name)
    return model
