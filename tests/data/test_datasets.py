import pickle
import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader

import framefeed as ff
import framefeed.transforms as T
from tests.data.files import AUGMENT, numbered_jpeg, plain, write_images, write_tar
from tests.images.pictures import photo
from tests.videos import numbers_of, write_video


def test_an_image_sample(photos):
    dataset = ff.ImageDataset(photos)
    sample = dataset[-1]
    path = photos / "class1/00022.jpg"
    np.testing.assert_array_equal(sample.pop("image"), np.asarray(Image.open(path)))
    assert sample == {"label": 1, "index": 22, "path": str(path)}
    assert dataset.classes == ["class0", "class1"]
    assert [numbers_of(sample["image"]) for sample in dataset] == list(range(23))
    with pytest.raises(IndexError, match="sample 23 is out of range"):
        dataset[23]


def test_outputs_and_layouts(photos):
    import jax

    def first_batch(**options):
        return next(iter(ff.Loader(ff.ImageDataset(photos, **options), 4)))

    pixels = first_batch()["image"]
    tensors = first_batch(output="torch")
    assert torch.equal(tensors["image"], torch.from_numpy(pixels).permute(0, 3, 1, 2))
    assert tensors["label"].dtype == torch.int64
    arrays = first_batch(output="jax", layout="chw")
    assert isinstance(arrays["image"], jax.Array)
    np.testing.assert_array_equal(arrays["image"], tensors["image"])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda root: ff.ImageDataset(root, output="tf"), "output must be"),
        (lambda root: ff.ImageDataset(root, layout="nchw"), "layout="),
        (lambda root: ff.ImageDataset(root, [T.Resize(8)]), "must be callable"),
        (lambda root: ff.ImageDataset(root, classes="ab"), "classes must be"),
        (lambda root: ff.ImageDataset(root, cache_bytes="1GB"), "cache_bytes must be"),
        (lambda root: ff.VideoDataset(root, AUGMENT), "clips must be a sampler"),
        (lambda root: ff.VideoDataset(root, 16), "clips must be a sampler"),
    ],
)
def test_bad_arguments_fail_at_construction(photos, make, message):
    with pytest.raises(ValueError, match=message):
        make(photos)


def test_every_window_of_every_video(videos):
    dataset = ff.VideoDataset(videos, ff.Windows(8, stride=4))
    expected = [
        (video, clip, list(range(4 * clip, 4 * clip + 8)))
        for video, count in enumerate((9, 3, 6))
        for clip in range(count)
    ]
    assert len(dataset) == len(expected)
    for samples in (list(dataset), [dataset[index] for index in range(len(dataset))]):
        found = [(s["video_index"], s["clip_index"], numbers_of(s["video"])) for s in samples]
        assert found == expected
    for index, sample in enumerate(dataset):
        assert (sample["index"], sample["label"]) == (index, sample["video_index"])
        assert sample["frame_indices"].tolist() == expected[index][2]
        np.testing.assert_allclose(sample["timestamps"], sample["frame_indices"] / 30, atol=1e-6)


def test_start_and_end_limit_the_clips(videos, tmp_path):
    (tmp_path / "rows.csv").write_text(
        "video,start,end,caption\nclass0/clip.mp4,0.5,1,middle\nclass0/clip.mp4,1.1,,end\n"
    )
    dataset = ff.VideoDataset(tmp_path / "rows.csv", ff.Windows(5), root=videos)
    assert [(sample["caption"], numbers_of(sample["video"])[0]) for sample in dataset] == [
        ("middle", 15),
        ("middle", 20),
        ("middle", 25),
        ("end", 33),
    ]


def test_a_fixed_number_of_clips_opens_no_file_early():
    assert len(ff.VideoDataset(["absent.mp4"] * 5, ff.RandomClip(8, count=3))) == 15


def test_a_custom_sampler_draws_anew_but_may_not_change_its_count(videos):
    def pair(timestamps, rng):
        return list(rng.integers(len(timestamps), size=(2, 3)))

    loader = ff.Loader(ff.VideoDataset(videos, pair), 6, seed=0)
    (first,), (second,) = loader, loader
    assert numbers_of(first["video"]) == first["frame_indices"].tolist()
    assert first["frame_indices"].tolist() != second["frame_indices"].tolist()
    fickle = ff.VideoDataset(videos, lambda _, rng: [[0]] * rng.integers(1, 1000))
    with pytest.raises(ff.MediaError, match="number of clips may change"):
        next(iter(ff.Loader(fickle, seed=0)))


def test_a_bad_or_short_video_counts_as_one_sample_that_fails(videos, tmp_path):
    (tmp_path / "bad.mp4").write_bytes(b"no video")
    dataset = ff.VideoDataset(
        [tmp_path / "bad.mp4", videos / "class1/clip.mp4", videos / "class0/clip.mp4"],
        ff.Windows(20),
    )
    assert len(dataset) == 1 + 1 + 2
    with pytest.raises(ff.MediaError, match=r"bad\.mp4"):
        dataset[0]
    with pytest.raises(ff.MediaError, match='short="repeat"'):
        dataset[1]


def test_shards_give_what_the_loose_files_give(tmp_path):
    video = write_video(tmp_path / "a.mp4", 20)
    members = {"a.jpg": numbered_jpeg(7), "a.mp4": video.read_bytes(), "a.cls": b"3"}
    shard = write_tar(tmp_path / "shard.tar", {**members, "a.txt": b"a caption"})
    assert numbers_of(ff.ImageDataset(shard)[0]["image"]) == 7
    sample = ff.VideoDataset(shard, ff.Windows(10))[1]
    assert numbers_of(sample["video"]) == list(range(10, 20))
    assert (sample["label"], sample["txt"]) == (3, "a caption")


def test_ragged_columns_become_lists(photos):
    path = photos / "class0/00000.jpg"
    rows = [{"image": path, "boxes": np.ones((n, 4)), "tags": ["a"] * n} for n in (1, 2)]
    (batch,) = ff.Loader(ff.ImageDataset(rows), 2)
    assert [boxes.shape for boxes in batch["boxes"]] == [(1, 4), (2, 4)]
    assert batch["tags"] == [["a"], ["a", "a"]]


class TestCache:
    def test_kept_images_need_no_file_and_stay_within_the_budget(self, tmp_path):
        root = write_images(tmp_path / "photos", 10)
        expected = plain(ff.Loader(ff.ImageDataset(root, AUGMENT), seed=0))
        dataset = ff.ImageDataset(root, AUGMENT, cache_bytes=4 * (32 * 48 * 3 + 1024))
        assert plain(ff.Loader(dataset, seed=0, threads=1)) == expected
        shutil.rmtree(root)
        assert plain(ff.Loader(dataset, seed=0, on_error="skip")) == expected[:4]
        with pytest.raises(ff.MediaError):
            pickle.loads(pickle.dumps(dataset))[0]

    def test_pixels_do_not_depend_on_what_is_kept(self, tmp_path):
        photo(600, 800).save(tmp_path / "large.jpg")
        none, whole = (ff.ImageDataset(tmp_path, T.Resize(32), cache_bytes=n) for n in (1, 1e9))
        for _ in range(2):
            np.testing.assert_array_equal(none[0]["image"], whole[0]["image"])

    def test_changing_a_sample_leaves_the_cache_alone(self, photos):
        dataset = ff.ImageDataset(photos, cache_bytes=1e6)
        for _ in range(3):
            image = dataset[5]["image"]
            assert numbers_of(image) == 5
            image[:] = 0


@pytest.mark.filterwarnings("ignore:.*fork.*")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_in_torchs_dataloader(photos, videos, method):
    images = ff.ImageDataset([photos / "class0/00003.jpg"] * 4, AUGMENT, output="torch")
    clips = ff.VideoDataset(videos, ff.Windows(8), output="torch")
    assert clips[0]["video"].shape == (3, 8, 64, 96)  # in use before the workers start
    torch.manual_seed(0)
    both = torch.utils.data.ConcatDataset([images, clips])
    loader = DataLoader(
        both, num_workers=2, multiprocessing_context=method, persistent_workers=True
    )
    first, second = list(loader), list(loader)
    assert len(first) == len(both)
    crops = {batch["image"].numpy().tobytes() for batch in first[:4] + second[:4]}
    assert len(crops) == 8
    for batch in first[4:]:
        assert numbers_of(batch["video"].permute(0, 2, 3, 4, 1)) == batch["frame_indices"].tolist()


def test_a_photo_that_a_batch_holds_twice_gets_two_draws(photos):
    dataset = ff.ImageDataset(photos, AUGMENT, output="torch")
    torch.manual_seed(0)
    (batch,) = DataLoader(dataset, batch_sampler=[[*range(20), 3, 3]])
    assert batch["index"].tolist() == [*range(20), 3, 3]
    assert len({image.numpy().tobytes() for image in batch["image"]}) == 22


def test_torchs_dataloader_fetches_whole_batches(videos):
    dataset = ff.VideoDataset(videos, ff.Windows(8, stride=4), output="torch")
    for theirs, ours in zip(DataLoader(dataset, 5), ff.Loader(dataset, 5), strict=True):
        assert plain([theirs]) == plain([ours])
