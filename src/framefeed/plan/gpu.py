"""What the executor and the hardware decoders know of a GPU back end, without importing torch."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from framefeed.picture import Need, Sink, Source


class OnCard(NamedTuple):
    """The owner of a picture that a hardware decoder has left in the GPU's memory."""

    frame: object  # once this is dropped, the decoder may overwrite the planes
    nbytes: int
    on_default_stream: bool  # whether it was written there, rather than on the back end's stream


class HardwareReader(Protocol):
    fallbacks: int  # the files that it has left to the CPU

    def read(self, source: Source, frames: Sequence[int], need: Need, sink: Sink) -> None: ...


class GpuBackend:
    """A `Backend` that queues its work, so that the samples of a batch share their launches."""

    def flush(self) -> None:
        """Launch all that is queued. Work that follows on the back end's stream sees its effect."""
        raise NotImplementedError

    def current(self) -> AbstractContextManager[None]:
        """Send this thread's torch calls to the back end's device and stream."""
        raise NotImplementedError
