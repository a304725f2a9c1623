"""Scores that moot has reason to doubt give no verdict and no recommendation."""

import pytest

from moot.util.errors import MootError
from tests.importing.rows import TOKENS, pool, team

SUMMARY = "Here is a summary of what the other agents said, which most of them thought through with some care."


def graded(disputed, right=False, tasks=200):
    """moot finds the first replies wrong where the file finds them right, or with `right` the other way round."""
    return [
        {"question": f"{n} + 1?", "gold": n + 1, "response": str(n + (right or n >= disputed))}
        | {"correct": not (right and n < disputed)}
        | TOKENS
        for n in range(tasks)
    ]


def doubt(result):
    refusal = result.no_recommendation
    return refusal.reason if refusal and refusal.cause == "failed check" else ""


@pytest.mark.parametrize(
    ("disputed", "right", "is_doubted"), [(6, False, False), (7, False, True), (20, True, False), (21, True, True)]
)
def test_grades_that_differ_from_the_files_own(imported, disputed, right, is_doubted):
    result = imported(graded(disputed, right))
    assert (result.recommendation is None) == is_doubted
    assert (f"grade {disputed} of 200 replies differently" in doubt(result)) == is_doubted


def test_a_doubt_can_be_accepted_and_is_still_shown(imported):
    result = imported(graded(10, tasks=20), allow=["misread"])
    assert result.recommendation and any("are in doubt" in warning for warning in result.warnings)


@pytest.mark.parametrize(("says_right", "verdict"), [(False, "team wins"), (True, "not comparable")])
def test_a_win_over_a_baseline_that_may_be_misread_is_withheld(imported, says_right, verdict):
    solo = [row | {"is_correct": says_right or row["gold"] % 2 == 1} for row in pool(6, **TOKENS)]
    (comparison,) = imported(team(**TOKENS), solo).comparisons
    assert comparison.verdict == verdict
    assert [check.name for check in comparison.checks if check.withholds] == ["misread"] * says_right


def test_golds_in_free_text(imported):
    gold = "Yes, since its margins rose in each of the last {} years."
    rows = [{"question": f"Firm {n}?", "gold": gold.format(n), "response": "Yes, they rose."} for n in range(12)]
    assert "12 of 12 replies failed golds too long" in doubt(imported(rows, kind="text"))


@pytest.mark.parametrize("echo", ["", SUMMARY])
def test_replies_that_repeat_what_their_peers_said(imported, echo):
    replies = {name: ["It is 1.", f"{echo} It is 1."] for name in "ab"}
    rows = [{"question": f"{n} + 1?", "gold": n + 1, "debate": replies, "summary": [SUMMARY]} for n in range(12)]
    failed = {check.name: check.message for check in imported(rows).comparisons[0].checks if check.withholds}
    assert ("24 of 48 replies repeat a prompt" in failed.get("misread", "")) == bool(echo)


@pytest.mark.parametrize("columns", [None, {"round": None}])
def test_iterations_may_be_rounds_or_samples(imported, columns):
    rows = [row | {"iteration": n} for row in graded(0, tasks=12) for n in range(2)]
    result = imported(rows, columns=columns)
    assert result.paid.calls == 24 and ("may be rounds" in doubt(result)) == (columns is None)


def in_turn(system=None):
    """A drafter who is wrong, and then a writer who is right."""
    return [
        {"question": f"{n} + 1?", "answer": n + 1, "agent": agent, "round": number, "reply": f"Answer: {n + number}"}
        | ({"system": system} if system else {})
        for n in range(12)
        for number, agent in enumerate(["drafter", "writer"])
    ]


def test_a_last_speaker_is_not_outvoted_unseen(imported):
    result = imported(in_turn())
    (misread,) = (check for check in result.comparisons[0].checks if check.name == "misread")
    assert misread.withholds and "one agent speaks last" in misread.message and result.recommendation is None


def test_a_last_speaker_who_is_marked_gives_the_answer(imported):
    result = imported([row | {"final": row["agent"] == "writer"} for row in in_turn()])
    assert result.arms["team"].accuracy == 1 and "speaks last" not in str(result.warnings)


def test_two_systems_are_not_merged_into_one_team(imported):
    with pytest.raises(MootError, match="--column arm=system"):
        imported([*in_turn("crew"), *in_turn("pair")])
