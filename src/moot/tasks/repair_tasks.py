"""Reads rows in SWE-bench's columns as repair tasks."""

import os
import re
import shutil
from functools import cache
from pathlib import Path

import msgspec
from msgspec.structs import replace

from moot.records.question import Gold, Question, Setup, Task
from moot.records.repair import WORKSPACE, RepairGold, Repository
from moot.tasks.cells import as_identifier, as_list, as_text, is_blank, parse_collection
from moot.tasks.diffs import quotes_fix
from moot.tasks.draft import Draft, warn
from moot.tasks.formats.sheet import Row, Sheet, quote_cell
from moot.tasks.inference import BOOLEANS
from moot.tasks.roles import Columns
from moot.tasks.spec import Role, TaskSource
from moot.util.errors import MootError, did_you_mean
from moot.util.hashing import digest, fingerprint
from moot.util.text import replace_surrogates

_COMMIT = re.compile(r"[0-9a-f]{7,64}")
_HOSTED = re.compile(r"\w[\w-]*/[\w.-]+")
_DIFF_HEADER = re.compile(r"^(?:diff --git |\+\+\+ ).*\n", re.MULTILINE)
_FLAGS = BOOLEANS | {"": "no", "0": "no", "1": "yes"}


def make_repair_task(text: str, repository: Repository, gold: RepairGold, *, cluster: str | None = None) -> Task:
    """A repair task. Every source of them builds its tasks with this."""
    task = Task(Question(id="", kind="repair", text=text), Gold("", repair=gold), cluster=cluster)
    return _with_repository(task, repository)


def repository_of(task: Task) -> Repository:
    assert task.setup
    return msgspec.json.decode(task.setup.value, type=Repository)


def _with_repository(task: Task, repository: Repository) -> Task:
    # Paths stay out of the hash, so that moving a clone or an interpreter changes no call's key.
    hidden = (fingerprint(repository.identity()),)
    setup = Setup(environment=WORKSPACE, value=msgspec.json.encode(repository).decode())
    return replace(task, question=replace(task.question, hidden=hidden), setup=setup)


def as_already_fixed(task: Task) -> Task:
    """The same task, starting with its fix applied."""
    assert task.gold.repair
    gold = replace(task.gold, repair=replace(task.gold.repair, already_fixed=True))
    return _with_repository(replace(task, gold=gold), replace(repository_of(task), applied=task.gold.repair.patch))


def with_share_fixed(located: list[tuple[Task, str]], share: float, seed: int) -> list[tuple[Task, str]]:
    """Apply the fix in a seeded sample of the tasks, so that `share` of them are already fixed."""
    golds = {task.id: task.gold.repair for task, _ in located if task.gold.repair}
    ranked = sorted(golds, key=lambda name: (not golds[name].already_fixed, digest("already fixed", seed, name)))
    chosen = {name for name in ranked[: int(share * len(ranked) + 0.5)] if not golds[name].already_fixed}
    for task, place in located:
        if task.id in chosen and not golds[task.id].patch:
            raise MootError(f"{place}: 'patch' is empty, so `already_fixed` has no fix to apply.")
    return [(as_already_fixed(task) if task.id in chosen else task, place) for task, place in located]


class _Cells:
    """One row's cells by role. Each method refuses a bad cell, naming its row and column."""

    def __init__(self, row: Row, sheet: Sheet, columns: Columns) -> None:
        self._row, self._sheet, self._columns = row, sheet, columns

    def __getitem__(self, role: Role) -> object:
        return self._row.cells.get(self._columns.first(role))

    def error(self, role: Role, wanted: str) -> MootError:
        found = "empty" if is_blank(self[role]) else quote_cell(self[role])
        column = self._sheet.original_name(self._columns.first(role))
        return MootError(f"{self._row.place}: {column!r} is {found}. It should be {wanted}.")

    def patch(self, role: Role) -> str:
        if is_blank(text := self[role]):
            return ""
        if not isinstance(text, str) or not (header := _DIFF_HEADER.search(text)) or replace_surrogates(text) != text:
            raise self.error(role, "a unified diff in UTF-8, as `git diff` writes it")
        # git never ends a header so: the whole file was given Windows line endings afterwards.
        if header[0].endswith("\r\n"):
            text = text.replace("\r\n", "\n")
        return text if text.endswith("\n") else text + "\n"

    def tests(self, role: Role, *, required: bool) -> tuple[str, ...]:
        value = parse_collection(self[role])
        is_cut_off = isinstance(value, str) and value.lstrip().startswith(("[", "{"))
        ids = as_list(value, "\n")
        if is_cut_off or (required and not ids) or not all(isinstance(name, str) and name.strip() for name in ids):
            raise self.error(role, 'a list of test ids, such as ["tests/test_cart.py::test_total"]')
        return tuple(dict.fromkeys(replace_surrogates(name.strip()) for name in ids))


def read_repair(draft: Draft, row: Row, sheet: Sheet, columns: Columns, source: TaskSource) -> None:
    """Fill in the draft's `with_state` from the row's own columns."""
    cells = _Cells(row, sheet, columns)
    repo, commit = as_text(cells["repo"]), as_identifier(cells["base_commit"]).lower()
    if (not repo or "://" in repo or "\0" in repo) and repo not in source.repos:
        raise cells.error("repo", "the path of a clone, or a name that `repos` maps to one")
    if not draft.text and columns["question"]:
        raise cells.error("question", "a description of the bug")
    if not _COMMIT.fullmatch(commit):
        raise cells.error("base_commit", "a commit's hash, since a branch or a tag can move")
    if (fixed := _FLAGS.get(as_identifier(cells["already_fixed"]).lower())) is None:
        raise cells.error("already_fixed", "true or false")
    if repo not in source.repos and sheet.folder:
        repo = _locate(repo, sheet.folder)
    gold = RepairGold(
        patch=cells.patch("patch"),
        test_patch=cells.patch("test_patch"),
        fail_to_pass=cells.tests("fail_to_pass", required=True),
        pass_to_pass=cells.tests("pass_to_pass", required=False),
    )
    task = make_repair_task(draft.text, Repository(repo=repo, commit=commit), gold)
    draft.with_state = as_already_fixed(task) if fixed in ("yes", "true") else task


def _locate(repo: str, folder: Path) -> str:
    """Return the clone's absolute path, or `owner/name` unchanged if there is no such folder."""
    path = os.path.abspath(folder / os.path.expanduser(repo))
    return repo if _HOSTED.fullmatch(repo) and not os.path.isdir(path) else path


def find_python(named: str | None, repo: str, base: Path) -> str:
    """Return the named interpreter, or else that of the clone's own virtual environment. Empty means moot's own."""
    if named:
        on_path = None if os.sep in named else shutil.which(named)
        # Links are not followed, since a virtual environment's interpreter is one.
        return os.path.abspath(on_path or base / os.path.expanduser(named))
    usual = (Path(repo, folder, "bin", "python") for folder in (".venv", "venv") if os.path.isabs(repo))
    return next((str(path) for path in usual if os.path.exists(path)), "")


def locate_repositories(tasks: list[Task], source: TaskSource, base: Path) -> list[Task]:
    """Give each task the clone, the interpreter and the command that the source's keys name."""
    starts = list(map(repository_of, tasks))
    names = {start.repo for start in starts}
    for name in source.repos.keys() - names:
        raise MootError(f"`repos` names {name!r}, which is the `repo` of no task. {did_you_mean(name, names)}")

    @cache
    def paths(repo: str) -> dict[str, str]:
        if repo in source.repos:
            repo = os.path.abspath(base / os.path.expanduser(source.repos[repo]))
        repo = repo and _locate(repo, base)
        python = "" if source.image else find_python(source.python, repo, base)
        return {"repo": repo, "python": python, "setup": source.setup or "", "image": source.image or ""}

    return [
        _with_repository(task, replace(start, **paths(start.repo))) for task, start in zip(tasks, starts, strict=True)
    ]


def warn_of_quoted_fixes(drafts: list[Draft], warnings: list[str]) -> None:
    golds = [(draft, draft.with_state and draft.with_state.gold.repair) for draft in drafts]
    quoting = [draft for draft, gold in golds if gold and quotes_fix(draft.text, gold.patch)]
    warn(quoting, "the problem statement quotes most of the fix, which agents can copy.", warnings)
