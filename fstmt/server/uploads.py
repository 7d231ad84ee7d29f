"""Taking in a client's files, under names of our own choosing."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory

from starlette.exceptions import HTTPException

from fstmt.core.compression import ExpansionError
from fstmt.core.errors import FstmtError
from fstmt.core.lines import HeldFile, content_suffix, open_binary, report_read_errors
from fstmt.server.errors import refuse_as_too_large
from fstmt.server.fields import Upload
from fstmt.server.settings import MAX_UNPACKED_BYTES

_OWN_SUFFIX = re.compile(r"(\.[a-z0-9]{1,10})?(\.txt|\.bin)?$")  # as in .po and .fst.txt
_OPTION = re.compile(r"--(encoding|format|symbols|scores|acoustic-scale|frame-seconds)\b")


class Inbox:
    """A private folder, for the readers that need a path."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._client_names: dict[str, str] = {}

    def store(self, upload: Upload, stem: str) -> Path:
        """Unpack an upload to a file with this stem, and the suffix that tells its format."""
        name = get_plain_name(upload)
        suffix = _OWN_SUFFIX.search(name.lower())
        path = self._folder / (stem + (suffix[0] if suffix else ""))
        if path.suffix != content_suffix(path):  # its reader would unpack it again, with no limit
            raise FstmtError(f"{_get_base_name(upload)}: it is compressed twice; unpack it once")
        self._client_names[str(path)] = name
        held = HeldFile.of(_get_base_name(upload), upload.data)
        with report_read_errors(held), open_binary(held) as stream:
            size = path.write_bytes(stream.read(MAX_UNPACKED_BYTES + 1))
        if max(size, _measure_archive(path)) > MAX_UNPACKED_BYTES:
            raise refuse_as_too_large("bytes once it is unpacked", MAX_UNPACKED_BYTES)
        return path

    def reword(self, message: str) -> str:
        """A message with the client's names for the files, and with fields in the place of options."""
        for path, name in self._client_names.items():
            message = message.replace(path, name)
        return _OPTION.sub(lambda option: f"the {option[1].replace('-', '_')} field of /v1/file", message)


@contextmanager
def open_inbox() -> Iterator[Inbox]:
    """An inbox that is deleted after the block. An error in the block is reworded for the client."""
    with TemporaryDirectory(prefix="fstmt-") as folder:
        inbox = Inbox(Path(folder))
        try:
            yield inbox
        except ExpansionError as error:
            raise HTTPException(413, inbox.reword(str(error))) from None
        except FstmtError as error:
            raise FstmtError(inbox.reword(str(error))) from None


def get_plain_name(upload: Upload) -> str:
    """The file's name without its folder, and without a suffix of compression."""
    name = Path(_get_base_name(upload))
    return name.name if name.suffix.lower() == content_suffix(name) else name.stem


def _get_base_name(upload: Upload) -> str:
    return PureWindowsPath(upload.name).name[-200:].lstrip("-") or "file"  # "-" would be standard input


def _measure_archive(path: Path) -> int:
    """The unpacked size of a ZIP file, such as a .docx or a .npz. Its reader says if it is damaged."""
    with suppress(zipfile.BadZipFile, OSError, ValueError, NotImplementedError), zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())
    return 0
