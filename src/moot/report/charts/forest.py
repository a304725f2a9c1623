"""Estimates with their intervals, one to a row."""

from collections.abc import Sequence
from dataclasses import dataclass

from moot.analysis.intervals import Interval
from moot.report.blocks import Chart
from moot.report.charts import axes
from moot.report.charts.canvas import CHAR_WIDTH, LINE_HEIGHT, WIDTH, Canvas, SeriesStyle, shorten
from moot.report.formatting import format_interval, format_points

_LEFT, _RIGHT = 24, WIDTH - 24
_ROW, _TRACK = 44, 20
_BOLD = 1.1
_MAX_ROWS = 15


@dataclass(frozen=True)
class Estimate:
    name: str
    value: float | None
    interval: Interval | None
    main: bool = True


def forest_plot(
    title: str, axis_title: str, estimates: Sequence[Estimate], margin: float = 0.0, caption: str = ""
) -> list[Chart]:
    """Chart the differences against zero and the margin, in parts that each fit on paper. Unknown ones are left out."""
    known = [(estimate, estimate.value) for estimate in estimates if estimate.value is not None]
    if not known:
        return []
    ends = [end for estimate, value in known for end in (value, *(estimate.interval or ()))]
    x_axis = axes.differences(axis_title, [*ends, -1.3 * margin, 1.3 * margin])
    first, *rest = (known[start : start + _MAX_ROWS] for start in range(0, len(known), _MAX_ROWS))
    continued = (Chart(f"{title}, continued", _draw(title, part, x_axis, margin)) for part in rest)
    return [Chart(title, _draw(title, first, x_axis, margin), caption), *continued]


def _draw(title: str, known: Sequence[tuple[Estimate, float]], x_axis: axes.Axis, margin: float) -> str:
    canvas = Canvas(title)

    def x_of(value: float) -> float:
        return x_axis.position(value, _LEFT, _RIGHT)

    top = 21 - _ROW
    for estimate, value in known:
        top += _ROW
        figures = format_points(value) + (f" ({format_interval(estimate.interval)})" if estimate.interval else "")
        canvas.text(2, top - 6, shorten(estimate.name, WIDTH / _BOLD), bold=estimate.main)
        if CHAR_WIDTH * (_BOLD * len(estimate.name) + len(figures)) > WIDTH - 10:
            top += LINE_HEIGHT
        canvas.text(WIDTH - 2, top - 6, figures, "end", quiet=not estimate.main)
        for tick in x_axis.ticks:
            canvas.line(x_of(tick), top, x_of(tick), top + _TRACK, 0.14 if tick else 0.9)
        if margin:
            canvas.add("rect", x=x_of(-margin), y=top, width=x_of(margin) - x_of(-margin), height=_TRACK, opacity=0.12)
            for edge in (-margin, margin):
                canvas.line(x_of(edge), top, x_of(edge), top + _TRACK, 0.6, "2 2")
        style, middle = SeriesStyle(0, filled=estimate.main), top + _TRACK / 2
        if estimate.interval:
            low, high = map(x_of, estimate.interval)
            bar = f"M{low:.1f} {middle - 4}v8m0-4H{high:.1f}m0-4v8"
            canvas.stroke(bar, style, width=2.2 if estimate.main else 1.2)
        canvas.marker(x_of(value), middle, style, f"{estimate.name}: {figures}", 1.25)
    bottom = top + _TRACK + 5
    canvas.line(_LEFT, bottom, _RIGHT, bottom, 0.6)
    for tick in x_axis.ticks:
        canvas.text(x_of(tick), bottom + 16, x_axis.label(tick), "middle", quiet=True)
    height = canvas.caption(bottom + 19, x_axis.title)
    if margin:
        height = canvas.caption(height, f"Shaded: the margin of ±{100 * margin:.3g} points")
    return canvas.svg(height + 8)
