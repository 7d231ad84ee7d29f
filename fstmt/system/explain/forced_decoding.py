"""Why a wanted translation did not come out: the cascade is composed with it, and searched exactly."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np

from fstmt.cascade.exact_search import ExactSearch, convert_paths
from fstmt.cascade.links import sort_by_position
from fstmt.cascade.model import Model
from fstmt.cascade.pynini_cascade import list_source_phrases
from fstmt.cascade.source import Source
from fstmt.core.vocab import FIRST_WORD, Vocab
from fstmt.fst.lattice import Hypothesis
from fstmt.fst.paths import best_paths
from fstmt.fst.transducers import acceptor, only_final
from fstmt.system.explain.evidence import holds
from fstmt.system.explain.feature_shares import NEGLIGIBLE, Share, differences


class Verdict(NamedTuple):
    wanted: str
    kind: Literal["chosen", "outscored", "lost", "unreachable"]
    reasons: list[str]
    margin: float = 0.0  # its cost less that of the translation
    differences: tuple[Share, ...] = ()
    source_blamed: tuple[str, ...] = ()
    target_blamed: tuple[str, ...] = ()


def judge(model: Model, source: Source, chosen: Hypothesis, text: str, tokens: list[str]) -> Verdict:
    """`source` holds one sentence, and `tokens` are those of the wanted `text`."""
    trial = _Trial(model, source, tokens)
    if trial.wanted == chosen.words:
        return Verdict(text, "chosen", ["The model chose these very words."])
    fitting = trial.compose(trial.spelled, trial.exactly()).project("input")
    if fitting.start() < 0:
        return trial.unreachable(text)
    path = trial.search.find_best(trial.options._replace(fst=trial.compose(fitting, trial.options.fst.arcsort())))
    if path is None:
        return Verdict(text, "unreachable", ["The phrases exist, but a constraint of this model rejects them."])
    best = convert_paths(model, source, [path]).to_batch().lattices.best()[0]
    margin, shares = best.cost - chosen.cost, tuple(differences(model, best.features, chosen.features))
    if margin < -NEGLIGIBLE:
        reason = f"The model prefers it by {-margin:.2f}, but the search dropped it. Raise --beam and --expansions."
        return Verdict(text, "lost", [reason], margin, shares)
    return Verdict(
        text, "outscored", [f"The model can produce it, but it costs {abs(margin):.2f} more."], margin, shares
    )


class _Trial:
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

    def exactly(self) -> Any:
        states = np.arange(len(self.wanted))
        final_cost = only_final(len(states) + 1, len(states))
        return acceptor(final_cost, states, states + 1, self.vocab.lookup(self.wanted), np.zeros(len(states)))

    def unreachable(self, text: str) -> Verdict:
        if len(forced := self.source.batch.find_forced_arcs()) and forced.all():
            reason = (
                "Its translation is fixed, by the training data's own answers for it or by a glossary or a grammar."
            )
            return Verdict(text, "unreachable", [reason])
        fits = np.array([holds(self.wanted, phrase) for phrase in self.phrases], np.bool_)
        literal_fits = [holds(self.wanted, phrase) for phrase in self.literals]
        phrases = zip(self.phrases + self.literals, [*fits, *literal_fits], strict=True)
        given = {word for phrase, fit in phrases if fit for word in phrase}
        targets = tuple(word for word in dict.fromkeys(self.wanted) if word not in given)
        sources = self._stranded(self.units[fits], literal_fits)
        reasons = list(self._blame(sources, targets)) or [self._dead_end()]
        return Verdict(text, "unreachable", reasons, source_blamed=sources, target_blamed=targets)

    def _stranded(self, fitting_units: Any, literal_fits: list[bool]) -> tuple[str, ...]:
        """The fewest source words on a path that have no translation within the wanted one."""
        usable = {0, *list_source_phrases(self.model.units).take(fitting_units).values.tolist()}
        usable |= {-1 - index for index, fit in enumerate(literal_fits) if fit}
        graph, batch = self.source.graph, self.source.batch
        stranded = ~np.isin(graph.label, list(usable))
        arcs = best_paths(graph, stranded.astype(np.float32)).arcs.values
        return tuple(dict.fromkeys(batch.get_words(sort_by_position(batch, arcs[stranded[arcs]]))))

    def _blame(self, sources: tuple[str, ...], targets: tuple[str, ...]) -> Iterator[str]:
        for word in sources:
            yield f"The model knows no translation of “{word}” that is in the wanted sentence."
        for word in targets:
            if word in self.offered:
                yield f"“{word}” comes only within phrases that are not in the wanted sentence."
            elif word in self.model.target_vocab:
                yield f"“{word}” is known, but not as a translation of anything in this sentence."
            else:
                yield f"“{word}” is not in the training data."

    def _dead_end(self) -> str:
        """How far any translation follows the wanted one. Leaving it costs as many words as then remain."""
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
