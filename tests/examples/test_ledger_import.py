import asyncio
import json
import re

import pytest

import moot
from moot import Message
from moot.governance import Claim, Docket, Refused, Source
from tests.examples import models
from tests.examples.reviewing import approve, owner
from tests.support.server import Server, error

COFFEE = "2026-01-05,CORNER CAFE,-3.40"
MARKET = "2026-01-09,FRESH MARKET,-52.18"
BAKERY = "2026-01-21,VILLAGE BAKERY,-6.75"
CHECKER = ("--checker", f"python/{models.__name__}:checker")
TYPED = '\n2026-01-{:02} * "Typed in"\n  Assets:Checking  {} EUR\n  Expenses:Coffee\n'


def test_a_dry_run_shows_what_the_real_one_writes_with_no_more_calls(home):
    before = home.entries.read_text("utf-8")
    diff = home.run("--dry-run").out
    assert (home.entries.read_text("utf-8"), len(models.PROMPTS)) == (before, 8)
    with pytest.raises(moot.MootError, match="holds no governed cases"):
        Docket(home.docket)
    assert "Rows: 8, written 5, held 3." in home.run().err
    assert home.entries.read_text("utf-8") == before + "".join(re.findall(r"(?m)^\+(?!\+)(.*\n)", diff))
    assert "Rows: 8, present 5, held 3." in home.run().err
    assert (len(home.imported()), len(models.PROMPTS)) == (5, 8)


def test_overlapping_statements_give_each_purchase_once(home):
    home.statement(COFFEE)
    home.run()
    home.statement(MARKET, COFFEE, COFFEE, "2026-01-06,CORNER CAFE,-3.40")
    assert "present 1, written 3" in home.run().err
    home.docket.rename(home.folder / "lost")
    assert "present 4." in home.run().err
    assert [entry[0][-2:] for entry in home.imported()] == ["05", "05", "06", "09"]


def test_a_row_worded_otherwise_in_a_later_export_is_held(home):
    home.statement(COFFEE)
    home.run()
    home.statement("2026-01-05,CORNER CAFE CARD 0417,-3.40")
    assert "may have this row already" in home.run().err
    assert len(home.imported()) == 1


def test_an_entry_typed_in_holds_only_the_nearest_row(home):
    home.append(TYPED.format(7, "-3.40"))
    home.statement(COFFEE, "2026-01-08,CORNER CAFE,-3.40")
    assert "written 1, held 1" in home.run().err
    assert [entry[0] for entry in home.imported()] == ["2026-01-05"]


def test_a_row_typed_in_while_it_was_held_cannot_be_approved_unawares(home):
    home.statement(BAKERY)
    home.run()
    home.append(TYPED.format(20, "-6.75"))
    with Docket(home.docket) as docket, pytest.raises(Refused, match="has appeared since"):
        approve(docket, owner(docket), docket.cases()[0])
    assert "may have this row already" in home.run().err


@pytest.mark.parametrize("content", ["See the email.", "[]", {"note": "See the email."}])
def test_a_reviewers_source_named_import_is_explained(home, content):
    home.statement(BAKERY)
    home.run()
    with Docket(home.docket) as docket:
        (case,) = docket.cases()
        owner(docket).add(case, Source("import", content))
        asyncio.run(docket.follow_up(case))
    assert "The source 'import' has been replaced" in home.run().err


def test_a_case_is_headed_by_its_date_payee_and_amount(home):
    home.statement(BAKERY)
    home.run()
    assert "2026-01-21 VILLAGE BAKERY: -6.75 EUR in Assets:Checking\n" in models.PROMPTS[0]


@pytest.mark.parametrize(
    ("row", "writer", "verdict", "detail"),
    [
        (COFFEE, "writer", "verified", "Like entries were booked to Expenses:Coffee."),
        (MARKET, "unsure", "unverifiable", "Nothing confirms Expenses:Coffee. Like entries were booked to Expenses:Gr"),
        ("2026-01-14,CITY RAIL,-29.00", "checker", "verified", "Your rule books this to Expenses:Transport."),
        (BAKERY, "writer", "unverifiable", "No rule or past entry confirms Expenses:Groceries."),
    ],
)
def test_a_models_account_is_verified_by_a_rule_or_history_and_not_by_its_quote(home, row, writer, verdict, detail):
    home.statement(row)
    home.run(writer=writer)
    with Docket(home.docket) as docket:
        (post,) = [post for post in docket.cases()[0].claims if post.sender == "writer"]
    quote, account = post.checks
    assert (quote.verdict, post.verdict, account.detail[: len(detail)]) == ("verified", verdict, detail)


def test_a_case_that_is_sent_back_in_vain_returns_to_the_queue_each_time(home):
    home.statement(BAKERY)
    home.run(writer="silent")

    async def review():
        async with Docket(home.docket) as docket:
            person, case = owner(docket), docket.cases()[0]
            for note in ("Which shop is it?", "Which town?"):
                person.ask_for_more(case, version=case.version, note=note)
                await docket.follow_up(case)
                assert case.status == "escalated"

    asyncio.run(review())
    home.run()
    with Docket(home.docket) as docket:
        assert [found.text for found in docket.cases()[0].exceptions] == [
            "owner asked for more: Which shop is it?",
            "owner asked for more: Which town?",
            "No rule or past entry speaks for Expenses:Groceries.",
        ]


def test_a_row_that_was_held_only_because_the_writer_failed_is_written_once_it_answers(home):
    home.statement(COFFEE)
    assert "held 1" in home.run(writer="silent").err
    assert "written 1" in home.run().err


def test_a_refused_key_leaves_no_exception_once_the_import_is_repeated(home):
    home.statement(COFFEE, BAKERY)
    with Server(lambda body: error(401, "Bad key.")) as server:
        home.run("--model", "openai/one", "--base-url", server.url)
        server.respond = lambda body: models.writer([Message("user", body["messages"][-1]["content"])])
        assert "written 1, held 1" in home.run("--model", "openai/one", "--base-url", server.url).err
    with Docket(home.docket) as docket:
        reasons = [found.text for found in docket.cases()[1].exceptions]
    assert reasons == ["No rule or past entry speaks for Expenses:Groceries."]


def test_removed_and_rejected_rows_stay_out_until_asked_for(home):
    before = home.entries.read_bytes()
    home.statement(COFFEE, BAKERY)
    home.run()
    home.entries.write_bytes(before)
    with Docket(home.docket) as docket:
        held = docket.cases()[1]
        owner(docket).reject(held, version=held.version, note="Not mine.")
    assert "removed 1, rejected 1" in home.run().err
    assert "written 1, held 1" in home.run("--again").err


def test_a_banks_text_stays_text(home):
    (home.folder / "settings.toml").write_text('precedent = false\n[rules]\nrail = "Expenses:Transport"')
    text = 'A" #tag \\" ; x\n2026-01-01 open Assets:Loot\ninclude "x" \x00\x1b[2J\u202e\\'
    home.statement('2026-01-05,"{}",-3.40'.format(text.replace('"', '""')))
    assert "\x1b" not in home.run().err
    assert home.imported()[0][1] == 'A" #tag \\" ; x 2026-01-01 open Assets:Loot include "x" [2J \\'


@pytest.mark.parametrize(
    ("row", "writer", "reason", "checked"),
    [
        (COFFEE, "writer", "written 1", False),
        (COFFEE, "unsure", "The writer is unsure", True),
        (COFFEE, "inventive", "contradicted", True),
        (COFFEE, "silent", "gave no answer", True),
        (BAKERY, "writer", "No rule or past entry", True),
        ("2026-01-15,TAX OFFICE PREPAYMENT,-310.00", "writer", "sensitive account", True),
    ],
)
def test_only_a_routine_entry_goes_without_the_checker_and_a_person(home, row, writer, reason, checked):
    home.statement(row)
    assert reason in home.run(*CHECKER, writer=writer).err
    with Docket(home.docket) as docket:
        assert any(post.sender == "checker" for post in docket.cases()[0].claims) == checked
    assert len(home.imported()) == (not checked)
    if checked:
        assert 'Source "rules"' in models.PROMPTS[-1]
        assert not re.search('Source "history"|Claims on the board', models.PROMPTS[-1])


def test_a_brief_writer_is_routine_only_with_evidence_behind_it(home):
    (home.folder / "settings.toml").write_text('precedent = false\n[rules]\nrail = "Expenses:Transport"')
    home.statement(COFFEE, BAKERY)
    assert "written 1, held 1" in home.run("--brief", writer="unsure").err
    assert "confidence" not in "".join(models.PROMPTS)


def test_the_policy_holds_a_sensitive_account_even_if_the_routing_does_not(home, monkeypatch):
    monkeypatch.setattr("examples.ledger.rules.Settings.doubts", lambda *_: [])
    (home.folder / "settings.toml").write_text('sensitive = ["Coffee$"]\n[rules]\nrail = "Expenses:Transport"')
    home.statement(COFFEE, MARKET)
    assert "held 1, written 1" in home.run().err


def test_a_models_unreviewed_entry_is_no_precedent(home):
    home.append(TYPED.format(2, "-1.00").replace('"Typed in"', '"Village Bakery"\n  unreviewed: TRUE'))
    home.statement(BAKERY)
    assert "held 1" in home.run().err


def test_beancount_has_the_last_word_on_a_persons_account(home):
    home.statement(BAKERY)
    home.run(writer="silent")

    async def review():
        async with Docket(home.docket) as docket:
            person, case = owner(docket), docket.cases()[0]
            for account, refusal in [
                ("Expenses:Bred", "not open for EUR"),
                ("Expenses:Rent 1 EUR ;", "just the accounts"),
                ("Assets:Checking", "another account"),
            ]:
                person.correct(case, Claim("It was bread.", subject="account", value=account))
                await docket.follow_up(case)
                with pytest.raises(Refused, match=refusal):
                    approve(docket, person, case)
            person.correct(case, Claim("It was bread.", subject="account", value="Expenses:Groceries"))
            await docket.follow_up(case)
            assert approve(docket, person, case) == "done"

    asyncio.run(review())
    assert home.imported() == [("2026-01-21", "VILLAGE BAKERY", "-6.75", "Expenses:Groceries")]
    assert "unreviewed" not in home.entries.read_text()


def test_a_row_that_would_break_a_balance_assertion_is_held_with_the_reason(home):
    home.append("\n2026-02-01 balance Assets:Checking 6180.43 EUR\n")
    home.statement(COFFEE)
    assert "Balance failed" in home.run().err
    assert home.imported() == []


@pytest.mark.parametrize(("right", "wrong"), [("3.40", "3.50"), ("2026-01-05 *", "2026-01-06 *")])
def test_the_date_and_the_amount_must_be_the_statements(home, monkeypatch, right, wrong):
    from examples.ledger import team

    render = team.render
    monkeypatch.setattr(team, "render", lambda *given, **more: render(*given, **more).replace(right, wrong))
    home.statement(COFFEE)
    assert "not the statement's" in home.run().err
    assert home.imported() == []


def test_a_writer_on_a_server_is_used_for_an_import_and_for_a_study(home):
    def respond(body):
        prompt = body["messages"][-1]["content"]
        return models.writer([moot.Message("user", prompt)]) if '"claims"' in prompt else "Answer: Expenses:Rent"

    home.statement(COFFEE)
    with Server(respond) as server:
        served = ("--model", "openai/one", "--base-url", server.url)
        done = home.run(*served)
        assert f"written 1.\nModel calls: 1. Tokens in: {server.input_tokens:,}." in done.err
        second = ("--checker", "openai/two", "--checker-base-url", server.url, "--limit", 2)
        done = home.command("study", home.ledger, "--account", "Assets:Checking", *served, *second)
    assert (done.status, "16 calls" in done.out, "of 2 entries" in done.out) == (0, True, True)


def test_a_writer_that_keeps_failing_stops_the_run(home):
    done = home.run(writer="silent")
    assert (done.status, "Rows: 3, held 3." in done.err) == (3, True)


@pytest.mark.parametrize(
    ("file", "content", "more", "message"),
    [
        ("entries.beancount", "2026-01-01 what", (), "must pass bean-check"),
        ("other.beancount", "", ("--into", "other.beancount"), "does not include"),
        ("other.beancount", "", ("--account", "Assets:Cheking"), "Is it Assets:Checking?"),
        ("other.beancount", "", ("--distinct-from", "Assets:Cheking"), "Is it Assets:Checking?"),
        ("other.beancount", "", ("--distinct-from", "Assets:Checking"), "other than the statement's own"),
        ("settings.toml", "sur = 1", (), "'sur' is no setting"),
        ("settings.toml", "sensitive = ['(']", (), "no regular expression"),
        ("settings.toml", "rules = {a = 'Expenses:None'}", (), "an account that the ledger opens"),
        ("statement.csv", "Date,Text,Amount\n2026-01-05,A,-1 USD", (), "not open for USD"),
    ],
)
def test_bad_input_is_named_before_anything_is_done(home, file, content, more, message):
    (home.folder / file).write_text(content)
    done = home.run(*more)
    assert (done.status, message in done.err, home.docket.exists()) == (2, True, False), done.err


def test_the_study_counts_what_the_checker_adds_and_costs(home):
    from examples.ledger import books, rules, study

    def writer(messages):
        earlier = re.search(r"-> (\S+)", messages[-1].content)
        return f"Confidence: 0.9\nAnswer: {earlier[1] if earlier else 'Expenses:Coffee'}"

    ledger = books.read_books(home.ledger)
    settings = rules.read_settings(None, ledger)
    for task in study.tasks(ledger, "Assets:Checking", settings):
        assert (task["answer"] in json.dumps(task["question"])) == (task["slice"] == "with a precedent")
    both = {"writer": moot.ScriptedModel(writer), "checker": moot.ScriptedModel("Confidence: 1\nAnswer: Expenses:Rent")}
    result = moot.run(study.design(ledger, "Assets:Checking", settings, both, 200), out=home.folder / "study")

    # Of 14 entries, 8 have a precedent. Of the other 6, one is coffee and one is rent.
    assert [result.arms[name].accuracy for name in ("writer", "checked")] == pytest.approx([9 / 14, 9 / 14])
    assert [result.arms[name].charged.calls for name in ("writer", "checked")] == pytest.approx([1, 20 / 14])
    assert [comparison.team for comparison in result.comparisons] == ["checked"]
    assert "disputed 5 of the 5 wrong ones that it saw, and 1 of the 1 right" in study.disputes(result)
