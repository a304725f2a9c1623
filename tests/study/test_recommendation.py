"""The one recommendation keeps to the budget and the limits, and says no more than the evidence."""

import asyncio
import random
import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import moot
from benchmarks.recommendation import WORLDS, World, measure
from moot.analysis.choice import Selection
from moot.comparison.checks import CHECKS
from moot.design.descriptions import describe_arm
from moot.design.registry import PROTOCOLS
from moot.report.redaction import _PLAIN_CHECKS
from moot.results.recommendation import _say_why_not
from moot.results.recommendation_checks import INVALIDATING
from moot.schema.manifest import AgentRecord, ArmRecord
from moot.schema.result import ranking_of
from moot.serving.deployment import deploy
from moot.util.errors import MootError
from tests.report.kinds import sums
from tests.study.scripted import right_at, rows, study

ONCE = {"protocol": "cot", "agents": "small"}
CLAIMS = {"labels": ["approve", "refuse"], "rows": [{"question": f"Claim {n}", "answer": "refuse"} for n in range(30)]}
CLAIMS["rows"] += [{"question": f"Claim {n}", "answer": "approve"} for n in range(30, 40)]


def priced(model, dollars):
    return {"model": model, "price": {"input": dollars, "output": dollars}}


def selection(*right, tasks, costs=(1, 2, 4)):
    """Designs that are right on the first so many tasks."""
    scores = np.array([np.arange(tasks) < count for count in right], dtype=float)
    flags = {"tested": scores >= 0, "preferred": np.ones(len(right), dtype=bool)}
    return Selection(scores=scores, costs=np.array(costs[: len(right)], dtype=float), margin=0.03, alpha=0.05, **flags)


@pytest.mark.parametrize(
    ("right", "tasks", "choice", "shortfall"),
    [
        ((72, 75), 100, 0, None),  # Not separated.
        ((6, 9), 10, 1, "scored lower"),  # Not separated either, but only because the study is tiny.
        ((68, 75), 100, 1, "worse"),
        ((1480, 1500), 2000, 0, None),  # Separated, and shown to be within the margin.
    ],
)
def test_the_cheaper_is_chosen_unless_it_falls_short(right, tasks, choice, shortfall):
    found = selection(*right, tasks=tasks)
    assert (found.choice, found.shortfalls[0]) == (choice, shortfall)


def test_a_design_is_seldom_called_worse_than_its_equals_however_many_there_are():
    rng, flags = np.random.default_rng(0), np.ones((8, 100), dtype=bool)
    settings = {"tested": flags, "preferred": flags[:, 0], "costs": np.arange(1.0, 9), "margin": 0.03, "alpha": 0.05}
    found = [Selection(scores=(rng.random((8, 100)) < 0.6).astype(float), **settings).shortfalls for _ in range(800)]
    assert np.mean(np.array(found) == "worse") < 0.025


def test_a_finalist_that_trailed_in_the_race_is_passed_over_but_not_called_worse_on_one_task():
    found = replace(selection(19, 20, tasks=20), outscored=[0])
    assert (found.choice, found.shortfalls[0]) == (1, "scored lower")


def test_a_trifling_saving_buys_no_loss():
    assert selection(72, 75, tasks=100, costs=(99, 100)).choice == 1


def test_among_equal_designs_the_quoted_accuracy_is_not_the_winners_luck():
    found = measure(WORLDS["9 equal, at one cost"], tasks=100, studies=100)
    assert found.naive_bias > 0.04 and abs(found.bias) < 0.012 and found.coverage >= 0.93


@pytest.mark.parametrize("cluster_size", [1, 5])
def test_the_true_loss_seldom_passes_most_lost(cluster_size):
    found = measure(World((0.70, 0.80), cluster_size=cluster_size), tasks=100, studies=200)
    assert found.lost > 0.01 and found.passed_most_lost <= 0.05


def test_a_design_that_scored_nothing_is_never_chosen_but_may_still_be_the_better():
    found = selection(0, 1, tasks=20)
    assert (found.choice, found.shortfalls[0]) == (1, "scored lower") and found.most_lost(2) > 0.1


def test_it_ranks_by_money_if_prices_are_known_and_else_by_tokens(tmp_path):
    arms = {"dear": {"protocol": "cot", "agents": "big"}, "three": {"protocol": "vote", "agents": ["small"] * 3}}
    models = {"small": priced(right_at(1), 1), "big": priced(right_at(1), 10)}
    by_money = moot.run(study(models=models, arms=arms, baselines=[]), out=tmp_path / "a").recommendation
    assert (by_money.choice.name, by_money.ranked_by) == ("three", "cost")
    first, second = by_money.ranking
    assert first.description == "ask the small model 3 times and keep the commonest answer"
    assert (first.frontier, second.frontier, second.why_not) == (True, False, "no shown gain")
    assert first.dollars == pytest.approx(first.tokens / 1e6)
    unpriced = study(models=models | {"big": right_at(1)}, arms=arms, baselines=[])
    by_tokens = moot.run(unpriced, out=tmp_path / "b").recommendation
    assert (by_tokens.choice.name, by_tokens.ranked_by) == ("dear", "total_tokens")


def test_serving_a_design_that_passed_the_budget_warns(tmp_path):
    arms = {"one": ONCE, "five": {"protocol": "vote", "agents": ["small"] * 5}}
    tokens = ranking_of(moot.run(study(arms={"one": ONCE}, baselines=[]), out=tmp_path))[0].tokens

    def warned(times):
        given = study(arms=arms, baselines=[], budget={"tokens": int(times * tokens)})
        served = {name: asyncio.run(deploy(given, name, tmp_path)) for name in arms}
        return [name for name in arms if any("than the study's `budget`" in w for w in served[name].warnings)]

    moot.run(study(arms=arms, baselines=[], budget={"tokens": int(2 * tokens)}), out=tmp_path)
    assert [warned(times) for times in (2, 0.5, 10)] == [["five"], ["one", "five"], []]


@pytest.mark.parametrize("bare", [0.002, 3000, "$0.02"])
def test_a_budget_with_no_unit_is_refused_with_the_right_form(tmp_path, bare):
    (file := tmp_path / "study.yaml").write_text(
        f"tasks: generated/arithmetic\nmodels: {{m: mock/m}}\nbudget: {bare}\n"
    )
    with pytest.raises(MootError, match=re.escape("budget: should name its unit, as in `{cost: 0.02}`")):
        moot.run(file)


def test_one_design_is_recommended_if_it_fits_and_else_is_named(tmp_path):
    fits = moot.run(study(arms={"one": ONCE}, baselines=[], budget={"tokens": 1000}), out=tmp_path)
    assert (fits.recommendation.choice.name, fits.recommendation.most_lost, fits.no_recommendation) == ("one", 0, None)
    assert fits.recommendation.expected_accuracy == pytest.approx(fits.arms["one"].accuracy)
    over = moot.run(study(budget={"tokens": 2}), out=tmp_path)
    assert over.recommendation is None
    assert (over.no_recommendation.cause, over.no_recommendation.cheapest) == ("over budget", "vote-x1")
    assert "budget of 2 tokens a task. The cheapest is to ask the small model once" in over.no_recommendation.reason


def test_a_baseline_that_two_teams_share_is_listed_once(tmp_path):
    team = {"protocol": "debate", "agents": ["small"] * 2, "rounds": 1}
    result = moot.run(study(arms={"a": team, "b": team | {"topology": "ring"}}), out=tmp_path, limit=4)
    votes = [design.description for design in result.recommendation.ranking if design.kind == "baseline"]
    assert len(votes) == len(set(votes)) > 1


def test_a_budget_in_dollars_needs_prices_before_any_call(tmp_path):
    with pytest.raises(MootError, match=r"(?s)budget.*needs the price of 'small'"):
        moot.run(study(budget={"cost": 0.02}), out=tmp_path)


def test_arms_of_unequal_cost_get_an_answer_unless_a_contrast_says_that_they_are_not_comparable(tmp_path):
    models = {"small": right_at(0.2), "big": right_at(1)}
    arms = {"many": {"protocol": "vote", "agents": ["big"] * 3}, "one": ONCE}
    assert moot.run(study(models=models, arms=arms, baselines=[]), out=tmp_path).recommendation.choice.name == "many"
    result = moot.run(study(models=models, arms=arms, baselines=[], contrasts={"c": ["many", "one"]}), out=tmp_path)
    assert (result.contrasts[0].verdict, result.no_recommendation.cause) == ("not comparable", "failed check")


def test_a_note_quotes_no_check_whose_message_may_hold_text_from_a_call():
    only_for_teams = {"tools", "settings", "sizing"}
    assert {check.name for check in CHECKS} - _PLAIN_CHECKS - only_for_teams == set(INVALIDATING)


def test_a_smaller_vote_that_the_verdict_names_has_the_same_score_in_the_ranking(tmp_path):
    def reply(messages, seed):
        return f"Draft {seed}. Answer: {7 if random.Random(seed).random() < 0.35 else 1}"

    result = moot.run(study({"rounds": 3}, model=moot.ScriptedModel(reply), tasks={"rows": rows(50)}), out=tmp_path)
    judged = {baseline.name: baseline.accuracy for baseline in result.comparisons[0].baselines}
    ranked = {design.name: design.accuracy for design in result.recommendation.ranking}
    assert ranked["vote-x1"] == pytest.approx(judged["vote-x1"])


def careless_alone(messages, seed):
    """Alone it approves a fifth of the bad claims, always the same ones. After its peers it refuses one good one."""
    number = int(re.search(r"Claim (\d+)", messages[0].content)[1])
    approves = number > 30 if len(messages) > 1 else number >= 24
    return f"Draft {seed}. Answer: {'approve' if approves else 'refuse'}"


@pytest.mark.parametrize(
    "limit",
    [
        {"answer": "approve", "at_most": 0.15},
        {"figure": "arms.team.confusion.by_label.refuse.recall", "at_least": 0.85},
        {"figure": "arms.team.accuracy", "at_least": 0.8},
    ],
)
def test_baselines_their_sizes_and_routing_are_held_to_the_teams_limit(tmp_path, limit):
    arms = {"team": {"protocol": "debate", "agents": ["small"] * 3, "rounds": 1}, "one": ONCE | {"baselines": []}}
    given = study(model=moot.ScriptedModel(careless_alone), tasks=CLAIMS, arms=arms, margin=0.4, limits=[limit])
    choice, *others = ranking_of(moot.run(given, out=tmp_path))
    assert (choice.name, choice.why_not) == ("team", None)
    assert {design.name for design in others} >= {"one", "vote", "vote-x1", "vote-x3", "team-routed"}
    assert {design.why_not for design in others} == {"breaks a limit"}


def test_an_arm_that_no_check_has_seen_is_checked_before_it_is_passed_over(tmp_path):
    models = {"small": right_at(0.6), "mute": moot.ScriptedModel(lambda messages, seed: f"Hmm {'m' * (seed % 9)}")}
    arms = {"one": ONCE, "mute": {"protocol": "cot", "agents": "mute"}}
    found = moot.run(study(models=models, arms=arms, baselines=[], tasks={"rows": rows(30)}), out=tmp_path)
    assert found.recommendation.provisional
    assert re.match(
        r'The comparison with "mute" has a fault.*no answer that moot could read', found.recommendation.notes[0]
    )


@pytest.mark.parametrize("name", PROTOCOLS)
def test_every_protocol_describes_itself(name):
    seats = (AgentRecord(model="small"),) * max(PROTOCOLS[name].seats[0], min(3, PROTOCOLS[name].seats[1] or 3))
    words = describe_arm(ArmRecord(key="", protocol=name, seats=seats))
    assert PROTOCOLS[name].description and "small" in words and not re.search(r"[{}`]|None|\.$", words)


def claims_model(skill):
    def reply(messages, seed):
        is_good = int(re.search(r"Claim (\d+)", messages[0].content)[1]) >= 30
        return f"Draft {seed}. Answer: {'approve' if is_good == (random.Random(seed).random() < skill) else 'refuse'}"

    return moot.ScriptedModel(reply)


def random_study(seed):
    """Arms, a sweep, prices, a budget, a limit and a cap, each of which may be absent."""
    draw = random.Random(seed)
    has_prices = draw.random() < 0.6
    models = {name: claims_model(draw.uniform(0.6, 0.99)) for name in ("small", "big")}
    models = {name: priced(m, draw.choice([0.5, 2, 8])) if has_prices else m for name, m in models.items()}
    offered = {
        "team": {"protocol": "debate", "agents": ["small"] * 2, "rounds": 1, "baselines": "vote"},
        "swept": {"protocol": "vote", "agents": "small", "sweep": {"samples": [1, 3]}, "baselines": []},
        "large": {"protocol": "cot", "agents": "big", "baselines": []},
        "mixed": {"protocol": "gated-vote", "agents": ["big", "small"], "samples": 4, "baselines": []},
    }
    budgets = [{"tokens": draw.choice([20, 70, 200])}, *[{"cost": draw.choice([0.00002, 0.0001, 0.0004])}] * has_prices]
    optional = {
        "budget": (0.7, draw.choice(budgets)),
        "limits": (0.5, [{"answer": "approve", "at_most": draw.choice([0.15, 0.3, 0.5])}]),
        "cap": (0.25, {"tokens": 12_000}),
    }
    keys = {key: value for key, (chance, value) in optional.items() if draw.random() < chance}
    arms = {name: offered[name] for name in draw.sample(list(offered), draw.randint(1, 3))}
    return study(models=models, tasks=CLAIMS, arms=arms, seed=seed, **keys)


@pytest.mark.parametrize("seed", range(11))
def test_in_any_study_the_choice_is_within_the_budget_and_the_limits(tmp_path, seed):
    given = random_study(seed)
    result = moot.run(given, out=tmp_path)
    assert (result.recommendation is None) != (result.no_recommendation is None)
    ranking = {design.name: design for design in ranking_of(result)}
    assert set(ranking) >= set(result.arms) or not result.tasks

    def fits(design):
        budget = given.budget
        return not budget or (design.dollars <= budget.cost if budget.cost else design.tokens <= budget.tokens)

    for name, arm in result.arms.items() if result.tasks else ():
        assert (ranking[name].dollars, ranking[name].tokens) == pytest.approx(
            (arm.charged.cost, arm.charged.total_tokens)
        )
    allowed = [design for design in ranking.values() if fits(design) and not design.limits]
    if (found := result.recommendation) is None:
        assert not allowed or result.no_recommendation.cause == "failed check"
        return
    choice = found.ranking[0]
    assert choice.name == found.choice.name and choice in allowed
    assert [design.name for design in found.ranking if design.why_not is None] == [choice.name]
    assert max(design.accuracy for design in allowed) - choice.accuracy <= min(0.1, found.most_lost) + 1e-9
    assert found.expected_interval[0] <= found.expected_accuracy <= choice.accuracy + 1e-9
    assert result.complete or found.provisional
    if given.limits and result.complete:
        # Run as an arm of its own, the choice is judged by the limit itself.
        alone = study(
            models=given.models, tasks=CLAIMS, arms={"it": found.arm}, baselines=[], seed=seed, limits=given.limits
        )
        assert moot.run(alone, out=tmp_path).registration.limits[0].met


def test_a_vote_of_several_models_says_that_its_calls_are_a_total():
    seats = AgentRecord(model="small"), AgentRecord(model="big")
    words = describe_arm(ArmRecord(key="", protocol="vote", seats=seats))
    assert words == "ask the small model and the big model twice in all and keep the commonest answer"


def test_a_study_that_stopped_after_a_few_tasks_recommends_nothing(tmp_path):
    result = sums(cap={"tokens": 6_000})(tmp_path)
    assert 0 < result.tasks < 10 and result.recommendation is None and result.no_recommendation.cause == "no tasks"


def test_a_choice_that_lacks_an_arms_rule_of_referral_says_so(tmp_path):
    careful = {"protocol": "routed", "agents": ["small"] * 3, "rounds": 1, "person": {"pattern": "1"}}
    found = moot.run(study(arms={"one": ONCE, "careful": careful}, baselines=[]), out=tmp_path).recommendation
    assert (found.choice.name, found.provisional) == ("one", True)
    assert any('"careful" sends some tasks to a person, but "one" answers them' in note for note in found.notes)


def test_a_design_that_outscored_the_choice_is_not_said_to_have_scored_lower():
    """The second trails the best on every task that they differ on, so it is passed over although the first is not."""
    scores = np.array([(np.arange(100) + shift) % 100 < right for shift, right in ((50, 80), (0, 82), (0, 88))], float)
    found = replace(selection(0, 0, 0, tasks=100, costs=(1, 2, 3)), scores=scores, alpha=0.02)
    designs = [
        SimpleNamespace(name=str(n), cost=n + 1, design=SimpleNamespace(accuracy=row.mean()), why_not=None)
        for n, row in enumerate(scores)
    ]
    _say_why_not(SimpleNamespace(allowed=designs), found, ())
    assert (found.choice, found.shortfalls[1], designs[1].why_not) == (0, "scored lower", "no shown gain")
