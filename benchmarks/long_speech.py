"""Speech that nobody has cut into sentences: BLEU against written text, and the memory and time for hours of it."""

import re
from collections.abc import Iterator

from benchmarks.measure import SCRATCH, Row, Run, write_lines
from benchmarks.tasks import RAW_EN_FR, Task, raw_bleu, read_raw, trained, translated

TASK = "raw multi30k en-fr"
WORDS_IN_AN_HOUR = 9000
PARTIAL = RAW_EN_FR._replace(pairs=20_000)  # which leaves ten hours of sentences to time


def join_in_threes(lines: list[str]) -> list[str]:
    return [" ".join(lines[first : first + 3]) for first in range(0, len(lines), 3)]


def as_spoken(line: str) -> str:
    """In lower case, with a space for each mark but the apostrophe."""
    return " ".join(re.sub(r"[^\w']", " ", line.lower()).split())


def translate(lines: list[str], *options: str, task: Task = RAW_EN_FR) -> Run:
    return translated(trained(task).model, write_lines(SCRATCH / "speech.txt", lines), *options)


def rows() -> Iterator[Row]:
    lines, references = read_raw("test.en"), join_in_threes(read_raw("test.fr"))
    spoken = list(map(as_spoken, join_in_threes(lines)))
    written = raw_bleu(join_in_threes(translate(lines).output.splitlines()), references)
    for name, options in ("as text", ()), ("with --transcript", ("--transcript",)):
        score = raw_bleu(translate(spoken, *options).output.splitlines(), references)
        yield Row(TASK, f"BLEU, unpunctuated in threes, {name}", score, "written", written)
    words = as_spoken(" ".join(PARTIAL.held_out_lines())).split()
    lengths = {"ten words": 10, "an hour": WORDS_IN_AN_HOUR, "ten hours": 10 * WORDS_IN_AN_HOUR}
    for name, length in lengths.items():
        run = translate([" ".join(words[:length])], "--transcript", task=PARTIAL)
        yield Row(TASK, f"peak MB, {name} as one utterance", run.megabytes)
        yield Row(TASK, f"CPU seconds with start-up, {name} as one utterance", run.seconds)
