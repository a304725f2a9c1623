"""Leaving out all that a task or a model wrote, and all that could quote it."""

import re
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any, get_args

from msgspec import Struct
from msgspec.structs import replace

from moot.analysis.figures import Figure
from moot.analysis.labels import Confusion
from moot.analysis.verdict import Verdict
from moot.governance.validation import Validation
from moot.records.question import Task
from moot.schema.registration_result import Earlier, Limit, Prediction, Registration, Trial
from moot.schema.result import ArmResult, StudyResult
from moot.schema.routing_result import JudgedPolicy, Recommendation
from moot.schema.traffic_result import Traffic
from moot.util.words import pluralise

LEFT_OUT = "…"
_NAMES_IN_A_PATH = re.compile(r"(?:(?<=\.slices\.)|(?<=\.causes\.)|(?<=\.by_label\.)).*", re.DOTALL)
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"')


def numbered(noun: str, names: Iterable[str]) -> dict[str, str]:
    return {name: f"{noun} {number}" for number, name in enumerate(dict.fromkeys(names), start=1)}


class Aliases:
    """Numbers in place of tasks' ids and slices, which come from the task file."""

    def __init__(self, tasks: Sequence[Task]) -> None:
        self.tasks = numbered("task", (task.id for task in tasks))
        # Numbered as they are met, since alphabetical order would say something of the names.
        self.slices = numbered("slice", (task.slice for task in tasks if task.slice is not None))

    def by_slice(self, figures: dict[str, Any]) -> dict[str, Any]:
        return {alias: figures[name] for name, alias in self.slices.items() if name in figures}


def redacted(result: StudyResult, aliases: Aliases) -> StudyResult:
    """The same figures, with no task or model text."""
    left_out = f"{pluralise(len(result.warnings), 'warning')} left out here, since warnings may quote tasks."
    limits = result.registration.limits if result.registration else []
    labels = {limit.label: _blanks(limit, aliases)["label"] for limit in limits}

    def throughout(value: Any) -> Any:
        if isinstance(value, Struct):
            sliced = {"slices": aliases.by_slice(value.slices)} if hasattr(value, "slices") else {}
            value = replace(value, **sliced, **_blanks(value, aliases))
            return replace(value, **{name: throughout(getattr(value, name)) for name in value.__struct_fields__})
        if isinstance(value, str):  # Notes name the limits that failed.
            return reduce(lambda text, label: text.replace(label, labels[label]), labels, value)
        if isinstance(value, dict):
            return {key: throughout(inner) for key, inner in value.items()}
        return list(map(throughout, value)) if isinstance(value, list) else value

    plain: StudyResult = throughout(replace(result, warnings=[left_out] if result.warnings else []))
    return plain


def _blanks(part: Struct, aliases: Aliases) -> dict[str, Any]:
    """What takes the place of each field that may hold text. Prompts count, since they may quote tasks."""
    match part:
        case Figure():
            return {"tasks": tuple(aliases.tasks[id] for id in part.tasks if id in aliases.tasks)}
        case Confusion():
            labels = numbered("label", part.labels)
            by_label = [replace(figures, label=labels[figures.label]) for figures in part.by_label]
            return {"labels": list(labels.values()), "by_label": by_label}
        case ArmResult():
            return {"causes": {}}
        case Registration():
            return {"deviations": _unquoted(part.deviations)}
        case Earlier():
            return {"changes": _unquoted(part.changes)}
        case Prediction():
            paths = {"figure": _path(part.figure), "other": part.other and _path(part.other)}
            values = {"value": _plain(part.value), "observed": _plain(part.observed)}
            made_up = f"{paths['figure']} {part.comparison} {paths['other'] or values['value']}"
            return paths | values | {"label": made_up if part.figure in part.label else part.label}
        case Limit():
            named = part.answer or part.figure or ""
            blank = LEFT_OUT if part.answer else _path(named)
            label = part.label.removesuffix(named) + blank if part.label.endswith(named) else part.label
            return {"label": label, "answer" if part.answer else "figure": blank}
        case Validation():
            return {"catch_by_defect": aliases.by_slice(part.catch_by_defect)}
        case Traffic():
            return {"differences": _unquoted(part.differences), "warnings": _unquoted(part.warnings)}
        case Trial():
            return {"settings": {name: _plain(setting) for name, setting in part.settings.items()}}
        case JudgedPolicy():
            return {"arm": None}
        case Recommendation():
            return {"arm": None, "yaml": None}
    return {}


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_plain, value))
    return value if value is None or isinstance(value, int | float) or value in get_args(Verdict) else LEFT_OUT


def _path(path: str) -> str:
    return _NAMES_IN_A_PATH.sub(LEFT_OUT, path)


def _unquoted(changes: list[str]) -> list[str]:
    return [_QUOTED.sub(LEFT_OUT, change) for change in changes]
