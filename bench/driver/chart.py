"""The comparison as an SVG bar chart."""

from dataclasses import dataclass
from xml.sax.saxutils import escape

_WIDTH, _BARS_LEFT, _PEER_WIDTH = 760, 260, 170
_BAR, _GAP, _TOP = 15, 12, 44
_LONGEST = 2.3  # in units of the best peer; longer bars are cut, and their figure tells


@dataclass(frozen=True)
class Bar:
    name: str
    ratio: float
    text: str


@dataclass(frozen=True)
class Group:
    title: str
    subtitle: str
    bars: list[Bar]


def _text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def _draw(group: Group, top: int) -> list[str]:
    parts = [_text(12, top + 11, group.title, 'font-weight="bold"'),
             _text(12, top + 26, group.subtitle, 'fill="#57606a"')]
    for index, bar in enumerate(group.bars):
        y, width = top + index * _BAR, min(bar.ratio, _LONGEST) * _PEER_WIDTH
        colour = "#0969da" if bar.name == "kubefront" else "#afb8c1"
        cut = " ›" * (bar.ratio > _LONGEST)
        parts += [_text(_BARS_LEFT - 6, y + 11, bar.name, 'text-anchor="end"'),
                  f'<rect x="{_BARS_LEFT}" y="{y}" width="{width:.0f}" height="{_BAR - 2}" '
                  f'fill="{colour}"/>',
                  _text(_BARS_LEFT + width + 6, y + 11, f"{cut} {bar.text}".strip())]
    return parts


def render(groups: list[Group]) -> str:
    title = "Cost against the best peer. Shorter is better."
    parts, top = [_text(12, 24, title, 'font-size="14"')], _TOP
    for group in groups:
        parts += _draw(group, top)
        top += max(2, len(group.bars)) * _BAR + _GAP
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{top}" '
        f'viewBox="0 0 {_WIDTH} {top}" font-family="sans-serif" font-size="12" fill="#1f2328">',
        f"<title>{escape(title)}</title>", '<rect width="100%" height="100%" fill="white"/>',
        *parts, "</svg>\n"])
