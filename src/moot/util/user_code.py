"""Importing and hashing a user's own function or class, which a study names as `module:name`."""

import importlib
import importlib.util
import inspect
import sys
from functools import reduce
from pathlib import Path
from typing import Any

from moot.util.errors import MootError, did_you_mean
from moot.util.hashing import fingerprint
from moot.util.versions import version_hash


def import_reference(reference: str, base: Path | None = None) -> Any:
    """Import `module:name` or `path/file.py:name`, looking in `base` (the study file's folder) first."""
    module_name, _, name = reference.rpartition(":")
    if not module_name or not name:
        raise MootError(f"{reference!r} should look like module:name.")
    folder = (base or Path.cwd()).resolve()
    if module_name.endswith(".py"):
        file = folder / module_name
        folder, module_name = file.parent, file.stem
    if str(folder) in sys.path:
        sys.path.remove(str(folder))
    sys.path.insert(0, str(folder))
    _forget_namesake(module_name, folder / f"{module_name}.py")
    importlib.invalidate_caches()
    try:
        module = importlib.import_module(module_name)
    except Exception as error:
        raise MootError(f"Cannot import {reference!r}: {type(error).__name__}: {error}") from error
    try:
        return reduce(getattr, name.split("."), module)
    except AttributeError:
        public = (known for known in vars(module) if not known.startswith("_"))
        raise MootError(f"{module_name} has no {name!r}. {did_you_mean(name, public)}") from None


def _forget_namesake(module_name: str, file: Path) -> None:
    # Two studies in one process may each have a team.py of their own.
    loaded = getattr(sys.modules.get(module_name), "__file__", None)
    if loaded and file.is_file() and Path(loaded).resolve() != file:
        if module_name in sys.stdlib_module_names or "site-packages" in Path(loaded).parts:
            raise MootError(f"{file} has the name of a library that is already in use. Rename it.")
        del sys.modules[module_name]


def is_builtin(value: object) -> bool:
    """Whether a function, class or object is moot's own, and not a user's."""
    return str(getattr(value, "__module__", "")).partition(".")[0] == "moot"


def source_fingerprint(function: object) -> str:
    """A hash of the file that defines a user's function or class, so that an edit to it is noticed.

    One of moot's own is known by its name and its `_VERSION` instead, so that upgrading moot changes no key.
    """
    target: Any = function if inspect.isroutine(function) or inspect.isclass(function) else type(function)
    name = getattr(target, "__qualname__", "")
    if is_builtin(target):
        return version_hash(name, getattr(target, "_VERSION", 1))
    for owner in (inspect.getmodule(target), target):
        try:
            return fingerprint(name, inspect.getsource(owner))  # type: ignore[arg-type]
        except (OSError, TypeError):
            continue
    return fingerprint(name)
