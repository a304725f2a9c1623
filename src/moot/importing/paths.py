"""Finds values inside a row by a dotted path, such as `usage.prompt_tokens`."""

from collections.abc import Iterator, Mapping
from typing import Any

KeyPath = tuple[str, ...]


def walk(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    """Yield every value that is no list or object, with the keys that lead to it. A list adds no key."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from walk(inner, (*path, str(key)))
    elif isinstance(value, list):
        for inner in value:
            yield from walk(inner, path)
    else:
        yield path, value


def look_up(value: Any, name: str) -> Any:
    """Return the value at a dotted path, or None. A path through a list gives a list. A key may hold dots itself."""
    if isinstance(value, list):
        return [found for inner in value if (found := look_up(inner, name)) is not None] or None
    if not isinstance(value, Mapping):
        return None
    if name in value:
        return value[name]
    inside = (
        look_up(inner, name.removeprefix(f"{key}.")) for key, inner in value.items() if name.startswith(f"{key}.")
    )
    return next((found for found in inside if found is not None), None)
