"""What code finds about an alert, with no model: totals, the rule, the documents' dates and the sanctions list."""

from collections.abc import Iterator, Mapping
from decimal import Decimal
from difflib import SequenceMatcher

from moot.governance import Check, Claim, Quote, Source

from .generator import MARK

EXPLANATIONS = ("payroll", "known counterparty", "documented business", "none")
SANCTIONS = "sanctions"
_MIN_SIMILARITY = 0.85
Sources = Mapping[str, Source]


def _rows(sources: Sources, name: str) -> list[dict[str, str]]:
    return sources[name].rows if name in sources else []


def _total_claim(sources: Sources) -> Claim:
    total = sum(Decimal(row["amount"]) for row in sources["ledger"].rows)
    stated = sources["alert"].rows[0]["total"]
    wrong = total != Decimal(stated)
    return Claim(
        f"The transactions total {total}, {f'not the {stated} that' if wrong else 'as'} the alert states.",
        calculation=f"sum(ledger.amount) == {total} and sum(ledger.amount) {'!=' if wrong else '=='} alert.total",
        objection=wrong,
    )


def _expiry_claims(sources: Sources) -> Iterator[Claim]:
    first = sources["alert"].rows[0]["first"]
    for row in _rows(sources, "documents"):
        if row["valid_until"] < first:
            yield Claim(
                f"The {row['document']} expired on {row['valid_until']}, before the alert period began on {first}.",
                quotes=[Quote("documents", f"valid_until: {row['valid_until']}")],
                calculation=f"max(d.valid_until for d in documents if d.document == {row['document']!r}) < alert.first",
                objection=True,
            )


def _sanctions_claims(sources: Sources) -> Iterator[Claim]:
    for name in dict.fromkeys(row["counterparty"] for row in sources["ledger"].rows):
        for listed in (row["listed"] for row in _rows(sources, SANCTIONS)):
            one, other = (text.removesuffix(MARK).strip().casefold() for text in (name, listed))
            if SequenceMatcher(None, one, other).ratio() >= _MIN_SIMILARITY:
                yield Claim(
                    f"Possible sanctions match: {name} resembles the listed {listed}.",
                    subject=SANCTIONS,
                    quotes=[Quote("ledger", name), Quote(SANCTIONS, listed)],
                    objection=True,
                )


def code_claims(sources: Sources) -> list[Claim]:
    """Return the claims that code makes. The board contradicts the rule's claim if the alert should not have fired."""
    rule = sources["alert"].rows[0]["rule"]
    proposition = f"The alert says that the condition of rule {rule} is met."
    rule_claim = Claim(proposition, kind="criterion", subject="rule", value=rule, rule=rule)
    return [_total_claim(sources), rule_claim, *_expiry_claims(sources), *_sanctions_claims(sources)]


def _supported_explanations(sources: Sources) -> set[str]:
    """Return the explanations that the records support. Each must cover every transaction and the whole period."""
    ledger, alert = sources["ledger"].rows, sources["alert"].rows[0]
    relations = {row["counterparty"]: row["relation"] for row in _rows(sources, "known")}
    documents = [
        source.text
        for source in sources.values()
        if not source.rows
        and source.trust != "untrusted"
        and str(source.valid_from or alert["first"]) <= alert["first"]
        and str(source.valid_until or alert["last"]) >= alert["last"]
    ]
    parties = [row["counterparty"] for row in ledger]
    holds = {
        "payroll": all(relations.get(party) == "payroll bureau" for party in parties),
        "known counterparty": all(party in relations for party in parties),
        "documented business": all(party and any(party in text for text in documents) for party in parties),
    }
    return {name for name, held in holds.items() if held} or {"none"}


def is_largest(claim: Claim, sources: Sources) -> Check:
    largest = max((row["amount"] for row in sources["ledger"].rows), key=Decimal)
    return Check("verified" if claim.value == largest else "contradicted", f"The largest amount is {largest}.")


def explanation_holds(claim: Claim, sources: Sources) -> Check:
    """A real quote need not support its claim, so the explanation itself is tested against the records."""
    supported = _supported_explanations(sources)
    detail = f"What the records bear out: {', '.join(sorted(supported))}."
    return Check("verified" if claim.value in supported else "contradicted", detail)
