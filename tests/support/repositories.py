"""A tiny git repository with a bug, its fix and its tests, as a row in SWE-bench's columns."""

import json
import os
import subprocess
from pathlib import Path

BUGGY = '''"""Prices of a shopping cart."""


def total(prices, discount=0):
    return sum(prices) + discount


def count(prices):
    return len(prices)
'''
FIXED = BUGGY.replace("+ discount", "- discount")
VISIBLE_TESTS = """from cart import count, total


def test_total():
    assert total([2, 3]) == 5


def test_count():
    assert count([2, 3]) == 2
"""
HIDDEN_TEST = """

def test_discount():
    assert total([2, 3], discount=1) == 4
"""
# The cart's tests run on moot's own interpreter, whose plugins take four times as long to load as pytest does.
NO_PLUGINS = "[pytest]\naddopts = --disable-plugin-autoload\n"
PROBLEM = "A discount raises the total: total([2, 3], discount=1) gives 6, and should give 4."
FAIL_TO_PASS = ["tests/test_cart.py::test_discount"]
PASS_TO_PASS = ["tests/test_cart.py::test_total", "tests/test_cart.py::test_count"]

# With no user's settings and a fixed date, a commit has the same hash everywhere.
_GIT_ENVIRONMENT = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"} | {
    f"GIT_{who}_{key}": value
    for who in ("AUTHOR", "COMMITTER")
    for key, value in {"NAME": "Test", "EMAIL": "test@example.com", "DATE": "2024-01-01T00:00:00Z"}.items()
}


def git(repo: Path, *arguments: str) -> str:
    command = ["git", "-C", str(repo), *arguments]
    return subprocess.run(command, env=os.environ | _GIT_ENVIRONMENT, capture_output=True, check=True).stdout.decode()


def commit(repo: Path, message: str, files: dict[str, str | bytes | None]) -> str:
    """Write the files, deleting those that are None, and return the new commit. Makes the repository if need be."""
    if not (repo / ".git").exists():
        repo.mkdir(parents=True, exist_ok=True)
        git(repo, "init", "--quiet", "--initial-branch=main")
    for name, content in files.items():
        (repo / name).parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            (repo / name).unlink()
        else:
            (repo / name).write_bytes(content.encode() if isinstance(content, str) else content)
    git(repo, "add", "--all")
    git(repo, "commit", "--quiet", "--allow-empty", "--message", message)
    return git(repo, "rev-parse", "HEAD").strip()


def make_cart(repo: Path, more_files: dict[str, str] | None = None) -> dict:
    """Make the repository, whose last commit is the fix, and return its row."""
    files = {"cart.py": BUGGY, "tests/test_cart.py": VISIBLE_TESTS, "README.md": "# Cart\n", "pytest.ini": NO_PLUGINS}
    base = commit(repo, "Add the cart", files | (more_files or {}))
    commit(repo, PROBLEM, {"cart.py": FIXED, "tests/test_cart.py": VISIBLE_TESTS + HIDDEN_TEST})
    return {
        "instance_id": "cart-1",
        "repo": str(repo),
        "base_commit": base,
        "problem_statement": PROBLEM,
        "patch": git(repo, "diff", base, "HEAD", "--", "cart.py"),
        "test_patch": git(repo, "diff", base, "HEAD", "--", "tests"),
        "FAIL_TO_PASS": list(FAIL_TO_PASS),
        "PASS_TO_PASS": list(PASS_TO_PASS),
    }


def copies(row: dict, count: int) -> list[dict]:
    """Rows for the same bug, each with an id and a problem statement of its own."""
    return [
        row | {"instance_id": f"cart-{number}", "problem_statement": f"Report {number}. {row['problem_statement']}"}
        for number in range(1, count + 1)
    ]


def write_rows(file: Path, rows: list[dict]) -> Path:
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return file
