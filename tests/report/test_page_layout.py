"""The page is short, its first screen has the answer, and sweeps are legible on screen and on paper."""

import shutil
from pathlib import Path

import pytest

import moot
from benchmarks import search
from moot.report.opening import opening
from moot.schema.result import ranking_of
from tests.report import kinds
from tests.report.studies import report
from tests.report.test_in_browser import browser, visit  # noqa: F401
from tests.support.browser import PHONE

LAPTOP = {"width": 1280, "height": 800}
A4 = {"width": 688, "height": 1017}
"""Inside the page's margins, in CSS pixels."""
SWEEPS = {
    9: {"agents": [2, 3, 5], "rounds": [1, 2, 3]},
    30: {"agents": [2, 3], "rounds": [1, 2, 3], "max_tokens": [50, 60, 70, 80, 90]},
}
UNREADABLE = """() => [...document.querySelectorAll("svg")].filter((svg) => svg.checkVisibility()).flatMap((svg) => {
  const frame = svg.getBoundingClientRect();
  const texts = [...svg.querySelectorAll("text")].map((text) => [text.textContent, text.getBoundingClientRect()]);
  const meet = (a, b) => a.left < b.right && b.left < a.right && a.top + 3 < b.bottom && b.top + 3 < a.bottom;
  const clipped = (a) => a.left < frame.left - 1 || a.right > frame.right + 1 || a.top < frame.top - 1 || a.bottom > frame.bottom + 1;
  return texts.filter(([, a], n) => clipped(a) || texts.slice(0, n).some(([, b]) => meet(a, b))).map(([text]) => text);
})"""  # noqa: E501
TOO_WIDE = """() => [...document.querySelectorAll("table")]
  .filter((table) => table.checkVisibility() && table.getBoundingClientRect().right > innerWidth + 1)
  .map((table) => table.tHead.innerText)"""


def unfold(page):
    page.evaluate("document.querySelectorAll('details').forEach((fold) => { fold.open = true; })")


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    recorded = Path(__file__).parents[2] / "studies/smollm2/recorded/debate"
    return report(shutil.copytree(recorded, tmp_path_factory.mktemp("shipped") / "debate"))


@pytest.fixture(scope="module", params=SWEEPS)
def sweep(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    rows = [{"question": f"What is {n} plus one?", "answer": n + 1, "slice": f"part {n % 2}"} for n in range(4)]
    arms = {"team": kinds.TEAM | {"sweep": SWEEPS[request.param]}}
    assert len(kinds.sums(tasks={"rows": rows}, arms=arms, budget={"cost": 0.001})(folder).arms) == request.param
    return report(folder)


def test_the_shipped_study_is_short_and_its_first_screen_has_the_whole_answer(visit, shipped):  # noqa: F811
    page, first = visit(shipped.page), opening(shipped.result)
    assert page.locator("h1").inner_text() == first.headline
    assert page.locator("#answer strong").all_inner_texts() == [paragraph.lead for paragraph in first.paragraphs]
    for screen in (PHONE, LAPTOP):
        page.set_viewport_size(screen)
        box = page.locator("#answer").bounding_box()
        assert box["y"] + box["height"] < screen["height"]
    assert page.locator("svg:visible").count() == 1
    assert page.evaluate("document.documentElement.scrollHeight") < 4 * LAPTOP["height"]
    assert len(page.locator("body").inner_text().split()) < 1200
    unfold(page)
    assert "`" not in page.locator("main").inner_text()
    assert page.evaluate(UNREADABLE) == []


def test_a_sweeps_chart_names_every_arm_and_marks_the_choice_and_the_budget(visit, sweep):  # noqa: F811
    page, choice = visit(sweep.page), ranking_of(sweep.result)[0].name
    for screen in (LAPTOP, PHONE):
        page.set_viewport_size(screen)
        chart = page.locator("#options svg:visible")
        texts = chart.locator("text").all_text_contents()
        assert [arm for arm in sweep.result.arms if not any(text.endswith(arm) for text in texts)] == []
        assert {"Budget", "Recommended"} <= set(texts)
        (bold,) = chart.locator("[font-weight]").all_text_contents()
        assert bold == choice or f"{bold} {choice}" in texts


def test_no_label_of_a_sweep_is_covered_or_clipped_and_paper_loses_no_column(visit, sweep):  # noqa: F811
    page = visit(sweep.page)
    unfold(page)
    for media, size in (("screen", LAPTOP), ("screen", PHONE), ("print", A4)):
        page.emulate_media(media=media)
        page.set_viewport_size(size)
        assert page.evaluate(UNREADABLE) == []
        assert page.evaluate("document.documentElement.scrollWidth") == size["width"]
    assert page.evaluate(TOO_WIDE) == []
    assert set(sweep.result.arms) <= set(
        page.locator("details", has_text="Slices describe").locator("th").all_inner_texts()
    )


def test_a_sweeps_summary_fits_in_a_comment_on_github(sweep):
    assert len(sweep.summary.read_text(encoding="utf-8")) < 65_536


def test_a_difference_of_a_hundred_points_has_its_whole_label(visit, tmp_path):  # noqa: F811
    kinds.sums(4, models={"small": kinds.agent(0, 1, after_peers=1)})(tmp_path)
    page = visit(report(tmp_path).page)
    unfold(page)
    assert "+100" in page.locator("svg text").all_text_contents()
    assert page.evaluate(UNREADABLE) == []


def test_a_search_names_every_candidate_and_marks_those_that_it_dropped(visit, tmp_path):  # noqa: F811
    result = moot.run(search.make_study(search.WORLDS["escalation"], 50, 0), out=tmp_path)
    page, dropped = visit(result.report()), [c for c in result.search.candidates if c.name not in result.arms]
    measured, chart = [c.name for c in dropped if c.tasks], page.locator("#options svg:visible")
    hollow = chart.locator("[fill-opacity='0'] title").all_text_contents()
    assert measured and sorted(title.partition(": ")[0] for title in hollow) == sorted(measured)
    assert {*measured, *result.arms} <= {text.split()[-1] for text in chart.locator("text").all_text_contents()}
    ranked = page.locator("#options td:first-child:visible").all_inner_texts()
    assert ranked == [design.name for design in ranking_of(result)]
    page.get_by_text("that the search dropped before its final test").click()
    assert page.locator("#options details td:first-child").all_inner_texts() == [c.name for c in dropped]
