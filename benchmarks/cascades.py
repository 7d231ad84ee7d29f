"""What grammars and glossaries cost, and whether glossaries are obeyed."""

import random
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import fstmt
from benchmarks.measure import DATA, Row, cpu_seconds, time_in_turns
from benchmarks.tasks import EN_FR, timing_text, trained
from fstmt import Grammar, Lattice
from fstmt.core.lines import read_lines

TASK, CORPUS = "multi30k en-fr", DATA / "multi30k"
ENTRIES, FORBIDDEN = 10_000, 1_000


def rows() -> Iterator[Row]:
    load, timed = partial(fstmt.load, trained(EN_FR).model), timing_text(EN_FR)  # each system has its own caches
    lines = list(read_lines(CORPUS / "test.en"))
    terms = {term: f"TERM{n}" for n, term in enumerate(_phrases("train.en", ENTRIES - FORBIDDEN))}
    forbidden = _phrases("train.fr", FORBIDDEN)
    cascade = (Grammar.of("fillers:en") @ load() @ "elision") | "numbers:en-fr"
    with TemporaryDirectory() as folder:
        path = Path(folder, "glossary.tsv")
        entries = [*terms.items(), *(("", term) for term in forbidden)]
        path.write_text("".join(f"{source}\t{target}\n" for source, target in entries), encoding="utf-8")
        guided = load().with_glossary(path)
        forcing = load().with_glossary({term: f"TERM{n}" for n, term in enumerate(_phrases("train.en", ENTRIES))})
        jobs = [partial(each.run, threads=1) for each in (load(), cascade, forcing, guided)]
        plain, with_cascade, with_forced, with_terms = time_in_turns(jobs, *timed)
        system = load()
        loading = cpu_seconds(lambda: system.with_glossary(path).translate(""))
    yield Row(TASK, "three grammars, % of plain speed", 100 * plain / with_cascade)
    yield Row(TASK, "10,000 forced terms, % of plain speed", 100 * plain / with_forced)
    yield Row(TASK, "9,000 forced and 1,000 forbidden terms, % of plain speed", 100 * plain / with_terms)
    yield Row(TASK, "10,000 terms, loading, in plain sentences", len(timed.lines) * loading / plain)
    lattices = [Lattice.from_hypotheses([(line, 0.0), (line + " too", -3.0)]) for line in lines[:200]]
    exact = load().with_glossary(terms, forbidden=forbidden, exact=True)  # the check below knows no inflected forms
    for kind, inputs in ("text", lines), ("lattices", lattices):
        outputs = [f" {text} " for text in exact.translate(inputs, 1)]
        verdicts = [
            all(f" {terms[term]} " in text for term in _terms_in(line, terms))
            and not any(f" {term} " in text for term in forbidden)
            for line, text in zip(lines, outputs, strict=False)
        ]
        yield Row(TASK, f"sentences that obey exact terms, {kind}, %", 100 * sum(verdicts) / len(verdicts))
    yield Row(TASK, "forced terms in a sentence", sum(len(_terms_in(line, terms)) for line in lines) / len(lines))


def _phrases(file: str, count: int) -> list[str]:
    """A sample of the distinct runs of one to three words."""
    sentences = [line.split() for line in read_lines(CORPUS / file)]
    runs = {" ".join(words[at : at + n]) for words in sentences for n in (1, 2, 3) for at in range(len(words))}
    return random.Random(0).sample(sorted(run for run in runs if run.replace(" ", "").isalpha()), count)


def _terms_in(line: str, terms: dict[str, str]) -> list[str]:
    words, found = line.split(), []
    while words:
        length = next((n for n in (3, 2, 1) if " ".join(words[:n]) in terms), 0)
        found += [" ".join(words[:length])] * bool(length)
        words = words[length or 1 :]
    return found
