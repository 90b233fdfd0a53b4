"""The rearrangements that kernels share. A shuffler takes two vectors of one width."""

from framefeed.kernels.cpu.simd import LANES, Vec, shuffler
from framefeed.kernels.jit import inline

# Of both vectors.
join = shuffler(lambda width: range(2 * width))
weave = shuffler(lambda width: [at % 2 * width + at // 2 for at in range(2 * width)])

# Of three channels, given as `join(first, second)` and `join(third, third)`.
weave_three = shuffler(lambda two: [at % 3 * two // 2 + at // 3 for at in range(two * 3 // 2)])

# Of the first vector alone.
mirror = shuffler(lambda width: range(width)[::-1])
three_of_four = shuffler(lambda width: [at for at in range(width) if at % 4 < 3])
_reds = shuffler(lambda width: range(0, width, 3))
_greens = shuffler(lambda width: range(1, width, 3))
_blues = shuffler(lambda width: range(2, width, 3))

# Of the first 2 * LANES lanes, whether they fill one vector or both.
evens, odds = (shuffler(range(first, 2 * LANES, 2)) for first in range(2))


@inline
def split_three(pixels: Vec) -> tuple[Vec, Vec, Vec]:
    """The channels of packed pixels."""
    return _reds(pixels, pixels), _greens(pixels, pixels), _blues(pixels, pixels)
