"""Fingerprints of fstmt's own code, so that no cache outlives the code that filled it."""

import re
from functools import cache

import xxhash

from fstmt.core.places import PACKAGE

_IMPORT = re.compile(rb"^from fstmt\.([\w.]+) import", re.MULTILINE)


@cache
def _source(module: str) -> bytes:
    path = PACKAGE.joinpath(*module.split("."))
    return (path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_bytes()


@cache
def _with_imports(module: str) -> frozenset[str]:
    return frozenset([module]).union(*(_with_imports(name.decode()) for name in _IMPORT.findall(_source(module))))


@cache
def code_fingerprint(module: str) -> str:
    """A hash of a module and of all that it imports, at any depth, with `from fstmt.a.b import c`."""
    modules = sorted(_with_imports(module.removeprefix("fstmt.")))
    return xxhash.xxh3_64_hexdigest(b"".join(map(_source, modules)))
