import threading

import numpy as np
import pytest
import torch

from framefeed import limits, memory
from framefeed.threads import parallel_map, thread_count

SHAPE = (777, 1001)


def test_memory_is_reused_only_after_its_last_view_has_died():
    array = memory.empty(SHAPE, np.uint8)
    address = array.ctypes.data
    tensor = torch.from_numpy(array[5:].T)[1]
    del array
    others = [memory.empty(SHAPE, np.uint8) for _ in range(60)]
    assert address not in [other.ctypes.data for other in others]
    del tensor
    assert memory.empty(SHAPE, np.uint8).ctypes.data == address


def test_an_array_over_the_limit_is_refused_with_the_way_to_raise_it(monkeypatch):
    monkeypatch.setattr(limits, "output_bytes", 1000)
    with pytest.raises(ValueError, match=r"\(777, 1001\).*limits\.output_bytes"):
        memory.empty(SHAPE, np.uint8)


def test_parallel_map_keeps_the_order_and_shares_out_its_threads():
    assert parallel_map(lambda x: (x, thread_count()), range(3), 6) == [(0, 2), (1, 2), (2, 2)]


def test_an_error_on_another_thread_reaches_the_caller_and_leaves_no_thread():
    before, both_started = threading.active_count(), threading.Barrier(2)

    def fail_off_the_main_thread(item):
        both_started.wait(10)
        if threading.current_thread() is not threading.main_thread():
            raise KeyError(item)

    with pytest.raises(KeyError):
        parallel_map(fail_off_the_main_thread, range(2), 2)
    assert threading.active_count() == before
