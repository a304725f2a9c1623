"""All that users' programs may rely on, as a set of lines. A later release may add lines, and never lose one."""

import inspect
from collections.abc import Iterable, Iterator

from msgspec.inspect import type_info
from pydantic import BaseModel

import moot
import moot.governance
from moot.design.registry import BUILTIN_PROMPTS, PROTOCOLS
from moot.forecast.plan import Plan
from moot.schema.probe_spec import PROBE_OPTIONS
from moot.schema.validation_errors import _models_in
from moot.table.prompts import fields_of
from tests.support.cli import commands

# These classes have internal members too, so only those that the manual names are promised.
MEMBERS = {
    "Table": ["open", "revise", "ask", "word", "quote", "together", "select", "rng"],
    "Result": ["folder", "frame", "report", "to_dict"],
    "Turn": ["agent", "round", "role", "text", "answer", "confidence", "vote"],
    "Question": ["id", "kind", "text", "choices", "evidence", "fields"],
    "Message": ["role", "content"],
    "Decision": [],
    "Study": [],
    "MootError": [],
}
BUILT_BY_USERS = ("Prompt", "ScriptedModel", "Docket", "Role", "Source", "Claim", "Quote", "Effect")
INTERNAL = ("copy", "fields_of")


def surface() -> set[str]:
    lines = {*_python(), *_commands(), *_keys("study", moot.Study), *_protocols()}
    lines |= {line for name, options in PROBE_OPTIONS.items() for line in _keys(f"study.probes.{name}", options)}
    return lines | {*_fields("result", type_info(moot.Result)), *_fields("plan", type_info(Plan))}


def lost_from(released: Iterable[str], present: set[str]) -> set[str]:
    """The released lines that no longer hold. A program still works where less is required of it than before."""
    required_now = dict(line.split(" requires ") for line in present if " requires " in line)

    def requires_less(line: str) -> bool:
        name, _, before = line.partition(" requires ")
        if (now := required_now.get(name)) is None:
            return False
        if before.endswith(" arguments"):
            return int(now.split()[0]) <= int(before.split()[0])
        return set(now.split(", ")) - {"nothing"} <= set(before.split(", "))

    return {line for line in released if line not in present and not requires_less(line)}


def _parameters(name: str, function: object) -> Iterator[str]:
    """A new required parameter changes the first line, and so counts as a break."""
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    required = [p.name for p in parameters if p.default is p.empty and p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
    yield f"{'async ' * inspect.iscoroutinefunction(function)}{name} requires {', '.join(required) or 'nothing'}"
    for position, p in enumerate(parameters):
        place = f"at {position}" if p.kind is p.POSITIONAL_OR_KEYWORD else p.kind.description
        yield f"{name}({p.name}) {place}{_default(p.default)}"


def _default(value: object) -> str:
    return f" = {value!r}" if value is None or isinstance(value, str | int | float) else ""


def _python() -> Iterator[str]:
    for package in (moot, moot.governance):
        for name in package.__all__:
            thing, full = getattr(package, name), f"{package.__name__}.{name}"
            yield full
            if not inspect.isclass(thing) or name in BUILT_BY_USERS:
                yield from _parameters(full, thing)
            if inspect.isclass(thing):
                own = [member for member in vars(thing) if not member.startswith("_") and member not in INTERNAL]
                for member in MEMBERS.get(name, own):
                    yield f"{full}.{member}"
                    if inspect.isfunction(method := getattr(thing, member)):
                        yield from _parameters(f"{full}.{member}", method)


def _commands() -> Iterator[str]:
    for name, command in commands().items():
        yield f"moot {name} requires {sum(parameter.required for parameter in command.params)} arguments"
        yield from (f"moot {name} {flag}" for p in command.params for flag in p.opts if flag.startswith("-"))


def _keys(path: str, model: type[BaseModel]) -> Iterator[str]:
    required = [key for key, field in model.model_fields.items() if field.is_required()]
    yield f"{path} requires {', '.join(required) or 'nothing'}"
    for key, field in model.model_fields.items():
        yield f"{path}.{key}{_default(field.default)}"
        for inner in _models_in(field.annotation):
            yield from _keys(f"{path}.{key}", inner)


def _protocols() -> Iterator[str]:
    for name, protocol in PROTOCOLS.items():
        yield from _keys(f"protocol {name}", protocol.options)
    for name, prompt in BUILTIN_PROMPTS.items():
        if name.partition(".")[0] in PROTOCOLS:
            yield f"prompt {name} has {', '.join(sorted(fields_of(prompt.text))) or 'no fields'}"


def _fields(path: str, node: object) -> Iterator[str]:
    for field in getattr(node, "fields", ()):
        yield f"{path}.{field.encode_name}"
        yield from _fields(f"{path}.{field.encode_name}", field.type)
    for inner in (*getattr(node, "types", ()), getattr(node, "item_type", None), getattr(node, "value_type", None)):
        yield from _fields(path, inner) if inner else ()
