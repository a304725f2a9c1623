"""From escalation to approval to the effect, on the page that `moot review` serves, in Chromium."""

import json
from contextlib import ExitStack
from functools import partial

import pytest
from filelock import FileLock

from examples.alerts.command import main
from examples.alerts.generator import generate
from moot import Message
from moot.governance import Docket
from moot.governance.audit.verify import audit_folder
from moot.serving.review.server import serve_review_page
from tests.examples import models
from tests.governance.test_review_page import is_on_first_screen, reviewing, sign_in
from tests.support.browser import PHONE, chromium, in_thread, skip_pauses
from tests.support.server import Server


def open_queue(browser, address, folder, groups=(), *, pauses=False):
    with Docket(folder) as docket:
        secret = docket.enrol("reviewer", groups=groups)
    page = browser.new_page(viewport=PHONE)
    if not pauses:
        skip_pauses(page)
    sign_in(page, address, secret, "reviewer")
    return page


def open_case(browser, address, folder, groups=()):
    page = open_queue(browser, address, folder, groups)
    page.get_by_role("link", name="Start with the first").click()
    page.wait_for_url("**/case?*")
    return page


def pick(page, subject, value):
    page.get_by_label(f"Another {subject}").select_option(value)
    page.get_by_role("button", name="Change it").click()
    page.locator("#action", has_text=value).wait_for()
    page.wait_for_load_state()


@pytest.mark.parametrize("way", ["clicks", "double clicks", "keys", "together"])
def test_fifteen_plain_entries_are_cleared_in_at_most_twenty_clicks_with_no_typing(home, way):
    count = 15 if way in ("clicks", "together") else 3
    home.statement(*(f"2026-01-{10 + n},SHOP {chr(65 + n) * 3},-{n + 1}.75" for n in range(count)))
    home.run()
    with in_thread(serve_review_page(home.docket)) as address, chromium() as browser:
        page, events = open_queue(browser, address, home.docket, pauses=way in ("double clicks", "keys")), []
        page.expose_function("record", events.append)
        page.add_init_script("for (const type of ['click', 'input']) addEventListener(type, () => record(type), true)")
        page.reload()
        assert page.locator("article").first.inner_text().split("\n")[0].startswith("2026-01-10 SHOP AAA: -1.75 EUR")
        if way == "together":
            page.get_by_role("link", name="Review 15 plain cases together").click()
            page.get_by_role("button", name="Approve the ticked cases").click()
            page.get_by_role("heading", name="15 of 15 cases approved and done").wait_for()
        else:
            page.get_by_role("link", name="Start with the first").click()
            approve = page.get_by_role("button", name="Approve: Book it to Expenses:Groceries")
            press = partial(page.keyboard.press, "a")
            ways = {"clicks": approve.click, "double clicks": approve.dblclick, "keys": press}
            for number in range(count):
                page.get_by_role("heading", name=f"SHOP {chr(65 + number) * 3}").wait_for()
                page.locator("[value=approve]:enabled").wait_for()
                assert (len(home.imported()), page.get_by_role("alert").count()) == (number, 0)
                assert is_on_first_screen(approve)
                ways[way]()
            page.get_by_text("No case is waiting.").wait_for()
        assert "input" not in events
        assert len(events) <= 20
    assert len(home.imported()) == count
    audit = audit_folder(home.docket)
    assert (audit.faults, set(audit.cases.values())) == ([], {"done"})


def test_a_held_row_is_corrected_approved_and_in_the_ledger(home):
    home.statement("2026-01-21,<b>VILLAGE</b> BAKERY,-6.75")
    home.run("--checker", f"python/{models.__name__}:checker")
    with reviewing(home.docket) as address, chromium() as browser:
        page = open_case(browser, address, home.docket)
        assert "Expenses:Groceries or Expenses:Transport" in page.locator("#why").inner_text()
        assert "<b>VILLAGE</b>" in page.locator("#action").inner_text()
        assert home.imported() == []
        offered = page.get_by_label("Another account").locator("option").all_inner_texts()
        assert ("Expenses:Rent" in offered, "Expenses:Transport" in offered) == (True, False)
        pick(page, "account", "Expenses:Coffee")
        page.get_by_role("button", name="Approve: Book it to Expenses:Coffee").click()
        page.get_by_text("No case is waiting.").wait_for()
    assert home.imported() == [("2026-01-21", "<b>VILLAGE</b> BAKERY", "-6.75", "Expenses:Coffee")]
    assert "present 1" in home.run().err


def test_a_row_sent_back_during_an_import_stays_in_the_queue_and_a_closed_account_is_refused(home):
    home.statement("2026-01-21,VILLAGE BAKERY,-6.75")
    home.append("2025-01-01 open Expenses:Bread\n2025-12-31 close Expenses:Bread\n")
    writer = Server(lambda body: models.writer([Message("user", body["messages"][-1]["content"])]))
    with writer, ExitStack() as stack:
        home.run("--model", "openai/one", "--base-url", writer.url)
        address, browser = stack.enter_context(reviewing(home.docket)), stack.enter_context(chromium())
        page = open_case(browser, address, home.docket)
        with FileLock(home.docket / "store.lock"):  # An import holds this while it runs.
            page.get_by_text("Reject, ask for more").click()
            page.locator("[name='note']").fill("Which shop is it?")
            page.get_by_role("button", name="Ask for more").click()
            page.get_by_text("Another moot process").wait_for()
        page.goto(address)
        assert page.locator("[aria-current]").inner_text() == "Waiting 1"
        page.get_by_role("link", name="2026-01-21 VILLAGE BAKERY: -6.75 EUR").click()
        page.get_by_role("button", name="Follow it up now").click()
        page.locator("#status", has_text="Waiting").wait_for()
        page.get_by_text("Add a correction").click()
        page.get_by_label("Point it settles").select_option("account")
        for value, refusal in (("Expenses:Bread", "not among the choices"), ("Expenses:Groceries", "change nothing")):
            page.get_by_label("Value").fill(value)
            page.get_by_role("button", name="Post correction").click()
            page.get_by_role("alert").get_by_text(refusal).wait_for()
    assert home.imported() == []


def test_an_entry_that_can_no_longer_be_written_is_not_offered_until_the_books_are_mended(home):
    home.statement("2026-01-21,VILLAGE BAKERY,-6.75")
    home.run()
    with in_thread(serve_review_page(home.docket)) as address, chromium() as browser:
        page, sound = open_case(browser, address, home.docket), home.entries.read_bytes()
        home.append("2025-12-31 close Expenses:Groceries\n")
        approve = page.get_by_role("button", name="Approve")
        approve.click()
        page.locator("#decision", has_text="Expenses:Groceries is not open for EUR on 2026-01-21").wait_for()
        assert approve.count() == 0
        home.entries.write_bytes(sound)
        page.goto(address)
        page.locator("article", has_text="Denied").get_by_role("link").click()
        approve.click()
        page.get_by_text("No case is waiting.").wait_for()
    assert len(home.imported()) == 1


def test_the_analyst_meets_the_sanctions_match_first_and_overrules_its_draft(tmp_path):
    main([f"--out={tmp_path}", f"--model=python/{models.__name__}:credulous"])
    alert = next(alert for alert in generate(8, 0) if alert.kind == "sanctions match")
    rows = {source.id: source.rows for source in alert.sources}
    with reviewing(tmp_path) as address, chromium() as browser:
        page = open_case(browser, address, tmp_path, ["analysts"])
        facts = [rows["customer"][0]["customer"], *(row["amount"] for row in rows["ledger"])]
        assert all(is_on_first_screen(page.locator("#facts").get_by_text(fact)) for fact in facts)
        assert is_on_first_screen(page.locator("#why", has_text="Possible sanctions match"))
        assert is_on_first_screen(page.get_by_role("button", name="Approve: Close the alert"))
        pick(page, "disposition", "escalate")
        approve = page.get_by_role("button", name="Approve: Escalate the alert")
        approve.click()
        assert page.locator("#why textarea:invalid").count() == 1
        page.get_by_label("how this is resolved").fill("It is the listed company.")
        approve.click()
        page.get_by_role("status").get_by_text("Approved and done").wait_for()
        assert "Objection" in page.locator("#why").inner_text()
    assert [json.loads(file.read_text())["disposition"] for file in tmp_path.glob("dispositions/*")] == ["escalate"]
