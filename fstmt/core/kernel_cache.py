"""The disk cache of compiled kernels, in folders named by a hash of their source code.

When Numba cannot write its cache folder it falls back on `__pycache__`, where a kernel goes stale if its callees
change. Here a read-only cache is still read, and what it lacks is saved in the user's fallback cache.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, cached_property
from pathlib import Path
from threading import Lock
from typing import Any

import numba
from llvmlite.binding import add_symbol
from numba.core.caching import CompileResultCacheImpl, FunctionCache, UserProvidedCacheLocator
from numba.core.runtime import _nrt_python

from fstmt.core.code_fingerprints import code_fingerprint
from fstmt.core.folders import cache_folder, fallback_cache_folder, is_writable
from fstmt.core.locks import hold_lock

_CONFIG_LOCK = Lock()


@cache
def _register_runtime() -> None:
    """Tell LLVM where the C half of Numba's runtime is. Numba would also compile the half that each kernel contains."""
    for name, address in _nrt_python.c_helpers.items():
        add_symbol(name if name.startswith("_") else f"NRT_{name}", address)


class KernelCache:
    """One kernel's cache. A kernel that can be neither loaded nor saved is only compiled, which is no error."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self.root = function, cache_folder()
        # Numba notices neither a changed callee in another file nor the bounds-checking flag: the folder's name does.
        self._version = code_fingerprint(function.__module__) + ("-checked" if numba.config.BOUNDSCHECK else "")

    @cached_property
    def _primary(self) -> FunctionCache:
        return self._open_cache(self.root)

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        """The kernel as compiled for `signature`, from the first cache that has it, or None."""
        # Numba would first import its whole compiler, a third of our start-up. Compiled code needs only the runtime.
        _register_runtime()
        for folder in self._caches():
            with suppress(OSError):
                if (compiled := folder._load_overload(signature, target_context)) is not None:
                    return compiled
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        for folder in self._caches():
            with suppress(OSError):
                # Numba numbers a kernel's files by its index, so two writers could take one name for different code.
                Path(folder.cache_path).mkdir(parents=True, exist_ok=True)
                with hold_lock(Path(folder.cache_path, "lock")):
                    folder.save_overload(signature, compiled)
                return

    def is_writable(self) -> bool:
        """Whether what is compiled can be saved."""
        return any(is_writable(Path(folder.cache_path)) for folder in self._caches())

    @contextmanager
    def claim(self, seconds: float) -> Iterator[bool]:
        """Keep other processes from compiling this kernel. Yields False if one is still doing so after `seconds`."""
        *_, folder = self._caches()
        with ExitStack() as held:
            try:
                held.enter_context(hold_lock(Path(folder.cache_path, f"{self._function.__name__}.lock"), seconds))
                is_free = True
            except OSError as error:
                is_free = not isinstance(error, TimeoutError)
            yield is_free

    def _caches(self) -> Iterator[FunctionCache]:
        """The primary cache and then, if that is read-only, the fallback cache."""
        yield self._primary
        if not is_writable(Path(self._primary.cache_path)) and (fallback := fallback_cache_folder()):
            yield self._open_cache(fallback)

    def _open_cache(self, root: Path) -> FunctionCache:
        """A Numba cache under `root`. Numba reads the folder from its global settings, so they are swapped briefly."""
        config = numba.config
        with _CONFIG_LOCK:
            saved = config.CACHE_DIR, config.CACHE_LOCATOR_CLASSES
            config.CACHE_DIR, config.CACHE_LOCATOR_CLASSES = str(root / "kernels" / self._version), ""
            try:
                return _FolderCache(self._function)
            finally:
                config.CACHE_DIR, config.CACHE_LOCATOR_CLASSES = saved


class _ConfiguredFolderLocator(UserProvidedCacheLocator):
    """Makes Numba use the configured cache folder and no other."""

    @classmethod
    def from_function(cls, function: Any, file: str) -> "_ConfiguredFolderLocator":
        """The configured folder, whether or not it can be written."""
        return cls(function, file)

    @classmethod
    def get_suitable_cache_subpath(cls, file: str) -> str:
        """The package's name alone. Numba adds a hash of its path, so each install would compile the same code anew."""
        return Path(file).parent.name


class _EnvironmentFreeSerialiser(CompileResultCacheImpl):
    """Saves a function without its annotated source or its callees' Numba environments, so that it loads faster."""

    _locator_classes = (_ConfiguredFolderLocator,)

    def reduce(self, compiled: Any) -> Any:
        # Callees need theirs only to handle Python objects, and restoring them would import Numba's array library.
        *parts, _environments = super().reduce(compiled._replace(type_annotation=None))
        return (*parts, ())


class _FolderCache(FunctionCache):
    """Numba's function cache, with the locator and serialiser above."""

    _impl_class = _EnvironmentFreeSerialiser
