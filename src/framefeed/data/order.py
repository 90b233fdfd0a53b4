"""Which samples a rank takes in an epoch, and in what order."""

import os
import sys
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from framefeed.draws import Draws
from framefeed.threads import permitted_cores

ShardOption: TypeAlias = Literal["auto"] | tuple[int, int]


def rank_and_world(shard: ShardOption) -> tuple[int, int]:
    if shard == "auto":
        distributed = sys.modules.get("torch.distributed")
        if distributed and distributed.is_available() and distributed.is_initialized():
            return distributed.get_rank(), distributed.get_world_size()
        return 0, 1
    match shard:
        case (int() | np.integer() as rank, int() | np.integer() as world) if 0 <= rank < world:
            return int(rank), int(world)
    raise ValueError(
        f"shard must be 'auto' or (rank, world) with 0 <= rank < world, not {shard!r}; "
        "(0, 1) takes everything"
    )


def ranks_on_this_machine() -> int:
    """As torchrun tells it, unless each rank has been pinned to cores of its own."""
    is_pinned = permitted_cores() < (os.cpu_count() or 1)
    return 1 if is_pinned else int(os.environ.get("LOCAL_WORLD_SIZE", 1))


class Split(NamedTuple):
    """How an epoch is dealt out to ranks and batches. It is the same on every rank."""

    samples: int
    batch_size: int
    shuffle: bool
    drop_last: bool
    world: int

    @property
    def in_lockstep(self) -> bool:
        """Whether batches must keep their number and size, as ranks that train together need."""
        return self.drop_last or (self.shuffle and self.world > 1)

    def share(self, rank: int) -> range:
        """A rank's positions in the epoch's order. They are consecutive, to keep files whole."""
        if self.drop_last:
            size = self.samples // (self.world * self.batch_size) * self.batch_size
        elif self.shuffle:
            size = -(-self.samples // self.world)  # the last positions wrap around
        else:
            first, stop = (-(-self.samples * edge // self.world) for edge in (rank, rank + 1))
            return range(first, stop)
        return range(rank * size, (rank + 1) * size)

    def steps(self, rank: int) -> int:
        return -(-len(self.share(rank)) // self.batch_size)

    def indices(self, rank: int, draws: Draws, together: int) -> np.ndarray:
        """A rank's samples in order. A shuffle moves `together` consecutive ones as a block."""
        share = self.share(rank)
        positions = np.arange(share.start, share.stop) % max(self.samples, 1)
        if not self.shuffle:
            return positions
        # NumPy keeps this generator's stream fixed, so that a saved state survives an upgrade.
        generator = np.random.RandomState(np.random.PCG64(draws.bits()))
        blocks = generator.permutation(self.samples // together)
        return blocks[positions // together] * together + positions % together
