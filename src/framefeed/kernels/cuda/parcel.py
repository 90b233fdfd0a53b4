"""A batch on its way from a loader's stream to that of the training loop."""

from typing import Any

import numpy as np
import torch

from framefeed.kernels.cuda.card import Card


class Parcel:
    """`value` with all its numeric arrays on the card. Make it once its kernels are launched."""

    def __init__(self, card: Card, value: Any) -> None:
        self._card = card
        self._tensors: list[torch.Tensor] = []
        self._value = self._pack(value)
        self._ready = card.mark()

    def receive(self) -> Any:
        """The value, for the calling thread's current stream. The host does not wait."""
        self._card.hand_over(self._tensors, self._ready)
        return self._value

    def _pack(self, value: Any) -> Any:
        holds_numbers = isinstance(value, np.ndarray) and value.dtype.kind in "biuf"
        if holds_numbers or (isinstance(value, torch.Tensor) and not value.is_cuda):
            value = self._card.copy_of(value)
        elif isinstance(value, dict):
            return {key: self._pack(item) for key, item in value.items()}
        elif isinstance(value, list | tuple):
            return getattr(value, "_make", type(value))([self._pack(item) for item in value])
        if isinstance(value, torch.Tensor) and value.device == self._card.device:
            self._tensors.append(value)
        return value
