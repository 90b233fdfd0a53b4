"""All that framefeed asks of CUDA besides kernels: memory, copies and the order of streams."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
import torch

from framefeed.dtypes import Dtype


def torch_dtype(dtype: Dtype) -> torch.dtype:
    return getattr(torch, str(dtype))


class Card:
    """A GPU, and the one stream on it that a back end allocates, copies and launches on.

    Torch hands a freed block out again only on the stream that allocated it. So a tensor may be
    dropped as soon as the last kernel to use it has been launched, but no sooner.
    """

    def __init__(self, stream: torch.cuda.Stream) -> None:
        self.stream = stream
        self.device = stream.device

    @classmethod
    def in_turn(cls, index: int) -> "Card":
        """Work takes its turn on the caller's stream, as that of torch's own operators does."""
        return cls(torch.cuda.current_stream(index))

    @classmethod
    def alongside(cls, index: int) -> "Card":
        """Work overlaps what the caller queues from now on. Its results need `hand_over`."""
        stream = _side_stream(index)
        stream.wait_stream(torch.cuda.current_stream(index))
        return cls(stream)

    @contextmanager
    def current(self) -> Iterator[None]:
        """Send this thread's torch calls and Triton launches to the stream."""
        # Left to switch devices itself, `stream` would open a context on a new thread's GPU 0.
        with torch.cuda.device(self.device), torch.cuda.stream(self.stream):
            yield

    def empty(self, shape: tuple[int, ...], dtype: torch.dtype) -> torch.Tensor:
        with self.current():
            return torch.empty(shape, dtype=dtype, device=self.device)

    def pinned(self, size: int) -> torch.Tensor:
        """Host bytes that upload without blocking. Torch reuses them once their copy is done."""
        with torch.cuda.device(self.device):
            return torch.empty(size, dtype=torch.uint8, device="cpu", pin_memory=True)

    def upload(self, tensor: torch.Tensor) -> torch.Tensor:
        """Start copying a tensor that is `pinned`, and that nothing will write to again."""
        with self.current():
            return tensor.to(self.device, non_blocking=True)

    def copy_of(self, array: np.ndarray | torch.Tensor) -> torch.Tensor:
        """A contiguous copy on the card of a host array, which is free to change at once."""
        if isinstance(array, np.ndarray):
            block = self.pinned(array.nbytes)
            native = array.dtype.newbyteorder("=")
            block.numpy().view(native).reshape(array.shape)[...] = array
            return self.upload(block.view(getattr(torch, native.name)).view(array.shape))
        block = self.pinned(array.nbytes).view(array.dtype).view(array.shape)
        return self.upload(block.copy_(array.detach()))

    def wait_for_default_stream(self) -> None:
        self.stream.wait_stream(torch.cuda.default_stream(self.device))

    def mark(self) -> torch.cuda.Event:
        """An event that follows all the work queued so far. Waiting for it leaves the core free."""
        return self.stream.record_event(torch.cuda.Event(blocking=True))

    def hand_over(self, tensors: Iterable[torch.Tensor], ready: torch.cuda.Event) -> None:
        """Make tensors safe to use, and to drop, on the calling thread's stream."""
        stream = torch.cuda.current_stream(self.device)
        stream.wait_event(ready)
        for tensor in tensors:
            tensor.record_stream(stream)


@cache
def _side_stream(index: int) -> torch.cuda.Stream:
    """Only one, since torch keeps a pool of memory for each stream. It goes ahead of the model."""
    return torch.cuda.Stream(index, priority=-1)
