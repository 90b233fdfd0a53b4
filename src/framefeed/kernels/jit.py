"""How framefeed compiles with Numba: fixed signatures, no GIL, and a cache that cannot go stale."""

import hashlib
import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache, update_wrapper
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.types import unliteral

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGES = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from (framefeed[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


class _RoutineLibrary(JITCodeLibrary):
    """Stops at LLVM's IR, which is all that a calling kernel takes.

    Numba would optimise and assemble each routine with all its callees, and again in each caller.
    """

    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def add_ir_module(self, module: ir.Module) -> None:
        _keep_loops_rolled(module)
        _keep_calls_apart(module)
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        # Optimised before its constants are known, a loop would never be unrolled for them.
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


def _keep_loops_rolled(module: ir.Module) -> None:
    """Kernels' loops are short or already wide, so copies of them cost more than they save."""
    hint = ir.MDValue(module, (), str(len(module.metadata)))
    hint.operands = (
        hint,
        module.add_metadata(["llvm.loop.unroll.runtime.disable"]),
        module.add_metadata(["llvm.loop.peeled.count", ir.IntType(32)(1 << 10)]),  # "peel no more"
    )
    for function in module.functions:
        for block in function.blocks:
            if isinstance(block.terminator, ir.Branch | ir.ConditionalBranch):
                block.terminator.set_metadata("llvm.loop", hint)


def _keep_calls_apart(module: ir.Module) -> None:
    """Expand only what asks for it, and do not merge calls that differ in their constants."""
    for function in module.functions:
        if function.blocks and "alwaysinline" not in function.attributes:
            function.attributes.add("noinline")
        if not function.name.startswith("llvm."):
            set.add(function.attributes, "nomerge")  # which llvmlite's own list lacks


class _RoutineCompiler(Compiler):
    def define_pipelines(self) -> Any:
        self.state.library = _RoutineLibrary(self.state.targetctx.codegen(), "routine")
        return super().define_pipelines()


_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_ROUTINE_OPTIONS = {**_OPTIONS, "no_cpython_wrapper": True, "pipeline_class": _RoutineCompiler}


def routine(function: Function) -> Function:
    """A function for kernels to call. Calling it from Python would crash.

    It is never expanded in its callers, so its loops have the registers to themselves.
    """
    return _routine(function, expanded=False)


def inline(function: Function) -> Function:
    """A routine that is expanded in each of its callers."""
    return _routine(function, expanded=True)


def _routine(function: Function, expanded: bool) -> Function:
    dispatcher = numba.njit(function, forceinline=expanded, **_ROUTINE_OPTIONS)
    # Numba would compile it anew for each constant argument, which LLVM folds in any case.
    typed = dispatcher.get_call_template
    dispatcher.get_call_template = lambda given, named: typed([*map(unliteral, given)], named)
    return cast(Function, dispatcher)


def kernel(*argument_types: Any) -> Callable[[Function], Function]:
    """A function for Python to call, compiled on first use for these Numba types alone.

    Arguments are converted without a check, which takes longer than a small kernel does: callers
    must pass arrays of the declared dtype, rank and contiguity. Read-only arrays are accepted.
    """

    def decorate(function: Function) -> Function:
        return cast(Function, Kernel(function, argument_types))

    return decorate


def callback(*argument_types: Any) -> Callable[[Callable[..., None]], "Callback"]:
    """A `kernel` that C and other kernels can also call, by its address."""
    return lambda function: Callback(function, argument_types)


def moment(*argument_types: Any) -> Callable[[Callable[..., Any]], "Moment"]:
    """A `kernel` so short that it keeps the GIL, since giving that up would take longer."""
    return lambda function: Moment(function, argument_types)


class Kernel:
    _options = _OPTIONS

    def __init__(self, function: Callable[..., Any], argument_types: tuple[Any, ...]) -> None:
        self.function = function
        self.argument_types = argument_types
        # Taken now: by the first call, an upgrade may have replaced the files that were imported.
        self._digest = _source_digest(function.__module__)
        self._entry: Callable[..., Any] | None = None
        update_wrapper(self, function)

    def __call__(self, *arguments: Any) -> Any:
        return (self._entry or self.compile())(*arguments)

    def compile(self) -> Callable[..., Any]:
        """The compiled function. No lock is taken but Numba's, which a fork waits for."""
        with global_compiler_lock:
            if self._entry is None:
                self._dispatcher = numba.njit(self.function, **self._options)
                with suppress(RuntimeError):  # No folder is writable: compile in each process.
                    self._dispatcher._cache = _ImportAwareCache(self.function, self._digest)
                self._entry = self._dispatcher.compile(self.argument_types)
            return self._entry


class Moment(Kernel):
    _options = _OPTIONS | {"nogil": False}


class Callback(Kernel):
    _options = _OPTIONS | {"no_cfunc_wrapper": False}

    @property
    def address(self) -> int:
        self.compile()
        result = self._dispatcher.overloads[self.argument_types]
        return result.library.get_pointer_to_function(result.fndesc.llvm_cfunc_wrapper_name)


class _ImportAwareCache(FunctionCache):
    """Numba's own cache misses changes to the files that a kernel imports its routines from."""

    def __init__(self, function: Callable[..., Any], digest: str) -> None:
        super().__init__(function)
        self._digest = digest

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return super()._index_key(signature, codegen), self._digest

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(Exception):  # A damaged entry can fail in any way; compile it again.
            return super().load_overload(signature, context)
        with suppress(OSError):
            self.flush()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # A full disk costs the next process time, nothing more.
            super().save_overload(signature, compiled)


def _source_digest(module: str) -> str:
    """A hash of a module's source and that of every framefeed module that it imports."""
    digests: dict[str, bytes] = {}
    pending = [module]
    while pending:
        name = pending.pop()
        if name not in digests:
            digests[name], imported = _read_module(name)
            pending += imported
    return hashlib.sha256(b"".join(sorted(digests.values()))).hexdigest()


@cache
def _read_module(name: str) -> tuple[bytes, list[str]]:
    """The hash of a module's source, and the names it imports; both empty if it is no module."""
    path = _PACKAGES.joinpath(*name.split("."))
    path = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    if not path.is_file():
        return b"", []
    source = path.read_text(encoding="utf-8")
    imported = []
    for parent, words in _IMPORT.findall(source):
        imported.append(parent)
        if _PACKAGES.joinpath(*parent.split(".")).is_dir():
            imported += [f"{parent}.{word}" for word in re.findall(r"\w+", words)]
    return hashlib.sha256(source.encode()).digest(), imported


# A child forked in the middle of a compilation would inherit a lock that nobody releases.
os.register_at_fork(
    before=global_compiler_lock.acquire,
    after_in_parent=global_compiler_lock.release,
    after_in_child=global_compiler_lock._lock._at_fork_reinit,
)
