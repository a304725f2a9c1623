"""Exporting a study's tables as Parquet, CSV or JSON Lines, a batch at a time."""

import filecmp
import re
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import polars as pl

from moot.results.swe_bench import write_predictions
from moot.results.tables import SCHEMAS, Record, read_batches, table_names, to_frame
from moot.store.store import Store
from moot.util.errors import MootError

Batches = AsyncIterator[list[Record]]

_FORMULA_START = re.compile(r"[\t\r\n]|[\s\ufeff]*+[=+\-@＝＋－＠]")
_NEGATIVE_NUMBER = re.compile(r"-(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_ROW_GROUP_SIZE = 2000


async def export(
    folder: Path, out: Path, *, format: str, force: bool = False, notify: Callable[[str], None] = lambda _: None
) -> dict[str, tuple[Path, int]]:
    """Write the tables and any patches, and return each file's path and rows. None is placed until all are done."""
    with Store(folder, write=False) as store:
        names = table_names(store)
        # One snapshot for all the tables, even while a run goes on writing.
        store.database.one("BEGIN")
        out.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".moot-", dir=out) as scratch:
            drafts = {name: Path(scratch, f"{name}.{format}") for name in names}
            written = {}
            for name, draft in drafts.items():
                async with aclosing(read_batches(store, name, notify)) as table:
                    written[name] = out / draft.name, await _WRITERS[format](name, table, draft)
            for draft, rows in write_predictions(store, Path(scratch, "predictions")).items():
                name = f"predictions/{draft.stem}"
                drafts[name], written[name] = draft, (out / "predictions" / draft.name, rows)
            for name, (path, _) in written.items():
                if path.exists() and not force and not filecmp.cmp(path, drafts[name], shallow=False):
                    raise MootError(f"{path} exists and differs. Choose another --out, or replace it with --force.")
            for name, (path, _) in written.items():
                path.parent.mkdir(exist_ok=True)
                drafts[name].replace(path)
    return written


def csv_cell(value: object) -> str:
    """A value as a CSV cell. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if not isinstance(value, str | list):
        return "" if value is None else str(value).lower()
    text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
    if _NEGATIVE_NUMBER.fullmatch(text):
        return text
    # Quotes keep text in one cell where a spreadsheet splits at semicolons, and tell empty text from null.
    return '"' + "'" * bool(_FORMULA_START.match(text)) + text.replace('"', '""') + '"'


async def _write_csv(name: str, table: Batches, path: Path) -> int:
    rows = 0
    with path.open("w", encoding="utf-8", newline="") as stream:
        stream.write(",".join(SCHEMAS[name]) + "\n")
        async for batch in table:
            stream.writelines(",".join(csv_cell(row[column]) for column in SCHEMAS[name]) + "\n" for row in batch)
            rows += len(batch)
    return rows


async def _write_jsonl(name: str, table: Batches, path: Path) -> int:
    rows, encoder = 0, msgspec.json.Encoder()
    with path.open("wb") as stream:
        async for batch in table:
            stream.write(encoder.encode_lines(batch))
            rows += len(batch)
    return rows


async def _write_parquet(name: str, table: Batches, path: Path) -> int:
    rows, parts = 0, list[Path]()
    async for batch in table:
        parts.append(path.with_suffix(f".{len(parts)}"))
        to_frame(name, batch).write_parquet(parts[-1])
        rows += len(batch)
    pl.scan_parquet(parts, glob=False).sink_parquet(path, row_group_size=_ROW_GROUP_SIZE)
    return rows


_WRITERS = {"parquet": _write_parquet, "csv": _write_csv, "jsonl": _write_jsonl}
