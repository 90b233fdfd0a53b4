"""Steps that compute each pixel from its own channels alone."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from operator import mul
from typing import Literal

import numpy as np

from framefeed.picture import Encoding


@dataclass(frozen=True)
class Affine:
    """A row for each output channel: its weight for each input channel, and then its offset."""

    rows: tuple[tuple[float, ...], ...]

    @staticmethod
    def of(matrix: np.ndarray | Sequence[Sequence[float]], offset: object = 0.0) -> "Affine":
        """`matrix @ pixel + offset`."""
        weights = np.asarray(matrix, float)
        offsets = np.broadcast_to(np.asarray(offset, float), len(weights))
        return Affine(tuple(map(tuple, np.column_stack([weights, offsets]).tolist())))

    @staticmethod
    def scaling(scales: Sequence[float], offsets: Iterable[float] | None = None) -> "Affine":
        """Each channel times its scale, plus its offset."""
        zeros = (0.0,) * len(scales)
        pairs = enumerate(zip(scales, zeros if offsets is None else offsets, strict=True))
        return Affine(
            tuple((*zeros[:at], scale, *zeros[at + 1 :], offset) for at, (scale, offset) in pairs)
        )

    # These run for each draw, on matrices too small to be worth NumPy's time.

    def after(self, first: "Affine") -> "Affine":
        """The one step that does `first` and then this."""
        last_row = (0.0,) * (len(first.rows[0]) - 1) + (1.0,)
        columns = list(zip(*first.rows, last_row, strict=True))
        rows = [tuple([sum(map(mul, row, column)) for column in columns]) for row in self.rows]
        return Affine(tuple(rows))

    @property
    def is_identity(self) -> bool:
        for own, row in enumerate(self.rows):
            for at, number in enumerate(row):
                if abs(number - (at == own)) >= 1e-12:
                    return False
        return len(self.rows[0]) == len(self.rows) + 1

    @cached_property
    def keeps_byte_range(self) -> bool:
        """Whether every pixel with channels in 0..255 stays in that range."""
        for *weights, offset in self.rows:
            middle, reach = offset / 255 + sum(weights) / 2, sum(map(abs, weights)) / 2
            if abs(middle - 0.5) + reach > 0.5 + 1e-6:
                return False
        return True

    def __str__(self) -> str:
        return "matrix"


@dataclass(frozen=True, slots=True)
class Clamp:
    low: float
    high: float

    def __str__(self) -> str:
        return f"clamp to {self.low:g}..{self.high:g}"


@dataclass(frozen=True, slots=True)
class Floor:
    """Round down to a multiple of `unit`."""

    unit: float = 1.0

    def __str__(self) -> str:
        return "round down"


@dataclass(frozen=True, slots=True)
class Hue:
    """Turn the hue of HSV, keeping saturation and value."""

    turns: float

    def __str__(self) -> str:
        return "hue"


@dataclass(frozen=True, slots=True)
class Solarize:
    """Invert each value from `threshold` up."""

    threshold: float
    white: float

    def __str__(self) -> str:
        return "solarize"


@dataclass(frozen=True, slots=True)
class Linearize:
    """From an HDR signal in 0..1 to display light, with diffuse white at 1."""

    transfer: Literal["pq", "hlg"]


@dataclass(frozen=True, slots=True)
class ToneMap:
    """From display light to an SDR signal in 0..1.

    Light up to `knee` is kept; the rest is compressed so that `peak` becomes white. All channels
    take the gain of the brightest, which keeps the hue.
    """

    knee: float
    peak: float
    gamma: float


ColorStep = Affine | Clamp | Floor | Hue | Solarize | Linearize | ToneMap

# BT.2408 puts diffuse white at 203 nits on a display that peaks at 1000.
WHITE_NITS = 203.0
PEAK_NITS = 1000.0

# The constants of BT.2100's two transfer functions. HLG's gamma is that of a 1000-nit display.
PQ_M1, PQ_M2, PQ_PEAK_NITS = 2610 / 16384, 2523 / 32, 10000.0
PQ_C1, PQ_C2, PQ_C3 = 107 / 128, 2413 / 128, 2392 / 128
HLG_A, HLG_B, HLG_C, HLG_GAMMA = 0.17883277, 0.28466892, 0.55991073, 1.2

_BT2020_TO_BT709 = Affine.of(
    [
        [1.660491, -0.587641, -0.072850],
        [-0.124550, 1.132900, -0.008349],
        [-0.018151, -0.100579, 1.118730],
    ]
)


@cache
def to_rgb(encoding: Encoding) -> tuple[ColorStep, ...]:
    """The steps from a picture's channels to RGB in 0..255."""
    if not encoding.components:
        return ()
    matrix, offset = _signal_matrix(encoding)
    if encoding.hdr:
        return (
            Affine.of(matrix, offset),
            Clamp(0.0, 1.0),
            Linearize(encoding.hdr),
            *([_BT2020_TO_BT709] if encoding.wide_gamut else []),
            ToneMap(knee=0.5, peak=PEAK_NITS / WHITE_NITS, gamma=2.4),
            Affine.scaling([255.0] * 3),
            Clamp(0.0, 255.0),
        )
    conversion = Affine.of(matrix * 255, offset * 255)
    leaves_gamut = "u" in encoding.components or not encoding.full_range
    return (conversion, Clamp(0.0, 255.0)) if leaves_gamut else simplify((conversion,))


def _signal_matrix(encoding: Encoding) -> tuple[np.ndarray, np.ndarray]:
    """The matrix and offset that take stored values to RGB in 0..1."""
    level = 2.0 ** (encoding.depth - 8)
    full = 2.0**encoding.depth - 1
    black, luma_span, chroma_span = (
        (0.0, full, full) if encoding.full_range else (16 * level, 219 * level, 224 * level)
    )
    red, blue = encoding.luma_shares
    green = 1 - red - blue
    # For each component: what it adds to (R, G, B), its zero and its span.
    meanings = {
        "r": ((1, 0, 0), black, luma_span),
        "g": ((0, 1, 0), black, luma_span),
        "b": ((0, 0, 1), black, luma_span),
        "y": ((1, 1, 1), black, luma_span),
        "u": ((0, -2 * (1 - blue) * blue / green, 2 * (1 - blue)), 128 * level, chroma_span),
        "v": ((2 * (1 - red), -2 * (1 - red) * red / green, 0), 128 * level, chroma_span),
    }
    matrix, offset = np.zeros((3, len(encoding.components))), np.zeros(3)
    for channel, letter in enumerate(encoding.components):
        if letter in meanings:
            direction, zero, span = meanings[letter]
            matrix[:, channel] = np.divide(direction, span * 2**encoding.padding_bits)
            offset -= np.multiply(direction, zero / span)
    return matrix, offset


def simplify(steps: tuple[ColorStep, ...]) -> tuple[ColorStep, ...]:
    """The same steps with neighbouring matrices multiplied out, and identities dropped."""
    merged: list[ColorStep] = []
    for step in steps:
        if isinstance(step, Affine):
            if merged and isinstance(before := merged[-1], Affine):
                merged.pop()
                step = step.after(before)
            if not step.is_identity:
                merged.append(step)
        elif not (isinstance(step, Clamp) and merged and merged[-1] == step):
            merged.append(step)
    return tuple(merged)
