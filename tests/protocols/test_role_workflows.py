import pytest

from moot.protocols.methods.orchestrator import orchestrator
from moot.protocols.methods.pipeline import pipeline
from moot.protocols.methods.role_play import role_play
from moot.records.question import Document, Question
from tests.support.table import play_at_table

CODE = Question(id="c", kind="code", text="Write double(x).", public_tests=("assert double(3) == 6",))
RIGHT, WRONG = (f"```python\ndef double(x):\n    return {body}\n```" for body in ("x + x", "x * x"))


def ledger(finished="no", looping="no", progressing="yes", worker=2):
    return (
        f"It goes on.\nFinished: {finished}\nLooping: {looping}\nProgressing: {progressing}\n"
        f"Next: worker {worker}\nInstruction: Count the hens."
    )


def speaking(cues=()):
    """A script that answers a prompt ending in a cue with that cue's next reply, and else with a unique remark."""
    waiting = {cue: list(replies) for cue, replies in dict(cues).items()}

    def script(call):
        if "cannot be used" in call.prompt:
            return script.last
        cue = next((cue for cue in waiting if cue in call.prompt), None)
        if cue:
            script.last = waiting[cue].pop(0) if len(waiting[cue]) > 1 else waiting[cue][0]
        else:
            script.last = f"Remark {call.key.hex()[:6]}.\nAnswer: 6"
        return script.last

    return script


def steps(result):
    return [(turn.agent, turn.round, turn.role) for turn in result.outcome.turns]


def ending(result):
    return result.outcome.usage.calls, result.decision.stopped


WORKFLOWS = [
    (role_play, 2, {}),
    (pipeline, 4, {"Verdict: V": ["Verdict: revise"]}),
    (orchestrator, 3, {"five lines": [ledger()]}),
]


async def test_role_play_alternates_and_then_concludes():
    result = await play_at_table(role_play, speaking(), agents=2, rounds=2)
    assert steps(result) == [
        (0, 0, "specification"),
        (0, 1, "instruction"),
        (1, 1, "work"),
        (0, 2, "instruction"),
        (1, 2, "work"),
        (1, 2, "answer"),
    ]
    assert (result.saw["1.1"], result.saw["0.2"], result.saw["1.2"]) == ({"0.0", "0.1"}, {"0.1", "1.1"}, {"1.1", "0.2"})
    assert (ending(result), result.outcome.answer) == ((6, "round limit"), "6")


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("DONE", (5, "done")),
        ("Done.", (5, "done")),
        ("That is right.\n**DONE**", (5, "done")),
        ("DONE. It is solved.", (5, "done")),
        ("Add them, and say DONE when you have.", (8, "round limit")),
        ("Done badly. Add them again.", (8, "round limit")),
        ("This is not DONE", (8, "round limit")),
        ("", (6, "unusable instruction")),
    ],
)
async def test_role_play_stops_on_the_marker_alone(reply, expected):
    result = await play_at_table(role_play, speaking({"only the word DONE": [reply]}), agents=2)
    assert (ending(result), result.outcome.answer) == (expected, "6")


async def test_a_failed_public_test_sends_code_back_whatever_the_reviewer_says():
    script = speaking({"You are the engineer": [WRONG, RIGHT], "You are the reviewer": ["Verdict: approve"]})
    result = await play_at_table(pipeline, script, agents=4, question=CODE)
    assert steps(result) == [
        (0, 0, "requirements"),
        (1, 0, "design"),
        (2, 0, "answer"),
        (3, 1, "critique"),
        (2, 1, "answer"),
        (3, 2, "critique"),
    ]
    assert (result.saw["2.0"], result.saw["2.1"]) == ({"0.0", "1.0"}, {"2.0", "3.1"})
    assert "passes 0 of 1" in result.call("2.1").prompt and "passes 1 of 1" in result.call("3.2").prompt
    assert (ending(result), result.decision.turn) == ((6, "approved"), "2.1")
    assert result.turn("2.0").tools == result.turn("2.1").tools == ("public_tests",)


@pytest.mark.parametrize(
    ("verdict", "rounds", "expected"),
    [
        ("Verdict: revise", 0, (3, "round limit")),
        ("Verdict: revise", 3, (9, "round limit")),
        ("Verdict: approve", 3, (4, "approved")),
        ("Verdict: not approve", 3, (5, "unusable review")),
    ],
)
@pytest.mark.parametrize("agents", [2, 3])
async def test_the_pipelines_calls_and_stop_rule(verdict, rounds, expected, agents):
    result = await play_at_table(pipeline, speaking({"Verdict: V": [verdict]}), agents=agents, rounds=rounds)
    assert (ending(result), result.outcome.answer) == (expected, "6")
    assert all((seat == 1) == (role == "answer") for seat, _, role in steps(result))


async def test_the_lead_directs_the_worker_that_it_names_until_it_is_finished():
    script = speaking({"five lines": [ledger(worker=2), ledger(worker=1), "Finished: yes"]})
    result = await play_at_table(orchestrator, script)
    assert steps(result) == [
        (0, 0, "facts"),
        (0, 0, "plan"),
        (0, 1, "ledger"),
        (2, 1, "work"),
        (0, 2, "ledger"),
        (1, 2, "work"),
        (0, 3, "ledger"),
        (0, 3, "answer"),
    ]
    assert result.saw["1.2"] == {"0.0", "0.0.1", "0.1", "2.1", "0.2"}
    assert result.call("2.1").prompt.endswith("Count the hens.")
    assert ending(result) == (8, "finished")


async def test_stalls_bring_a_new_plan_which_clears_the_thread_and_the_count():
    stuck, moving = ledger(looping="yes"), ledger()
    script = speaking({"five lines": [stuck, moving, stuck, ledger(progressing="no"), stuck, stuck]})
    result = await play_at_table(orchestrator, script, rounds=6, stalls=2)
    assert [round for _, round, role in steps(result) if role == "plan"] == [0, 4]
    assert (ending(result), result.decision.notes) == ((3 + 2 * 6 + 1, "round limit"), {"replans": 1})
    assert result.saw["2.5"] == {"0.4.1", "0.4.2", "0.5"}
    assert result.turn("2.1").text not in result.call("2.5").read + result.call("0.5").read


@pytest.mark.parametrize("reply", ["Carry on, all.", ledger(worker=7), ledger(finished="yes or no")])
async def test_an_unusable_ledger_is_repaired_once_and_then_recorded(reply):
    result = await play_at_table(orchestrator, speaking({"five lines": [reply]}))
    assert (ending(result), result.turn("0.1").repairs, result.outcome.answer) == ((5, "unusable ledger"), 1, "6")


async def test_a_document_reaches_only_the_seat_that_holds_it():
    first, second = Document("a", "A hen has two legs."), Document("b", "There are three hens.")
    question = Question(id="q", kind="number", text="How many legs?", evidence=(first, second))
    agents = [{"evidence": ()}, {"evidence": (first,)}, {"evidence": (second,)}]
    script = speaking({"five lines": [ledger()]})
    result = await play_at_table(orchestrator, script, agents=agents, question=question, rounds=1)
    assert {turn.agent: turn.evidence for turn in result.outcome.turns} == {0: (), 2: ("b",)}


@pytest.mark.parametrize(("workflow", "agents", "cues"), WORKFLOWS)
async def test_the_record_names_just_the_turns_that_each_prompt_quotes(workflow, agents, cues):
    result = await play_at_table(workflow, speaking(cues), agents=agents, rounds=2)
    remarks = [turn for turn in result.outcome.turns if turn.text.startswith("Remark")]
    for turn in result.outcome.turns:
        peers = [other for other in remarks if other.agent != turn.agent]
        quoted = {other.id for other in peers if other.text in result.call(turn.id).prompt}
        assert quoted == result.saw[turn.id] & {other.id for other in peers}
        assert (turn.answer is not None) == (turn.role == "answer")


@pytest.mark.parametrize(("workflow", "agents", "cues"), WORKFLOWS)
async def test_one_controller_takes_the_same_steps_in_one_conversation(workflow, agents, cues):
    team = await play_at_table(workflow, speaking(cues), agents=agents, rounds=2)
    alone = await play_at_table(workflow.rival, speaking(cues), agents=1, rounds=2)
    assert (workflow.rival.name, workflow.rival.seats, workflow.rival.rival) == ("one-controller", (1, 1), None)
    assert steps(alone) == [(0, round, role) for _, round, role in steps(team)]
    turns = alone.outcome.turns
    assert [turn.saw for turn in turns] == [(), *((turn.id,) for turn in turns[:-1])]
    last = alone.call(turns[-1].id)
    assert [m.content for m in last.request.messages if m.role == "assistant"] == [turn.text for turn in turns[:-1]]
    assert last.read.count(turns[0].text) == 1
    assert team.call(team.decision.turn).prompt.endswith(last.prompt)
