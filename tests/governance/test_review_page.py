"""The approver's page, driven in Chromium."""

import asyncio
import re
import subprocess
from contextlib import contextmanager

from moot.governance import Claim, Docket
from moot.serving.review.server import serve_review_page
from tests.governance.payments import INVOICE, Office, contested
from tests.support.browser import PHONE, chromium, in_thread, skip_pauses
from tests.support.cli import MOOT


@contextmanager
def reviewing(folder):
    """`moot review` in a process of its own, which has only the folder to go by."""
    with subprocess.Popen([*MOOT, "review", str(folder), "--port", "0"], stderr=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+/", server.stderr.readline())[0]
        finally:
            server.terminate()
        assert (server.stderr.read(), server.wait()) == ("", 0)


def sign_in(page, address, secret, name="treasurer"):
    page.set_default_timeout(60_000)
    page.goto(address)
    page.get_by_label("Name").fill(name)
    page.get_by_label("Secret").fill(secret)
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("search").wait_for()


def is_on_first_screen(locator):
    """Whether all of it is in the window and uncovered, with nothing scrolled."""
    return locator.evaluate(
        """element => {
          const box = element.getBoundingClientRect();
          const top = document.elementFromPoint(box.left + box.width / 2, box.bottom - 3);
          return scrollY === 0 && box.top >= 0 && box.bottom <= innerHeight && element.contains(top);
        }"""
    )


def test_from_escalation_through_a_correction_to_the_entry_in_the_ledger(tmp_path, command):
    office, secret = asyncio.run(contested(tmp_path))
    with reviewing(office.folder) as address, chromium() as browser:
        page = browser.new_page(viewport=PHONE, color_scheme="dark")
        skip_pauses(page)
        sign_in(page, address, secret)
        page.get_by_role("link", name="Pay this invoice?").click()
        page.wait_for_url("**/case?*")
        assert "Claims disagree on cents: 20000 or 12010." in page.locator("#why").inner_text()
        assert "Whose decision: treasurer." in page.locator("#exceptions").inner_text()
        assert is_on_first_screen(page.get_by_role("button", name="Approve: Settle it (cents: 20000)"))
        assert "repeats c2" in page.locator("#c3").inner_text()
        assert "1 distinct source, 1 model family" in page.locator("#c2").inner_text()
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]

        page.locator("#c4").get_by_role("link").click()
        page.wait_for_url("**/source?*")
        assert page.locator("mark").inner_text() == "toner came back <b>unused</b>"
        assert 0 <= page.locator("mark").bounding_box()["y"] < PHONE["height"]
        page.go_back()

        page.get_by_text("Add a correction").click()
        page.get_by_label("What is so").fill("The store confirms the return.")
        page.get_by_label("Point it settles").select_option("cents")
        page.get_by_label("Value").fill("12010")
        page.get_by_role("button", name="Post correction").click()
        page.locator("#action", has_text="As corrected.").wait_for()
        page.wait_for_load_state()

        assert page.locator("#status").inner_text() == "Waiting"
        for box in page.locator("[name^='resolved:']").all():
            box.fill("Confirmed with the store.")
        page.get_by_label("Accept c4").check()
        page.get_by_label("Accept c8").uncheck()
        page.get_by_role("button", name="Approve: As corrected (cents: 12010)").click()
        page.get_by_text("No case is waiting.").wait_for()
        page.goto(f"{address}case?case=inv-1")
        assert office.effects == ["inv-1 12010"]
        record = page.locator("#record").inner_text()
        assert "Evidence accepted: c1, c4, c6, c9." in record
        assert "No delivery note is on file.\nResolved: Confirmed with the store." in record
    assert command("audit", office.folder).returncode == 0


def test_the_urgent_cases_among_a_thousand_are_on_the_first_screen(tmp_path):
    office, urgent = Office(tmp_path, sources=[INVOICE], urgent=["fraud"]), {400: "A", 777: "B", 999: "C"}
    with office.docket, office.docket._log.atomic():
        for number in range(2, 1001):
            case = office.open(f"inv-{number}")
            if number in urgent:
                case.post("clerk", Claim(f"Account {urgent[number]} is new.", subject="fraud", objection=True))
            elif number % 20 == 0:
                case.post("clerk", Claim("It is late.", objection=True))
            case.escalate("It is large.")
        office.propose(500000)
        secret = office.docket.enrol("treasurer", groups=["treasury"])
    with in_thread(serve_review_page(office.folder)) as address, chromium() as browser:
        page = browser.new_page()
        sign_in(page, address, secret)
        for size in (PHONE, {"width": 1280, "height": 720}):
            page.set_viewport_size(size)
            assert all(is_on_first_screen(page.get_by_text(f"Account {name} is new.")) for name in "ABC")
            assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
        assert page.locator("[aria-current]").inner_text() == "Waiting 1,000"
        assert (page.locator("article").count(), page.locator("article.urgent").count()) == (50, 3)

        page.keyboard.press("/")
        page.keyboard.type("account 777\n")
        page.wait_for_url("**/?q=*")
        assert "Account B" in page.locator("article").inner_text()


def test_typed_text_survives_and_no_slip_of_the_hand_approves(tmp_path):
    office, secret = asyncio.run(contested(tmp_path))
    with Docket(office.folder) as docket:
        docket.case("inv-1").offer("cents", ["20000", "12010"])
    with in_thread(serve_review_page(office.folder)) as address, chromium() as browser:
        page = browser.new_page()
        sign_in(page, address, secret)
        page.keyboard.press("n")
        approve, resolution = page.get_by_role("button", name="Approve"), page.locator("[name^='resolved:']").first
        approve.click(trial=True)
        page.keyboard.type("was paid")
        page.get_by_text("Reject, ask for more").click()
        page.wait_for_timeout(1100)
        page.keyboard.press("a")
        page.get_by_label("Note").fill("A long thought.")
        resolution.fill("The store confirms it.")
        page.get_by_text("Add a source").click()
        page.get_by_label("Source id").fill("delivery")
        page.keyboard.press("Enter")

        page.get_by_role("button", name="Save source").click()
        page.get_by_role("alert").get_by_text("A source needs some text.").wait_for()
        page.get_by_label("Text", exact=True).fill("Delivered.")
        page.get_by_role("button", name="Save source").dblclick()
        page.locator("#evidence").get_by_role("link", name="delivery", exact=True).wait_for()
        assert (page.get_by_role("alert").count(), page.get_by_label("Source id").input_value()) == (0, "")
        assert (resolution.input_value(), page.get_by_label("Note").input_value()) == (
            "The store confirms it.",
            "A long thought.",
        )

        page.get_by_label("Another cents").select_option("12010")
        approve.click()
        page.get_by_role("alert").get_by_text("Nothing was approved: you chose 12010").wait_for()
    assert office.effects == []
