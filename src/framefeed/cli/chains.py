"""Transforms and clip samplers named in text. The text is parsed, never run."""

import ast
import difflib
import inspect
import re
from collections.abc import Iterator, Mapping
from typing import Any

import framefeed.transforms as T
from framefeed.arguments import check_flags
from framefeed.readers.samplers import ClipSampler, RandomClip, UniformFrames, Windows

_IMAGENET = "Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))"
PRESETS = {
    "train": f"RandomResizedCrop(224), RandomHorizontalFlip(), {_IMAGENET}",
    "eval": f"Resize(256), CenterCrop(224), {_IMAGENET}",
    "flow": "Resize(224), CenterCrop(224), Branch({frames: Identity(), flow: OpticalFlow()})",
    "none": "Identity()",
}

_TRANSFORMS = {name: getattr(T, name) for name in T.__all__ if name not in ("Lambda", "Transform")}
_SAMPLERS = {kind.__name__: kind for kind in (RandomClip, UniformFrames, Windows)}
_FLAGS = {"true": True, "false": False}
_CONFIG = re.compile(r"(.+\.ya?ml)(?::([\w.]+))?", re.IGNORECASE | re.DOTALL)


def parse_transform(text: str) -> T.Transform:
    """The chain of `Resize(256), CenterCrop(224)`, of a preset, or of `paddleclas.yaml:Train`."""
    if config := _CONFIG.fullmatch(text):
        from framefeed.dialects.paddleclas import from_config

        return from_config(config[1], config[2])
    chain = T.Compose(_Parser(_TRANSFORMS, PRESETS).parse(text, "--transform"))
    if chain.takes_batch:
        raise ValueError("--transform: MixUp and CutMix work on labelled batches, not on samples")
    return chain


def parse_sampler(text: str) -> ClipSampler:
    """The sampler of text such as `Windows(32, stride=16)`."""
    samplers = _Parser(_SAMPLERS, {}).parse(text, "--clips")
    if len(samplers) != 1:
        raise ValueError(f"--clips: expected one sampler, such as RandomClip(16), not {text!r}")
    return samplers[0]


def steps_in(step: Any) -> Iterator[Any]:
    """A step and those within it, at any depth. Transforms keep their arguments by name."""
    yield step
    given = vars(step)
    inner = [step.transform] if "transform" in given else given.get("transforms", [])
    for each in inner.values() if isinstance(inner, Mapping) else inner:
        yield from steps_in(each)


def require_single_frames(chain: T.Transform, remedy: str) -> None:
    """Refuse the steps that work along time, for a command that goes frame by frame."""
    for step in steps_in(chain):
        if isinstance(step, T.OpticalFlow | T.SlowFast | T.UniformTemporalSubsample):
            name = type(step).__name__
            raise ValueError(f"--transform: {name} needs clips, but gets single frames; {remedy}")


class _Parser:
    """Python's syntax, limited to calls of `classes` with plain values, and names of `presets`."""

    def __init__(self, classes: Mapping[str, Any], presets: Mapping[str, str]) -> None:
        self._classes = classes
        self._presets = presets

    def parse(self, text: str, option: str) -> list[Any]:
        try:
            return self._steps(text)
        except (SyntaxError, RecursionError, MemoryError):
            raise ValueError(
                f"{option}: cannot read {text!r:.200}; expected calls as in Python, with commas "
                "between them"
            ) from None
        except (ValueError, TypeError, ArithmeticError) as error:
            raise ValueError(f"{option}: {error}") from None

    def _steps(self, text: str) -> list[Any]:
        tree = ast.parse(f"[{text}\n]", mode="eval").body
        if not isinstance(tree, ast.List):
            raise SyntaxError
        steps = []
        for node in tree.elts:
            match node:
                case ast.Name(name) if name in self._presets:
                    steps += self._steps(self._presets[name])
                case ast.Name(name):
                    steps.append(self._build(name, [], {}))
                case ast.Call():
                    steps.append(self._value(node))
                case _:
                    raise SyntaxError
        return steps

    def _value(self, node: ast.expr) -> Any:
        match node:
            case ast.Call(ast.Name(name), arguments, keywords):
                options = {str(keyword.arg): self._value(keyword.value) for keyword in keywords}
                return self._build(name, list(map(self._value, arguments)), options)
            case ast.Name(name) if name in self._classes:
                return self._build(name, [], {})
            case ast.Name(word):  # Quotes within quotes are a nuisance in a shell.
                return _FLAGS.get(word, word)
            case ast.Constant(value):
                return value
            case ast.UnaryOp(ast.USub(), operand):
                return -self._value(operand)
            case ast.BinOp(numerator, ast.Div(), denominator):
                return self._value(numerator) / self._value(denominator)
            case ast.List(items):
                return list(map(self._value, items))
            case ast.Tuple(items):
                return tuple(map(self._value, items))
            case ast.Dict(keys, items) if all(keys):
                pairs = zip(filter(None, keys), items, strict=True)
                return {self._value(key): self._value(item) for key, item in pairs}
        raise ValueError(f"{ast.unparse(node)!r:.200} is not a plain value, or a call of a name")

    def _build(self, name: str, arguments: list[Any], options: dict[str, Any]) -> Any:
        if name not in self._classes:
            known = [*self._presets, *self._classes]
            close = difflib.get_close_matches(name, known, 1)
            hint = f"did you mean {close[0]}?" if close else f"choose from {', '.join(known)}"
            raise ValueError(f"{name} is unknown; {hint}")
        kind = self._classes[name]
        signature = inspect.signature(kind)
        try:
            bound = signature.bind(*arguments, **options)
        except TypeError as error:
            raise ValueError(f"{name}({', '.join(signature.parameters)}): {error}") from None
        try:
            check_flags(signature, bound.arguments)
            return kind(*arguments, **options)
        except (ValueError, TypeError) as error:
            raise ValueError(f"{name}: {error}") from None
