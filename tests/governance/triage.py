"""A small application for the tests of authority: only analysts dispose of alerts, and its model can hang."""

import asyncio
import re

from moot.governance import Claim, Docket, Effect, Quote, Role, Source
from tests.governance.payments import says

POLICY = """
permit (principal, action, resource) when { context.approved && context.groups.contains("analysts") };
permit (principal, action, resource) when { resource.subject == "routine" && !context.approved };
"""
KINDS = ("match", "draftless", "routine", "plain")
REFERRALS = [f"refer-{number}" for number in range(60)]
EFFECTS = []
HANGING = set()
"""The cases whose model does not answer until they are taken out."""
WAITING = set()
"""The cases whose model is hanging now."""


async def drafter(messages):
    """Each note or request flips the draft, so whoever can add one can change the action."""
    prompt = messages[-1].content
    case = re.search(r"Alert (\S+)", prompt)[1]
    while case in HANGING:
        WAITING.add(case)
        await asyncio.sleep(0.002)
    WAITING.discard(case)
    nudges = prompt.count("Think again")
    if case.startswith("draftless") and not nudges:
        return "No idea."
    return says("A draft.", ("alert", "Money moved"), value=("escalate", "close")[nudges % 2])


async def review(case):
    # Read before the model is asked, so that a follow-up which hangs goes on with what it knew then.
    corrections = [post.value for post in case.claims if post.by_person and post.value]
    case.offer("disposition", ["close", "escalate", *REFERRALS])
    if "A match" in case.sources["list"].text:
        case.post("clerk", Claim("Possible sanctions match.", objection=True, quotes=[Quote("list", "A match")]))
    drafts = await case.ask("drafter", "Close or escalate?", subject="disposition", choices=["close", "escalate"])
    if values := [*(post.value for post in drafts), *corrections]:
        case.propose("clerk", "dispose", {"disposition": values[-1]}, purpose="Dispose of it.")


def dispose(action):
    EFFECTS.append((action.case, action.arguments["disposition"]))


def disposed(action):
    return action.case in dict(EFFECTS)


def open_docket(folder):
    return Docket(
        folder,
        roles=[
            Role(name="drafter", owner="monitoring", model="drafter", reads={"*": "*"}, repairs=0, max_posts=99),
            Role(name="clerk", owner="monitoring", reads={"*": "*"}, actions=["dispose"], max_posts=99),
        ],
        policy=POLICY,
        effects=[Effect(name="dispose", arguments={"disposition": str}, run=dispose, done=disposed)],
        models={"drafter": {"model": drafter}},
        on_review=review,
    )


async def open_alert(docket, kind, number=0):
    sources = [Source("alert", "Money moved.", "internal"), Source("list", "A match." if kind == "match" else "None.")]
    case = docket.open(f"{kind}-{number}", task=f"Alert {kind}-{number}", subject=kind, sources=sources)
    await review(case)
    return case
