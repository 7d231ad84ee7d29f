"""Translating with flags and a quality score."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from fstmt.cascade.lexicon import links_input_to_output
from fstmt.cascade.model import Model
from fstmt.cascade.quality.evidence import Evidence, gather_evidence
from fstmt.cascade.quality.features import describe_translations
from fstmt.cascade.quality.flags import Checker
from fstmt.cascade.results import Options, Result
from fstmt.cascade.source import Block
from fstmt.cascade.stored_text import fix_text
from fstmt.core.errors import FstmtError
from fstmt.fst.lattice import LatticeBatch

Translate = Callable[[Options], list[Result]]


def check_scorable(model: Model) -> None:
    """Refuse a model that cannot estimate quality."""
    if not links_input_to_output(model):
        raise FstmtError(
            "a quality score needs one model with a table of words: no chain, letters or hierarchical rules"
        )
    if model.quality is None:
        raise FstmtError("the model has no quality score; `fstmt tune` fits one, given 200 new sentences or more")


def translate_and_assess(model: Model, block: Block, options: Options, translate: Translate) -> list[Result]:
    """The results that `translate` gives for a block, each with its flags, and its score if the model has one."""
    if options.min_quality is not None:
        check_scorable(model)
    estimator, is_speech = model.quality if links_input_to_output(model) else None, isinstance(block, LatticeBatch)
    needs = {"alignments": options.alignments or is_speech, "lattice": options.lattice or bool(estimator)}
    results = translate(replace(options, quality=False, min_quality=None, **needs))  # type: ignore[arg-type]
    lines: Sequence[str] = [each.source or "" for each in results] if isinstance(block, LatticeBatch) else block
    found, checker = gather_evidence(model, lines, results), model.derive(Checker)
    scorable = [each for each in found if estimator and is_scorable(each)]
    scores = iter(estimator.predict(describe_translations(model, scorable)).tolist() if estimator and scorable else ())
    assessed = []
    for evidence in found:
        result = evidence.result
        if result.text.strip() and not model.text.letters:
            quality = (
                None if not estimator else round(next(scores), 1) if is_scorable(evidence) else _rate_stored(result)
            )
            result = result._replace(flags=checker.check(evidence, _is_stored(result)), quality=quality)
        assessed.append(_keep_wanted(model, result, options))
    return assessed


def is_scorable(evidence: Evidence) -> bool:
    """Whether the search found the translation, and kept a lattice."""
    result = evidence.result
    return bool(result.text.strip() and result.lattice and not _is_stored(result))


def _is_stored(result: Result) -> bool:
    return result.match is not None and result.match.is_verbatim


def _rate_stored(result: Result) -> float | None:
    return float(result.match.percent) if result.match else None


def _keep_wanted(model: Model, result: Result, options: Options) -> Result:
    """The result without what was found only to assess it, and blank if its score is too low."""
    if options.min_quality is not None and result.quality is not None and result.quality < options.min_quality:
        result = fix_text(model, result, "")._replace(
            flags=result.flags, quality=result.quality, warnings=result.warnings
        )
    unwanted: dict[str, None] = dict.fromkeys(("source", "links", "source_times") * (not options.alignments))
    unwanted |= dict.fromkeys(("score", "features") * (not options.wants_details))
    alternatives = [each._replace(**unwanted) for each in result.alternatives]  # type: ignore[arg-type]
    return result._replace(lattice=result.lattice if options.lattice else None, alternatives=alternatives, **unwanted)  # type: ignore[arg-type]
