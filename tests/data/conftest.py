import pytest

from tests.data.files import write_images
from tests.video.conftest import fed  # noqa: F401
from tests.videos import write_video


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """23 images in two classes."""
    return write_images(tmp_path_factory.mktemp("photos"), 23)


@pytest.fixture(scope="session")
def spoiled_photos(tmp_path_factory):
    """The same, but that 4, 5, 6, 7 and 20 are no images."""
    return write_images(tmp_path_factory.mktemp("spoiled"), 23, bad={4, 5, 6, 7, 20})


@pytest.fixture(scope="session")
def videos(tmp_path_factory):
    """Three classes, with one video each of 40, 16 and 28 frames."""
    root = tmp_path_factory.mktemp("videos")
    for number, frames in enumerate((40, 16, 28)):
        write_video(root / f"class{number}/clip.mp4", frames)
    return root
