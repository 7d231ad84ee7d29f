"""Translating again the lines whose plain translations break a constraint, until they meet them all or cannot."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from fstmt.cascade.attempts import Searcher
from fstmt.cascade.batch import Batch
from fstmt.cascade.constrained import checks
from fstmt.cascade.constrained.composition import describe_kind
from fstmt.cascade.constrained.edits import NEEDLESS_WORD_COST, WORD_COST, allow_edits
from fstmt.cascade.constrained.exact import search_guide_exactly
from fstmt.cascade.constrained.guide import Guide
from fstmt.cascade.constrained.required import tokenise_required
from fstmt.cascade.constraints import Constraints
from fstmt.cascade.model import Model
from fstmt.cascade.non_blank import WordRequired, has_word, require_word
from fstmt.cascade.omissions import report_omissions
from fstmt.cascade.results import Notice, Options, Result
from fstmt.cascade.search import Search, get_search_settings, list_composed_stages
from fstmt.cascade.stored_text import fix_text
from fstmt.core.arrays import Bools
from fstmt.core.ragged import Ragged, concatenate_ranges, lengths_to_offsets
from fstmt.fst.size_limit import TooLargeError
from fstmt.search.decoder import SearchSettings

_ROUNDS = 8  # of lowering a limit, where a line is printed longer than the search had counted
_ORDINARY_BEAM = 20.0
_LINES_AT_ONCE, _LARGE_LINES_AT_ONCE = 1024, 16

Outcome = list[Result] | str  # a result for each of a line's sentences, or why there is none


@dataclass(frozen=True)
class _GuidedSearcher(Searcher):
    """Searches only what a guide allows."""

    guide: Guide | None = None

    def _search(
        self, indices: Sequence[int] | None, settings: SearchSettings, width: float
    ) -> tuple[Search, Sequence[int]]:
        assert self.guide
        guide = replace(self.guide if indices is None else self.guide.keep_sentences(indices), model=self.model)
        search = search_guide_exactly(guide, self.exact_states) if self.exact_states else guide.search(width, settings)
        return search, range(len(self.batch.lines)) if indices is None else indices

    def _find_losses(self, search: Search, steps: Ragged | None) -> Iterable[tuple[int, Notice]]:
        return report_omissions(search, steps)


def edits_at_once(model: Model, batch: Batch, constraints: Constraints, is_exact: bool) -> bool:
    """Whether omissions compete with the model's own translations, rather than being tried only if none obeys.

    They do in an ordinary search. A path that costs more than one is beyond its beam, and is seldom a translation.
    """
    is_restricted = constraints.restricts_words or (not constraints and not list_composed_stages(model))
    return is_restricted and not is_exact and get_search_settings(model, batch).beam <= _ORDINARY_BEAM


def edit_for_constraints(model: Model, batch: Batch, constraints: Sequence[Constraints], is_edited: Bools) -> Batch:
    """The batch in which the inputs marked `is_edited` may lose words, or gain phrases, as their constraints need."""
    model_may_reject = bool(checks.list_word_filters(model) or list_composed_stages(model))
    may_omit = np.array([model_may_reject or each.restricts_words for each in constraints], np.bool_) & is_edited
    required = (each.require if edited else () for each, edited in zip(constraints, is_edited.tolist(), strict=True))
    word_costs = np.where([each.only_bans_words for each in constraints], NEEDLESS_WORD_COST, WORD_COST)
    return allow_edits(
        model,
        batch,
        np.where(may_omit, word_costs, np.inf),
        [tokenise_required(model, phrases) for phrases in required],
    )


@dataclass(frozen=True)
class ConstrainedTranslator:
    """Translates lines of one block under their constraints. `batch` has all their sentences, ready for the search."""

    model: Model
    batch: Batch
    first_sentence: Sequence[int]
    options: Options
    assemble: Callable[[int, Sequence[Result]], Result]  # makes a line's result from those of its sentences
    exact_states: int | None = None

    def translate(self, wanted: dict[int, Constraints], plain: Sequence[Result]) -> dict[int, Result]:
        """A result for each line that is a key. `plain` has the results without constraints, for all lines."""
        done, waiting, wordless = dict[int, Result](), dict(wanted), dict[int, Constraints]()
        for rounds_left in reversed(range(_ROUNDS)):
            outcomes, searched, waiting = self._search_all(waiting), waiting, {}
            for line, outcome in outcomes:
                if isinstance(outcome, str):
                    done[line] = self._reject(plain[line], outcome)
                    continue
                result, broken = self._check(self.assemble(line, list(map(_drop_stray_marks, outcome))), wanted[line])
                if broken:  # a pattern may need those marks
                    result, broken = self._check(self.assemble(line, outcome), wanted[line])
                if broken and rounds_left and (tighter := _tighten(searched[line], wanted[line], result.text)):
                    waiting[line] = tighter
                elif broken:
                    done[line] = self._reject(result, _explain_rejection(broken))
                elif not any(has_word(each.text) for each in outcome) and self._needs_word(line, plain[line]):
                    wordless[line], done[line] = wanted[line], result
                else:
                    done[line] = result
        if wordless and not self.model.select(WordRequired):
            done |= replace(self, model=self.model.derive(require_word)).translate(wordless, plain)
        return done

    def _needs_word(self, line: int, plain: Result) -> bool:
        source = self.batch.take(range(self.first_sentence[line], self.first_sentence[line + 1])).get_words()
        return any(map(has_word, source)) and bool(not plain.text or has_word(plain.text))

    def _check(self, result: Result, constraints: Constraints) -> tuple[Result, str]:
        return checks.check_result(self.model, constraints, result, trust_vocabulary=True)

    def _reject(self, result: Result, reason: str) -> Result:
        """A blank result with the same kinds of detail."""
        kept = (notice for notice in result.warnings if notice.kind == "unseen-letters")
        return fix_text(self.model, result, "")._replace(warnings=(*kept, Notice("rejected", reason)))

    def _search_all(self, waiting: dict[int, Constraints]) -> Iterator[tuple[int, Outcome]]:
        kinds: dict[object, list[int]] = {}
        for line, constraints in waiting.items():
            kinds.setdefault(describe_kind(self.model, constraints), []).append(line)
        for lines in kinds.values():
            is_large = (
                waiting[lines[0]].regex is not None or list_composed_stages(self.model) or self._beam > _ORDINARY_BEAM
            )
            is_edited = edits_at_once(self.model, self.batch, waiting[lines[0]], bool(self.exact_states))
            at_once = _LARGE_LINES_AT_ONCE if is_large else _LINES_AT_ONCE
            for start in range(0, len(lines), at_once):
                yield from self._search_lines(
                    {line: waiting[line] for line in lines[start : start + at_once]}, is_edited
                )

    @property
    def _beam(self) -> float:
        return np.inf if self.exact_states else Guide.choose_beam(self.model, self.batch, self.options.nbest)

    def _search_lines(self, lines: dict[int, Constraints], is_edited: bool) -> Iterator[tuple[int, Outcome]]:
        """Search lines of one kind. If they have no edits, those that are rejected are searched again with some."""
        try:
            outcomes = dict(zip(lines, self._search_together(lines, is_edited), strict=True))
        except TooLargeError as error:
            for line, constraints in lines.items() if len(lines) > 1 else ():
                yield from self._search_lines({line: constraints}, is_edited)
            if len(lines) == 1:
                yield next(iter(lines)), f"it is left blank, as its constraints are too much for it: {error}"
            return
        again = {} if is_edited else {line: lines[line] for line in lines if isinstance(outcomes[line], str)}
        yield from ((line, outcome) for line, outcome in outcomes.items() if line not in again)
        if again:
            yield from self._search_lines(again, is_edited=True)

    def _search_together(self, lines: dict[int, Constraints], is_edited: bool) -> list[Outcome]:
        starts, ends = (np.array([self.first_sentence[line + side] for line in lines]) for side in (0, 1))
        batch, constraints = self.batch.take(concatenate_ranges(starts, ends).tolist()), list(lines.values())
        if is_edited:
            each_sentence = [constraints[line] for line in np.repeat(np.arange(len(lines)), ends - starts).tolist()]
            batch = edit_for_constraints(self.model, batch, each_sentence, np.ones(len(each_sentence), np.bool_))
        first_sentence = lengths_to_offsets(ends - starts)
        guide = Guide.build(self.model, batch, first_sentence, constraints, self._beam)
        searcher = _GuidedSearcher(self.model, self.options, batch, self.exact_states, guide)
        results = searcher.solve() if len(guide.rejections) < len(lines) else []
        outcomes: list[Outcome] = []
        for line, (first, end) in enumerate(pairwise(first_sentence.tolist())):
            own = results[first:end]
            reasons = [notice.message for each in own for notice in each.warnings if notice.kind == "rejected"]
            if line in guide.rejections:
                is_alone = constraints[line].count + len(checks.list_word_filters(self.model)) <= 1
                reasons = [_explain_rejection(guide.rejections[line], is_alone)]
            outcomes.append(reasons[0] if reasons else own)
        return outcomes


def _drop_stray_marks(sentence: Result) -> Result:
    """A sentence whose words have all been left out does not keep its full stop."""
    if has_word(sentence.text) or all(notice.kind != "omitted" for notice in sentence.warnings):
        return sentence
    return sentence.with_fixed_text("")._replace(
        score=sentence.score, features=sentence.features, alternatives=sentence.alternatives, warnings=sentence.warnings
    )


def _explain_rejection(constraint: str, is_alone: bool = True) -> str:
    translations = "every translation" if is_alone else "every translation that the other constraints allow"
    return f"{constraint} rejects {translations}, so it is left blank"


def _tighten(searched: Constraints, wanted: Constraints, text: str) -> Constraints | None:
    """The constraints with each limit lowered by as much as the text overshot it; or None, if that cannot help."""
    lowered: dict[str, Any] = {}
    for name, length in ("max_chars", len(checks.strip_ending(text))), ("max_words", len(text.split())):
        if length > (getattr(wanted, name) or length):
            lowered[name] = max(getattr(searched, name) - (length - getattr(wanted, name)), 1)
    return tighter if (tighter := replace(searched, **lowered)) != searched else None
