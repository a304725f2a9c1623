import re
from collections import Counter
from pathlib import Path

import pytest

from moot.meter.call_keys import CallKeys
from moot.models.spec import ModelSpec
from moot.protocols.common.reply_format import YES_NO, ReplyFormat
from moot.protocols.methods.vote import vote
from moot.protocols.outcome import run_protocol
from moot.protocols.selection.registry import find_selector
from moot.records.agent import Agent
from moot.records.call import Reply, Usage
from moot.records.question import Question
from moot.records.turn import Decision, Turn
from moot.store.store import Store
from moot.table.context import open_context
from moot.table.table import Table
from moot.util.errors import MootError
from tests.support.table import QUESTION, play_at_table

CODE = Question(
    id="c", kind="code", text="Write double(x).", public_tests=("assert double(2) == 4", "assert double(3) == 6")
)
ESSAY = Question(id="e", kind="rubric", text="Describe a hen.")
FIVE_SIX_FIVE = ["Answer: 5", "Answer: 6", "So. Answer: 5"]
TOO_LONG = Reply("", Usage(1), "overflow")


async def select(selector, replies, judge="", **settings):
    def script(call):
        return replies[call.sample_id] if isinstance(call.sample_id, int) else judge(call) if callable(judge) else judge

    return await play_at_table(vote, script, agents=len(replies), selector=selector, **settings)


def shown(prompt):
    return [int(answer) for answer in re.findall(r"Candidate \d+:\n.*?Answer: (\d+)", prompt)]


def largest(call):
    answers = shown(call.prompt)
    return f"Best: candidate {answers.index(max(answers)) + 1}"


def largest_of_three(call):
    return TOO_LONG if len(shown(call.prompt)) > 3 else largest(call)


def program(body):
    return f"```python\ndef double(x):\n    return {body}\n```"


@pytest.mark.parametrize("name", ["auto", "plurality", "weighted", "judge", "synthesis"])
async def test_a_lone_answer_needs_no_call(name):
    for replies in (["Answer: 6"], ["I cannot say.", "Answer: 6"]):
        outcome = (await select(name, replies)).outcome
        assert (outcome.answer, outcome.usage.calls) == ("6", len(replies))


@pytest.mark.parametrize("name", ["auto", "weighted", "judge", "synthesis"])
async def test_no_answer_is_made_up_when_no_candidate_has_one(name):
    outcome = (await select(name, ["I cannot say.", "Nor can I."])).outcome
    assert (outcome.status, outcome.cause, outcome.usage.calls) == ("no answer", "no answer in the reply", 2)


async def test_the_judge_can_overrule_the_majority_in_one_charged_call():
    result = await select("judge", FIVE_SIX_FIVE, largest)
    assert (result.outcome.answer, result.decision.turn, result.decision.selector) == ("6", "1.0", "judge")
    assert result.outcome.usage.calls == 4
    assert (result.turn("j.0").role, result.saw["j.0"]) == ("judge", {"0.0", "1.0", "2.0"})


async def test_a_judge_who_always_takes_the_first_favours_no_seat():
    seats = Counter()
    for seed in range(30):
        seats[(await select("judge", FIVE_SIX_FIVE, "Best: 1", seed=seed)).decision.turn] += 1
    assert len(seats) == 3 and min(seats.values()) >= 5


async def test_the_judge_is_told_nothing_of_who_spoke():
    agents = [{"persona": "You are Sceptic."}, {"persona": "You are Dreamer."}]
    result = await play_at_table(vote, "Answer: 6\nBest: 1", agents=agents, selector="judge")
    assert not re.search("Sceptic|Dreamer", result.call("j.0").read)


@pytest.mark.parametrize(
    ("reply", "cause", "calls"),
    [("Best: none", "abstained", 4), ("All are nice.", "unusable ballot", 5), ("Best: 4", "unusable ballot", 5)],
)
async def test_a_judge_who_does_not_choose_leaves_no_answer(reply, cause, calls):
    outcome = (await select("judge", FIVE_SIX_FIVE, reply)).outcome
    assert (outcome.status, outcome.cause, outcome.usage.calls) == ("no answer", cause, calls)


async def test_a_repair_is_held_to_a_schema():
    result = await select("judge", FIVE_SIX_FIVE, lambda call: '{"best": "2"}' if call.request.schema else "Hm.")
    first, repair = (result.calls[key].request for key in result.turn("j.0").calls)
    assert first.schema is None and repair.schema["properties"]["best"]["enum"] == ["1", "2", "3", "none"]
    assert result.outcome.answer == str(shown(first.messages[-1].content)[1])


@pytest.mark.parametrize(
    ("reply", "best"),
    [
        ("Best: 2", "2"),
        ("**Best:** Candidate **2**.", "2"),
        ("Best candidate: #2 (it adds up)", "2"),
        ("Best: 1\nNo, wait.\nBest: 2", "2"),
        ("Best: 2\nWhy it is best: 1 is wrong.", "2"),
        ('```json\n{"Best": 2}\n```', "2"),
        ("Candidate 2", "2"),
        ("All fail. Best: None.", "none"),
        ("Best: 1 or 2", None),
        ("Best: candidate 1 and candidate 2", None),
        ("Best: 1, 2", None),
        ("Best: 2.5", None),
        ("Best: 21", None),
        ("Best: candidate N", None),
        ("Candidate 1 is wrong since", None),
        ("Answer: 2", None),
        ("", None),
    ],
)
def test_a_ballot_is_read_or_refused_but_never_guessed(reply, best):
    assert ReplyFormat({"best": ("1", "2", "none")}).parse(reply) == (best and {"best": best})


def test_an_echo_of_the_form_is_not_a_reply():
    form = ReplyFormat({"finished": YES_NO})
    assert [form.parse(f"Finished: {said}") for said in ("yes or no", "yes/no", "not yet")] == [None] * 3
    assert form.parse('{"finished": false}') == {"finished": "no"}


async def test_candidates_that_overflow_are_judged_in_groups_and_all_is_charged():
    replies = [f"Answer: {number}" for number in range(10, 18)]
    runs = [await select("judge", replies, largest_of_three, timing=timing) for timing in (1, 2, 3)]
    outcome = runs[0].outcome
    # Eight, then two fours, overflow; four pairs leave four, which overflow; two pairs; the final.
    assert (outcome.answer, outcome.usage.calls) == ("17", 8 + 1 + 2 + 4 + 1 + 2 + 1)
    assert len({tuple((turn.id, turn.saw, turn.calls) for turn in run.outcome.turns) for run in runs}) == 1


async def test_a_pair_that_overflows_has_no_answer():
    outcome = (await select("judge", FIVE_SIX_FIVE[:2], TOO_LONG)).outcome
    assert (outcome.cause, outcome.usage.calls) == ("context overflow", 3)


async def test_adopted_turns_are_grouped_by_a_declared_window_with_no_wasted_call(tmp_path):
    def model(request):
        answers = shown(request.messages[-1].content)
        assert len(answers) <= 4
        return Reply(f"Best: {answers.index(max(answers)) + 1}", Usage(1, 1, 1))

    models = {"m": ModelSpec(model=model, context_window=1000, max_tokens=100)}
    with Store(tmp_path) as store:
        async with open_context(store, models, base=tmp_path, notify=print) as context:
            agents, choose = [Agent(seat=0, model="m", sample_id=0)], find_selector("judge", tmp_path).choose
            table = Table(context, QUESTION, agents, CallKeys("t"), choose=choose)
            said = [(run, str(run), f"{'word ' * 90}Answer: {run}") for run in range(8)]
            turns = [table.adopt(Turn(id="", agent=r, round=0, text=t, answer=a, vote=a)) for r, a, t in said]
            outcome = await run_protocol(table, table.select(turns))
    assert (outcome.answer, outcome.usage.calls) == ("7", 3)


async def test_a_synthesis_is_an_answer_of_its_own():
    result = await select("synthesis", FIVE_SIX_FIVE, "Answer: 7")
    final = result.turn(result.decision.turn)
    assert (final.role, final.agent, final.answer, result.outcome.usage.calls) == ("answer", None, "7", 4)
    assert all(reply in result.call(final.id).prompt for reply in FIVE_SIX_FIVE)
    assert (await select("synthesis", FIVE_SIX_FIVE, "Who knows?")).outcome.cause == "no answer in the synthesis"


async def test_syntheses_of_groups_are_combined():
    def add_up(call):
        return TOO_LONG if len(shown(call.prompt)) > 2 else f"Answer: {sum(shown(call.prompt))}"

    assert (await select("synthesis", [f"Answer: {2**n}" for n in range(5)], add_up)).outcome.answer == "31"


async def test_one_sure_answer_outweighs_two_doubtful_ones():
    replies = ["Answer: 5\nConfidence: 30%", "Answer: 6\nConfidence: 90%", "Answer: 5\nConfidence: 40%"]
    result = await select("weighted", replies)
    assert (result.outcome.answer, result.outcome.usage.calls, result.decision.selector) == ("6", 3, "weighted")


async def test_only_turns_that_state_no_confidence_are_rated():
    result = await select("weighted", ["Answer: 5", "Answer: 6\nConfidence: 90%", "So. Answer: 5"], "Confidence: 20%")
    assert (result.outcome.answer, result.outcome.usage.calls) == ("6", 5)
    assert [turn.saw for turn in result.outcome.turns if turn.role == "confidence"] == [("0.0",), ("2.0",)]
    assert (await select("weighted", ["Answer: 5"] * 3)).outcome.usage.calls == 3


async def test_unrated_answers_still_vote_and_are_counted():
    result = await select("weighted", FIVE_SIX_FIVE, "Quite likely.")
    assert (result.outcome.answer, result.outcome.usage.calls, result.decision.notes) == ("5", 9, {"unrated": 3})


async def test_auto_votes_or_tests_or_judges_by_the_kind_of_task():
    assert (await select("auto", FIVE_SIX_FIVE)).decision.selector == "plurality"
    assert (await select("auto", ["Small.", "Brown."], "Best: 1", question=ESSAY)).decision.selector == "judge"
    result = await select("auto", [program("x * x"), program("x * x"), program("x + x")], question=CODE)
    assert (result.decision.selector, result.decision.turn, result.outcome.usage.calls) == ("verifier", "2.0", 3)
    assert result.decision.notes == {"verified": 2, "tests_passed": 2, "tests": 2}


def test_the_verifier_needs_public_tests():
    with pytest.raises(MootError, match="task 't1' has none"):
        find_selector("verifier", Path()).check([CODE, QUESTION])


@pytest.mark.parametrize(
    ("verifier", "answer"),
    [
        (lambda answer, question: int(answer) % 2 == 0 and "hens" in question.text, "6"),
        (lambda answer, question: -abs(int(answer) - 9), "6"),
        (lambda answer, question: True, "5"),
        (lambda answer, question: False, None),
    ],
)
async def test_a_users_verifier_accepts_ranks_or_rejects(verifier, answer):
    outcome = (await select({"verifier": verifier}, FIVE_SIX_FIVE)).outcome
    assert (outcome.answer, outcome.cause, outcome.usage.calls) == (answer, "" if answer else "abstained", 3)


async def test_a_users_selector_may_be_plain_or_ask_at_the_table():
    def plurality(table, turns):
        return max(turns, key=lambda turn: len(turn.text))

    async def afresh(table, turns):
        return await table.ask(table.judge, "Solve it.")

    decision = (await select(plurality, FIVE_SIX_FIVE)).decision
    assert (decision.turn, decision.selector) == ("2.0", "python:plurality")
    outcome = (await select(afresh, FIVE_SIX_FIVE, "Answer: 8")).outcome
    assert (outcome.answer, outcome.usage.calls) == ("8", 4)
    assert (await select(afresh, ["Answer: 5"])).outcome.usage.calls == 1


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        ("jugde", "Did you mean 'judge'"),
        ({"judge": "x"}, "should look like"),
        ({"verifier": 3}, "should be a function"),
        ({"verifier": lambda answer: True}, r"should take \(answer, question\)"),
        ({"verifier": lambda answer, question: 1 / 0}, "raised ZeroDivisionError"),
        ({"verifier": lambda answer, question: "no"}, "should return True, False or a number"),
        (lambda table, turns: "6", "should return one of the turns"),
        (lambda table, turns: Decision(turn="9.9"), "not an answer given at this table"),
    ],
)
async def test_a_bad_selector_is_named(selector, message):
    with pytest.raises(MootError, match=message):
        await select(selector, FIVE_SIX_FIVE)


def test_editing_a_users_selector_changes_its_version(tmp_path):
    versions = set()
    for source in ("def pick(a, b): return None", "def pick(a, b):\n    return b[0]"):
        (tmp_path / "picking.py").write_text(source)
        versions |= {find_selector(value, tmp_path).version for value in ("picking:pick", {"verifier": "picking:pick"})}
    assert len(versions) == 2
