"""The simulator finds the faults that it is there to find."""

import pytest
import torch
from triton.runtime.errors import InterpreterError

from framefeed.execute import Gpu, evaluate
from framefeed.plan.plan import Plan
from tests.cuda.compare import photo


@pytest.fixture
def fault(simulated):
    return simulated.faults.pop


def test_a_race_between_streams(fault):
    tensor = torch.zeros(4, device="cuda")
    with torch.cuda.stream(torch.cuda.Stream()):
        tensor.cpu()
    assert "without waiting" in fault()


def test_a_tensor_freed_under_another_stream(fault):
    tensor, stream = torch.zeros(4, device="cuda"), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        tensor.sum()
    del tensor
    assert "freed" in fault()


def test_a_kernel_that_reads_freed_memory(fault):
    backend = Gpu(0).backend()
    result = evaluate(Plan.of_array(torch.from_numpy(photo(4, 4)).cuda(), "hwc"), None, backend)
    backend._queue._held = {0: result}
    with pytest.raises(InterpreterError):
        backend.flush()
    assert "not the card's" in fault()


def test_a_blocking_upload(fault):
    torch.zeros(4).to("cuda", non_blocking=True)
    assert "not pinned" in fault()
