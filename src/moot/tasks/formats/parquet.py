"""Reads Parquet files."""

from pathlib import Path

from moot.tasks.formats import limits
from moot.tasks.formats.sheet import Row
from moot.util.errors import MootError


def read_parquet(path: Path, file: str) -> list[Row]:
    import polars

    try:
        frame = polars.scan_parquet(path, glob=False)
        limits.check_cells(frame.select(polars.len()).collect().item() * len(frame.collect_schema()), file)
        table = frame.collect()
    except (polars.exceptions.PolarsError, polars.exceptions.PanicException, OSError) as error:
        raise MootError(f"{file} is not a readable Parquet file: {str(error).splitlines()[0]}") from None
    limits.check_size(int(table.estimated_size()), file)
    # Widening a 32-bit 0.1 would make the gold 0.10000000149.
    table = table.with_columns(polars.col(polars.Float32).cast(polars.String).cast(polars.Float64))
    rows = [Row(cells, f"{file}, row {number}") for number, cells in enumerate(table.iter_rows(named=True), 1)]
    for row in rows:
        limits.check_value(row.cells, row.place)
    return rows
