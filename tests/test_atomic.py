import errno
import subprocess
import sys

import pytest

from framefeed import atomic


def test_a_file_appears_only_when_whole(tmp_path):
    path = tmp_path / "new" / "folder" / ("n" * 255)
    with atomic.writing(path) as file:
        file.write(b"whole")
        assert not path.exists()
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == b"whole"


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_a_failure_keeps_the_old_file_and_leaves_nothing_else(tmp_path, error):
    path = tmp_path / "kept"
    path.write_bytes(b"old")
    with pytest.raises(type(error)), atomic.writing(path):
        raise error
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"old"


def test_a_full_disk_is_reported_under_the_final_name(tmp_path):
    with pytest.raises(OSError, match=r"clip\.mp4"), atomic.writing(tmp_path / "clip.mp4"):
        raise OSError(errno.ENOSPC, "No space left")
    with (
        pytest.raises(OSError, match=r"fields/0\.flo"),
        atomic.writing_folder(tmp_path / "fields") as folder,
        atomic.writing(folder / "0.flo"),
    ):
        raise OSError(errno.ENOSPC, "No space left")


def test_a_link_is_replaced_and_its_target_untouched(tmp_path):
    (tmp_path / "target").write_bytes(b"source")
    (tmp_path / "link").symlink_to(tmp_path / "target")
    with atomic.writing(tmp_path / "link") as file:
        file.write(b"new")
    assert (tmp_path / "target").read_bytes() == b"source"


def test_only_what_dead_processes_left_is_removed(tmp_path):
    dying = (
        "import os, sys; from framefeed import atomic\n"
        "with atomic.writing(sys.argv[1]): os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", dying, tmp_path / "deep" / "lost"], check=True)
    (abandoned,) = (tmp_path / "deep").iterdir()
    with atomic.writing(tmp_path / "live"):
        atomic.remove_abandoned(tmp_path)
    assert not abandoned.exists()
    assert (tmp_path / "live").exists()


def test_a_folder_appears_only_when_whole_and_leaves_whole(tmp_path):
    path = tmp_path / "fields"
    with atomic.writing_folder(path) as folder:
        (folder / "first").write_bytes(b"1")
        assert not path.exists()
    with pytest.raises(OSError, match="not empty"), atomic.writing_folder(path) as folder:
        (folder / "second").write_bytes(b"2")
    assert sorted(tmp_path.rglob("*")) == [path, path / "first"]
    atomic.remove_folder(path)
    assert not any(tmp_path.iterdir())


def test_an_abandoned_folder_is_removed(tmp_path):
    dying = (
        "import os, sys; from framefeed import atomic\n"
        "with atomic.writing_folder(sys.argv[1]) as folder: (folder / 'a').touch(); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", dying, tmp_path / "lost"], check=True)
    assert len(list(tmp_path.rglob("*"))) == 2
    atomic.remove_abandoned(tmp_path)
    assert not any(tmp_path.iterdir())
