"""Naming a figure of the result by its path: keys joined by dots, and for a list an index or an item's name."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from msgspec import Struct, inspect

from moot.schema.result import ArmResult, BaselineResult, Comparison, StudyResult, design_name
from moot.util.errors import MootError, did_you_mean

Names = Mapping[tuple[str, ...], Collection[str]]
"""The names that each dict or list of a study's result will hold, keyed by the last steps of its path."""

_INDEX = re.compile(r"-?[0-9]{1,9}")
_SCALARS = (inspect.IntType, inspect.FloatType, inspect.StrType, inspect.BoolType, inspect.LiteralType)
_NAMING = ("name", "label")
_DESIGN_FIGURE = re.compile(
    r"(?:(?:arms|.+\.baselines)\..+?\.)?((?:harms|reliability|success_on|scores)\..+?)(?:\.value)?", re.DOTALL
)


@dataclass(frozen=True)
class FigureType:
    """The type of the figure at a path, and whether it comes with an interval."""

    type: inspect.Type
    has_interval: bool


@dataclass(frozen=True)
class FigureValue:
    value: Any = None
    interval: tuple[float, float] | None = None
    arm: str | None = None
    """The arm that the figure belongs to; or the baseline, for its own harms and reliability."""


def design_figure(path: str) -> str | None:
    """The end of a path to a figure that every design has, such as `harms.wrong_writes`. None for any other."""
    return found[1] if (found := _DESIGN_FIGURE.fullmatch(path)) else None


def names_no_design(path: str) -> bool:
    """Whether the path is only such an end. In a limit, it stands for every arm and baseline."""
    return path.partition(".")[0] in ("harms", "reliability", "success_on", "scores")


def figure_type(path: str, names: Names) -> FigureType:
    """The type of the figure at `path`. Raises MootError if no result of the study can have it."""
    if path.partition(".")[0] == "registration":
        raise MootError("the registration cannot be its own subject.")
    return _shape(inspect.type_info(StudyResult), path, (), names, False)


def find_figure(root: StudyResult | ArmResult | BaselineResult, path: str) -> FigureValue:
    node: Any = root
    rest, arm, interval, comparison, design = path, None, None, None, None
    while rest:
        comparison = node if isinstance(node, Comparison) else comparison
        design = node if isinstance(node, ArmResult | BaselineResult) else design
        parent, children = node, _children(node)
        step, rest = next(_steps(rest, children), (None, ""))
        if step is None:
            return FigureValue(arm=arm)
        node = children[step]
        interval = children["interval"] if isinstance(parent, Struct) and _has_interval(step, children) else None
        if design and parent is design.reliability:
            interval = design.reliability_intervals[int(step)]
        if not isinstance(root, StudyResult):
            continue
        if comparison and isinstance(node, BaselineResult) and design_figure(path):
            arm = design_name(root, comparison, node.name)
        elif arm is None:
            by_arm = parent is root.arms or parent is root.timing
            arm = step if by_arm else getattr(node, "team", getattr(node, "arm", None))
    if isinstance(node, Struct):
        node, interval = getattr(node, "value", None), getattr(node, "interval", None)
    return FigureValue(node if isinstance(node, str | int | float) else None, interval, arm)


def _has_interval(field: str, fields: Collection[str]) -> bool:
    """Whether a record's `interval` is this field's."""
    return "interval" in fields and field == next((f for f in ("value", "difference", "accuracy") if f in fields), None)


def _steps(path: str, keys: Collection[str]) -> Iterator[tuple[str, str]]:
    """The keys that begin the path, each with what follows it. Names may hold dots, so the longest comes first."""
    for key in sorted(keys, key=len, reverse=True):
        if path == key or path.startswith(f"{key}."):
            yield key, path[len(key) + 1 :]


def _children(node: Any) -> dict[str, Any]:
    if isinstance(node, Struct):
        return {field: getattr(node, field) for field in node.__struct_fields__}
    if isinstance(node, list | tuple):
        indexed = {str(index): node[index] for index in range(-len(node), len(node))}
        named = [(name, item) for item in node for name in _names_of(item)]
        counts = Counter(name for name, _ in named)
        return indexed | {name: item for name, item in named if counts[name] == 1}
    return node if isinstance(node, dict) else {}


def _names_of(item: Any) -> list[str]:
    """A probe that runs on several arms is told apart as `name:arm`."""
    names = [getattr(item, key) for key in _NAMING if hasattr(item, key)][:1]
    return [*names, *(f"{name}:{item.arm}" for name in names if hasattr(item, "arm"))]


def _shape(node: inspect.Type, rest: str, trail: tuple[str, ...], names: Names, bounded: bool) -> FigureType:
    if isinstance(node, inspect.UnionType):
        node = next(member for member in node.types if not isinstance(member, inspect.NoneType))
    if isinstance(node, inspect.AnyType):
        return FigureType(node, False)
    fields = {field.name: field.type for field in node.fields} if isinstance(node, inspect.StructType) else {}
    place = ".".join(trail) or "the result"
    if isinstance(node, _SCALARS):
        if rest:
            raise MootError(f"{place} is a single figure, with no {rest!r} in it.")
        return FigureType(node, bounded)
    if not rest and "value" not in fields:
        raise MootError(f"{place} is not a single figure. Go on to one of its parts{_such_as(fields)}.")
    rest = rest or "value"
    options = fields or _members(node, rest, trail, names)
    problem = None
    for step, remainder in _steps(rest, options):
        bounded = _has_interval(step, fields) or trail[-1:] == ("reliability",)
        try:
            return _shape(options[step], remainder, (*trail, step), names, bounded)
        except MootError as error:
            problem = error
    head = rest.partition(".")[0]
    raise problem or MootError(
        f"{place} will have no {head!r}. {did_you_mean(head, options) if options else ''}".strip()
    )


def _members(node: inspect.Type, rest: str, trail: tuple[str, ...], names: Names) -> dict[str, inspect.Type]:
    if isinstance(node, inspect.TupleType):
        return {str(index): node.item_types[index] for index in range(-len(node.item_types), len(node.item_types))}
    known = next((names[trail[start:]] for start in range(len(trail)) if trail[start:] in names), None)
    parts = rest.split(".")
    anything = [".".join(parts[:end]) for end in range(1, len(parts) + 1)]
    if isinstance(node, inspect.DictType):
        return dict.fromkeys(anything if known is None else known, node.value_type)
    if not isinstance(node, inspect.CollectionType):
        return {}
    named = any(field.name in _NAMING for field in getattr(node.item_type, "fields", ()))
    keys = list(known) if known is not None else anything if named else []
    if _INDEX.fullmatch(parts[0]) and (known is None or -len(known) <= int(parts[0]) < len(known)):
        keys.append(parts[0])
    return dict.fromkeys(keys, node.item_type)


def _such_as(fields: Collection[str]) -> str:
    return f": {', '.join(fields)}" if fields else ""
