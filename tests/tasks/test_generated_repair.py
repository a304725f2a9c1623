import re
import subprocess
from random import Random

import pytest

from moot.grading.repair.protected import patch_paths
from moot.tasks.diffs import quotes_fix
from moot.tasks.generators.repair import _Feature, _Program, templates
from moot.tasks.repair_tasks import repository_of

TEMPLATES = len(templates())


def passing_tests(folder):
    """Run every test in this process. A template's two modules and its tests need nothing but each other."""
    passed = set()
    for file in folder.glob("tests/*.py"):
        namespace, text = {}, file.read_text()
        modules = [(folder / f"{a}/{b}.py").read_text() for a, b in re.findall(r"from (\w+)\.(\w+) import", text)]
        exec(re.sub(r"from \w+\.\w+ import \w+", "", "\n".join([*modules, text])), namespace)
        for name in (name for name in list(namespace) if name.startswith("test_")):
            try:
                namespace[name]()
            except Exception:
                continue
            passed.add(f"tests/{file.name}::{name}")
    return passed


@pytest.mark.parametrize("difficulty", [1, 2, 3, 4, 5])
def test_every_task_fails_before_its_fix_and_passes_after(load, tmp_path, difficulty):
    tasks = load("generated/repair", difficulty=difficulty, limit=TEMPLATES, already_fixed=0).tasks
    assert len({task.cluster for task in tasks}) == TEMPLATES
    for task in tasks:
        gold, folder = task.gold.repair, tmp_path / task.id
        for path, text in repository_of(task).files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text)
        visible = passing_tests(folder)
        subprocess.run(["git", "apply"], input=gold.test_patch, text=True, cwd=folder, check=True)
        assert visible <= passing_tests(folder) == set(gold.pass_to_pass)
        subprocess.run(["git", "apply"], input=gold.patch, text=True, cwd=folder, check=True)
        assert passing_tests(folder) == {*gold.pass_to_pass, *gold.fail_to_pass}
        assert len(gold.fail_to_pass) > 3, "special-casing the reported call must not be enough"
        assert len(patch_paths(gold.patch)) == (2 if difficulty == 5 else 1)
        assert not quotes_fix(task.question.text, gold.patch)


@pytest.mark.parametrize("name", templates())
def test_every_bug_that_a_template_marks_has_a_symptom(name):
    feature = _Feature(name, "app", Random(0))
    right = {call: feature.right.result(call) for call in feature.draw_calls(200)}
    assert all(type(value).__name__ != "_Raised" for value in right.values())
    for part in ("helper", "caller"):
        for code in feature.buggy_versions(part):
            buggy = _Program(feature.right.code | {part: code})
            assert any(buggy.result(call) != value for call, value in right.items()), code


def test_tasks_are_seeded_and_a_fifth_are_already_fixed(load):
    tasks = load("generated/repair", limit=10, difficulty=1).tasks
    assert tasks[:6] == load("generated/repair", limit=6, difficulty=1).tasks
    assert tasks != load("generated/repair", limit=10, difficulty=1, seed=1).tasks
    fixed = [task for task in tasks if task.gold.repair.already_fixed]
    assert [repository_of(task).applied for task in fixed] == [tasks[4].gold.repair.patch, tasks[9].gold.repair.patch]
    assert not any(task.slice for task in tasks), "routing could read from a slice that a task is already fixed"


def test_a_path_that_git_quotes_is_read_as_its_name():
    patch = '--- "a/test_caf\\303\\251.py"\n+++ "b/test_caf\\303\\251.py"\nrename from a b.py\nrename to c.py\n'
    assert patch_paths(patch) == {"test_café.py", "a b.py", "c.py"}
