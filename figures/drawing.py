"""Boxes, lines and text in an SVG file. The same calls always give the same bytes."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

Point = tuple[float, float]

WIDTH = 840

# The colours are Okabe and Ito's, for colour blindness. Lines of two colours also differ in their dashes or width.
_STYLES = {
    "centre": "text-anchor:middle",
    "right": "text-anchor:end",
    "bold": "font-weight:bold",
    "small": "font-size:13px",
    "gpu": "fill:#fff;stroke:#333",
    "switch": "fill:#dfe5ea;stroke:#333",
    "group": "fill:#f4f4f4;stroke:#999",
    "pale-blue": "fill:#cfe6f5;stroke:#0072b2",
    "pale-orange": "fill:#fde3cc;stroke:#d55e00",
    "solid-orange": "fill:#d55e00;stroke:#d55e00",
    "cable": "stroke:#8c959d",
    "grid": "stroke:#ddd",
    "black": "stroke:#222;stroke-width:1.5",
    "blue": "stroke:#0072b2;stroke-width:2",
    "orange": "stroke:#d55e00;stroke-width:2",
    "thick": "stroke-width:4",
    "dashed": "stroke-dasharray:8 4",
    "arrow": "marker-end:url(#arrow)",
}
_ARROW = (
    '<marker id="arrow" markerUnits="userSpaceOnUse" markerWidth="12" markerHeight="12" refX="11" refY="6" '
    'orient="auto"><path d="M0 0L12 6L0 12z" fill="#222"/></marker>'
)
_LINE_HEIGHT = 18


@dataclass(frozen=True)
class Box:
    """A rectangle around the point (x, y). Its methods give points on its sides, `shift` away from their middle."""

    x: float
    y: float
    width: float = 72
    height: float = 30

    def top(self, shift: float = 0) -> Point:
        return self.x + shift, self.y - self.height / 2

    def bottom(self, shift: float = 0) -> Point:
        return self.x + shift, self.y + self.height / 2

    def left(self, shift: float = 0) -> Point:
        return self.x - self.width / 2, self.y + shift

    def right(self, shift: float = 0) -> Point:
        return self.x + self.width / 2, self.y + shift


def spread(count: int, first: float, last: float) -> list[float]:
    """Evenly spaced positions from `first` to `last`. A single one is half-way between them."""
    return [first + (last - first) * (index / (count - 1) if count > 1 else 0.5) for index in range(count)]


def above_or_below(a: Box, b: Box) -> list[Point]:
    """The straight line from box `a` to box `b`, which is in a higher or a lower row."""
    return [a.bottom(), b.top()] if a.y < b.y else [a.top(), b.bottom()]


class Drawing:
    """A picture on a white card, so that it is legible on a dark page too. Later shapes cover earlier ones."""

    def __init__(self, height: int, title: str) -> None:
        self._height = height
        self._title = title
        self._elements: list[str] = []
        self._styles: set[str] = set()

    def text(self, at: Point, words: str, style: str = "") -> None:
        """Write one or more lines, which together are centred on the height of `at`."""
        lines = words.split("\n")
        for index, line in enumerate(lines):
            y = at[1] + 5 + _LINE_HEIGHT * (index - (len(lines) - 1) / 2)
            self._elements.append(
                f'<text x="{_number(at[0])}" y="{_number(y)}"{self._class(style)}>{escape(line)}</text>'
            )

    def box(self, box: Box, style: str, label: str = "", node: str = "") -> None:
        """Draw a rectangle. `node` names the GPU or switch that it stands for, which lets the tests read the wiring."""
        name = f' data-node="{node}"' if node else ""
        self._elements.append(
            f'<rect x="{_number(box.left()[0])}" y="{_number(box.top()[1])}" width="{_number(box.width)}" '
            f'height="{_number(box.height)}" rx="3"{self._class(style)}{name}/>'
        )
        if label:
            self.text((box.x, box.y), label, "centre small" if box.width < 30 else "centre")

    def node(self, box: Box, name: str, style: str = "") -> None:
        """Draw a GPU or a switch. A narrow GPU shows only its number."""
        label = name.removeprefix("g") if box.width < 30 else name
        self.box(box, style or ("gpu" if name.startswith("g") else "switch"), label, name)

    def line(self, points: Sequence[Point], style: str) -> None:
        listed = " ".join(f"{_number(x)},{_number(y)}" for x, y in points)
        self._elements.append(f'<polyline points="{listed}"{self._class(style)}/>')

    def legend(self, at: Point, style: str, meaning: str) -> None:
        x, y = at
        self.line([(x, y), (x + 34, y)], style)
        self.text((x + 42, y), meaning)

    def source(self, words: str) -> None:
        """Say, at the foot of the picture, where its facts come from."""
        self.text((WIDTH - 12, self._height - 15), words, "right small")

    def svg(self) -> str:
        rules = "".join(f".{name}{{{rule}}}" for name, rule in _STYLES.items() if name in self._styles)
        parts = [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{self._height}" '
            f'viewBox="0 0 {WIDTH} {self._height}" role="img" font-family="sans-serif" font-size="14">',
            f"<title>{escape(self._title)}</title>",
            f"<style>text{{fill:#1a1a1a}}polyline{{fill:none;stroke-linejoin:round}}{rules}</style>",
            *([_ARROW] if "arrow" in self._styles else []),
            f'<rect width="{WIDTH}" height="{self._height}" rx="8" fill="#fff"/>',
            *self._elements,
            "</svg>\n",
        ]
        return "\n".join(parts)

    def _class(self, style: str) -> str:
        self._styles.update(style.split())
        return f' class="{style}"' if style else ""


def _number(value: float) -> str:
    return f"{round(value, 1):g}"
