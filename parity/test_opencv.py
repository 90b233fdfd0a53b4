"""The matxscript dialect against OpenCV, which does matxscript's resampling on a CPU."""

import cv2
import numpy as np
import pytest

import framefeed.transforms as T
from framefeed.dialects import matx
from parity.compare import picture
from tests.reference import assert_close

FILTERS = {
    "nearest": cv2.INTER_NEAREST,
    "bilinear": cv2.INTER_LINEAR,
    "bicubic": cv2.INTER_CUBIC,
    "lanczos": cv2.INTER_LANCZOS4,
}


def off_borders(size, length):
    return [at for at in range(size) if at * length % size or not at]


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("size", [[32, 48], [50, 201], [150, 220], [224, 224], [75, 40]])
def test_resize(name, size):
    images = [picture(), picture(240, 360), picture(333, 500), picture(90, 61)[..., 0]]
    results = matx.Compose(-1, [matx.Resize(size, name)])(images)
    for image, result in zip(images, results, strict=True):
        expected = cv2.resize(image, size[::-1], interpolation=FILTERS[name])
        if name == "nearest":  # A position exactly between two pixels may go to either.
            clear = list(map(off_borders, size, image.shape))
            result, expected = (pixels[np.ix_(*clear)] for pixels in (result, expected))
        assert_close(result, expected, 0.2, name != "nearest")


@pytest.mark.parametrize("name", FILTERS)
def test_a_crop_is_resized_without_the_pixels_around_it(name):
    image = picture(60, 100)
    crop = matx.RandomResizedCrop([48, 40], scale=(2, 2), ratio=(1, 1), interpolation=name)
    (result,) = matx.Compose(-1, [crop])([image])
    assert_close(result, cv2.resize(image[:, 20:80], (40, 48), interpolation=FILTERS[name]), 0.2, 1)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (T.ToBGR(), lambda image: cv2.cvtColor(image, cv2.COLOR_RGB2BGR)),
        (T.Rotate90(), lambda image: cv2.rotate(image, cv2.ROTATE_90_COUNTERCLOCKWISE)),
        (T.GaussianBlur(7, 1.5), lambda image: cv2.GaussianBlur(image, (7, 7), 1.5)),
        (T.Resize((30, 47), "coverage"), lambda image: cv2.resize(image, (47, 30), None, 0, 0, 3)),
    ],
    ids=["ToBGR", "Rotate90", "GaussianBlur", "INTER_AREA"],
)
def test_native_transforms(ours, theirs):
    assert_close(ours(picture()), np.asarray(theirs(picture())), 0.2, 1)
