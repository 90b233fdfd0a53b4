"""Still images, recognised by their content and decoded to planes."""

from collections.abc import Sequence

from framefeed.decode.files import File, FileLike
from framefeed.decode.image import chunks, markers
from framefeed.decode.image.jpeg import Jpeg
from framefeed.errors import MediaError
from framefeed.memory import Bytes
from framefeed.picture import Source


def open_image(file: FileLike, *, orient: bool = True) -> Source:
    """Fetch an image and read its header. No pixel is decoded yet, and nothing stays open."""
    file = File.of(file)
    return _image_in(file.name, file.read(), orient)


def open_images(files: Sequence[File]) -> list[Source]:
    """Open the first file, and as many after it as are little to hold, with less of the GIL."""
    from framefeed.decode.bulk import read_some

    contents = zip(files, read_some(files), strict=False)
    return [_image_in(file.name, data, orient=True) for file, data in contents]


def _image_in(name: str, data: Bytes, orient: bool) -> Source:
    if layout := markers.parse(data):
        return Jpeg(name, data, layout, orient)
    data = bytes(data)
    if coded := chunks.parse(data):
        from framefeed.decode.image.ffmpeg import FfmpegImage

        return FfmpegImage(name, coded, orient)
    if not data:
        raise MediaError(name, "the file is empty")

    from framefeed.decode.image import heif, pillow

    if heif.recognises(data):
        return heif.Heif(name, data)
    return pillow.PillowImage(name, data, orient)
