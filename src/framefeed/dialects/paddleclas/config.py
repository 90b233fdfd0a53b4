"""From the `transform_ops` of PaddleClas's configuration files to operators."""

import inspect
import os
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any, Literal

import yaml

from framefeed import arguments, transforms
from framefeed.decode.files import File
from framefeed.dialects.names import translate
from framefeed.dialects.paddleclas.base import Compose
from framefeed.dialects.paddleclas.entries import ENTRIES
from framefeed.transforms.base import Transform

# Keys that pick a library or size a buffer. They do not change what DALI computes either.
_IGNORED = ("backend", "to_np", "return_numpy", "device_memory_padding", "host_memory_padding")
_MOST_KEYS = 10_000
# Each with its default alpha.
_MIXES: dict[str, tuple[Callable[..., Transform], float]] = {
    "MixupOperator": (transforms.MixUp, 1.0),
    "CutmixOperator": (transforms.CutMix, 0.2),
}

Config = str | os.PathLike[str] | Sequence[Any] | Mapping[str, Any]


def from_config(
    config: Config,
    section: str | None = None,
    *,
    device: str = "cpu",
    size_order: Literal["hw", "wh"] | None = None,
) -> Compose:
    """The fused transform for a `transform_ops` list, a whole configuration, or a YAML file of one.

    Args:
        config: The list or dict, or the file's path or URL. Nothing in it is run as code.
        section: Which list of several, such as "Train", "Eval", "Infer" or "Eval.Query".
        device: "cpu" or "gpu", for when the result is called directly.
        size_order: What a pair of numbers under `size` means. It is (height, width) by default,
            with a warning where a whole configuration does not bear that out.
    """
    arguments.one_of(size_order, "size_order", (None, "hw", "wh"))
    name, config = _opened(config)
    image_shape = _children(_children(config).get("Global")).get("image_shape")
    image_size = None if isinstance(config, list | tuple) else arguments.as_tuple(image_shape)[1:]
    ordered = partial(_ordered, size_order=size_order, image_size=image_size)
    operators = []
    for number, entry in enumerate(_chosen(config, section, name), 1):
        try:
            operators.append(_operator(entry, device, ordered))
        except ValueError as error:
            raise ValueError(f"{name}, operator {number}: {error}") from None
    return Compose(operators)


def batch_transform_from_config(
    config: Config, *, class_num: int | None = None, layout: str | None = None
) -> Transform | None:
    """A loader's `batch_transform` for the `batch_transform_ops` of training, if there are any.

    Args:
        config: As in `from_config`.
        class_num: The number of classes, in place of `Arch.class_num`.
        layout: That of one image, if it is not its library's usual one.
    """
    name, config = _opened(config)
    entries = config if isinstance(config, list | tuple) else _batch_entries(config, name)
    if not entries:
        return None
    if class_num is None:
        class_num = _children(_children(config).get("Arch")).get("class_num")
    try:
        arguments.whole_number(class_num, "Arch.class_num, or else class_num=,")
        return transforms.Compose([_mix(*_named(entry), class_num, layout) for entry in entries])
    except ValueError as error:
        raise ValueError(f"{name}, batch_transform_ops: {error}") from None


def _batch_entries(config: Any, name: str) -> Sequence[Any]:
    train = _children(_children(config).get("DataLoader")).get("Train")
    if train is None:
        raise ValueError(f"{name} has no DataLoader.Train")
    entries = _children(_children(train).get("dataset")).get("batch_transform_ops") or ()
    return arguments.as_tuple(entries)


def _mix(name: Any, options: Any, classes: Any, layout: str | None) -> Transform:
    if arguments.one_of(name, "an operator", (*_MIXES, "OpSampler")) != "OpSampler":
        settings = _checked(options, ["alpha"])
        kind, alpha = _MIXES[name]
        where = {"layout": layout} if kind is transforms.CutMix else {}
        return kind(alpha=settings.get("alpha", alpha), num_classes=classes, **where)
    choices, chances = [], []
    for inner, given in _children(options).items():
        settings = _checked(given, ["alpha", "prob"])
        chances.append(arguments.probability(settings.pop("prob", None), f"{inner}'s prob"))
        choices.append(
            _mix(arguments.one_of(inner, "an operator", (*_MIXES,)), settings, classes, layout)
        )
    total = arguments.probability(round(sum(chances), 9), "the sum of OpSampler's prob")
    return transforms.RandomChoice([*choices, transforms.Identity()], [*chances, 1 - total])


def _opened(config: Config) -> tuple[str, Any]:
    """What to call a configuration in errors, and its content."""
    if isinstance(config, str | os.PathLike):
        return os.fspath(config), _load(config)
    return "the configuration", config


class _Loader(yaml.SafeLoader):
    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        """A few lines of merges within merges can stand for billions of keys."""
        super().flatten_mapping(node)
        if len(node.value) > _MOST_KEYS:
            raise ValueError(f"a mapping has more than {_MOST_KEYS} keys")


def _load(location: str | os.PathLike[str]) -> Any:
    text = File.of(location).read()
    try:
        return yaml.load(text, _Loader)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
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


def _named(entry: Any) -> tuple[Any, Any]:
    """An entry's name and options."""
    entry = {entry: None} if isinstance(entry, str) else _children(entry)
    if len(entry) != 1:
        raise ValueError("expected one name with its options below it; check the indentation")
    return next(iter(entry.items()))


def _operator(entry: Any, device: str, ordered: Callable[[Any], Any]) -> Transform:
    name, options = _named(entry)
    kind, arguments_of = translate(name, "its name", ENTRIES)
    try:
        signature = inspect.signature(arguments_of)
        options = _checked(options, signature.parameters)
        arguments.check_flags(signature, options)
        if "size" in options:
            options["size"] = ordered(options["size"])
        if options.get("interpolation") == "random":
            variants = [options | {"interpolation": way} for way in ("bilinear", "bicubic")]
            return transforms.RandomChoice(
                kind(**arguments_of(**variant), device=device) for variant in variants
            )
        return kind(**arguments_of(**options), device=device)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name}: {error}") from None


def _ordered(size: Any, size_order: str | None, image_size: tuple[Any, ...] | None) -> Any:
    """A size as (height, width). Off DALI, PaddleClas reads most pairs the other way round."""
    sides = arguments.as_tuple(size)
    if size_order == "wh":
        return sides[::-1]
    if size_order is None and len(set(sides)) > 1 and image_size not in (None, sides):
        problem = (
            f"size: {list(sides)} is read as [height, width]. If it is [width, height], swap the "
            'numbers or pass size_order="wh"'
        )
        if sides[::-1] == image_size:
            raise ValueError(f"{problem}; Global.image_shape suggests that it is")
        warnings.warn(f'{problem}; if not, pass size_order="hw"', stacklevel=4)
    return size


def _checked(options: Any, known: Collection[str]) -> dict[str, Any]:
    """The options that are set and have an effect."""
    if not isinstance(options, Mapping | None):
        raise ValueError("its options must be lines of `key: value`")
    given = {key: value for key, value in (options or {}).items() if value is not None}
    for key, value in given.items():
        if key not in known and key not in _IGNORED:
            raise ValueError(f"{key!r} is not among its options ({', '.join(known) or 'none'})")
        if any(isinstance(item, Mapping | list | tuple) for item in arguments.as_tuple(value)):
            raise ValueError(f"{key} must be one value or a flat list")
    return {key: value for key, value in given.items() if key in known}
