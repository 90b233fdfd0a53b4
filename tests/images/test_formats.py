import io
import struct
import sys
import warnings
import zlib

import av
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps

import framefeed as ff
import framefeed.transforms as T
from framefeed.ceilings import limits
from framefeed.decode.image import open_image
from framefeed.errors import MediaError
from framefeed.picture import Need
from tests.images.pictures import encoded, photo, picture_of, pillow_rgb, rgb_of

PHOTO = photo(70, 93)
MODES = {
    "PNG": ["1", "L", "LA", "P", "RGB", "RGBA"],
    "JPEG": ["L", "RGB", "CMYK"],
    "WEBP": ["RGB", "RGBA"],
    "AVIF": ["RGB", "RGBA"],
    "TIFF": ["1", "L", "P", "RGB", "RGBA", "CMYK"],
    "GIF": ["L", "P"],
    "BMP": ["1", "P", "RGB"],
    "PPM": ["L", "RGB"],
    "JPEG2000": ["RGB"],
    "QOI": ["RGBA"],
    "TGA": ["RGB"],
}
CASES = [(kind, mode) for kind, modes in MODES.items() for mode in modes]


def sample(kind, mode, **options):
    image = PHOTO.convert(mode)
    if mode.endswith("A"):
        image.putalpha(photo(70, 93, seed=1).convert("L"))
    return encoded(image, kind, **options)


def assert_same(pixels, expected, kind):
    """Lossy WebP is converted from YUV by the kernel, which rounds less often than libwebp does."""
    assert pixels.dtype == np.uint8
    error = np.abs(pixels - np.asarray(expected, float))
    assert error.max() <= (2 if kind == "WEBP" else 0)
    assert error.mean() <= 0.5


def heic(image):
    stream = io.BytesIO()
    pillow_heif.from_pillow(image).save(stream, quality=95, enc_params={"preset": "ultrafast"})
    return stream.getvalue()


@pytest.mark.parametrize(("kind", "mode"), CASES)
def test_pixels_are_pillows_whatever_the_name(tmp_path, kind, mode):
    data = sample(kind, mode)
    (tmp_path / "image.JPG").write_bytes(data)
    assert_same(ff.read_image(tmp_path / "image.JPG"), pillow_rgb(data), kind)


@pytest.mark.parametrize(("kind", "mode"), CASES)
def test_a_cut_file_is_an_error(kind, mode):
    data = sample(kind, mode)
    for size in (0, 1, 9, 30, len(data) // 3, len(data) * 9 // 10):
        with pytest.raises(MediaError), warnings.catch_warnings(action="ignore"):
            ff.read_image(data[:size])


def chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


@pytest.mark.parametrize("ending", [b"", chunk(b"IEND", b"")])
def test_a_png_cut_between_chunks_is_an_error(ending):
    rows = zlib.compress(b"".join(b"\0" + row.tobytes() for row in np.asarray(PHOTO)))
    start = b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", struct.pack(">IIBBBBB", 93, 70, 8, 2, 0, 0, 0))
    start += chunk(b"IDAT", rows[:5000])
    whole = start + chunk(b"IDAT", rows[5000:]) + chunk(b"IEND", b"")
    assert np.array_equal(ff.read_image(whole), PHOTO)
    with pytest.raises(MediaError):
        ff.read_image(start + ending)


@pytest.mark.parametrize(
    "ending", [b"", b"\0\0", chunk(b"tEXt", b"no key") + chunk(b"IEND", b"") + b"trailing bytes"]
)
def test_what_follows_a_pngs_rows_does_not_matter(ending):
    assert np.array_equal(ff.read_image(sample("PNG", "RGB")[:-12] + ending), PHOTO)


def test_a_png_with_too_few_rows_is_an_error():
    data = sample("PNG", "RGB")
    taller = chunk(b"IHDR", struct.pack(">IIBBBBB", 93, 140, 8, 2, 0, 0, 0))
    with pytest.raises(MediaError, match="cut short"):
        ff.read_image(data[:8] + taller + data[33:])


@pytest.mark.parametrize(
    ("mode", "key"), [("P", bytes(range(200))), ("L", 120), ("RGB", (1, 2, 3))]
)
def test_a_transparent_colour_is_kept_without_a_warning(mode, key):
    with warnings.catch_warnings(action="error"):
        pixels = ff.read_image(sample("PNG", mode, transparency=key))
    assert np.array_equal(pixels, PHOTO.convert(mode).convert("RGB"))


@pytest.mark.parametrize("kind", ["GIF", "PNG", "WEBP", "TIFF"])
def test_an_animation_gives_its_first_frame(kind):
    data = encoded(PHOTO, kind, save_all=True, append_images=[ImageOps.invert(PHOTO)])
    assert np.array_equal(ff.read_image(data), pillow_rgb(data))


@pytest.mark.parametrize(
    ("kind", "order"), [("PNG", "<"), ("TIFF", "<"), ("TIFF", ">"), ("PPM", "<"), ("JPEG2000", "<")]
)
def test_deep_grey_is_scaled_not_clipped(kind, order):
    values = np.linspace(0, 65535, 70 * 93).reshape(70, 93).astype(f"{order}u2")
    pixels = rgb_of(picture_of(open_image(encoded(Image.fromarray(values), kind))))
    assert np.allclose(pixels, values[..., None] / 257)


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_values_with_no_set_range_are_refused(dtype):
    with pytest.raises(MediaError, match="scale it yourself"):
        open_image(encoded(Image.fromarray(np.ones((4, 4), dtype)), "TIFF"))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
@pytest.mark.parametrize("number", range(10))
def test_orientation(kind, number):
    if kind == "AVIF" and not 1 <= number <= 8:
        pytest.skip("AVIF cannot hold an invalid orientation")
    tags = Image.Exif()
    tags.endian = "<>"[number % 2]
    tags[0x010F], tags[0x0112] = "maker", number
    stored = pillow_rgb(encoded(PHOTO, kind))
    upright = Image.fromarray(stored)
    upright.getexif()[0x0112] = number
    data = encoded(PHOTO, kind, exif=tags.tobytes())
    assert_same(ff.read_image(data), ImageOps.exif_transpose(upright), kind)
    assert_same(ff.read_image(data, orient=False), stored, kind)


@pytest.mark.parametrize("tags", [b"", b"II*\0\xff\xff\xff\xff", b"MM\0*\0\0\0\x08\xff\xff", b"?"])
def test_damaged_exif_counts_as_upright(tags):
    data = encoded(PHOTO, exif=b"Exif\0\0" + tags)
    assert np.array_equal(ff.read_image(data), pillow_rgb(encoded(PHOTO)))


def test_heic(monkeypatch):
    data = heic(PHOTO)
    assert np.abs(ff.read_image(data) - np.asarray(PHOTO, float)).mean() < 4
    with pytest.raises(MediaError, match="cut short"):
        ff.read_image(data[: len(data) // 2])
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(MediaError, match="'heif' extra"):
        open_image(data)


@pytest.mark.parametrize("data", [encoded(PHOTO, "EPS"), b"<html>Not found</html>", bytes(999)])
def test_other_content_is_refused(data):
    with pytest.raises(MediaError, match="not an image"):
        open_image(data)


def test_limits_apply_before_decoding(monkeypatch):
    files = [sample("BMP", "RGB"), sample("PNG", "RGB"), sample("WEBP", "RGB"), heic(PHOTO)]
    monkeypatch.setattr(limits, "frame_pixels", 1000)
    for data in files:
        with pytest.raises(MediaError, match="frame_pixels"):
            open_image(data)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    with pytest.raises(MediaError, match="MAX_IMAGE_PIXELS"):
        open_image(files[0])


def test_a_source_can_be_read_again():
    source = open_image(sample("BMP", "RGB"))
    assert all(np.array_equal(rgb_of(picture_of(source)), PHOTO) for _ in range(2))


def test_real_files(media):
    paths = [*media.glob("image-formats/*/*"), *media.glob("photos/*")]
    assert paths
    for path in paths:
        is_heic = path.suffix == ".heic"
        image = pillow_heif.open_heif(path).to_pillow() if is_heic else Image.open(path)
        upright = ImageOps.exif_transpose(image)
        if image.mode.startswith("I;16"):
            expected = np.asarray(upright)[..., None] / 257
        else:
            expected = np.asarray(upright.convert("RGBA"))[..., :3]
        allowed = {".heic": 1, ".webp": 2}.get(path.suffix, 0.501)
        assert np.abs(ff.read_image(path) - expected.astype(np.float32)).max() <= allowed, path


@pytest.mark.parametrize(
    ("kind", "mode"),
    [*(("PNG", mode) for mode in ("L", "LA", "RGB", "RGBA")), ("WEBP", "RGB"), ("WEBP", "RGBA")],
)
@pytest.mark.parametrize("size", [(1, 1), (2, 3), (17, 33), (64, 50)])
def test_ordinary_files_take_the_faster_decoder(kind, mode, size):
    data = encoded(PHOTO.resize(size).convert(mode), kind, icc_profile=b"an odd profile.")
    assert isinstance(picture_of(open_image(data)).owner, av.VideoFrame)
    assert np.abs(ff.read_image(data) - pillow_rgb(data).astype(int)).max() <= 2 * (kind == "WEBP")


def test_a_thumbnail_owes_nothing_to_those_decoded_before_it():
    modes = ["RGB", "RGB", "L", "L", "RGBA", "LA", "RGB", "RGB"]
    files = [encoded(photo(32, 32, seed).convert(mode), "PNG") for seed, mode in enumerate(modes)]
    files += [encoded(photo(9, 40), "PNG"), encoded(photo(40, 9), "PNG")]
    pictures = [picture_of(open_image(data)) for data in files]
    for picture, data in zip(pictures, files, strict=True):
        assert np.array_equal(rgb_of(picture), pillow_rgb(data))
        with pytest.raises(MediaError):
            ff.read_image(data[: len(data) // 2])
        assert np.array_equal(ff.read_image(data), pillow_rgb(data))


def test_a_heic_with_no_image_is_an_error():
    with pytest.raises(MediaError, match="damaged"):
        open_image(heic(PHOTO).replace(b"hvc1", b"none"))


@pytest.mark.parametrize("quality", [1, 90])
def test_a_webp_is_decoded_only_down_to_the_crop(quality):
    data = encoded(PHOTO, "WEBP", quality=quality)
    whole = ff.read_image(data)
    for bottom in range(1, 71):
        assert np.array_equal(ff.read_image(data, T.Crop((bottom, 93), (0, 0))), whole[:bottom])
    assert picture_of(open_image(data), Need(0, 20, 0, 93)).planes[0].height < 32
