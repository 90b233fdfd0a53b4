"""Decoders give only an axis's reach, and a kernel silently repeats the edge of what it gets."""

import random

import pytest

from framefeed.kernels.cuda.sampling import samplers_of
from framefeed.picture import Picture, Plane
from framefeed.plan.axis import Axis, Filter

SIDE = 5000


def random_axis(rng, filter, antialias):
    length = rng.choice([rng.randint(1, 12), rng.randint(1, 4000)])
    size = rng.choice([rng.randint(1, 12), rng.randint(1, 600)])
    box = None
    takes_box = antialias or filter is not Filter.AREA  # torch's area pooling has none
    if takes_box and rng.random() < 0.5:
        start = rng.uniform(0, length - 0.5)
        box = start, rng.uniform(0.1, length - start)
    window = Axis.window(rng.randint(0, 900), length, rng.random() < 0.5)
    axis = window.resize(size, filter, antialias, box)
    axis = axis.flip() if rng.random() < 0.5 else axis
    offset = rng.randrange(size)
    return axis.crop(offset, rng.randint(1, min(size - offset, 20)))


@pytest.mark.parametrize("antialias", [False, True])
@pytest.mark.parametrize("filter", [*Filter][1:], ids=str)
def test_every_tap_lies_within_the_reach(filter, antialias):
    rng = random.Random(0)
    for _ in range(2000):
        axis = random_axis(rng, filter, antialias)
        reduction = rng.choice([factor for factor in (1, 2, 4, 8) if factor <= axis.shrink()])
        picture = Picture((Plane(0, SIDE, SIDE, 1, SIDE),), None, reduction=reduction)
        taps = samplers_of(picture, axis, axis)[0].rows
        start, stop = axis.reach()
        assert start // reduction <= taps.low < taps.high <= -(-stop // reduction), axis
