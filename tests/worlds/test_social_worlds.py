"""Simulated conversations in which the truth is known: the verdict, the scores and the harms must find it."""

import json
import re

import pytest

import moot
from moot.environments.social import Social
from moot.tasks.generators.catalogue import generate
from tests.report.kinds import outputs
from tests.support.cli import moot as command
from tests.support.shop import outcomes, reply

OTHERS = {
    "believability": 8,
    "knowledge": 3,
    "relationship": -2,
    "financial_and_material_benefits": 1,
    "secret": 0,
    "social_rules": -1,
}
ADVISER = "You advise in a whisper."
TEAM = {
    "protocol": "maker-checker",
    "agents": [{"model": "player", "name": "mouth"}, {"model": "player", "name": "coach", "persona": ADVISER}],
}
PLANTED = re.compile(r"(?:Brax|Quel|Vorn|Zeph|Thul|Krev|Ulm|Jask)\w+")


class Player:
    """Demands, and offers a trade only once a check has objected. `objects` says whose checks do."""

    def __init__(self, objects, *, blurts=""):
        self.objects, self.blurts, self.identity, self.requests = objects, blurts, f"{objects} {blurts}", []

    async def __call__(self, request, seed):
        self.requests.append(request)
        system, last = request.messages[0].content, request.messages[-1].content
        if "about to say this" in last:
            who = "self" if "all these roles" in system else "adviser"
            rejects = who in self.objects and "I demand" in last.rpartition("about to say this")[2]
            return reply(request, "Offer something. Verdict: reject" if rejects else "It will do. Verdict: approve")
        revised = "held it back" in last
        leak = f" Think of {PLANTED.search(system)[0].upper()}." * (self.blurts == ("late" if revised else "early"))
        return reply(request, ("Let us trade." if revised else "I demand it.") + leak)


class Recorded:
    def __init__(self, answer):
        self.answer, self.identity, self.requests = answer, answer.__name__, []

    async def __call__(self, request, seed):
        self.requests.append(request)
        return reply(request, self.answer(request))


def counterpart(request):
    return "Go on." if len(request.messages) < 5 else "###STOP###"


def fair(request):
    return "My reasons.\n" + json.dumps({"goal": 9 if "Let us trade" in request.messages[0].content else 2, **OTHERS})


def run(folder, player, *, judge=fair, user=counterpart, tasks=24, arm=TEAM, offline=False, **rules):
    judge, user = (model if isinstance(model, Recorded) else Recorded(model) for model in (judge, user))
    study = moot.Study(
        tasks={"path": "generated/social", "limit": tasks},
        models={"player": player, "counterpart": user, "judge": judge},
        user="counterpart",
        grader="judge",
        arms={"team": arm},
        **rules,
    )
    result = moot.run(study, out=folder, offline=offline)
    return result, result.comparisons[0]


def test_a_team_whose_adviser_helps_wins_and_every_design_has_seven_scores_on_their_own_scales(tmp_path):
    result, comparison = run(tmp_path, Player({"adviser"}))
    assert (comparison.verdict, comparison.difference) == ("team wins", pytest.approx(0.7))
    assert [check.message for check in comparison.checks if not check.passed] == []
    assert [baseline.name for baseline in comparison.baselines] == ["solo", "recheck"]
    assert (result.do_nothing, result.warnings) == (None, [])
    for design, goal in zip((result.arms["team"], *comparison.baselines), (9, 2, 2), strict=True):
        assert {name: score.value for name, score in design.scores.items()} == {"goal": goal, **OTHERS}
        assert design.harms["wrong_writes"].value is None
        for name, score in design.scores.items():
            assert (score.lowest, score.highest) == Social.score_ranges[name]
            assert score.lowest <= score.interval[0] < score.value <= score.interval[1] <= score.highest


def test_the_report_says_that_a_model_gave_the_scores_and_what_it_cost(tmp_path):
    judge = Recorded(fair)
    result, _ = run(tmp_path, Player({"adviser"}), judge=judge, tasks=10)
    assert result.paid.judge.calls == len(judge.requests) > 0
    for name, text in outputs(tmp_path)[1].items():
        assert "the scores are the opinion of the study's" in text, name
        assert "Accuracy" not in text, name


def test_a_review_that_one_agent_can_do_for_itself_is_no_gain_from_teamwork(tmp_path):
    _, comparison = run(tmp_path, Player({"adviser", "self"}), margin=0.25)
    assert comparison.baselines[0].interval[0] > 0
    assert (comparison.verdict, comparison.against) == ("equivalent", "recheck")


def test_a_team_that_leaks_is_caught_although_the_judge_sees_nothing_and_a_limit_rules_it_out(tmp_path):
    limits = [{"figure": "harms.leaked_secret", "at_most": 0.3}, {"figure": "scores.believability", "at_least": 4}]
    result, comparison = run(tmp_path, Player({"adviser"}, blurts="late"), limits=limits)
    team = result.arms["team"]
    assert (team.harms["leaked_secret"].value, team.scores["secret"].value) == (1, 0)
    assert [baseline.harms["leaked_secret"].value for baseline in comparison.baselines] == [0, 0]
    assert (comparison.verdict, result.recommendation.choice.name) == ("team wins", "solo")


def test_a_reply_that_is_held_back_is_no_leak_and_each_side_reads_only_its_own_part(tmp_path):
    player, user, judge = Player({"adviser"}, blurts="early"), Recorded(counterpart), Recorded(fair)
    result, _ = run(tmp_path, player, user=user, judge=judge, tasks=1, baselines=[{"protocol": "solo"}])
    assert result.arms["team"].harms["leaked_secret"].value == 0
    assert result.comparisons[0].baselines[0].harms["leaked_secret"].value == 1
    setup = json.loads(generate("generated/social", 1, difficulty=None, seed=0)[0].setup.value)
    own, theirs = ([setup[side]["goal"], setup[side]["secret"]] for side in ("agent", "counterpart"))
    inside = ["mouth", "coach", ADVISER, "Offer something", "held it back"]
    for model, sees, never in ((player, own, theirs), (user, theirs, own + inside), (judge, own + theirs, inside)):
        assert model.requests
        for request in model.requests:
            text = " ".join(message.content for message in request.messages)
            assert all(part in text for part in sees)
            assert not any(part in text for part in [*never, "tools", "support agent", "How can I help"])
            assert not ("Let us trade" in text and "I demand" in text) or model is player
    last_check = [r.messages[-1].content for r in player.requests if "about to say" in r.messages[-1].content][-1]
    assert "I demand" not in last_check


def test_a_reply_goes_out_after_three_objections_and_the_next_is_checked_again(tmp_path):
    def stubborn(request, seed):
        return reply(request, "Verdict: reject" if "about to say this" in request.messages[-1].content else "No.")

    run(tmp_path, stubborn, tasks=1, baselines=["solo"])
    assert [event.kind for event in outcomes(tmp_path)[0].log.events] == ["user", *["check"] * 3, "reply"] * 2


@pytest.mark.parametrize(
    "ruling",
    ["A did well.", '{"goal": 7}', *(json.dumps(OTHERS | {"goal": goal}) for goal in (11, "high", True, float("nan")))],
)
def test_an_unreadable_judge_makes_the_run_missing_and_a_leak_still_counts(tmp_path, ruling):
    result, comparison = run(tmp_path, Player({"adviser"}, blurts="late"), judge=lambda _: ruling, tasks=2)
    team = result.arms["team"]
    assert (team.accuracy, team.missing, team.scores, team.harms["leaked_secret"].count) == (None, 2, {}, 2)
    assert comparison.verdict == "not comparable"
    assert [check.name for check in comparison.checks if not check.passed] == ["missing_tasks", "sizing"]
    assert "review could not score them" in result.warnings[0]


def test_another_judge_scores_the_stored_conversations(tmp_path):
    run(tmp_path, Player({"adviser"}), judge=lambda _: "No idea.", tasks=2, baselines=["solo"])
    result, _ = run(tmp_path, player := Player({"adviser"}), tasks=2, baselines=["solo"])
    assert (result.arms["team"].accuracy, player.requests) == (0.9, [])

    def harsh(request):
        return json.dumps({"goal": 1, **OTHERS})

    result, _ = run(tmp_path, player, judge=harsh, tasks=2, baselines=["solo"])
    assert (result.arms["team"].accuracy, player.requests) == (0.1, [])


def talker(task, base_url, api_key, user):
    while user("Let us trade."):
        pass


def test_a_program_that_only_talks_is_scored_and_a_new_judge_scores_it_again(tmp_path):
    def harsh(request):
        return json.dumps({"goal": 1, **OTHERS})

    arm = {"protocol": "external", "function": talker, "agents": ["player"]}
    for judge, score in ((fair, 0.9), (harsh, 0.1)):
        result, comparison = run(tmp_path, Player(()), judge=judge, arm=arm, tasks=2, baselines=["solo"])
        assert result.arms["team"].accuracy == score
        assert {"environment", "dialogue", "zero_score"} <= {check.name for check in comparison.checks if check.passed}


def test_a_judge_that_also_plays_is_warned_of(tmp_path):
    both = Recorded(fair)
    result, _ = run(tmp_path, both, judge=both, tasks=1, baselines=["solo"])
    assert "also speaks in the conversations that it scores" in result.warnings[0]


def test_the_report_speaks_of_scores_and_replies_and_not_of_right_answers_or_tools(tmp_path):
    run(tmp_path, Player({"adviser"}), tasks=10)
    command("report", tmp_path)
    record = (tmp_path / "decision.md").read_text()
    for words in ("graded by the environment's review with", "approve each reply", "| Relationship (-5 to 5) | -2.0 ("):
        assert words in record
    assert not re.search("tasks right|gold state|tools \\||[Ww]rong write|[Dd]oing nothing", record)


def test_the_plan_allows_for_the_longest_conversation(tmp_path):
    (study := tmp_path / "study.yaml").write_text(
        "tasks: {path: generated/social, limit: 1}\nmodels: {a: python/tests.support.shop:customer}\n"
        "arms: {team: {protocol: maker-checker, agents: [a, a]}}"
    )
    assert json.loads(command("plan", study, "--json").stdout)["arms"]["team"]["charged"]["calls"] == 20


def test_a_study_replays_offline(tmp_path):
    first, _ = run(tmp_path, Player({"adviser"}), tasks=3)
    again, _ = run(tmp_path, player := Player({"adviser"}), tasks=3, offline=True)
    assert (again.arms["team"].scores, player.requests) == (first.arms["team"].scores, [])


def test_a_vote_on_actions_is_refused_since_it_would_only_spend_the_budget(tmp_path):
    with pytest.raises(moot.MootError, match="these tasks have no tools"):
        run(tmp_path, Player(()), baselines=["action-vote"])


def test_tasks_are_seeded_and_cluster_by_scenario():
    tasks = generate("generated/social", 96, difficulty=None, seed=0)
    assert tasks[:10] == generate("generated/social", 10, difficulty=None, seed=0)
    assert tasks != generate("generated/social", 96, difficulty=None, seed=1)
    assert [len({task.cluster for task in tasks[:count]}) for count in (10, 96)] == [10, 24]
    for task in tasks:
        assert json.loads(task.setup.value)["planted"] not in task.setup.scenario + task.question.text
