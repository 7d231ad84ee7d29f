"""Documents: how many real files keep their structure and their text. `FSTMT_DOCUMENTS` names a folder of them."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from benchmarks.document_structure import Outline, outline
from benchmarks.measure import DATA, fstmt
from benchmarks.tasks import SCRATCH
from fstmt.cascade.results import Result
from fstmt.core.errors import FstmtError
from fstmt.system.documents import translate_document
from fstmt.system.system import load

FOLDER = Path(os.environ.get("FSTMT_DOCUMENTS") or DATA / "documents")
FORMATS = {".html": "HTML", ".md": "Markdown", ".docx": "DOCX"}
LANGUAGES = ("de", "zh_CN")
# A unit that comes back unchanged keeps its bytes, so the copy marks one letter, to have every unit written anew.
LETTER, MARKED = "e", "ɇ"

Translate = Callable[[Path], bytes]


def copy_with_marks(path: Path) -> bytes:
    return translate_document(path, lambda lines: [Result(line.replace(LETTER, MARKED)) for line in lines]).data


def table() -> Iterator[str]:
    if not FOLDER.is_dir():
        yield f"There is no folder {FOLDER}. Set FSTMT_DOCUMENTS to one with HTML, Markdown and DOCX files."
        return
    models = [_train(language) for language in LANGUAGES]
    real = " | ".join(f"same structure, {language}" for language in LANGUAGES)
    yield f"| format | files | text reached, % | copy: same structure and text | {real} |"
    yield "| --- |" + " ---: |" * (3 + len(LANGUAGES))
    for suffix, name in FORMATS.items():
        sources = dict(_read_sources(suffix))
        copies = _translate_all(sources, copy_with_marks)
        marked, missed = (sum(_count_visible(copy, letter) for copy in copies.values()) for letter in (MARKED, LETTER))
        same = [sum(_unmark(copy) == _unmark(sources[path]) for path, copy in copies.items())]
        for model in models:
            translations = _translate_all(sources, model)
            same.append(sum(each.structure == sources[path].structure for path, each in translations.items()))
        reached = 100 * marked / max(marked + missed, 1)
        yield f"| {name} | {len(sources)} | {reached:.1f} | {' | '.join(map(str, same))} |"


def _read_sources(suffix: str) -> Iterator[tuple[Path, Outline]]:
    for path in sorted(FOLDER.rglob(f"*{suffix}")):
        try:
            yield path, outline(suffix, path.read_bytes())
        except Exception as error:
            print(f"{path} is left out, as the other parser cannot read it: {error}", file=sys.stderr)


def _train(language: str) -> Translate:
    folder = SCRATCH / f"documents-{language}"
    fstmt("train", "default", "-o", folder, "--pairs", DATA / "l10n" / language / "train", "--threads", 1)
    system = load(folder)
    return lambda path: system.document(path, threads=1).data


def _translate_all(sources: dict[Path, Outline], translate: Translate) -> dict[Path, Outline]:
    """A file that is refused is left out, and so counts as a failure."""
    outlines = {}
    for path in sources:
        with suppress(FstmtError):
            outlines[path] = outline(path.suffix, translate(path))
    return outlines


def _unmark(copy: Outline) -> Outline:
    return copy._replace(text=copy.text.replace(MARKED, LETTER))


def _count_visible(copy: Outline, letter: str) -> int:
    return re.sub(r"</?\w+>|\['.*?'\]", "", copy.text).count(letter)
