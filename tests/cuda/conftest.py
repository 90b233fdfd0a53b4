"""These tests run on a GPU if there is one, and otherwise on a simulated one.

Triton chooses between its compiler and its interpreter when it is imported, so they need a process
of their own: `make test-cuda`.
"""

import gc
import os
from typing import NamedTuple

import pytest
import torch

SIMULATED = not torch.cuda.is_available()
if SIMULATED:
    os.environ["TRITON_INTERPRET"] = "1"

from triton.runtime.jit import KernelInterface  # noqa: E402

from tests.cuda import simulator  # noqa: E402


class Launch(NamedTuple):
    """Tensors among the arguments stand as their dtypes."""

    module: str
    name: str
    arguments: tuple
    options: dict
    stream: object


_history = []


def _record_launches(subscript=KernelInterface.__getitem__):
    def described(value):
        return value.dtype if torch.is_tensor(value) else value

    def with_grid(kernel, grid):
        def launch(*arguments, **options):
            named = {key: described(value) for key, value in options.items()}
            place = kernel.fn.__module__, kernel.fn.__name__
            stream = torch.cuda.current_stream()
            _history.append(Launch(*place, tuple(map(described, arguments)), named, stream))
            if SIMULATED:
                arguments = map(simulator.as_argument, arguments)
                options = {key: simulator.as_argument(value) for key, value in options.items()}
            return subscript(kernel, grid)(*arguments, **options)

        return launch

    KernelInterface.__getitem__ = with_grid


_record_launches()
if SIMULATED:
    simulator.install()


def pytest_report_header():
    return f"GPU: {'simulated' if SIMULATED else torch.cuda.get_device_name()}"


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.name == "test_compile.py")  # It needs the history.


@pytest.fixture(autouse=True)
def _no_faults():
    yield
    gc.collect(1)
    faults, simulator.faults[:] = set(simulator.faults), []
    assert not faults


@pytest.fixture
def is_simulated():
    return SIMULATED


@pytest.fixture
def simulated():
    """The simulator, for a test that only it can run."""
    if not SIMULATED:
        pytest.skip("this looks inside the simulated GPU")
    simulator.uploads.clear()
    return simulator


@pytest.fixture
def launches():
    """A function that gives the launches since the test began, or since it was last called."""
    seen = len(_history)

    def since():
        nonlocal seen
        new, seen = _history[seen:], len(_history)
        return new

    return since


@pytest.fixture
def history():
    """All the launches of this session."""
    return _history
