"""The kernels of `plan.operations`. All calls of one kind share their launches."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from framefeed.kernels.cuda.card import Card
from framefeed.kernels.cuda.operations.call import Call
from framefeed.kernels.cuda.operations.convolve import convolve
from framefeed.kernels.cuda.operations.copy import paste, remap
from framefeed.kernels.cuda.operations.equalize import equalize
from framefeed.kernels.cuda.operations.rescale import rescale
from framefeed.kernels.cuda.operations.warp import warp
from framefeed.plan.operations import Convolve, Equalize, Paste, Remap, Rescale, Warp
from framefeed.threads import allow_threads

_RUNNERS: dict[type, Any] = {
    Warp: warp,
    Convolve: convolve,
    Remap: remap,
    Paste: paste,
    Equalize: equalize,
    Rescale: rescale,
}


def run(calls: Sequence[Call], card: Card) -> None:
    """Launch calls that are independent of one another. The card must be current."""
    by_kind: dict[type, list[Call]] = defaultdict(list)
    with_own_kernels: dict[Any, list[Call]] = defaultdict(list)
    for call in calls:
        kind = next((kind for kind in type(call.operation).__mro__ if kind in _RUNNERS), None)
        (by_kind[kind] if kind else with_own_kernels[call.operation]).append(call)
    for kind, alike in by_kind.items():
        _RUNNERS[kind](alike, card)
    with allow_threads(1):  # Another thread would launch on another stream.
        for operation, alike in with_own_kernels.items():
            operation.run_each([call.source for call in alike], [call.target for call in alike])
