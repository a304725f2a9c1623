import pytest

import moot
from moot.results.ratings.log import Rating, append_entries
from tests.ratings.studies import pairs_of, result_of
from tests.report.kinds import printed
from tests.support.writers import TEAM, Judge, Writer, qualities, writing_study


def rated(folder, count, *models, **keys):
    """The result and the first screen, once a rater who goes by quality has rated so many pairs."""
    moot.run(writing_study(*models, tasks=30, **keys), out=folder)
    for pair in pairs_of(folder)[:count]:
        first, second = (qualities(content[0].text)[0] for content in pair.contents)
        append_entries(folder, [Rating(rater="rater", pair=pair.id, choice="first" if first > second else "second")])
    result = result_of(folder)
    return result, " ".join(printed(result).split())


def test_a_fair_judge_agrees_with_people_pair_by_pair(tmp_path):
    result, screen = rated(tmp_path, None, Writer(team_gain=3), Judge(tie_within=0), source={"criteria": "Be brief"})
    assert result.ratings.with_judge.share == 1
    judged = {baseline.name: baseline.difference for baseline in result.comparisons[0].baselines}
    for each in result.ratings.comparisons:
        assert each.difference == pytest.approx(each.judge_difference)
        assert each.judge_difference == pytest.approx(judged[each.rival], abs=0.1)
    assert 'people prefer "team" to every baseline' in screen
    assert "Be brief" in pairs_of(tmp_path)[0].criteria


def test_people_give_the_verdict_that_a_judge_who_likes_length_could_not(tmp_path):
    models = Writer(team_gain=-3, team_words=60), Judge(length=1)
    result, screen = rated(tmp_path, 20, *models, baselines=["vote"])
    assert result.comparisons[0].verdict == "not comparable"
    assert "baseline wins" in {each.verdict for each in result.ratings.comparisons}
    assert screen.index("The judge failed a check, so go by people.") < screen.index("Did the team")


def test_people_cannot_mend_a_comparison_that_was_unfair(tmp_path):
    arms = {"team": TEAM, "alone": {"protocol": "cot", "agents": "writer"}}
    keys = {"arms": arms, "baselines": [], "contrasts": {"talk": ["team", "alone"]}}
    result, screen = rated(tmp_path, None, Writer(team_gain=3), **keys)
    assert [check.name for check in result.contrasts[0].checks if check.withholds] == ["budget"]
    assert result.ratings.comparisons[0].verdict == "not comparable"
    assert "That settles nothing" in screen
