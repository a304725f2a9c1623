"""What a study on tasks with state recommends, and how it reads."""

import html
import re

import pytest
from ruamel.yaml import YAML

import moot
from moot.cli.results import failed_limits
from moot.results.arm_yaml import to_yaml
from moot.results.candidates import list_candidates
from moot.results.load import load_study
from moot.store.store import Store
from moot.util.blocking import run_blocking
from tests.report.kinds import printed
from tests.support.shop import Clerk, reply, shop_study, team, tickets

ROWS = tickets(40, dialogue=False)


def outputs(result):
    """The text of the terminal, the page above its task explorer, the summary and the decision record."""
    page = result.report().read_text().partition("<main>")[2].partition('<section id="tasks">')[0]
    files = [(result.folder / name).read_text() for name in ("summary.md", "decision.md")]
    texts = (printed(result, verbose=True), html.unescape(re.sub("<[^>]+>", " ", page)), *files)
    return [" ".join(text.split()) for text in texts]


async def careless_alone(request, seed):
    """Right as a team. Alone it refunds the wrong order on a fifth of the tasks."""
    alone = not any(tool.name.startswith("transfer") for tool in request.tools)
    return await Clerk(slips=float(alone and bool(re.search(r"A\d?[05]\b", request.messages[1].content))))(
        request, seed
    )


def test_as_good_for_less_comes_first_and_nothing_speaks_of_votes(tmp_path):
    result = moot.run(shop_study(ROWS[:24], margin=0.25), out=tmp_path)
    cheaper = result.comparisons[0].cheaper
    assert (cheaper.name, cheaper.shown, result.recommendation.choice.name) == ("solo", True, "solo")
    texts = outputs(result)
    assert "`" not in texts[1] and "<code>checks: " in (tmp_path / "report.html").read_text()
    for text in texts:
        assert re.search(r'Ship this: let .* do the job alone.*This option, "solo", got every task right', text[:250])
        assert re.search(r'"team"[^.]* (scored 100% for|takes) 1\.\d times', text[:800])
        words = r"(?<!action-)\bvote\b|\brounds?\b|unanim|routing|1 run\b|at equal|plurality|discussion|answer|curve"
        assert re.findall(words, text, flags=re.IGNORECASE) == []


def test_too_few_tasks_only_suggest_it_and_a_worse_baseline_is_not_named(tmp_path):
    few = moot.run(shop_study(ROWS[:12], baselines=["solo"]), out=tmp_path / "few")
    assert str(few).startswith("Ship this for now: ") and 'This option, "solo"' in str(few)
    assert (few.comparisons[0].cheaper.name, few.comparisons[0].cheaper.shown) == ("solo", False)
    worse = moot.run(shop_study(ROWS[:12], agent=careless_alone, baselines=["solo"]), out=tmp_path / "worse")
    assert worse.comparisons[0].cheaper is None


@pytest.fixture(scope="module")
def limited(tmp_path_factory):
    """Runs one study under any limits. Without them, the careless solo is close enough and cheaper."""
    folder = tmp_path_factory.mktemp("limited")
    return lambda **rules: moot.run(
        shop_study(ROWS, agent=careless_alone, baselines=["solo"], margin=0.4, **rules), out=folder
    )


def test_a_baselines_greater_harm_is_said_with_its_saving(limited):
    result = limited()
    assert result.recommendation.choice.name == "solo"
    for text in (" ".join(str(result).split()), *outputs(result)):
        assert 'did not call for in 6 of 40 runs. "team" clearly did less harm.' in text


@pytest.mark.parametrize(
    ("limit", "judged", "fails_study"),
    [
        ({"figure": "harms.wrong_writes", "at_most": 0.1}, {"team": True, "solo": False}, False),
        ({"figure": "reliability.-1", "at_least": 0.9}, {"team": True, "solo": False}, False),
        ({"figure": "arms.team.harms.wrong_writes", "at_most": 0.1}, {"team": True}, False),
        ({"figure": "comparisons.team.baselines.solo.harms.wrong_writes", "at_most": 0.1}, {"solo": False}, True),
    ],
)
def test_a_design_that_breaks_a_limit_is_never_proposed(limited, limit, judged, fails_study):
    result = limited(limits=[limit])
    assert {found.arm: found.met for found in result.registration.limits} == judged
    assert (result.registration.excluded, result.recommendation.choice.name) == (["solo"], "team")
    assert bool(failed_limits(result)) == fails_study
    for text in outputs(result):
        assert 'Your limits rule out "solo".' in text and 'This option, "team"' in text
        assert not re.search(r"(use|ship) \W?solo|as good for less", text, flags=re.IGNORECASE)


def test_a_harm_that_was_not_measured_keeps_no_limit(limited):
    result = limited(limits=[{"figure": "harms.leaks", "at_most": 0.5}])
    assert result.recommendation is None
    assert all("Ship nothing yet: no option is shown to keep your limits" in text for text in outputs(result))


def test_predictions_can_name_the_figures(limited):
    paths = {"do_nothing": 0.25, "arms.team.reliability.0": 1, "arms.team.diagnosis.lost_facts": 0}
    paths["comparisons.team.baselines.solo.harms.wrong_writes"] = 0.15
    result = limited(predictions=[{"figure": path, "comparison": "==", "value": v} for path, v in paths.items()])
    assert [prediction.held for prediction in result.registration.predictions] == [True] * 4


@pytest.mark.parametrize("figure", ["harms.wrong_write", "reliability.1", "arms.team.diagnosis.coverage"])
def test_a_limit_on_a_figure_that_cannot_exist_is_refused(limited, figure):
    with pytest.raises(moot.MootError, match=r"there is no harm|will have no"):
        limited(limits=[{"figure": figure, "at_most": 0.1}])


def test_nothing_is_recommended_if_doing_nothing_is_as_good(tmp_path):
    study = shop_study(ROWS[:12], agent=lambda request, seed: reply(request, "No."), baselines=["solo"])
    result = moot.run(study, out=tmp_path)
    assert result.recommendation is None
    assert not any(
        re.search(r"\buse \W?(solo|team)|\bship (?!nothing)", text, flags=re.IGNORECASE) for text in outputs(result)
    )


def test_a_baseline_over_the_budget_is_marked(tmp_path):
    arms = {"team": {"protocol": "solo", "agents": [{"model": "small", "persona": "Be brief."}]}}
    result = moot.run(shop_study(ROWS[:12], arms=arms, baselines=["solo", "recheck"]), out=tmp_path)
    assert {b.name: b.competes for b in result.comparisons[0].baselines} == {"solo": True, "recheck": False}
    for text in outputs(result):
        assert "recheck (over budget)" in text


@pytest.mark.parametrize(
    "tools", [(["find_order"], ["refund"]), (None, ["refund"]), ([], ["*"]), ([], []), (None, None)]
)
def test_a_baseline_written_as_an_arm_repeats_its_calls(tmp_path, tools):
    arm = team() | {"steps": 60, "temperature": 0}
    for agent, own in zip(arm["agents"], tools, strict=True):
        del agent["tools"]
        agent |= {"persona": f'You do {agent["name"]}: all of it.\n  Be "kind". ' * 3}
        agent |= {} if own is None else {"tools": own}
    first = moot.run(shop_study(tickets(3), arms={"team": arm}), out=tmp_path)
    with Store(tmp_path, write=False) as store:
        designs = list(list_candidates(run_blocking(load_study(store)), {}))
    arms = YAML(typ="safe").load("\n".join(to_yaml(design.name, design.arm) for design in designs))
    again = moot.run(shop_study(tickets(3), arms=arms, baselines=[]), out=tmp_path)
    assert list(again.arms) == ["team", "solo", "recheck", "action-vote"]
    assert again.paid.calls == first.paid.calls
    assert [arm.charged for arm in again.arms.values()][1:] == [b.charged for b in first.comparisons[0].baselines]
