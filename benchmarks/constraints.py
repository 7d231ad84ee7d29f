"""Whether constraints hold on raw text, and what they cost."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

import fstmt
from benchmarks.measure import Row, time_in_turns
from benchmarks.tasks import raw_bleu, read_raw, trained_on_raw_text
from fstmt import Constraints, Options

TASK = "multi30k en-fr, raw"
_list_words = re.compile(r"\w+(?:-\w+)*").findall


def rows() -> Iterator[Row]:
    model, lines, references = trained_on_raw_text(), read_raw("test.en"), read_raw("test.fr")
    counts = Counter(word for line in read_raw("train.fr") for word in _list_words(line.lower()))
    vocabulary = frozenset(word for word, _ in counts.most_common(1000))
    rarest = [min(_list_words(line), key=lambda word: counts[word.lower()]) for line in references]
    # Each has the constraints, and a test of a line's number and text that does not go through fstmt.
    cases: dict[str, tuple[Constraints | list[Constraints], Callable[[int, str], object]]] = {
        "no constraint": (Constraints(), lambda number, text: True),
        "at most 42 characters": (Constraints(max_chars=42), lambda number, text: len(text) <= 42),
        "the reference's rarest word": (
            [Constraints(require=word) for word in rarest],
            lambda number, text: re.search(rf"\b{re.escape(rarest[number].lower())}\b", text.lower()),
        ),
        "1,000 words": (
            Constraints(vocabulary=vocabulary),
            lambda number, text: all(word in vocabulary or word.isdigit() for word in _list_words(text.lower())),
        ),
        "at most 8 words": (Constraints(max_words=8), lambda number, text: len(text.split()) <= 8),
        "no “homme”": (Constraints(forbid="homme"), lambda number, text: not re.search(r"\bhomme\b", text.lower())),
        "regex [^,]*": (Constraints(regex="[^,]*"), lambda number, text: "," not in text),
    }

    def prepare(constraints: Constraints | list[Constraints]) -> Callable[[], object]:
        # A system that has not seen the test lines, but has built its tables.
        system, options = fstmt.load(model), Options(constraints=constraints)
        system.run(read_raw("dev.en")[: len(lines)], options, 1)
        return partial(system.run, lines, options, 1)

    seconds = time_in_turns([partial(prepare, constraints) for constraints, _ in cases.values()])
    for (name, (constraints, holds)), own in zip(cases.items(), seconds, strict=True):
        results = fstmt.load(model).run(lines, Options(constraints=constraints), 1)
        texts = [result.text for result in results]
        yield Row(TASK, f"{name}: BLEU", raw_bleu(texts, references))
        if constraints:
            obeying = sum(bool(text and holds(number, text)) for number, text in enumerate(texts))
            shortened = sum(any(notice.kind == "omitted" for notice in result.warnings) for result in results)
            yield Row(TASK, f"{name}: lines that obey and are not blank, %", 100 * obeying / len(texts))
            yield Row(TASK, f"{name}: lines that lost words, %", 100 * shortened / len(texts))
            yield Row(TASK, f"{name}: % of plain speed", 100 * seconds[0] / own)
