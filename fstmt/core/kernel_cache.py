"""Compiled kernels on disk, in folders named by the code that they were compiled from.

Left to itself, Numba answers a folder that it cannot write by using `__pycache__`, where a kernel outlives a change in
its callees. Here a read-only cache is still read, and what it lacks goes to the user's spare cache.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import Any

import numba
from numba.core.caching import CompileResultCacheImpl, FunctionCache, NullCache, UserProvidedCacheLocator
from numba.core.runtime import rtsys

from fstmt.core.places import cache_folder, is_writable, spare_cache_folder
from fstmt.core.sources import code_fingerprint

_CONFIG_LOCK = Lock()


class KernelCache(NullCache):
    """One kernel's cache. A kernel that can be neither loaded nor saved is only compiled, which is no error."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._root = function, cache_folder()
        # Numba notices neither a changed callee in another file nor the bounds-checking flag: the folder's name does.
        self._version = code_fingerprint(function.__module__) + ("-checked" if numba.config.BOUNDSCHECK else "")
        self._usual = self._cache_in(self._root)

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        # Numba would first import its whole compiler, a third of our start-up. Compiled code needs only the runtime.
        rtsys.initialize(target_context)
        for cache in self._caches():
            with suppress(OSError):
                if (compiled := cache._load_overload(signature, target_context)) is not None:
                    return compiled
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        for cache in self._caches():
            with suppress(OSError):
                cache.save_overload(signature, compiled)
                return

    def _caches(self) -> Iterator[FunctionCache]:
        yield self._usual
        if not is_writable(Path(self._usual.cache_path)) and (spare := spare_cache_folder()):
            yield self._cache_in(spare)

    def _cache_in(self, root: Path) -> FunctionCache:
        config = numba.config
        with _CONFIG_LOCK:
            theirs = config.CACHE_DIR, config.CACHE_LOCATOR_CLASSES
            config.CACHE_DIR, config.CACHE_LOCATOR_CLASSES = str(root / "kernels" / self._version), ""
            try:
                return _FolderCache(self._function)
            finally:
                config.CACHE_DIR, config.CACHE_LOCATOR_CLASSES = theirs


class _Locator(UserProvidedCacheLocator):
    @classmethod
    def from_function(cls, function: Any, file: str) -> "_Locator":
        """The configured folder, whether or not it can be written."""
        return cls(function, file)


class _WithoutEnvironments(CompileResultCacheImpl):
    _locator_classes = (_Locator,)

    def reduce(self, compiled: Any) -> Any:
        # Callees need theirs only to handle Python objects, and restoring them would import Numba's array library.
        *parts, _environments = super().reduce(compiled)
        return (*parts, ())


class _FolderCache(FunctionCache):
    _impl_class = _WithoutEnvironments
