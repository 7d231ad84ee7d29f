"""A translator's day on gettext catalogues: memory matches, corrections, and the quality score."""

import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
import polib
import sacrebleu
from numpy.typing import ArrayLike
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

import fstmt
from benchmarks.measure import DATA, Row, time_in_turns
from benchmarks.tasks import EUROPARL, SCRATCH, forget_stages, timing_text, trained
from fstmt.core.arrays import Doubles
from fstmt.core.lines import read_lines
from fstmt.text.messages import Message

_BATCH = 20  # entries in an update


class Entry(NamedTuple):
    """A translated singular entry of a test catalogue."""

    message: Message
    reference: str
    percent: float  # by character edit distance to the nearest training source
    merged: str  # what msgmerge proposes


def rows() -> Iterator[Row]:
    for language in ("de", "pl", "zh_CN"):
        yield from measure_language(DATA / "l10n" / language, language)
    yield from measure_speed()


def measure_language(folder: Path, language: str) -> Iterator[Row]:
    task, translations = f"l10n en-{language}", defaultdict[str, set[str]](set)
    plurals = defaultdict[str, set[str]](set)  # a msgid may be a msgid_plural too, and then has those translations
    for path in folder.glob("train/*.po"):
        for entry in polib.pofile(str(path)).translated_entries():
            forms = [entry.msgstr] if entry.msgstr else list(entry.msgstr_plural.values())
            translations[entry.msgid].add(forms[0])
            if entry.msgid_plural:
                plurals[entry.msgid_plural].update(forms)
    forget_stages()
    started = time.process_time()
    system = fstmt.train("default", pairs=folder / "train", languages=("en", language), threads=1)
    training_seconds = time.process_time() - started
    unique = {
        source: min(targets)
        for source, targets in translations.items()
        if len(targets | plurals[source]) == 1 and min(targets).strip()
    }
    verbatim = np.mean([*map(str.__eq__, _translate(system, [Message.of([each]) for each in unique]), unique.values())])
    yield Row(task, "% of sources with one translation that come back verbatim", 100 * verbatim)
    catalogues = list(_read_catalogues(folder, list(translations)))
    yield from _match_rows(task, system, [entry for entries in catalogues for entry in entries])
    yield from _update_rows(task, system, catalogues, training_seconds)


def _read_catalogues(folder: Path, known: list[str]) -> Iterator[list[Entry]]:
    # As msgcat --use-first would, which refuses a msgid that has a plural in only some of the catalogues.
    catalogues = [polib.pofile(str(path)) for path in sorted(folder.glob("train/*.po"))]
    firsts = {(each.msgctxt, each.msgid): each for one in reversed(catalogues) for each in one.translated_entries()}
    catalogues[0][:] = firsts.values()
    catalogues[0].save(str(compendium := SCRATCH / "compendium.po"))
    for blank in sorted(folder.glob("test/*.blank.po")):
        command = ["msgmerge", "--quiet", "--compendium", compendium, "-o", "-", "/dev/null", blank]
        merged = polib.pofile(subprocess.run(command, check=True, capture_output=True).stdout.decode())  # type: ignore[arg-type]
        proposals, entries = {(each.msgctxt, each.msgid): each.msgstr for each in merged}, []
        for each in polib.pofile(str(blank).replace(".blank.po", ".po")).translated_entries():
            if not each.msgid_plural:
                formats = frozenset(flag for flag in each.flags if flag.endswith("-format"))
                message = Message.of([each.msgid], formats, context=each.msgctxt or "")
                nearest = process.extract(each.msgid, known, scorer=Levenshtein.normalized_similarity, limit=1)[0]
                entries.append(Entry(message, each.msgstr, 100 * nearest[1], proposals[each.msgctxt, each.msgid]))
        yield entries


def _translate(system: fstmt.System, lines: Sequence[str]) -> list[str]:
    return [result.text for result in system.run(lines, threads=1)]


def _score(outputs: Sequence[str], entries: Sequence[Entry]) -> float:
    return sacrebleu.corpus_chrf(outputs, [[entry.reference for entry in entries]]).score


def _match_rows(task: str, system: fstmt.System, entries: list[Entry]) -> Iterator[Row]:
    plain = system.without_component("corpus-memory")
    for least in 90, 75:
        close = [entry for entry in entries if least <= entry.percent < 100]
        lines, measure = [entry.message for entry in close], f"chrF on {least} to 99% matches"
        ours = _score(_translate(system, lines), close)
        yield Row(task, measure, ours, "msgmerge", _score([entry.merged for entry in close], close))
        yield Row(task, measure, ours, "no memory", _score(_translate(plain, lines), close))
    new = [entry for entry in entries if entry.percent < 100]
    results = system.run([entry.message for entry in new], fstmt.Options(quality=True, confidences=True), threads=1)
    true = [
        sacrebleu.sentence_chrf(each.text, [entry.reference]).score for each, entry in zip(results, new, strict=True)
    ]
    scores, confidences = [each.quality or 0 for each in results], [np.mean(each.confidences or 0) for each in results]
    correlations = [np.corrcoef(_rank(each), _rank(true))[0, 1] for each in (scores, confidences)]
    yield Row(task, "rank correlation of quality with chrF", correlations[0], "mean confidence", correlations[1])


def _rank(values: ArrayLike) -> Doubles:
    """Ranks, of which equal values share the mean."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - (counts - 1) / 2)[places]


def _update_rows(
    task: str, system: fstmt.System, catalogues: list[list[Entry]], training_seconds: float
) -> Iterator[Row]:
    """Each batch is translated before it is learned, and each catalogue starts from the trained model."""
    scored, outputs, seconds, repeated = list[Entry](), list[str](), [], list[bool]()
    for entries in catalogues:
        current = system
        for start in range(0, len(entries), _BATCH):
            batch = entries[start : start + _BATCH]
            lines, path = [entry.message for entry in batch], SCRATCH / "corrections.po"
            if start:
                scored += batch
                outputs += _translate(current, lines)
            _write_catalogue(batch, path)
            started = time.process_time()
            current = current.update(path)
            seconds.append(time.process_time() - started)
            repeated += map(str.__eq__, _translate(current, lines), (entry.reference for entry in batch))
    static = _score(_translate(system, [entry.message for entry in scored]), scored)
    yield Row(task, "chrF with updates, on the entries still to come", _score(outputs, scored), "no updates", static)
    yield Row(task, "% of corrections that come back verbatim", 100 * np.mean(repeated))
    for name, value in ("median", median(seconds)), ("slowest", max(seconds)):
        yield Row(task, f"{name} update, CPU ms", 1000 * value, "a hundredth of training", 10 * training_seconds)


def _write_catalogue(entries: list[Entry], path: Path) -> None:
    catalogue = polib.POFile()
    for message, reference, *_ in entries:
        catalogue.append(polib.POEntry(msgctxt=message.context or None, msgid=str(message), msgstr=reference))
    catalogue.save(str(path))


def measure_speed() -> Iterator[Row]:
    """The worst case is a text in which every sentence is a stored one with one word changed."""
    model, text = trained(EUROPARL).model, timing_text(EUROPARL)
    source, target = (list(read_lines(EUROPARL.training_file(language))) for language in ("en", "fr"))
    systems = fstmt.load(model).with_memory(zip(source, target, strict=True)), fstmt.load(model)
    near = (line.split() for line in islice(source, 0, None, 50))
    changed = [" ".join([*words[: len(words) // 2], "new", *words[len(words) // 2 + 1 :]]) for words in near]
    changed = list(dict.fromkeys(changed))
    jobs = [partial(_translate, system) for system in systems]
    for name, warm_up, lines in ("new text", *text), ("close matches only", changed[:100], changed[100:]):
        speeds = [len(" ".join(lines).split()) / each for each in time_in_turns(jobs, warm_up, lines)]
        yield Row(f"{EUROPARL.name}, {name}", "words/s with 100,000 entries", speeds[0], "no memory", speeds[1])
