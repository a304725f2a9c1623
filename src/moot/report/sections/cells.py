"""Diagnostic figures as table cells."""

from collections.abc import Mapping, Sequence

from moot.analysis.diagnostics.glossary import GLOSSARY, Scale
from moot.analysis.figures import Figure
from moot.analysis.intervals import Interval
from moot.report.blocks import TableCell, TaskLink
from moot.report.formatting import format_amount, format_percent, format_points


def format_value(number: float | None, scale: Scale = "rate") -> str:
    if scale == "number":
        return "-" if number is None else f"{number:.2f}"
    return format_percent(number) if scale == "rate" else format_points(number)


def format_range(interval: Interval | None, scale: Scale = "rate") -> str:
    return f"{format_value(interval[0], scale)} to {format_value(interval[1], scale)}" if interval else "-"


def format_count(figure: Figure) -> str:
    return f"{format_amount(figure.count)} of {figure.of:,}"


def figure_cell(figure: Figure | None, arm: str = "", title: str = "", scale: Scale = "rate") -> TableCell:
    """The figure's value and count. Given an `arm`, the cell links to the tasks that the figure counts."""
    if figure is None or figure.value is None:
        return TableCell("-")
    link = TaskLink(arm, title, figure.tasks) if arm and figure.tasks else None
    return TableCell(
        format_value(figure.value, scale), detail=format_count(figure) if scale == "rate" else "", link=link
    )


def figure_cells(figures: Mapping[str, Figure], names: Sequence[str], arm: str, where: str) -> list[TableCell]:
    return [figure_cell(figures.get(n), arm, f"{GLOSSARY[n].title}, {where}", GLOSSARY[n].scale) for n in names]


def figure_titles(names: Sequence[str]) -> list[str]:
    return [GLOSSARY[name].title for name in names]
