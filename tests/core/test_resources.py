import gc
import importlib
import signal
import sys
import threading
import time
import weakref
from functools import cache

import numpy as np
import pytest
import torch

import framefeed as ff
import framefeed.transforms as T
from framefeed import limits, memory, threads
from framefeed.kernels import jit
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


def test_an_address_is_the_one_that_numpy_reports():
    block = np.zeros((4, 5, 6), np.float32)
    frozen = np.frombuffer(b"read-only", np.uint8)[3:]
    for array in (block, block[::-1, 2:].T, frozen, block.view(np.memmap)[1], np.array(1.0)):
        assert memory.address_of(array) == array.ctypes.data


def test_an_array_over_the_limit_is_refused_with_the_way_to_raise_it(monkeypatch):
    monkeypatch.setattr(limits, "output_bytes", 1000)
    with pytest.raises(ValueError, match=r"\(777, 1001\).*limits\.output_bytes"):
        memory.empty(SHAPE, np.uint8)


def test_parallel_map_keeps_the_order_and_shares_out_its_threads():
    assert parallel_map(lambda x: (x, thread_count()), range(3), 6) == [(0, 2), (1, 2), (2, 2)]


def test_threads_may_be_counted_by_a_numpy_integer():
    assert thread_count(np.int64(3)) == 3


@pytest.mark.skipif(sys.platform == "win32", reason="needs pthread_kill")
def test_ctrl_c_while_waiting_for_another_thread_leaves_it_no_work_to_finish():
    both_started, done = threading.Barrier(2), []

    def interrupt_the_main_thread(item):
        both_started.wait(10)
        if threading.current_thread() is not threading.main_thread():
            time.sleep(0.05)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            time.sleep(0.1)
            done.append(item)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            parallel_map(interrupt_the_main_thread, range(2), 2)
    finally:
        signal.signal(signal.SIGINT, before)
    assert len(done) == 1


@pytest.mark.parametrize("file", ["framefeed_constants.py", "framefeed_constants/__init__.py"])
def test_a_kernel_is_cached_for_the_source_that_was_imported(file, tmp_path, monkeypatch):
    constants = tmp_path / file
    constants.parent.mkdir(exist_ok=True)
    (tmp_path / "framefeed_scaling.py").write_text(
        "import numba\n"
        "from framefeed.kernels.jit import kernel\n"
        "from framefeed_constants import FACTOR\n"
        "@kernel(numba.int64)\n"
        "def scale(x): return x * FACTOR\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(jit, "_PACKAGES", tmp_path)

    def as_in_a_new_process():
        for name in ("framefeed_constants", "framefeed_scaling"):
            sys.modules.pop(name, None)
        monkeypatch.setattr(jit, "_read_module", cache(jit._read_module.__wrapped__))
        return importlib.import_module("framefeed_scaling").scale

    constants.write_text("FACTOR = 2")
    old = as_in_a_new_process()
    constants.write_text("FACTOR = 30")
    assert old(1) == 2
    assert as_in_a_new_process()(1) == 30


def test_an_error_on_another_thread_reaches_the_caller_and_leaves_no_thread():
    before, both_started = threading.active_count(), threading.Barrier(2)

    def fail_off_the_main_thread(item):
        both_started.wait(10)
        if threading.current_thread() is not threading.main_thread():
            raise KeyError(item)

    with pytest.raises(KeyError):
        parallel_map(fail_off_the_main_thread, range(2), 2)
    assert threading.active_count() == before


@pytest.mark.parametrize(("quota", "cores"), [("250000 100000\n", 3), ("max 100000\n", 64)])
def test_threads_keep_to_a_containers_quota(quota, cores, tmp_path, monkeypatch):
    (tmp_path / "cpu.max").write_text(quota)
    monkeypatch.setattr(threads, "_QUOTA_FILE", tmp_path / "cpu.max")
    monkeypatch.setattr(threads, "permitted_cores", lambda: 64)
    assert thread_count() == cores


@pytest.mark.parametrize("threads", [1, 2])
def test_a_batchs_memory_is_free_again_with_no_garbage_collection(threads):
    items = [np.zeros((300, 300, 3), np.uint8)] * 4
    gc.disable()
    try:
        lease = weakref.ref(ff.apply(T.Resize(200), items, threads=threads).base)
        assert lease() is None
    finally:
        gc.enable()
