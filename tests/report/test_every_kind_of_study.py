import json

import pytest

from moot.models.scripted import ScriptedModel
from moot.report.charts import axes
from moot.report.summary import render_notebook
from tests.report.studies import read, report, run
from tests.support.cli import moot
from tests.support.server import Server
from tests.support.simulator import Agents, write_study
from tests.support.studies import run as run_file

TEAM = {"protocol": "debate", "agents": ["small"] * 3, "rounds": 1}
ALONE = {"protocol": "cot", "agents": "small"}
ESSAYS = {"rows": [{"question": f"Describe {n}.", "answer": "Says a thing."} for n in range(4)], "kind": "rubric"}
STUDIES = {
    "nothing finished": ({"cap": {"tokens": 1}}, ["No task has finished", "and run it again"]),
    "no baseline": ({"baselines": []}, ["Did a team beat one agent? That was not tested"]),
    "a contrast": (
        {"baselines": [], "arms": {"a": TEAM, "b": ALONE}, "contrasts": {"talk": ["a", "b"]}},
        ["a against b", "not budget-matched"],
    ),
    "a sweep": (
        {"count": 2, "arms": {"team": TEAM | {"sweep": {"agents": [2, 3], "max_tokens": list(range(20, 25))}}}},
        ["All 10 teams had no clear result", "The other 9 arms"],
    ),
    "free text": (
        {"tasks": ESSAYS, "models": {"small": ScriptedModel('{"score": 1, "choice": 1}')}},
        ["A model graded these answers"],
    ),
    "no answers": (
        {"count": 4, "models": {"small": ScriptedModel("Well.")}},
        ['scores zero: 4 for "team" and 4 for "vote"'],
    ),
    "repeats": ({"count": 4, "repeats": 2}, ["each task is run 2 times"]),
    "probes": ({"count": 4, "probes": ["resilience"]}, ["Probe resilience of team"]),
    "tuning and predictions": (
        {
            "count": 8,
            "tuning": {"development": 3, "arms": {"team": {"rounds": [1, 2]}}},
            "predictions": [{"figure": "arms.team.accuracy", "comparison": ">", "value": 2, "label": "Too good"}],
        },
        ["Tuned on 3 development tasks", "Too good (unregistered) failed"],
    ),
}


@pytest.mark.parametrize("kind", STUDIES)
def test_the_page_says_what_there_is(kind, tmp_path):
    keys, expected = STUDIES[kind]
    run(tmp_path / "study.moot", **keys)
    for text in (True, False):
        written = report(tmp_path / "study.moot", text=text)
        seen = read(written.page)
        assert [said for said in expected if said not in seen] == []
    assert "<script" not in render_notebook(written.result)
    assert len(written.summary.read_text(encoding="utf-8")) < 65_536


def test_a_stopped_study_gives_a_choice_only_for_now(tmp_path):
    result = run(tmp_path / "study.moot", 40, cap={"tokens": 25_000})
    seen = read(report(tmp_path / "study.moot").page)
    assert 0 < result.tasks < 40
    assert "for now (the study is unfinished)" in seen and "cap and run it again to finish" in seen


def test_imported_turns_with_unknown_tokens_show_them_as_unknown(tmp_path):
    rows = [
        {"task": task, "question": f"Q{task}", "gold": 1, "arm": "theirs", "agent": agent, "round": number}
        | {"reply": f"Answer: {(task + agent + number) % 2}"}
        for task in range(6)
        for agent in range(3)
        for number in range(2)
    ]
    (tmp_path / "turns.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert moot("import", "turns.jsonl", "--out", "theirs.moot", cwd=tmp_path).returncode == 0
    written = report(tmp_path / "theirs.moot")
    seen, record = read(written.page), written.record.read_text(encoding="utf-8")
    assert "not comparable" in seen.lower() and "Accuracy against cost" not in seen
    assert "matched budget" not in seen and "Budgets could not be matched" in seen
    assert "| Input tokens | unknown |" in record and "vendors of its models are unknown" in record
    assert "run before" not in record


def test_the_command_calls_no_model_and_tells_a_material_change_from_another(tmp_path):
    with Server(Agents()) as server:
        result = run_file(write_study(tmp_path, server.url, 3, match="calls"))
        calls = server.calls
        write_study(tmp_path, server.url, 3, match="calls", model={"concurrency": 2})
        same = moot("report", "study.moot", "--json", "--against", "study.yaml", cwd=tmp_path)
        write_study(tmp_path, server.url, 3, match="calls", team={"rounds": 3})
        changed = moot("report", "study.moot", "--no-text", "--against", "study.yaml", cwd=tmp_path)
        assert server.calls == calls
    assert same.returncode == 0 and json.loads(same.stdout)["arms"]["team"]["accuracy"] == result.arms["team"].accuracy
    assert changed.returncode == 1 and "rounds changed from 2 to 3" in changed.stderr and "Verdict" in changed.stdout
    assert "plus one" not in (tmp_path / "study.moot" / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("values", [[0.0], [1.0], [0.5, 0.5], [0.013, 0.97]])
def test_an_axis_holds_its_values_under_distinct_labels(values):
    scaled = [[scale * value for value in values] for scale in (1e-5, 3, 1e7)]
    cases = [(axes.rates("", values), values), *((axes.amounts("", given), given) for given in scaled)]
    for axis, given in [*cases, (axes.differences("", [-value for value in values]), [-value for value in values])]:
        assert all(0 <= axis.position(value, 0, 1) <= 1 for value in given)
        assert 2 <= len({axis.label(tick) for tick in axis.ticks}) == len(axis.ticks)
