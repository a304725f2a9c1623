"""The roles, the policy, and the steps from a statement's row to a proposed entry.

A case's sources hold all that it needs, since the approver's page continues it in another process.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from moot.governance import Case, Check, Claim, Docket, Post, Quote, Role, Source

from ..common import latest_correction
from .books import Books, read_books
from .job import Job, read_job
from .location import docket_folder, find_file, find_ledger, record_paths
from .rules import NO_ACCOUNT, Opinion, Settings, agreed_account, prefer
from .statement import Row, one_line
from .writing import WRITE, render

ARROW = " -> "
_OWNER = "importer"
_QUESTION = "Which account takes the other side? Quote a few words of the description."
_NO_CHOICE = "No other account is open"
_NOTHING_NEW = "Nothing new was found for request"
_MISSING = "The account is missing. Add it as a correction."
_WARNINGS = {
    "lookalike": "The ledger may have this row already. If it has, reject this case.",
    "rival": "This row was also imported with another account or other options. Reject the case that is wrong.",
}
_POLICY = """
@id("a routine entry")
permit (principal == Role::"clerk", action == Action::"write", resource) when { context.verified > 0 };

@id("a sensitive account needs a person")
forbid (principal, action, resource) when { context.arguments.accounts.containsAny(%s) } unless { context.approved };
"""


def _lines(sources: Mapping[str, Source], name: str) -> list[str]:
    return sources[name].text.splitlines() if name in sources else []


def _evidence(sources: Mapping[str, Source], rule: str | None) -> list[tuple[str, str, list[Quote]]]:
    """Return the account that the owner's rule or else their history supports, if any, with a sentence and quotes."""
    source, lines = ("rules", [rule]) if rule else ("history", _lines(sources, "history"))
    words = "Your rule books this to" if rule else "Like entries were booked to"
    accounts = agreed_account([line.rpartition(ARROW)[2] for line in lines])
    return [(account, f"{words} {account}.", [Quote(source, line) for line in lines]) for account in accounts]


def precedent(claim: Claim, sources: Mapping[str, Source]) -> Check:
    """Verify a model's account only if the owner's rule or history names it. A real quote shows nothing about it."""
    job = read_job(sources)
    for account, sentence, _ in _evidence(sources, job.rule) if job else []:
        if account == claim.value:
            return Check("verified", sentence)
        return Check("unverifiable", f"Nothing confirms {claim.value}. {sentence}")
    return Check("unverifiable", f"No rule or past entry confirms {claim.value}. A quote alone cannot.")


def open_docket(books: Books, settings: Settings, models: Mapping[str, Any], *, dry_run: bool = False) -> Docket:
    """Open the ledger's docket. `models` has a `writer`, and perhaps a `checker`."""
    row = ["description", "statement"]
    reads = {"writer": [*row, "history"], "checker": [*row, "rules"]}
    roles = [
        Role(name=name, owner=_OWNER, model=name, reads=dict.fromkeys(reads[name], "*"), verify=["precedent"])
        for name in models
    ]
    facts = ["statement", *_WARNINGS]
    roles += [
        Role(name="rulebook", owner=_OWNER, reads=dict.fromkeys(["description", "rules", "history"], "*")),
        # Each import may bring new warnings, so the clerk needs more posts than a model.
        Role(name="clerk", owner=_OWNER, reads=dict.fromkeys(facts, "*"), actions=["write"], max_posts=100),
    ]
    sensitive = json.dumps(sorted(filter(settings.is_sensitive, books.accounts)), ensure_ascii=False)
    return Docket(
        docket_folder(books.ledger),
        roles=roles,
        policy=_POLICY % sensitive,
        effects=[WRITE],
        verifiers=[precedent],
        models=models,
        on_review=work,
        dry_run=dry_run,
    )


def _post_evidence(case: Case, rule: str | None, choices: Sequence[str]) -> list[str]:
    """Post what the owner's rule says, or else their history, and return the accounts that it supports."""
    backed = []
    for account, sentence, quotes in _evidence(case.sources, rule):
        if account in choices:
            claim = Claim(sentence, "criterion" if rule else "fact", subject="account", value=account, quotes=quotes)
            case.post("rulebook", claim)
            backed.append(account)
    return backed


async def _ask(case: Case, role: str, choices: Sequence[str], brief: Sequence[str]) -> Opinion:
    posts = await case.ask(role, _QUESTION, subject="account", choices=choices, blind=True, brief=role in brief)
    return Opinion(posts[0].value or None, posts[0].confidence) if posts else Opinion(None, None)


def _clear(case: Case, openings: tuple[str, ...], reason: str) -> None:
    """Clear the importer's own exceptions that open with these words."""
    others = {post.id for post in case.claims if post.model or post.by_person}
    for found in case.exceptions:
        if found.kind in ("handoff", "missing") and found.text.startswith(openings) and others.isdisjoint(found.claims):
            case.clear(found.id, reason=reason)


async def _choose_account(case: Case, job: Job, row: Row, choices: Sequence[str]) -> str | None:
    if not choices:
        case.escalate(f"{_NO_CHOICE} for {row.currency} on {row.date}.")
        return None
    backed = _post_evidence(case, job.rule, choices)
    view = await _ask(case, "writer", choices, job.brief)
    if view.account:
        _clear(case, (NO_ACCOUNT,), f"The writer has now named {view.account}.")
    doubts = job.settings.doubts(view, job.bank, backed)
    for doubt in doubts:
        case.escalate(doubt)
    # A possible duplicate alone raises no question about the account.
    if job.checker and (doubts or any(found.kind != "objection" for found in case.exceptions)):
        view = prefer(view, await _ask(case, "checker", choices, job.brief), backed)
    return backed[0] if backed else view.account


def _row_claim(case: Case, row: Row) -> Post:
    way = "left" if row.amount < 0 else "reached"
    proposition = f"{abs(row.amount):f} {row.currency} {way} the account on {row.date}."
    quotes = [Quote("statement", f"date: {row.date}"), Quote("statement", f"amount: {row.amount:f}")]
    return case.post("clerk", Claim(proposition, quotes=quotes))


def post_warnings(case: Case) -> None:
    """Object to the entry for each sign that its row may get booked twice."""
    for source, warning in _WARNINGS.items():
        for line in _lines(case.sources, source):
            case.post("clerk", Claim(warning, objection=True, quotes=[Quote(source, line)]))


async def _propose(case: Case) -> None:
    if (job := read_job(case.sources)) is None:
        case.escalate("The source 'import' has been replaced. Reject this case, and import the row with --again.")
        return
    books, row = read_books(find_ledger(case.folder, job.ledger)), job.row(case.sources)
    paths = record_paths(books.ledger, find_file(books, job.ledger, job.file))
    stated = _row_claim(case, row)
    post_warnings(case)
    choices = [name for name in books.open_on(row.date, row.currency) if name != job.bank]
    case.offer("account", choices)
    account = latest_correction(case, "account") or await _choose_account(case, job, row, choices)
    if account is None:
        case.post("clerk", Claim(_MISSING, kind="missing", subject="account"))
        return
    account = one_line(account)
    _clear(case, (_MISSING, _NO_CHOICE, _NOTHING_NEW), f"There is an account now: {account}.")
    reviewed = bool(case.exceptions) or any(post.by_person for post in case.claims)
    arguments = {
        "entry": render(row, job.bank, account, job.id, reviewed=reviewed),
        "accounts": [job.bank, account],
        **paths,
        "distinct_from": job.distinct_from,
    }
    case.propose("clerk", "write", arguments, purpose=f"Book it to {account}.", preconditions=[stated])


async def work(case: Case) -> None:
    """Propose an entry from the case's sources. The approver's page calls it again after a correction or request."""
    await _propose(case)
    if case.status == "returned":
        # Only a new reason puts the case before a person again, so it is numbered.
        requests = sum(found.kind == "request" for found in case.exceptions)
        case.escalate(f"{_NOTHING_NEW} {requests}.")
