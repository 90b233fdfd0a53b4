"""The links of a plan. Each has a header, and all but the first have an input."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple

from framefeed.arrays import Array
from framefeed.dtypes import Dtype
from framefeed.picture import Header, Need, Source
from framefeed.plan.axis import Axis, Track
from framefeed.plan.color import ColorStep
from framefeed.records import maker


class Padding(NamedTuple):
    """A border, on the sides that a stage has before its transpose."""

    top: int
    bottom: int
    left: int
    right: int
    fill: tuple[float, ...]
    skipped_steps: int  # the colour steps that came before it, which the fill does not take


class Stage(NamedTuple):
    """All that one pass of the fused kernel does, in the order of these fields."""

    input: "Node"
    frames: Sequence[int]  # the input frame of each output frame
    rows: Axis | Track  # of the input, so before any transpose
    columns: Axis | Track
    color: tuple[ColorStep, ...]
    padding: Padding | None
    transpose: bool
    channels: int
    dtype: Dtype

    @staticmethod
    def over(node: "Node") -> "Stage":
        """The stage that changes nothing."""
        frames, height, width, channels, dtype = node.header[:5]
        numbers = range(1 if frames is None else frames)
        rows, columns = _whole(height), _whole(width)
        return new_stage((node, numbers, rows, columns, (), None, False, channels, dtype))

    @property
    def size(self) -> tuple[int, int]:
        height, width = self.rows.count, self.columns.count
        if border := self.padding:
            height += border.top + border.bottom
            width += border.left + border.right
        return (width, height) if self.transpose else (height, width)

    @property
    def header(self) -> Header:
        return Header(len(self.frames), *self.size, self.channels, self.dtype)

    @property
    def keeps_pixels(self) -> bool:
        """Whether each frame equals the input frame that it comes from."""
        plain = Stage.over(self.input)
        return self[2:] == plain[2:]

    @property
    def moves(self) -> bool:
        """Whether each frame has axes of its own."""
        return type(self.rows) is Track

    def axes(self, frame: int = 0) -> tuple[Axis, Axis]:
        rows, columns = self.rows, self.columns
        return (rows[frame], columns[frame]) if type(rows) is Track else (rows, columns)  # type: ignore[return-value]

    def with_axes(
        self, rows: Axis | Track, columns: Axis | Track, padding: Padding | None
    ) -> "Stage":
        node, frames, _, _, color, _, transpose, channels, dtype = self
        return new_stage((node, frames, rows, columns, color, padding, transpose, channels, dtype))

    def crop(self, top: int, left: int, height: int, width: int) -> "Stage":
        if self.transpose:
            top, left, height, width = left, top, width, height
        rows, columns, border = self.rows, self.columns, self.padding
        if border:
            above, top, height, below = _cut(top, height, border.top, rows.count)
            before, left, width, after = _cut(left, width, border.left, columns.count)
            sides = above, below, before, after
            border = Padding(*sides, border.fill, border.skipped_steps) if any(sides) else None
        return self.with_axes(rows.crop(top, height), columns.crop(left, width), border)

    def flip(self, vertical: bool) -> "Stage":
        border = self.padding
        if vertical != self.transpose:
            border = border and Padding(border.bottom, border.top, *border[2:])
            return self.with_axes(self.rows.flip(), self.columns, border)
        border = border and Padding(*border[:2], border.right, border.left, *border[4:])
        return self.with_axes(self.rows, self.columns.flip(), border)

    def select(self, frames: Sequence[int]) -> "Stage":
        stage = self._replace(frames=[self.frames[at] for at in frames])
        return stage.along([self.axes(at) for at in frames]) if self.moves else stage

    def along(self, axes: Sequence[tuple[Axis, Axis]]) -> "Stage":
        """With these rows and columns for its frames in turn."""
        rows, columns = map(Track.of, zip(*axes, strict=True))
        return self.with_axes(rows, columns, self.padding)

    def need(self) -> Need:
        """The part of the input that this reads."""
        rows, columns = self.rows, self.columns
        return _need((*rows.reach(), *columns.reach(), min(rows.shrink(), columns.shrink())))


new_stage = maker(Stage)
_need = maker(Need)


@lru_cache(1024)
def _whole(length: int) -> Axis:
    return Axis.window(0, length)


def _cut(offset: int, count: int, border: int, inner: int) -> tuple[int, int, int, int]:
    """Crop a padded axis: the border left before, the inner offset and count, the border after."""
    before = min(max(border - offset, 0), count)
    start = min(max(offset - border, 0), inner)
    kept = min(inner - start, count - before)
    return before, start, kept, count - before - kept


def union_of(needs: Sequence[Need]) -> Need:
    tops, bottoms, lefts, rights, shrinks = zip(*needs, strict=True)
    return Need(min(tops), max(bottoms), min(lefts), max(rights), min(shrinks))


class Operation:
    """Parameters for work that the fused kernel cannot do, such as a blur.

    Subclasses are frozen dataclasses. Each back end has a function that takes the operation, its
    input and its output: uint8 or float32 arrays with the axes (T, C, H, W), whose (H, W) planes
    are contiguous.
    """

    # Whether frames are independent and treated alike, so that they can come a few at a time.
    framewise: ClassVar[bool] = True
    # Whether the input and the output may be one NumPy array, whatever its strides.
    in_place: ClassVar[bool] = False

    def result(self, given: Header) -> Header:
        """The header of the output."""
        return given

    def run(self, source: Array, target: Array) -> None:
        """Stands in for the back ends' functions, in an operation that picks its own kernels."""
        raise NotImplementedError(f"this back end has no {type(self).__name__}")


class Step(NamedTuple):
    """An operation on the result of a stage."""

    input: Stage
    operation: Operation
    header: Header


class Stored(NamedTuple):
    """Pixels that are already in memory."""

    pixels: Array  # viewed as (T, C, H, W)
    header: Header


Node = Source | Stored | Stage | Step


def origin_of(node: Node) -> Source | Stored:
    """The first link of the chain that ends in `node`."""
    while isinstance(node, (Stage, Step)):
        node = node.input
    return node


class Deferred(NamedTuple):
    """A point where planning waits for real arrays, since a plain callable may return anything."""

    inputs: Any  # a plan, or dicts and lists that hold plans
    resume: Callable[[Any], Any]  # takes the evaluated inputs and returns what was planned next
    label: str

    def then(self, plan_more: Callable[[Any], Any]) -> "Deferred":
        return Deferred(self.inputs, lambda arrays: plan_more(self.resume(arrays)), self.label)
