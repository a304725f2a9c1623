"""CSV and its relatives."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from moot.tasks.formats import limits
from moot.tasks.formats.grid import Grid, recognised
from moot.util.errors import MootError

_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t]*(?=\n)', re.IGNORECASE)


def read_delimited(text: str, file: str, expect: Sequence[str], *, tabs: bool) -> tuple[Grid, str]:
    """The grid and the delimiter that was found."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.FIELD_CHARACTERS))
    if hint := _EXCEL_HINT.match(text):
        text, delimiter = text[hint.end() :], hint.group(1)
    else:
        # csv.Sniffer is misled by a title above the header and by decimal commas.
        delimiter = max("\t,;|" if tabs else ",\t;|", key=lambda candidate: _fit(text, candidate, expect))
    grid: Grid = []
    number = 0
    try:
        for number, cells in _records(text, delimiter, strict=True):
            if any(map(str.strip, cells)):
                grid.append((number, cells))
    except csv.Error as error:
        place = f"{file}, row {number + 1}"
        if "field limit" in str(error):
            raise limits.too_long(place) from None
        if unquoted := _without_quoting(text, delimiter):
            return unquoted, delimiter
        raise MootError(
            f"{place}: a double quote is not closed, or stands alone inside a quoted value. "
            'Put the whole value in quotes and write each quote within it as "".'
        ) from None
    # In tab-separated text that quotes nothing, two stray quotes would swallow the rows between them.
    if delimiter == "\t" and any("\t" in cell and "\n" in cell for _, cells in grid for cell in cells):
        grid = _without_quoting(text, delimiter) or grid
    return grid, delimiter


def _records(text: str, delimiter: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    # io.StringIO would copy the whole text, at four bytes a character, for each delimiter that is tried.
    lines = (line[0] for line in re.finditer(r"[^\n]*\n|[^\n]+", text))
    return enumerate(csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ", strict=strict), 1)


def _fit(text: str, delimiter: str, expect: Sequence[str]) -> tuple[int, float]:
    """How well a delimiter explains the first rows: by the header that it reveals, then by even widths."""
    grid: Grid = []
    with suppress(csv.Error):
        grid.extend(record for record in islice(_records(text, delimiter, strict=False), 60) if record[1])
    widths = Counter(len(cells) for _, cells in grid if len(cells) > 1)
    if not widths:
        return 0, 0
    names = max(recognised(grid, expect))
    return names if names > 1 else 0, max(widths.values()) / len(grid)


def _without_quoting(text: str, delimiter: str) -> Grid | None:
    """The grid of a file in which quotes are ordinary characters, if it reads evenly that way."""
    grid = [(number, line.split(delimiter)) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    cells = (cell.strip() for _, row in grid for cell in row)
    quoted = any(cell.startswith('"') and (cell.endswith('"') or cell.count('"') % 2) for cell in cells)
    return None if len({len(row) for _, row in grid}) > 1 or (quoted and delimiter != "\t") else grid
