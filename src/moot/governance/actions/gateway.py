"""The gateway: the one judgement that stands between a proposal and its effect. It denies by default."""

import re
from functools import lru_cache
from typing import Any

from moot.governance.actions.blockers import exceptions
from moot.governance.claims.selector import sound, support
from moot.governance.events import Enrolled
from moot.governance.state.action import Action, Ruling
from moot.governance.state.board import Board
from moot.governance.state.claim import Check
from moot.util.errors import MootError, import_extra

_ANYONE = "(any approver)"


@lru_cache(maxsize=16)
def parse_policy(text: str) -> Any:
    cedar = import_extra("cedarpy", "governance")
    try:
        return cedar.PolicySet.from_str(text)
    except ValueError as error:
        raise MootError(f"The policy is not valid Cedar: {error}") from error


def overreach(board: Board, action: Action) -> str | None:
    """Why this role may not even propose this, whatever the policy says."""
    role = next((role for role in board.setup.roles if role.name == action.proposer), None)
    if role is None or action.name not in role.actions:
        return f"{action.proposer} may not propose {action.name}."
    if role.name in board.disabled:
        return f"{role.name} is disabled."
    wanted = board.setup.arguments[action.name]
    if {name: _type(value) for name, value in action.arguments.items()} != wanted:
        listed = ", ".join(f"{name} ({kind})" for name, kind in wanted.items())
        return f"{action.name} takes exactly these arguments: {listed or 'none'}."
    return None


def _type(value: object) -> str:
    if isinstance(value, list):
        return "list" if all(isinstance(item, str) for item in value) else "mixed list"
    return type(value).__name__


def unmet(board: Board, action: Action, check: Check | None) -> list[str]:
    posts = board.posts
    reasons = [
        f"Precondition {name} is {post.verdict if post.state == 'live' else post.state}."
        if (post := posts.get(name))
        else f"Precondition {name} is no claim of this case."
        for name in action.preconditions
        if name not in posts or not sound(posts[name])
    ]
    if check and check.verdict != "verified":
        reasons.append(f"The action's own check is {check.verdict}. {check.detail}".strip())
    return reasons


def conflicted(board: Board, action: Action, person: str) -> bool:
    return person.casefold() in (action.proposer.casefold(), board.role(action.proposer).owner.strip().casefold())


def _context(board: Board, action: Action, approver: Enrolled | None) -> dict[str, Any]:
    posts = board.posts
    needed = [posts[name] for name in action.preconditions]
    behind = support(board, needed) if needed else None
    return {
        "arguments": action.arguments,
        "purpose": action.purpose,
        # The application may have drawn on any claim to make the action, so all of them count.
        "trust": board.trust_of([*board.read_by(action.proposer), *posts]),
        "verified": len(needed),
        "sources": len(behind.sources) if behind else 0,
        "families": len(behind.families) if behind else 0,
        "approved": approver is not None,
        "approver": approver.name if approver else "",
        "groups": list(approver.groups) if approver else [],
        "contributors": sorted(board.people),
    }


def policy_says(board: Board, action: Action, approver: Enrolled | None) -> tuple[bool, str]:
    principal = {"type": "Role", "id": action.proposer}
    resource = {"type": "Case", "id": action.case}
    answer = import_extra("cedarpy", "governance").is_authorized(
        {
            "principal": principal,
            "action": {"type": "Action", "id": action.name},
            "resource": resource,
            "context": _context(board, action, approver),
        },
        parse_policy(board.setup.policy),
        [
            {"uid": principal, "attrs": {"owner": board.role(action.proposer).owner}, "parents": []},
            {"uid": resource, "attrs": {"subject": action.subject}, "parents": []},
        ],
    )
    # Cedar skips a policy that it cannot evaluate, which would quietly lift a `forbid`.
    if answer.diagnostics.errors:
        return False, f"The policy could not be evaluated: {min(answer.diagnostics.errors)}"
    labels = answer.diagnostics.id_annotations_by_reason
    named = ", ".join(sorted(f'policy "{labels.get(reason) or reason}"' for reason in answer.diagnostics.reasons))
    if answer.allowed:
        return True, f"Permitted by {named}."
    return False, f"Forbidden by {named}." if named else "No policy permits it."


def eligible(board: Board, action: Action) -> list[str]:
    """Whose decision it is."""
    return [
        name
        for name, approver in board.approvers.items()
        if not conflicted(board, action, name) and policy_says(board, action, approver)[0]
    ]


def rule(board: Board, action: Action, check: Check | None, approver: Enrolled | None = None) -> Ruling:
    """A pure function of its arguments, so that an audit can take it again."""
    if reason := overreach(board, action):
        return Ruling("denied", (reason,))
    if reasons := unmet(board, action, check):
        return Ruling("denied", tuple(reasons))
    permitted, why = policy_says(board, action, approver)
    if approver:
        if conflicted(board, action, approver.name):
            return Ruling("denied", (f"{approver.name} answers for the proposer, so someone else must approve.",))
        return Ruling("allowed" if permitted else "denied", (why,))
    held = [] if permitted else [f"Without a person's approval: {why[0].lower()}{why[1:]}"]
    if count := len(exceptions(board)):
        held.append(f"{count} exception{' is' if count == 1 else 's are'} open.")
    if board.people:
        held.append("A person has taken up the case.")
    if not held:
        return Ruling("allowed", (why,))
    if permitted or eligible(board, action) or _someone_could(board, action):
        return Ruling("needs approval", tuple(held))
    return Ruling("denied", (policy_says(board, action, Enrolled(_ANYONE, ""))[1],))


def _someone_could(board: Board, action: Action) -> bool:
    """Whether a person who is yet to be enrolled could approve: any text in the policy may be a name or a group."""
    texts = tuple(dict.fromkeys(re.findall(r'(?<!::)"([^"\\]*)"|::"[^"]*"', board.setup.policy)))
    people = [Enrolled(_ANYONE, ""), Enrolled(_ANYONE, "", texts), *(Enrolled(text, "", (text,)) for text in texts)]
    return any(policy_says(board, action, person)[0] for person in people)
