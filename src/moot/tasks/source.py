"""All the tasks of one source, and what was understood of it."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from moot.records.question import Task
from moot.tasks.benchmarks import BENCHMARKS, benchmark_named, fetch
from moot.tasks.columns import described, expected, find_columns, starts_with_data
from moot.tasks.draft import Draft
from moot.tasks.drafting import draft_rows
from moot.tasks.files import find_files, is_pattern, stem
from moot.tasks.formats import limits
from moot.tasks.formats.jsons import from_objects
from moot.tasks.formats.sheet import Row, Sheet, quoted
from moot.tasks.generators.catalogue import GENERATORS, PREFIX, generate
from moot.tasks.golds import settle
from moot.tasks.labels import one_spelling
from moot.tasks.rows import format_of, read_rows
from moot.tasks.shapes import flatten
from moot.tasks.spec import TaskSource
from moot.util.errors import MootError, did_you_mean
from moot.util.hashing import fingerprint

GENERATED_TASKS = 200
GENERATED_EXAMPLES = 2
_FEWEST_CLUSTERS = 10
_FOR_GENERATORS = {"path", "name", "limit", "difficulty", "grader"}


class Reading(Struct, kw_only=True):
    name: str
    format: str
    tasks: list[Task] = []
    places: list[str] = []
    columns: dict[str, str] = {}
    unread: list[str] = []
    revision: str | None = None
    warnings: list[str] = []


def read_source(source: TaskSource, base: Path, seed: int, *, examples: bool = False) -> Reading:
    path = source.path or "rows"
    reading = Reading(name=source.name or stem(Path(path).name) or "tasks", format="")
    if source.rows is not None:
        return _read_sheets([_sheet_of(source)], source, reading, examples, name_files=False)
    files = {} if path in GENERATORS else find_files(path, base, reading.warnings)
    by_part = False
    if files:
        _refuse_options(source, {"split", "revision", "difficulty"}, "a file")
        if is_pattern(path) and not source.name and len(files) > 1:
            reading.name = next(iter(files.values())).parent.name or "tasks"
    elif path.startswith(PREFIX) and not format_of(Path(path)):
        return _generated(source, seed, examples)
    elif benchmark := benchmark_named(path):
        _refuse_options(source, {"difficulty"}, "a benchmark")
        files, reading.revision = fetch(benchmark, source, examples=examples)
        defaults = {key: value for key, value in benchmark.options.items() if getattr(source, key) is None}
        source = source.model_copy(update=defaults)
        reading.name = source.name or (benchmark.repository.partition("/")[2] if "/" in path else path)
        by_part = len(benchmark.parts) > 1
    else:
        raise _not_found(path, base)
    sheets = (
        read_rows(
            file,
            expect=expected(source),
            sheet=source.sheet,
            encoding=source.encoding,
            headless=lambda grid: starts_with_data(grid, source),
            name=name,
        )
        for name, file in files.items()
    )
    return _read_sheets(sheets, source, reading, examples, name_files=by_part or len(files) > 1)


def read_sheet(sheet: Sheet, source: TaskSource) -> Reading:
    """The tasks in rows that were read elsewhere, one for each row."""
    return _read_sheets([sheet], source, Reading(name=stem(sheet.file), format=""), examples=False, name_files=False)


def _refuse_options(source: TaskSource, keys: set[str], what: str) -> None:
    for key in sorted(keys):
        if getattr(source, key):
            raise MootError(f"{source.path or 'rows'}: `{key}` does not apply to {what}. Remove it.")


def _not_found(path: str, base: Path) -> MootError:
    target = base / path
    if is_pattern(path) or target.is_dir():
        return MootError(f"Found no CSV, TSV, JSON, JSON Lines, Parquet or workbook files in {target}.")
    if not target.suffix and len(Path(path).parts) == 1:
        return MootError(
            f"{path!r} is no file, benchmark or generator. {did_you_mean(path, [*BENCHMARKS, *GENERATORS])}"
        )
    beside = [file.name for file in target.parent.glob("*") if format_of(file)]
    return MootError(f"There is no file {target}. {did_you_mean(target.name, beside) if beside else ''}".strip())


def _generated(source: TaskSource, seed: int, examples: bool) -> Reading:
    _refuse_options(source, TaskSource.model_fields.keys() - _FOR_GENERATORS, "a generator")
    count = source.limit or (GENERATED_EXAMPLES if examples else GENERATED_TASKS)
    tasks = generate(str(source.path), count, difficulty=source.difficulty, seed=seed, examples=examples)
    if source.grader:
        tasks = [replace(task, question=replace(task.question, grader=source.grader)) for task in tasks]
    name = str(source.path).removeprefix(PREFIX) + (f"-difficulty-{source.difficulty}" if source.difficulty else "")
    return Reading(name=source.name or name, format="generated", tasks=tasks, places=[task.id for task in tasks])


def _sheet_of(source: TaskSource) -> Sheet:
    _refuse_options(source, {"split", "revision", "difficulty"}, "`rows`")
    name = source.name or "rows"
    rows = [Row(dict(cells), f"{name}, row {number}") for number, cells in enumerate(source.rows or (), 1)]
    if not rows:
        raise MootError("`rows` is empty: there are no tasks.")
    for row in rows:
        limits.check_value(row.cells, row.place)
    return from_objects(rows, Sheet(file=name, format="rows", columns=[], rows=[]), expected(source))


def _read_sheets(
    sheets: Iterable[Sheet], source: TaskSource, reading: Reading, examples: bool, *, name_files: bool
) -> Reading:
    by_file: dict[str, list[Draft]] = {}
    formats: dict[str, None] = {}
    for sheet in sheets:
        flatten(sheet)
        columns = find_columns(sheet, source)
        by_file[sheet.file] = draft_rows(sheet, columns, source)
        roles, unread = described(columns, sheet)
        reading.columns = roles | reading.columns
        reading.unread = list(dict.fromkeys([*reading.unread, *unread]))
        reading.warnings += sheet.warnings
        formats[sheet.format] = None
    drafts = [draft for in_file in by_file.values() for draft in in_file]
    _identify(by_file, name_files)
    settle(drafts, source, reading.warnings, examples=examples)
    slices = one_spelling([draft.slice for draft in drafts], f"{drafts[0].file}, slices", reading.warnings)
    for draft, name in zip(drafts, slices, strict=True):
        draft.slice = name
    if "cluster" not in source.columns and not any(draft.cluster for draft in drafts) and _cluster_by_passage(drafts):
        reading.columns["cluster"] = reading.columns["evidence"]
    reading.format = ", ".join(formats)
    reading.tasks = [draft.task(source.grader) for draft in drafts]
    reading.places = [draft.place for draft in drafts]
    return reading


def _identify(by_file: dict[str, list[Draft]], name_files: bool) -> None:
    """A row without an id gets its position. With several files, each is a slice, and may have to prefix its ids."""
    for drafts in by_file.values():
        first: dict[str, Draft] = {}
        for number, draft in enumerate(drafts, 1):
            draft.id = draft.id or str(number)
            if (earlier := first.setdefault(draft.id, draft)) is not draft:
                raise MootError(
                    f"{draft.place}: the id {quoted(draft.id)} is repeated from {earlier.place}. "
                    "Make ids unique, or set `columns: {id: null}` to number the rows."
                )
    if not name_files:
        return
    ids = [draft.id for drafts in by_file.values() for draft in drafts]
    stems, clash = Counter(map(stem, by_file)), len(set(ids)) < len(ids) or len(by_file) == 1
    for file, drafts in by_file.items():
        name = stem(file) if stems[stem(file)] == 1 else file
        for draft in drafts:
            draft.id = f"{name}/{draft.id}" if clash else draft.id
            # One file for each task, as MATH was published, makes no slices; nor do a table's shards.
            if not draft.slice and len(ids) > len(by_file) and "-of-0" not in name:
                draft.slice = name


def _cluster_by_passage(drafts: list[Draft]) -> bool:
    """Questions on one passage rise and fall together. A few shared documents, though, would leave too few clusters."""
    keys = [fingerprint(draft.evidence)[:12] if draft.evidence else draft.id for draft in drafts]
    counts = Counter(keys)
    if len(counts) < _FEWEST_CLUSTERS or len(counts) == len(keys):
        return False
    for draft, key in zip(drafts, keys, strict=True):
        draft.cluster = key if counts[key] > 1 else ""
    return True
