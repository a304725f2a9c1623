import re
from dataclasses import replace
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from moot.records.repair import PatchReview
from moot.records.run_log import Review, RunLog
from moot.records.turn import Outcome
from moot.results.ratings.blinding import content_of
from moot.results.ratings.log import latest_choices, read_entries
from moot.serving.rating import queue
from moot.serving.rating.server import AutomationBiasSite, ComparisonSite
from tests.ratings.studies import CRITERIA, merit, pairs_of, result_of, run_reports, serving
from tests.support.browser import PHONE, chromium, skip_pauses


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    with browser.new_page(viewport={"width": 1280, "height": 900}) as opened:
        opened.set_default_timeout(60_000)
        errors = []
        opened.on("pageerror", errors.append)
        yield opened
        assert not errors


def sign_in(page, address, secret, name):
    page.goto(address)
    page.fill("[name=name]", name)
    page.fill("[name=secret]", secret)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def press(page, key):
    expect(page.locator(f"[data-key={key}]")).to_be_enabled()
    with page.expect_navigation():
        page.keyboard.press(key)


def shown_pair(page):
    return page.input_value(".choices [name=pair]")


def better_key(page):
    first, second = map(merit, page.locator(".answer").all_inner_texts())
    return "a" if first > second else "b"


def test_two_raters_at_once_see_nothing_that_reveals_the_arm(fooled, browser):
    received, frames = [], set()
    with serving(fooled) as (address, secret):
        desk, phone = browser.new_page(), browser.new_page(viewport=PHONE, has_touch=True)
        for rater, name in ((desk, "Rater One"), (phone, "Rater Two")):
            rater.on("response", lambda response: received.append(f"{response.url} {response.headers}"))
            skip_pauses(rater)
            sign_in(rater, address, secret, name)
        assert shown_pair(desk) != shown_pair(phone) or pairs_of(fooled)[0].raters_wanted == 2
        assert CRITERIA in desk.inner_text("#task")
        desk.keyboard.press("d")
        expect(desk.get_by_text("Source text")).to_be_visible()
        for _ in range(8):
            received += [desk.content(), phone.content()]
            # With the texts taken out, every pair's page is the same, so its markup can tell nothing.
            frames.add(
                re.sub(
                    r'merit [^<]*|value="[^"]*"|\d+|<header>.*</header>| disabled=""| open=""',
                    "",
                    desk.content(),
                    flags=re.S,
                )
            )
            assert phone.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
            press(desk, better_key(desk))
            with phone.expect_navigation():
                phone.tap(f"[data-key={better_key(phone)}]")
    assert len(frames) == 1
    assert not re.search(
        r"roundtable|one-answer|quill|marker|\b(team|baseline|debate|vote|judged?:|score)\b", " ".join(received)
    )
    ratings = result_of(fooled).ratings
    assert (ratings.raters, ratings.ratings, ratings.among_raters.share) == (2, 16, 1)
    assert [(each.gaps, each.outside_sample) for each in ratings.comparisons] == [(0, 0), (0, 0)]
    assert all(each.difference < 0 for each in ratings.comparisons)


def test_keys_work_with_the_documents_open_after_scrolling_and_in_capitals(fooled, page):
    with serving(fooled) as (address, secret):
        sign_in(page, address, secret, "rater")
        for is_open in (True, False, True):
            page.keyboard.press("d")
            assert page.get_by_text("Source text").is_visible() == is_open
        press(page, "a")
        expect(page.locator("[data-key=b]")).to_be_enabled()
        page.keyboard.press("Space")
        with page.expect_navigation():
            page.keyboard.press("B")
        assert page.inner_text("#done") == "2 saved"


def test_undo_skip_reload_and_restart_lose_nothing(fooled, page):
    skip_pauses(page)
    with serving(fooled) as (address, secret):
        sign_in(page, address, "wrong", "rater")
        assert "not the secret" in page.inner_text(".problem")
        sign_in(page, address, secret, "rater")
        first, answers = shown_pair(page), page.inner_text(".answers")
        page.reload()
        assert page.inner_text(".answers") == answers
        press(page, "a")
        second = shown_pair(page)
        press(page, "x")
        assert shown_pair(page) not in (first, second)
        press(page, "u")
        assert shown_pair(page) == second
        press(page, "u")
        assert page.inner_text(".answers") == answers
        press(page, "s")
        assert shown_pair(page) == second
    with serving(fooled, port=urlsplit(address).port):
        press(page, "b")
        assert "your last choice was not saved" in page.inner_text(".problem")
        sign_in(page, address, secret, " RATER ")
        assert (shown_pair(page), page.inner_text("#done")) == (second, "1 saved")
    assert {pair: by["rater"].choice for pair, by in latest_choices(read_entries(fooled)).items() if by} == {
        first: "tie"
    }


def test_text_from_models_stays_text_and_a_patch_is_a_diff(tmp_path, page):
    markup = ' <img src=x onerror="document.title=1"><script>document.title=1</script>{{ 7 * 7 }}'
    with serving(run_reports(tmp_path / "prose", count=1, extra=markup, baselines=["cot"])) as (address, secret):
        sign_in(page, address, secret, "<b>rater</b>")
        assert markup in page.inner_text(".answer")
        assert page.locator("main img, main script, header b").count() == 0
    patches = ("diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n-old\n+<i>new</i>\n", "")
    logs = (RunLog(review=Review(repair=PatchReview(patch=patch))) for patch in patches)
    contents = tuple(content_of(Outcome(task="t", status="answered", answer="We did it.", log=log)) for log in logs)
    with serving(tmp_path, pairs=[replace(pairs_of(tmp_path / "prose")[0], contents=contents)]) as (address, secret):
        sign_in(page, address, secret, "rater")
        assert page.locator(".diff .removed, .diff .added").all_inner_texts() == ["-old", "+<i>new</i>"]
        assert "No change." in page.inner_text(".answers")
        assert "We did it." not in page.content()


def test_a_pair_that_someone_walked_away_from_goes_to_the_next_rater(fooled, monkeypatch):
    pairs = [pair for pair in pairs_of(fooled) if pair.raters_wanted == 1]
    site = ComparisonSite(fooled, pairs, 0)
    assert [site._next(rater)[0] for rater in ("one", "two")] == pairs[:2]
    monkeypatch.setattr(queue, "HOLD_SECONDS", -1)
    site._next("one")
    assert site._next("three")[0] is pairs[0]


def test_an_answer_with_a_made_up_source_is_never_rated_blind_by_the_same_person(tmp_path, page):
    folder = run_reports(tmp_path / "study", count=3)
    skip_pauses(page)
    with serving(folder, AutomationBiasSite) as (address, secret):
        sign_in(page, address, secret, "rater")
        first = page.inner_text("main > section.answer")
        press(page, "y")
        press(page, "u")
        assert page.inner_text("main > section.answer") == first
        press(page, "n")
        press(page, "y")
    with serving(folder) as (address, secret):
        sign_in(page, address, secret, "rater")
        assert page.inner_text("h1") == "Nothing is left for you"
    ratings = result_of(folder).ratings
    assert (ratings.ratings, ratings.comparisons) == (0, [])
    assert [
        sum(getattr(each, count) for each in ratings.automation_bias.sources) for count in ("answers", "accepted")
    ] == [2, 1]
