"""Which files are tests or decide how tests run, and putting back those that a patch changed."""

import os
import re
import sys
from collections.abc import Collection
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from moot.sandbox.workspaces import Checkout

_TEST = re.compile(
    r"(^|/)(tests?|testing|unit_?tests|\w+_(tests|testcases))(/|$)|(^|/)(test_[^/]*|[^/]*_test|tests?)\.py$"
)
_SETTING = re.compile(
    r"(^|/)(conftest\.py|pyproject\.toml|setup\.cfg|tox\.ini|\.?pytest\.(ini|toml))$|\.(pth|py[co]|egg-link)$"
    r"|(^|/)((site|user)customize(\.[^/]+)?|[^/]+\.(dist-info|egg-info|egg)|__pycache__)(/|$)",
    re.IGNORECASE,
)
_DOCUMENT = re.compile(
    r"(^|/)(docs?|changelog(\.d)?|changes|news)/(?!.*\.py$)|^docs?/|\.(md|rst|adoc)$"
    r"|(^|/)(readme|change(s|log)|news|history|authors|licen[cs]e|notes)(\.txt)?$",
    re.IGNORECASE,
)
_RUNNER = {
    "pytest",
    "_pytest",
    "py",
    "pluggy",
    "iniconfig",
    "packaging",
    "pygments",
    "exceptiongroup",
    "tomli",
    "xdist",
}
_IMPORT_ROOTS = ("src", "lib")


def is_test(path: str) -> bool:
    """Whether the file is a test, or lies in a folder of tests."""
    return _TEST.search(path) is not None


def is_test_setting(path: str) -> bool:
    """Whether pytest or Python would load the file unasked, as they do a conftest.py or a plugin's entry point."""
    return _SETTING.search(path) is not None


def is_document(path: str) -> bool:
    return _DOCUMENT.search(path) is not None


def _shadows_runner(checkout: "Checkout", path: str) -> bool:
    """Whether a new file would be imported in place of pytest, a plugin or the standard library."""
    parts = PurePosixPath(path).parts
    depth = 2 if parts[0] in _IMPORT_ROOTS and len(parts) > 1 else 1
    top = "/".join(parts[:depth])
    name, _, suffix = parts[depth - 1].partition(".")
    is_module = not suffix or suffix == "py" or suffix.endswith("so")
    if not is_module or not (name in sys.stdlib_module_names or name in _RUNNER or name.startswith("pytest_")):
        return False
    # The repository may be that very package, or have a folder of data with its name.
    if checkout.original(top) or checkout.original(f"{top}/__init__.py"):
        return False
    return len(parts) == depth or (len(parts) == depth + 1 and parts[-1].startswith("__init__."))


def protected_files(
    checkout: "Checkout", paths: Collection[str], *, hidden: Collection[str] = (), source: Collection[str] = ()
) -> list[str]:
    """Those of `paths` that a patch may not change.

    `hidden` are the task's own test files. `source` are the files of the project's fix, which are no tests whatever
    their names, since a package may have a module called `testing`.
    """
    return sorted(
        path
        for path in paths
        if path in hidden
        or is_test_setting(path)
        or (path not in source and (is_test(path) or _shadows_runner(checkout, path)))
    )


def restore(checkout: "Checkout", paths: Collection[str]) -> None:
    """Put these files back as they were at the start. Raises OSError if the patch has left no place for one."""
    from moot.sandbox.workspaces.files import write_file

    # New files go first, since one may be a link that stands where a folder was.
    for path in sorted(paths, key=lambda path: checkout.original(path) is not None):
        checkout.remove(path)
        if original := checkout.original(path):
            write_file(checkout.path, path, original.data, original.mode)


def patch_paths(patch: str) -> set[str]:
    """Every path that a diff changes, renames or deletes. git quotes and escapes a name that is not ASCII."""
    found = re.findall(r'^(?:--- ("?)a/|\+\+\+ ("?)b/|rename (?:from|to) ("?))([^\t\r\n]+)', patch, re.MULTILINE)
    return {_unquote(path) if any(quotes) else path for *quotes, path in found}


def _unquote(path: str) -> str:
    escaped = path.removesuffix('"').encode(errors="replace")
    return os.fsdecode(escaped.decode("unicode_escape", errors="replace").encode("latin-1", errors="replace"))
