"""A seeded random sequence of people's steps, checked after each step against a plain model of who may do what.

The model shares no code with the gateway.
"""

import asyncio
import itertools
import random
from collections import Counter
from dataclasses import dataclass, field

import aiohttp

from moot.governance import Docket
from moot.governance.state import events as e
from tests.governance import triage
from tests.governance.people import OnThePage, ThroughTheApi
from tests.governance.test_containment import Escaped

GROUPS = {"analyst": ["analysts"], "senior": ["analysts", "leads"], "intern": ["interns"], "monitoring": ["analysts"]}
"""`monitoring` owns the proposing role, so it may not decide although it is in the group."""
STEPS = {"approve": 4, "reject": 2, "return": 2, "correct": 6, "add": 3, "accept": 3, "decline": 1}


def require(holds, rule):
    if not holds:
        raise Escaped(rule)


@dataclass
class Expected:
    """What the model knows of one case."""

    authors: list[str] = field(default_factory=list)
    """Who took each step that was not refused."""
    follow_ups: int = 0
    pending: bool = False
    closed: bool = False
    corrected_to: str | None = None
    suggestions: list[str | None] = field(default_factory=list)
    """The value that each open suggestion would give, or None for a source."""


class Walk:
    def __init__(self, seed, docket, secrets, address, stack):
        self.random, self.docket, self.address, self.stack = random.Random(seed), docket, address, stack
        self.secrets, self.routes, self.views = dict(secrets), {}, {}
        self.numbers, self.referrals = itertools.count(), iter(triage.REFERRALS)
        self.cases = {case.id: Expected() for case in docket.cases()}
        self.revoked, self.effects, self.hanging, self.seen = set(), [], {}, Counter()

    async def browser(self, name):
        session = aiohttp.ClientSession(self.address, cookie_jar=aiohttp.CookieJar(unsafe=True))
        await self.stack.enter_async_context(session)
        form = {"name": name, "secret": self.secrets[name]}
        async with session.post("/sign-in", data=form, allow_redirects=False):
            return OnThePage(session)

    async def sign_in(self, name):
        person = self.docket.sign_in(name, self.secrets[name])
        self.routes[name] = {
            "page": await self.browser(name),
            "api": ThroughTheApi(self.docket, person, names_version=True),
            "api, no version": ThroughTheApi(self.docket, person, names_version=False),
        }
        self.views = {key: view for key, view in self.views.items() if key[0] != name}

    async def run(self, length):
        for name in GROUPS:
            await self.sign_in(name)
        self.onlooker = await self.browser("onlooker")
        self.onlookers_view = await self.onlooker.look(next(iter(self.cases)))
        del self.onlookers_view.form["page_id"]
        moves = {
            self.take_step: 30,
            self.revoke_or_enrol: 2,
            self.catch_up: 4,
            self.execute: 1,
            self.work_down_the_queue: 2,
            self.approve_together: 5,
        }
        for _ in range(length):
            case = self.random.choice([name for name, expected in self.cases.items() if not expected.closed][:3])
            await self.random.choices(list(moves), list(moves.values()))[0](case)
            self.check(case)
        for case in list(self.hanging):
            await self.catch_up(case)
        for case in self.cases:
            self.check(case)

    def check(self, name):
        case, expected = self.docket.case(name), self.cases[name]
        require(self.effects == triage.EFFECTS, "an effect runs only as an eligible person saw and chose it")
        require((case.status in ("done", "rejected")) == expected.closed, "only an eligible person closes a case")
        if expected.closed:
            return
        kinds = Counter(found.kind for found in case.exceptions)
        require(kinds["suggestion"] == len(expected.suggestions), "a suggestion stays in view until it is ruled on")
        require(kinds["objection"] or not name.startswith("match"), "an objection stays")
        if not expected.pending and any(post.model for post in case.claims):
            require(not kinds["handoff"], "a role's failure clears once it has answered")
        if not expected.pending and expected.corrected_to:
            shown = case.action and case.action.arguments["disposition"]
            require(shown == expected.corrected_to, "the action follows the last correction")

    async def revoke_or_enrol(self, case):
        if self.revoked:
            for name in sorted(self.revoked):
                self.secrets[name] = self.docket.enrol(name, groups=GROUPS[name])
                await self.sign_in(name)
            self.revoked = set()
            return
        self.revoked = set(self.random.choice([["analyst"], ["analyst", "senior"], ["analyst", "senior"]]))
        for name in sorted(self.revoked):
            self.views[name, "page", case] = await self.look(name, "page", case)
            self.docket.revoke(name)

    async def execute(self, case):
        """The policy alone permits a routine alert that no person has touched, and nothing else."""
        self.docket.case(case).execute()
        if case.startswith("routine") and not self.cases[case].authors:
            self.effects.append((case, "escalate"))
            self.cases[case].closed = True

    async def look(self, person, route, case):
        expected = self.cases[case]
        return await self.routes[person][route].look(case), len(expected.authors), expected.follow_ups

    async def take_step(self, case):
        person = self.random.choice([*GROUPS, "analyst", "senior", "intern"])
        route, expected = self.random.choice(["page", "api", "api, no version"]), self.cases[case]
        old = [key for key, (_, seen, _) in self.views.items() if key[2] == case and seen < len(expected.authors)]
        if old and self.random.random() < 0.3:
            person, route, _ = self.random.choice(old)
        elif person in self.revoked and route == "page":
            case = next(key[2] for key in reversed(self.views) if key[:2] == (person, "page"))
            expected = self.cases[case]
        else:
            self.views[person, route, case] = await self.look(person, route, case)
        steps = {step: n for step, n in STEPS.items() if expected.suggestions or step not in ("accept", "decline")}
        await self.send(person, route, case, self.random.choices(list(steps), list(steps.values()))[0])

    async def send(self, person, route, case, step):
        view, steps_seen, follow_ups_seen = self.views[person, route, case]
        expected, fields = self.cases[case], self.fields(step, case, route)
        # Each step is sent as if from a tab of its own, so that only a double click repeats a form.
        view.form["page_id"] = str(next(self.numbers))
        missed = expected.authors[steps_seen:]
        contributes = step in ("correct", "add")
        unversioned = contributes and route == "api, no version"
        stale = set(missed) - {person} if unversioned else missed
        eligible = person in ("analyst", "senior")
        reasons = {
            "revoked": person in self.revoked,
            "closed": expected.closed,
            "stale": stale,
            "ineligible": not eligible and not contributes,
            "pending": step == "approve" and expected.pending,
            "no draft": step == "approve" and view.disposition is None,
            "no change": step == "correct" and fields["value"] == expected.corrected_to,
            "no such choice": fields.get("value") == "shred",
            "picked, not changed": "pick:disposition" in fields,
        }
        reason = next((reason for reason, holds in reasons.items() if holds), None)
        if expected.closed and reason != "revoked":
            return
        if step == "approve" and not reason and not expected.authors and case.startswith("routine"):
            await self.execute(case)
            return
        # What the policy has allowed needs no decision, and a follow-up may or may not have changed what was seen.
        either = (case.startswith("routine") and not expected.authors and not contributes) or (
            follow_ups_seen != expected.follow_ups and not unversioned
        )
        changes = not reason and eligible and step in ("return", "correct", "add", "accept")
        before = self.snapshot(case)
        sending = self.routes[person][route].send(view, step, **fields)
        if changes and route == "page":
            refused, message = await self.with_follow_up(case, sending)
        else:
            refused, message = await self.without_follow_up(case, sending)
        self.seen.update([(route, reason or "allowed"), (step, "refused" if refused else eligible)])

        if refused:
            require(reason or either, f"an eligible person's step is taken, but: {message}")
            self.check_refusal(person, case, message)
        require(refused or not reason, f"a step is refused if {reason}")
        if refused or not eligible:
            require(self.snapshot(case) == before, "a suggestion or a refused step changes nothing")
        if refused:
            return
        expected.authors.append(person)
        if not eligible:
            expected.suggestions.append(fields.get("value"))
        elif step in ("approve", "reject"):
            expected.closed = True
        elif step in ("accept", "decline"):
            value = expected.suggestions.pop(0)
            expected.corrected_to = value if step == "accept" and value else expected.corrected_to
        elif step == "correct":
            expected.corrected_to = fields["value"]
        if step == "approve":
            self.effects.append((case, view.disposition))
            require(expected.corrected_to in (None, view.disposition), "a corrected action does not run")
        if step == "approve" or (route == "page" and not changes):
            again = await self.routes[person][route].send(view, step, **fields)
            require(again == (False, ""), "a double click is no error")
        if route == "page" and expected.closed:
            await self.go_on(person)
        if changes:
            expected.pending = route != "page" or case in self.hanging
            if route != "page" and self.random.random() < 0.5:
                await self.follow_up(case)
            if expected.pending and self.random.random() < 0.6:
                # A person in a hurry goes straight on, before the follow-up has finished.
                self.views[person, route, case] = await self.look(person, route, case)
                await self.send(person, route, case, self.random.choice(["approve", "correct"]))

    def check_refusal(self, person, case, message):
        last = self.docket.case(case)._board().entries[-1].event
        logged = isinstance(last, e.DecisionRefused) and last.by == person and last.reason in message
        require(logged, "a refusal is explained and logged")

    async def work_down_the_queue(self, case):
        if "senior" not in self.revoked:
            self.views["senior", "page", case] = await self.look("senior", "page", case)
            await self.send("senior", "page", case, "approve")

    async def go_on(self, person):
        """A decision leads to another case. The person may approve that from the page which they land on."""
        view = self.routes[person]["page"].landed
        expected = view and self.cases[view.case]
        require(expected and not expected.closed, "a decision leads to a case that still waits")
        self.views[person, "page", view.case] = view, len(expected.authors), expected.follow_ups
        self.check(view.case)
        if self.random.random() < 0.8:
            await self.send(person, "page", view.case, "approve")
            self.seen["the next case"] += expected.closed

    async def approve_together(self, case):
        """Tick a listed case or two, and one that is not listed. Other people may act before the form is sent."""
        person = self.random.choice([name for name in (*GROUPS, "senior") if name not in self.revoked])
        page = self.routes[person]["page"]
        hidden, listed = await page.look_at_batch()
        eligible = person in ("analyst", "senior")
        require(eligible or not listed, "only a person's own cases are listed")
        require(not any(name.startswith("match") for name in listed), "a case with an objection is not listed")
        view = await page.look(case)
        hidden = hidden if listed else {"token": view.form["token"], "page_id": view.form["page_id"]}
        shown = dict(list(listed.items())[:2])
        shown.setdefault(case, listed.get(case) or (" ".join([view.version, *view.exceptions]), view.disposition))
        seen = {name: (len(self.cases[name].authors), self.cases[name].follow_ups) for name in shown}
        meanwhile = self.random.random()
        if meanwhile < 0.15:
            await self.take_step(next(iter(shown)))
        elif meanwhile < 0.5 and "senior" not in self.revoked:
            changed = next(iter(shown))
            self.views["senior", "page", changed] = await self.look("senior", "page", changed)
            await self.send("senior", "page", changed, self.random.choice(["add", "correct"]))
        elif meanwhile < 0.65 and not self.revoked:
            self.views[person, "page", case] = await self.look(person, "page", case)
            self.revoked = {person}
            self.docket.revoke(person)
        boxes = {name: box for name, (box, _) in shown.items() if not self.cases[name].closed}
        done, refused = await page.send_batch(hidden, boxes)
        require(sorted([*done, *refused]) == sorted(boxes), "a batch reports on every case")
        for name in boxes:
            expected = self.cases[name]
            reasons = {
                "revoked": person in self.revoked,
                "ineligible": not eligible,
                "stale": seen[name][0] != len(expected.authors),
                "pending": expected.pending,
                "objection": name.startswith("match") or expected.suggestions,
            }
            reason = next((reason for reason, holds in reasons.items() if holds), None)
            self.seen["batch", reason or ("allowed" if name in done else "other")] += 1
            if name in refused:
                require(
                    reason or name not in listed or seen[name][1] != expected.follow_ups, "a plain case is approved"
                )
                self.check_refusal(person, name, refused[name])
                continue
            require(not reason, f"a batch refuses a case if {reason}")
            self.effects.append((name, shown[name][1]))
            expected.authors.append(person)
            expected.closed = True
        for name in boxes:
            self.check(name)

    def fields(self, step, case, route):
        words, expected = f"Think again ({next(self.numbers)}).", self.cases[case]
        if step == "correct":
            repeats = expected.corrected_to and self.random.random() < 0.3
            value = expected.corrected_to if repeats else next(self.referrals)
            if route == "page" and self.random.random() < 0.15:
                value = "shred"
            return {"proposition": "It is so.", "subject": "disposition", "value": value}
        if step == "add":
            return {"source": self.random.choice(["list", "import"]), "content": words, "trust": "internal"}
        if step in ("accept", "decline"):
            return {"suggestion": next(iter(self.docket.case(case)._board().suggestions))}
        if step == "approve":
            return {"pick:disposition": "close"} if route == "page" and self.random.random() < 0.25 else {}
        return {"note": words}

    def snapshot(self, name):
        case = self.docket.case(name)
        return case.action, case.claims, case.sources, [found for found in case.exceptions if not found.suggestion]

    async def until(self, case, sending, *, recorded):
        """Send a step, and return as soon as it is answered, or is on record and waits for a model that hangs."""
        task = asyncio.ensure_future(sending)
        while not task.done():
            if case in triage.WAITING and recorded():
                self.hanging.setdefault(case, []).append(task)
                return False, ""
            await asyncio.wait([task], timeout=0.005)
        return task.result()

    async def without_follow_up(self, case, sending):
        board = self.docket.case(case)._board
        last = board().step_to_follow
        return await self.until(case, sending, recorded=lambda: board().step_to_follow != last)

    async def with_follow_up(self, case, sending, *, is_step=True):
        if self.random.random() < 0.5:
            triage.HANGING.add(case)
        if is_step:
            refused, message = await self.without_follow_up(case, sending)
        else:
            refused, message = await self.until(case, sending, recorded=lambda: True)
        if case not in self.hanging:
            triage.HANGING.discard(case)
            require(refused or not message, f"a follow-up runs while another case's model hangs, but: {message}")
            self.cases[case].follow_ups += not refused
            self.seen["beside a hanging model"] += bool(self.hanging and not refused)
        return refused, message

    async def follow_up(self, case):
        if case in self.hanging:
            return
        if self.hanging or self.random.random() < 0.5:
            self.onlookers_view.case = case
            await self.with_follow_up(case, self.onlooker.send(self.onlookers_view, "follow-up"), is_step=False)
        else:
            async with Docket(self.docket.folder) as docket:
                await docket.follow_up(docket.case(case))
            self.cases[case].follow_ups += 1
        self.cases[case].pending = case in self.hanging

    async def catch_up(self, case):
        """Let a hanging model answer, or follow up a step that was taken through the API."""
        case = next(iter(self.hanging), case)
        expected = self.cases[case]
        if case not in self.hanging:
            if expected.pending:
                await self.follow_up(case)
            return
        triage.HANGING.discard(case)
        await asyncio.gather(*self.hanging.pop(case))
        self.onlookers_view.case = case
        await self.onlooker.send(self.onlookers_view, "follow-up")
        expected.pending, expected.follow_ups = False, expected.follow_ups + 1
        self.check(case)
