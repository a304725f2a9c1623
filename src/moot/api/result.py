"""A result that knows its folder, and how to show itself."""

import io
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import msgspec

from moot.schema import result as figures
from moot.schema.manifest import Manifest
from moot.store.store import Store
from moot.util.blocking import run_blocking
from moot.util.errors import MootError

if TYPE_CHECKING:
    import polars as pl

TableName = Literal["arms", "tasks", "outcomes", "turns", "calls"]


class Result(figures.StudyResult, dict=True, kw_only=True):
    """Its fields are those of the JSON result."""

    @property
    def folder(self) -> Path:
        folder: Path = self.__dict__["folder"]
        return folder

    def to_dict(self) -> dict[str, Any]:
        """As `--json` prints it."""
        plain: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self))
        return plain

    def frame(self, table: TableName = "arms") -> "pl.DataFrame":
        """A row for each arm and baseline, or one of the tables that `moot export` writes."""
        from moot.results.tables import read_table

        return _arms_frame(self) if table == "arms" else read_table(self._own_folder(), table)

    def report(self, *, text: bool = True) -> Path:
        """Write what `moot report` does, and give the page's path. `text=False` leaves out task and model text."""
        from moot.report.files import write_report

        return run_blocking(write_report(self._own_folder(), text=text)).page

    def _own_folder(self) -> Path:
        if _latest(self.folder) != self.__dict__["manifest"]:
            raise MootError(
                f"{self.folder} has been run with another study or limit since. Run this one again, which replays "
                "its stored calls, or give each study its own `out`."
            )
        return self.folder

    def __str__(self) -> str:
        from rich.console import Console

        from moot.report import terminal

        page = io.StringIO()
        terminal.show(self, Console(file=page, width=120, highlight=False, force_jupyter=False, color_system=None))
        return page.getvalue()

    def __repr__(self) -> str:
        verdicts = "".join(f", {c.name}: {c.verdict}" for c in (*self.comparisons, *self.contrasts))
        return f"<Result of {self.name}: {self.tasks} tasks{'' if self.complete else ', not complete'}{verdicts}>"

    def _repr_html_(self) -> str:
        from moot.report.notebook import fragment

        return fragment(self)


def _arms_frame(result: Result) -> "pl.DataFrame":
    import polars as pl

    verdicts = {comparison.team: comparison for comparison in result.comparisons}
    rows = []
    for name, arm in result.arms.items():
        compared = verdicts.get(name)
        rows.append(_row(name, None, arm, 1.0, compared, compared.verdict if compared else None))
        rows += [_row(b.name, name, b, b.runs, b, None) for b in (compared.baselines if compared else ())]
    words, counts = ("arm", "baseline_of", "protocol", "verdict"), ("unanswered", "missing")
    schema = {name: pl.String if name in words else pl.Int64 if name in counts else pl.Float64 for name in rows[0]}
    return pl.DataFrame(rows, schema)


def _row(
    name: str,
    team: str | None,
    arm: figures.ArmResult | figures.BaselineResult,
    runs: float | None,
    compared: figures.Comparison | figures.BaselineResult | None,
    verdict: str | None,
) -> dict[str, Any]:
    low, high = (compared and compared.interval) or (None, None)
    return {
        "arm": name,
        "baseline_of": team,
        "protocol": arm.protocol,
        "runs": runs,
        "accuracy": arm.accuracy,
        "difference": compared and compared.difference,
        "low": low,
        "high": high,
        "verdict": verdict,
        "unanswered": arm.unanswered,
        "missing": arm.missing,
        **msgspec.structs.asdict(arm.charged),
    }


def _latest(folder: Path) -> Manifest | None:
    with Store(folder, write=False) as store:
        return store.latest("manifest", Manifest)


def in_folder(result: figures.StudyResult, folder: Path) -> Result:
    placed = Result(**msgspec.structs.asdict(result))
    placed.__dict__.update(folder=folder.resolve(), manifest=_latest(folder))
    return placed
