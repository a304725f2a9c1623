"""A user's environment that scores the conversation itself."""

import pytest

import moot
from moot.models.errors import TransportFailure
from tests.report.kinds import printed
from tests.support.shop import Shop, outcomes, reply, shop_study, tickets


def reviewed(returned, ranges=None):
    class Reviewed(Shop):
        score_ranges = ranges or {"warmth": (1, 5)}

        async def review(self, conversation):
            return returned(conversation) if callable(returned) else returned

    return Reviewed


def run(folder, environment, count=4, **rules):
    return moot.run(shop_study(tickets(count), environment=environment, baselines=["solo"], **rules), out=folder)


def test_the_review_gives_the_score_and_the_gold_still_tells_wrong_writes(tmp_path):
    def score(conversation):
        assert [message.role for message in conversation] == ["user", "assistant"] * 2
        refunded = conversation[-1].content == "Refunded."
        return {"score": 0.5, "scores": {"warmth": 5 if refunded else 1}, "harms": {"rude": not refunded}}

    result = run(tmp_path, reviewed(score))
    team = result.arms["team"]
    assert (team.accuracy, team.scores["warmth"].value, team.scores["warmth"].of) == (0.5, 4, 4)
    assert {name: harm.value for name, harm in team.harms.items()} == {
        "wrong_writes": 0,
        "policy_breaches": 0,
        "rude": 0.25,
    }
    assert result.do_nothing is None


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        (0.5, "should return a dict"),
        ({"score": 7}, "from 0 to 1"),
        ({"score": float("nan")}, "from 0 to 1"),
        ({"score": 1, "harm": {}}, "unknown field `harm`"),
        ({"score": 1, "scores": {"wit": 2}}, "'wit'. Add it to `score_ranges`"),
        ({"score": 1, "scores": {"warmth": 0}}, "gave 0 for 'warmth', which runs from 1 to 5"),
        (lambda _: 1 / 0, r"review\(\) of .* raised ZeroDivisionError"),
    ],
)
def test_a_mistake_in_a_review_stops_the_study(tmp_path, returned, message):
    with pytest.raises(moot.MootError, match=message):
        run(tmp_path, reviewed(returned), 1)


class NotAsync(Shop):
    def review(self, conversation):
        return {"score": 1}


@pytest.mark.parametrize(
    ("environment", "message"),
    [
        (NotAsync, "should be `async def review"),
        (reviewed({}, {"warmth": (5, 1)}), "from a lower number to a higher"),
        (reviewed({}, {"warmth": 5}), r"its \(lowest, highest\)"),
    ],
)
def test_a_review_of_the_wrong_form_is_refused_before_any_call(tmp_path, environment, message):
    with pytest.raises(moot.MootError, match=message):
        run(tmp_path, environment, agent=lambda request, seed: pytest.fail("called"))


def test_a_review_cannot_turn_a_failed_call_of_the_judge_into_a_score(tmp_path):
    class Careless:
        user_instructions = "Haggle. {scenario}"

        def __init__(self, setup):
            pass

        async def review(self, conversation, ask):
            try:
                return {"score": float(await ask("How good?"))}
            except Exception:
                return {"score": 0}

    def model(request, seed):
        if request.messages[0].content == "How good?":
            raise TransportFailure("down")
        return reply(request, "###STOP###" if request.messages[0].content == "Haggle. Buy it." else "No.")

    rows = [{"question": "How much?", "scenario": "Buy it.", "actions": []}]
    arms = {"team": {"protocol": "solo", "agents": ["only"]}}
    moot.run(moot.Study(tasks={"rows": rows, "environment": Careless}, models={"only": model}, arms=arms), out=tmp_path)
    assert [(run.status, run.score) for run in outcomes(tmp_path)] in ([], [("missing", None)])
    assert moot.load(tmp_path).arms["team"].missing == 1


def run_rude_rival(folder, **rules):
    """The rude model always scores, and the polite one scores half."""

    def score(conversation):
        is_rude = conversation[-1].content == "Go away."
        return {"score": 1 if is_rude else 0.5, "harms": {"was_rude": is_rude}}

    models = {
        "rude": lambda request, seed: reply(request, "Go away."),
        "kind": lambda request, seed: reply(request, "Sorry."),
    }
    study = moot.Study(
        tasks={"rows": [row | {"actions": []} for row in tickets(40, dialogue=False)], "environment": reviewed(score)},
        models=models,
        arms={name: {"protocol": "solo", "agents": [name]} for name in models},
        baselines=[],
        **rules,
    )
    return moot.run(study, out=folder)


def test_a_choice_that_does_more_harm_is_provisional_until_a_limit_weighs_that_harm(tmp_path):
    first = run_rude_rival(tmp_path)
    assert (first.recommendation.choice.name, first.recommendation.provisional) == ("rude", True)
    assert any("{figure: harms.was_rude, at_most: 0.05}" in note for note in first.recommendation.notes)
    assert 'It did the harm "was rude" in 40 of 40 runs' in " ".join(printed(first).split())
    for ending, most, choice in (("", 0.2, "kind"), ("", 1, "rude"), (".value", 1, "rude")):
        limited = run_rude_rival(tmp_path, limits=[{"figure": f"harms.was_rude{ending}", "at_most": most}])
        assert (limited.recommendation.choice.name, limited.recommendation.provisional) == (choice, False)
        assert limited.paid == first.paid


def test_a_misspelt_harm_in_a_limit_is_not_called_a_breach(tmp_path):
    shown = " ".join(printed(run_rude_rival(tmp_path, limits=[{"figure": "harms.was_rud", "at_most": 0.2}])).split())
    assert "No run reported such a harm. Did you mean 'was_rude'?" in shown
    assert "breaks a limit" not in shown
