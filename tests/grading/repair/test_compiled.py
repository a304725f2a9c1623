"""A repository with C code, which `setup` builds only before a patch."""

import shutil

import pytest

import moot
from tests.support.coders import Script
from tests.support.repositories import NO_PLUGINS, commit, git

pytestmark = pytest.mark.skipif(not (shutil.which("bwrap") and shutil.which("gcc")), reason="needs bubblewrap and gcc")

BUILD = "gcc -shared -fPIC -o core.so core.c"
FILES = {
    ".gitignore": "*.so\n",
    "pytest.ini": NO_PLUGINS,
    "core.c": "int total(int price, int discount) { return price + discount; }\n",
    "cart.py": "import ctypes\ndef total(price, discount): return ctypes.CDLL('./core.so').total(price, discount)\n",
    "tests/test_cart.py": "from cart import total\ndef test_discount(): assert total(5, 1) == 4\n",
}
FIXES = {"core.c": ("+ discount", "- discount"), "cart.py": (".total(price, ", ".total(price, -")}


def run(folder, gold, *, setup=BUILD, more_files=None):
    """A study with an arm for each of the two right fixes. The project's own fix is the one in the file `gold`."""
    repo = folder / "cart"
    base = commit(repo, "Add the cart", FILES | (more_files or {}))
    commit(repo, "Take the discount off", {gold: FILES[gold].replace(*FIXES[gold])})
    row = {
        "instance_id": "cart-1",
        "repo": str(repo),
        "base_commit": base,
        "problem_statement": "A discount raises the total.",
        "patch": git(repo, "diff", base, "HEAD"),
        "FAIL_TO_PASS": ["tests/test_cart.py::test_discount"],
    }
    models = {
        f"in-{path.partition('.')[2]}": Script(("edit_file", {"path": path, "old": old, "new": new}))
        for path, (old, new) in FIXES.items()
    }
    arms = {name: {"protocol": "solo", "agents": name, "baselines": []} for name in models}
    return moot.run(moot.Study(tasks={"rows": [row], "setup": setup}, models=models, arms=arms), out=folder / "out")


def test_a_task_whose_own_fix_is_compiled_is_left_out_with_that_reason(tmp_path):
    with pytest.raises(moot.MootError, match=r"whose change to core\.c is not compiled, since `setup` runs only"):
        run(tmp_path, "core.c")


def test_a_patch_that_was_tested_on_the_old_build_is_pointed_out_and_no_other(tmp_path):
    result = run(tmp_path, "cart.py")
    assert (result.arms["in-c"].accuracy, result.arms["in-py"].accuracy) == (0, 1)
    (warning,) = result.warnings
    assert warning.startswith("The score of in-c may be wrong. In 1 run,") and "core.c on task 'cart-1'" in warning


def test_tests_that_build_the_code_themselves_grade_both_fixes_with_no_warning(tmp_path):
    result = run(tmp_path, "core.c", setup=None, more_files={"conftest.py": f"import os\nos.system({BUILD!r})\n"})
    assert (result.arms["in-c"].accuracy, result.arms["in-py"].accuracy, result.warnings) == (1, 1, [])
