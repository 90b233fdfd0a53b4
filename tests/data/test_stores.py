"""Every kind of source gives the same batches from object storage as from disk."""

import os
import shutil
import threading

import fsspec
import pytest

import framefeed as ff
from framefeed.decode.stores import filesystem, keeping_filesystems
from tests.data.files import AUGMENT, numbered_jpeg, plain, write_tar
from tests.data.slow_store import LATENCY, SlowStore


@pytest.fixture(scope="module")
def local(tmp_path_factory, photos, videos):
    root = tmp_path_factory.mktemp("store")
    shutil.copytree(photos, root / "photos", ignore=shutil.ignore_patterns("*[1-8].jpg"))
    shutil.copytree(videos, root / "videos")
    shutil.copy(photos / "class0/00001.jpg", root / "photos/class1/a b+c.jpg")
    (root / "photos/class0/.hidden.jpg").touch()
    (root / "photos/notes.txt").touch()
    (root / "list.txt").write_text("photos/class1/a b+c.jpg 4\n./photos/class0/00009.jpg 2\n")
    (root / "videos/rows.csv").write_text("path,start,caption\nclass0/clip.mp4,0.5,late\n")
    (root / "shards").mkdir()
    for number in range(2):
        video = (videos / f"class{number}/clip.mp4").read_bytes()
        members = {"a.jpg": numbered_jpeg(number), "a.mp4": video, "a.cls": b"1", "a.txt": b"text"}
        write_tar(root / f"shards/{number}.tar", members)
    return root


@pytest.fixture(scope="module")
def bucket(local):
    """The URL of a copy of `local` on an S3 server on loopback."""
    from moto.server import ThreadedMotoServer
    from s3fs import S3FileSystem

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        server.start()
        settings = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": "testing",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }
        for name, value in settings.items():
            patch.setenv(name, value)
        S3FileSystem.clear_instance_cache()
        try:
            s3 = fsspec.filesystem("s3")
            s3.mkdir("media")
            s3.put(f"{local}/", "media", recursive=True)
            yield "s3://media"
        finally:
            S3FileSystem.clear_instance_cache()
            server.stop()


@pytest.mark.parametrize(
    ("kind", "source"),
    [
        ("image", "photos"),
        ("image", "list.txt"),
        ("image", "shards/"),
        ("video", "videos/"),
        ("video", "videos/rows.csv"),
        ("video", "shards/*.tar"),
        ("video", "shards/{0..1}.tar"),
    ],
)
def test_s3_gives_what_the_disk_gives(local, bucket, kind, source):
    def batches(root):
        if kind == "image":
            dataset = ff.ImageDataset(f"{root}/{source}", AUGMENT)
        else:
            dataset = ff.VideoDataset(f"{root}/{source}", ff.Windows(8), AUGMENT)
        found = plain(ff.Loader(dataset, 3, seed=0))
        for batch in found:
            batch["path"] = [path.removeprefix(str(root)) for path in batch["path"]]
        return dataset.classes, found

    assert batches(bucket) == batches(local)


def test_a_missing_object_is_named(bucket):
    with pytest.raises(FileNotFoundError, match="s3://media/absent"):
        ff.ImageDataset(f"{bucket}/absent")
    with pytest.raises(ff.MediaError, match=r"s3://media/absent\.jpg"):
        ff.ImageDataset(["absent.jpg"], root=bucket)[0]


def test_a_slow_store_gets_many_requests_at_once(photos):
    paths = [str(path) for path in sorted(photos.glob("*/*"))] * 4
    slow = ff.ImageDataset([f"slow://{path}" for path in paths], AUGMENT)
    found, expected = (
        [batch["image"].tobytes() for batch in ff.Loader(data, 4, seed=0, threads=1)]
        for data in (slow, ff.ImageDataset(paths, AUGMENT))
    )
    assert found == expected
    assert SlowStore.most_at_once > 4


def test_a_short_remote_video_takes_two_requests_and_a_long_one_is_read_by_ranges(
    videos, monkeypatch
):
    path = videos / "class0/clip.mp4"
    slow, local = (ff.VideoDataset([f"{at}{path}"], ff.UniformFrames(4)) for at in ("slow://", ""))
    monkeypatch.setattr(SlowStore, "requests", 0)
    assert slow[0]["video"].tobytes() == local[0]["video"].tobytes()
    assert SlowStore.requests == 2
    monkeypatch.setattr("framefeed.data.datasets._MOST_BYTES_FETCHED_WHOLE", 100)
    assert slow[0]["video"].tobytes() == local[0]["video"].tobytes()
    assert SlowStore.requests > 3


def test_kept_filesystems_are_those_that_fsspec_would_give(bucket):
    urls = [f"{bucket}/a b.jpg", f"{bucket}/c", f"{bucket}/c?versionId=1", "slow:///a", "slow:///b"]
    urls += [
        "http://127.0.0.1/a",
        "http://127.0.0.1/b",
        "memory://a/b",
        "memory://a/c",
        "file:///a",
    ]
    with keeping_filesystems():
        assert list(map(filesystem, urls)) == list(map(fsspec.core.url_to_fs, urls))


def remote_photos(photos, repeats, **options):
    paths = [f"slow://{path}" for path in sorted(photos.glob("*/*"))] * repeats
    return ff.ImageDataset(paths, AUGMENT, **options)


def test_each_remote_photo_takes_one_request_and_a_cached_one_none(photos, monkeypatch):
    monkeypatch.setattr(SlowStore, "requests", 0)
    dataset = remote_photos(photos, 2, cache_bytes=1e9)
    loader = ff.Loader(dataset, 4, shuffle=True, seed=0, threads=2)
    for _ in range(2):
        list(loader)
        assert SlowStore.requests == len(dataset)
    assert loader.stats().samples == len(dataset)


@pytest.mark.parametrize(("budget", "most"), [(1 << 28, 160), (1, 64)])
def test_leaving_early_has_fetched_little_and_leaves_no_thread(photos, monkeypatch, budget, most):
    monkeypatch.setattr("framefeed.data.fetching._AHEAD_BYTES", budget)
    monkeypatch.setattr(SlowStore, "requests", 0)
    before = set(threading.enumerate())
    for step, _ in enumerate(ff.Loader(remote_photos(photos, 100), 2, threads=2)):
        if step == 3:
            break
    assert set(threading.enumerate()) <= before
    assert SlowStore.requests <= most


@pytest.mark.parametrize("threads", [1, 3])
def test_a_remote_epoch_skips_and_resumes_like_a_local_one(videos, threads):
    paths = [*sorted(videos.glob("*/*")), videos / "absent.mp4"] * 2

    def rest_of_epoch(at):
        dataset = ff.VideoDataset([f"{at}{path}" for path in paths], ff.RandomClip(4, count=3))
        options = {"shuffle": True, "seed": 0, "threads": threads, "on_error": "skip"}
        first, second = (ff.Loader(dataset, 2, collate="list", **options) for _ in range(2))
        next(iter(first))
        second.load_state_dict(first.state_dict())
        clips = [(clip["index"], clip["video"].tobytes()) for batch in second for clip in batch]
        return clips, len(second.failures)

    found = rest_of_epoch("slow://")
    assert found == rest_of_epoch("")
    assert all(found)


def test_long_remote_videos_get_more_threads_even_once_indexed(videos, monkeypatch):
    monkeypatch.setattr("framefeed.data.datasets._MOST_BYTES_FETCHED_WHOLE", 100)
    dataset = ff.VideoDataset([f"slow://{videos}/class0/clip.mp4"] * 16, ff.UniformFrames(2))
    dataset[0]
    loader = ff.Loader(dataset, 2, threads=1)
    list(loader)
    assert loader.stats().threads > 1


@pytest.mark.parametrize("first_stalled", [4, 20])  # one that a thread waits for, or one far ahead
def test_leaving_does_not_wait_for_a_stalled_request(photos, monkeypatch, first_stalled):
    monkeypatch.setattr("framefeed.data.fetching._CLOSING_SECONDS", 0)
    paths, fetch = sorted(photos.glob("*/*"))[:2], SlowStore.cat_file
    has_stalled, may_end, has_ended = (threading.Event() for _ in range(3))

    def stall(store, path):
        if path == str(paths[1]):
            has_stalled.set()
            may_end.wait(10)
            has_ended.set()
        return fetch(store, path)

    monkeypatch.setattr(SlowStore, "cat_file", stall)
    dataset = ff.ImageDataset([f"slow://{paths[row >= first_stalled]}" for row in range(24)])
    before = set(threading.enumerate())
    for _ in ff.Loader(dataset, 4, threads=2):
        has_stalled.wait(10)
        break
    assert not has_ended.is_set()
    may_end.set()
    for thread in set(threading.enumerate()) - before:
        thread.join(10)
    assert set(threading.enumerate()) <= before


def test_waiting_for_a_remote_file_counts_as_reading(photos):
    loader = ff.Loader(ff.ImageDataset([f"slow://{next(photos.glob('*/*'))}"]), 1, threads=1)
    list(loader)
    assert loader.stats().reading > LATENCY / 2


def test_one_giant_file_does_not_end_fetching_ahead(photos, tmp_path, monkeypatch):
    small = next(photos.glob("*/*"))
    (giant := tmp_path / "giant.jpg").write_bytes(small.read_bytes() + bytes(1 << 20))
    monkeypatch.setattr("framefeed.data.fetching._AHEAD_BYTES", 1 << 20)
    dataset = ff.ImageDataset([f"slow://{path}" for path in [giant] + [small] * 250])
    for step, _ in enumerate(ff.Loader(dataset, 1, threads=1)):
        if step == 60:
            monkeypatch.setattr(SlowStore, "most_at_once", 0)
    assert SlowStore.most_at_once > 4
