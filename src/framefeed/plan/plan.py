"""A lazy image or clip: each method describes a change, and fuses it where that is exact."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from framefeed import arrays
from framefeed.arrays import Array, Output
from framefeed.ceilings import limits
from framefeed.dtypes import Dtype
from framefeed.picture import Header, Orientation, Source
from framefeed.plan.axis import OVERSHOOTING, Filter
from framefeed.plan.color import Affine, Clamp, ColorStep
from framefeed.plan.nodes import Operation, Padding, Stage, Step, Stored, new_stage
from framefeed.records import maker

Box = tuple[int, int, int, int]  # top, left, height, width


class Flow(NamedTuple):
    """A field of (x, y) vectors, which flips and resizes must correct."""

    grid: int = 1  # how many of the vectors' units lie between neighbours in the field


# Once the values of flow have been rescaled, nothing can correct them.
Content = Literal["pixels", "rescaled flow"] | Flow

_UPRIGHT = Orientation()
_BYTES = Dtype.UINT8
_TO_BYTE_RANGE = Clamp(0.0, 255.0)


class Plan(NamedTuple):
    stage: Stage  # the last one, which may still take more work
    layout: str
    output: Output
    content: Content = "pixels"

    @staticmethod
    def of(
        source: Source,
        frames: int | Sequence[int] | Array | None = None,
        output: Output = "numpy",
        layout: str | None = None,
    ) -> "Plan":
        """The displayed pixels of an image, of one frame of a video, or of some of its frames."""
        header = source.header
        stage = Stage.over(source)
        clip = header.frames is not None
        if frames is not None:
            numbers = frames.tolist() if hasattr(frames, "tolist") else frames
            clip = not isinstance(numbers, int)
            stage = stage._replace(frames=[numbers] if isinstance(numbers, int) else numbers)
        limits.check_request(len(stage.frames))
        plan = _plan((stage, arrays.resolve_layout(layout, output, clip), output, "pixels"))
        if header.pixel_aspect != 1:
            plan = plan.resize(header.height, max(round(header.width * header.pixel_aspect), 1))
        return plan if header.orientation == _UPRIGHT else plan.orient(header.orientation)

    @staticmethod
    def of_array(array: Array, layout: str | None = None) -> "Plan":
        """A caller's image or clip, whose result keeps its library and layout."""
        library = arrays.library_of(array)
        if library is None:
            raise TypeError(f"expected an array or tensor of pixels, not {type(array).__name__}")
        storage, dtype = arrays.stored_pixels(array, library)
        layout, header, settings = _read_shape(storage.shape, dtype, library, layout)
        stage = new_stage((Stored(arrays.as_tchw(storage, layout), header), *settings))
        return _plan((stage, layout, library, "pixels"))

    @property
    def size(self) -> tuple[int, int]:
        """Height and width."""
        return self.stage.size

    @property
    def frames(self) -> int | None:
        """The length of a clip, or None for an image."""
        return len(self.stage.frames) if "t" in self.layout else None

    @property
    def channels(self) -> int:
        return self.stage.channels

    @property
    def dtype(self) -> Dtype:
        return self.stage.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        stage = self.stage
        return arrays.from_tchw(self.layout)((len(stage.frames), stage.channels, *stage.size))

    # Geometry

    def crop(self, top: int, left: int, height: int, width: int) -> "Plan":
        _check_crop(self.stage.size, top, left, height, width)
        return self._with(self.stage.crop(top, left, height, width))

    def flip(self, *, vertical: bool = False) -> "Plan":
        flipped = self._with(self.stage.flip(vertical))
        if self.content == "pixels":
            return flipped
        return flipped._move_vectors([[1, 0], [0, -1]] if vertical else [[-1, 0], [0, 1]], "flip")

    def transpose(self) -> "Plan":
        """Swap rows and columns."""
        turned = self._with(self.stage._replace(transpose=not self.stage.transpose))
        if self.content == "pixels":
            return turned
        return turned._move_vectors([[0, 1], [1, 0]], "turn")

    def orient(self, orientation: Orientation) -> "Plan":
        plan = self.transpose() if orientation.transpose else self
        plan = plan.flip(vertical=True) if orientation.flip_vertical else plan
        return plan.flip() if orientation.flip_horizontal else plan

    def resize(
        self,
        height: int,
        width: int,
        filter: Filter = Filter.BILINEAR,
        antialias: bool = True,
        box: tuple[float, float, float, float] | None = None,
    ) -> "Plan":
        """Stretch the picture, or a fractional (top, left, height, width) `box`, to a new size.

        Unlike a crop before the resize, a box lets the filter read the pixels around it.
        """
        old_size = self.stage.size
        if box is None and old_size == (height, width):
            return self._in_pixels_of_field()
        if height < 1 or width < 1:
            raise ValueError(f"cannot resize {old_size[0]}x{old_size[1]} to {height}x{width}")
        stage = self._ready_to_resample()
        row_count, column_count = (width, height) if stage.transpose else (height, width)
        row_box, column_box = (box[::2], box[1::2]) if box else (None, None)
        if stage.transpose:
            row_box, column_box = column_box, row_box
        rows = stage.rows.resize(row_count, filter, antialias, row_box)
        columns = stage.columns.resize(column_count, filter, antialias, column_box)
        resized = self._with(_without_overshoot(stage.with_axes(rows, columns, None), filter))
        if self.content == "pixels":
            return resized
        old_height, old_width = box[2:] if box else old_size
        scaling = [[width / old_width, 0], [0, height / old_height]]
        return resized._move_vectors(scaling, "resize")._in_pixels_of_field()

    def resize_crop(
        self, box: Box, size: tuple[int, int], filter: Filter, antialias: bool
    ) -> "Plan":
        """`crop` and then `resize`. Most training starts with this, so it has no plan between."""
        stage, (top, left, height, width) = self.stage, box
        rows, columns = stage.rows, stage.columns
        is_changed = rows.filter or columns.filter or stage.color or stage.padding
        if is_changed or stage.transpose or filter in OVERSHOOTING or self.content != "pixels":
            return self.crop(*box).resize(*size, filter, antialias)
        _check_crop((rows.count, columns.count), top, left, height, width)
        rows = rows.crop(top, height).resize(size[0], filter, antialias)
        columns = columns.crop(left, width).resize(size[1], filter, antialias)
        return self._with(stage.with_axes(rows, columns, None))

    def resize_moving(
        self, boxes: Sequence[Box], height: int, width: int, filter: Filter, antialias: bool
    ) -> "Plan":
        """Crop each frame to a box of its own, and resize them all to one size."""
        self.require_pixels("a moving crop")
        plan = self._with(self._ready_to_resample())
        frames = [
            plan._with(plan.stage.select([frame]))
            .crop(*box)
            .resize(height, width, filter, antialias)
            for frame, box in zip(range(len(plan.stage.frames)), boxes, strict=True)
        ]
        stage = plan.stage.along([frame.stage.axes() for frame in frames])
        return plan._with(_without_overshoot(stage, filter))

    def pad(
        self, top: int, bottom: int, left: int, right: int, fill: float | Sequence[float] = 0.0
    ) -> "Plan":
        """Add a border of one colour, given in the pixels' present units."""
        if not (top or bottom or left or right):
            return self
        stage = Stage.over(self.stage) if self.stage.padding else self.stage
        sides = (left, right, top, bottom) if stage.transpose else (top, bottom, left, right)
        color = self.color_of(fill, "fill")
        border = Padding(*sides, color, len(stage.color))
        return self._with(stage.with_axes(stage.rows, stage.columns, border))

    def select(self, frames: Sequence[int]) -> "Plan":
        """Keep these frames of a clip, in this order. The others are never decoded or converted."""
        if self.frames is None:
            raise ValueError(f"expected a clip, but the layout {self.layout!r} has no time axis")
        limits.check_request(len(frames))
        return self._with(self.stage.select(frames))

    def arrange(self, layout: str) -> "Plan":
        """Order the result's axes differently."""
        if sorted(layout) != sorted(self.layout):
            raise ValueError(f"layout={layout!r} is not an order of the axes {self.layout!r}")
        return self._replace(layout=layout)

    def shared(self) -> "Plan":
        """End the fused stage, so that the plans made from the result do its work only once."""
        return self if self.stage.keeps_pixels else self._with(Stage.over(self.stage))

    # Values

    def recolor(
        self, step: ColorStep, *, dtype: Dtype | None = None, clamp: bool = False
    ) -> "Plan":
        """Apply a colour step, and perhaps change the dtype with it.

        The result is clamped to 0..white if `clamp` is set, and always if it is uint8.
        """
        stage, layout, output, content = self
        node, frames, rows, columns, color, padding, transpose, channels, given = stage
        dtype = given if dtype is None else dtype
        to_bytes, from_bytes = dtype is _BYTES, given is _BYTES
        if isinstance(step, Affine):
            if len(step.rows[0]) != channels + 1:
                raise ValueError(f"expected {len(step.rows[0]) - 1} channels, not {channels}")
            channels = len(step.rows)
            if to_bytes:
                clamp = not (from_bytes and step.keeps_byte_range)
        elif to_bytes and not from_bytes:
            clamp = True
        color += (step, Clamp(0.0, dtype.white)) if clamp else (step,)
        if channels > 1 and "c" not in layout:
            layout = self._with_channel_axis()
        stage = new_stage((node, frames, rows, columns, color, padding, transpose, channels, dtype))
        return _plan((stage, layout, output, "pixels" if content == "pixels" else "rescaled flow"))

    def as_float(self, dtype: Dtype) -> "Plan":
        """The same values in a floating-point type."""
        return self._with(self.stage._replace(dtype=dtype))

    def then(self, operation: Operation, content: Content | None = None) -> "Plan":
        """End the fused stage with an operation. Flow is refused unless `content` is stated."""
        if content is None:
            self.require_pixels(type(operation).__name__)
        stage = self.stage
        half = stage.dtype in (Dtype.FLOAT16, Dtype.BFLOAT16)
        given = stage._replace(dtype=Dtype.FLOAT32) if half else stage
        header = operation.result(given.header)
        after = Stage.over(Step(given, operation, header))
        if half and header.dtype is Dtype.FLOAT32:
            after = after._replace(dtype=stage.dtype)
        layout = self.layout
        if header.channels > 1 and "c" not in layout:
            layout = self._with_channel_axis()
        return Plan(after, layout, self.output, content or self.content)

    # For transforms to check what they are given

    def require_pixels(self, step: str) -> None:
        if self.content != "pixels":
            raise ValueError(f"{step} cannot correct flow vectors: put it before OpticalFlow")

    def per_channel(self, values: Any, name: str) -> tuple[float, ...]:
        """A number, or a sequence of one or of one for each channel, as one for each channel."""
        numbers = tuple(values) if hasattr(values, "__len__") else (values,)
        channels = self.stage.channels
        if len(numbers) not in (1, channels):
            raise ValueError(
                f"{name} has {len(numbers)} values, but pixels of shape {self.shape} with "
                f"layout={self.layout!r} have {channels} channels"
            )
        return numbers * (channels // len(numbers))

    def color_of(self, values: Any, name: str) -> tuple[float, ...]:
        """`per_channel` for a colour that the pixels must be able to hold."""
        color = self.per_channel(values, name)
        if self.stage.dtype is Dtype.UINT8 and (min(color) < 0 or max(color) > 255):
            raise ValueError(f"{name} must be in 0..255 for uint8 pixels, not {values}")
        return color

    def _with(self, stage: Stage) -> "Plan":
        return _plan((stage, self.layout, self.output, self.content))

    def _with_channel_axis(self) -> str:
        return "c" + self.layout if self.output == "torch" else self.layout + "c"

    def _ready_to_resample(self) -> Stage:
        """This stage if a resize can go ahead of all that it holds, or else a new one after it."""
        stage = self.stage
        is_resampled = stage.rows.filter or stage.columns.filter
        if is_resampled or stage.padding or (stage.color and {*map(type, stage.color)} != {Affine}):
            return Stage.over(stage)
        return stage

    def _move_vectors(self, matrix: list[list[float]], step: str) -> "Plan":
        if self.content == "rescaled flow":
            raise ValueError(
                f"a {step} cannot correct flow vectors that have been rescaled: "
                "put it before the step that changes their values"
            )
        return self.recolor(Affine.of(matrix))._replace(content=self.content)

    def _in_pixels_of_field(self) -> "Plan":
        """Flow on a coarse grid is in pixels of its frames, which a resize leaves behind."""
        if not isinstance(self.content, Flow) or self.content.grid == 1:
            return self
        scaling = Affine.scaling([1 / self.content.grid] * 2)
        return self.recolor(scaling)._replace(content=Flow())


_plan = maker(Plan)


def _check_crop(size: tuple[int, int], top: int, left: int, height: int, width: int) -> None:
    if not (0 <= top < top + height <= size[0] and 0 <= left < left + width <= size[1]):
        raise ValueError(
            f"a crop of {height}x{width} at ({top}, {left}) does not fit in "
            f"{size[0]}x{size[1]} pixels"
        )


def _without_overshoot(stage: Stage, filter: Filter) -> Stage:
    if filter in OVERSHOOTING and stage.dtype is Dtype.UINT8:
        return stage._replace(color=(*stage.color, _TO_BYTE_RANGE))
    return stage


@lru_cache(1024)
def _read_shape(
    shape: tuple[int, ...], dtype: Dtype, library: Output, layout: str | None
) -> tuple[str, Header, tuple[Any, ...]]:
    """The layout and header of such an array, and all but the input of a stage over it."""
    shape = tuple(shape)
    layout = arrays.layout_of(shape, library, layout)
    sizes = dict(zip(layout, shape, strict=True))
    frames, height, width, channels = (sizes.get(axis, 1) for axis in "thwc")
    if not channels * height * width:
        raise ValueError(f"an array of shape {shape} has no pixels")
    header = Header(frames, height, width, channels, dtype)
    return layout, header, Stage.over(Stored(None, header))[1:]
