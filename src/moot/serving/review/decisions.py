"""Applying an approver's form, and then running the action or the application's follow-up."""

import asyncio
from pathlib import Path

from moot.governance.approver import Approver
from moot.governance.case import Case
from moot.governance.docket import Docket
from moot.governance.state.claim import Claim, Quote
from moot.governance.state.source import Source
from moot.serving.pages.access import Login
from moot.serving.pages.site import Fields
from moot.serving.review.follow_ups import FollowUps
from moot.util.errors import MootError


async def apply_step(folder: Path, follow_ups: FollowUps, login: Login, fields: Fields) -> str:
    """Record a step and follow it up. Raises MootError if nothing was recorded, and returns any later error's text."""
    step, case = fields.get("step", ""), fields.get("case", "")
    needs_follow_up = await asyncio.to_thread(_take_step, folder, login, fields)
    try:
        if step in ("approve", "execute"):
            await asyncio.to_thread(_execute, folder, case)
        elif needs_follow_up:
            await follow_ups.run(case)
    except Exception as error:
        cause = error if isinstance(error, MootError) else f"{type(error).__name__}: {error}"
        return f"That is on record, but the application could not go on. {cause}"
    return ""


def _take_step(folder: Path, login: Login, fields: Fields) -> bool:
    """Record the step, and return whether it calls for a follow-up."""
    with Docket(folder) as docket:
        case = docket.case(fields.get("case", ""))
        step, earlier = fields.get("step", ""), case._board().step_to_follow
        _record(docket.sign_in(login.name, login.secret), case, step, fields)
        board = case._board()
        return board.awaits_follow_up and (step == "follow-up" or board.step_to_follow != earlier)


def _execute(folder: Path, case: str) -> None:
    with Docket(folder) as docket:
        docket.case(case).execute()


def _record(approver: Approver, case: Case, step: str, fields: Fields) -> None:
    version, note = fields.get("version", ""), fields.get("note", "").strip()
    match step:
        case "approve":
            resolved, accepted = _with_prefix(fields, "resolved:"), list(_with_prefix(fields, "accepted:"))
            approver.approve(case, version=version, resolved=resolved, accepted=accepted, note=note)
        case "reject":
            approver.reject(case, version=version, note=note)
        case "return":
            approver.ask_for_more(case, version=version, note=note)
        case "add":
            approver.add(case, _parse_source(fields, case), version=version)
        case "correct":
            approver.correct(case, _parse_claim(fields), version=version)
        case "accept" | "decline":
            approver.rule_on(case, fields.get("suggestion", ""), version=version, accept=step == "accept", note=note)
        case "execute" | "follow-up":
            # These only carry on what was decided before, so any present approver may ask.
            pass
        case _:
            raise MootError("That is not a step that this page offers.")


def _with_prefix(fields: Fields, prefix: str) -> dict[str, str]:
    return {name.removeprefix(prefix): value for name, value in fields.items() if name.startswith(prefix)}


def _parse_source(fields: Fields, case: Case) -> Source:
    name, text = fields.get("source", "").strip(), fields.get("content", "")
    if not text.strip():
        raise MootError("A source needs some text.")
    if name in case.sources and case.sources[name].rows:
        raise MootError(f"Source {name!r} holds records, which a text cannot replace. Give it another id.")
    dates = {key: fields.get(key) or None for key in ("valid_from", "valid_until")}
    return Source(name, text, trust=fields.get("trust", ""), **dates)  # type: ignore[arg-type]


def _parse_claim(fields: Fields) -> Claim:
    subject, value, quote = (fields.get(key, "").strip() for key in ("subject", "value", "quote"))
    if value and not subject:
        raise MootError("Choose the point that this value settles.")
    if not (subject or quote or fields.get("supersedes")):
        raise MootError(
            "That correction would change nothing. Give a point and its value, a quote, or a claim to replace."
        )
    return Claim(
        fields.get("proposition", "").strip(),
        subject=subject,
        value=value,
        quotes=[Quote(fields.get("quoted", ""), quote)] if quote else [],
        supersedes=fields.get("supersedes") or None,
    )
