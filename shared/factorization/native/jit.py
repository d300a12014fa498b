"""How kernels are compiled: once for each width of row, with one signature, and kept on disk."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from numba import njit, types
from numba.core import codegen, config

from shared.arrays import Factors, Integers
from shared.runtime.jit import cached_njit

_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
HAS_AVX512 = "+avx512f" in _FEATURES

# A kernel's annotations are its Numba signature. Every array is contiguous.
type Matrix = Annotated[Factors, types.float32[:, ::1]]
type Vector = Annotated[Factors, types.float32[::1]]
type Indices = Annotated[Integers, types.int32[::1]]
type Signs = Annotated[Integers, types.int8[::1]]
type Offsets = Annotated[Integers, types.int64[::1]]
type Number = Annotated[float, types.float32]

# Kernels allocate nothing, so they need no reference counts, which would be atomic operations.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_SOURCES = b"".join(Path(__file__).with_stem(name).read_bytes() for name in ("jit", "simd"))


def inlined[Kernel: Callable[..., Any]](function: Kernel) -> Kernel:
    """Compile a part of a kernel. It must be in the kernel's own file or one of `_SOURCES`."""
    part: Kernel = njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)
    return part


def compiled[Kernel: Callable[..., Any]](kernel: Kernel, width: int) -> Kernel:
    """Compile `kernel`, a closure over `width`, to machine code that runs without the GIL."""
    signature = tuple(
        kind.__value__.__metadata__[0] for name, kind in kernel.__annotations__.items() if name != "return"
    )
    # Numba names cache files after the function, and only watches the file that defines it.
    kernel.__qualname__ = f"{kernel.__name__}_{width}_{hashlib.sha256(_SOURCES).hexdigest()[:8]}"
    return cached_njit(signature, **_OPTIONS)(kernel)
