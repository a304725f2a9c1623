"""Finding the prompts of a user's protocol, which declares none, by following the names that its code uses.

A trial run would miss the branches that it did not take. moot's own code is never followed.
"""

import inspect
from collections.abc import Iterator, Mapping
from functools import lru_cache, partial
from types import CodeType

from moot.protocols.protocol import Protocol
from moot.table.prompts import Prompt
from moot.util.user_code import is_builtin


def find_prompts(protocol: Protocol) -> list[Prompt]:
    """The prompts that a protocol declares, and those that the code in its own module refers to."""
    return list(_reachable(protocol, getattr(protocol.function, "__module__", None), set()))


def _reachable(value: object, module: str | None, seen: set[int]) -> Iterator[Prompt]:
    if isinstance(value, Prompt):
        yield value
    elif isinstance(value, list | tuple | Mapping):
        for inner in value.values() if isinstance(value, Mapping) else value:
            if not isinstance(inner, list | Mapping):
                yield from _reachable(inner, module, seen)
    elif isinstance(value, Protocol):
        yield from value.prompts
        yield from _reachable(value.function, module, seen)
    elif isinstance(value, partial):
        yield from _reachable(value.func, module, seen)
    elif id(value) not in seen and getattr(value, "__module__", None) == module and not is_builtin(value):
        seen.add(id(value))
        for inner in _used_by(value):
            yield from _reachable(inner, module, seen)


def _used_by(value: object) -> Iterator[object]:
    if inspect.isclass(value):
        yield from (*vars(value).values(), *value.__bases__)
    elif not inspect.isfunction(value):
        yield type(value)
    else:
        names = _names(value.__code__)
        yield from (value.__defaults__, value.__kwdefaults__)
        # Release 0.1 passed over a global named PROMPTS, so following one would break its registrations.
        for used in (value.__globals__[name] for name in names - {"PROMPTS"} if name in value.__globals__):
            yield [vars(used)[name] for name in names if name in vars(used)] if inspect.ismodule(used) else used


@lru_cache(maxsize=4096)
def _names(code: CodeType) -> frozenset[str]:
    return frozenset(code.co_names).union(*(_names(inner) for inner in code.co_consts if isinstance(inner, CodeType)))
