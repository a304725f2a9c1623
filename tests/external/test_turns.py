"""Recovering agents, rounds and who saw whom from the calls alone."""

import json
import textwrap

import pytest

from moot.external.quoting import count_quotes, normalise
from tests.external.helpers import totals
from tests.support.server import Server, completion

HELPERS = """
def say(system, *texts):
    roles = ["user", "assistant"] * len(texts)
    return [{"role": "system", "content": system}, *({"role": r, "content": t} for r, t in zip(roles, texts))]

def team(task, base_url, api_key):
    q, call = task["question"], lambda *texts, **fields: ask(say(*texts), base_url, api_key, **fields)
"""


def recovered(project, server, body, **study):
    project.module(HELPERS + textwrap.indent(textwrap.dedent(body), "    "))
    project.study(server, {"protocol": "external", "function": "team:team"}, **study)
    result = project.run()
    outcome = project.outcomes()[0]
    assert totals(outcome.usage) == totals(server)
    return {turn.id: set(turn.saw) for turn in outcome.turns}, outcome, result.arms["team"]


RING = """
    first = [call("Solve.", q) for _ in range(3)]
    second = [call("Solve.", q, first[n], "A peer: " + json.dumps([first[n - 1]])) for n in range(3)]
    return second[0]
"""


def test_agents_with_their_own_conversations_are_followed_through_rounds(project, server):
    saw, outcome, team = recovered(project, server, RING)
    assert saw == {
        **{f"{seat}.0": set() for seat in range(3)},
        **{f"{seat}.1": {f"{seat}.0", f"{(seat - 1) % 3}.0"} for seat in range(3)},
    }
    assert outcome.decision.turn == "0.1"
    assert [len(figures.agents) for figures in team.rounds] == [3, 3]
    assert "modal_adoption" in team.diagnosis
    assert any("inferred" in note for note in team.notes)


def test_replies_that_are_all_the_same_still_make_one_conversation_each(project):
    with Server(lambda _: "Answer: 4") as server:
        saw, _, _ = recovered(
            project,
            server,
            """
            chats = [[q, call("Solve.", q)] for _ in range(3)]
            for _ in range(2):
                for chat in chats:
                    chat.append("Peers:\\nAnswer: 4\\nAnswer: 4")
                    chat.append(call("Solve.", *chat))
            return chat[-1]
            """,
        )
    assert saw == {f"{seat}.{n}": {f"{s}.{n - 1}" for s in range(3) if n} for seat in range(3) for n in range(3)}


def test_fresh_prompts_are_followed_by_their_system_prompts_and_a_judge_has_no_seat(project, server):
    saw, _, _ = recovered(
        project,
        server,
        """
        a, b = call("Be A.", q), call("Be B.", q)
        a, b = call("Be A.", q + b), call("Be B.", q + " " + a)
        return call("Judge.", f"> {a}\\n> {b}".replace("\\n", "\\n> "))
        """,
    )
    assert saw == {"0.0": set(), "1.0": set(), "0.1": {"0.0", "1.0"}, "1.1": {"0.0", "1.0"}, "j.1": {"0.1", "1.1"}}


def test_agents_that_cannot_be_told_apart_support_no_figure_on_changed_answers(project, server):
    _, outcome, team = recovered(
        project,
        server,
        """
        first = [call("Solve.", q) for _ in range(3)]
        return "We say " + [call("Solve.", " ".join([q, *first])) for _ in range(3)][0]
        """,
    )
    assert [turn.agent for turn in outcome.turns] == [0, 1, 2, None, None, None, None]
    assert "coverage" in team.diagnosis
    assert team.unsupported["vulnerability"] == "No agent answers in two rounds."


def test_tool_steps_make_one_turn_choices_make_several_and_a_plan_is_no_answer(project):
    used = [{"id": "c1", "type": "function", "function": {"name": "look", "arguments": "{}"}}]

    def respond(body):
        if body.get("n"):
            choices = [completion(f"Surely so. Answer: {n}")["choices"][0] for n in (4, 5)]
            return completion("") | {"choices": choices}
        return completion(None, tool_calls=used) if len(body["messages"]) == 2 else "First subtract them."

    with Server(respond) as server:
        saw, outcome, _ = recovered(
            project,
            server,
            f"""
            call("Plan.", q)
            steps = [{{"role": "assistant", "tool_calls": {used}}}, dict(role="tool", tool_call_id="c1", content="x")]
            return call("Solve.", ask(say("Plan.", q) + steps, base_url, api_key), n=2)
            """,
        )
    assert saw == {"0.0": set(), "1.1": {"0.0"}, "2.1": {"0.0"}}
    assert [(turn.role, turn.tools, turn.usage.calls, turn.answer) for turn in outcome.turns] == [
        ("message", ("look",), 2, None),
        ("answer", (), 1, "4"),
        ("answer", (), 0, "5"),
    ]


def test_a_turn_records_what_was_served_and_bounds_a_call_without_usage(project):
    reply = completion("Answer: 4", model="another") | {"system_fingerprint": "fp_1", "usage": None}
    project.module("def team(task, base_url, api_key): return ask(task['question'], base_url, api_key, max_tokens=9)")
    with Server(lambda _: reply) as server:
        project.study(server, {"protocol": "external", "function": "team:team"})
        project.run()
    [turn] = project.outcomes()[0].turns
    assert (turn.served_models, turn.system_fingerprints) == (("another",), ("fp_1",))
    assert (turn.usage.output_tokens, turn.usage_bound.output_tokens) == (None, 9)


def test_a_cut_off_reply_is_no_answer_however_it_is_printed(project, server):
    _, outcome, _ = recovered(project, server, 'return "Result: " + call("Solve.", q, max_tokens=2)')
    assert (outcome.status, outcome.cause) == ("no answer", "cut off")


@pytest.mark.parametrize(
    ("reply", "prompt", "count"),
    [
        ('Größe "x"\nis 4', json.dumps({"peer": 'Größe "x"\nis 4'}), 1),
        ("Answer: 4", "Answer: 45, Answer: 4.5 or Answer: -4", 0),
        ("Answer: 4", "Answer: 4 Answer: 4", 2),
        ("Answer: 4", "It is long. Answer: 4", 0),
        ("4", "Agent 4 has spoken", 0),
        ("4", "Agent one: 4\nAgent two: 5", 1),
        ("the capital", "Name the capital of Peru.", 0),
    ],
)
def test_a_quotation_is_found_through_escapes_and_not_by_chance(reply, prompt, count):
    found = count_quotes([reply, "It is long. Answer: 4"], [prompt], ["Name the capital of Peru."])
    assert found[normalise(reply)] == count
