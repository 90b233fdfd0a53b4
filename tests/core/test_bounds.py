"""Kernels run on memory that ends at a forbidden page, so a stray access kills the test run."""

import ctypes
import math
import mmap
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from framefeed.arrays import as_tchw
from framefeed.dtypes import Dtype
from framefeed.execute import evaluate
from framefeed.picture import Encoding
from framefeed.plan.axis import Filter
from framefeed.plan.plan import Plan
from tests.core.sources import FakeVideo, picture

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")


def evaluate_into(result, plan):
    evaluate(plan, lambda path, plan: (as_tchw(result, plan.layout), None))


def guarded(shape, dtype, at_end):
    """An array that touches a guard page with its last byte, or else with its first."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = -(-size // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * mmap.PAGESIZE), np.uint8)
    for page in (0, mmap.PAGESIZE + room):
        address = ctypes.c_void_p(memory.ctypes.data + page)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    start = mmap.PAGESIZE + (room - size) * at_end
    return memory[start : start + size].view(dtype).reshape(shape)


sides = st.sampled_from([1, 2, 3, 5, 7, 8, 15, 16, 17, 21, 22, 31, 33, 63, 64, 65, 86, 129, 257])
PLANES = {
    "y": [1],
    "rgb": [3],
    "rgba": [4],
    "gbr": [1, 1, 1],
    "yuv": [1, 1, 1],
    "yvu": [1, 2],
}


@settings(max_examples=600)
@given(
    size=st.tuples(sides, sides),
    resized=st.none() | st.tuples(sides, sides),
    components=st.sampled_from(list(PLANES)),
    deep=st.booleans(),
    filter=st.sampled_from(list(Filter)[1:]),
    switches=st.tuples(*[st.booleans()] * 5),
    dtype=st.sampled_from([Dtype.UINT8, Dtype.FLOAT16, Dtype.FLOAT32]),
    layout=st.sampled_from(["hwc", "chw", "hcw"]),
)
def test_no_access_passes_either_end(
    size, resized, components, deep, filter, switches, dtype, layout
):
    at_end, antialias, flip, flip_vertical, transpose = switches
    factor = 2 if "u" in components else 1
    sizes = [size] + [[-(-side // factor) for side in size]] * 2
    planes = [
        guarded((*plane_size, channels), np.uint16 if deep else np.uint8, at_end)
        for plane_size, channels in zip(sizes, PLANES[components], strict=False)
    ]
    for plane in planes:
        plane[:] = 128
    encoding = Encoding(components, subsampling=(factor, factor), siting=(factor / 2 - 0.5, 0.0))
    plan = Plan.of(FakeVideo([picture(planes, encoding=encoding)], *size), 0, layout=layout)
    plan = plan.flip() if flip else plan
    plan = plan.flip(vertical=True) if flip_vertical else plan
    plan = plan.transpose() if transpose else plan
    plan = plan.resize(*resized, filter, antialias) if resized else plan
    plan = plan if dtype is Dtype.UINT8 else plan.as_float(dtype)
    result = guarded(plan.shape, dtype.storage, at_end)
    evaluate_into(result, plan)
    np.testing.assert_allclose(result, 128, atol=1e-3)
