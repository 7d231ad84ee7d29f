"""Fingerprints of fstmt's own code, so that no cache outlives the code that filled it."""

import re
from functools import cache

import xxhash

from fstmt.core.places import PACKAGE

_IMPORT = re.compile(rb"^ *from fstmt\.([\w.]+) import", re.MULTILINE)


@cache
def _source(module: str) -> bytes:
    path = PACKAGE.joinpath(*module.split("."))
    return (path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_bytes()


@cache
def _imports(module: str) -> list[str]:
    return [name.decode() for name in _IMPORT.findall(_source(module))]


@cache
def code_fingerprint(module: str) -> str:
    """A hash of a module and of all that it imports, at any depth, with `from fstmt.a.b import c`."""
    modules = [module.removeprefix("fstmt.")]
    for each in modules:
        modules += [name for name in dict.fromkeys(_imports(each)) if name not in modules]
    return xxhash.xxh3_64_hexdigest(b"".join(map(_source, modules)))
