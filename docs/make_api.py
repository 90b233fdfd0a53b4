"""Write api.md from the signatures and docstrings of the public names."""

import dataclasses
import inspect
import re
import textwrap
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

MODULES = ["framefeed", "framefeed.transforms", "framefeed.flow"]
# Their signatures are those of the systems that they replace, so the guides describe them.
DIALECTS = {
    "dali": "dali",
    "ego4d": "ego4d",
    "matx": "matx",
    "paddleclas": "paddleclas",
    "pytorchvideo.data": "pytorchvideo",
    "pytorchvideo.transforms": "pytorchvideo",
}
# These matter only to the author of a transform, and are listed once.
_INTERNAL = {"draw_steps", "extend", "plan", "takes_batch", "takes_sample"}

_INTRODUCTION = """\
# API reference

Every public name. Sizes are (height, width), times are seconds from the first frame, and ranges
are half-open. The package carries its type annotations, which are left out here.
`make docs` writes this page from the source, with [make_api.py](make_api.py).
"""


def page() -> str:
    blocks = [_INTRODUCTION.rstrip()]
    seen: list[Any] = []
    for module in map(import_module, MODULES):
        members = {name: getattr(module, name) for name in module.__all__}
        members = {name: value for name, value in members.items() if value not in seen}
        seen += members.values()
        links = (f"[{name}](#{name.lower()})" for name in members)
        blocks += [f"## {module.__name__}", " ·\n".join(links)]
        for name, value in members.items():
            blocks += _entry(name, value)
    rows = ["| Module in `framefeed.dialects` | Names |", "| --- | --- |"]
    for dialect, guide in DIALECTS.items():
        names = (f"`{name}`" for name in import_module(f"framefeed.dialects.{dialect}").__all__)
        rows.append(f"| [`{dialect}`](migrate-{guide}.md) | {', '.join(names)} |")
    return "\n\n".join([*blocks, "## Dialects", "\n".join(rows)]) + "\n"


def _entry(name: str, value: Any) -> Iterator[str]:
    yield f"### {name}"
    if not callable(value):  # an object of settings
        fields = (f"{name}.{field.name} = {field.default:_}" for field in dataclasses.fields(value))
        yield "```text\n{}\n```".format("\n".join(fields))
    else:
        call = textwrap.fill(name + _parameters(value), 96, subsequent_indent="    ")
        yield f"```text\n{call}\n```"
    yield _markdown(value.__doc__)
    if inspect.isclass(value) and (members := list(_members(value))):
        yield "\n".join(["| Member | |", "| --- | --- |", *members])


def _members(kind: type) -> Iterator[str]:
    for name, member in vars(kind).items():
        is_own = inspect.isfunction(member) or isinstance(member, property)
        is_public = not name.startswith("_") or name == "__call__"
        is_shown = name not in _INTERNAL or kind.__name__ == "Transform"
        if is_own and is_public and is_shown and member.__doc__:
            parameters = "" if isinstance(member, property) else _parameters(member)
            text = " ".join(member.__doc__.split()).replace("|", r"\|")
            yield f"| `{name}{parameters}` | {text} |"


def _parameters(function: Any) -> str:
    signature = inspect.signature(function)
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name != "self"
    ]
    return str(signature.replace(parameters=parameters, return_annotation=signature.empty))


def _markdown(docstring: str) -> str:
    return "\n\n".join(map(_paragraph, inspect.cleandoc(docstring).split("\n\n")))


def _paragraph(text: str) -> str:
    title, _, indented = text.partition("\n")
    if title not in ("Args:", "Returns:", "Raises:"):
        return text
    body = textwrap.dedent(indented)
    if title == "Args:":
        return re.sub(r"^(\S[^:]*):", r"- `\1`:", body, flags=re.MULTILINE)
    return f"**{title}** {body}"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(page())
