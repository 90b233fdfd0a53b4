"""The interpreter takes much that the compiler refuses, so what was launched is also compiled."""

import os
import pickle
import pkgutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
import torch
import triton.language as tl
from triton.runtime.jit import KernelInterface

import framefeed.kernels.cuda
import framefeed.transforms as T

CAPABILITIES = 80, 90


def traits_of(launch):
    """The values that a kernel is compiled for: types, and its parameters in capitals."""
    kernel = getattr(import_module(launch.module), launch.name)
    names = kernel.fn.__code__.co_varnames
    given = dict(zip(names, launch.arguments, strict=False)) | launch.options
    return {(launch.module, launch.name)} | {
        (launch.module, launch.name, name, str(value))
        for name, value in given.items()
        if name.isupper() or isinstance(value, torch.dtype | tl.dtype)
    }


def covering(history):
    """A few launches, among which each kernel has had every value of each such parameter."""
    choices = {frozenset(traits_of(launch)): launch for launch in history}
    missing, chosen = set().union(*choices), []
    while missing:
        best = max(choices, key=lambda traits: len(traits & missing))
        chosen.append(choices[best][:4])
        missing -= best
    return chosen


def test_what_was_launched_compiles(history, simulated, tmp_path):
    T.Resize(4)(torch.zeros((3, 8, 8), device="cuda"))  # in case this test runs alone
    chosen = covering(history)
    (tmp_path / "launches").write_bytes(pickle.dumps(chosen))
    command = [sys.executable, Path(__file__).with_name("compiler.py"), tmp_path / "launches"]
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    compilers = [
        subprocess.Popen(
            [*command, str(number)], env=environment, stdout=subprocess.PIPE, text=True
        )
        for number in CAPABILITIES
    ]
    outputs = [compiler.communicate()[0].split() for compiler in compilers]
    assert outputs == [[name for _, name, _, _ in chosen]] * len(CAPABILITIES)


def test_every_kernel_was_launched(history, request):
    ran = {item.path for item in request.session.items}
    if request.config.option.keyword or ran != set(Path(__file__).parent.glob("test_*.py")):
        pytest.skip("only some of the tests have run")
    package = framefeed.kernels.cuda
    functions = [
        value.fn
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
        for value in vars(import_module(module.name)).values()
        if isinstance(value, KernelInterface)
    ]
    called = {name for function in functions for name in function.__code__.co_names}
    launched = {launch.name for launch in history}
    assert {function.__name__ for function in functions} <= called | launched
