"""Formats the output of `moot tasks`."""

import json
from collections import Counter
from collections.abc import Iterable
from typing import Any

from msgspec.structs import asdict

from moot.grading.repair.protected import patch_paths
from moot.records.question import Task
from moot.tasks.images import describe_images
from moot.tasks.load import SourceSummary, TaskSet
from moot.tasks.repair_tasks import repository_of
from moot.util.text import pluralise

_TASKS_SHOWN = 3
_DOCUMENTS_SHOWN = 3
_WIDTH = 100


def as_record(task: Task) -> dict[str, Any]:
    """Return a task as one flat object. The first five keys are always there; the others only if they have a value."""
    question, gold = task.question, task.gold
    always: dict[str, Any] = {
        "id": task.id,
        "kind": question.kind,
        "question": question.text,
        "choices": question.choices,
        "gold": gold.answer,
    }
    optional = {
        "aliases": gold.aliases,
        "slice": task.slice,
        "cluster": task.cluster,
        "evidence": question.evidence,
        "images": question.images,
        "supporting": gold.supporting,
        "fields": question.fields,
        "starter": question.starter,
        "entry_point": question.entry_point,
        "public_tests": question.public_tests,
        "tests": gold.tests,
        "must_say": gold.must_say,
    }
    if task.setup and gold.repair:
        always |= {"setup": json.loads(task.setup.value), **asdict(gold.repair)}
    elif task.setup:
        always |= {"setup": json.loads(task.setup.value), "scenario": task.setup.scenario or None}
        always |= {"state": json.loads(gold.state or "null"), "actions": gold.actions}
    return always | {key: value for key, value in optional.items() if value}


def preview(loaded: TaskSet) -> str:
    blocks, start = [], 0
    for origin in loaded.origins:
        tasks = loaded.tasks[start : start + origin.count]
        start += origin.count
        shown = tasks[: _TASKS_SHOWN if len(loaded.origins) == 1 else 1]
        blocks += [_format_summary(origin, tasks), *map(_format_task, shown)]
    return "\n\n".join(blocks)


def _shorten(text: str, width: int = _WIDTH) -> str:
    line = " ".join(text[: width * 20].split())
    ending = " ".join(text[-width * 20 :].split())[-width // 2 + 3 :]
    return line if len(line) <= width else f"{line[: width // 2]} … {ending}"


def _tally(values: Iterable[str], most: int = 10) -> str:
    counts = Counter(values).most_common()
    more = f", and {len(counts) - most:,} more" if len(counts) > most else ""
    return ", ".join(f"{_shorten(value, 40)} ({count:,})" for value, count in counts[:most]) + more


def _format_block(heading: str, lines: list[tuple[str, str]]) -> str:
    return "\n".join([heading, *(f"  {name:<12} {text}" for name, text in lines if text)])


def _format_summary(origin: SourceSummary, tasks: list[Task]) -> str:
    of = f" of {origin.available:,}" if origin.available > origin.count else ""
    clustered = sum(bool(task.cluster) for task in tasks)
    clusters = {task.cluster for task in tasks if task.cluster}
    fixed = sum(task.gold.repair.already_fixed for task in tasks if task.gold.repair)
    closed = [task.gold.answer for task in tasks if task.question.kind in ("choice", "label", "boolean")]
    titles = {"answer": "criteria"} if origin.kind == "preference" else {}
    return _format_block(
        f"{origin.name}: {origin.count:,}{of} task{'s' * (origin.available > 1)}, kind {origin.kind} ({origin.format})",
        [
            *((titles.get(role, role), f"from {columns}") for role, columns in origin.columns.items()),
            ("not read", ", ".join(_shorten(column, 40) for column in origin.unread[:30])),
            ("revision", origin.revision or ""),
            ("golds", _tally(closed)),
            ("fixed", f"{fixed:,}, on which nothing should be changed" if fixed else ""),
            ("slices", _tally(task.slice for task in tasks if task.slice)),
            ("clusters", f"{len(clusters):,}, which hold {clustered:,} of the tasks" if clusters else ""),
        ],
    )


def _format_task(task: Task) -> str:
    question, gold = task.question, task.gold
    if repair := gold.repair:
        start = repository_of(task)
        if start.harbor:
            lines = [("question", _shorten(question.text, 2 * _WIDTH)), ("folder", _shorten(start.repo))]
            return _format_block(f"Task {_shorten(task.id)}", [*lines, ("python", start.python)])
        where = f"{start.repo} at {start.commit[:12]}" if start.repo else ", ".join(start.files)
        fixed = _shorten(", ".join(sorted(patch_paths(repair.patch))))
        lines = [
            ("question", _shorten(question.text, 2 * _WIDTH)),
            ("repository", _shorten(where)),
            ("python", start.python),
            ("image", start.image),
            ("fix", fixed + " (already applied)" * repair.already_fixed),
            ("must pass", _shorten(", ".join(repair.fail_to_pass))),
            ("keep passing", pluralise(len(repair.pass_to_pass), "test")),
        ]
        return _format_block(f"Task {_shorten(task.id)}", lines)
    options = question.choices if question.kind == "choice" else ()
    supporting = f", of which {len(gold.supporting)} support the answer" if gold.supporting else ""
    documents, private = len(question.evidence), sum(document.private for document in question.evidence)
    supporting += f"; {private} dealt among the agents" if private else ""
    actions = "; ".join(f"{action.name} {json.dumps(action.arguments)}" for action in gold.actions or ())
    return _format_block(
        f"Task {_shorten(task.id)}",
        [
            ("question", _shorten(question.text, 2 * _WIDTH)),
            *((f"({chr(65 + position)})", _shorten(option)) for position, option in enumerate(options)),
            ("evidence", f"{pluralise(documents, 'document')}{supporting}" if documents else ""),
            ("images", _shorten(describe_images(question.images))),
            *((f"[{document.id}]", _shorten(document.text)) for document in question.evidence[:_DOCUMENTS_SHOWN]),
            ("starter", _shorten(question.starter)),
            ("public tests", _shorten("; ".join(question.public_tests))),
            ("hidden tests", _shorten("; ".join(gold.tests))),
            ("criteria" if question.kind == "preference" else "gold", "" if gold.tests else _shorten(gold.answer)),
            ("setup", _shorten(task.setup.value) if task.setup else ""),
            ("scenario", _shorten(task.setup.scenario) if task.setup else ""),
            ("gold state", _shorten(gold.state)),
            ("gold actions", "" if gold.actions is None else _shorten(actions) or "none"),
            ("must say", _shorten("; ".join(gold.must_say))),
            ("also right", _shorten(", ".join(gold.aliases))),
        ],
    )
