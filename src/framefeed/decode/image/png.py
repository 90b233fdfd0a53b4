"""Photos in PNG through FFmpeg, which gives Pillow's pixels in two thirds of the time."""

from PIL import Image

from framefeed.picture import Encoding, Picture, Plane

_COMPONENTS = {"gray": "y", "ya8": "ya", "rgb24": "rgb", "rgba": "rgba"}
_END_CHUNK = b"\0\0\0\0IEND"
_FEWEST_PIXELS = 64 * 64  # to repay starting a decoder


def suits(image: Image.Image) -> bool:
    """Whether `image` is a PNG of 8 bits in each channel, with no palette, and not tiny."""
    return (
        image.format == "PNG"
        and image.width * image.height >= _FEWEST_PIXELS
        and [tile.args for tile in getattr(image, "tile", ())] == [image.mode]
        and image.mode in ("L", "LA", "RGB", "RGBA")
        and not getattr(image, "is_animated", False)
    )


def decode(data: bytes, size: tuple[int, int]) -> Picture | None:
    """The picture, of `size` as (width, height). None if anything is amiss: let Pillow judge."""
    import av

    decoder = av.VideoCodecContext.create("png", "r")
    decoder.thread_count = 1
    decoder.options = {"err_detect": "explode", "max_pixels": str((size[0] + 64) * size[1])}
    # FFmpeg takes the end chunk's word that no rows are missing; without one, it counts them.
    chunks = memoryview(data)[: max(data.find(_END_CHUNK), 1)]
    packet = av.Packet(len(chunks))  # unlike Packet(chunks), this has the padding that FFmpeg reads
    packet.update(chunks)  # type: ignore[arg-type]
    try:
        (frame,) = decoder.decode(packet)
    except (av.FFmpegError, ValueError):
        return None
    components = _COMPONENTS.get(frame.format.name)
    if components is None or (frame.width, frame.height) != size:
        return None
    rows = frame.planes[0]
    plane = Plane(rows.buffer_ptr, frame.height, frame.width, len(components), rows.line_size)
    return Picture((plane,), frame, Encoding(components))
