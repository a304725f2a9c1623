"""An import never counts fewer calls or tokens than its file records."""

import pytest

from moot.importing.usage import parse_count
from moot.util.errors import MootError
from tests.importing.rows import team

TASK = {"question": "What is 6 times 3?", "gold": "18"}


def used(read, written, **more):
    return {"prompt_tokens": read, "completion_tokens": written} | more


def totals(usage):
    return usage.calls, usage.input_tokens, usage.output_tokens


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ({"num_calls": 7}, (7, None, None)),
        ({"LLM calls": "7", "Tokens in": 90, "Tokens out": 40}, (7, 90, 40)),
        ({"n_api_calls": 7, "total_prompt_tokens": 90, "total_completion_tokens": 40}, (7, 90, 40)),
        ({"stats": {"gpt-4.1": used(60, 30, calls=5), "small": used(30, 10, calls=2)}}, (7, 90, 40)),
        ({"usage": {"a": used(45, 20), "b": used(45, 20)}}, (2, 90, 40)),
        ({"usage": {"a": used(45, 20), "b": used(45, 20), "total": used(90, 40)}}, (2, 90, 40)),
        ({"usage": [used(30, 10), used(30, 10), used(30, 20)]}, (3, 90, 40)),
        ({"tokens": {"input": 90, "output": 40}, "calls": {"solver": 5, "judge": 2}}, (7, 90, 40)),
        ({"metadata": {"usage": used(90, 40, successful_requests=7)}}, (7, 90, 40)),
        ({"usage": used(90, 40), "raw": {"usage": used(90, 40)}}, (1, 90, 40)),
        ({"usageMetadata": {"promptTokenCount": 90, "candidatesTokenCount": 5, "totalTokenCount": 130}}, (1, 90, 40)),
        ({"usage": {"input_tokens": 10, "cache_read_input_tokens": 80, "output_tokens": 40}}, (1, 90, 40)),
        ({"usage": used(90, 40, prompt_tokens_details={"cached_tokens": 80, "audio_tokens": 0})}, (1, 90, 40)),
        ({"usage": str(used(90, 40))}, (1, 90, 40)),
        (used(90, 40, max_new_tokens=512, tool_calls=3, tokens_per_second=9.5), (1, 90, 40)),
    ],
)
def test_counts_under_any_usual_name_and_at_any_depth(imported, cells, expected):
    result = imported([TASK | {"response": "Answer: 18"} | cells])
    assert totals(result.arms["a"].charged) == totals(result.paid) == expected


def test_a_turn_may_have_taken_several_calls(imported):
    result = imported(team(2, calls=3, input_tokens="1,200", output_tokens=1.0))
    assert totals(result.arms["team"].charged) == (18, 7200, 6)


@pytest.mark.parametrize("replies", [["18", "18", "17"], {"a": ["18", "18"], "b": ["17", "18"]}], ids=["pool", "team"])
def test_a_tasks_total_is_shared_among_its_replies_and_stays_exact(imported, replies):
    result = imported([TASK | {"responses": replies, "usage": used(101, 43, calls=9)}])
    (arm,) = result.arms.values()
    assert totals(arm.charged) == totals(result.paid) == (9, 101, 43)
    assert "shared evenly" in " ".join(result.warnings)


def test_a_total_below_the_replies_own_counts_lowers_nothing(imported):
    replies = [{"text": "18"} | used(50, 20)] * 2
    assert totals(imported([TASK | {"responses": replies, "usage": used(50, 20, calls=1)}]).paid) == (2, 100, 40)


def test_counts_that_may_overlap_are_refused_until_they_are_named(imported):
    rows = [TASK | {"response": "18", "judge_completion_tokens": 7} | used(90, 40)]
    with pytest.raises(MootError, match="--column output_tokens=judge_completion_tokens --column output_tokens=comp"):
        imported(rows)
    columns = {"output_tokens": ["judge_completion_tokens", "completion_tokens"]}
    assert totals(imported(rows, columns=columns).paid) == (1, 90, 47)


def test_a_total_alone_is_unknown_and_says_how_to_use_it(imported):
    result = imported([TASK | {"response": "18", "total_tokens": 130}])
    assert result.paid.output_tokens is None and "--column output_tokens=total_tokens" in result.warnings[0]


def test_repeats_that_are_not_scored_were_still_paid_for(imported):
    debate = TASK | {"responses": {"a": ["18", "18"], "b": ["17", "18"]}}
    assert imported([debate, debate], [TASK | {"response": "18"}]).paid.calls == 9


@pytest.mark.parametrize("text", ["1,200", "1.200", "1 200", "1'200", "1\u202f200", "1,200.00", "1200.0", "1.2E+3"])
def test_a_count_as_a_spreadsheet_writes_it(text):
    assert parse_count(text, "tokens", "row 2") == 1200


@pytest.mark.parametrize("value", ["1,2", "12.5", 1.2, "-3", "12%", "2.000", "1e99"])
def test_a_count_that_is_not_clearly_whole_is_refused(value):
    with pytest.raises(MootError, match="row 2: `tokens`"):
        parse_count(value, "tokens", "row 2")
