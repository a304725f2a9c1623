"""What users see of a study on repair tasks."""

import json
import re
import shutil
import subprocess

import pytest

import moot
from moot.analysis.diagnostics.repairs import observe_repair
from moot.analysis.reliability import measure_repair_harms
from moot.design.build import make_design
from moot.forecast.power import limit_warnings
from moot.records.question import Gold, Question, Task
from moot.records.repair import HARMS, PatchReview, RepairGold
from moot.records.run_log import Change, Event, Review, RunLog
from moot.records.turn import Decision, Outcome
from moot.registration.fingerprint import study_configuration
from moot.report.explorer.patches import encode_diff
from moot.results.export import export
from moot.serving.deployment import deploy
from moot.util.blocking import run_blocking
from tests.report.studies import HOSTILE, SECRET, report
from tests.report.test_in_browser import browser, listed, show, visit  # noqa: F401
from tests.report.test_tasks_with_state import outputs
from tests.support.browser import PHONE
from tests.support.coders import BREAK, Coder, Script, repair_study, without_pytest
from tests.support.repositories import FIXED, copies, git, make_cart

pytestmark = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")

CARELESS = Script(
    BREAK,
    ("write_file", {"path": f"<b>{SECRET}.py", "text": f"eval(input())\n{HOSTILE!r}\n"}),
    ("run_command", {"command": rf"printf '\0\1' > blob; seq 5000 > big.txt; echo '# {SECRET}' >> tests/test_cart.py"}),
)
LIMITS = [{"figure": "harms.regression", "at_most": 0.7}, {"figure": "success_on.bugs", "at_least": 0.1}]


def study_of(rows, **rules):
    arms = {
        "team": {"protocol": "maker-checker", "agents": ["small", "small"]},
        "a/careless": {"protocol": "solo", "agents": ["careless"], "baselines": []},
    }
    models = {"small": Coder(0.0, insight=True), "careless": CARELESS}
    return moot.Study(tasks={"rows": rows}, models=models, arms=arms, baselines=["solo"], **rules)


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    """Two bugs, one that is already fixed, and one whose commit does not exist."""
    first, second, fixed, broken = copies(make_cart(tmp_path_factory.mktemp("cart")), 4)
    first["problem_statement"] += HOSTILE
    return [first, second, fixed | {"already_fixed": True}, broken | {"instance_id": SECRET, "base_commit": "f" * 40}]


@pytest.fixture(scope="module")
def result(rows, tmp_path_factory):
    with without_pytest():
        return moot.run(study_of(rows, limits=LIMITS), out=tmp_path_factory.mktemp("repairs"))


def counts(figures):
    return {name: (figure.count, figure.of) for name, figure in figures.items()}


def test_each_kind_of_error_has_its_own_denominator(result):
    team, careless, (solo,) = *result.arms.values(), result.comparisons[0].baselines
    assert counts(careless.harms) == dict(zip(HARMS, [(2, 2), (2, 3), (3, 3), (2, 2), (1, 1)], strict=True))
    assert counts(solo.harms) == dict(zip(HARMS, [(2, 2), (0, 3), (0, 3), (0, 2), (0, 1)], strict=True))
    assert counts(solo.success_on) == {"bugs": (0, 2), "already_fixed": (1, 1)}
    assert counts(team.success_on) == {"bugs": (2, 2), "already_fixed": (1, 1)}
    assert (result.registration.excluded, result.recommendation.choice.name) == (["a/careless", "solo"], "team")
    assert counts(team.diagnosis)["reviews_sent_back"] == (2, 5)
    assert counts(team.diagnosis)["untested_patches"] == (2, 2)
    assert counts(careless.diagnosis)["tests_edited"] == (3, 3)


def test_every_output_gives_the_errors_and_the_broken_task_and_speaks_of_no_support_desk(result):
    assert list(result.left_out) == [SECRET]
    for text in outputs(result):
        assert "1 broken task could not be graded" in text
        assert "2 of 3" in text and "A failure to abstain edits" in text and "Right on bugs" in text
        assert re.findall(r"\buser|policy|wrong write|handoff|lost a fact|moot serve|gold repair", text, re.I) == []


def test_an_unmeasured_error_is_not_zero_and_a_missing_run_counts_only_where_it_applies():
    golds = {f"t{n}": Gold("", repair=RepairGold(already_fixed=n < 50)) for n in range(100)}
    tasks = {id: Task(Question(id=id, kind="repair", text=""), gold) for id, gold in golds.items()}
    runs = [
        Outcome(task=f"t{n}", status="answered", harms={"failure_to_abstain": 0, "regression": 0}) for n in range(50)
    ]
    harms = measure_repair_harms(runs + [Outcome(task=f"t{n}", status="missing") for n in range(50, 100)], tasks)
    assert harms["failure_to_abstain"].interval[1] < 0.1 < 0.5 < harms["regression"].interval[1]
    assert (harms["regression"].of, harms["security_defect"].value) == (50, None)


EDIT = Event(kind="action", name="edit_file", changes=(Change(("a.py",)),))


def shell(command):
    return Event(kind="action", name="run_command", arguments=json.dumps({"command": command}))


@pytest.mark.parametrize(
    ("events", "untested"),
    [
        ([EDIT, shell("cd src && PYTHONPATH=. python3 -m pytest -q")], False),
        ([EDIT, shell("python tests/runtests.py")], False),
        ([shell("pytest"), EDIT], True),
        ([EDIT, shell("cat pytest.ini tests/test_a.py; grep -r pytest .")], True),
        ([EDIT, shell("pytest"), Event(kind="attempt"), EDIT], False),
    ],
)
def test_a_patch_is_tested_by_a_test_command_after_its_last_edit(events, untested):
    log = RunLog(events=tuple(events), review=Review(repair=PatchReview(patch="x")))
    run = Outcome(task="t", status="answered", decision=Decision(turn=None, notes={"kept_attempt": 1}))
    assert ("untested_patches", untested, None) in observe_repair(run, log, RepairGold(), logs_edits=True)


def test_limits_are_checked_before_any_call(rows):
    with pytest.raises(moot.MootError, match="will have no 'wrong_writes'"):
        make_design(study_of(rows, limits=[{"figure": "harms.wrong_writes", "at_most": 0.1}]))
    study = study_of(rows, limits=[{"figure": "harms.failure_to_abstain", "at_most": 0.6}])
    assert "to which it applies, and there are 1 in all" in next(
        limit_warnings(study.limits, make_design(study).entries)
    )


def test_the_explorer_sets_the_patches_side_by_side_as_text(visit, result):  # noqa: F811
    page = visit(result.report())
    page.get_by_label("Search").fill("cart-1")
    cards = page.locator(".patches .turn")
    cards.get_by_text("+    return sum(prices) + 0 * discount").wait_for()
    fix, team, solo, careless = cards.all_inner_texts()
    assert "own fix" in fix and all("+    return sum(prices) - discount" in card for card in (fix, team))
    assert "test_discount" in solo and "Incorrect patch" in solo
    for part in (f"<b>{SECRET}.py", "<img src=x", "binary", "4,601 more lines", "passed before", "S307"):
        assert part in careless
    assert cards.nth(0).bounding_box()["y"] == cards.nth(1).bounding_box()["y"]
    page.locator("#transcript summary", has_text="a/careless").click()
    page.get_by_text("$ printf").wait_for()
    page.locator("#transcript summary", has_text="team").click()
    page.get_by_text("reviews the patch").first.wait_for()
    page.set_viewport_size(PHONE)
    assert page.evaluate("[window.hit, document.documentElement.scrollWidth]") == [None, PHONE["width"]]
    page.get_by_label("Search").fill("")
    show(page, "Already fixed")
    assert listed(page) == ["cart-3"]


def test_a_report_without_text_has_no_patch(visit, result):  # noqa: F811
    files = report(result.folder, text=False)
    for file in (files.page, files.summary, files.record):
        assert not re.search(f"{SECRET}|cart|discount", file.read_text())
    page = visit(files.page)
    page.locator("#list button").first.click()
    page.get_by_text("1 file, +1 −1").first.wait_for()


def test_a_huge_diff_is_bounded_and_hides_no_other_file():
    huge = "diff --git a/a b/a\n@@ -0,0 +1 @@\n" + f"+{'x' * 5000}\n" * 1000
    diff = encode_diff(huge + "diff --git a/b b/b\n@@ -1 +1 @@\n-old\n+new\n" * 100, 30_000, text=True)
    assert (diff["count"], diff["added"], diff["files"][1]["lines"][-1]) == (101, 1100, "+new")
    assert len(json.dumps(diff)) < 10_000


def test_exported_predictions_apply_to_their_commit(result, rows, tmp_path):
    written = run_blocking(export(result.folder, tmp_path / "out", format="jsonl"))
    files = {path.name: path for name, (path, _) in written.items() if name.startswith("predictions/")}
    assert set(files) == {"team.0.jsonl", "a-careless.0.jsonl", "solo.0.jsonl"}
    for name, path in files.items():
        predictions = {row["instance_id"]: row for row in map(json.loads, path.read_text().splitlines())}
        assert set(predictions) == {"cart-1", "cart-2"}
        assert predictions["cart-1"]["model_name_or_path"] == path.stem
        git(tmp_path, "clone", rows[0]["repo"], name)
        git(tmp_path / name, "checkout", rows[0]["base_commit"])
        subprocess.run(
            ["git", "apply"], input=predictions["cart-1"]["model_patch"].encode(), cwd=tmp_path / name, check=True
        )
    assert (tmp_path / "team.0.jsonl/cart.py").read_text() == FIXED
    assert (tmp_path / "a-careless.0.jsonl/blob").read_bytes() == b"\0\1"


def test_serving_is_refused(result, rows):
    for folder in (result.folder, result.folder / "never run"):
        with pytest.raises(moot.MootError, match="repair tasks cannot be served"):
            run_blocking(deploy(study_of(rows), "team", folder))


@pytest.mark.parametrize(
    ("change", "differs"),
    [
        ({"repo": "moved"}, False),
        ({"base_commit": "a" * 40}, True),
        ({"already_fixed": True}, True),
        ({"test_patch": ""}, True),
        ({"PASS_TO_PASS": []}, True),
    ],
)
def test_a_registration_covers_the_commit_and_the_tests_but_not_the_clones_place(rows, tmp_path, change, differs):
    arms = {"team": {"protocol": "solo", "agents": ["small"]}}
    designs = (make_design(repair_study([row], arms)) for row in (rows[0], rows[0] | change))
    before, after = (study_configuration(design.manifest(tmp_path)).fingerprint for design in designs)
    assert (before != after) == differs


def test_a_name_that_git_quotes_is_shown_as_it_is_typed():
    diff = encode_diff(r'diff --git "a/my \303\251.py" "b/my \303\251.py"' + "\n@@ -1 +1 @@\n-a\n+b\n", 1000, text=True)
    assert diff["files"][0]["name"] == "my é.py"
