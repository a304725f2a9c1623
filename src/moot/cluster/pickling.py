"""Pickles objects for a worker, and rewrites their paths to where the worker keeps the user's files."""

import dataclasses
import io
import pickle
import sys
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from types import FunctionType
from typing import Any

from moot.protocols.protocol import Protocol
from moot.util.errors import MootError, import_extra


def worker_path(path: str | Path, root: Path) -> Path:
    """Return the worker's path for a path on the coordinator."""
    return root.joinpath(*Path(path).parts[1:])


def pickled_objects(value: object) -> list[object]:
    """Return every object that pickling the value visits."""
    parts: dict[int, object] = {}
    _dump(value, lambda part: parts.update({id(part): part}))
    return list(parts.values())


def dumps(value: object, moved: Collection[Path], path_strings: Collection[str]) -> bytes:
    """Pickle the value so that `loads` rewrites the `moved` paths, both as `Path` objects and inside `path_strings`."""

    def mark(part: object) -> bytes | None:
        if isinstance(part, Path) and part in moved:
            return pickle.dumps((part.as_posix(), None))
        if isinstance(part, str) and part in path_strings:
            inside = [str(path) for path in moved if str(path) in part]
            return pickle.dumps((min(inside, key=len), part)) if inside else None
        return None

    return _dump(value, mark)


def loads(data: bytes, root: Path) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, mark: bytes) -> object:
            path, text = pickle.loads(mark)
            return worker_path(path, root) if text is None else text.replace(path, str(worker_path(path, root)))

    return Unpickler(io.BytesIO(data)).load()


def _dump(value: object, mark: Callable[[object], bytes | None]) -> bytes:
    base_class: Any = import_extra("cloudpickle", "dask").Pickler

    class Pickler(base_class):  # type: ignore[misc]
        def persistent_id(self, part: object) -> bytes | None:
            return mark(part)

        def reducer_override(self, part: object) -> Any:
            return _reduce_protocol(part) or super().reducer_override(part)

    stream = io.BytesIO()
    try:
        Pickler(stream).dump(value)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise MootError(
            f"An object in the study cannot be sent to workers ({error}). Put it in a module, and name it module:name."
        ) from None
    return stream.getvalue()


def _reduce_protocol(part: object) -> tuple[Any, ...] | None:
    if isinstance(part, Protocol):
        return partial(Protocol, **{field.name: getattr(part, field.name) for field in dataclasses.fields(part)}), ()
    if isinstance(part, FunctionType) and part.__module__ != "__main__":
        # The decorator bound the function's name to the Protocol, so the function would be pickled by value, with all
        # the globals that it uses.
        holder = getattr(sys.modules.get(part.__module__), part.__name__, None)
        if isinstance(holder, Protocol) and holder.function is part:
            return _protocol_function, (sys.modules[part.__module__], part.__name__)
    return None


def _protocol_function(module: Any, name: str) -> Any:
    return getattr(module, name).function
