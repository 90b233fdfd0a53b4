"""All that framefeed asks of CUDA besides kernels: memory, copies and the order of streams."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache

import torch

from framefeed.dtypes import Dtype


def torch_dtype(dtype: Dtype) -> torch.dtype:
    return getattr(torch, str(dtype))


def pinned(size: int) -> torch.Tensor:
    """Host bytes that upload without blocking. Torch reuses them only once their copy is done."""
    return torch.empty(size, dtype=torch.uint8, pin_memory=True)


class Card:
    """A GPU, and the one stream on it that a back end allocates, copies and launches on."""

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
        with torch.cuda.device(self.device), torch.cuda.stream(self.stream):
            yield

    def empty(self, shape: tuple[int, ...], dtype: torch.dtype) -> torch.Tensor:
        with self.current():
            return torch.empty(shape, dtype=dtype, device=self.device)

    def upload(self, tensor: torch.Tensor) -> torch.Tensor:
        with self.current():
            return tensor.pin_memory().to(self.device, non_blocking=True)

    def wait_for_decoders(self) -> None:
        """FFmpeg writes NVDEC's frames on the default stream, whichever is current."""
        self.stream.wait_stream(torch.cuda.default_stream(self.device))

    def mark(self) -> torch.cuda.Event:
        """An event that follows all the work queued so far."""
        return self.stream.record_event()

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
