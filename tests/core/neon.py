"""Compile the CPU kernels for aarch64 on any machine, and count their NEON instructions.

Arguments name the kernels to check, of all by default. It exits with an error if one that uses
vectors has none in its assembly.
"""

import importlib
import os
import pkgutil
import platform
import re
import sys

# Numba reads these on import. SSSE3's byte shuffle stands in for NEON's, which has the same form.
os.environ.update(
    NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="+ssse3" * (platform.machine() == "x86_64")
)

import llvmlite.binding as llvm
import numba

from framefeed.kernels import cpu
from framefeed.kernels.jit import Kernel

TRIPLE = "aarch64-unknown-linux-gnu"


def cpu_kernels():
    names = [module.name for module in pkgutil.walk_packages(cpu.__path__, f"{cpu.__name__}.")]
    values = [value for name in names for value in vars(importlib.import_module(name)).values()]
    return dict.fromkeys(value for value in values if isinstance(value, Kernel))


def aarch64_assembly(code):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple(TRIPLE).create_target_machine(features="+neon", opt=3)
    code = code.replace("@llvm.x86.ssse3.pshuf.b.128", "@llvm.aarch64.neon.tbl1.v16i8")
    # Numba's reference counting has already been lowered for this machine: leave it as calls.
    module = llvm.parse_assembly(code.replace("@llvm.x86.atomic.", "@atomic."))
    module.triple, module.data_layout = TRIPLE, str(machine.target_data)
    return machine.emit_assembly(module)


def main(wanted):
    for kernel in cpu_kernels():
        if wanted and kernel.__name__ not in wanted:
            continue
        compiled = numba.njit([kernel.argument_types], error_model="numpy")(kernel.function)
        (code,) = compiled.inspect_llvm().values()
        count = len(re.findall(r"\b(?:v\d+\.(?:16b|8h|4s)|q\d+)\b.*\n", aarch64_assembly(code)))
        print(f"{kernel.__module__}.{kernel.__name__}: {count} NEON instructions", flush=True)
        if not count and re.search(r"<(8|16|32) x (float|i8|i16|i32)>", code):
            sys.exit(f"the vectors of {kernel.__name__} were taken apart")


if __name__ == "__main__":
    main(sys.argv[1:])
