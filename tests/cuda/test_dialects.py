import numpy as np
import pytest
import torch

from framefeed.dialects import matx, paddleclas
from framefeed.dialects.pytorchvideo import transforms as V
from tests.reference import assert_close, natural_picture

IMAGES = [natural_picture(12, 16), natural_picture(15, 9)]


@pytest.mark.parametrize(
    ("sync", "waits"), [(matx.ASYNC, False), (matx.SYNC, True), (matx.SYNC_CPU, True)]
)
def test_matx_waits_as_asked(sync, waits, monkeypatch):
    calls, stream = [], type(torch.cuda.current_stream())
    wait = stream.synchronize
    monkeypatch.setattr(stream, "synchronize", lambda self: calls.append(wait(self)))
    results = matx.Resize([6])(None, "gpu:0", sync)(list(IMAGES), [])
    assert bool(calls) == waits
    for result, expected in zip(results, matx.Compose(-1, [matx.Resize([6])])(IMAGES), strict=True):
        assert isinstance(result, np.ndarray) if sync == matx.SYNC_CPU else result.is_cuda
        assert_close(torch.as_tensor(result).cpu(), expected, 0.1, 1)


def test_a_matx_chain_moves_between_devices_and_can_end_on_the_host():
    def chain(device):
        last = matx.Resize([4], sync=matx.SYNC_CPU)
        return matx.Compose(device, [matx.Resize([8]), matx.Resize([6], device_id=-1), last])

    for result, expected in zip(chain(0)(IMAGES), chain(-1)(IMAGES), strict=True):
        assert isinstance(result, np.ndarray)
        assert_close(result, expected, 0.5, 2)


def test_paddleclas_operators_give_the_cpus_pixels():
    steps = [{"RandCropImage": {"size": 6}}, "RandFlipImage", "NormalizeImage", "ToCHWImage"]
    on_gpu, on_cpu = (
        paddleclas.from_config(steps, device=device)(IMAGES, seed=0) for device in ("gpu", "cpu")
    )
    for result, expected in zip(on_gpu, on_cpu, strict=True):
        assert result.is_cuda
        assert_close(result.cpu(), expected, 1e-4, 1e-3)


def test_a_pytorchvideo_clip_stays_on_its_device():
    clip = torch.from_numpy(np.stack([IMAGES[0]] * 3)).permute(3, 0, 1, 2)
    recipe = V.create_video_transform(
        "train", num_samples=2, crop_size=6, random_resized_crop_paras={"shift": True}
    )
    result = recipe(clip.cuda(), seed=0)
    assert result.is_cuda
    assert_close(result.cpu(), recipe(clip, seed=0), 1e-4, 1e-3)
