"""The command line: import, rows and study."""

import argparse
import asyncio
import difflib
import os
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

import moot
from moot import MootError
from moot.governance import Docket

from .. import common
from ..common import log_stderr
from . import study
from .balances import expecting
from .books import Books, read_books
from .importing import Import, Outcome
from .location import docket_folder, is_inside
from .rules import Settings, read_settings
from .statement import Format, Row, assign_ids, read_statement
from .team import open_docket
from .writing import append_entry

_DEFAULT_CHECKER = "local/HuggingFaceTB/SmolLM2-135M-Instruct"
_MAX_WRITER_FAILURES = 3


def _parser() -> argparse.ArgumentParser:
    books, form = argparse.ArgumentParser(add_help=False), argparse.ArgumentParser(add_help=False)
    books.add_argument("ledger", type=Path, help="the main Beancount file")
    books.add_argument("--account", required=True, help="the bank account, as the ledger names it")
    books.add_argument("--settings", type=Path, help="a TOML file of rules and sensitive accounts")
    common.add_model_options(books)
    books.add_argument("--checker", metavar="MODEL", help=f"default: your rules alone, or with none {_DEFAULT_CHECKER}")
    books.add_argument("--checker-base-url", metavar="URL")
    books.add_argument("--checker-api-key-env", metavar="NAME")
    form.add_argument("statement", type=Path, help="the bank's CSV")
    form.add_argument("--encoding", help="such as cp1250")
    form.add_argument("--dates", choices=["dmy", "mdy", "ymd"])
    form.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="a point or a comma")
    form.add_argument("--spending", choices=["negative", "positive"], help="the sign of money out")
    form.add_argument("--column", action="append", default=[], metavar="ROLE=NAME", help="or ROLE=POSITION, from 1")

    parser = argparse.ArgumentParser("python -m examples.ledger", description="A bank's CSV into a Beancount ledger.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    importing = commands.add_parser("import", parents=[books, form], help="write routine entries, hold the rest")
    importing.add_argument("--dry-run", action="store_true", help="print a diff, and leave no entry and no case")
    importing.add_argument("--into", type=Path, metavar="FILE", help="default: where the account's latest entry is")
    importing.add_argument("--currency", type=str.upper, help="for rows that name none")
    importing.add_argument("--since", type=date.fromisoformat, default=date.min, metavar="YYYY-MM-DD")
    importing.add_argument("--again", action="store_true", help="take up rows that were rejected or removed")
    importing.add_argument(
        "--distinct-from", action="append", default=[], metavar="ACCOUNT", help="its equal rows are other payments"
    )
    importing.set_defaults(command=_import)
    commands.add_parser("rows", parents=[form], help="show how a statement is read").set_defaults(command=_show_rows)
    studying = commands.add_parser("study", parents=[books], help="is the checker worth its cost on this history?")
    studying.add_argument("--limit", type=common.positive, default=200, help="how many entries (default: 200)")
    studying.set_defaults(command=_study)
    return parser


def _read_rows(options: argparse.Namespace, *, card: bool = False) -> list[Row]:
    columns = {role: name for role, _, name in (pair.partition("=") for pair in options.column)}
    form = Format(options.encoding, options.dates, options.decimal, options.spending, columns)
    rows, notes = read_statement(options.statement, form, card=card)
    for note in notes:
        log_stderr(f"{options.statement}: {note}")
    return rows


def _show_rows(options: argparse.Namespace) -> int:
    for row in _read_rows(options):
        print(f"{row.date} {row.amount:>12f} {row.currency:3} {row.description}")
    return 0


def _require_account(books: Books, account: str) -> None:
    if account not in books.accounts:
        near = difflib.get_close_matches(account, books.accounts, 1)
        raise MootError(f"{books.ledger} does not open {account}.{''.join(f' Is it {n}?' for n in near)}")


def _load_books(options: argparse.Namespace) -> tuple[Books, Settings]:
    books = read_books(options.ledger.parent.resolve() / options.ledger.name)
    books.require_valid()
    _require_account(books, options.account)
    settings = read_settings(options.settings, books)
    # A brief claim states no confidence, so only the evidence can make its entry routine.
    return books, replace(settings, sure=0, precedent=True) if common.is_brief(options, options.model) else settings


def _models(options: argparse.Namespace, *, rules: bool) -> dict[str, Any]:
    models = {"writer": common.model(options.model, options.base_url, options.api_key_env, options.max_tokens)}
    default = common.EMBEDDED if options.model == _DEFAULT_CHECKER else _DEFAULT_CHECKER
    if checker := options.checker or (None if rules else default):
        if checker == options.model and not rules:
            raise MootError("The writer's own model with no evidence of its own is no check. Give another --checker.")
        server = (options.checker_base_url, options.checker_api_key_env)
        models["checker"] = common.model(checker, *server, options.max_tokens)
    return models


def _target_file(books: Books, options: argparse.Namespace) -> Path:
    file = books.file_for(options.account, options.into)
    if options.into or is_inside(file, books.ledger):
        return file
    # In a copy of the books, an absolute include or link still leads to the original.
    log_stderr(f"{file} is outside the ledger's folder, so entries go to {books.ledger}. --into overrides that.")
    return books.file_for(options.account, books.ledger)


def _import(options: argparse.Namespace) -> int:
    (books, settings), bank = _load_books(options), options.account
    for account in options.distinct_from:
        _require_account(books, account)
        if account == bank:
            raise MootError(f"--distinct-from takes an account other than the statement's own, {bank}.")
    if (folder := docket_folder(books.ledger)).is_symlink():
        raise MootError(f"{folder} is a link, so its cases may be those of other books. Put the folder itself there.")
    rows = _read_rows(options, card=bank.startswith(f"{books.options['name_liabilities']}:"))
    rows = [replace(row, currency=row.currency or options.currency or books.currency_of(bank)) for row in rows]
    rows = [row for row in rows if row.date >= options.since]
    for row in rows:
        if bank not in books.open_on(row.date, row.currency):
            raise MootError(
                f"{options.statement}: line {row.line}: {bank} is not open for {row.currency} on {row.date}."
            )
    models = _models(options, rules=bool(settings.rules))
    brief = [role for role, model in models.items() if common.is_brief(options, model["model"])]
    file, ids = _target_file(books, options), assign_ids(rows, bank)
    job = Import(books, bank, ids, file, settings, "checker" in models, brief, options.distinct_from, options.again)
    return asyncio.run(_run_import(job, models, options))


async def _run_import(job: Import, models: dict[str, Any], options: argparse.Namespace) -> int:
    outcomes, failures = [], 0
    async with open_docket(job.books, job.settings, models, dry_run=options.dry_run) as docket:
        with expecting(job.waiting(docket)):
            async for outcome in job.run(docket):
                outcomes.append(outcome)
                log_stderr(_format_outcome(outcome))
                if outcome.new and outcome.case:
                    failures = 0 if any(post.sender == "writer" for post in outcome.case.claims) else failures + 1
                if failures == _MAX_WRITER_FAILURES:
                    log_stderr(f"Stopped, since the writer failed on {failures} rows running. Run again to go on.")
                    break
        if options.dry_run:
            sys.stdout.flush()
            sys.stdout.buffer.writelines(_diff(job, outcomes))
        _summarise(outcomes, docket, read_books(job.books.ledger), dry_run=options.dry_run)
    return 3 if failures == _MAX_WRITER_FAILURES else 0


def _format_outcome(outcome: Outcome) -> str:
    row, case = outcome.row, outcome.case
    line = f"{outcome.state:11} {row.date} {row.amount:>10f} {row.currency} {row.description[:40]}"
    if booked := outcome.booked:
        return f"{line}\n    It is booked as {booked.amount:f} {booked.currency} in {booked.account} on {booked.date}."
    if case is None or outcome.state not in ("written", "would write", "held"):
        return line
    line += f" -> {case.action.arguments['accounts'][1]}" if case.action else ""
    reasons = [f"{found.kind}: {found.text[:160]}".removeprefix("handoff: ") for found in case.exceptions]
    if case.ruling and (case.ruling.outcome == "denied" or not reasons):
        reasons += [f"{case.ruling.outcome}: {reason}" for reason in case.ruling.reasons]
    return "\n    ".join([line, *reasons]) if outcome.state == "held" else line


def _diff(job: Import, outcomes: Sequence[Outcome]) -> list[bytes]:
    after = before = job.file.read_bytes()
    for outcome in outcomes:
        if outcome.state == "would write" and outcome.case and outcome.case.action:
            after = append_entry(after, outcome.case.action.arguments["entry"])
    name = os.fsencode(job.file)
    lines = difflib.diff_bytes(difflib.unified_diff, before.splitlines(True), after.splitlines(True), name, name)
    return [line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in lines]


def _summarise(outcomes: Sequence[Outcome], docket: Docket, books: Books, *, dry_run: bool) -> None:
    counts = Counter(outcome.state for outcome in outcomes)
    log_stderr(f"\nRows: {len(outcomes)}" + "".join(f", {state} {count}" for state, count in counts.items()) + ".")
    log_stderr(common.spending([outcome.case for outcome in outcomes if outcome.case]))
    if counts["removed"]:
        log_stderr("Rows marked removed were written once, and are no longer in the ledger. --again takes them up.")
    if counts["elsewhere"]:
        log_stderr(
            "Rows marked elsewhere were imported before with another account or other options. If that was wrong, "
            "delete those entries and import again. If they are other payments, give --distinct-from ACCOUNT."
        )
    for assertion, gap in books.gaps.items():
        log_stderr(f"The balance line of {assertion.date} does not pass yet. {gap.message}")
    if dry_run:
        log_stderr("This was a dry run, so nothing was written and nothing waits for approval.")
    elif counts["held"]:
        log_stderr(f"To decide on the rows that are held:\n{common.how_to_review(docket, '--enrol owner')}")


def _study(options: argparse.Namespace) -> int:
    books, settings = _load_books(options)
    try:
        design = study.design(books, options.account, settings, _models(options, rules=False), options.limit)
    except ValueError as error:
        raise MootError(str(error)) from None
    result = moot.run(design, out=docket_folder(books.ledger) / "study")
    print(f"{result}\n{study.disputes(result)}\nReport: {result.report()}")
    return 0 if result.complete else 3


def main(arguments: Sequence[str] | None = None) -> int:
    return common.run(_parser(), arguments)
