"""A long or deeply nested policy works, or is refused with a message. It never crashes or hangs the process."""

import pytest

from moot import MootError
from moot.governance.actions import gateway
from tests.governance.payments import Office

TREASURY = 'context.groups.contains("treasury")'


def policy(condition):
    return f"permit (principal, action, resource) when {{ {condition} }};"


def any_amount_below(count):
    return f"{TREASURY} && ({' || '.join(f'context.arguments.cents == {n}' for n in range(count))})"


def deciders(folder, text):
    office = Office(folder, policy=text)
    with office.docket:
        office.approver()
        office.approver("intern", [])
        without_action = gateway.deciders(office.case._board())
        office.propose(7)
        return without_action, gateway.deciders(office.case._board())


@pytest.mark.parametrize(
    "condition",
    [
        pytest.param("(" * 3000 + "true" + ")" * 3000, id="brackets"),
        pytest.param("[" * 3000 + "1" + "]" * 3000 + " == 1", id="sets"),
        pytest.param("if false then false else " * 3000 + "true", id="ifs"),
        pytest.param(" && ".join(["true"] * 100_000), id="operators"),
        pytest.param("context" + '["a"]' * 100_000, id="attributes"),
    ],
)
def test_a_policy_that_would_crash_cedar_is_refused_before_anything_is_written(tmp_path, condition):
    with pytest.raises(MootError, match="Statement 2 of the policy nests more than 400 deep"):
        Office(tmp_path, policy=policy("true") + policy(condition))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "condition",
    [
        pytest.param("(" * 390 + TREASURY + ")" * 390, id="brackets"),
        pytest.param(f'{TREASURY} && context.purpose != "{"(" * 3000}" // {"if " * 3000}\n', id="literals"),
        pytest.param(f"{TREASURY} && {list(range(20_000))}.contains(context.arguments.cents)", id="a large set"),
        pytest.param(any_amount_below(200), id="operators"),
        pytest.param(
            "".join(f"if context.arguments.cents < {n} then {TREASURY} else " for n in range(60)) + "false", id="ifs"
        ),
    ],
)
def test_a_long_policy_says_who_decides(tmp_path, capsys, condition):
    assert deciders(tmp_path, policy(condition)) == (["treasurer"], ["treasurer"])
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("condition", [any_amount_below(600), f"{TREASURY} && 1{' + 1' * 80} > 0"], ids=["or", "sum"])
def test_a_policy_too_deep_to_take_apart_gives_nobody_a_case_with_no_action(tmp_path, capsys, condition):
    assert deciders(tmp_path, policy(condition)) == ([], ["treasurer"])
    assert "nobody may decide a case whose action is missing or denied" in capsys.readouterr().err
