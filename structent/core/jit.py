"""Kernel compilation: lazy, cached where possible, and without the GIL.

Kernels allocate nothing: their callers pass every output and scratch array. That lets them drop
Numba's reference counting, which shortens both compilation and inner loops.

Under `NUMBA_DISABLE_JIT=1` they run as Python, for debuggers and coverage tools.
"""

import functools
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, event
from numba.extending import intrinsic, register_jitable

from structent.core.arrays import SparseRows
from structent.core.cache import KernelCache
from structent.core.progress import is_stderr_tty

JIT_DISABLED = bool(numba.config.DISABLE_JIT)
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

#: Converts to a 64-bit integer. In a kernel `int(x)` would leave an unsigned `x` unsigned.
to_int64: Callable[[Any], int] = np.int64  # type: ignore[assignment]


def kernel[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    """Compile a `function` that Python calls. `options` go to `numba.njit`."""
    if JIT_DISABLED:
        return cast(Function, _wrap_uncompiled(function))
    compiled = numba.njit(function, nogil=True, **options, **_OPTIONS)
    with suppress(RuntimeError, OSError):  # no writable cache directory, or no source file
        compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def vector_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a kernel whose floating-point sums may be reassociated for vector instructions."""
    return kernel(function, fastmath={"reassoc"})


def finite_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a kernel whose values are never NaN, so `min` and `max` are single instructions."""
    return kernel(function, fastmath={"nnan", "nsz", "contract"})


def inline_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Make `function` callable from kernels, which inline it. Python calls it uncompiled."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def _wrap_uncompiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Give `function` a kernel's semantics: no arithmetic warnings, and Python scalar results."""

    @functools.wraps(function)
    def call_uncompiled(*args: Any, **kwargs: Any) -> Any:
        with np.errstate(all="ignore"):
            return _convert_scalars(function(*args, **kwargs))

    return call_uncompiled


def _convert_scalars(result: Any) -> Any:
    """Replace a NumPy scalar, or those in a plain tuple, with Python scalars."""
    if type(result) is tuple:
        return tuple(map(_convert_scalars, result))
    return result.item() if isinstance(result, np.generic) else result


def _define_prefetch(_typing_context: Any, array: Any, index: Any) -> Any:
    def emit_code(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        offset = context.cast(builder, args[1], index, numba.intp)
        address = builder.bitcast(builder.gep(data, [offset]), cgutils.voidptr_t)
        int32 = cgutils.int32_t
        signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        builder.call(function, [address, int32(0), int32(3), int32(1)])
        return context.get_dummy_value()

    return numba.void(array, index), emit_code


#: `prefetch(array, i)` starts loading `array[i]` into the processor's cache. Any `i` is safe.
prefetch: Callable[[Any, Any], None] = (
    (lambda _array, _index: None) if JIT_DISABLED else intrinsic(_define_prefetch)
)


_ZERO_ONE = np.array([0.0, 1.0])


@inline_kernel
def mask_value(value: float, condition: Any) -> float:
    """Return `value` if `condition` holds, else 0, without the branch that `if` or `*` gives."""
    return value * _ZERO_ONE[np.uint8(condition)]


@inline_kernel
def prefetch_row(rows: SparseRows, u: int) -> None:
    """Prefetch the first 32 entries of row `u`. The hardware prefetcher loads the rest."""
    for line in range(4):
        prefetch(rows.value, rows.start[u] + 8 * line)
    prefetch(rows.column, rows.start[u])
    prefetch(rows.column, rows.start[u] + 16)


@inline_kernel
def hash_uint64(key: Any) -> np.uint64:
    """Hash the 64 bits of `key` (SplitMix64). Consecutive keys give a pseudorandom stream."""
    x = np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Prints one notice on a terminal when the first kernel starts to compile."""

    shown = False

    def on_start(self, compilation: Any) -> None:
        module = compilation.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("structent.") and not self.shown and is_stderr_tty():
            self.shown = True
            print("\rstructent: compiling kernels for their first use...", file=sys.stderr)

    def on_end(self, compilation: Any) -> None:
        """Do nothing. The base class requires this method."""


event.register("numba:compile", _CompileNotice())
