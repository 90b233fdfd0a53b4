"""Random numbers as a function of where they are used, not of when."""

import ctypes
import math
import operator
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

_MASK = (1 << 64) - 1
_SPREAD = 0xD1342543DE82EF95  # keeps a child's key apart from its parent's own numbers


def _splitmix(seed: int, factor: int, position: int) -> int:
    """Makes way for the compiled function when first called, so that importing needs no Numba."""
    from framefeed.kernels.splitmix import splitmix

    globals()["_splitmix"] = splitmix.compile()
    return splitmix(seed, factor, position)


class Draws:
    """A stream of random numbers, named by a seed and a path such as (epoch, sample, step).

    A NumPy generator takes longer to create than a small image takes to transform.
    """

    __slots__ = ("_count", "_key")

    def __init__(self, seed: int) -> None:
        self._key: int | None = operator.index(seed) & _MASK
        self._count = 0

    def child(self, *path: int) -> "Draws":
        """An independent stream, the same however much has been drawn from this one."""
        return _Child(self, path)

    def bits(self) -> int:
        """64 random bits."""
        position = self._count
        self._count = position + 1
        return _splitmix(self._key or self.key(), 1, position)

    def key(self) -> int:
        """The 64 bits that name the stream. A subclass may find them only when asked."""
        assert self._key is not None
        return self._key

    def uniform(self, low: float = 0.0, high: float = 1.0) -> float:
        return low + (high - low) * (self.bits() >> 11) * 2.0**-53

    def integer(self, low: int, high: int) -> int:
        """A whole number from `low` to `high`, both included."""
        return low + (self.bits() * (high - low + 1) >> 64)

    def chance(self, probability: float) -> bool:
        return self.uniform() < probability

    def normal(self, mean: float = 0.0, std: float = 1.0) -> float:
        radius = math.sqrt(-2 * math.log(1 - self.uniform()))
        return mean + std * radius * math.cos(self.uniform(0, math.tau))

    def generator(self) -> "np.random.Generator":
        """A NumPy generator seeded from this stream, for arrays and rarer distributions."""
        return np.random.default_rng(self.bits())


class _Child(Draws):
    """Finds its key at its first draw, since many steps draw nothing."""

    __slots__ = ("_parent", "_path")

    def __init__(self, parent: Draws, path: tuple[int, ...]) -> None:
        self._parent = parent
        self._path = path
        self._key, self._count = None, 0

    def key(self) -> int:
        key = self._key
        if key is None:
            key = self._parent.key()
            for number in self._path:
                try:
                    key = _splitmix(key ^ _MASK, _SPREAD, number)
                except OverflowError:  # Only the low 64 bits count, which go as a signed number.
                    key = _splitmix(key ^ _MASK, _SPREAD, ctypes.c_int64(int(number)).value)
            self._key = key
        return key


_seed_source: ContextVar[Draws | None] = ContextVar("framefeed_seeds", default=None)


@contextmanager
def seeds_from(draws: Draws) -> Iterator[None]:
    """Seed this thread's unseeded calls from `draws`, as a loader does for a user's dataset."""
    token = _seed_source.set(draws)
    try:
        yield
    finally:
        _seed_source.reset(token)


def resolve_seed(seed: int | None, output: str = "numpy") -> int:
    """`seed`, or else a new one from the global generator that the user has seeded.

    If NumPy's and torch's both are, it is that of the `output` library. torch seeds both in each
    DataLoader worker, anew for each epoch.
    """
    if seed is not None:
        return seed
    if source := _seed_source.get():
        return source.bits()
    torch = sys.modules.get("torch")
    # Left alone, torch takes a seed from the system that is longer than those people choose.
    if torch and torch.default_generator.initial_seed() < 1 << 32:
        numpy_is_seeded = np.random.mtrand.get_bit_generator().seed_seq is None
        if output == "torch" or not numpy_is_seeded:
            drawn = np.empty(1, np.int64)  # Making and reading a tensor would take twice as long.
            torch.from_numpy(drawn).random_()
            return drawn.item()
    return int(np.random.random_sample() * 2.0**53)
