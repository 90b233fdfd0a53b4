"""Where a loader's time goes."""

from dataclasses import dataclass


@dataclass(slots=True)
class LoaderStats:
    """The counts and seconds of one epoch. Times in threads are summed over all of them."""

    samples: int = 0
    batches: int = 0
    reading: float = 0.0  # fetching an image or indexing a video, and planning its samples
    decoding: float = 0.0  # also plain Python steps, and a plain dataset's `__getitem__`
    kernels: float = 0.0
    waiting: float = 0.0  # how long the loop stood waiting for its next batch
    fallbacks: int = 0  # the reads of a file that decoder="hardware" left to the CPU
    threads: int = 0  # more than asked for, if the store is slow
