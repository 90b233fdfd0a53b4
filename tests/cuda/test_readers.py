"""`device="cuda"` on files: the same pixels and draws as on the CPU, on the right streams."""

import pickle

import pytest
import torch
from PIL import Image

import framefeed as ff
import framefeed.transforms as T
from tests.cuda.compare import assert_same, photo
from tests.videos import write_video

TRAIN = T.Compose([T.RandomResizedCrop(16), T.RandomHorizontalFlip(), T.Normalize(0.45, 0.225)])


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for number in range(6):
        path = folder / f"class{number % 2}" / f"{number}.jpg"
        path.parent.mkdir(exist_ok=True)
        Image.fromarray(photo(20 + number, 30 - number, seed=number)).save(path)
    return folder


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    return write_video(
        tmp_path_factory.mktemp("videos") / "walk.mp4", 8, height=16, width=32, gop=4
    )


def test_read_image(photos):
    path = photos / "class0" / "0.jpg"
    expected = ff.read_image(path, TRAIN, seed=1, output="torch")
    assert_same(ff.read_image(path, TRAIN, seed=1, device="cuda"), expected)
    assert_same(
        ff.read_image(path, device=torch.device("cuda:0"), layout="hwc"), ff.read_image(path)
    )


def test_video_and_its_clips(walk):
    with ff.Video(walk, device="cuda") as video, ff.Video(walk, output="torch") as on_cpu:
        assert_same(video[[5, 1, 1]], on_cpu[[5, 1, 1]])
        assert_same(pickle.loads(pickle.dumps(video))[7], on_cpu[7])
        windows = ff.Windows(2, stride=4)
        clips, expected = (each.clips(windows, TRAIN, seed=0) for each in (video, on_cpu))
        assert_same([clip["video"] for clip in clips], [clip["video"] for clip in expected])
        assert_same(list(ff.Loader(clips, 2)), list(ff.Loader(expected, 2)))


@pytest.mark.parametrize("collate", ["stack", "list"])
def test_a_loader_gives_the_cpus_batches_on_any_stream(photos, collate, launches):
    dataset = ff.ImageDataset(photos, TRAIN, output="torch")
    options = {"batch_size": 3, "shuffle": True, "seed": 4, "collate": collate}
    loader = ff.Loader(dataset, device="cuda", threads=2, **options)
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        for batch, expected in zip(loader, ff.Loader(dataset, **options), strict=True):
            assert_same(batch, expected)
    made = launches()
    assert 1 <= len(made) <= len(loader)
    assert not {launch.stream for launch in made} & {stream, torch.cuda.default_stream()}


def test_callables_and_batch_transforms_get_cuda_tensors(photos):
    transform = T.Compose([T.CenterCrop(8), lambda pixels: pixels / 255, T.RandomHorizontalFlip()])
    dataset = ff.ImageDataset(photos, transform, output="torch")
    options = {"batch_size": 6, "seed": 0, "batch_transform": T.MixUp(num_classes=2)}
    batches = ff.Loader(dataset, device="cuda", **options)
    assert_same(list(batches), list(ff.Loader(dataset, **options)))


def test_the_arrays_of_any_dataset_go_to_the_gpu():
    items = [(photo(4, 4, seed=n)[::-1], torch.tensor([n, 1.5]), n, f"item {n}") for n in range(3)]
    assert_same(list(ff.Loader(items, 2, device="cuda")), list(ff.Loader(items, 2)))


def test_a_dataset_may_hold_cuda_tensors():
    items = [torch.full((3, 2, 2), float(number)) for number in range(4)]
    batches = ff.Loader([item.cuda() for item in items], 2, device="cuda")
    assert_same(list(batches), list(ff.Loader(items, 2)))


def test_stand_ins_take_the_place_of_broken_files(photos, tmp_path):
    paths = sorted(photos.rglob("*.jpg"))[:3]
    (tmp_path / "cut.jpg").write_bytes(paths[0].read_bytes()[:-200])
    dataset = ff.ImageDataset([*paths, tmp_path / "cut.jpg"], TRAIN, output="torch")
    options = {"batch_size": 4, "seed": 0, "drop_last": True, "on_error": "skip"}
    loader = ff.Loader(dataset, device="cuda", **options)
    assert_same(list(loader), list(ff.Loader(dataset, **options)))
    assert [failure.sample for failure in loader.failures] == [3]


def test_results_on_a_gpu_are_tensors(photos, walk):
    for call in (
        lambda: ff.Loader(ff.ImageDataset(photos), device="cuda"),
        lambda: ff.Video(walk, device="cuda", output="jax"),
        lambda: ff.apply(None, [photo()], device="cuda", output="numpy"),
    ):
        with pytest.raises(ValueError, match='pass output="torch"'):
            call()


def test_a_gpu_that_is_not_there():
    count = torch.cuda.device_count()
    with pytest.raises(ValueError, match=f'no device "cuda:{count}"'):
        ff.apply(None, [photo()], device=count)


def test_batches_keep_their_pixels_while_the_loop_is_busy(is_simulated, tmp_path):
    """On a real card, this is large enough to show a race with the loader's stream."""
    count, side, work = (4, 8, 4) if is_simulated else (512, 224, 4096)
    for number in range(count):
        Image.fromarray(photo(2 * side, 2 * side + number % 7, seed=number)).save(
            tmp_path / f"{number}.jpg"
        )
    dataset = ff.ImageDataset(sorted(tmp_path.iterdir()), T.RandomResizedCrop(side), output="torch")
    weights, copies = torch.zeros((work, work), device="cuda"), []
    for batch in ff.Loader(dataset, max(count // 32, 2), seed=0, device="cuda"):
        weights = weights @ weights @ weights
        copies.append(batch["image"].clone())
    assert_same(copies, [b["image"] for b in ff.Loader(dataset, max(count // 32, 2), seed=0)])
