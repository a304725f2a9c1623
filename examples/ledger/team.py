"""The roles, the policy, and the steps from a statement's row to a proposed entry.

A case's sources hold all that it needs, since the approver's page continues it in another process.
"""

import json
from collections.abc import Mapping, Sequence
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any

from moot.governance import Case, Claim, Docket, Post, Quote, Role

from ..common import latest_correction
from .books import Books, docket_folder, read_books
from .rules import Opinion, Settings, agreed_account, prefer
from .statement import one_line
from .writing import WRITE, render

ARROW = " -> "
_OWNER = "importer"
_QUESTION = "Which account takes the other side? Quote a few words of the description."
_POLICY = """
@id("a routine entry")
permit (principal == Role::"clerk", action == Action::"write", resource) when { context.verified > 0 };

@id("a sensitive account needs a person")
forbid (principal, action, resource) when { context.arguments.accounts.containsAny(%s) } unless { context.approved };
"""


def open_docket(books: Books, settings: Settings, models: Mapping[str, Any]) -> Docket:
    """Open the ledger's docket. `models` has a `writer`, and perhaps a `checker`."""
    row = ["description", "statement"]
    reads = {"writer": [*row, "history"], "checker": [*row, "rules"]}
    roles = [Role(name=name, owner=_OWNER, model=name, reads=dict.fromkeys(reads[name], "*")) for name in models]
    roles += [
        Role(name="rulebook", owner=_OWNER, reads=dict.fromkeys(["description", "rules", "history"], "*")),
        Role(name="clerk", owner=_OWNER, reads={"statement": "*", "lookalike": "*"}, actions=["write"]),
    ]
    sensitive = json.dumps(sorted(filter(settings.is_sensitive, books.accounts)), ensure_ascii=False)
    folder = docket_folder(books.ledger)
    return Docket(folder, roles=roles, policy=_POLICY % sensitive, effects=[WRITE], models=models, on_review=work)


def _lines(case: Case, source: str) -> list[str]:
    return case.sources[source].text.splitlines() if source in case.sources else []


def _post_evidence(case: Case, rule: str | None, choices: Sequence[str]) -> list[str]:
    """Post what the owner's rule says, or else their history, and return the accounts that it supports."""
    source, lines = ("rules", [rule]) if rule else ("history", _lines(case, "history"))
    backed = [name for name in agreed_account([line.rpartition(ARROW)[2] for line in lines]) if name in choices]
    for account in backed:
        proposition = f"Your rule books this to {account}." if rule else f"Like entries were booked to {account}."
        quotes = [Quote(source, line) for line in lines]
        claim = Claim(proposition, "criterion" if rule else "fact", subject="account", value=account, quotes=quotes)
        case.post("rulebook", claim)
    return backed


async def _ask(case: Case, role: str, choices: Sequence[str], brief: Sequence[str]) -> Opinion:
    posts = await case.ask(role, _QUESTION, subject="account", choices=choices, blind=True, brief=role in brief)
    return Opinion(posts[0].value or None, posts[0].confidence) if posts else Opinion(None, None)


async def _choose_account(case: Case, job: Mapping[str, Any], row: Mapping[str, str]) -> str | None:
    settings, books = Settings(**job["settings"]), read_books(Path(job["ledger"]))
    choices = [name for name in books.open_on(date.fromisoformat(row["date"]), row["currency"]) if name != job["bank"]]
    if not choices:
        case.escalate(f"No other account is open for {row['currency']} on {row['date']}.")
        return None
    backed = _post_evidence(case, job["rule"], choices)
    view = await _ask(case, "writer", choices, job["brief"])
    doubts = settings.doubts(view, job["bank"], backed)
    for doubt in doubts:
        case.escalate(doubt)
    # A lookalike alone raises no question about the account.
    if job["checker"] and (doubts or any(found.kind != "objection" for found in case.exceptions)):
        view = prefer(view, await _ask(case, "checker", choices, job["brief"]), backed)
    return backed[0] if backed else view.account


def _row_claim(case: Case, row: Mapping[str, str]) -> Post:
    way = "left" if Decimal(row["amount"]) < 0 else "reached"
    proposition = f"{row['amount'].lstrip('-')} {row['currency']} {way} the account on {row['date']}."
    quotes = [Quote("statement", f"{name}: {row[name]}") for name in ("date", "amount")]
    return case.post("clerk", Claim(proposition, quotes=quotes))


async def work(case: Case) -> None:
    """Propose an entry from the case's sources. The approver's page calls it again after a correction or request."""
    job, row = json.loads(case.sources["import"].text), case.sources["statement"].rows[0]
    # A reviewer can replace any source, this one too, but must not thereby reach other books.
    if docket_folder(Path(job["ledger"])) != case.folder:
        case.escalate("The import names a ledger that these cases do not belong to.")
        return
    stated = _row_claim(case, row)
    for line in _lines(case, "lookalike"):
        warning = "The ledger may have this row already. If it has, reject this case."
        case.post("clerk", Claim(warning, objection=True, quotes=[Quote("lookalike", line)]))
    account = latest_correction(case, "account") or await _choose_account(case, job, row)
    if account is None:
        case.post("clerk", Claim("The account is missing. Add it as a correction.", kind="missing", subject="account"))
        return
    account = one_line(account)
    reviewed = bool(case.exceptions) or any(post.by_person for post in case.claims)
    arguments = {
        "entry": render({**row, **job["texts"]}, job["bank"], account, job["id"], reviewed=reviewed),
        "accounts": [job["bank"], account],
        **{name: job[name] for name in ("file", "ledger", "distinct_from")},
    }
    case.propose("clerk", "write", arguments, purpose=f"Book it to {account}.", preconditions=[stated])
