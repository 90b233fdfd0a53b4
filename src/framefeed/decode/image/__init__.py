"""Still images, recognised by their content and decoded to planes."""

from framefeed.decode.files import File, FileLike
from framefeed.decode.image import chunks, markers
from framefeed.decode.image.jpeg import Jpeg
from framefeed.errors import MediaError
from framefeed.picture import Source


def open_image(file: FileLike, *, orient: bool = True) -> Source:
    """Fetch an image and read its header. No pixel is decoded yet, and nothing stays open."""
    file = File.of(file)
    data = file.read()
    if layout := markers.parse(data):
        return Jpeg(file.name, data, layout, orient)
    if coded := chunks.parse(data):
        from framefeed.decode.image.ffmpeg import FfmpegImage

        return FfmpegImage(file.name, coded, orient)
    if not data:
        raise MediaError(file.name, "the file is empty")

    from framefeed.decode.image import heif, pillow

    if heif.recognises(data):
        return heif.Heif(file.name, data)
    return pillow.PillowImage(file.name, data, orient)
