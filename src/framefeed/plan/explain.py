"""A plan in words."""

from framefeed.plan.color import simplify
from framefeed.plan.nodes import Node, Stage, Step
from framefeed.plan.plan import Plan


def describe(plan: Plan) -> list[str]:
    """A heading for each pass over the pixels, with what it fuses indented below."""
    result = f"result: {plan.dtype} {plan.shape}, layout {plan.layout}"
    return [*_describe_node(plan.stage, last=True), result]


def _describe_node(node: Node, last: bool = False) -> list[str]:
    if isinstance(node, Step):
        return [*_describe_node(node.input), f"operation: {type(node.operation).__name__}"]
    if not isinstance(node, Stage):
        return []
    work = _describe_stage(node)
    lines = _describe_node(node.input)
    if work or (last and not lines):
        lines += ["fused stage:", *(f"  {line}" for line in work or ["copy"])]
    return lines


def _describe_stage(stage: Stage) -> list[str]:
    plain = Stage.over(stage.input)
    lines = []
    if list(stage.frames) != list(plain.frames):
        lines.append(f"frames: {len(stage.frames)} of {len(plain.frames)}")
    if stage.rows != plain.rows:
        lines.append(f"rows: {stage.rows}")
    if stage.columns != plain.columns:
        lines.append(f"columns: {stage.columns}")
    if color := simplify(stage.color):
        lines.append(f"colour: {', '.join(map(str, color))}")
    if stage.padding:
        lines.append(f"pad: {stage.padding[:4]} with {stage.padding.fill}")
    if stage.transpose:
        lines.append("transpose")
    if stage.dtype != plain.dtype:
        lines.append(f"store as {stage.dtype}")
    return lines
