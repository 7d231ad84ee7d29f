"""Print the table for the topics named, or for all of them."""

import argparse
from collections.abc import Iterator
from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType

import benchmarks
from benchmarks.measure import DATA, Row
from benchmarks.tasks import forget_stages

_NOT_TOPICS = {
    "__main__",
    "ctc_peers",
    "document_structure",
    "measure",
    "negations",
    "samples",
    "small_models",
    "spacy_parses",
    "speed",
    "tasks",
    "timed_pass",
}
TOPICS = sorted({module.name for module in iter_modules(benchmarks.__path__)} - _NOT_TOPICS)


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.2f}"


def line(row: Row) -> str:
    beside = ["", ""] if not row.theirs else [f"{number(row.theirs)} ({row.peer})", f"{row.ours / row.theirs:.2f}"]
    return f"| {' | '.join([row.task, row.measure, number(row.ours), *beside])} |"


def table(topic: ModuleType) -> Iterator[str]:
    """A topic gives `rows`, or a `table` with columns of its own."""
    if hasattr(topic, "table"):
        yield from topic.table()
    else:
        yield "| task | measure | fstmt | peer | ratio |\n| --- | --- | ---: | ---: | ---: |"
        yield from map(line, topic.rows())


def main() -> None:
    parser = argparse.ArgumentParser(prog="bin/python -m benchmarks", description=__doc__)
    parser.add_argument("topics", nargs="*", metavar="TOPIC", help=", ".join(TOPICS))
    topics = parser.parse_args().topics or TOPICS
    if strangers := set(topics) - set(TOPICS):
        parser.error(f"there is no topic {min(strangers)}; there are {', '.join(TOPICS)}")
    if not DATA.is_dir():
        parser.error(f"the corpora are not in {DATA}; set FSTMT_DATA (see docs/benchmarks.md)")
    forget_stages()
    for topic in topics:
        print(f"\n## {topic}\n")
        for text in table(import_module(f"benchmarks.{topic}")):
            print(text, flush=True)


main()
