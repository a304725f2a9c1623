import json
import shutil

import pytest
from msgspec.structs import replace

from moot.report.sections.ratings import ratings_paragraph
from moot.results.ratings.log import Rating, append_entries, ratings_file, read_entries
from moot.store.store import Store
from tests.ratings.studies import TEAM, pairs_of, rate, result_of, run_reports
from tests.report.kinds import outputs, printed
from tests.support.cli import moot as cli


def test_a_study_that_nobody_rated_has_no_ratings(fooled):
    result = result_of(fooled)
    assert result.ratings is None
    assert (result.comparisons[0].verdict, result.recommendation.choice.name) == ("team wins", "roundtable")


def test_people_who_contradict_the_judge_are_heard_first_in_every_output(fooled):
    rate(fooled, pairs_of(fooled)[:50])
    result, texts = outputs(fooled)
    assert result.recommendation is None
    assert result.no_recommendation.cause == "people disagree"
    for rated in result.ratings.comparisons:
        assert rated.judge_difference > 0.5 > 0 > rated.interval[1]
        assert (rated.conflict, rated.gaps, rated.outside_sample) == ("contradicts", 0, 0)
    for name, text in texts.items():
        assert "Ship nothing yet: people disagree with the judge" in text[:400], name
        assert text.index("People contradict the automatic scores") < text.index("That is in dispute"), name
        assert "wins (people disagree)" in text, name
        assert "first rater" not in text, name
    assert all("Cohen's kappa" in texts[name] for name in ("verbose", "page", "summary"))
    assert printed(result).count("\n") <= 38
    assert outputs(fooled, text=False)[0].ratings == result.ratings


def test_a_few_ratings_against_the_judge_make_the_choice_provisional(fooled):
    rate(fooled, pairs_of(fooled)[:12])
    result = result_of(fooled)
    assert result.recommendation.provisional
    assert "for now (people's ratings do not confirm the scores)" in " ".join(printed(result).split())
    assert {rated.verdict for rated in result.ratings.comparisons} == {"inconclusive"}


def test_how_many_more_waits_for_ten_pairs_and_covers_every_rival_that_the_team_must_beat(tmp_path):
    folder = run_reports(tmp_path / "study", merit=1.5)
    rate(folder, pairs_of(folder)[:4])
    result = result_of(folder)
    assert [rated.more_ratings for rated in result.ratings.comparisons] == [None, None]
    assert "It is too early to say" in ratings_paragraph(result).text
    rate(folder, pairs_of(folder)[:26])
    result = result_of(folder)
    closest = result.ratings.comparisons[0]
    assert f"About {closest.more_ratings} more ratings" in ratings_paragraph(result).text
    slower = replace(closest, rival="slower", difference=0.9, more_ratings=77)
    result.ratings = replace(result.ratings, comparisons=[closest, slower])
    assert "About 77 more ratings" in ratings_paragraph(result).text


def test_people_who_agree_with_the_judge_settle_a_contrast_and_change_nothing(tmp_path):
    arms = {"roundtable": TEAM, "alone": {"protocol": "cot", "agents": "quill"}}
    keys = {"arms": arms, "baselines": [], "contrasts": {"talk": ["roundtable", "alone"]}, "repeats": 2}
    folder = run_reports(tmp_path / "study", count=40, merit=3, allow=["budget"], **keys)
    before = result_of(folder)
    rate(folder, pairs_of(folder)[:25])
    rate(folder, pairs_of(folder)[:5], "second rater")
    after = result_of(folder)
    (rated,) = after.ratings.comparisons
    assert (rated.rival, rated.sample, rated.verdict, rated.conflict) == ("alone", 25, "team wins", None)
    assert (after.ratings.raters, after.ratings.ratings, after.ratings.among_raters.pairs) == (2, 30, 5)
    assert after.recommendation == before.recommendation


def test_chosen_pairs_are_kept_out_of_the_correction_until_the_gaps_are_filled(fooled):
    pairs = pairs_of(fooled)
    rate(fooled, pairs[5:50:3])
    result = result_of(fooled)
    assert [rated.difference for rated in result.ratings.comparisons] == [None, None]
    assert "15 pairs are left out, as they are not a random sample" in " ".join(printed(result).split())
    rate(fooled, pairs[:50])
    assert sum(rated.outside_sample for rated in result_of(fooled).ratings.comparisons) == 0


def test_a_skipped_pair_widens_the_interval_and_is_counted(fooled):
    pairs = pairs_of(fooled)
    rate(fooled, pairs[:60])
    before = result_of(fooled).ratings.comparisons
    append_entries(fooled, [Rating(rater="first rater", pair=pairs[7].id, choice="skip")])
    after = result_of(fooled).ratings.comparisons
    ((old, new),) = [(old, new) for old, new in zip(before, after, strict=True) if new.gaps]
    assert new.interval[1] - new.interval[0] > old.interval[1] - old.interval[0]


def test_a_run_with_other_answers_inherits_no_rating(tmp_path):
    folder = run_reports(tmp_path / "study", count=6)
    rate(folder, pairs_of(folder)[:5])
    ratings = result_of(run_reports(folder, count=6, extra=" more")).ratings
    assert (ratings.ratings, ratings.stale, ratings.comparisons) == (0, 5, [])
    assert result_of(run_reports(folder, count=6)).ratings.ratings == 5


def test_ratings_need_no_lock_on_the_study(fooled):
    with Store(fooled):
        rate(fooled, pairs_of(fooled)[:3])
        assert json.loads(cli("report", fooled, "--json").stdout)["ratings"]["ratings"] == 3


@pytest.mark.parametrize(("cut", "kept"), [(1, 3), (20, 2)])
def test_a_line_that_a_crash_cut_short_spoils_no_other(fooled, cut, kept):
    pairs, file = pairs_of(fooled), ratings_file(fooled)
    rate(fooled, pairs[:3])
    file.write_bytes(file.read_bytes()[:-cut])
    assert len(read_entries(fooled)) == kept
    rate(fooled, pairs[3:4])
    assert [entry.pair for entry in read_entries(fooled)] == [pair.id for pair in (*pairs[:kept], pairs[3])]


@pytest.mark.parametrize(("line", "message"), [("oops", "line 2 is damaged"), ('{"format": 2}', "Upgrade moot")])
def test_a_damaged_or_later_file_is_refused(fooled, line, message):
    rate(fooled, pairs_of(fooled)[:1])
    with ratings_file(fooled).open("a") as stream:
        stream.write(line + "\n")
    for command in ("report", "rate"):
        done = cli(command, fooled)
        assert (done.returncode, message in done.stderr) == (2, True)


def test_a_folder_with_nothing_to_rate_says_why(tmp_path):
    folder = run_reports(tmp_path / "study", count=2, baselines=[])
    assert "no baseline and no contrast" in cli("rate", folder).stderr
    shutil.rmtree(folder)
    assert "not a study folder" in cli("rate", folder).stderr
