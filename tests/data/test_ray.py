import os

import numpy as np
import pytest

import framefeed as ff
import framefeed.transforms as T
from framefeed.data.ray import map_on_ray
from framefeed.threads import thread_count
from tests.data.files import AUGMENT, write_images
from tests.ray_cluster import local_ray


@pytest.fixture(scope="module", autouse=True)
def cluster():
    with local_ray() as ray:
        yield ray


def rows_of(dataset):
    return sorted(dataset.take_all(), key=lambda row: row["index"])


def test_windows_are_the_loaders_and_each_file_goes_to_one_task(videos):
    class NoteTask(T.Compose):
        takes_sample = True

        def plan(self, sample, draws):
            import ray

            task = ray.get_runtime_context().get_task_id()
            return {**sample, "video": AUGMENT.plan(sample["video"], draws), "task": task}

    clips = ff.VideoDataset(videos, ff.Windows(8, stride=4), NoteTask([]), output="torch")
    rows = rows_of(ff.to_ray(clips, seed=3, epoch=2))
    loader = ff.Loader(clips, seed=3, collate="list")
    loader.set_epoch(2)
    assert len(rows) == 9 + 3 + 6
    for row, (sample,) in zip(rows, loader, strict=True):
        for key in ("video", "label", "frame_indices", "timestamps", "path"):
            np.testing.assert_array_equal(row[key], np.asarray(sample[key]))
    tasks = {(row["video_index"], row["task"]) for row in rows}
    assert len(tasks) == len({task for _, task in tasks}) == 3


def test_bad_files_are_raised_or_skipped(tmp_path):
    photos = ff.ImageDataset(write_images(tmp_path, 12, bad={5}), AUGMENT)
    rows = rows_of(ff.to_ray(photos, seed=0, on_error="skip"))
    assert [row["index"] for row in rows] == [n for n in range(12) if n != 5]
    with pytest.raises(Exception, match=r"00005\.jpg"):
        ff.to_ray(photos, seed=0).take_all()


def test_a_function_maps_over_files_and_survives_a_dead_worker(tmp_path):
    def visit(name):
        if name == "b" and not (tmp_path / name).exists():
            (tmp_path / name).touch()
            os._exit(1)
        return name, thread_count()

    assert sorted(map_on_ray(visit, "abc")) == [("a", 1), ("b", 1), ("c", 1)]
    with pytest.raises(ff.MediaError, match=r"absent\.jpg"):
        list(map_on_ray(ff.read_image, [tmp_path / "absent.jpg"]))
