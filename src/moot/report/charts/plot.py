"""Curves and points between two axes."""

from collections.abc import Sequence
from dataclasses import dataclass

from moot.analysis.intervals import Interval
from moot.report.blocks import Chart
from moot.report.charts import axes
from moot.report.charts.canvas import CHAR_WIDTH, LINE_HEIGHT, WIDTH, Canvas, SeriesStyle, shorten
from moot.report.formatting import format_percent

_LEFT, _RIGHT, _TOP, _BOTTOM = 58, WIDTH - 22, 18, 238
_LEGEND_KEY_WIDTH = 34


@dataclass(frozen=True)
class Point:
    x: float
    rate: float
    interval: Interval | None = None
    tag: str = ""
    """A short label that is drawn above the point if there is room."""
    name: str = ""


@dataclass(frozen=True)
class Series:
    name: str
    points: Sequence[Point]
    style: SeriesStyle
    joined: bool = True


def line_chart(title: str, x_axis: axes.Axis, y_title: str, series: Sequence[Series], caption: str = "") -> Chart:
    series = [item for item in series if item.points]
    y_axis = axes.rates(y_title, (y for item in series for p in item.points for y in (p.rate, *(p.interval or ()))))
    canvas = Canvas(title)
    _draw_axes(canvas, x_axis, y_axis)
    tags: list[tuple[float, float, str]] = []
    for item in series:
        positions = [(x_axis.position(p.x, _LEFT, _RIGHT), y_axis.position(p.rate, _BOTTOM, _TOP)) for p in item.points]
        if item.joined:
            canvas.stroke("M" + "L".join(f"{x:.1f} {y:.1f}" for x, y in positions), item.style, dashed=True)
        for point, (x, y) in zip(item.points, positions, strict=True):
            if point.interval:
                low, high = (y_axis.position(end, _BOTTOM, _TOP) for end in point.interval)
                canvas.stroke(f"M{x - 3:.1f} {low:.1f}h6m-3 0V{high:.1f}m-3 0h6", item.style, width=1.1)
            tooltip = f"{point.name or item.name}: {format_percent(point.rate)}"
            canvas.marker(x, y, item.style, tooltip, 0.85 if item.joined or point.tag else 1.3)
            if point.tag:
                tags.append((y, x, point.tag))
    _draw_tags(canvas, tags)
    return Chart(title, canvas.svg(_draw_legend(canvas, series, _BOTTOM + 64) + 10), caption)


def _draw_tags(canvas: Canvas, tags: list[tuple[float, float, str]]) -> None:
    """Draw the tags that do not overlap, preferring higher points and then cheaper ones."""
    written: list[tuple[float, float]] = []
    for y, x, tag in sorted(tags):
        if all(abs(x - other_x) > 16 or abs(y - other_y) > 11 for other_x, other_y in written):
            written.append((x, y))
            canvas.text(x, y - 8, tag, "middle").set("font-size", "11")


def _draw_axes(canvas: Canvas, x_axis: axes.Axis, y_axis: axes.Axis) -> None:
    for tick in y_axis.ticks:
        y = y_axis.position(tick, _BOTTOM, _TOP)
        canvas.line(_LEFT, y, _RIGHT, y)
        canvas.text(_LEFT - 6, y + 4, y_axis.label(tick), "end", quiet=True)
    canvas.line(_LEFT, _BOTTOM, _RIGHT, _BOTTOM, 0.6)
    for tick in x_axis.ticks:
        x = x_axis.position(tick, _LEFT, _RIGHT)
        canvas.line(x, _BOTTOM, x, _BOTTOM + 4, 0.6)
        canvas.text(x, _BOTTOM + 18, x_axis.label(tick), "middle", quiet=True)
    canvas.text((_LEFT + _RIGHT) / 2, _BOTTOM + 38, x_axis.title, "middle", quiet=True)
    canvas.text(-(_TOP + _BOTTOM) / 2, 12, y_axis.title, "middle", quiet=True).set("transform", "rotate(-90)")


def _draw_legend(canvas: Canvas, series: Sequence[Series], y: float) -> float:
    x = start = 8.0
    for item in series:
        name = shorten(item.name, WIDTH - start - _LEGEND_KEY_WIDTH)
        width = _LEGEND_KEY_WIDTH + CHAR_WIDTH * len(name)
        if x > start and x + width > WIDTH:
            x, y = start, y + LINE_HEIGHT + 2
        if item.joined:
            canvas.stroke(f"M{x:.1f} {y - 4}h28", item.style, dashed=True)
        canvas.marker(x + 14, y - 4, item.style, size=0.85 if item.joined else 1.3)
        canvas.text(x + _LEGEND_KEY_WIDTH, y, name)
        x += width + 16
    return y
