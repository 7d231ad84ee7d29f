"""Software strings: accelerators, plural forms, and whether gettext accepts the catalogues that are filled."""

import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import polib
import sacrebleu

from benchmarks.measure import DATA, Row, fstmt
from benchmarks.tasks import SCRATCH
from fstmt import train
from fstmt.system.system import System, load

_APPENDED = re.compile(r"[(（]_\w[)）]")
_NAME = re.compile(r"\w*_\w*", re.ASCII)


class _Entry(NamedTuple):
    """A filled entry beside the translator's."""

    source: str
    drafts: list[str]
    references: list[str]
    is_plural: bool


def rows() -> Iterator[Row]:
    labels, names = classify_strings(sorted((DATA / "l10n/zh_CN/test").glob("*.po")))
    for language in ("de", "pl", "zh_CN"):
        folder, model, task = DATA / "l10n" / language, SCRATCH / "software-strings", f"l10n en-{language}"
        fstmt("train", "default", "-o", model, "--pairs", folder / "train", f"--languages=en,{language}", "--threads=1")
        tests = sorted(set(folder.glob("test/*.po")) - set(folder.glob("test/*.blank.po")))
        yield from measure(task, load(model), tests, labels, names)
        yield from measure(f"{task}, marked with &", load(model), tests, labels, names, "&")
        yield from measure(
            f"{task}, trained without marks", train_without_marks(folder / "train"), tests, labels, names
        )


def classify_strings(chinese: list[Path]) -> tuple[set[str], set[str]]:
    """The strings with an accelerator, and those with a name such as `file_name`, as Chinese translators judged.

    They append an accelerator and copy a name, so this is independent of fstmt's rules.
    """
    entries = [each for path in chinese for each in polib.pofile(str(path)).translated_entries() if "_" in each.msgid]
    pairs = [(each.msgid, each.msgstr or each.msgstr_plural[0]) for each in entries]
    labels = {source for source, target in pairs if source.count("_") == 1 and _APPENDED.search(target)}
    names = {source for source, target in pairs if _NAME.findall(source) == _NAME.findall(target) and source != target}
    names = {source for source in names if all(name[1:].count("_") for name in _NAME.findall(source))}
    return labels, names - labels


def train_without_marks(folder: Path) -> System:
    """A model whose corpus has no string with an underscore."""
    entries = [each for path in sorted(folder.glob("*.po")) for each in polib.pofile(str(path)).translated_entries()]
    pairs = [(" ".join(each.msgid.split()), " ".join(each.msgstr.split())) for each in entries if each.msgstr]
    return train("default", pairs=[pair for pair in pairs if "_" not in "".join(pair)], threads=1)


def measure(
    task: str, system: System, paths: list[Path], labels: set[str], names: set[str], mark: str = "_"
) -> Iterator[Row]:
    """Fill a blank copy of each catalogue, in which the labels have `mark`."""
    entries, accepted = list[_Entry](), 0
    for path in paths:
        catalogue = polib.pofile(str(path))
        catalogue[:] = catalogue.translated_entries()
        originals = [_Entry(each.msgid, [], _list_forms(each), bool(each.msgid_plural)) for each in catalogue]
        for each in catalogue:
            each.msgstr, each.msgstr_plural = "", dict.fromkeys(each.msgstr_plural, "")
            if each.msgid in labels:
                each.msgid, each.msgid_plural = (text.replace("_", mark) for text in (each.msgid, each.msgid_plural))
        catalogue.save(str(SCRATCH / "blank.po"))
        data = system.document(SCRATCH / "blank.po", threads=1).data
        check = ["msgfmt", "-c", "--use-fuzzy", "-o", str(SCRATCH / "checked.mo"), "-"]
        accepted += subprocess.run(check, input=data, capture_output=True, check=False).returncode == 0
        drafts = map(_list_forms, polib.pofile(data.decode()))
        entries += [each._replace(drafts=own) for each, own in zip(originals, drafts, strict=True)]
    yield from _accelerator_rows(task, entries, labels, names, mark)
    yield Row(task, "% of catalogues that msgfmt -c accepts", 100 * accepted / len(paths))
    if mark == "_":
        yield Row(task, "chrF", _score(entries))
        yield Row(task, "chrF on plural forms", _score([each for each in entries if each.is_plural]))


def _accelerator_rows(task: str, entries: list[_Entry], labels: set[str], names: set[str], mark: str) -> Iterator[Row]:
    find_marks = re.compile(rf"(?<!&){mark}(?=[^\W_])(?!\w+;)").findall
    marked = [draft for each in entries if each.source in labels for draft in each.drafts]
    yield Row(task, "strings with an accelerator", len(marked))
    yield Row(
        task, "% of those that get exactly one", 100 * sum(len(find_marks(each)) == 1 for each in marked) / len(marked)
    )
    invented = [each for each in entries if not find_marks(each.source) and each.source not in labels]
    yield Row(task, "accelerators invented", sum(bool(find_marks(" ".join(each.drafts))) for each in invented))
    named = [each for each in entries if each.source in names]
    changed = sum(sorted(_NAME.findall(each.source)) != sorted(_NAME.findall(each.drafts[0])) for each in named)
    yield Row(task, "strings in which a name such as file_name is changed", changed)


def _list_forms(entry: polib.POEntry) -> list[str]:
    return list(entry.msgstr_plural.values()) or [entry.msgstr]


def _score(entries: list[_Entry]) -> float:
    references = [text for each in entries for text in each.references]
    return sacrebleu.corpus_chrf([text for each in entries for text in each.drafts], [references]).score
