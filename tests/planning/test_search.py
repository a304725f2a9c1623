"""The search for the best design: what it proposes, drops and confirms, and what it says that will cost."""

import asyncio
import json
import re
import shutil
import subprocess
from dataclasses import replace
from io import StringIO

import numpy as np
import openai
import pytest

import moot
from benchmarks import search as benchmark
from moot.analysis import racing
from moot.design.build import make_design
from moot.records.call import Reply, Usage
from moot.schema import manifest as manifests
from moot.schema.study_file import read_study
from moot.serving.deployment import deploy, stored_study
from moot.store.store import Store
from moot.util.errors import MootError
from tests.support.cli import MOOT
from tests.support.cli import moot as cli
from tests.support.coders import Coder, without_pytest
from tests.support.repositories import copies, make_cart
from tests.support.search_model import SteadyModel
from tests.support.server import Server, completion
from tests.support.shop import Clerk, Shop, tickets

DEAR = replace(benchmark.WORLDS["dear model"], dear=3.0, budget=11)
MODELS = """
import random, re
from moot.records.call import Reply, Usage

def solver(skill):
    def model(request, seed):
        number = int(re.search(r"What is (\\d+)", request.messages[0].content)[1])
        given = number + 1 if random.Random(seed).random() < skill else 0
        return Reply(f"Answer: {given}", Usage(1, 50, 100, cost=None))
    return model

def weak(request, seed): return solver(0.4)(request, seed)
def strong(request, seed): return solver(0.95)(request, seed)
"""
STUDY = """
tasks: sums.csv
models:
  weak: {model: "python/search_models:weak", price: {input: 1, output: 3}}
  strong: {model: "python/search_models:strong", price: {input: 3, output: 9}}
budget: {cost: 0.0012}
"""


@pytest.fixture(autouse=True)
def steady_draws(monkeypatch):
    monkeypatch.setattr(benchmark, "SimulatedModel", SteadyModel)


@pytest.fixture
def project(tmp_path):
    (tmp_path / "sums.csv").write_text(
        "question,answer\n" + "".join(f"What is {n} plus one?,{n + 1}\n" for n in range(50))
    )
    (tmp_path / "search_models.py").write_text(MODELS)
    (tmp_path / "s.yaml").write_text(STUDY)
    return tmp_path


def candidates(result):
    return {candidate.name: candidate for candidate in result.search.candidates}


def sums(count, **columns):
    return {
        "rows": [
            {"question": f"What is {n} plus one?", "answer": n + 1} | {k: f(n) for k, f in columns.items()}
            for n in range(count)
        ]
    }


def test_it_lands_on_the_best_design_for_a_third_of_the_cost_and_near_its_quote():
    outcome = benchmark.run_study(benchmark.WORLDS["debate"], tasks=500, seed=0, draws=1000)
    assert outcome.loss <= benchmark.MARGIN
    assert outcome.cost_share <= 1 / 3
    assert outcome.quotes["after the first tasks"] == pytest.approx(1, abs=0.2)


def test_the_benchmark_knows_what_running_every_design_costs():
    accuracies, each = benchmark.truth(DEAR, 1000)
    proposed = make_design(benchmark.make_study(DEAR, 20, 0)).arms
    arms = {
        name: {"protocol": arm.protocol.name, "agents": [s.model for s in arm.seats], **arm.options}
        for name, arm in proposed.items()
        if name in accuracies
    }
    assert benchmark.run(benchmark.make_study(DEAR, 25, 0, arms=arms, baselines=[])).paid.cost == pytest.approx(
        25 * each, rel=0.1
    )


def test_figures_rest_on_held_out_tasks_and_a_replay_is_the_same(tmp_path, capsys):
    study = benchmark.make_study(DEAR, 60, 0)
    result = moot.run(study, out=tmp_path)
    quoted = re.search(r"cost between \$(\S+) and \$(\S+),", capsys.readouterr().err)
    assert float(quoted[1]) < result.paid.cost < float(quoted[2])
    found, design = candidates(result), make_design(study)
    assert result.recommendation.choice.name == "dear" == result.search.candidates[0].name
    assert (found["dear-vote-3"].status, found["dear-vote-3"].tasks) == ("over budget", 0)
    assert found["dear-vote-3"].cost > study.budget.cost
    assert found["cheap-vote-3"].status == "outscored"
    assert result.tasks == result.search.held_out == 36
    with Store(tmp_path, write=False) as store:
        assert not {e.key for e in manifests.load(store)[1]} & {e.key for e in design.development}
    for again in (moot.run(study, out=tmp_path, offline=True), moot.run(study, out=tmp_path), moot.load(tmp_path)):
        assert (again.search, again.paid, again.recommendation) == (result.search, result.paid, result.recommendation)
    assert "probably cost" not in capsys.readouterr().err


def test_a_cap_is_kept_and_the_search_resumes(tmp_path, capsys):
    def run(cap):
        return moot.run(benchmark.make_study(DEAR, 60, 0, cap={"cost": cap}), out=tmp_path)

    early = run(0.06)
    assert (early.complete, early.tasks, early.recommendation, early.search.held_out) == (False, 0, None, 0)
    assert early.paid.cost <= 0.06
    assert "finalist" not in {candidate.status for candidate in early.search.candidates}
    with pytest.raises(MootError, match="has not chosen a design yet"):
        asyncio.run(deploy(benchmark.make_study(DEAR, 60, 0), None, tmp_path))
    part = run(0.2)
    assert (part.complete, part.paid.cost <= 0.2, 0 < part.tasks < 36) == (True, True, True)
    assert any("The cap left only 8 tasks" in warning for warning in part.warnings)
    capsys.readouterr()
    assert run(0.2).paid == part.paid
    assert "probably cost" not in capsys.readouterr().err
    whole, fresh = run(100), benchmark.run(benchmark.make_study(DEAR, 60, 0))
    assert "Resuming the search" in capsys.readouterr().err
    assert whole.complete
    assert whole.search.candidates == fresh.search.candidates


def test_a_study_file_is_planned_run_and_served_from_its_folder(project):
    plan = json.loads(cli("plan", "s.yaml", "--json", "--reply-tokens", 100, cwd=project).stdout)
    assert {"strong", "weak", "weak-vote-3"} <= set(plan["arms"])
    assert "strong-vote-3" not in plan["arms"]
    assert not (project / "s.moot").exists()
    result = json.loads(cli("run", "s.yaml", "--json", cwd=project).stdout)
    assert (
        plan["paid"]["cost"] / 2 < result["paid"]["cost"] < min(2 * plan["paid"]["cost"], plan["at_max_tokens"]["cost"])
    )
    assert json.loads(cli("plan", "s.yaml", "--json", cwd=project).stdout)["remaining"]["calls"] == 0
    folder = project / "s.moot"
    served = asyncio.run(deploy(stored_study(folder), None, folder))
    assert list(served.chain) == [result["recommendation"]["choice"]["name"]] == ["strong"]
    assert served.differences == {"strong": []}
    assert cli("report", "s.moot", cwd=project).returncode == 0


def test_it_asks_at_a_terminal_only_while_there_is_something_to_pay(project, monkeypatch):
    monkeypatch.setattr("moot.cli.running._at_terminal", lambda: True)
    monkeypatch.setattr("sys.stdin", StringIO("n\n"))
    models = ["--model", "python/search_models:weak", "--model", "python/search_models:strong"]
    refused = cli("run", "sums.csv", *models, "--limit", 10, cwd=project)
    assert (refused.returncode, "Go ahead?" in refused.stderr) == (3, True)
    assert not (project / "sums.moot").exists()
    done = cli("run", "sums.csv", *models, "--limit", 10, "--yes", "--json", cwd=project)
    tried = {tuple(candidate["arm"]["agents"]) for candidate in json.loads(done.stdout)["search"]["candidates"]}
    assert {("search_models-weak",), ("search_models-strong",)} <= tried
    again = cli("run", "sums.csv", *models, "--limit", 10, cwd=project)
    assert (again.returncode, "Go ahead?" in again.stderr) == (0, False)


@pytest.mark.parametrize(("reply", "status"), [("n", 3), ("y", 0)])
def test_it_asks_again_if_the_first_tasks_cost_far_more_than_was_agreed(tmp_path, monkeypatch, reply, status):
    monkeypatch.setattr("moot.cli.running._at_terminal", lambda: True)
    monkeypatch.setattr("sys.stdin", StringIO(f"y\n{reply}\n"))
    with Server(lambda _: completion("Answer: 1", input_tokens=5000, output_tokens=300)) as server:
        (tmp_path / "t.csv").write_text("question,answer\n" + "".join(f"Is {n} one?,1\n" for n in range(20)))
        models = {"m": {"model": "openai/m", "base_url": server.url}}
        (tmp_path / "s.json").write_text(json.dumps({"tasks": "t.csv", "models": models, "budget": {"tokens": 20000}}))
        done = cli("run", "s.json", "--json", cwd=tmp_path)
    assert (done.returncode, "Go on?" in done.stderr) == (status, True), done.stderr
    assert json.loads(done.stdout)["tasks"] == (0 if status else 12)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("sums.csv --model python/search_models:weak --budget 0.02", "price of python/search_models:weak is unknown"),
        ("sums.csv --model python/search_models:weak --cap 1", "--cap is in dollars"),
        ("sums.csv --model python/search_models:weak --budget nan", "above 0"),
        ("sums.csv --model python/search_models:weak --budget 0", "above 0"),
        ("sums.csv --model python/search_models:weak --budget $0.02", "with no $ sign, not `$0.02`"),
        ("sums.csv --model python/search_models:weak --budget bash.02", "with no $ sign"),
        ("sums.csv --model python/search_models:weak --model python/search_models:weak", "given twice"),
        ("s.yaml --budget 0.5", "write `budget: {cost: 0.5}`"),
    ],
)
def test_bad_flags_say_what_to_do(project, words, message):
    done = cli("run", *words.split(), cwd=project)
    assert (done.returncode, message in done.stderr.replace("'", "`")) == (2, True), done.stderr
    assert not list(project.glob("*.moot"))


def test_too_few_independent_tasks_are_refused_and_clusters_stay_whole():
    keys = {"models": {"m": moot.ScriptedModel("Answer: 1")}, "budget": {"tokens": 1000}}
    with pytest.raises(MootError, match=r"at least 20 tasks.*there are 10 \(a cluster"):
        make_design(moot.Study(tasks=sums(50, cluster=lambda n: f"c{n // 5}"), **keys))
    design = make_design(moot.Study(tasks=sums(90, cluster=lambda n: f"c{n // 3}"), **keys))
    assert not {e.task.cluster for e in design.development} & {e.task.cluster for e in design.entries}


def test_if_nothing_fits_nothing_is_recommended():
    result = benchmark.run(benchmark.make_study(DEAR, 30, 0, budget={"cost": 1e-6}))
    assert result.recommendation is None
    assert {candidate.status for candidate in result.search.candidates} == {"over budget"}


def test_a_model_that_thinks_is_tried_at_a_higher_effort_and_cut_offs_are_reported(tmp_path):
    def thinker(request, seed):
        number = int(re.search(r"What is (\d+)", request.messages[0].content)[1])
        if request.reasoning_effort == "high":
            return Reply(f"Answer: {number + 1}", Usage(1, 10, 200, reasoning_tokens=190, cost=None))
        return Reply("Hmm", Usage(1, 10, 100, reasoning_tokens=99, cost=None), "length")

    result = moot.run(moot.Study(tasks=sums(40), models={"m": thinker}, budget={"tokens": 250}), out=tmp_path)
    assert result.search.candidates[0].name == "m-think-high"
    assert any("m was dropped, but 16 of its 16 runs were cut off" in warning for warning in result.warnings)


def test_a_design_that_breaks_a_limit_does_not_knock_out_one_that_keeps_it(tmp_path):
    def judge(bold):
        def model(request, seed):
            number = int(re.search(r"Case (\d+)", request.messages[0].content)[1])
            approves = number % 8 in ((0, 1, 3, 5, 7) if bold else (1,))
            return Reply(f"Answer: {'approve' if approves else 'reject'}", Usage(1, 10, 10, cost=None))

        model.identity = str(bold)
        return model

    rows = [{"question": f"Case {n}", "answer": "approve" if n % 2 else "reject"} for n in range(200)]
    study = moot.Study(
        tasks={"rows": rows, "kind": "label"},
        models={"bold": judge(True), "careful": judge(False)},
        budget={"tokens": 25},
        limits=[{"answer": "approve", "at_most": 0.1}],
    )
    found = candidates(moot.run(study, out=tmp_path))
    assert (found["bold"].status, found["careful"].status) == ("over a limit", "finalist")


def test_a_cheap_design_stays_while_it_may_be_as_good():
    behind, clusters = np.array([1.0] * 10 + [0.0] * 490), [None] * 500
    assert not racing.is_outscored(behind, clusters, cheaper=True, margin=0.03, spent=1)
    assert racing.is_outscored(behind, clusters, cheaper=False, margin=0.03, spent=0)
    accuracies, costs = {"a": 0.8, "b": 0.79, "c": 0.78, "d": 0.6}, {"a": 9, "b": 5, "c": 2, "d": 1}
    assert racing.finalists(accuracies, costs, 0.03) == ["a", "c"]


def test_answers_that_cannot_be_voted_on_get_their_own_designs():
    rows = [{"question": f"Write poem {n}.", "rubric": "It rhymes."} for n in range(20)]
    models = {name: f"openai/{name}" for name in ("a", "b", "grader")}
    design = make_design(moot.Study(tasks={"rows": rows}, models=models, grader="grader", budget={"tokens": 9000}))
    own = ("", "-best-of-3", "-best-of-5", "-critique", "-debate")
    assert set(design.arms) == {*(model + kind for model in "ab" for kind in own), "mixed-merge"}


def test_tasks_with_state(tmp_path):
    tasks = {"rows": tickets(20, dialogue=False), "environment": Shop}
    result = moot.run(moot.Study(tasks=tasks, models={"m": Clerk()}, budget={"tokens": 10**6}), out=tmp_path)
    assert set(candidates(result)) == {"m", "m-recheck", "m-action-vote", "m-checked-by-m"}
    assert result.recommendation.choice.name == "m"


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
def test_repair_tasks(tmp_path_factory):
    tasks = {"rows": copies(make_cart(tmp_path_factory.mktemp("cart")), 20)}
    study = moot.Study(tasks=tasks, models={"m": Coder()}, budget={"tokens": 10**6})
    with without_pytest():
        result = moot.run(study, out=tmp_path_factory.mktemp("study"), limit=2)
    assert set(candidates(result)) == {"m", "m-recheck", "m-best-of-2", "m-best-of-4", "m-checked-by-m"}
    assert (result.complete, result.arms["m"].accuracy) == (True, 1)


def test_the_held_out_tasks_play_no_part_in_choosing_the_finalists():
    study = benchmark.make_study(DEAR, 60, 0)
    held_out = {entry.task.question.text for entry in make_design(study).entries}
    rows = [row | {"answer": row["answer"] + (row["question"] in held_out)} for row in study.tasks[0].rows]
    keys = {key: getattr(study, key) for key in ("models", "budget", "seed")}
    usual, changed = benchmark.run(study), benchmark.run(moot.Study(tasks={"rows": rows}, **keys))
    assert changed.search == usual.search
    assert changed.arms["dear"].accuracy < 0.5 < usual.arms["dear"].accuracy


def test_a_search_under_a_cap_finishes_on_fewer_tasks():
    result = benchmark.run(benchmark.make_study(DEAR, 300, 0, cap={"cost": 0.5}))
    assert (result.complete, result.recommendation.choice.name) == (True, "dear")
    assert 0.35 < result.paid.cost <= 0.5
    assert f"The cap left only {result.tasks} tasks for confirming the choice, so it is less sure." in result.warnings


def cheap_and_sure_of_most(body):
    """The small model is right unless the number ends in 0 or 5, and then guesses. The large one is always right."""
    number = int(re.search(r"What is (\d+)", body["messages"][-1]["content"])[1])
    knows = body["model"] == "large" or number % 5
    answer = number + 1 if knows else -body["seed"]
    return completion(f"Answer: {answer}", input_tokens=100, output_tokens=100, model=body["model"])


@pytest.fixture
def provider():
    with Server(cheap_and_sure_of_most) as server:
        yield server


def priced_study(folder, provider, budget):
    models = {
        name: {"model": f"openai/{name}", "base_url": provider.url, "price": {"input": price, "output": 3 * price}}
        for name, price in (("small", 1), ("large", 20))
    }
    rows = "".join(f"What is {n} plus one?,{n + 1}\n" for n in range(100))
    (folder / "sums.csv").write_text(f"question,answer\n{rows}")
    (folder / "s.json").write_text(json.dumps({"tasks": "sums.csv", "models": models, "budget": {"cost": budget}}))


def test_a_cascade_is_found_paid_for_once_and_served_from_its_folder(tmp_path, provider):
    priced_study(tmp_path, provider, 0.004)
    done = cli("run", "s.json", "--json", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    chosen, paid = json.loads(done.stdout)["recommendation"]["ranking"][0], provider.calls
    assert chosen["description"].startswith("ask 2 copies of the small model, and ask the large model only if")
    assert cli("run", "s.json", cwd=tmp_path).returncode == 0
    assert provider.calls == paid
    serve = [*MOOT, "serve", tmp_path / "s.moot", "--port", "0"]
    with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(found[0] for said in server.stderr if (found := re.search(r"http://\S+", said)))
            with openai.OpenAI(base_url=url, api_key="none") as client:
                questions = ([{"role": "user", "content": f"What is {n} plus one?"}] for n in (701, 705))
                replies = [client.chat.completions.create(model=chosen["name"], messages=q).moot for q in questions]
        finally:
            server.terminate()
    assert [(reply["answer"], reply["as_studied"]) for reply in replies] == [("702", True), ("706", True)]
    assert [request["model"] for request in provider.requests[paid:]] == ["small"] * 4 + ["large"]


def test_a_budget_that_nothing_fits_is_found_before_any_call(tmp_path, provider):
    priced_study(tmp_path, provider, 0.0005)
    plan = json.loads(cli("plan", "s.json", "--json", cwd=tmp_path).stdout)
    assert any("unless its replies are short" in warning for warning in plan["warnings"])
    priced_study(tmp_path, provider, 0.00001)
    refused = cli("run", "s.json", cwd=tmp_path)
    assert (refused.returncode, provider.calls) == (2, 0)
    assert re.search(r"No design fits the budget.*The cheapest is small alone, at about \$0.000036", refused.stderr)


def test_a_study_file_may_not_list_one_model_twice():
    with pytest.raises(MootError, match=r"models\.b: this is the same as 'a'"):
        make_design(moot.Study(tasks=sums(20), models={"a": "openai/m", "b": "openai/m"}, budget={"tokens": 900}))


@pytest.mark.parametrize(("slips", "chosen"), [(3, "large"), (0, "small")])
def test_a_dropped_model_is_chosen_only_if_it_catches_up(slips, chosen):
    """Three slips in 60 held-out tasks are more than the margin, and too few to prove anything."""

    def study(wrong):
        def model(name, output_tokens, wrong):
            def reply(request, seed):
                number = int(re.search(r"What is (\d+)", request.messages[0].content)[1])
                return Reply(f"Answer: {number + (number not in wrong)}", Usage(1, 10, output_tokens, cost=None))

            reply.identity = name
            return reply

        models = {"small": model("small", 50, wrong), "large": model("large", 90, ())}
        return moot.Study(tasks=sums(100), models=models, budget={"tokens": 100})

    design = make_design(study(()))
    wrong = {int(entry.task.gold.answer) - 1 for entry in (*design.development[::2], *design.entries[:slips])}
    result = benchmark.run(study(wrong))
    assert (candidates(result)["small"].status, result.recommendation.choice.name) == ("outscored", chosen)


@pytest.mark.parametrize("flags", ["--model openai/large --budget 0.02", "--model openai/large --cap 5", "--cap 5"])
def test_unknown_prices_get_a_study_file_that_works_once_they_are_filled_in(project, provider, flags):
    flags = ["--model", "openai/small", "--base-url", provider.url, "--max-tokens", 500, *flags.split()]
    refused = cli("run", "sums.csv", *flags, cwd=project)
    assert (refused.returncode, provider.calls) == (2, 0)
    file = refused.stderr.split("\n\n")[1]
    (project / "priced.yaml").write_text(file.replace("INPUT", "1").replace("OUTPUT", "3"))
    study = read_study(project / "priced.yaml")
    assert {(m.base_url, m.max_tokens, m.price.output) for m in study.models.values()} == {(provider.url, 500, 3)}
    assert (study.budget if "--budget" in flags else study.cap).cost == float(flags[-1])
    assert ("team" in make_design(study).arms) == (len(study.models) == 1) == ("openai/large" not in flags)
