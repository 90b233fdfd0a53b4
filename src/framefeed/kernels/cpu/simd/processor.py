"""What the processor that Numba compiles for can do."""

import platform

from numba.core import config
from numba.core.codegen import get_host_cpu_features

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES

# The float32 lanes that kernels work in: one register, or two on NEON and SSE.
LANES = 16 if "+avx512f" in _FEATURES else 8
CACHE_LINE = 64  # bytes
TABLE_BYTES = 16  # the reach of a byte shuffle

# The one instruction that is named, since LLVM does not find it in generic code, and its bytes.
if platform.machine().lower() in ("aarch64", "arm64"):
    SHUFFLE, SHUFFLE_BYTES = "llvm.aarch64.neon.tbl1.v16i8", 16
elif "+avx512bw" in _FEATURES and LANES == 16:
    SHUFFLE, SHUFFLE_BYTES = "llvm.x86.avx512.pshuf.b.512", 64
elif "+avx2" in _FEATURES:
    SHUFFLE, SHUFFLE_BYTES = "llvm.x86.avx2.pshuf.b", 32
else:
    SHUFFLE, SHUFFLE_BYTES = "llvm.x86.ssse3.pshuf.b.128" if "+ssse3" in _FEATURES else "", 16
