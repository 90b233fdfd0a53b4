"""Asking for a GPU where there is none. The tests that use one are in tests/cuda."""

import subprocess
import sys

import numpy as np
import pytest
import torch

import framefeed as ff
from framefeed.execute import devices

CALLS = {
    "apply": lambda **options: ff.apply(None, [np.zeros((2, 2, 3), np.uint8)], **options),
    "Loader": lambda **options: ff.Loader([1, 2], **options),
    "read_image": lambda **options: ff.read_image("never opened.jpg", **options),
    "Video": lambda **options: ff.Video("never opened.mp4", **options),
}


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize(
    ("build", "cause"), [(None, "built without CUDA"), ("13.0", "finds no NVIDIA GPU")]
)
def test_no_gpu(name, build, cause, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", build)
    with pytest.raises(RuntimeError, match=f'device="cuda" needs a GPU.*{cause}'):
        CALLS[name](device="cuda")


def test_no_extra(monkeypatch):
    monkeypatch.setattr(devices, "find_spec", lambda name: name != "triton")
    with pytest.raises(ModuleNotFoundError, match=r"needs triton: pip install .framefeed\[cuda\]"):
        CALLS["apply"](device="cuda:1")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"device": "gpu"}, "device must be"),
        ({"device": -1}, "device must be"),
        ({"device": True}, "device must be"),
        ({"device": "mps"}, "device must be"),
        ({"device": "cuda", "decoder": "nvdec"}, "decoder must be"),
        ({"decoder": "hardware"}, 'pass device="cuda"'),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        CALLS["apply"](**options)


def test_the_cpu_by_name():
    assert isinstance(CALLS["apply"](device=torch.device("cpu")), np.ndarray)


def test_work_on_the_cpu_imports_nothing_of_cuda():
    script = """
import sys, numpy as np, framefeed as ff, framefeed.transforms as T
list(ff.Loader([ff.apply(T.CenterCrop(2), [np.zeros((4, 4, 3), np.uint8)], device="cpu")]))
names = "torch", "triton", "nvidia", "framefeed.kernels.cuda", "framefeed.decode.hardware"
print(*(name for name in names if name in sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []
