"""The system-dependent strings of an MO file, which polib does not read.

msgfmt stores a message with a macro such as `%<PRIu64>` in tables of its own, as segments that the C library joins.
The layout is that of `struct mo_file_header` and `struct sysdep_string` in GNU gettext's gmo.h.
"""

import struct
from collections.abc import Iterator

import polib

_LITTLE_ENDIAN_MAGIC = b"\xde\x12\x04\x95"
_TABLES_OFFSET = 28  # of the header fields that minor revision 1 adds
_END_OF_SEGMENTS = 0xFFFFFFFF


def read_system_dependent_entries(data: bytes, encoding: str) -> Iterator[polib.MOEntry]:
    """Yield the entries with their macros spelled as in a PO file. Damage raises `struct.error` or `ValueError`."""
    order = "<" if data.startswith(_LITTLE_ENDIAN_MAGIC) else ">"

    def read_numbers(offset: int, count: int) -> tuple[int, ...]:
        return struct.unpack_from(f"{order}{count}I", data, offset)

    if not read_numbers(4, 1)[0] & 0xFFFF:
        return
    macro_count, macro_table, count, source_table, target_table = read_numbers(_TABLES_OFFSET, 5)

    def read_macro(index: int) -> bytes:
        if index >= macro_count:
            raise ValueError("there is no such macro")
        length, offset = read_numbers(macro_table + 8 * index, 2)
        name = data[offset : offset + length].rstrip(b"\0")
        return name if name == b"I" else b"<" + name + b">"  # I is glibc's flag for local digits

    def read_string(descriptor: int) -> list[str]:
        """Join a string's segments, and split it into its plural forms."""
        (offset,), text = read_numbers(descriptor, 1), bytearray()
        for position in range(descriptor + 4, len(data), 8):
            length, macro = read_numbers(position, 2)
            text += data[offset : offset + length]
            offset += length
            if macro == _END_OF_SEGMENTS and offset <= len(data):
                return text.removesuffix(b"\0").decode(encoding).split("\0")
            text += read_macro(macro)
        raise ValueError("the segments have no end")

    for source, target in zip(read_numbers(source_table, count), read_numbers(target_table, count), strict=True):
        (singular, *plural), forms = read_string(source), read_string(target)
        msgid = singular.rpartition("\x04")[2]  # after any context
        if plural:
            yield polib.MOEntry(msgid=msgid, msgid_plural=plural[0], msgstr_plural=dict(enumerate(forms)))
        else:
            yield polib.MOEntry(msgid=msgid, msgstr=forms[0])
