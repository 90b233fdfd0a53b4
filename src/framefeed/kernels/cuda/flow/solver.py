"""The steps of optical flow in their order, each launched for many pairs at once.

All tensors have the axes (frame or pair, channel, y, x).
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from framefeed.arrays import Array
from framefeed.ceilings import limits
from framefeed.kernels.cuda.flow.patches import blend, search
from framefeed.kernels.cuda.flow.pyramid import halve, luma
from framefeed.kernels.cuda.flow.resample import sample
from framefeed.kernels.cuda.flow.variational import refine
from framefeed.kernels.flow_model import PATCH_LEVELS, Field, Method, level_size

_BATCH_PIXELS = 1 << 25  # Enough to fill any card, in a few hundred megabytes.
_MOST_ITEMS = (1 << 16) - 1  # CUDA's limit on the second axis of a launch

_Pyramid = dict[int, Tensor]


def empty(shape: tuple[int, ...], like: Tensor) -> Tensor:
    """Contiguous float32 memory on the device of `like`."""
    limits.check_output(shape, math.prod(shape) * torch.float32.itemsize)
    return like.new_empty(shape, dtype=torch.float32)


def adopt(field: Array, like: Tensor) -> Tensor:
    """A float32 array or a tensor of floats, as `solve` takes hints on the device of `like`."""
    tensor = field.detach() if torch.is_tensor(field) else torch.from_numpy(field.copy())
    return tensor.to(like.device).float().contiguous()


def solve(
    frames: Tensor, method: Method, hints: Field | None, target: Tensor, threads: int | None
) -> None:
    """Fill `target` with a clip's flow. `threads` is unused: each thread has its own stream."""
    _solve_interleaved(frames, 1, method, hints, target)


def solve_each(clips: Sequence[tuple[Tensor, Tensor]], method: Method) -> None:
    """`solve` for each (frames, target), all of one shape."""
    count, _, height, width = clips[0][0].shape
    for batch in _batches(len(clips), count * height * width):
        sources, targets = zip(*clips[batch], strict=True)
        if len(sources) == 1:
            _solve_interleaved(sources[0], 1, method, None, targets[0])
            continue
        frames = torch.stack(sources, 1).flatten(0, 1)
        flow = empty((len(frames) - len(sources), *targets[0].shape[1:]), frames)
        _solve_interleaved(frames, len(sources), method, None, flow)
        for number, target in enumerate(targets):
            target[...] = flow[number :: len(sources)]


def _batches(count: int, pixels: int) -> list[slice]:
    """Runs of `count` items of `pixels` each, as long as one launch should take."""
    size = max(min(_BATCH_PIXELS // pixels, _MOST_ITEMS), 1)
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def _solve_interleaved(
    frames: Tensor, clips: int, method: Method, hints: Field | None, target: Tensor
) -> None:
    """The tensors hold the first frame or field of each clip, then each second, and so on."""
    if method.temporal_hints:
        batches = [slice(start, start + clips) for start in range(0, len(target), clips)]
    else:
        batches = _batches(len(target), math.prod(frames.shape[2:]))
    with torch.cuda.device(frames.device):
        pyramid = _pyramid(frames, method)
        carried: list[Field] = []
        for pairs in batches:
            first, second = pairs, slice(pairs.start + clips, pairs.stop + clips)
            if method.backward:
                first, second = second, first
            given = [hints._replace(vectors=hints.vectors[pairs])] if hints else []
            solved = _solve_pairs(pyramid, first, second, method, given + carried)
            step, gain = 2.0 ** (method.grid_level - solved.level), 2.0**solved.unit
            sample(solved.vectors, step, gain, target[pairs])
            carried = [solved] if method.temporal_hints else []


def _pyramid(frames: Tensor, method: Method) -> _Pyramid:
    """The brightness of the frames on each level of the schedule."""
    count, _, height, width = frames.shape

    def images(count: int, level: int) -> Tensor:
        return empty((count, 1, *level_size(height, width, level)), frames)

    kept = {level: images(count, level) for level, _ in method.schedule}
    for batch in _batches(count, height * width):
        finer = None
        for level in range(min(1, *kept), max(kept) + 1):
            built = kept[level][batch] if level in kept else images(batch.stop - batch.start, level)
            if finer is None:
                luma(frames[batch], method.weights, level, built)
            else:
                halve(finer, built)
            finer = built
    return kept


def _solve_pairs(
    pyramid: _Pyramid, first: slice, second: slice, method: Method, hints: list[Field]
) -> Field:
    """The flow from each frame in `first` to its like in `second`, on the last level."""
    coarser: list[Field] = []
    for level, effort in method.schedule:
        images = pyramid[level][first], pyramid[level][second]
        vectors = _guesses(images[0], level, coarser + hints, or_still=not coarser)
        for reach in effort.reaches:
            vectors = search(*images, vectors, reach, effort.steps)
        flow = blend(*images, vectors)
        flow = refine(*images, flow, effort.passes, effort.sweeps, effort.smoothness)
        coarser = [Field(flow, level, level)]
    return coarser[0]


def _guesses(images: Tensor, level: int, fields: list[Field], or_still: bool) -> Tensor:
    """Each field's vector at each patch, and then perhaps no motion. The first wins a tie."""
    count, _, height, width = images.shape
    shape = (count, 2 * (len(fields) + or_still), *level_size(height, width, PATCH_LEVELS))
    guesses = empty(shape, images)
    for number, field in enumerate(fields):
        step, gain = 2.0 ** (level + PATCH_LEVELS - field.level), 2.0 ** (field.unit - level)
        sample(field.vectors, step, gain, guesses[:, 2 * number : 2 * number + 2])
    if or_still:
        guesses[:, -2:] = 0
    return guesses
