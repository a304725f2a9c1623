"""The roles, what each may read, and the steps from an alert to a draft for the analyst."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from moot.governance import Case, Claim, Docket, Role, Source

from ..common import UNDECIDED, latest_correction
from .disposition import DISPOSE, DISPOSITIONS, POLICY
from .generator import Alert
from .verifier import EXPLANATIONS, SANCTIONS, code_claims, explanation_holds, is_largest

_OWNER = "monitoring"
_MOVEMENTS = ["date", "kind", "amount"]
_ALERT = ["rule", "total", "first", "last"]
_IDENTIFIERS = ["counterparty", "customer", "account"]
_NOT_EVIDENCE = ("alert", "ledger", "rules", "customer", SANCTIONS, "form")

ROLES = [
    Role(
        name="collector",
        owner=_OWNER,
        model="model",
        reads={"ledger": [*_MOVEMENTS, "counterparty"]},
        pseudonyms=_IDENTIFIERS,
        verify=["is_largest"],
    ),
    Role(
        name="policy",
        owner=_OWNER,
        model="model",
        reads={"rules": ["rule", "says"], "ledger": _MOVEMENTS},
        pseudonyms=_IDENTIFIERS,
    ),
    Role(
        name="counterevidence",
        owner=_OWNER,
        model="model",
        # The pattern lets it read a document that the analyst adds.
        reads={
            "*": "*",
            "ledger": [*_MOVEMENTS, "counterparty"],
            "customer": ["business"],
            **{name: [] for name in ("alert", "rules", "documents", SANCTIONS, "form")},
        },
        pseudonyms=_IDENTIFIERS,
        verify=["explanation_holds"],
    ),
    Role(name="verifier", owner=_OWNER, reads={"*": "*"}, max_posts=32),
    Role(
        name="drafter",
        owner=_OWNER,
        model="model",
        reads={"alert": _ALERT},
        pseudonyms=_IDENTIFIERS,
        hears=["collector", "policy", "counterevidence", "verifier"],
    ),
    Role(name="clerk", owner=_OWNER, reads={"alert": _ALERT}, actions=["dispose"]),
]
_NO_DRAFT = "There is no draft. Add the disposition as a correction."
_COLLECT = "Which is the largest amount that moved? Quote that transaction."
_POLICY = "Which rule fits these transactions? Quote it."
_COUNTER = "Is there an innocent explanation for these transactions? Quote your evidence."
_DRAFT = (
    "Draft a disposition. Escalate a possible sanctions match. Otherwise close if the rule is not met or a verified "
    "explanation covers the transactions, and escalate if not. Quote the alert's total."
)


def open_docket(folder: Path, model: Mapping[str, Any]) -> Docket:
    return Docket(
        folder,
        roles=ROLES,
        policy=POLICY,
        effects=[DISPOSE],
        verifiers=[explanation_holds, is_largest],
        models={"model": model},
        on_review=review_case,
        urgent=[SANCTIONS],
        facts=["customer", "ledger", "alert"],
    )


def is_simple(case: Case) -> bool:
    """Whether one drafting call is enough: no source could explain the alert, and the code checks raise nothing."""
    objected = any(claim.objection for claim in code_claims(case.sources))
    returned = any(exception.kind == "request" for exception in case.exceptions)
    return not objected and not returned and set(case.sources) <= set(_NOT_EVIDENCE)


async def _draft(case: Case) -> str | None:
    sources = case.sources
    ask = partial(case.ask, brief=sources["form"].text == "brief")
    if not is_simple(case):
        amounts = [row["amount"] for row in sources["ledger"].rows]
        await ask("collector", _COLLECT, subject="largest amount", choices=amounts, blind=True)
        await ask("policy", _POLICY, subject="rule", choices=[row["rule"] for row in sources["rules"].rows], blind=True)
        await ask("counterevidence", _COUNTER, subject="explanation", choices=EXPLANATIONS, blind=True)
    posts = await ask("drafter", _DRAFT, subject="disposition", choices=DISPOSITIONS)
    return posts[0].value if posts else None


async def review_case(case: Case) -> None:
    """Check the alert and propose a disposition. The page calls this again after the approver adds or asks."""
    posts = [case.post("verifier", claim) for claim in code_claims(case.sources)]
    case.offer("disposition", DISPOSITIONS)
    disposition = latest_correction(case, "disposition") or await _draft(case)
    if not disposition:
        case.post("clerk", Claim(_NO_DRAFT, kind="missing", subject="disposition"))
        return
    for exception in case.exceptions:
        if exception.text == _NO_DRAFT and exception.claims[0] in {p.id for p in case.claims if p.sender == "clerk"}:
            case.clear(exception.id, reason="There is a draft now.")
    arguments = {
        "disposition": disposition,
        # Whatever is decided, and whoever withdraws the claim, the record keeps the match.
        "sanctions": [post.proposition for post in posts if post.subject == SANCTIONS],
        "file": f"dispositions/{case.id}.json",
    }
    case.propose("clerk", "dispose", arguments, purpose=f"{disposition.capitalize()} the alert.")


async def process_alert(docket: Docket, alert: Alert, *, brief: bool = False) -> Case:
    form = Source("form", "brief" if brief else "full", "internal")
    task = "Review this synthetic transaction-monitoring alert."
    case = docket.open(alert.id, task=task, sources=[*alert.sources, form], period=alert.period)
    if case.status in UNDECIDED:
        await review_case(case)
    case.execute()
    return case
