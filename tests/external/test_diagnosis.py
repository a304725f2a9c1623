"""The diagnosis of a program, whose turns may or may not be answers to the task."""

import json
import re
import textwrap

import pytest
from msgspec.structs import replace

from moot.analysis.diagnostics.programs import HANDED_ON, NOT_ANSWERS, interpret_turns
from moot.external.replies import is_prose_read_as_code
from moot.grading.grader import Grader
from moot.grading.results import Grade
from moot.records.turn import Decision
from tests.analysis.teams import scripted_run, scripted_turn, task
from tests.external.test_turns import HELPERS
from tests.support.server import Server

TASKS = 24
PLAN = "Go through the list, and\nfor each number in it, add it to a total, then\nreturn the total at the end."


def respond(body):
    """A solver is right on three tasks in four, and a checker on all."""
    said = " ".join(message["content"] for message in body["messages"])
    job = re.findall(r"Plan\.|Part\.|Solve\.|Check\.|Muse\.|Deny\.|Thank\.", said)[-1]
    solved = 5 if int(re.search(r"What is (\d+)", said)[1]) % 4 == 0 else 4
    draw = "".join(chr(ord("a") + int(digit)) for digit in str(body["seed"]))
    replies = {
        "Plan.": "Read it with care, and subtract. That takes 2 steps.",
        "Part.": "Answer: 10",
        "Solve.": f"Answer: {solved}",
        "Check.": "Answer: 4",
        "Muse.": f"So we are left with {solved}.",
        "Deny.": "Answer: 7",
        "Thank.": "Good luck to all.",
    }
    return f"Draw {draw}.\n{replies[job]}"


def diagnosed(project, body):
    project.module(HELPERS + textwrap.indent(textwrap.dedent(body), "    "))
    with Server(respond) as server:
        project.study(server, {"protocol": "external", "function": "team:team"}, tasks=TASKS)
        return project.run().arms["team"]


def assert_no_vote(team, reason):
    assert team.rounds == team.by_size == team.switching == team.advice == []
    assert {team.unsupported[name] for name in ("vote", "unanimous", "coverage", "gain_from_rounds")} == {reason}
    assert not any({"vote", "unanimous", "oracle"} & row.figures.keys() for row in team.by_round)
    assert sum(row.spend.calls for row in team.by_round) == team.charged.calls


@pytest.mark.parametrize(
    "body",
    [
        'return call("Solve.", q + call("Plan.", q))',
        'return call("", q + call("", q + " Plan.") + " Solve.")',
        'return call("", q + " Plan.", call("", q + " Plan."), "Solve.")',
        'return call("Solve.", q + call("Thank.", q))',
        'return call("Solve.", q + " ".join(call("Part.", q) for _ in range(2)))',
    ],
    ids=["planner", "no system prompts", "one conversation", "nothing to read", "workers"],
)
def test_plans_and_parts_of_the_task_are_not_voted_on(project, body):
    team = diagnosed(project, body)
    assert team.accuracy == 0.75
    assert_no_vote(team, NOT_ANSWERS)


def test_a_checker_that_read_the_solver_is_past_round_0(project):
    team = diagnosed(project, 'return call("Check.", q + call("Solve.", q))')
    assert_no_vote(team, HANDED_ON)
    assert [turn.round for turn in project.outcomes()[0].turns] == [0, 1]
    assert [row.spend.calls for row in team.by_round] == [1, 1]
    assert [row.figures["last_accuracy"].value for row in team.by_agent] == [0.75, 1]


@pytest.mark.parametrize(
    ("jobs", "votes"),
    [("Solve. Solve. Solve.", [0.75, 0.75]), ("Muse. Muse. Solve.", [0.75, 0.75]), ("Check. Check. Deny.", [1, 1])],
    ids=["plain", "in prose", "one is always wrong"],
)
def test_a_real_debate_keeps_its_figures(project, jobs, votes):
    team = diagnosed(
        project,
        f"""
        first = [(job, call(job, q)) for job in {jobs.split()}]
        return [call(job, q, own, " ".join(reply for _, reply in first if reply != own)) for job, own in first][0]
        """,
    )
    assert [row.vote for row in team.rounds] == votes
    assert {"coverage", "modal_adoption"} <= team.diagnosis.keys()


def test_solvers_who_follow_a_plan_are_voted_on_without_the_planner(project):
    team = diagnosed(project, 'plan = call("Plan.", q)\nreturn [call("Solve.", q + plan) for _ in range(3)][0]')
    assert [(row.vote, row.unanimous) for row in team.rounds] == [(None, None), (0.75, 1)]


def test_prose_is_not_run_as_code(project, monkeypatch):
    graded, code = [], "def total(numbers):\n    return sum(numbers)"

    async def score(self, answer, task, ask=None):
        graded.append(answer)
        return Grade(1.0)

    monkeypatch.setattr(Grader, "score", score)
    monkeypatch.setattr(Grader, "check", lambda *_: None)
    project.module(HELPERS + '    return call("Solve.", call("Plan.", q))')
    with Server(lambda body: PLAN if body["messages"][0]["content"] == "Plan." else f"```\n{code}\n```") as server:
        project.study(server, {"protocol": "external", "function": "team:team"})
        row = {"task_id": "t", "prompt": "def total(numbers):\n", "entry_point": "total", "test": "assert total([1])"}
        project.write("tasks.jsonl", json.dumps(row))
        team = project.run().arms["team"]
    assert graded == [code]
    assert_no_vote(team, NOT_ANSWERS)


@pytest.mark.parametrize(
    ("answer", "prose"),
    [(PLAN, True), ("    return sum(numbers)", False), ("def total(numbers):\n    return sum(numbers", False)],
)
def test_a_body_and_a_syntax_error_are_still_code(answer, prose):
    assert is_prose_read_as_code(scripted_turn(0, 0, answer), task(0, kind="code").question) == prose


@pytest.mark.parametrize(("first", "kind", "reason"), [("A", "choice", HANDED_ON), (PLAN, "code", NOT_ANSWERS)])
def test_turns_stored_by_the_first_release_are_put_right(first, kind, reason):
    turns = scripted_turn(0, 0, first), scripted_turn(1, 0, "A", saw=["0.0"])
    stored = replace(scripted_run(0, "A"), turns=turns, decision=Decision(turn="0.1", selector="program"))
    found = interpret_turns([stored], {"0": task(0, kind=kind)}, lambda _: [first, "A"])
    assert ([turn.round for turn in found.outcomes[0].turns], found.why_no_vote) == ([0, 1], reason)
