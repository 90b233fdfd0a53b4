"""From the `transform_ops` of PaddleClas's configuration files to operators."""

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import yaml

from framefeed.decode.files import File
from framefeed.dialects.paddleclas import color, geometry, normalize, resampling
from framefeed.dialects.paddleclas.base import Compose, Operator
from framefeed.transforms import arguments

_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

# Keys that pick a library or size a buffer. They do not change what DALI computes either.
_IGNORED = ("backend", "to_np", "return_numpy", "device_memory_padding", "host_memory_padding")


def from_config(
    config: str | os.PathLike[str] | Sequence[Any] | Mapping[str, Any],
    section: str | None = None,
    *,
    device: str = "cpu",
) -> Compose:
    """The fused transform for a `transform_ops` list, a whole configuration, or a YAML file of one.

    Args:
        config: The list or dict, or the file's path or URL. Nothing in it is run as code.
        section: Which list of several, such as "Train", "Eval", "Infer" or "Eval.Query".
        device: "cpu" or "gpu", for when the result is called directly.
    """
    name = "the configuration"
    if isinstance(config, str | os.PathLike):
        name, config = os.fspath(config), _load(config)
    operators = []
    for number, entry in enumerate(_chosen(config, section, name), 1):
        try:
            operators.append(_operator(entry, device))
        except ValueError as error:
            raise ValueError(f"{name}, operator {number}: {error}") from None
    return Compose(operators)


def _load(location: str | os.PathLike[str]) -> Any:
    try:
        return yaml.safe_load(File.of(location).read())
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"{location} is not plain YAML: {error}") from None


def _chosen(config: Any, section: str | None, name: str) -> Sequence[Any]:
    lists = _operator_lists(config)
    if not lists:
        raise ValueError(f"{name} has no list of operators, such as a dataset's transform_ops")
    if len(lists) == 1 and (section is None or "" in lists):
        return next(iter(lists.values()))
    for known, operators in lists.items():
        if known.lower() == str(section).lower():
            return operators
    wrong = "" if section is None else f", not {section!r}"
    raise ValueError(f"choose a section of {name}: one of {', '.join(lists)}{wrong}")


def _operator_lists(config: Any) -> dict[str, Sequence[Any]]:
    """Each list under the name of its section, or a lone one under the empty name."""
    if isinstance(config, list | tuple):
        return {"": config}
    if (lone := _list_in(config)) is not None:
        return {"": lone}
    sections = {**_children(config), **_children(_children(config).get("DataLoader"))}
    for part in ("Query", "Gallery"):
        sections[f"Eval.{part}"] = _children(sections.get("Eval")).get(part)
    found = {str(name): _list_in(section) for name, section in sections.items()}
    return {name: operators for name, operators in found.items() if operators is not None}


def _list_in(section: Any) -> Sequence[Any] | None:
    holder = _children(_children(section).get("dataset", section))
    operators = holder.get("transform_ops", holder.get("transforms"))
    return operators if isinstance(operators, list | tuple) else None


def _children(node: Any) -> Mapping[Any, Any]:
    return node if isinstance(node, Mapping) else {}


def _operator(entry: Any, device: str) -> Operator:
    entry = {entry: None} if isinstance(entry, str) else _children(entry)
    if len(entry) != 1:
        raise ValueError("expected one name with its options below it; check the indentation")
    ((name, options),) = entry.items()
    kind, translate = _OPERATORS[arguments.choice(name, "its name", _OPERATORS)]
    try:
        return kind(**translate(**_checked(options, translate)), device=device)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name}: {error}") from None


def _checked(options: Any, translate: Callable[..., Any]) -> dict[str, Any]:
    """The options that are set and have an effect."""
    if not isinstance(options, Mapping | None):
        raise ValueError("its options must be lines of `key: value`")
    known = inspect.signature(translate).parameters
    given = {key: value for key, value in (options or {}).items() if value is not None}
    for key, value in given.items():
        if key not in known and key not in _IGNORED:
            raise ValueError(f"{key!r} is not among its options ({', '.join(known) or 'none'})")
        if any(isinstance(item, Mapping | list | tuple) for item in arguments.as_tuple(value)):
            raise ValueError(f"{key} must be one value or a flat list")
    return {key: value for key, value in given.items() if key in known}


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
    arguments.choice(padding_mode, "padding_mode", ("constant",))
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
        "pad_output": arguments.choice(channel_num, "channel_num", (3, 4)) == 4,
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
_OPERATORS: dict[str, tuple[Callable[..., Operator], Callable[..., dict[str, Any]]]] = {
    "ColorJitter": (color.ColorJitter, _color_jitter),
    "CropImage": (geometry.CropImage, _crop),
    "CropMirrorNormalize": (normalize.CropMirrorNormalize, _crop_mirror_normalize),
    "DecodeImage": (color.DecodeImage, _decode_image),
    "DecodeRandomResizedCrop": (resampling.DecodeRandomResizedCrop, _decode_random_resized_crop),
    # Of the two classes that normalise, this one can also pad the channels.
    "NormalizeImage": (normalize.CropMirrorNormalize, _normalize_image),
    "Pad": (geometry.Pad, _pad),
    "RandCropImage": (resampling.RandCropImage, _rand_crop_image),
    "RandCropImageV2": (geometry.RandCropImageV2, _crop),
    "RandFlipImage": (geometry.RandFlipImage, _rand_flip_image),
    "RandomCropImage": (geometry.RandomCropImage, _crop),
    "RandomRot90": (geometry.RandomRot90, _random_rot90),
    "RandomRotation": (resampling.RandomRotation, _random_rotation),
    "ResizeImage": (resampling.ResizeImage, _resize_image),
    "ToCHWImage": (geometry.ToCHWImage, dict),
}
