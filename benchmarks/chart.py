"""The rows' ratios as a bar chart in SVG, legible on a light page and on a dark one."""

import math
from collections.abc import Mapping
from html import escape

_WIDTH, _LEFT, _RIGHT, _TOP, _BOTTOM = 720, 130, 60, 40, 30
_PITCH, _BAR = 28, 18
_MOST_TICKS = 8
_STYLE = (
    "text{font:13px system-ui,sans-serif;fill:#7d8590}"
    "line{stroke:#7d8590;stroke-opacity:.35}rect{fill:#2f81f7}"
    ".strong{font-weight:600}.peer{stroke-opacity:1}"
)
_TITLE = "framefeed's speed over that of the fastest peer"


def svg(ratios: Mapping[str, float]) -> str:
    """A bar for each ratio, from zero, with a line where the peer stands."""
    longest = max(2, math.ceil(max(ratios.values())))
    axis = _TOP + _PITCH * len(ratios)

    def x(ratio: float) -> float:
        return round(_LEFT + ratio / longest * (_WIDTH - _LEFT - _RIGHT), 1)

    parts = [_text(_LEFT, _TOP / 2, _TITLE, "start", "strong")]
    for tick in range(0, longest + 1, math.ceil(longest / _MOST_TICKS)):
        parts.append(f'<line x1="{x(tick)}" x2="{x(tick)}" y1="{_TOP}" y2="{axis}"/>')
        parts.append(_text(x(tick), axis + _BOTTOM / 2, f"{tick}x", "middle"))
    for number, (name, ratio) in enumerate(ratios.items()):
        middle = _TOP + _PITCH * (number + 0.5)
        parts += [
            _text(_LEFT - 10, middle, name, "end"),
            f'<rect x="{_LEFT}" y="{middle - _BAR / 2}" width="{x(ratio) - _LEFT:.1f}" '
            f'height="{_BAR}" rx="2"/>',
            _text(x(ratio) + 6, middle, f"{ratio:.2f}x", "start", "strong"),
        ]
    parts.append(f'<line class="peer" x1="{x(1)}" x2="{x(1)}" y1="{_TOP}" y2="{axis}"/>')
    size = f'width="{_WIDTH}" height="{axis + _BOTTOM}" viewBox="0 0 {_WIDTH} {axis + _BOTTOM}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} role="img">'
    return "\n".join([head, f"<title>{_TITLE}</title><style>{_STYLE}</style>", *parts, "</svg>\n"])


def _text(x: float, y: float, words: str, anchor: str, style: str = "") -> str:
    """Words whose middle, rather than baseline, is at `y`."""
    place = f'x="{x:g}" y="{y + 4.5:g}" text-anchor="{anchor}"'
    return f'<text {place} class="{style}">{escape(words)}</text>'
