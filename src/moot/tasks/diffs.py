"""Reads what a unified diff changes."""

import re

from moot.grading.repair.protected import is_document

_FILE = re.compile(r'^--- "?(?:a/)?([^\t\r\n"]+).*\n\+\+\+ "?(?:b/)?([^\t\r\n"]+)', re.MULTILINE)
_SHORTEST_QUOTE = 20
_NOT_A_FIX = ("#", "import ", "from ")


def changed_lines(patch: str, sign: str) -> list[str]:
    """Return the lines that the patch adds (`+`) or removes (`-`), without the sign."""
    return [line[1:] for line in _FILE.sub("", patch).split("\n") if line.startswith(sign)]


def new_code(patch: str) -> list[str]:
    """Return the lines of code that the patch adds and does not just move, apart from imports and short ones."""
    parts = _FILE.split(patch)
    patch = "".join(hunks for path, hunks in zip(parts[2::3], parts[3::3], strict=True) if not is_document(path))
    removed = {line.strip() for line in changed_lines(patch, "-")}
    added = {line.strip() for line in changed_lines(patch, "+")} - removed
    return sorted(line for line in added if len(line) >= _SHORTEST_QUOTE and not line.startswith(_NOT_A_FIX))


def quotes_fix(text: str, patch: str) -> bool:
    """Check whether the text holds at least half of the patch's new code."""
    lines = new_code(patch)
    return bool(lines) and 2 * sum(line in text for line in lines) >= len(lines)
