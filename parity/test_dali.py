"""The PaddleClas dialect against the DALI operators that PaddleClas wraps, on the CPU."""

import io

import numpy as np
import pytest
from nvidia import dali
from nvidia.dali import fn, types
from PIL import Image

from framefeed.dialects import paddleclas as P
from parity.compare import DRAWS, assert_same_distribution, features, picture, ramps
from tests.reference import assert_close

IMAGES = [picture(75, 110), picture(121, 64), picture(64, 64)]
MEAN, STD = [120.0, 110.0, 100.0], [58.0, 57.0, 56.0]
FILTERS = [types.INTERP_LINEAR, types.INTERP_CUBIC, types.INTERP_LANCZOS3]


def run(graph, images):
    """DALI's results for a function from one data node to another."""
    layout = "HWC" if images[0].ndim == 3 else None

    @dali.pipeline_def(
        batch_size=len(images), num_threads=1, device_id=None, seed=0, prefetch_queue_depth=1
    )
    def pipeline():
        return graph(fn.external_source(lambda: images, layout=layout))

    return [np.array(result) for result in pipeline().run()[0]]


def assert_like(ours, graph, mean, largest, images=IMAGES):
    for actual, expected in zip(ours(images), run(graph, images), strict=True):
        assert actual.dtype == expected.dtype
        assert_close(actual, expected, mean, largest)


def encoded(image, format):
    file = io.BytesIO()
    Image.fromarray(image).save(file, format, quality=92)
    return np.frombuffer(file.getvalue(), np.uint8)


@pytest.mark.parametrize("order", [types.RGB, types.BGR])
@pytest.mark.parametrize(("format", "mean", "largest"), [("PNG", 0, 0), ("JPEG", 1.5, 16)])
def test_decoding(order, format, mean, largest):
    files = [encoded(image, format) for image in IMAGES]
    ours = P.DecodeImage(output_type=order)
    assert_like(ours, lambda x: fn.decoders.image(x, output_type=order), mean, largest, files)


@pytest.mark.parametrize(
    "options",
    [
        *({"size": [40, 52], "interp_type": one} for one in FILTERS),
        *({"size": [130, 141], "interp_type": one} for one in FILTERS),
        *({"resize_shorter": 47, "interp_type": one} for one in FILTERS),
        *({"size": [40, 52], "interp_type": one, "antialias": False} for one in FILTERS[::2]),
        {"resize_shorter": 47, "subpixel_scale": False},
        {"resize_shorter": 100, "max_size": 120},
        {"resize_longer": 51},
        {"resize_x": 33},
        {"resize_y": 33, "mode": "stretch"},
        {"size": [40, 52], "mode": "not_smaller"},
        {"size": [40, 52], "mode": "not_larger"},
        {"size": [90, 90], "max_size": [80, 100]},
    ],
    ids=str,
)
def test_resize(options):
    images = [image.astype(np.float32) for image in IMAGES]
    ours, theirs = P.ResizeImage(**options)(images), run(lambda x: fn.resize(x, **options), images)
    for actual, expected in zip(ours, theirs, strict=True):
        # Where the filter reaches outside, DALI repeats the edge and we weigh the rest more.
        assert_close(actual, expected, 0.4, 12)
        assert_close(actual[7:-7, 7:-7], expected[7:-7, 7:-7], 0.02, 0.1)


def test_nearest_pixels():
    """At these sizes no position falls exactly between two pixels, where either may be taken."""
    options = {"size": [32, 52], "interp_type": types.INTERP_NN}
    assert_like(P.ResizeImage(**options), lambda x: fn.resize(x, **options), 0, 0, IMAGES[:1])


@pytest.mark.parametrize(
    "options",
    [
        *({"crop": [side, side]} for side in (63, 61, 59, 40)),
        {"crop_h": 33, "crop_w": 20, "crop_pos_x": 0.3, "crop_pos_y": 1.0},
        {"crop": [61, 59], "rounding": "truncate"},
        {"crop": [80, 71], "out_of_bounds_policy": "pad", "fill_values": [9, 8, 7]},
        {"crop": [80, 71], "out_of_bounds_policy": "pad", "rounding": "truncate"},
        {"crop": [80, 71], "out_of_bounds_policy": "trim_to_shape"},
    ],
    ids=str,
)
def test_crops(options):
    assert_like(P.CropImage(**options), lambda x: fn.crop(x, **options), 0, 0)


@pytest.mark.parametrize(
    ("ours", "graph"),
    [
        (P.ToCHWImage(), lambda x: fn.transpose(x, perm=[2, 0, 1])),
        (P.RandFlipImage(prob=1), lambda x: fn.flip(x, horizontal=1)),
        (P.RandFlipImage(prob=1, flip_code=0), lambda x: fn.flip(x, horizontal=0, vertical=1)),
        (P.RandFlipImage(prob=1, flip_code=-1), lambda x: fn.flip(x, horizontal=1, vertical=1)),
        (P.Pad(padding=3), lambda x: fn.crop(x, crop=[81, 116], out_of_bounds_policy="pad")),
    ],
)
def test_moves(ours, graph):
    assert_like(ours, graph, 0, 0, IMAGES[:1])


@pytest.mark.parametrize("degrees", [1, 17, -45, 45, 90, 100, 135, 180])
@pytest.mark.parametrize(
    "options", [{}, {"keep_size": False}, {"keep_size": False, "fill_value": None}], ids=str
)
def test_rotation(degrees, options):
    class Turn(P.RandomRotation):
        def extend(self, plan, draws):
            return self.rotate(plan, degrees)

    settings = {"keep_size": True, "fill_value": 0} | options
    assert_like(Turn(**options), lambda x: fn.rotate(x, angle=degrees, **settings), 0.05, 1)


@pytest.mark.parametrize("amounts", [(1.3, 1, 1, 0), (1, 0.6, 1, 0), (0.8, 1.4, 1.5, 35)])
def test_color_twist(amounts):
    options = dict(zip(["brightness", "contrast", "saturation", "hue"], amounts, strict=True))
    ours = P.ColorJitter(**{f"{name}_factor": (one, one) for name, one in options.items()})
    assert_like(ours, lambda x: fn.color_twist(x, **options), 0.1, 1)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"axes": [0, 1], "ddof": 1, "epsilon": 50.0},
        {"axis_names": "HW", "scale": 64.0, "shift": 128.0, "dtype": types.UINT8},
        *({"axes": axes} for axes in ([0], [1], [1, 2])),
        {"axes": [2], "epsilon": 1.0},
        {"mean": 100.0},
        {"stddev": 50.0},
        {"mean": 100.0, "stddev": 50.0, "epsilon": 9.0},
        {"batch": True},
        {"batch": True, "axis_names": "HW"},
    ],
    ids=str,
)
def test_normalize(options):
    errors = (0.01, 1) if "dtype" in options else (1e-4, 1e-3)
    assert_like(P.NormalizeImage(**options), lambda x: fn.normalize(x, **options), *errors)


@pytest.mark.parametrize("mirror", [0, 1])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"crop": [41, 33], "crop_pos_x": 0.2, "mean": MEAN, "std": STD},
        {"mean": MEAN, "std": STD, "scale": 2.0, "shift": 1.0, "output_layout": "HWC"},
        {"mean": MEAN, "std": STD, "pad_output": True, "dtype": types.FLOAT16},
        {"crop": [80, 71], "out_of_bounds_policy": "pad", "fill_values": 5, "mean": MEAN},
    ],
    ids=str,
)
def test_crop_mirror_normalize(options, mirror):
    ours = P.CropMirrorNormalize(prob=mirror, **options)
    assert_like(ours, lambda x: fn.crop_mirror_normalize(x, mirror=mirror, **options), 1e-4, 2e-3)


def assert_draw_alike(ours, graph, image, slack=1.5):
    batch = [image] * DRAWS
    sides = ours(batch), run(graph, batch)
    samples = ([features(np.moveaxis(result, -1, 0)) for result in side] for side in sides)
    assert_same_distribution(*samples, slack)


BOXES = [
    ((40, 56), {}),
    ((40, 56), {"random_area": [0.5, 0.7], "random_aspect_ratio": [0.4, 1.0], "num_attempts": 1}),
    ((10, 60), {"random_area": [0.5, 1.0]}),
    ((12, 60), {}),
]


@pytest.mark.parametrize(("shape", "options"), BOXES, ids=str)
def test_random_resized_crops(shape, options):
    ours = P.RandCropImage(size=16, **options)
    assert_draw_alike(ours, lambda x: fn.random_resized_crop(x, size=16, **options), ramps(*shape))


@pytest.mark.parametrize(("shape", "options"), BOXES, ids=str)
def test_decoded_crops(shape, options):
    def graph(files):
        return fn.resize(fn.decoders.image_random_crop(files, **options), resize_x=16, resize_y=12)

    ours = P.DecodeRandomResizedCrop(resize_x=16, resize_y=12, **options)
    assert_draw_alike(ours, graph, encoded(ramps(*shape), "PNG"), slack=2.5)


def test_random_crops():
    def graph(images):
        x, y = (fn.random.uniform(range=(0, 1)) for _ in "xy")
        return fn.crop(images, crop=[10, 12], crop_pos_x=x, crop_pos_y=y)

    assert_draw_alike(P.RandCropImageV2(crop=[10, 12]), graph, ramps(40, 56))


def test_random_rotations():
    def graph(images):
        angle = fn.random.coin_flip() * fn.random.uniform(values=list(range(-30, 31)))
        return fn.rotate(images, angle=angle, keep_size=True, fill_value=0)

    assert_draw_alike(P.RandomRotation(angle=30), graph, ramps(40, 56))


def test_random_colors():
    def graph(images):
        brightness, contrast, saturation = (fn.random.uniform(range=(0.6, 1.4)) for _ in range(3))
        hue = fn.random.uniform(range=(-36, 36))
        return fn.color_twist(
            images, brightness=brightness, contrast=contrast, saturation=saturation, hue=hue
        )

    spreads = {"brightness": 0.4, "contrast": 0.4, "saturation": 0.4, "hue": 0.1}
    assert_draw_alike(P.from_config([{"ColorJitter": spreads}]), graph, ramps(24, 32))
