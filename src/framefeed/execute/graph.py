"""Running stages that may share their inputs.

Demands travel from the results back to the sources, narrowing to the frames and pixels that
matter. Each source is then read once, and its frames flow forward a few at a time, so that no
intermediate clip is ever whole in memory.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from framefeed.arrays import Array
from framefeed.dtypes import Dtype
from framefeed.execute.overlap import Overlaps
from framefeed.execute.photos import Photo, draw_photos, is_one_job, photo_job
from framefeed.execute.stages import as_displayed, draw, draw_at_once, picture_of, target_of
from framefeed.picture import Decoded, Need, Picture, Source
from framefeed.plan.job import Backend, Job
from framefeed.plan.nodes import Node, Operation, Stage, Step, Stored, union_of
from framefeed.threads import Item, parallel_map

if TYPE_CHECKING:
    from framefeed.kernels.cpu.backend import CpuBackend

_RGB_FLOAT_BYTES = 12


class Demand(NamedTuple):
    frames: Collection[int]
    need: Need
    # Like a `Receiver`, but it may return jobs, for its caller to run with those of other demands.
    receive: Callable[[Picture, dict[int, int]], Sequence[Job]]


class Graph:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        # Each node that is asked for anything, by its distance from a source and its identity.
        self._levels: defaultdict[int, dict[int, tuple[Node, list[Demand]]]] = defaultdict(dict)
        self._last_touches: list[tuple[Operation, Array]] = []
        self._overlaps = Overlaps()
        self._jobs: list[Job] = []  # those that wait for nothing, kept to be run in one call
        self._photos: dict[int, Photo] = {}  # by the identity of a source that nothing else reads

    def write(self, stage: Stage, pixels: Array) -> None:
        """Have `run` fill a (T, C, H, W) array with the result of a stage."""
        node = stage.input
        is_new = id(node) not in self._photos and id(node) not in self._levels[0]
        if is_new and node.header.frames is None and is_one_job(stage, pixels):
            if type(node) is Decoded:
                self._jobs.append(photo_job(self._backend, stage, node.picture, pixels))
            else:
                self._photos[id(node)] = stage, pixels
        elif type(node) is Step and _works_in_place(stage, node, pixels):
            self.write(node.input, pixels)
            self._last_touches.append((node.operation, pixels))
        else:
            self._write(stage, pixels)

    def _write(self, stage: Stage, pixels: Array) -> None:
        backend, node = self._backend, stage.input
        jobs = draw_at_once(backend, stage, node, pixels) if type(node) is Stored else None
        if jobs is not None:
            self._jobs += jobs
        elif type(node) is Step and _only_copies(stage, node) and _is_planar(backend, pixels):
            self._write_step(node, pixels)
        else:
            self._write_on_arrival(stage, pixels)

    def _write_on_arrival(self, stage: Stage, pixels: Array) -> None:
        backend = self._backend
        target = target_of(backend, pixels, stage, stage.dtype)
        uses = _uses(stage, self._overlaps.frames_to_draw(stage, pixels))

        def receive(picture: Picture, slots: dict[int, int]) -> Sequence[Job]:
            frames = [(slots[at], frame, frame) for at in slots for frame in uses.get(at, ())]
            return draw(backend, stage, picture, frames, target, pixels) if frames else ()

        self._ask(stage.input, Demand(uses, _need_of(stage), receive))

    def run(self) -> None:
        # A node is served after all that use it, so that their demands are one.
        levels, tasks = self._levels, []
        while levels and (depth := max(levels)):
            for node, demands in levels.pop(depth).values():
                if task := self._pass_on(node, _merged(demands)):
                    tasks.append(task)
        if self._jobs:
            jobs, self._jobs = self._jobs, []
            self._backend.run_all(jobs)
        if self._photos:
            photos, self._photos = self._photos.values(), {}
            draw_photos(cast("CpuBackend", self._backend), photos)
        for source, demands in levels.pop(0, {}).values():
            if type(source) is Stored:
                self._stream(source.pixels, source.header.dtype, _merged(demands))
            else:
                self._decode(cast(Source, source), _merged(demands))
        self._overlaps.finish()
        for task in reversed(tasks):
            task()
        while self._last_touches:
            operation, pixels = self._last_touches.pop(0)
            self._backend.apply(operation, pixels, pixels)

    def _write_step(self, step: Step, pixels: Array) -> None:
        def operate(given: Array, _: Dtype, frames: list[int]) -> None:
            count = len(frames) if frames == list(range(frames[0], frames[-1] + 1)) else 1
            for at in range(0, len(frames), count):
                target = pixels[frames[at] : frames[at] + count]
                self._backend.apply(step.operation, given[at : at + count], target)

        self._compute(step.input, step.input.dtype, range(len(pixels)), operate)

    def _ask(self, node: Node, demand: Demand) -> None:
        if demand.frames:
            if photo := self._photos.pop(id(node), None):  # It has a second reader after all.
                self._write_on_arrival(*photo)
            link, depth = node, 0
            while type(link) is Stage or type(link) is Step:
                link, depth = link.input, depth + 1
            self._levels[depth].setdefault(id(node), (node, []))[1].append(demand)

    def _pass_on(self, node: Node, demand: Demand) -> Callable[[], None] | None:
        """Ask a node's input. If it needs all frames at once, return the task that goes on then."""
        if isinstance(node, Stage):
            top, bottom, left, right, _ = demand.need
            part = node.crop(top, left, bottom - top, right - left)
            self._compute(part, Dtype.FLOAT32, demand.frames, self._sender(demand, (top, left)))
            return None
        assert isinstance(node, Step)
        if node.operation.framewise:
            send = self._sender(demand, (0, 0))
            self._compute(
                node.input,
                node.input.dtype,
                demand.frames,
                lambda pixels, _, frames: send(
                    self._operate(node, pixels), node.header.dtype, frames
                ),
            )
            return None
        given = node.input
        whole = self._backend.empty((len(given.frames), given.channels, *given.size), given.dtype)
        self._write(given, whole)
        return lambda: self._stream(self._operate(node, whole), node.header.dtype, demand)

    def _sender(
        self, demand: Demand, origin: tuple[int, int]
    ) -> Callable[[Array, Dtype, list[int]], None]:
        def send(pixels: Array, dtype: Dtype, frames: list[int]) -> None:
            slots = {frame: slot for slot, frame in enumerate(frames)}
            self._serve(demand, picture_of(self._backend, pixels, dtype, origin), slots)

        return send

    def _compute(
        self,
        stage: Stage,
        dtype: Dtype,
        wanted: Collection[int],
        send: Callable[[Array, Dtype, list[int]], None],
    ) -> None:
        """Send on some frames of a stage, in planar arrays, as their input arrives."""
        backend = self._backend
        uses = _uses(stage, wanted)
        shape = stage.channels, *stage.size
        keeps_pixels = stage.keeps_pixels

        def receive(picture: Picture, slots: dict[int, int]) -> Sequence[Job]:
            pairs = [(slots[at], frame) for at in slots for frame in uses.get(at, ())]
            for some in self._chunks(pairs, math.prod(shape)):
                compute(picture, some)
            return ()

        def compute(picture: Picture, pairs: list[tuple[int, int]]) -> None:
            pixels = _unchanged(picture, shape, dtype, pairs) if keeps_pixels else None
            if pixels is None:
                pixels = backend.empty((len(pairs), *shape), dtype)
                frames = [(slot, frame, place) for place, (slot, frame) in enumerate(pairs)]
                target = target_of(backend, pixels, stage, dtype)
                backend.run_all(draw(backend, stage, picture, frames, target, pixels))
            send(pixels, dtype, [frame for _, frame in pairs])

        self._ask(stage.input, Demand(uses, _need_of(stage), receive))

    def _operate(self, step: Step, pixels: Array) -> Array:
        frames, height, width, channels, dtype = step.header[:5]
        count = len(pixels) if step.operation.framewise or frames is None else frames
        result = self._backend.empty((count, channels, height, width), dtype)
        self._backend.apply(step.operation, pixels, result)
        return result

    def _stream(self, pixels: Array, dtype: Dtype, demand: Demand) -> None:
        picture = picture_of(self._backend, pixels, dtype)
        chunks = self._chunks(sorted(demand.frames), math.prod(pixels.shape[1:]))

        def send(frames: list[int]) -> None:
            self._serve(demand, picture, {at: at for at in frames})

        if len(chunks) == 1:
            send(chunks[0])
        else:
            parallel_map(send, chunks)

    def _decode(self, source: Source, demand: Demand) -> None:
        backend, need = self._backend, demand.need

        def receive(picture: Picture, slots: dict[int, int]) -> None:
            if not (picture.encoding.hdr or picture.coded_size):
                self._serve(demand, picture, slots)
                return
            size = source.header.height, source.header.width
            for frames in self._chunks([*slots], _RGB_FLOAT_BYTES * math.prod(size)):
                shown = as_displayed(backend, picture, [slots[at] for at in frames], size, need)
                self._serve(demand, shown, {frame: slot for slot, frame in enumerate(frames)})

        backend.read(source, sorted(demand.frames), need, receive)

    def _serve(self, demand: Demand, picture: Picture, slots: dict[int, int]) -> None:
        if jobs := demand.receive(picture, slots):
            self._backend.run_all(jobs)

    def _chunks(self, frames: list[Item], frame_bytes: int) -> list[list[Item]]:
        size = max(self._backend.chunk_bytes // max(frame_bytes, 1), 1)
        return [frames[first : first + size] for first in range(0, len(frames), size)]


def _uses(stage: Stage, frames: Iterable[int]) -> dict[int, list[int]]:
    """For each input frame, which of these frames of the stage are made from it."""
    uses: dict[int, list[int]] = {}
    for frame in frames:
        uses.setdefault(stage.frames[frame], []).append(frame)
    return uses


def _only_copies(stage: Stage, step: Step) -> bool:
    """Whether a stage leaves the result of a framewise operation as it is."""
    every_frame = stage.frames == range(step.header.frames or 0)
    return step.operation.framewise and every_frame and stage.keeps_pixels


def _works_in_place(stage: Stage, step: Step, pixels: Array) -> bool:
    return step.operation.in_place and type(pixels) is np.ndarray and _only_copies(stage, step)


def _is_planar(backend: Backend, pixels: Array) -> bool:
    item = pixels.itemsize
    return backend.locate(pixels)[1][2:] == (pixels.shape[3] * item, item)


def _need_of(stage: Stage) -> Need:
    need = stage.need()
    # A stage that is all border reads nothing, but still waits for each frame.
    return need if need.top < need.bottom and need.left < need.right else Need(0, 1, 0, 1)


def _merged(demands: list[Demand]) -> Demand:
    if len(demands) == 1:
        return demands[0]

    def receive(picture: Picture, slots: dict[int, int]) -> Sequence[Job]:
        return [job for demand in demands for job in demand.receive(picture, slots)]

    frames = {frame for demand in demands for frame in demand.frames}
    return Demand(frames, union_of([demand.need for demand in demands]), receive)


def _unchanged(
    picture: Picture, shape: tuple[int, ...], dtype: Dtype, pairs: list[tuple[int, int]]
) -> Array | None:
    """The array behind a picture, if a slice of it is already these frames in planar form."""
    plane, first = picture.planes[0], pairs[0][0]
    planar = plane.channels == 1 and plane.row_stride == plane.width * dtype.storage.itemsize
    if (
        planar
        and plane.dtype is dtype
        and not picture.encoding.components
        and tuple(getattr(picture.owner, "shape", ())[1:]) == shape
        and all(slot == first + place for place, (slot, _) in enumerate(pairs))
    ):
        return picture.owner[first : first + len(pairs)]  # type: ignore[index]
    return None
