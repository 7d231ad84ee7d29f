"""Learning from corrections without training: an overlay of three components on a model that stays as it was."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from fstmt.cascade.lexicon import has_lexicon
from fstmt.cascade.model import Component, Model, Position
from fstmt.cascade.results import Options
from fstmt.cascade.translate import translate_sentences
from fstmt.components.memory.alignment import TokenisedPair, align_pairs, tokenise_pair
from fstmt.components.memory.corrected_ngrams import CorrectedNgrams
from fstmt.components.memory.corrected_text import CorrectedText
from fstmt.components.memory.corrected_units import CorrectedUnits, rate_as_terms
from fstmt.components.memory.translation_memory import TranslationMemory
from fstmt.core.errors import FstmtError
from fstmt.core.vocab import Vocab
from fstmt.formats.pair_reader import MemoryEntry
from fstmt.models.memory.segment_index import split_pair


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
        drafts = [model.text.target_tokens(each.text) for each in translate_sentences(model, sources, Options())]
        pairs = tuple(map(partial(_match_initial_case, model), pairs, drafts))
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
            if (pair := tokenise_pair(model, source, target)).is_alignable and not _is_ambiguous_label(
                model, source, pair
            ):
                yield row, source, pair


def _is_ambiguous_label(model: Model, source: str, pair: TokenisedPair) -> bool:
    """A label such as "Set" shows one sense of its word, in the form for a label. That says nothing of sentences."""
    words = [token for token in pair.source if token.isalpha()]
    return len(words) == 1 and source.lstrip()[:1].isupper() and rate_as_terms(model, Vocab(words))[-1] < 1


def _match_initial_case(model: Model, pair: TokenisedPair, draft: list[str]) -> TokenisedPair:
    """The model cannot tell whether a new first word owes its capital to its place, but its own words can."""
    first, *rest = pair.target
    is_plain = first.istitle() and first not in model.target_vocab and first not in pair.source
    is_plain &= not any(map(str.istitle, draft)) and model.text.target is not None
    return pair._replace(target=[first.lower(), *rest]) if is_plain else pair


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
