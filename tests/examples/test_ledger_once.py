"""No mix of dry runs, wrong options, reimports and approvals books a row twice."""

import random
from collections import Counter
from contextlib import suppress

import pytest

from moot.governance import Docket, Refused
from tests.examples import models
from tests.examples.reviewing import approve, approve_held, owner

COFFEE = "2026-01-05,CORNER CAFE,-3.40"
BAKERY = "2026-01-21,VILLAGE BAKERY,-6.75"
RAIL = "2026-01-14,CITY RAIL,-29.00"
DAYS = [[COFFEE, COFFEE], [RAIL], [BAKERY]]
WRONG = ("--account", "Assets:Savings")
MISTAKES = [WRONG, ("--spending", "positive"), ("--account", "Assets:Travel")]


@pytest.fixture
def home(home):
    home.append("2025-01-01 open Assets:Savings EUR\n2025-01-01 open Assets:Travel USD\n")
    return home


def cases(home):
    if not (home.docket / "governance.sqlite").exists():
        return []
    with Docket(home.docket) as docket:
        return [(case.id, case.status, case.version) for case in docket.cases()]


def test_a_dry_run_with_the_wrong_account_leaves_no_trace_in_the_queue(home):
    home.statement(BAKERY)
    home.run("--dry-run", *WRONG)
    assert "also imported" not in home.run().err
    before = cases(home)
    assert "also imported" in home.run("--dry-run", *WRONG).err
    assert (cases(home), approve_held(home.docket), len(home.imported())) == (before, ["done"], 1)


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_wrong_import_and_the_right_one_warn_of_each_other_and_only_one_is_written(home, mistake):
    home.statement(BAKERY)
    home.run(*mistake)
    home.run()
    with Docket(home.docket) as docket:
        assert ["also imported" in case.exceptions[0].text for case in docket.cases()] == [True, True]
    first, second = approve_held(home.docket)
    assert (first, "booked already" in second, len(home.imported())) == ("done", True, 1)


def test_a_row_written_to_the_wrong_account_waits_until_that_entry_is_deleted(home):
    before = home.ledger.read_bytes()
    home.statement(RAIL)
    assert "written 1" in home.run(*WRONG, writer="checker").err
    assert "It is booked as -29.00 EUR in Assets:Savings" in home.run("--again", writer="checker").err
    assert (len(cases(home)), len(models.PROMPTS)) == (1, 1)
    home.ledger.write_bytes(before)
    assert "written 1" in home.run(writer="checker").err


MISREADINGS = [
    ("--dates", "mdy"),
    ("--decimal", ","),
    ("--encoding", "cp1251"),
    ("--column", "date=Settled"),
    ("--column", "amount=Original"),
    ("--column", "text=Note"),
    ("--dates", "mdy", "--decimal", ",", "--encoding", "cp1252", *WRONG),
]
RIGHT = ("--dates", "dmy", "--decimal", ".")


def ambiguous(home, *days):
    rows = [f"{day}/2026,07/02/2026,CITY RAIL Zürich à,CITY RAIL pass,-1.250,-2.500" for day in days]
    (home.folder / "statement.csv").write_text(
        "\n".join(["Date,Settled,Description,Note,Amount,Original", *rows]), "utf-8"
    )


@pytest.mark.parametrize("mistake", MISREADINGS, ids=" ".join)
def test_of_two_held_readings_of_a_row_only_one_is_written(home, mistake):
    ambiguous(home, "05/02", "05/02")
    assert "held 2" in home.run(*RIGHT, *mistake, writer="unsure").err
    assert home.run(*RIGHT, writer="checker").err.count("also imported") == 2
    outcomes = approve_held(home.docket)
    assert (outcomes[:2], ["booked already" in text for text in outcomes[2:]]) == (["done"] * 2, [True] * 2)
    assert len(home.imported()) == 2


@pytest.mark.parametrize("mistake", MISREADINGS, ids=" ".join)
def test_a_row_that_was_misread_and_written_waits_until_that_entry_is_deleted(home, mistake):
    before = {file: file.read_bytes() for file in (home.ledger, home.entries)}
    ambiguous(home, "05/02")
    assert "written 1" in home.run(*RIGHT, *mistake, writer="checker").err
    ambiguous(home, "05/02", "06/02")
    assert "elsewhere 1" in home.run(*RIGHT, "--again", writer="checker").err
    for file, content in before.items():
        file.write_bytes(content)
    home.run(*RIGHT, "--again", writer="checker")
    approve_held(home.docket)
    assert sorted(entry[::2] for entry in home.imported()) == [("2026-02-05", "-1.250"), ("2026-02-06", "-1.250")]


def test_equal_purchases_on_days_that_mirror_each_other_are_two_rows(home):
    for day in ("05/02", "02/05"):
        ambiguous(home, day)
        assert "written 1" in home.run(*RIGHT, writer="checker").err


def test_a_misread_row_that_equals_another_row_stands_for_that_one(home):
    ambiguous(home, "05/02")
    home.run(*RIGHT, "--dates", "mdy", writer="checker")
    ambiguous(home, "05/02", "02/05")
    home.run(*RIGHT, writer="checker")
    assert [entry[0] for entry in home.imported()] == ["2026-02-05", "2026-05-02"]


def test_a_reworded_row_of_another_account_is_held(home):
    home.statement(RAIL)
    home.run(*WRONG, writer="checker")
    home.statement(RAIL.replace("RAIL", "RAIL 0417"))
    assert "may have this row already" in home.run(writer="checker").err


def test_equal_rows_of_two_accounts_are_both_written_if_the_owner_says_so(home):
    home.statement(RAIL)
    home.run(*WRONG, writer="checker")
    assert "written 1" in home.run("--distinct-from", "Assets:Savings", writer="checker").err
    assert len(home.imported()) == 2


def test_a_purchase_and_its_refund_are_two_rows(home):
    home.statement(RAIL, RAIL.replace(",-", ","))
    assert "written 2" in home.run(writer="checker").err


def decide(home, draw):
    """Approve or reject some of the open cases, heedless of any warning."""
    with Docket(home.docket) as docket:
        person, waiting = owner(docket), [case for case in docket.cases() if case.status == "escalated"]
        for case in draw.sample(waiting, min(3, len(waiting))):
            with suppress(Refused):
                if draw.random() < 0.8:
                    approve(docket, person, case)
                else:
                    person.reject(case, version=case.version, note="No.")


@pytest.mark.parametrize("seed", range(8))
def test_no_sequence_of_steps_books_a_row_twice(home, tmp_path, seed):
    draw = random.Random(seed)
    rows = Counter(row.split(",")[1] for day in DAYS for row in day)
    for step in range(10):
        kind = draw.choice(["import", "import", "import", "dry run", "decide", "decide", "move"])
        if kind == "move":
            home = home.at(home.folder.rename(tmp_path / f"moved-{step}"))
        elif kind == "decide" and cases(home):
            decide(home, draw)
        else:
            home.statement(*(row for day in draw.sample(DAYS, draw.randint(2, 3)) for row in day))
            options = [*draw.choice([(), (), *MISTAKES]), *["--again"] * (draw.random() < 0.3)]
            before = (cases(home), home.imported())
            done = home.run(*options, *["--dry-run"] * (kind == "dry run"), writer=draw.choice(["writer", "checker"]))
            assert done.status == 0, done.err
            assert kind != "dry run" or (cases(home), home.imported()) == before
        assert Counter(entry[1] for entry in home.imported()) <= rows
    # Whatever happened, every row can still be booked, and then just once.
    home.statement(*(row for day in DAYS for row in day))
    home.run("--again")
    approve_held(home.docket)
    assert Counter(entry[1] for entry in home.imported()) == rows
