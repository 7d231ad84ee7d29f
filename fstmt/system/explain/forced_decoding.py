"""Why a wanted translation did not come out: the cascade is composed with it, and searched exactly."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np

from fstmt.cascade.constrained.checks import check_line
from fstmt.cascade.constrained.exact import search_guide_exactly
from fstmt.cascade.constrained.guide import Guide
from fstmt.cascade.constrained.phrases import write_pattern
from fstmt.cascade.constraints import Constraints
from fstmt.cascade.exact_search import MAX_STATES, ExactSearch, convert_paths
from fstmt.cascade.links import sort_by_position
from fstmt.cascade.model import Model
from fstmt.cascade.pynini_cascade import list_source_phrases
from fstmt.cascade.search import Search
from fstmt.cascade.source import Source
from fstmt.core.vocab import FIRST_WORD, Vocab
from fstmt.fst.lattice import Hypothesis
from fstmt.fst.paths import best_paths
from fstmt.fst.transducers import acceptor, only_final
from fstmt.system.explain.evidence import contains_phrase
from fstmt.system.explain.feature_shares import NEGLIGIBLE, Share, compare_features


class Verdict(NamedTuple):
    """Why a wanted translation was or was not the one chosen."""

    wanted: str
    kind: Literal["chosen", "outscored", "lost", "unreachable"]
    reasons: list[str]
    margin: float = 0.0  # its cost less that of the translation
    differences: tuple[Share, ...] = ()
    source_blamed: tuple[str, ...] = ()
    target_blamed: tuple[str, ...] = ()


def judge_wanted(model: Model, source: Source, chosen: Hypothesis, text: str, tokens: list[str]) -> Verdict:
    """Compare the cheapest path that writes `tokens`, the wanted `text`, with the chosen one (forced decoding).

    `source` holds one sentence.
    """
    decoder = _ForcedDecoder(model, source, tokens)
    if decoder.wanted == chosen.words:
        return Verdict(text, "chosen", ["The model chose these very words."])
    fitting = decoder.compose(decoder.spelled, decoder.build_wanted_acceptor()).project("input")
    if fitting.start() < 0:
        return decoder.explain_unreachable(text)
    restricted = decoder.compose(fitting, decoder.options.fst.arcsort())
    path = decoder.search.find_best(decoder.options._replace(fst=restricted))
    if path is None:
        return Verdict(text, "unreachable", ["The phrases exist, but a constraint of this model rejects them."])
    return _compare_wanted(model, text, convert_paths(model, source, [path]), chosen)


def judge_through_constraints(
    guide: Guide, constraints: Constraints, chosen: Hypothesis, unconstrained: Verdict
) -> Verdict:
    """The verdict once target grammars and constraints have had their say on the one sentence that `guide` is for."""
    model, text = guide.model, unconstrained.wanted
    if broken := check_line(model, constraints, text)[1]:
        return Verdict(text, "unreachable", [f"{broken[0].upper()}{broken[1:]} rejects it."])
    exactly = [Constraints(regex=f"(?i){write_pattern(text)}")]
    forced = Guide.build(model, guide.source.batch, np.arange(2), exactly, np.inf)
    if not forced.rejections:
        return _compare_wanted(model, text, search_guide_exactly(forced, MAX_STATES), chosen)
    if unconstrained.kind == "unreachable":
        return unconstrained
    return Verdict(text, "unreachable", ["The phrases exist, but a grammar of this model rejects or rewrites them."])


def _compare_wanted(model: Model, text: str, forced: Search, chosen: Hypothesis) -> Verdict:
    best = forced.to_batch().lattices.best()[0]
    margin, shares = best.cost - chosen.cost, tuple(compare_features(model, best.features, chosen.features))
    if margin < -NEGLIGIBLE:
        reason = f"The model prefers it by {-margin:.2f}, but the search dropped it. Raise --beam and --expansions."
        return Verdict(text, "lost", [reason], margin, shares)
    reason = f"The model can produce it, but it costs {abs(margin):.2f} more."
    return Verdict(text, "outscored", [reason], margin, shares)


class _ForcedDecoder:
    """All the segmentations of one sentence, to be composed with a wanted translation."""

    def __init__(self, model: Model, source: Source, tokens: list[str]) -> None:
        self.model, self.source, self.search = model, source, ExactSearch(model, source)
        self.compose, self.options = self.search.pynini.compose, self.search.segment(0)
        self.spelled = self.compose(self.options.fst, self.search.spell_out)
        self.vocab = Vocab([*model.target_vocab.words, *source.new_words])
        self.units = np.unique(self.options.unit[self.options.unit >= 0])
        self.phrases = self.vocab.decode(model.units.words.take(self.units))
        self.literals = self.vocab.decode(source.literals)
        self.offered = {word for phrase in self.phrases + self.literals for word in phrase}
        # Raw text gets its capitals after the search, so they are no reason to call it unreachable.
        folded = {word.casefold(): word for word in sorted(self.offered)} if model.text.target else {}
        self.wanted = [word if word in self.offered else folded.get(word.casefold(), word) for word in tokens]

    def build_wanted_acceptor(self) -> Any:
        """An acceptor of the wanted words alone."""
        states = np.arange(len(self.wanted))
        final_cost = only_final(len(states) + 1, len(states))
        return acceptor(final_cost, states, states + 1, self.vocab.lookup(self.wanted), np.zeros(len(states)))

    def explain_unreachable(self, text: str) -> Verdict:
        """The verdict where no path writes the wanted words, which names the words at fault."""
        if len(forced := self.source.batch.find_forced_arcs()) and forced.all():
            reason = (
                "Its translation is fixed, by the training data's own answers for it or by a glossary or a grammar."
            )
            return Verdict(text, "unreachable", [reason])
        fits = np.array([contains_phrase(self.wanted, phrase) for phrase in self.phrases], np.bool_)
        literal_fits = [contains_phrase(self.wanted, phrase) for phrase in self.literals]
        phrases = zip(self.phrases + self.literals, [*fits, *literal_fits], strict=True)
        given = {word for phrase, fit in phrases if fit for word in phrase}
        targets = tuple(word for word in dict.fromkeys(self.wanted) if word not in given)
        sources = () if self.model.parser else self._find_stranded_words(self.units[fits], literal_fits)
        reasons = list(self._describe_missing_words(sources, targets)) or [self._describe_dead_end()]
        if self.model.parser:
            reasons.append("Only the derivations within hiero.beam and hiero.arcs_per_word were looked at.")
        return Verdict(text, "unreachable", reasons, source_blamed=sources, target_blamed=targets)

    def _find_stranded_words(self, fitting_units: Any, literal_fits: list[bool]) -> tuple[str, ...]:
        """The fewest source words on a path that have no translation within the wanted one."""
        usable = {0, *list_source_phrases(self.model.units).take(fitting_units).values.tolist()}
        usable |= {-1 - index for index, fit in enumerate(literal_fits) if fit}
        graph, batch = self.source.graph, self.source.batch
        stranded = ~np.isin(graph.label, list(usable))
        arcs = best_paths(graph, stranded.astype(np.float32)).arcs.values
        return tuple(dict.fromkeys(batch.get_words(sort_by_position(batch, arcs[stranded[arcs]]))))

    def _describe_missing_words(self, sources: tuple[str, ...], targets: tuple[str, ...]) -> Iterator[str]:
        """A reason for each source word with no fitting translation, and each target word that no unit gives."""
        for word in sources:
            yield f"The model knows no translation of “{word}” that is in the wanted sentence."
        for word in targets:
            if word in self.offered:
                yield f"“{word}” comes only within phrases that are not in the wanted sentence."
            elif word in self.model.target_vocab:
                yield f"“{word}” is known, but not as a translation of anything in this sentence."
            else:
                yield f"“{word}” is not in the training data."

    def _describe_dead_end(self) -> str:
        """Say how long a prefix of the wanted words any path can write.

        That is a shortest path through an acceptor that may leave them at any point, for the number of words then left.
        """
        length, anything = len(self.wanted), np.arange(FIRST_WORD, len(self.vocab))
        anything = anything[np.isin(anything, self.vocab.lookup(self.offered))]
        states, elsewhere = np.arange(length + 1), np.full(len(anything), length + 1)
        arcs = [
            (states[:-1], states[1:], self.vocab.lookup(self.wanted), np.zeros(length)),
            (states, np.full(length + 1, length + 1), np.zeros(length + 1, np.int32), length - states),
            (elsewhere, elsewhere, anything, np.zeros(len(anything))),
        ]
        follower = acceptor(only_final(length + 2, length + 1), *map(np.concatenate, zip(*arcs, strict=True)))
        pynini = self.search.pynini
        followed = self.compose(pynini.arcmap(self.spelled, map_type="rmweight"), follower)
        reached = length - round(float(pynini.shortestpath(followed).paths().weight()))
        if reached == length:
            return "The model can write all of it, but cannot stop there: some source words are still to be translated."
        after = f"come after “{' '.join(self.wanted[:reached])}”" if reached else "come first"
        return f"Every word is available, but “{self.wanted[reached]}” cannot {after} in any word order that is tried."
