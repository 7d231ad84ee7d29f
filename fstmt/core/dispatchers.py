"""Numba's dispatchers, adapted so that no function is compiled more often than it must be."""

from functools import cached_property
from typing import Any

from numba.core import sigutils, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from fstmt.core.compile_ahead import start_workers
from fstmt.core.compile_notice import announce_compiling
from fstmt.core.kernel_cache import KernelCache
from fstmt.core.kernel_signatures import describe_kernel
from fstmt.core.lean_compilation import compile_leanly

_WAIT_SECONDS = 30  # for another process that is compiling the same kernel, and may have been suspended


class Callee(CPUDispatcher):
    """A function that compiled code calls. Numba would compile it anew for each constant that is passed to it."""

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        constants = types.IntegerLiteral, types.BooleanLiteral
        general = [types.unliteral(each) if isinstance(each, constants) else each for each in arguments]
        return super().get_call_template(general, keywords)


class Kernel(CPUDispatcher):
    """A function that Python calls. It is compiled by one process, and the others read it from the disk cache."""

    def __init__(self, py_func: Any, *arguments: Any, **options: Any) -> None:
        super().__init__(py_func, *arguments, **options)
        self._disk_cache = KernelCache(py_func)

    @cached_property
    def _as_callee(self) -> Callee:
        return Callee(self.py_func, targetoptions=self.targetoptions | {"no_cpython_wrapper": True})

    @property
    def _numba_type_(self) -> Any:
        """What compiled code sees in place of this kernel, whose machine code cannot be linked into a caller."""
        return self._as_callee._numba_type_

    def compile(self, signature: Any) -> Any:
        """The kernel's entry point for these argument types. Numba calls this the first time that it meets them."""
        arguments = tuple(sigutils.normalize_signature(signature)[0])
        with global_compiler_lock:
            if not self._load(arguments):
                if self._disk_cache.is_writable():
                    start_workers(describe_kernel(self.py_func, arguments), self._disk_cache.root)
                with announce_compiling(self.py_func.__module__), self._disk_cache.claim(_WAIT_SECONDS):
                    self._load_or_compile(arguments)
            return self.overloads[arguments].entry_point

    def fill_cache(self, arguments: tuple[Any, ...]) -> None:
        """Compile the kernel for these argument types, unless it is cached or another process is compiling it."""
        with global_compiler_lock, self._disk_cache.claim(0) as is_free:
            if is_free:
                self._load_or_compile(arguments)

    def _load(self, arguments: tuple[Any, ...]) -> bool:
        """Whether the kernel is ready for these argument types, after a look in the disk cache."""
        if arguments not in self.overloads and (compiled := self._disk_cache.load_overload(arguments, self.targetctx)):
            self.targetctx.insert_user_function(compiled.entry_point, compiled.fndesc, [compiled.library])
            self.add_overload(compiled)
            self._cache_hits[arguments] += 1
        return arguments in self.overloads

    def _load_or_compile(self, arguments: tuple[Any, ...]) -> None:
        if not self._load(arguments):
            with compile_leanly(self.targetctx):
                super().compile(arguments)
            self._disk_cache.save_overload(arguments, self.overloads[arguments])
