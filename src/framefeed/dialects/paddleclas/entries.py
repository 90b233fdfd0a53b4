"""The operators of configuration files, whose keys and defaults differ from those of the classes.

Each function takes an entry's keys, and returns the arguments of its class.
"""

from collections.abc import Callable
from typing import Any

from framefeed import arguments, transforms
from framefeed.dialects.paddleclas import color, geometry, normalize, policies, resampling
from framefeed.draws import Draws
from framefeed.transforms.base import Transform

_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def _decode_image(to_rgb: bool = True, channel_first: bool = False) -> dict[str, Any]:
    if channel_first:
        raise ValueError("channel_first must be False: end the list with ToCHWImage instead")
    return {"output_type": "rgb" if to_rgb else "bgr"}


def _resize_image(
    size: Any = None, resize_short: Any = 0, interpolation: str = "bilinear"
) -> dict[str, Any]:
    if (size is None) == (not resize_short):
        raise ValueError("give either size or resize_short")
    return {"size": size, "resize_shorter": resize_short, "interp_type": interpolation}


def _crop(size: Any = 224) -> dict[str, Any]:
    return {"crop": size}


def _rand_crop_image(
    size: Any = 224,
    scale: Any = (0.08, 1.0),
    ratio: Any = (3 / 4, 4 / 3),
    interpolation: str = "bilinear",
    use_log_aspect: bool = True,  # DALI's ratios are log-uniform either way
) -> dict[str, Any]:
    return {
        "size": size,
        "random_area": _numbers(scale, "scale"),
        "random_aspect_ratio": _numbers(ratio, "ratio"),
        "interp_type": interpolation,
    }


def _decode_random_resized_crop(
    size: Any = 224,
    resize_short: int | None = None,
    scale: Any = (0.08, 1.0),
    ratio: Any = (3 / 4, 4 / 3),
    num_attempts: int = 100,
    interpolation: str = "bilinear",
    to_rgb: bool = True,
    channel_first: bool = False,
) -> dict[str, Any]:
    options = _rand_crop_image(size, scale, ratio, interpolation)
    options["resize_y"], options["resize_x"] = arguments.size_pair(options.pop("size"))
    options |= _decode_image(to_rgb, channel_first)
    return options | {"resize_short": resize_short, "num_attempts": num_attempts}


def _rand_flip_image(prob: float = 0.5, flip_code: int = 1) -> dict[str, Any]:
    return {"prob": prob, "flip_code": flip_code}


def _pad(padding: int = 0, fill: Any = 0, padding_mode: str = "constant") -> dict[str, Any]:
    arguments.one_of(padding_mode, "padding_mode", ("constant",))
    return {"padding": padding, "fill": fill}


def _color_jitter(
    prob: float = 1.0,
    brightness: float = 0.0,
    contrast: float = 0.0,
    saturation: float = 0.0,
    hue: Any = 0.0,
) -> dict[str, Any]:
    degrees = [turns * 360 for turns in _numbers(hue, "hue")]
    return {
        "prob": prob,
        "brightness_factor": brightness,
        "contrast_factor": contrast,
        "saturation_factor": saturation,
        "hue_factor": degrees[0] if len(degrees) == 1 else degrees,
    }


def _random_rotation(
    prob: float = 0.5, degrees: int = 90, interpolation: str = "bilinear"
) -> dict[str, Any]:
    return {"prob": prob, "angle": degrees, "interp_type": interpolation}


def _random_rot90(interpolation: str = "nearest") -> dict[str, Any]:
    return {}


def _crop_mirror_normalize(
    size: Any = None,
    prob: float = 0.5,
    scale: Any = 1 / 255,
    mean: Any = _MEAN,
    std: Any = _STD,
    output_layout: str = "CHW",
    output_fp16: bool = False,
    channel_num: int = 3,
) -> dict[str, Any]:
    factor = _number(scale, "scale")
    if factor == 0:
        raise ValueError("scale must not be 0")
    return {
        "crop": size,
        "prob": prob,
        "mean": [value / factor for value in _numbers(mean, "mean")],
        "std": [value / factor for value in _numbers(std, "std")],
        "output_layout": output_layout,
        "dtype": "float16" if output_fp16 else "float32",
        "pad_output": arguments.one_of(channel_num, "channel_num", (3, 4)) == 4,
    }


def _normalize_image(
    scale: Any = 1 / 255,
    mean: Any = _MEAN,
    std: Any = _STD,
    order: str = "chw",  # The channels are found wherever they are.
    output_fp16: bool = False,
    channel_num: int = 3,
) -> dict[str, Any]:
    return _crop_mirror_normalize(None, 0.0, scale, mean, std, "", output_fp16, channel_num)


def _no_options() -> dict[str, Any]:
    return {}


def _to_tensor() -> dict[str, Any]:
    return {"prob": 0.0, "scale": 1 / 255}


def _normalize(mean: Any = 0.0, std: Any = 1.0) -> dict[str, Any]:
    return _normalize_image(1.0, mean, std)


def _random_erasing(
    EPSILON: Any = 0.5,
    sl: Any = 0.02,
    sh: Any = 0.4,
    r1: Any = 0.3,
    mean: Any = 0.0,
    mode: str = "const",
    attempt: int = 100,
    use_log_aspect: bool = False,
) -> dict[str, Any]:
    flattest = arguments.positive_number(_number(r1, "r1"), "r1")
    is_noise = arguments.one_of(mode, "mode", ("const", "pixel")) == "pixel"
    return {
        "p": _number(EPSILON, "EPSILON"),
        "scale": (_number(sl, "sl"), _number(sh, "sh")),
        "ratio": sorted([flattest, 1 / flattest]),
        "value": "random" if is_noise else _numbers(mean, "mean"),
        "attempts": arguments.whole_number(attempt, "attempt", 1, 1000),
        "log_uniform": use_log_aspect,
    }


def _erasing(device: str, attempts: int, log_uniform: bool, **options: Any) -> Transform:
    erasing = (transforms.RandomErasing if log_uniform else _UniformErasing)(**options)
    erasing.attempts = attempts
    return erasing


class _UniformErasing(transforms.RandomErasing):
    def draw_ratio(self, draws: Draws) -> float:
        return draws.uniform(*self.ratio)


def _auto_augment(fillcolor: Any = 128) -> dict[str, Any]:
    return {"fillcolor": fillcolor}


def _rand_augment(num_layers: int = 2, magnitude: int = 5, fillcolor: Any = 128) -> dict[str, Any]:
    return {"num_layers": num_layers, "magnitude": magnitude, "fillcolor": fillcolor}


def _timm_auto_augment(
    prob: float = 1.0,
    config_str: str = "rand-m9-mstd0.5-inc1",
    mean: Any = _MEAN,
    interpolation: str = "bicubic",  # Warps are bilinear.
    img_size: Any = 224,  # Moves are shares of the real size.
) -> dict[str, Any]:
    return {"prob": prob, "config_str": config_str, "mean": mean}


def _numbers(values: Any, name: str) -> list[float]:
    return [_number(value, name) for value in arguments.as_tuple(values)]


def _number(value: Any, name: str) -> float:
    """A number, or text such as "1.0/255.0"."""
    if isinstance(value, str):
        numerator, slash, denominator = value.partition("/")
        try:
            value = float(numerator) / (float(denominator) if slash else 1)
        except (ValueError, ZeroDivisionError):
            raise ValueError(
                f"{name} must be a number or a fraction such as 1.0/255.0, not {value!r}"
            ) from None
    return arguments.real_number(value, name)


# For each name: its class, and a function from its keys and defaults to that class's arguments.
ENTRIES: dict[str, tuple[Callable[..., Transform], Callable[..., dict[str, Any]]]] = {
    "AutoAugment": (policies.AutoAugment, _auto_augment),
    "ColorJitter": (color.ColorJitter, _color_jitter),
    "CropImage": (geometry.CropImage, _crop),
    "CropMirrorNormalize": (normalize.CropMirrorNormalize, _crop_mirror_normalize),
    "DecodeImage": (color.DecodeImage, _decode_image),
    "DecodeRandomResizedCrop": (resampling.DecodeRandomResizedCrop, _decode_random_resized_crop),
    # Of the two classes that normalise, this one can also pad the channels.
    "NormalizeImage": (normalize.CropMirrorNormalize, _normalize_image),
    "Normalize": (normalize.CropMirrorNormalize, _normalize),
    "Pad": (geometry.Pad, _pad),
    "RandAugment": (policies.RandAugment, _rand_augment),
    "RandCropImage": (resampling.RandCropImage, _rand_crop_image),
    "RandCropImageV2": (geometry.RandCropImageV2, _crop),
    "RandFlipImage": (geometry.RandFlipImage, _rand_flip_image),
    "RandomCropImage": (geometry.RandomCropImage, _crop),
    "RandomErasing": (_erasing, _random_erasing),
    "RandomRot90": (geometry.RandomRot90, _random_rot90),
    "RandomRotation": (resampling.RandomRotation, _random_rotation),
    "ResizeImage": (resampling.ResizeImage, _resize_image),
    "TimmAutoAugment": (policies.TimmAutoAugment, _timm_auto_augment),
    "ToCHWImage": (geometry.ToCHWImage, _no_options),
    "ToTensor": (normalize.CropMirrorNormalize, _to_tensor),
}
