"""Speech that nobody has cut into sentences: BLEU against written text, and the memory and time for hours of it."""

import re
from collections.abc import Iterator
from itertools import cycle, islice

from benchmarks.measure import Row, Run
from benchmarks.tasks import SCRATCH, raw_bleu, read_raw, trained_on_raw_text, translated

TASK = "raw multi30k en-fr"
WORDS_IN_AN_HOUR = 9000


def join_in_threes(lines: list[str]) -> list[str]:
    return [" ".join(lines[first : first + 3]) for first in range(0, len(lines), 3)]


def as_spoken(line: str) -> str:
    """In lower case, with a space for each mark but the apostrophe."""
    return " ".join(re.sub(r"[^\w']", " ", line.lower()).split())


def translate(lines: list[str], *options: str) -> Run:
    (source := SCRATCH / "speech.txt").write_text("".join(line + "\n" for line in lines), "utf-8")
    return translated(trained_on_raw_text(), source, *options)


def rows() -> Iterator[Row]:
    lines, references = read_raw("test.en"), join_in_threes(read_raw("test.fr"))
    spoken = list(map(as_spoken, join_in_threes(lines)))
    written = raw_bleu(join_in_threes(translate(lines).output.splitlines()), references)
    for name, options in ("as text", ()), ("with --transcript", ("--transcript",)):
        score = raw_bleu(translate(spoken, *options).output.splitlines(), references)
        yield Row(TASK, f"BLEU, unpunctuated in threes, {name}", score, "written", written)
    words = " ".join(spoken).split()
    lengths = {"ten words": 10, "an hour": WORDS_IN_AN_HOUR, "ten hours": 10 * WORDS_IN_AN_HOUR}
    for name, length in lengths.items():
        run = translate([" ".join(islice(cycle(words), length))], "--transcript")
        yield Row(TASK, f"peak MB, {name} as one utterance", run.megabytes)
        yield Row(TASK, f"CPU seconds with start-up, {name} as one utterance", run.seconds)
