"""Fingerprints of fstmt's own code, so that no cache outlives the code that filled it."""

import re
from functools import cache

import xxhash

from fstmt.core.folders import PACKAGE_FOLDER

_IMPORT = re.compile(rb"\n *from fstmt\.([\w.]+) import")
_BUNDLED = ("grammars", "recipes")  # inside the package in a wheel, but not in a checkout


@cache
def _read_source(module: str) -> bytes:
    """The source of a module, named without "fstmt.", with LF line ends."""
    path = PACKAGE_FOLDER.joinpath(*module.split("."))
    file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    return file.read_bytes().replace(b"\r\n", b"\n")  # Git may check files out with either line end


@cache
def _list_imports(module: str) -> list[str]:
    """The package's modules that this one imports from directly, lazy imports included."""
    return [name.decode() for name in _IMPORT.findall(b"\n" + _read_source(module))]


@cache
def code_fingerprint(module: str) -> str:
    """A hash of a module and of all that it imports, at any depth, with `from fstmt.a.b import c`."""
    modules = [module.removeprefix("fstmt.")]
    for each in modules:
        modules += [name for name in dict.fromkeys(_list_imports(each)) if name not in modules]
    return xxhash.xxh3_64_hexdigest(b"".join(map(_read_source, modules)))


def list_modules() -> list[str]:
    """The package's modules, without bundled files, or the copies that editors leave."""
    found = (path.relative_to(PACKAGE_FOLDER).with_suffix("").parts for path in PACKAGE_FOLDER.rglob("*.py"))
    return sorted(".".join(parts) for parts in found if parts[0] not in _BUNDLED and all(map(str.isidentifier, parts)))


@cache
def package_fingerprint() -> str:
    """A hash of all the modules, which is the same however a commit was installed."""
    return xxhash.xxh3_64_hexdigest(
        b"\0".join(module.encode() + b"\0" + _read_source(module) for module in list_modules())
    )
