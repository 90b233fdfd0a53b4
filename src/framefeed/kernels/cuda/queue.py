"""Work that waits for more of its kind.

It is kept by level: what reads an array lies one level above all that writes it. The jobs of a
level then take one launch, unless their frames differ in pixel type.
"""

from dataclasses import dataclass, field

import torch

from framefeed.kernels.cuda import operations
from framefeed.kernels.cuda.card import Card
from framefeed.kernels.cuda.operations.call import Call
from framefeed.kernels.cuda.table import Tables
from framefeed.plan.gpu import OnCard


@dataclass(slots=True)
class Level:
    jobs: Tables = field(default_factory=Tables)
    calls: list[Call] = field(default_factory=list)


class Queue:
    """Keeps alive all memory that its tables point to."""

    def __init__(self) -> None:
        self.input_bytes = 0
        self.lent: dict[int, OnCard] = {}  # by identity
        self._levels: list[Level] = []
        self._held: dict[int, torch.Tensor] = {}  # these three by the address of their storage
        self._readable_from: dict[int, int] = {}
        self._read: set[int] = set()

    def level_for(self, source: torch.Tensor | OnCard, target: torch.Tensor) -> Level:
        if isinstance(source, OnCard):
            level, is_new = 0, id(source) not in self.lent
            self.lent[id(source)] = source
        else:
            read = self._hold(source)
            level, is_new = self._readable_from.get(read, 0), read not in self._read
            self._read.add(read)
        if is_new:
            self.input_bytes += source.nbytes
        written = self._hold(target)
        self._readable_from[written] = max(self._readable_from.get(written, 0), level + 1)
        if level == len(self._levels):
            self._levels.append(Level())
        return self._levels[level]

    def launch(self, card: Card) -> None:
        if any(frame.on_default_stream for frame in self.lent.values()):
            card.wait_for_default_stream()
        with card.current():
            for level in self._levels:
                level.jobs.launch(card)
                operations.run(level.calls, card)

    def _hold(self, tensor: torch.Tensor) -> int:
        address = tensor.untyped_storage().data_ptr()
        self._held[address] = tensor
        return address
