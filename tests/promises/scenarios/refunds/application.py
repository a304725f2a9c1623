"""A governed application whose log gets every kind of event that a docket has.

Its functions are inner ones, since the log would hold the full path of one that can be imported.
"""

import os
import subprocess
import sys
from contextlib import suppress
from datetime import date
from pathlib import Path

from moot.governance import Check, Claim, Docket, Effect, Quote, Refused, Role, Source

HERE = Path(__file__).parent
POLICY = """
@id("small refunds") @rule("1")
permit (principal == Role::"clerk", action == Action::"refund", resource)
when { context.arguments.cents <= 5000 && context.verified > 0 };
@id("a supervisor approved") @rule("2")
permit (principal == Role::"clerk", action == Action::"refund", resource)
when { context.approved && context.groups.contains("supervisors") };
"""
READING = {"owner": "support", "model": "small", "reads": {"email": "*", "order": ["customer", "item"]}}


def note(line):
    with (HERE / "effects.log").open("a") as file:
        file.write(f"{line}\n")


def docket():
    def refund(action):
        if action.arguments["cents"] == 13:
            raise ValueError("The bank refused it.")
        note(f"refunded {action.case}")
        return "Paid."

    def stock(number: int) -> str:
        """Say how many are in stock."""
        note("looked up the stock")
        return "There are 4 in stock."

    def courteous(claim, sources):
        return Check("verified", "It is polite.")

    def positive(action, sources):
        return Check("verified" if action.arguments["cents"] > 0 else "contradicted", "It must be above zero.")

    return Docket(
        HERE / "docket",
        roles=[
            Role(name="reader", pseudonyms=["customer"], tools=["stock"], verify=["courteous"], **READING),
            Role(name="trainee", fallback="reader", **READING),
            Role(name="clerk", owner="support", reads={"order": ["item", "price"], "rules": "*"}, actions=["refund"]),
        ],
        policy=POLICY,
        effects=[Effect(name="refund", arguments={"cents": int}, run=refund, done=lambda _: False, check=positive)],
        tools=[stock],
        verifiers=[courteous],
        models={"small": {"model": "openai/simulated", "base_url": "http://localhost:29417/v1"}},
    )


def order(price):
    return Source("order", {"customer": "Buyer 17", "item": "kettle", "price": price}, trust="authoritative")


def opened(docket, name):
    rules = Source("rules", [{"rule": "R1", "condition": "sum(order.price) < 100"}], trust="internal")
    sources = [order("80.00"), Source("email", "My kettle arrived broken. Buyer 17"), rules]
    return docket.open(name, task="Should the kettle be refunded?", sources=sources, period=date(2025, 6, 1))


async def read(case, role="reader"):
    return await case.ask(role, "Why does the customer write?", subject="reason", choices=["damaged", "late"])


def propose(case, cents, price="80.00"):
    claim = case.post("clerk", Claim(f"The price was {price}.", quotes=[Quote("order", f"price: {price}")]))
    case.propose("clerk", "refund", {"cents": cents}, purpose="Refund.", preconditions=[claim])
    return case


def approve(approver, case):
    approver.approve(case, version=case.version, resolved={found.id: "Checked." for found in case.exceptions})


async def waiting(docket):
    """Steps that may be taken again at any time, and then change nothing."""
    case = opened(docket, "waiting")
    await read(case)
    case.post("clerk", Claim("It is within the limit.", kind="criterion", rule="R1"))
    case.post("clerk", Claim("Two would cost 160.", calculation="sum(order.price) * 2 == 160"))
    return propose(case, 8000)


def adopt(secret):
    (HERE / "rules.md").write_text("1. Up to 50.00 needs no approval.\n2. A supervisor may approve more.\n")
    (HERE / "examples.csv").write_text("cents,verified,groups,expect\n5000,1,,allowed\n9000,1,supervisors,allowed\n")
    (HERE / "own.cedar").write_text(POLICY)
    for words in (
        ["draft", "rules.md", "--examples", "examples.csv", "--from", "own.cedar"],
        ["adopt", "rules.policy.moot", "--approver", "officer"],
    ):
        command = [sys.executable, "-m", "moot", "policy", *words, "--docket", "docket"]
        subprocess.run(command, cwd=HERE, env=os.environ | {"MOOT_SECRET": secret}, check=True, capture_output=True)


async def history(docket):
    """Gives the supervisor's secret."""
    secret = docket.enrol("supervisor", groups=["supervisors"])
    supervisor = docket.sign_in("supervisor", secret)
    docket.enrol("deputy")
    docket.revoke("deputy")

    adopt(docket.enrol("officer", groups=["policy-owners"]))

    case = opened(docket, "corrected")
    case.offer("reason", ["damaged", "late"])
    docket.disable("trainee", reason="It is being checked.")
    await read(case, "trainee")
    docket.enable("trainee")
    seen = propose(case, 8000).version
    supervisor.ask_for_more(case, version=seen, note="Check the price.")
    supervisor.add(case, order("70.00"))
    supervisor.correct(case, Claim("It came late.", subject="reason", value="late"))
    propose(case, 7000, "70.00")
    with suppress(Refused):
        supervisor.approve(case, version=seen)
    approve(supervisor, case)
    case.execute()

    case = propose(opened(docket, "rejected"), 8000)
    case.propose("reader", "refund", {"cents": 1}, purpose="Refund.")
    case.escalate("The customer has written before.")
    supervisor.reject(case, version=case.version, note="It was refunded already.")

    propose(opened(docket, "failed"), 13).execute()
    approve(supervisor, propose(opened(docket, "approved"), 8000))
    await waiting(docket)
    return secret
