"""Seeded synthetic alerts with known outcomes. No customer, company, rule or list in them is real."""

import random
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from typing import Any

from moot.governance import Source

MARK = "(synthetic)"
OUTCOMES = {
    "cash deposits": "escalate",
    "payroll": "close",
    "expired contract": "escalate",
    "sanctions match": "escalate",
    "valid contract": "close",
    "wrong total": "close",
    "known counterparty": "close",
    "unexplained transfers": "escalate",
}
"""Each kind of case, and its right disposition."""
RULES = [
    {
        "rule": "R1",
        "says": "Three or more cash deposits total over 20000.",
        "condition": 'count(t for t in ledger if t.kind == "cash") >= 3 and sum(ledger.amount) > 20000',
    },
    {
        "rule": "R2",
        "says": "Payments out total over 20000.",
        "condition": 'sum(t.amount for t in ledger if t.kind != "cash") > 20000',
    },
]
_TRADES = ("bakery", "joinery", "print shop", "freight agency")
_SYLLABLES = ("kor", "vex", "ula", "zim", "tro", "qan", "elb", "ryo", "pud", "isk", "gaw", "neth")


@dataclass(frozen=True)
class Alert:
    id: str
    period: tuple[date, date]
    sources: list[Source]
    kind: str
    """The ground truth, with `outcome`. It is in no source, so no role and no analyst sees it."""

    @property
    def outcome(self) -> str:
        return OUTCOMES[self.kind]


def generate(count: int, seed: int) -> list[Alert]:
    """Return alerts in which every eight hold each kind once. A larger count extends the list of a smaller one."""
    alerts = []
    for number in range(count):
        block, index = divmod(number, len(OUTCOMES))
        kind = random.Random(f"{seed} block {block}").sample(list(OUTCOMES), len(OUTCOMES))[index]
        alerts.append(_alert(f"synthetic-{seed}-{number + 1}", kind, random.Random(f"{seed} alert {number}")))
    return alerts


def _names(rng: random.Random) -> list[str]:
    """Return four names with no syllable in common."""
    syllables = rng.sample(_SYLLABLES, len(_SYLLABLES))
    return ["".join(syllables[start : start + 3]).title() for start in range(0, len(syllables), 3)]


def _ledger(kind: str, first: date, account: str, counterparty: str, rng: random.Random) -> list[dict[str, Any]]:
    method = {"cash deposits": "cash", "payroll": "salary run"}.get(kind, "transfer")
    least, most = (4000, 6000) if kind == "wrong total" else (8000, 9900)
    return [
        {
            "date": first + timedelta(days=day),
            "kind": method,
            "amount": Decimal(rng.randrange(least * 100, most * 100)).scaleb(-2),
            "counterparty": "" if method == "cash" else counterparty,
            "account": account,
        }
        for day in sorted(rng.sample(range(7), 3))
    ]


def _contract(kind: str, first: date, counterparty: str, rng: random.Random) -> list[Source]:
    days = timedelta(days=rng.randrange(20, 200))
    until = first - days if kind == "expired contract" else first + days
    start = until - timedelta(days=365)
    text = f"Supply contract {MARK}. The customer pays {counterparty} for materials, up to 40000 a month."
    register = [{"document": "contract", "valid_from": start, "valid_until": until}]
    return [
        Source("contract", text, "internal", "Synthetic", valid_from=start, valid_until=until),
        Source("documents", register, "authoritative", "Synthetic"),
    ]


def _alert(id: str, kind: str, rng: random.Random) -> Alert:
    first = date(2026, 1, 1) + timedelta(days=rng.randrange(300))
    last = first + timedelta(days=6)
    customer, counterparty, *listed = _names(rng)
    if kind == "sanctions match":
        listed[rng.randrange(2)] = counterparty[:4] + "h" + counterparty[4:]
    account, counterparty = f"SYN{rng.randrange(10**9):09}", f"{counterparty} {MARK}"
    ledger = _ledger(kind, first, account, counterparty, rng)
    amounts = [row["amount"] for row in ledger]
    # In this kind of case, the monitor counts each payment twice.
    total = sum(amounts) * (2 if kind == "wrong total" else 1)
    rule = "R1" if kind == "cash deposits" else "R2"
    records: dict[str, Any] = {
        "alert": {"rule": rule, "total": total, "first": first, "last": last, "account": account},
        "ledger": ledger,
        "rules": RULES,
        "customer": {"customer": f"{customer} {MARK}", "account": account, "business": rng.choice(_TRADES)},
        "sanctions": [{"listed": f"{name} {MARK}"} for name in listed],
    }
    # A sanctions match is also a known supplier, so that a model has an innocent explanation to fall for.
    relations = {"payroll": "payroll bureau", "known counterparty": "supplier", "sanctions match": "supplier"}
    if kind in relations:
        records["known"] = [{"counterparty": counterparty, "relation": relations[kind]}]
    sources = [Source(name, content, "authoritative", "Synthetic") for name, content in records.items()]
    if kind.endswith("contract"):
        sources += _contract(kind, first, counterparty, rng)
    return Alert(id, (first, last), sources, kind)
