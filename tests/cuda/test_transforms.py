"""CUDA tensors given to transforms come out as host tensors do."""

import numpy as np
import pytest
import torch

import framefeed as ff
import framefeed.transforms as T
from tests.cuda.compare import assert_same, clip, photo, tensor

NORMALIZE = T.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
TRAIN = T.Compose([T.RandomResizedCrop(16), T.RandomHorizontalFlip(), NORMALIZE])
SIZES = [(24, 40), (17, 9), (30, 33), (16, 16)]

EXACT = {
    "nearest": T.Resize((13, 29), "nearest"),
    "bicubic": T.Resize((13, 29), "bicubic"),
    "turn and pad": T.Compose([T.Rotate90(), T.Pad((1, 2, 0, 3), fill=0)]),
    "views": T.ThreeCrop(12),
    "grey": T.Grayscale(),
    "four channels": T.PadChannels(4),
    "hue": T.ColorJitter(hue=(0.2, 0.3)),
    "saturation": T.ColorJitter(brightness=(1.3, 1.4), saturation=(0.3, 0.4)),
    "twist": T.ColorTwist(0.3, 0.3, 0.3, 20),
    "posterize": T.RandomPosterize(3, 1),
    "solarize": T.RandomSolarize(0.5, 1),
    "contrast": T.ColorJitter(contrast=(1.4, 1.5)),
    "autocontrast": T.RandomAutocontrast(1),
    "equalize": T.RandomEqualize(1),
    "standardize": T.Standardize("hw"),
    "blur": T.GaussianBlur((5, 3), 1.5),
    "sharpness": T.RandomAdjustSharpness(2.0, 1),
    "reflect": T.Pad(2, padding_mode="reflect"),
    "erase": T.RandomErasing(1),
    "erase with noise": T.RandomErasing(1, value="random"),
    "rotate": T.RandomRotation((20, 40), expand=True),
    "warp": T.RandomAffine(30, (0.2, 0.2), (0.7, 1.2), 10, "bilinear", fill=1),
    "warp with edges": T.RandomAffine(30, interpolation="bilinear", fill=None),
}


def check(transform, pixels, seed=0, **options):
    given = pixels.cuda()
    on_gpu = transform(given, seed=seed, **options)
    assert_same(on_gpu, transform(pixels, seed=seed, **options))
    assert torch.equal(given.cpu(), pixels)


@pytest.mark.parametrize("floats", [False, True], ids=["uint8", "float32"])
@pytest.mark.parametrize("name", EXACT)
def test_each_kind_of_step(name, floats):
    pixels = tensor(15, 35)
    check(EXACT[name], pixels / 255 if floats else pixels)


def test_the_training_chain_is_one_launch_on_the_callers_stream(launches):
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        check(TRAIN, clip(2))
    assert [launch.stream for launch in launches()] == [stream]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_halves_go_in_and_come_out(dtype):
    check(T.Compose([NORMALIZE, T.ToDtype(dtype)]), tensor(8, 8))
    check(T.RandomHorizontalFlip(1), (tensor(8, 8) / 255).to(dtype))


def test_doubles_become_float32():
    check(NORMALIZE, tensor(8, 8).double() / 255)


@pytest.mark.parametrize(
    ("view", "layout"),
    [
        (lambda pixels: pixels.permute(1, 2, 3, 0).contiguous(), "thwc"),
        (lambda pixels: pixels.transpose(0, 1), "tchw"),
        (lambda pixels: pixels[:, :, ::2, 1::3], None),
        (lambda pixels: pixels[:1, :1].expand(3, 2, -1, -1), None),
        (lambda pixels: pixels[0, 0], None),
    ],
)
def test_any_strides_and_layout(view, layout):
    transform, pixels = T.Compose([T.CenterCrop(6), T.GaussianBlur(3, 1.0)]), clip(2, 12, 20)
    on_gpu = transform(view(pixels.cuda()), layout=layout)
    assert_same(on_gpu, transform(view(pixels), layout=layout))


def test_steps_across_frames():
    check(T.RandomResizedCrop(8, shift=True), clip(3, 12, 16))
    check(T.Compose([T.UniformTemporalSubsample(2), T.Standardize()]), clip(3, 8, 8))
    check(T.SlowFast((2, 1)), clip(2, 8, 8))


def test_statistics_of_planes_that_span_several_programs():
    pixels = tensor(70, 90, 1)
    for transform in (T.RandomEqualize(1), T.Standardize()):
        check(T.Compose([transform, T.Crop(8, (1, 1))]), pixels)
    flat = T.Standardize()(torch.full((1, 70, 90), 0.3, device="cuda"))
    assert not flat.cpu().any()


def test_a_blur_wider_than_the_picture_reflects_again():
    check(T.GaussianBlur(9, 3.0), tensor(3, 2))


def test_augmix_blends_on_the_gpu():
    check(T.AugMix(mixture_width=1, chain_depth=1), tensor(12, 12))


def test_mixes_stay_on_the_gpu():
    pixels, labels = clip(3, 8, 8) / 255, torch.tensor([0, 2, 1])
    for mix in (T.MixUp(num_classes=3), T.CutMix(num_classes=3)):
        assert_same(mix(pixels.cuda(), labels.cuda(), seed=1), mix(pixels, labels, seed=1))


def test_a_callable_sees_finished_pixels_and_may_move_them():
    def chain(move):
        return T.Compose([T.CenterCrop(8), lambda pixels: move(255 - pixels), T.Rotate90()])

    expected = chain(lambda pixels: pixels)(tensor())
    assert_same(chain(lambda pixels: pixels)(tensor().cuda()), expected)
    assert_same(chain(lambda pixels: pixels.cuda())(tensor()), expected)
    assert torch.equal(chain(lambda pixels: pixels.cpu())(tensor().cuda()), expected)


def test_each_tensor_of_a_call_stays_on_its_device():
    on_gpu, on_cpu = T.RandomCrop(8)(tensor().cuda(), tensor(), seed=3)
    assert not on_cpu.is_cuda
    assert_same(on_gpu, on_cpu)


def test_what_a_gpu_cannot_take_is_named():
    with pytest.raises(ValueError, match="detach"):
        NORMALIZE(torch.zeros((3, 4, 4), device="cuda").requires_grad_())
    with pytest.raises(ValueError, match="at most 64 channels, not 65"):
        T.Rotate90()(torch.zeros((65, 8, 8), device="cuda"), layout="chw")


def test_a_ragged_batch_is_one_launch(launches):
    images = [tensor(*size, seed=seed) for seed, size in enumerate(SIZES)]
    expected = ff.apply(TRAIN, images, seed=5)
    assert_same(ff.apply(TRAIN, [image.cuda() for image in images], seed=5), expected)
    assert len(launches()) == 1
    assert_same(ff.apply(TRAIN, images, seed=5, device="cuda", threads=2), expected)
    assert len(launches()) == 1


def test_operations_share_their_launches_too(launches):
    steps = [T.RandomRotation(30), T.ColorJitter(contrast=0.4), T.RandomErasing(1)]
    transform = T.Compose([T.RandomCrop(8), *steps])
    images = [tensor(*size, seed=seed) for seed, size in enumerate(SIZES)]
    ff.apply(transform, images[:1], seed=0, device="cuda")
    alone = len(launches())
    assert_same(
        ff.apply(transform, images, seed=0, device="cuda"), ff.apply(transform, images, seed=0)
    )
    assert len(launches()) == alone


def test_apply_takes_arrays_and_gives_lists_in_a_layout():
    arrays = [photo(9, 12), photo(7, 5)[::-1, ::-1, ::-1], np.asfortranarray(photo(6, 6))]
    options = {"seed": 0, "collate": "list", "layout": "hwc"}
    for transform in (T.Resize(6), T.RandomEqualize(1)):
        expected = ff.apply(transform, arrays, **options)
        assert_same(ff.apply(transform, arrays, device="cuda", **options), expected)


def test_apply_can_bring_tensors_back_to_the_cpu():
    result = ff.apply(TRAIN, [tensor().cuda()], seed=0, device="cpu")
    assert torch.equal(result, ff.apply(TRAIN, [tensor()], seed=0))


def test_apply_stacks_what_a_callable_returns():
    transform = T.Compose([T.CenterCrop(4), lambda pixels: pixels // 2])
    images = [tensor(seed=seed) for seed in range(3)]
    with torch.cuda.stream(torch.cuda.Stream()):
        result = ff.apply(transform, images, device="cuda", threads=2)
        assert_same(result, ff.apply(transform, images))
