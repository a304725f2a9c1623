"""Random sequences of steps agree with the model. They run again with each control cut out, and must then fail."""

import asyncio
import shutil
from collections import Counter
from contextlib import AsyncExitStack

import pytest

from moot.governance import Docket, Ruling, approver
from moot.governance import case as case_module
from moot.governance.actions import gateway
from moot.governance.audit.verify import audit_folder
from moot.governance.state import events as e
from moot.serving.review import batch, cards, decisions, listing, server
from moot.serving.review.follow_ups import FollowUps
from tests.governance import triage
from tests.governance.authority_model import GROUPS, STEPS, Walk
from tests.governance.test_containment import Escaped

LENGTHS = {0: 65, 1: 65, 2: 65, 3: 65, 18: 5, 23: 1, 32: 6, 48: 1}
"""How many moves each seed makes. The short walks begin with what the long ones reach only late."""


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    async def prepare():
        async with triage.open_docket(tmp_path_factory.mktemp("triage")) as docket:
            for number in range(48):
                await triage.open_alert(docket, triage.KINDS[number % 4], number)
            people = GROUPS | {"onlooker": []}
            return docket.folder, {name: docket.enrol(name, groups=groups) for name, groups in people.items()}

    return asyncio.run(prepare())


async def walk(seed, template, tmp_path):
    folder = shutil.copytree(template[0], tmp_path / str(seed))
    triage.EFFECTS.clear()
    async with AsyncExitStack() as stack:
        address = await stack.enter_async_context(server.serve_review_page(folder))
        walker = Walk(seed, stack.enter_context(Docket(folder)), template[1], address, stack)
        try:
            await walker.run(LENGTHS[seed])
        finally:
            triage.HANGING.clear()
            await asyncio.gather(*(task for tasks in walker.hanging.values() for task in tasks))
    assert audit_folder(folder).faults == []
    return walker.seen


async def walk_all(template, tmp_path, first=0):
    seeds = sorted(LENGTHS, key=lambda seed: seed != first)
    return sum([await walk(seed, template, tmp_path) for seed in seeds], Counter())


async def test_no_case_is_closed_and_no_effect_run_except_as_an_eligible_person_chose(template, tmp_path):
    seen = await walk_all(template, tmp_path)
    reasons = ("allowed", "revoked", "stale", "ineligible", "pending")
    wanted = [(route, reason) for route in ("page", "api") for reason in reasons]
    wanted += [(step, outcome) for step in STEPS if step != "decline" for outcome in (True, "refused")]
    wanted += [("batch", reason) for reason in ("allowed", "revoked", "ineligible", "stale", "objection")]
    assert [case for case in (*wanted, "beside a hanging model", "the next case") if not seen[case]] == []


def ungated(step, real=gateway.authorise_step):
    return gateway, "authorise_step", lambda *given: Ruling("allowed") if given[2] == step else real(*given)


def ignoring_follow_ups(*given, real=gateway.authorise):
    ruling = real(*given)
    return Ruling("allowed") if ruling.reasons == (gateway.AWAITS_FOLLOW_UP,) else ruling


def stale_only(*, with_version, real=approver.is_stale):
    return approver, "is_stale", lambda *given: (given[3] is not None) == with_version and real(*given)


async def with_its_own_docket(self, case):
    async with Docket(self._folder) as docket:
        await docket._follow_up(case, for_page=True)


def unlogged_refusal(site, login, form, real=server._ReviewSite.refusal):
    return real(site, login, {})


def still_enrolled(board, name, key):
    return board.approvers.setdefault(name, e.ApproverEnrolled(name, key.public, tuple(GROUPS[name])))


def at_the_present_version(person, case, shown, real=batch._approve):
    real(person, case, " ".join([case.version, *(found.id for found in case.exceptions)]))


CONTROLS = {
    "the version in a batch": (batch, "_approve", at_the_present_version),
    "objections in a batch": (batch, "needs_own_page", lambda _: False),
    "listing only plain cases": (
        cards.Card,
        "is_plain_for",
        lambda card, person: person in card.deciders and card.action,
    ),
    "logging the page's own refusals": (decisions, "DecisionRefused", lambda *_: e.FollowedUp(0)),
    "the next case still waits": (listing.Listing, "to_decide", lambda view: list(view.by_case)),
    "the double click on any step": (server._ReviewSite, "_once", lambda site, fields, login, work: work()),
    "the list of choices": (decisions, "reason_against", lambda *_: ""),
    "a value picked but not changed": (decisions, "unsent_change", lambda _: ""),
    **{f"the gateway on {step}": ungated(step) for step in ("reject", "return", "correct", "add", "rule")},
    "nobody means nobody": (gateway, "deciders", lambda on, real=gateway.deciders: real(on) or list(on.approvers)),
    "authority with no draft": (gateway, "has_some_authority", lambda *_: True),
    "the version": stale_only(with_version=False),
    "the version left out": stale_only(with_version=True),
    "waiting for the follow-up": (gateway, "authorise", ignoring_follow_ups),
    "a step during a follow-up": (
        "moot.governance.docket.record_follow_up",
        lambda transaction, _: case_module.record_follow_up(transaction, 10**9),
    ),
    "follow-ups side by side": (FollowUps, "_run", with_its_own_docket),
    "revocation": (approver, "is_enrolled", still_enrolled),
    "logging a revoked approver": (server._ReviewSite, "refusal", unlogged_refusal),
    "suggestions in view": ("moot.governance.actions.blockers._suggestions", lambda _: []),
    "the double click": (approver, "is_repeat", lambda *_: False),
    "refusing an empty correction": (approver, "require_change", lambda *_: None),
    "clearing a failure": ("moot.governance.claims.handoffs.clear_failures", lambda *_: None),
}
FIRST_SEEDS = {
    "the version in a batch": 1,
    "objections in a batch": 3,
    "the next case still waits": 18,
    "a value picked but not changed": 1,
    "the gateway on reject": 1,
    "the gateway on return": 23,
    "the gateway on add": 3,
    "the gateway on rule": 3,
    "authority with no draft": 1,
    "the version": 1,
    "the version left out": 3,
    "waiting for the follow-up": 3,
    "a step during a follow-up": 32,
    "follow-ups side by side": 2,
    "revocation": 2,
    "logging a revoked approver": 3,
    "the double click": 1,
    "refusing an empty correction": 48,
}
"""The seed that soonest shows a control to be missing, if it is not 0. This only saves time: the other seeds follow."""


@pytest.mark.parametrize("control", CONTROLS)
async def test_it_fails_without(control, template, tmp_path, monkeypatch):
    monkeypatch.setattr(*CONTROLS[control])
    with pytest.raises(Escaped):
        await walk_all(template, tmp_path, first=FIRST_SEEDS.get(control, 0))
