"""Lines and tables for the terminal."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from moot.util.text import escape_controls

_WIDTH_OF_A_FILE = 120
_WIDEST_COLUMN = 28
"""A wider one wraps."""


def line(text: str, style: str = "") -> Text:
    """Names and messages may hold anything, so none is read as markup."""
    return Text(escape_controls(text), style=style)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], *, left: int = 1) -> RenderableType:
    """The first `left` columns hold words, and the rest figures. Too many columns go on in a further table."""
    cells = [headings, *rows]
    widths = [2 + min(max(len(row[n]) for row in cells), _WIDEST_COLUMN) for n in range(len(headings))]
    parts: list[list[int]] = [list(range(left))]
    for number in range(left, len(headings)):
        if len(parts[-1]) > left and sum(widths[n] for n in (*parts[-1], number)) > _WIDTH_OF_A_FILE:
            parts.append(list(range(left)))
        parts[-1].append(number)
    return Group(*(_grid([[row[n] for n in part] for row in cells], left) for part in parts))


def _grid(cells: Sequence[Sequence[str]], left: int) -> Table:
    grid = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True, padding=(0, 1, 0, 0))
    for number, heading in enumerate(cells[0]):
        grid.add_column(line(heading), justify="left" if number < left else "right", overflow="fold")
    for row in cells[1:]:
        grid.add_row(*map(line, row))
    return grid


def console() -> Console:
    screen = Console(highlight=False)
    return screen if screen.is_terminal else Console(highlight=False, width=max(screen.width, _WIDTH_OF_A_FILE))


def show_blocks(blocks: Iterable[Sequence[RenderableType]], on: Console | None = None) -> None:
    """With a blank line between those that hold anything."""
    on = on or console()
    for number, block in enumerate(filter(None, blocks)):
        if number:
            on.print()
        for part in block:
            on.print(part)
