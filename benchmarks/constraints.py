"""Whether constraints hold on raw text, and what they cost."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

import fstmt
from benchmarks.measure import Row, time_in_turns
from benchmarks.tasks import RAW_EN_FR, raw_bleu, read_raw, timing_text, trained_on_raw_text
from fstmt import Constraints, Options

TASK = "multi30k en-fr, raw"
_list_words = re.compile(r"\w+(?:-\w+)*").findall


def _run(
    system: fstmt.System, constraints: Constraints | dict[str, Constraints], lines: list[str]
) -> list[fstmt.Result]:
    given = [constraints[line] for line in lines] if isinstance(constraints, dict) else constraints
    return system.run(lines, Options(constraints=given), 1)


def rows() -> Iterator[Row]:
    model, lines, references = trained_on_raw_text(), read_raw("test.en"), read_raw("test.fr")
    counts = Counter(word for line in read_raw("train.fr") for word in _list_words(line.lower()))
    vocabulary = frozenset(word for word, _ in counts.most_common(1000))
    rarest = {
        source: min(_list_words(target), key=lambda word: counts[word.lower()])
        for source, target in zip(read_raw("dev.en") + lines, read_raw("dev.fr") + references, strict=True)
    }
    # Each has the constraints, for all lines or by line, and a test of a line's number and text that is not fstmt's.
    cases: dict[str, tuple[Constraints | dict[str, Constraints], Callable[[int, str], object]]] = {
        "no constraint": (Constraints(), lambda number, text: True),
        "at most 42 characters": (Constraints(max_chars=42), lambda number, text: len(text) <= 42),
        "the reference's rarest word": (
            {source: Constraints(require=word) for source, word in rarest.items()},
            lambda number, text: re.search(rf"\b{re.escape(rarest[lines[number]].lower())}\b", text.lower()),
        ),
        "1,000 words": (
            Constraints(vocabulary=vocabulary),
            lambda number, text: all(word in vocabulary or word.isdigit() for word in _list_words(text.lower())),
        ),
        "at most 8 words": (Constraints(max_words=8), lambda number, text: len(text.split()) <= 8),
        "no “homme”": (Constraints(forbid="homme"), lambda number, text: not re.search(r"\bhomme\b", text.lower())),
        "regex [^,]*": (Constraints(regex="[^,]*"), lambda number, text: "," not in text),
    }

    text = timing_text(RAW_EN_FR)
    jobs = [partial(_run, fstmt.load(model), constraints) for constraints, _ in cases.values()]
    seconds = time_in_turns(jobs, [line for line in text.warm_up if line in rarest], text.lines)
    for (name, (constraints, holds)), own in zip(cases.items(), seconds, strict=True):
        results = _run(fstmt.load(model), constraints, lines)
        texts = [result.text for result in results]
        yield Row(TASK, f"{name}: BLEU", raw_bleu(texts, references))
        if constraints:
            obeying = sum(bool(text and holds(number, text)) for number, text in enumerate(texts))
            shortened = sum(any(notice.kind == "omitted" for notice in result.warnings) for result in results)
            yield Row(TASK, f"{name}: lines that obey and are not blank, %", 100 * obeying / len(texts))
            yield Row(TASK, f"{name}: lines that lost words, %", 100 * shortened / len(texts))
            yield Row(TASK, f"{name}: % of plain speed", 100 * seconds[0] / own)
