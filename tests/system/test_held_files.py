"""Documents that are given as bytes."""

import gzip

import pytest

from fstmt.core.errors import InputError

PO = b'msgid "The dog runs."\nmsgstr ""\n'


def test_bytes_give_what_their_file_gives_and_no_file_is_read(demo_system, tmp_path):
    (tmp_path / "a.po").write_bytes(PO)
    expected = demo_system.document(tmp_path / "a.po")
    (tmp_path / "a.po").write_bytes(b"other")
    assert expected.filled == 1
    assert demo_system.document(tmp_path / "a.po", data=PO) == expected
    assert demo_system.document("a.po.gz", data=gzip.compress(PO)) == expected


def test_errors_in_bytes_give_the_name(demo_system):
    with pytest.raises(InputError, match=r"upload\.xlf, line 1"):
        demo_system.document("upload.xlf", data=b"<xliff")
