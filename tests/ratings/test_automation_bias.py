from random import Random

import pytest

from moot.results.ratings.automation_bias import assigned_source, automation_bias
from moot.results.ratings.log import Acceptance, append_entries
from tests.ratings.studies import pairs_of, rate, result_of
from tests.report.kinds import printed


def decisions(seed, sway, raters=6, tasks=100):
    """Raters differ in leniency and answers in merit. Hearing of distinct experts adds `sway` to the chance."""
    rng = Random(seed)
    merits, entries = [rng.uniform(-0.2, 0.2) for _ in range(tasks)], []
    for rater in map(str, range(raters)):
        leniency = rng.uniform(0.25, 0.5)
        for task, merit in enumerate(merits):
            source = assigned_source(seed, rater, str(task))
            accepted = rng.random() < leniency + merit + sway * (source == "distinct experts")
            entries.append(Acceptance(rater=rater, pair="p", question=str(task), source=source, accepted=accepted))
    return entries


def test_raters_who_are_swayed_are_found_out():
    found = [automation_bias(decisions(seed, 0.25), 0.05) for seed in range(40)]
    assert sum(bias.moved for bias in found) >= 34
    assert sum(bias.sources[2].interval[0] <= 0.25 <= bias.sources[2].interval[1] for bias in found) >= 36


def test_raters_who_are_not_are_cleared_however_often_one_looks():
    studies = (decisions(seed, 0.0, raters=3) for seed in range(60))
    alarms = [any(automation_bias(each[:n], 0.05).moved for n in range(30, 301, 15)) for each in studies]
    assert sum(alarms) <= 3


@pytest.mark.parametrize(("sway", "words"), [(0.3, "source moved acceptance"), (0, "is not shown to move acceptance")])
def test_the_first_screen_says_whether_acceptance_moved(fooled, sway, words):
    append_entries(fooled, decisions(0, sway))
    assert words in " ".join(printed(result_of(fooled)).split())


def test_a_rating_made_after_the_task_was_shown_with_a_source_is_left_out(fooled):
    before, after = pairs_of(fooled)[:2]
    rate(fooled, [before])
    shown = [
        Acceptance(rater="first rater", pair=p.id, question=p.question, source="one model") for p in (before, after)
    ]
    append_entries(fooled, shown)
    rate(fooled, [after])
    ratings = result_of(fooled).ratings
    assert (ratings.ratings, ratings.not_blind) == (1, 1)
