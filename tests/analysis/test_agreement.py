import json
from collections import Counter
from itertools import combinations

import pytest
from pytest import approx

from moot.analysis.agreement import agreement_among_raters, agreement_with_judge
from tests.support.shared import shared


def load(name):
    return json.loads(shared(f"agents/judging/{name}").read_text(encoding="utf-8"))


def two_raters(first, second):
    return agreement_with_judge((one, [other]) for one, other in zip(first, second, strict=True))


def test_pandalm_raters_agree_as_published():
    labels = [[row[f"annotator{n}"] for n in (1, 2, 3)] for row in load("pandalm/testset-v1.json")]
    kappas = [two_raters(*raters).beyond_chance for raters in combinations(zip(*labels, strict=True), 2)]
    assert kappas == approx([0.8520, 0.8789, 0.8617], abs=5e-5)
    alpha, verdicts = agreement_among_raters(labels).beyond_chance, 3 * len(labels)
    assert alpha == approx(0.86422, abs=5e-6)
    # With no rating missing, Fleiss's kappa is alpha without its correction for the size of the sample.
    assert 1 - (1 - alpha) * verdicts / (verdicts - 1) == approx(0.86418, abs=5e-6)


@pytest.mark.parametrize(("unreadable", "agreed", "kappa"), [("garbage", 697, 0.4755), (0, 710, 0.4958)])
def test_pandalm_judge_agrees_with_the_majority_as_recounted(unreadable, agreed, kappa):
    rows = {row["idx"]: [row[f"annotator{n}"] for n in (1, 2, 3)] for row in load("pandalm/testset-v1.json")}
    judged = load("pandalm/gpt-3.5-turbo-testset-v1.json")
    majority = [Counter(rows[row["idx"]]).most_common(1)[0][0] for row in judged]
    verdicts = [{"1": 1, "2": 2, "Tie": 0, "garbage": unreadable}[str(row["gpt_result"])] for row in judged]
    found = two_raters(verdicts, majority)
    assert Counter(majority) == {0: 105, 1: 422, 2: 472}
    assert (found.share * found.pairs, found.beyond_chance) == approx((agreed, kappa), abs=5e-5)


@pytest.mark.parametrize(
    ("name", "counts", "kappas"),
    [
        ("natural-gpt-4", (95, 96, 95), (0.8977, 0.8977)),
        ("natural-chatgpt", (80, 83, 71), (0.6025, 0.4287)),
        ("gptout-gpt-4", (35, 38, 44), (0.4955, 0.8686)),
        ("gptout-chatgpt", (17, 22, 28), (-0.2412, 0.2804)),
    ],
)
def test_llmbar_judges_agree_with_the_labels_and_themselves_as_recounted(name, counts, kappas):
    rows = load(f"llmbar/{name}-result.json")
    labels = [str(row["label"]) for row in rows]
    plain, swapped = ([row["results"][0][f"swap = {swap}"]["winner"] for row in rows] for swap in (False, True))
    found = two_raters(plain, labels), two_raters(swapped, labels), two_raters(plain, swapped)
    assert [each.share * each.pairs for each in found] == approx(counts)
    assert (found[0].beyond_chance, found[2].beyond_chance) == approx(kappas, abs=5e-5)


def test_alpha_takes_items_with_any_number_of_raters():
    # Krippendorff's worked example of 2011, with four observers and missing values.
    units = ["111", "2232", "3333", "3333", "2222", "1234", "4444", "1121", "2222", "555", "11", "3"]
    found = agreement_among_raters(units)
    assert (found.pairs, found.beyond_chance) == (11, approx(0.743, abs=5e-4))


def test_a_pair_with_many_raters_weighs_no_more_than_another():
    assert agreement_with_judge([(1, [1] * 9), (1, [-1])]).share == 0.5


def test_agreement_that_cannot_be_measured_is_unknown():
    assert agreement_among_raters([[1], [0]]) is None
    assert agreement_with_judge([(1, [])]) is None
    assert agreement_among_raters([[1, 1], [1, 1]]).beyond_chance is None
    assert agreement_with_judge([(1, [1]), (1, [1])]).beyond_chance is None
