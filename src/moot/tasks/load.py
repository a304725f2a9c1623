"""From a study's sources to its tasks."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from moot.grading.kinds import gold_problem
from moot.records.question import Task
from moot.tasks.formats.sheet import plain, some
from moot.tasks.source import Reading, read_source
from moot.tasks.spec import TaskSource
from moot.util.errors import MootError, did_you_mean
from moot.util.hashing import digest

BENCHMARK_EXAMPLES = 4


class Origin(Struct, frozen=True, kw_only=True):
    """What was understood of one source."""

    name: str
    format: str
    kind: str
    """Several are joined by commas."""
    columns: dict[str, str] = {}
    """The columns that were read, by what they hold."""
    unread: tuple[str, ...] = ()
    count: int
    """Tasks taken, after `subsets`, `ids` and `limit`."""
    available: int
    revision: str | None = None
    """The commit of a benchmark from the hub."""


class TaskSet(Struct, frozen=True):
    tasks: list[Task]
    warnings: list[str]
    origins: list[Origin]


def load_tasks(sources: Sequence[TaskSource], *, base: Path, seed: int = 0) -> TaskSet:
    """Every source's tasks, in file order. Paths are relative to `base`."""
    if not sources:
        raise MootError("There are no tasks: `tasks` is an empty list.")
    loaded = TaskSet([], [], [])
    places: list[str] = []
    taken: set[str] = set()
    names: Counter[str] = Counter()
    for source in sources:
        reading = read_source(source, base, seed)
        names[reading.name] += 1
        name = reading.name if names[reading.name] == 1 else f"{reading.name}-{names[reading.name]}"
        # Earlier sources keep their ids, and so their recorded calls, when a study gains another.
        prefix = ""
        while any(prefix + task.id in taken for task in reading.tasks):
            prefix += f"{name}/"
        taken.update(prefix + task.id for task in reading.tasks)
        chosen = _chosen(reading, source, source.limit, seed)
        for task, place in chosen:
            if prefix:
                task = replace(task, question=replace(task.question, id=prefix + task.id))
            loaded.tasks.append(_placed(task, source, name, alone=len(sources) == 1))
            places.append(place)
        loaded.warnings.extend(warning for warning in reading.warnings if warning not in loaded.warnings)
        loaded.origins.append(
            Origin(
                name=name,
                format=reading.format,
                kind=", ".join(dict.fromkeys(task.question.kind for task, _ in chosen)),
                columns=reading.columns,
                unread=tuple(reading.unread),
                count=len(chosen),
                available=len(reading.tasks),
                revision=reading.revision,
            )
        )
    loaded.warnings.extend(_repeats(loaded.tasks, places))
    return loaded


def load_examples(source: TaskSource, *, base: Path) -> list[Task]:
    """Worked examples: `gold.working` holds the steps, without a closing answer line. The same for every seed."""
    reading = read_source(source, base, 0, examples=True)
    limit = source.limit or (BENCHMARK_EXAMPLES if reading.revision and not source.ids else None)
    return [task for task, _ in _chosen(reading, source, limit, 0)]


def _chosen(reading: Reading, source: TaskSource, limit: int | None, seed: int) -> list[tuple[Task, str]]:
    located = list(zip(reading.tasks, reading.places, strict=True))
    if source.subsets:
        slices = {plain(task.slice): task.slice for task in reading.tasks if task.slice}
        for subset in source.subsets:
            if plain(subset) not in slices:
                raise MootError(f"{reading.name} has no subset {subset!r}. {did_you_mean(subset, slices.values())}")
        wanted = set(map(plain, source.subsets))
        located = [(task, place) for task, place in located if plain(task.slice or "") in wanted]
    if source.ids:
        ids, wanted = {task.id for task, _ in located}, set(source.ids)
        if absent := [repr(name) for name in source.ids if name not in ids]:
            raise MootError(
                f"{reading.name} has no task with the id {some(absent)}. Its first is {located[0][0].id!r}."
            )
        located = [(task, place) for task, place in located if task.id in wanted]
    if limit is not None and limit < len(located):
        # Each task's rank depends on its id alone, so a larger limit extends a smaller one.
        wanted = set(sorted((task.id for task, _ in located), key=lambda name: digest("sample", seed, name))[:limit])
        located = [(task, place) for task, place in located if task.id in wanted]
    elif limit is not None and limit > len(located):
        reading.warnings.append(f"{reading.name} has {len(located):,} tasks, fewer than the `limit` of {limit:,}.")
    for task, place in located:
        if problem := gold_problem(task):
            raise MootError(f"{place}: {problem.rstrip('.')}. Correct it, or set another `kind`.")
    return located


def _placed(task: Task, source: TaskSource, name: str, *, alone: bool) -> Task:
    """With several sources each is one slice, unless the user named a column to divide it further."""
    if alone:
        return task if task.slice or not source.name else replace(task, slice=name)
    divided = task.slice and source.columns.get("slice")
    cluster = task.cluster and f"{name}/{task.cluster}"
    return replace(task, slice=f"{name}/{task.slice}" if divided else name, cluster=cluster)


def _repeats(tasks: list[Task], places: list[str]) -> list[str]:
    first: dict[bytes, tuple[Task, str]] = {}
    alike: list[str] = []
    at_odds: list[str] = []
    for task, place in zip(tasks, places, strict=True):
        question = task.question
        text = " ".join(question.text.casefold().split())
        choices = question.choices if question.kind == "choice" else ()
        key = digest(text, choices, question.evidence, question.starter, question.public_tests)
        earlier, earlier_place = first.setdefault(key, (task, place))
        if earlier is not task:
            (alike if earlier.gold.answer == task.gold.answer else at_odds).append(f"{place} repeats {earlier_place}")
    notes = (("Repeated questions, each kept and counted", alike), ("Repeated questions whose golds differ", at_odds))
    return [f"{heading}: {some(found, 3)}." for heading, found in notes if found]
