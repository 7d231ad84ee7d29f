"""Compiling a kernel without the work that Numba would throw away.

Numba optimises each function that a kernel calls and makes machine code for it. It then links the function into its
caller, and does both again, at every level of calls. Here both are done once, for the whole kernel.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

from llvmlite.binding import parse_assembly
from numba.core import errors
from numba.core.codegen import JITCodeLibrary
from numba.core.runtime import rtsys

_NO_CODE_GENERATOR = SimpleNamespace(set_env=lambda name, environment: None)
_NO_COLOURS = SimpleNamespace(**dict.fromkeys(errors._ColorScheme.__abstractmethods__, str))


@contextmanager
def compile_leanly(target_context: Any) -> Iterator[None]:
    """Use `_LeanLibrary`, and pause the garbage collector, for the length of the block. Hold Numba's compiler lock."""
    rtsys.initialize(target_context)  # its library is shared with the user's own Numba code
    code_generator, was_collecting = target_context.codegen(), gc.isenabled()
    saved = code_generator._library_class, errors._termcolor_inst
    try:
        # Type inference discards thousands of errors, and colouring each one sets up the terminal anew.
        code_generator._library_class, errors._termcolor_inst = _LeanLibrary, _NO_COLOURS
        gc.disable()
        yield
    finally:
        code_generator._library_class, errors._termcolor_inst = saved
        if was_collecting:
            gc.enable()


class _LeanLibrary(JITCodeLibrary):
    """One function's LLVM code. Unless Python can call the function, it is only linked into its callers."""

    _is_callable = False

    def add_ir_module(self, module: Any) -> None:
        self._is_callable |= module.name == "wrapper"
        if module.name != "cfunc_wrapper":  # for calls from C
            super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        """Simplify the function before its callers copy it. The wrapper for Python, which comes last, has none."""
        if self._is_callable:
            module.data_layout = self._codegen._data_layout
        else:
            super()._optimize_functions(module)

    def _optimize_final_module(self) -> None:
        if self._is_callable:
            super()._optimize_final_module()

    def _finalize_final_module(self) -> None:
        if self._is_callable:
            super()._finalize_final_module()
        self._finalized = True

    def serialize_using_object_code(self) -> Any:
        """The machine code, and the names that it defines. Numba would add all the LLVM code, which loads slowly."""
        names = "".join(f'@"{function.name}" = global i8 0\n' for function in self.get_defined_functions())
        return self.name, "object", (self._get_compiled_object(), parse_assembly(names).as_bitcode())

    @property
    def codegen(self) -> Any:
        return self._codegen if self._is_callable else _NO_CODE_GENERATOR
