"""`fstmt score`."""

import json
import logging
import re
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any
from unicodedata import normalize

import typer

from fstmt.cli.options import Encoding, print_lines
from fstmt.core.errors import FstmtError, InputError
from fstmt.core.wording import format_count

if TYPE_CHECKING:
    from fstmt.core.arrays import Doubles
    from fstmt.metrics.overlap import Meteor
    from fstmt.metrics.scorers import ReportedMetric
    from fstmt.pipeline.reports.streamed_scoring import MetricStatistics, SpooledText

_ERROR_RATES = ("wer", "per", "ser", "accuracy", "errors", "aer")
METRICS = ("bleu", "chrf", "ter", "nist", "meteor", "rouge-l", "rouge-s", *_ERROR_RATES)


class Tokenizer(StrEnum):
    """sacrebleu's tokenisers."""

    NONE = "none"
    MTEVAL = "13a"
    INTERNATIONAL = "intl"
    CHARACTERS = "char"
    CHINESE = "zh"


def score(
    hypothesis: Annotated[str, typer.Argument(metavar="HYP", help="The output to score, or - for standard input.")],
    references: Annotated[list[str], typer.Argument(metavar="REF...", help="A file for each set of references.")],
    metric: Annotated[
        list[str] | None,
        typer.Option("--metric", "-m", metavar="NAME", show_default="bleu, chrf, ter", help=", ".join(METRICS) + "."),
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="FILE", help="Another output, to compare with by paired bootstrap.")
    ] = None,
    resamples: Annotated[int, typer.Option(min=100, max=1_000_000, help="For the bootstrap.")] = 1000,
    tokenize: Annotated[
        Tokenizer | None,
        typer.Option(show_default="13a, or none for error rates", help="How to find words, except for chrf and ter."),
    ] = None,
    tokenized: Annotated[bool, typer.Option("--tokenized", help="The same as --tokenize none.")] = False,
    lowercase: Annotated[bool, typer.Option("--lowercase", help="Ignore case, as ter and meteor do.")] = False,
    stem: Annotated[str, typer.Option(metavar="LANGUAGE", help="For meteor: french, say, or none.")] = "english",
    synonyms: Annotated[str | None, typer.Option(metavar="FILE", help="For meteor: a group on each line.")] = None,
    first_index: Annotated[int, typer.Option(min=0, max=1, help="For aer: the number of REF's first word.")] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object, with a key for each metric.")] = False,
    encoding: Encoding = "utf-8",
) -> None:
    """Score translations, or word alignments, against references."""
    names, outputs = _parse_metric_names(metric or []), [hypothesis, *([baseline] if baseline else [])]
    if tokenized and tokenize not in (None, Tokenizer.NONE):
        raise FstmtError(f"--tokenized contradicts --tokenize {tokenize}")
    if "meteor" not in names and (synonyms or stem != "english"):
        raise FstmtError("--stem and --synonyms are for METEOR; add --metric meteor")
    if "aer" not in names:
        tokenizer = Tokenizer.NONE if tokenized else tokenize
        meteor = _make_meteor(stem, synonyms, encoding) if "meteor" in names else None
        options = tokenizer and tokenizer.value, lowercase, meteor
        measured = _measure_text(names, outputs, references, options, encoding)
    elif len(names) == len(references) == 1:
        measured = _measure_links(outputs, references[0], first_index, encoding)
    else:
        raise FstmtError("aer compares word links: give it one file of reference links and no other metric")
    results = {scorer.key: _compute_result(scorer, statistics, resamples) for scorer, statistics in measured}
    print_lines([json.dumps(results, indent=2)] if as_json else _format_table(list(results.values())))


def _parse_metric_names(given: list[str]) -> list[str]:
    """The distinct metrics that `--metric` names. A value may list several, with commas."""
    names = [name.strip().removeprefix("word-") for names in given for name in names.lower().split(",")]
    for name in names:
        if name not in METRICS:
            raise FstmtError(f"there is no metric called {name!r}; choose from {', '.join(METRICS)}")
    return list(dict.fromkeys(names))


def _make_meteor(language: str, synonyms: str | None, encoding: str) -> "Meteor":
    """METEOR. The synonyms of a line are divided by tabs, commas, semicolons or bars, or else by spaces."""
    from fstmt.core.lines import read_lines
    from fstmt.metrics.overlap import Meteor

    groups = []
    for number, line in enumerate(read_lines(synonyms, encoding) if synonyms else (), 1):
        cells = re.split(r"[\t,;|]" if re.search(r"[\t,;|]", line) else r"\s", normalize("NFC", line))
        if len(group := [word for cell in cells if (word := cell.strip().strip('"'))]) == 1:
            raise InputError(synonyms or "", number, "a line needs two or more synonyms, with commas between them")
        groups += [group] * bool(group)
    return Meteor(language.lower(), groups)


def _measure_text(
    names: list[str], outputs: list[str], references: list[str], options: tuple[Any, ...], encoding: str
) -> "MetricStatistics":
    """Each metric's statistics for each output file. TER is left out for over-long lines, unless it is named."""
    from fstmt.metrics.scorers import choose_form
    from fstmt.pipeline.reports.streamed_scoring import SpooledText, measure_texts

    texts = [SpooledText(path, encoding) for path in [*outputs, *references]]
    for text in texts:
        if text.lines != texts[0].lines:
            has = f"{outputs[0]} has {format_count(texts[0].lines, 'line')}"
            raise FstmtError(f"{has} but {text.path} has {text.lines:,}; they must match")
    convert = choose_form(texts)
    if not texts[0].lines:
        raise InputError(outputs[0], None, "there are no lines to score")
    chosen = names or ["bleu", "chrf", "ter"]
    if "ter" in chosen and (problem := _find_line_too_long_for_ter(texts)):
        if names:
            raise problem
        logging.getLogger(__name__).warning("%s, so TER is left out", problem)
        chosen.remove("ter")
    return measure_texts(chosen, [map(convert, text) for text in texts], len(outputs), options)


def _find_line_too_long_for_ter(texts: "list[SpooledText]") -> InputError | None:
    """An error for the first line that TER cannot score, if there is one."""
    from fstmt.metrics.scorers import MAX_TER_WORDS

    for text in texts:
        for number, line in enumerate(text, 1):
            if len(line) > MAX_TER_WORDS and len(line.split()) > MAX_TER_WORDS:
                return InputError(text.path, number, f"the line is longer than TER's limit of {MAX_TER_WORDS} words")
    return None


def _measure_links(outputs: list[str], reference: str, first_index: int, encoding: str) -> "MetricStatistics":
    """The statistics of alignment error rate for each file of links."""
    from fstmt.formats.links import read_gold
    from fstmt.metrics.alignment import alignment_statistics
    from fstmt.metrics.rates import error_rate
    from fstmt.metrics.scorers import ReportedMetric

    gold = read_gold(reference, first_index, encoding)
    if not gold.sure.size:
        raise InputError(reference, None, "there are no lines to score")
    statistics = []
    for path in outputs:
        links = read_gold(path, 0, encoding).possible
        if links.size != gold.sure.size:
            lines = format_count(links.size, "line")
            raise InputError(path, None, f"it has {lines} but {reference} has {gold.sure.size:,}")
        statistics.append(alignment_statistics(links, *gold))
    return [(ReportedMetric("aer", "AER", f"first-index:{first_index}", error_rate), statistics)]


def _compute_result(scorer: "ReportedMetric", statistics: "list[Doubles]", resamples: int) -> dict[str, Any]:
    """A metric's JSON object: the first output's score and, given a baseline, the paired bootstrap against it."""
    from fstmt.metrics.significance import paired_bootstrap

    result = {"name": scorer.title, "score": scorer.value(statistics[0].sum(axis=0)), "signature": scorer.signature}
    if len(statistics) > 1:
        result |= paired_bootstrap(scorer.value, statistics[0], statistics[1], resamples)._asdict()
    return result


def _format_table(results: list[dict[str, Any]]) -> list[str]:
    """A line for each metric's result."""
    width = max(len(result["name"]) for result in results)
    comparison = (
        "baseline {baseline:6.2f}  difference {difference:+.2f} "
        "(95%: {interval[0]:+.2f} to {interval[1]:+.2f})  p = {p_value:.3f}  "
    )
    row = "{name:{width}} {score:6.2f}  " + comparison * ("baseline" in results[0]) + "{signature}"
    return [row.format(width=width, **result) for result in results]
