"""Gathering the facts about one translation."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import NamedTuple

from fstmt.cascade.batch import END, START
from fstmt.cascade.constrained.guide import Guide
from fstmt.cascade.constrained.sentences import guide_sentences
from fstmt.cascade.constraints import NO_CONSTRAINTS, Constraints
from fstmt.cascade.contracts import TargetStage
from fstmt.cascade.layout import mark_literals
from fstmt.cascade.links import sort_by_position, trace_search
from fstmt.cascade.model import Model
from fstmt.cascade.results import Options
from fstmt.cascade.search import Search, get_search_settings, list_composed_stages
from fstmt.cascade.source import Block, prepare_source
from fstmt.cascade.stored_text import list_memories
from fstmt.cascade.translate import translate_block
from fstmt.core.errors import FstmtError
from fstmt.core.vocab import EPSILON
from fstmt.fst.lattice import Hypothesis, Lattice
from fstmt.fst.paths import forward_costs
from fstmt.fst.pruning import compute_regrets
from fstmt.models.units import COPY
from fstmt.search.decoder import SearchSettings
from fstmt.system.explain.derivation import Derivation, describe_derivation
from fstmt.system.explain.evidence import Evidence, Example, find_evidence
from fstmt.system.explain.feature_shares import Share, compare_features, list_shares
from fstmt.system.explain.forced_decoding import Verdict, judge_through_constraints, judge_wanted

MAX_TOKENS = 500
RIVALS, OTHER_CHOICES = 5, 3
_SENTENCES_READ = 100  # of the wide search's best, as several may differ only in tokens that print alike
_WIDE = SearchSettings(beam=10.0, expansions=300)


class Choice(NamedTuple):
    """Another translation of a piece's source words."""

    target: list[str]
    margin: float  # what the best sentence with it costs beyond the translation


class Piece(NamedTuple):
    """One unit of the translation."""

    positions: list[int]  # in the source's tokens, in the order in which they were read
    source: list[str]  # those tokens, in the source's order
    target: list[str]
    is_learned: bool  # rather than passed through, or supplied with the input
    cost: float
    others: list[Choice]
    evidence: Evidence | None = None


class Rival(NamedTuple):
    """A runner-up, with its extra cost and the features that account for that."""

    text: str
    margin: float
    differences: list[Share]


@dataclass(frozen=True)
class Explanation:
    """How one sentence was translated. Costs are weighted features, and the translation has the lowest sum."""

    sentence: str
    translation: str
    cost: float
    tokens: list[str]  # the source as it was read, with any guesses at unknown words
    pieces: list[Piece]  # in the translation's order
    links: list[tuple[int, int]]  # a source token and a target token
    shares: list[Share]
    rivals: list[Rival]
    lattice: Lattice
    final: str  # what the system answers, which the components in `later` may have changed
    later: list[str]  # the names of the memories and target stages, which act on the phrases' words
    verdict: Verdict | None = None
    warnings: Sequence[str] = ()  # such as what a constraint had left out
    derivation: Derivation | None = None  # in a model of rules, whose pieces are the spans that it glued together

    @property
    def order(self) -> list[int]:
        """The source's tokens in the order of their translation."""
        return [position for piece in self.pieces for position in piece.positions]


def explain(
    model: Model,
    given: str | Lattice,
    want: str | None = None,
    corpus: Iterable[Example] | None = None,
    constraints: Constraints = NO_CONSTRAINTS,
) -> Explanation:
    """Search for the input's translation, and more widely for its rivals. `corpus` is the training data."""
    model.check_supports("explain")
    line = given if isinstance(given, str) else None
    block: Block = [given] if isinstance(given, str) else given.as_batch()
    sentence = given if isinstance(given, str) else " ".join(given.best().words)
    _check_lengths(
        sentence.split() if line is None else model.text.source_tokens(line), model.text.target_tokens(want or "")
    )
    source = prepare_source(model, block if line is None else mark_literals(model, [line]))
    usual = get_search_settings(model, source.batch)
    settings = SearchSettings(max(usual.beam, _WIDE.beam), max(usual.expansions, _WIDE.expansions))
    result = translate_block(model, block, Options(constraints=constraints))[0]
    search, guide = Search.run(model, source), None
    if constraints or list_composed_stages(model) or not search.derivations.found.all():
        guide = guide_sentences(model, source.batch, constraints, Guide.choose_beam(model, source.batch, 1))
        if guide.rejections:
            raise FstmtError(f"there is nothing to explain: {guide.rejections[0]} rejects every translation")
        search, wide = guide.search(0, usual), guide.search(settings.beam, settings)
    else:
        wide = Search.run(model, source, settings.beam, settings)
    chosen, lattice = search.to_batch().lattices.best()[0], next(iter(wide.to_batch().lattices))
    words, vocab = search.get_step_words()
    translation = model.text.restore([word for step in vocab.decode(words) for word in step], line)
    by_text = dict[str, Hypothesis]()
    for each in [chosen, *lattice.nbest(_SENTENCES_READ)]:
        by_text.setdefault(model.text.restore(each.words, line), each)
    rivals = [
        Rival(text, each.cost - chosen.cost, compare_features(model, each.features, chosen.features))
        for text, each in list(by_text.items())[1 : 1 + RIVALS]
    ]
    trace = trace_search(search)
    arcs = sort_by_position(trace.source, trace.read.values)
    tokens, position_of = trace.source.get_words(arcs), {arc: place for place, arc in enumerate(arcs.tolist())}
    derivation = describe_derivation(search, tokens, position_of) if model.parser else None
    if derivation:
        pieces = [Piece(*span, []) for span in derivation.spans]
    else:
        pieces = list(_list_pieces(search, wide, tokens, position_of, chosen.cost))
    if corpus is not None:
        found = find_evidence(model, [(piece.source, piece.target) for piece in pieces], corpus)
        pieces = [p._replace(evidence=each) if p.is_learned else p for p, each in zip(pieces, found, strict=True)]
    sources = enumerate(trace.linked.to_lists())
    links = sorted((position_of[arc], word) for word, arcs in sources for arc in arcs if arc in position_of)
    shares, warnings = list_shares(model, chosen.features), [notice.message for notice in result.warnings]
    later = [stage.name for stage in [*model.select(TargetStage), *list_memories(model)]]
    verdict = None
    if want is not None:
        wanted = by_text[want].words if want in by_text else model.text.target_tokens(want)
        verdict = judge_wanted(model, source, chosen, want, wanted)
        if guide and want != next(iter(by_text)):
            verdict = judge_through_constraints(guide, constraints, chosen, verdict)
        elif guide:
            verdict = Verdict(want, "chosen", ["The model chose these very words."])
    facts = sentence, translation, chosen.cost, tokens, pieces, links, shares, rivals, lattice
    return Explanation(*facts, result.text, later, verdict, warnings, derivation)


def _check_lengths(sentence: list[str], wanted: list[str]) -> None:
    if not sentence:
        raise FstmtError("there is nothing to explain: the sentence is blank")
    for name, tokens in ("sentence", sentence), ("wanted translation", wanted):
        if len(tokens) > MAX_TOKENS:
            raise FstmtError(f"the {name} has {len(tokens):,} tokens; explanations take up to {MAX_TOKENS}")


def _describe_steps(search: Search) -> Iterator[tuple[frozenset[tuple[int, ...]], list[int], list[str]]]:
    """For each step: its input tokens as (start, end, label), its source arcs that have words, and its target words."""
    batch, inputs = search.source.batch, search.derivations.inputs
    labels, (words, vocab) = batch.lattices.graph.label, search.get_step_words()
    # Reordering copies an arc many times, so a token is known by its place in the input and its word.
    starts, ends = (batch.attributes[name].to_array(-1).tolist() for name in (START, END))
    tokens = list(zip(starts, ends, labels.tolist(), strict=True))
    word_arcs = inputs.filtered(labels[inputs.values] != EPSILON).to_lists()
    for arcs, target in zip(word_arcs, vocab.decode(words), strict=True):
        yield frozenset(map(tokens.__getitem__, arcs)), arcs, target


def _list_pieces(
    search: Search, wide: Search, tokens: list[str], position_of: dict[int, int], total: float
) -> Iterator[Piece]:
    """The units of the search's best path, each with the other translations that the `wide` search found for it."""
    graph, costs = wide.derivations.graph, wide.compute_costs()
    margins = (compute_regrets(graph, costs) + forward_costs(graph, costs)[-1] - total).tolist()
    choices: dict[frozenset, dict[tuple[str, ...], float]] = {}
    for margin, (covered, _, target) in sorted(zip(margins, _describe_steps(wide), strict=True), key=itemgetter(0)):
        choices.setdefault(covered, {}).setdefault(tuple(target), margin)
    steps = zip(search.derivations.units, _describe_steps(search), search.compute_costs(), strict=True)
    for unit, (covered, arcs, target), cost in steps:
        if arcs:
            positions = [position_of[arc] for arc in arcs]
            offered = choices.get(covered, {})
            others = [Choice(list(words), margin) for words, margin in offered.items() if list(words) != target]
            source = [tokens[position] for position in sorted(positions)]
            yield Piece(positions, source, target, unit != COPY, float(cost), others[:OTHER_CHOICES])
