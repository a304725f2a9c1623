import pytest

import moot
from moot.results.ratings.log import Rating, append_entries
from tests.ratings.studies import pairs_of, result_of
from tests.report.kinds import printed
from tests.support.cli import moot as cli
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
    assert (result.ratings.with_judge.share, result.ratings.revealing) == (1, 0)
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
    assert "Did the team beat one agent? No, going by people's ratings" in screen


def test_people_give_the_verdict_on_tasks_that_lack_only_the_judges(tmp_path):
    result, _ = rated(tmp_path, None, Writer(team_gain=3), Judge(unreadable=0.15), baselines=["vote"])
    withholding = {check.name: check.message for check in result.comparisons[0].checks if check.withholds}
    assert "a reply that could not be read needs another `grader`" in withholding["missing_tasks"]
    assert {each.verdict for each in result.ratings.comparisons} == {"team wins"}


def test_a_win_that_only_people_see_must_pass_the_checks_on_a_win(tmp_path):
    arms = {"team": TEAM, "alone": {"protocol": "cot", "agents": "writer"}}
    keys = {"arms": arms, "baselines": [], "contrasts": {"talk": ["team", "alone"]}}
    result, screen = rated(tmp_path, None, Writer(team_gain=3), Judge(tie_within=100), **keys)
    assert all(check.passed for check in result.contrasts[0].checks)
    (people,) = result.ratings.comparisons
    assert (people.interval[0] > 0, people.verdict) == (True, "not comparable")
    assert "That settles nothing" in screen


class SigningWriter(Writer):
    def __call__(self, messages, seed):
        sign_off = "\nYours faithfully" + f"\nEditor: I passed draft {seed}." * (len(messages) > 1)
        return (answer := super().__call__(messages, seed)) + sign_off * ("Final answer" in answer)


def test_a_line_that_only_one_side_writes_is_named_before_rating_and_counted_after(tmp_path):
    result, screen = rated(tmp_path, 12, SigningWriter(), baselines=["vote"])
    assert result.ratings.revealing == 12
    assert "In 12 rated pairs, an answer's wording may have shown who wrote it." in screen
    said = cli("rate", tmp_path, "--export", tmp_path / "sheet.csv").stderr
    assert "only one side's answers usually have 'Editor:'. Unless" in said


def test_people_cannot_mend_a_comparison_that_was_unfair(tmp_path):
    arms = {"team": TEAM, "alone": {"protocol": "cot", "agents": "writer"}}
    keys = {"arms": arms, "baselines": [], "contrasts": {"talk": ["team", "alone"]}}
    result, screen = rated(tmp_path, None, Writer(team_gain=3), **keys)
    assert [check.name for check in result.contrasts[0].checks if check.withholds] == ["budget"]
    assert result.ratings.comparisons[0].verdict == "not comparable"
    assert "That settles nothing" in screen
