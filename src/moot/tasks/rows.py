"""Reads a file in any supported format as rows that know their place in it."""

import gzip
import re
import zlib
from collections.abc import Sequence
from pathlib import Path

from moot.tasks.formats import limits
from moot.tasks.formats.delimited import read_delimited
from moot.tasks.formats.encoding import decode
from moot.tasks.formats.grid import HeaderlessCheck, fill_from_grid
from moot.tasks.formats.json_rows import fill_from_objects, read_json
from moot.tasks.formats.parquet import read_parquet
from moot.tasks.formats.sheet import Sheet
from moot.tasks.formats.workbook import read_workbook
from moot.util.errors import MootError

_FORMATS = {
    ".csv": "csv", ".tsv": "tsv", ".tab": "tsv", ".json": "json", ".jsonl": "jsonl", ".ndjson": "jsonl",
    ".parquet": "parquet", ".xlsx": "xlsx", ".xlsm": "xlsx", ".xlsb": "xlsb", ".xls": "xls", ".ods": "ods",
}  # fmt: skip
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_FENCE = re.compile(r"\s*```[\w-]*[ \t\r]*(?=\n)")
OPENS_AS_JSON = re.compile(r'\s*+(?:\{\s*+"|\[\s*+[{\[])')


def format_of(path: Path) -> str | None:
    """Return the format that the file's extension names."""
    return _FORMATS.get(Path(path.name.lower().removesuffix(".gz")).suffix)


def read_rows(
    path: Path,
    *,
    expect: Sequence[str] = (),
    sheet: str | None = None,
    encoding: str | None = None,
    headless: HeaderlessCheck | None = None,
    name: str | None = None,
    keep_returns: bool = False,
) -> Sheet:
    """Read a table or JSON file, whatever its encoding, delimiter and wrapping. It has at least one row.

    `expect` lists likely column names. They locate the header and the sheet, and a column that differs from one only
    in case, spaces or punctuation is renamed to it. `headless` says whether a grid starts with data, and `name` is
    what messages call the file. `keep_returns` leaves carriage returns in cells, as a patch needs. Show the
    result's `warnings` to the user.
    """
    table = Sheet(file=name or path.name, format=format_of(path) or "csv", folder=path.parent)
    content = read_text(path, table, encoding, keep_returns=keep_returns)
    if content is None and table.format == "parquet":
        fill_from_objects(read_parquet(path, table.file), table, expect)
    elif content is None:
        fill_from_grid(read_workbook(path, table.file, expect, sheet, table.warnings), table, expect, headless)
    elif table.format.startswith("json") or OPENS_AS_JSON.match(content):
        read_json(content, table, expect, sheet, headless)
    else:
        grid, table.delimiter = read_delimited(content, table.file, expect, tabs=table.format == "tsv")
        table.format = "tsv" if table.delimiter == "\t" else "csv"
        fill_from_grid(grid, table, expect, headless)
    if not table.rows:
        raise MootError(f"{table.file} has {'a header but no rows' if table.columns else 'no rows: it is empty'}.")
    return table


def read_text(path: Path, table: Sheet, encoding: str | None = None, *, keep_returns: bool = False) -> str | None:
    """Return the file's text. For a binary format, which its content shows, set `table.format` and return None."""
    try:
        limits.check_size(path.stat().st_size, table.file)
        return _read_content(path, table, encoding, keep_returns)
    except OSError as error:
        raise MootError(f"Cannot read {path}: {error.strerror or error}.") from None


def _read_content(path: Path, table: Sheet, encoding: str | None, keep_returns: bool) -> str | None:
    with path.open("rb") as stream:
        start = stream.peek(4)[:4]
        if start == b"PAR1":
            table.format = "parquet"
            return None
        if start in _WORKBOOK_SIGNATURES:
            table.format = table.format if table.format in ("xls", "xlsb", "ods") else "xlsx"
            return None
        data = bytearray()
        source = gzip.GzipFile(fileobj=stream) if start.startswith(b"\x1f\x8b") else stream
        try:
            while chunk := source.read(1 << 22):
                data += chunk
                limits.check_size(len(data), table.file)
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise MootError(f"{table.file} is a damaged or unfinished gzip file. Fetch or pack it again.") from None
    if data and (table.format in ("parquet", "xlsx", "xlsb", "ods") or start in (b"%PDF", b"\x89PNG")):
        raise MootError(f"{table.file} is damaged, or is not CSV, TSV, JSON, JSON Lines, Parquet or a workbook.")
    text = decode(data, table.file, encoding, table.warnings, fix="save it as UTF-8, or for tasks set `encoding`")
    if not (keep_returns and "\n" in text):
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return _strip_code_fence(text.removesuffix("\x1a"))


def _strip_code_fence(text: str) -> str:
    """Remove the code fence around a table that was pasted from a chat. Line numbers stay as they were."""
    opening = _FENCE.match(text)
    if opening and text.rstrip().endswith("\n```"):
        return "\n" * opening.group().count("\n") + text[opening.end() :].rstrip().removesuffix("```")
    return text
