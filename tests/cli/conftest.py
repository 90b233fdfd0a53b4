import shutil
from typing import NamedTuple

import pytest
from PIL import Image

from framefeed.cli import main
from tests.videos import numbered_frame, write_video


class Run(NamedTuple):
    status: int
    out: list[str]
    err: list[str]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command in an empty folder. It must end with `status`."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit:
            main([str(argument) for argument in arguments])
        result = Run(exit.value.code, *(text.splitlines() for text in capsys.readouterr()))
        assert result.status == status, result.err
        return result

    return run


@pytest.fixture
def refusal(run):
    """Runs a command that must fail with one line, and returns that line."""

    def refusal(*arguments):
        _, out, (line,) = run(*arguments, status=1)
        assert not out
        assert line.startswith("Error: ")
        return line

    return refusal


@pytest.fixture(scope="session")
def _videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    write_video(folder / "run/a.mp4", 30)
    write_video(folder / "walk/b.mkv", 20, fps=10)
    return folder


@pytest.fixture
def videos(_videos, tmp_path):
    """run/a.mp4 has 30 numbered frames at 30 fps, and walk/b.mkv 20 at 10 fps. Both are 64x96."""
    return shutil.copytree(_videos, tmp_path / "videos")


@pytest.fixture
def photos(tmp_path):
    for number, name in enumerate(["cat/0.jpg", "cat/1.png", "dog/2.jpg"]):
        path = tmp_path / "photos" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(numbered_frame(number)).save(path)
    return tmp_path / "photos"
