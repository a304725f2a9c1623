"""The example teams, with their real frameworks."""

import os
import re
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.external.helpers import Project, outcomes_in, totals
from tests.support.repositories import FIXED, make_cart, write_rows
from tests.support.server import Server, completion, error
from tests.support.studies import run

EXAMPLES = Path(__file__).parents[2] / "examples/teams"
MODEL = "model: local/HuggingFaceTB/SmolLM2-360M-Instruct"
MULTIPLY = [{"id": "c1", "type": "function", "function": {"name": "multiply", "arguments": '{"a": 6, "b": 7}'}}]
DEBATE = {f"{seat}.{n}": {f"{other}.0" for other in range(3) if n} for seat in range(3) for n in range(2)}


def respond(body):
    if "input" in body:
        return error(404, "This server has only chat completions.")
    if "tools" in body and body["messages"][-1]["role"] != "tool":
        return completion(None, finish="tool_calls", tool_calls=MULTIPLY)
    return f"Draw {body['seed']} says so.\nAnswer: 42"


def run_example(name, folder, monkeypatch, model, more=""):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    study = shutil.copytree(EXAMPLES, folder / "teams") / f"{name}.yaml"
    assert MODEL in study.read_text()
    study.write_text(study.read_text().replace(MODEL, model).replace("max_tokens: 256", "max_tokens: 16"))
    # Each run of a baseline program imports its library again. As an arm it runs once.
    alone = "  alone: {protocol: external, agents: [small], baselines: [],"
    study.write_text(study.read_text().replace("baselines:\n  - {protocol: external,", alone) + f"match: calls\n{more}")
    return run(study, folder / "out", limit=1), outcomes_in(folder / "out")[0]


@pytest.mark.parametrize(
    ("name", "library", "calls", "saw"),
    [
        ("plain", "openai", 6, DEBATE),
        ("autogen", "autogen_ext", 4, {"0.0": set(), "1.1": {"0.0"}, "0.1": {"0.0", "1.1"}, "1.2": {"1.1", "0.1"}}),
        ("langgraph", "langgraph", 3, {"0.0": set(), "1.0": set(), "j.0": {"0.0", "1.0"}}),
        ("agents_sdk", "agents", 3, {"0.0": set(), "1.1": {"0.0"}}),
    ],
)
def test_moots_totals_are_the_servers_own(tmp_path, monkeypatch, name, library, calls, saw):
    if not find_spec(library):
        pytest.skip(f"{library} is not installed; it is in the dependency group `frameworks`")
    with Server(respond) as server:
        result, outcome = run_example(name, tmp_path, monkeypatch, f"model: openai/org/m\n    base_url: {server.url}")
    assert outcome.answer == "42", outcome.decision.notes
    assert result.complete
    assert totals(result.paid) == totals(server)
    assert outcome.usage.calls == calls
    assert {turn.id: set(turn.saw) for turn in outcome.turns} == saw
    assert all(arm.unanswered == 0 for arm in result.arms.values())
    assert all(baseline.unanswered == 0 for baseline in result.comparisons[0].baselines)


@pytest.mark.parametrize(
    "arm", [{"command": [sys.executable, "team.py"]}, {"function": "team_function:team"}], ids=["command", "function"]
)
def test_the_manuals_programs_run(tmp_path, arm):
    project, manual = Project(tmp_path), (EXAMPLES.parents[1] / "docs/guides/own-team.md").read_text(encoding="utf-8")
    for name, source in re.findall(r'(?s)```python title="(.*?)"\n(.*?)```', manual):
        project.write(name, source)
    with Server(respond) as server:
        project.study(server, {"protocol": "external", **arm})
        project.run()
    assert project.outcomes()[0].answer == "42"


@pytest.mark.real_model
def test_the_plain_team_runs_on_the_embedded_model(tmp_path, monkeypatch):
    model = MODEL.replace("360M", "135M") + "\n    context_window: 1024"
    result, outcome = run_example("plain", tmp_path, monkeypatch, model, more="baselines: []")
    assert result.complete
    assert (outcome.usage.calls, outcome.decision.stopped) == (6, "")
    assert {turn.id for turn in outcome.turns} == set(DEBATE)


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
def test_the_coding_example_is_graded_on_what_it_writes_in_its_workspace(tmp_path):
    def respond(body):
        reviews = "Review a colleague" in body["messages"][0]["content"]
        return "APPROVE" if reviews else f"cart.py\n```python\n{FIXED}```\n../outside.py\n```\nx\n```"

    study = shutil.copytree(EXAMPLES.parent / "repair", tmp_path / "repair") / "study.yaml"
    write_rows(study.with_name("bugs.jsonl"), [make_cart(tmp_path / "cart")])
    with Server(respond) as server:
        text = study.read_text().replace("http://localhost:11434/v1", server.url)
        study.write_text(re.sub("(?m)^tasks: .*", "tasks: bugs.jsonl", text))
        result = run(study, tmp_path / "out")
    (comparison,) = result.comparisons
    assert (result.arms["team"].accuracy, comparison.against, comparison.difference) == (1, "single", 0)
    assert [check.name for check in comparison.checks if not check.passed] == []
