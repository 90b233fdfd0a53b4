"""The types that a pixel's channel can have."""

from enum import IntEnum
from typing import Any

import numpy as np


class Dtype(IntEnum):
    """Numbered, so that kernels can branch on it. UINT16 occurs only in decoders' planes."""

    UINT8 = 0
    UINT16 = 1
    FLOAT32 = 2
    FLOAT16 = 3
    BFLOAT16 = 4

    @classmethod
    def parse(cls, dtype: Any) -> "Dtype":
        """The pixel type for a name, or for a dtype of NumPy, torch or JAX."""
        name = np.dtype(dtype).name if isinstance(dtype, type) else str(dtype)
        name = name.removeprefix("torch.")
        if name not in ("uint8", "float32", "float16", "bfloat16"):
            raise ValueError(f"dtype must be uint8, float32, float16 or bfloat16, not {name}")
        return cls[name.upper()]

    @property
    def storage(self) -> np.dtype:
        """The NumPy type that holds the values. NumPy has no bfloat16, so int16 holds its bits."""
        return _STORAGE[self]

    @property
    def white(self) -> float:
        """The value of full brightness."""
        return 255.0 if self is Dtype.UINT8 else 1.0

    def __str__(self) -> str:
        return self.name.lower()


_STORAGE = [np.dtype(name) for name in ("uint8", "uint16", "float32", "float16", "int16")]
STORED_IN = {storage: Dtype(number) for number, storage in enumerate(_STORAGE)}
