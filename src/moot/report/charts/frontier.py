"""Accuracy against cost, with each design named beside its point."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from moot.analysis.intervals import Interval
from moot.report.blocks import Chart
from moot.report.charts import axes
from moot.report.charts.canvas import LINE_HEIGHT, Canvas, SeriesStyle, shorten
from moot.report.charts.labels import Box, LabelPlacer, text_width
from moot.report.charts.plot import draw_axes
from moot.report.formatting import format_percent

_TITLE = "{} against cost"
_WIDTHS = (1072, 688, 362)
"""For a laptop, for A4 or a tablet, and for a phone. The style sheet shows one."""
_MAX_LABELS = 60
_SAME_PLACE = 3
_STYLES = {
    "Recommended": SeriesStyle(2),
    "Other option": SeriesStyle(0),
    "One agent, as a baseline": SeriesStyle(1),
    "Over the budget or a limit": SeriesStyle(5),
    "Dropped early, so only a rough estimate": SeriesStyle(3, filled=False),
}
RECOMMENDED, DESIGN, BASELINE, RULED_OUT, DROPPED = _STYLES


@dataclass(frozen=True)
class DesignPoint:
    name: str
    cost: float
    accuracy: float
    kind: str
    frontier: bool = False
    interval: Interval | None = None
    measured: bool = True
    """False for the design that the others were judged against."""


def frontier_chart(
    points: Sequence[DesignPoint], x_axis: axes.Axis, budget: float | None, caption: str, score: str
) -> Chart:
    """Labels go first to the recommended design, and then in the order given."""
    points = sorted(points, key=lambda point: point.kind != RECOMMENDED)
    widest, *narrower = (_draw(points, x_axis, budget, width, score) for width in _WIDTHS)
    return Chart(_TITLE.format(score), widest, caption, narrower)


def _draw(points: Sequence[DesignPoint], x_axis: axes.Axis, budget: float | None, width: int, score: str) -> str:
    canvas = Canvas(_TITLE.format(score), width)
    # The legend is on top, since the foot of the chart may be below the first screen.
    top = _draw_legend(canvas, [kind for kind in _STYLES if any(point.kind == kind for point in points)]) + 6
    area = Box(58, top + 26, width - max(24, width // 6 - 50), top + min(225 + 6 * len(points), 505))
    y_axis = axes.rates(score, (y for p in points for y in (p.accuracy, *(p.interval or ()))), tight=True)
    draw_axes(canvas, x_axis, y_axis, area)

    def x_of(cost: float) -> float:
        return x_axis.position(cost, area.left, area.right)

    def y_of(rate: float) -> float:
        return y_axis.position(rate, area.bottom, area.top)

    places = [(x_of(point.cost), y_of(point.accuracy)) for point in points]
    obstacles: list[Box] = []
    if budget is not None:
        x = x_of(budget)
        canvas.add("rect", x=x, y=area.top, width=area.right - x, height=area.bottom - area.top, opacity=0.06)
        canvas.line(x, top + 18, x, area.bottom, 0.7, "5 3")
        canvas.text(min(x, width - 30), top + 13, "Budget", "middle")
        obstacles.append(Box(min(x, width - 30) - 28, top, x + 28, top + 18))
    if len(best := sorted(place for place, point in zip(places, points, strict=True) if point.frontier)) > 1:
        path = f"M{best[0][0]:.1f} {best[0][1]:.1f}" + "".join(f"H{x:.1f}V{y:.1f}" for x, y in best[1:])
        canvas.add("path", d=path, stroke="currentColor", stroke_width=3, opacity=0.2, fill="none")
        obstacles += [Box(x, y - 1, next_x, y + 1) for (x, y), (next_x, _) in pairwise(best)]
    for point, (x, y) in reversed(list(zip(points, places, strict=True))):
        if point.interval:
            low, high = map(y_of, point.interval)
            canvas.stroke(f"M{x - 3:.1f} {low:.1f}h6m-3 0V{high:.1f}m-3 0h6", _STYLES[point.kind], width=1.1)
            obstacles.append(Box(x - 1, high, x + 1, low))
        score_text = format_percent(point.accuracy) if point.measured else "the reference"
        tooltip = f"{point.name}: {'roughly ' * (point.kind == DROPPED)}{score_text}"
        canvas.marker(x, y, _STYLES[point.kind], tooltip, 1.6 if point.kind == RECOMMENDED else 1)
    placer = LabelPlacer(Box(area.left + 2, top + 2, width - 2, area.bottom - 1), places, obstacles)
    key = _draw_labels(canvas, placer, list(zip(points, places, strict=True)))
    return canvas.svg(_draw_key(canvas, key, area.bottom + 42) + 8)


def _draw_labels(
    canvas: Canvas, placer: LabelPlacer, points: Sequence[tuple[DesignPoint, tuple[float, float]]]
) -> list[str]:
    """Name each point, or number it if it has no room for its name. Returns the key to the numbers.

    Points that lie on top of each other share a number.
    """
    numbered: dict[tuple[float, float], list[str]] = {}
    crowded = len(points) > canvas.width / 35
    unnamed = len(points[_MAX_LABELS:])
    for point, (x, y) in points[:_MAX_LABELS]:
        chosen, text = point.kind == RECOMMENDED, shorten(point.name, min(canvas.width - 110, 420))
        width = text_width(text) * (1.15 if chosen else 1)
        box = None if crowded and not chosen and width > canvas.width / 6 else placer.place(x, y, width)
        if not box:
            if twin := next((place for place in numbered if math.dist(place, (x, y)) < _SAME_PLACE), None):
                numbered[twin].append(point.name)
                continue
            text = str(len(numbered) + 1)
            if not (box := placer.place(x, y, text_width(text) + 3)):
                unnamed += 1
                continue
            numbered[x, y] = [point.name]
        if math.dist(end := box.nearest(x, y), (x, y)) > 12:
            canvas.line(x, y, *end, 0.4)
        # The box is wider than its text, which must stay next to the point.
        anchor = "start" if box.left > x else "end" if box.right < x else "middle"
        label = canvas.text(end[0], box.bottom - 3.5, text, anchor, bold=chosen)
        label.attrib |= {"font-size": "12", "class": "name"}
    room = min(canvas.width - 40, 440)
    key = [
        f"{number} {name if text_width(name) <= canvas.width - 16 else shorten(name, room)}"
        for number, names in enumerate(numbered.values(), start=1)
        for name in names
    ]
    return key + [f"Points named only in the table: {unnamed:,}"] * bool(unnamed)


def _draw_legend(canvas: Canvas, kinds: Sequence[str]) -> float:
    x, y = 8.0, 14.0
    for kind in kinds:
        if x + text_width(kind) + 18 > canvas.width:
            x, y = 8, y + LINE_HEIGHT
        canvas.marker(x + 6, y - 4, _STYLES[kind])
        canvas.text(x + 18, y, kind, quiet=True).set("font-size", "12")
        x += text_width(kind) + 36
    return y


def _draw_key(canvas: Canvas, numbered: Sequence[str], y: float) -> float:
    widths = [text_width(text) + 12 for text in numbered]
    # The columns suit the usual name, and a longer one takes two.
    column = (canvas.width - 8) / max(1, (canvas.width - 8) // (median(widths or [1]) + 8))
    x, y = float(canvas.width), y + 5 * bool(numbered)
    for text, width in zip(numbered, widths, strict=True):
        if x + width > canvas.width:
            x, y = 8, y + LINE_HEIGHT
        canvas.text(x, y, text).set("font-size", "12")
        x += column * math.ceil(width / column)
    return y
