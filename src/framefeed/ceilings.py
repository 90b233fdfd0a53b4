"""Ceilings on what one file or request may cost, checked before memory is allocated."""

from dataclasses import dataclass

from framefeed.errors import MediaError


@dataclass(slots=True)
class Limits:
    """Assign to the fields of `framefeed.limits` to move a ceiling for the whole process."""

    frame_pixels: int = 1 << 28
    request_frames: int = 1 << 20
    output_bytes: int = 1 << 34

    def check_frame(self, name: str, height: int, width: int) -> None:
        if height * width > self.frame_pixels:
            raise MediaError(
                name,
                f"a frame of {height}x{width} is over the limit of {self.frame_pixels:,} pixels; "
                "raise framefeed.limits.frame_pixels to read it",
            )

    def check_request(self, frames: int) -> None:
        if frames > self.request_frames:
            raise ValueError(
                f"a request for {frames:,} frames is over the limit of {self.request_frames:,}; "
                "read it in clips, or raise framefeed.limits.request_frames"
            )

    def check_output(self, shape: tuple[int, ...], size: int) -> None:
        if size > self.output_bytes:
            raise ValueError(
                f"an array of shape {shape} takes {size:,} bytes, over the limit of "
                f"{self.output_bytes:,}; ask for less, or raise framefeed.limits.output_bytes"
            )


limits = Limits()
