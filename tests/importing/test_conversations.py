"""Chat histories, and replies by agent and round."""

import json

import pytest

from moot.results.tables import read_table
from moot.util.errors import MootError

QUESTION = "What is 6 times 3?"
TASK = {"question": QUESTION, "gold": "18"}


def said(name, content, role="user", **more):
    return {"role": role, "name": name, "content": content} | more


def turns(folder, *columns):
    return read_table(folder, "turns").filter(part="arm").select(*columns).rows()


def test_a_group_chat_counts_what_models_wrote_and_ends_with_its_last_answer(imported, folder):
    history = [
        {"role": "system", "content": "Work together."},
        said("Admin", QUESTION),
        said("Solver", "Answer: 17"),
        said("Checker", None, "assistant", tool_calls=[{"id": "1"}]),
        said("calculator", "19", "tool"),
        said("Computer_terminal", "exit code 0"),
        said("Checker", "Answer: 18\nTERMINATE"),
        said("solver", "Thank you."),
        said("Checker", "TERMINATE"),
    ]
    result = imported([TASK | {"chat_history": history}])
    assert (result.arms["team"].accuracy, result.paid.calls) == (1, 5)
    assert turns(folder, "agent", "answer", "final") == [
        (0, "17", False),
        (1, None, False),
        (1, "18", True),
        (0, None, False),
        (1, None, False),
    ]


def test_messages_have_their_own_tokens_and_the_first_may_be_the_question(imported):
    usage = {"models_usage": {"prompt_tokens": 30, "completion_tokens": 4}}
    messages = [{"source": "user", "content": QUESTION, "models_usage": None}]
    messages += [{"source": name, "content": "Answer: 18"} | usage for name in ("solver", "critic")]
    result = imported([{"messages": messages, "gold": 18}])
    assert (result.paid.calls, result.paid.input_tokens, result.paid.output_tokens) == (2, 60, 8)


@pytest.mark.parametrize(
    ("final", "accuracy", "calls"),
    [("17", 0, 2), ("Answer: 18", 1, 2), ("Having weighed what both of them say, I decide.\nAnswer: 18", 1, 3)],
)
def test_a_reply_beside_a_history_is_its_final_answer(imported, final, accuracy, calls):
    result = imported([TASK | {"response": final, "history": [said("a", "Answer: 18"), said("b", "Answer: 17")]}])
    assert (result.arms["team"].accuracy, result.paid.calls) == (accuracy, calls)


@pytest.mark.parametrize("in_chat", [True, False])
def test_worked_examples_are_no_calls(imported, in_chat):
    prompt = [("user", "What is 2 times 2?"), ("assistant", "4"), ("user", QUESTION)] + [("assistant", "18")] * in_chat
    row = TASK | {"messages": [{"role": role, "content": text} for role, text in prompt]}
    result = imported([row if in_chat else row | {"response": "18"}])
    assert ([arm.accuracy for arm in result.arms.values()], result.paid.calls) == ([1], 1)


@pytest.mark.parametrize(
    "debate",
    [
        {"ash": ["18", "18"], "elm": ["17", "18"]},
        {"ash": {"round_1": "18", "round_2": "18"}, "elm": {"round_2": "18", "round_1": "17"}},
        {"Round 10": ["18", "18"], "Round 9": ["18", "17"]},
        [{"ash": "18", "elm": "17"}, {"elm": "18", "ash": "18"}],
        [[said("ash", "18"), said("elm", "17")], [said("ash", "18"), said("elm", "18")]],
        [said("a", "18", round=1), said("b", "17", round=1), said("a", "18", round=2), said("b", "18", round=2)],
        [
            [{"role": role, "content": text} for role, text in zip(["user", "assistant"] * 2, texts, strict=True)]
            for texts in ([QUESTION, "18", "Another said 17", "18"], [QUESTION, "17", "Another said 18", "18"])
        ],
    ],
)
def test_every_arrangement_of_agents_and_rounds_gives_the_same_debate(imported, folder, debate):
    imported([TASK | {"debate": debate}])
    assert turns(folder, "agent", "round", "score", "saw") == [
        (0, 0, 1, []),
        (1, 0, 0, []),
        (0, 1, 1, ["t0", "t1"]),
        (1, 1, 1, ["t0", "t1"]),
    ]


def test_lists_of_lists_are_ambiguous(imported):
    with pytest.raises(MootError, match="could be by agent or by round"):
        imported([TASK | {"debate": [["18", "17"], ["18", "18"]]}])


def test_summaries_between_rounds_are_calls(imported):
    result = imported([TASK | {"debate": {"a": ["18", "18"], "b": ["17", "18"]}, "summaries": ["They differ."]}])
    assert result.arms["team"].charged.calls == 5


def test_a_folder_with_a_file_for_each_chat_is_one_team(imported, tmp_path):
    (tmp_path / "chats").mkdir()
    for n in range(3):
        row = {"question": f"{n} + 1?", "gold": n + 1, "history": [said("a", "Answer: 9"), said("b", "Answer: 1")]}
        (tmp_path / "chats" / f"{n}.json").write_text(json.dumps(row))
    result = imported(tmp_path / "chats")
    assert (result.tasks, result.arms["team"].accuracy) == (3, pytest.approx(1 / 3))
