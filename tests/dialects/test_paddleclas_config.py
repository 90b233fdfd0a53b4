import numpy as np
import pytest
import yaml
from PIL import Image

import framefeed as ff
from framefeed.dialects.paddleclas import from_config
from tests.reference import assert_close, natural_picture, resize

IMAGE = natural_picture(40, 60)

# Laid out as PaddleClas lays out its files, anchors and fractions included.
CONFIG = """\
# 配置
Global:
  image_channel: &channels 4
  image_shape: [*channels, 16, 16]
DataLoader:
  Train:
    dataset:
      name: ImageNetDataset
      transform_ops:
        - DecodeImage:
            to_rgb: True
            channel_first: False
        - RandCropImage:
            size: 16
            interpolation: bicubic
            backend: pil
        - RandFlipImage:
            flip_code: 1
        - NormalizeImage:
            scale: 1.0/255.0
            order: ''
            output_fp16: True
            channel_num: *channels
    sampler:
      batch_size: 64
  Eval:
    Query:
      dataset:
        transform_ops:
          - ResizeImage:
              size: [16, 16]
              return_numpy: False
          - ToTensor:
          - Normalize:
              mean: [0.5, 0.4, 0.3]
              std: [0.2, 0.2, 0.1]
Infer:
  transforms:
    - DecodeImage:
        to_rgb: False
    - ResizeImage:
        resize_short: 20
    - CropImage:
        size: 16
    - NormalizeImage:
        scale: 1.0/255.0
        mean: [0.5, 0.4, 0.3]
        std: [0.2, 0.2, 0.1]
    - ToCHWImage:
"""
MERGES = "m0: &m0 {a: 1}\n" + "".join(
    f"m{at + 1}: &m{at + 1} {{<<: [*m{at}, *m{at}]}}\n" for at in range(60)
)


def normalized(pixels):
    return ((pixels / 255 - [0.5, 0.4, 0.3]) / [0.2, 0.2, 0.1]).transpose(2, 0, 1)


@pytest.fixture
def config(tmp_path):
    path = tmp_path / "model.yaml"
    path.write_text(CONFIG, "utf-8")
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_section_gives_its_pixels_however_the_file_was_saved(config, encoding, newline):
    config.write_text(CONFIG, encoding, newline=newline)
    expected = normalized(resize(IMAGE[..., ::-1], 20, 30)[2:18, 7:23])
    assert_close(from_config(config, "Infer")(IMAGE), expected, 1e-4, 1e-3)


def test_a_loaded_configuration_and_a_nested_section():
    result = from_config(yaml.safe_load(CONFIG), "eval.query")(IMAGE)
    assert_close(result, normalized(resize(IMAGE, 16, 16)), 1e-4, 1e-3)


def test_a_configuration_feeds_a_loader_in_one_pass(config, tmp_path):
    Image.fromarray(IMAGE).save(tmp_path / "a.jpg")
    train = from_config(config, "Train")
    (batch,) = ff.Loader(ff.ImageDataset([tmp_path / "a.jpg"] * 3, train), 3, seed=0)
    assert (batch["image"].shape, batch["image"].dtype) == ((3, 16, 16, 4), np.float16)
    assert not batch["image"][..., 3].any()
    assert train.explain(IMAGE.shape).count("resized") == 2  # once for each axis


def test_hue_is_given_in_turns():
    half_turn = from_config([{"ColorJitter": {"hue": [0.5, 0.5]}}])
    reddish = np.full((2, 2, 3), (150, 100, 100), np.uint8)
    grey = reddish @ [[0.299], [0.587], [0.114]]
    assert_close(half_turn(reddish), 2 * grey - reddish, 1, 1.5)


def test_a_random_interpolation_is_bilinear_or_bicubic():
    def results(name):
        steps = from_config([{"ResizeImage": {"size": 16, "interpolation": name}}])
        return {image.tobytes() for image in steps([IMAGE] * 12, seed=0)}

    assert results("random") == results("bilinear") | results("bicubic")


def test_erasing_takes_fractions_and_a_colour():
    options = {"EPSILON": 1, "sl": "1.0/4.0", "sh": "1.0/4.0", "r1": 1, "mean": [1, 2, 3]}
    result = from_config([{"RandomErasing": options}])(np.zeros((20, 20, 3), np.float32))
    assert result.sum((0, 1)).tolist() == [100, 200, 300]


def test_pairs_are_height_and_width_unless_the_configuration_says_otherwise():
    steps = [{"ResizeImage": {"size": [12, 24]}}, {"CropImage": {"size": [8, 20]}}]
    assert from_config(steps)(IMAGE).shape == (8, 20, 3)
    assert from_config(steps, size_order="wh")(IMAGE).shape == (20, 8, 3)
    with pytest.warns(UserWarning, match="size_order"):
        from_config({"PreProcess": {"transform_ops": steps}})
    with pytest.raises(ValueError, match="image_shape"):
        from_config({"Global": {"image_shape": [3, 24, 12]}, "Infer": {"transforms": steps}})


def test_nothing_in_a_file_is_run(config, tmp_path):
    mark = tmp_path / "ran"
    config.write_text(f"- !!python/object/apply:os.mkdir ['{mark}']")
    with pytest.raises(ValueError, match="not plain YAML"):
        from_config(config)
    with pytest.raises(ValueError, match="a fraction"):
        from_config([{"NormalizeImage": {"scale": f"__import__('os').mkdir('{mark}')"}}])
    assert not mark.exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no list of operators"),
        (CONFIG, "one of Infer, Train, Eval.Query"),
        ("- ToCHWImage:\n- GridMask:", "operator 2.*GridMask"),
        ("- CropImage:\n  size: 3", "indentation"),
        ("- CropImage: {sise: 3}", "'sise' is not among its options"),
        ("- CropImage: {size: [[3]]}", "flat list"),
        ("- CropImage: {size: big}", "CropImage"),
        ("- DecodeImage: {channel_first: True}", "ToCHWImage"),
        ("- DecodeImage: {to_rgb: Flase}", "to_rgb must be True or False"),
        ("- NormalizeImage: {scale: 1/0}", "fraction"),
        ("- NormalizeImage: {std: [0, 1, 1]}", "std"),
        ("- a: [", "not plain YAML"),
        (MERGES, "(10000 keys|no list)"),  # Newer PyYAML drops the repeated keys itself.
        ("[" * 5000, "not plain YAML"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_file_is_named_with_its_fault(config, text, message):
    config.write_text(text, "utf-8")
    with pytest.raises(ValueError, match=f"(?s)model.yaml.*{message}"):
        from_config(config)
