"""Errors that a user can act on, and the checks that raise them."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType


class MootError(Exception):
    """Bad input or an unusable resource. The message names the cause and the place, and is shown as it is."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence that suggests the closest known name, or else lists them all. It ends an error message."""
    names = sorted(known)
    close = difflib.get_close_matches(word.lower(), names, n=1)
    if close:
        return f"Did you mean {close[0]!r}?"
    if not names:
        return "There are none."
    return f"Choose from: {', '.join(names[:30])}{', ...' if len(names) > 30 else ''}."


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say in one line how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MootError(
            f"This needs moot's {extra!r} extra. In moot's folder, run: pip install \".[{extra}]\""
        ) from error
