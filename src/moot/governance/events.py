"""All that can happen in a docket. Every state is a fold of these, so a new field needs a default."""

from datetime import date
from typing import Any, Literal

from msgspec import Struct

from moot.governance.state.action import Action, Ruling
from moot.governance.state.claim import Check, Post
from moot.governance.state.role import Role
from moot.governance.state.source import Source
from moot.records.call import Message, Usage


class Code(Struct, frozen=True):
    """Where a function of the application lives, and the hash of its file."""

    reference: str
    base: str
    file: str
    hash: str


class _Event(Struct, frozen=True, tag=str.lower, tag_field="event", omit_defaults=True):
    pass


class Created(_Event, frozen=True):
    docket: str


class Configured(_Event, frozen=True):
    roles: tuple[Role, ...] = ()
    policy: str = ""
    models: dict[str, Any] = {}
    arguments: dict[str, dict[str, str]] = {}
    """For each effect, the names of its arguments' types."""
    code: dict[str, Code | None] = {}
    """By purpose, such as `run:post_entry`. None for a function that another process cannot import."""


class Enrolled(_Event, frozen=True):
    name: str
    key: str
    groups: tuple[str, ...] = ()


class Revoked(_Event, frozen=True):
    name: str


class Switched(_Event, frozen=True):
    role: str
    enabled: bool
    reason: str = ""


class Signed(_Event, frozen=True):
    """A decision record."""

    by: str
    record: str
    results: str
    fingerprints: dict[str, str]
    note: str = ""
    signature: str = ""


class Opened(_Event, frozen=True):
    task: str
    subject: str
    period: tuple[date, date]
    salt: str
    """Keys this case's pseudonyms."""


class Added(_Event, frozen=True):
    source: Source
    hash: str
    person: str = ""


class Read(_Event, frozen=True):
    """A transfer into a role's scope."""

    role: str
    sources: dict[str, str | None]
    """Each source version, with the text as shown if that is not the whole source."""
    claims: tuple[str, ...] = ()
    crossed: tuple[str, ...] = ()
    """The claims that came from a wider scope."""
    removed: tuple[str, ...] = ()
    pseudonymised: tuple[str, ...] = ()


class Called(_Event, frozen=True):
    role: str
    model: str
    prompt: tuple[Message, ...]
    reply: str
    usage: Usage
    calls: tuple[str, ...] = ()


class Used(_Event, frozen=True):
    role: str
    tool: str
    arguments: str
    source: str
    """The source version that holds what the tool returned."""


class Answered(_Event, frozen=True):
    role: str
    question: str
    """A hash of the question and of what could change its answer."""
    claims: tuple[str, ...]
    failure: str = ""
    """Why its reply gave no claims."""


class Posted(_Event, frozen=True):
    post: Post


class Checked(_Event, frozen=True):
    claim: str
    checks: tuple[Check, ...]


class Blocked(_Event, frozen=True):
    """A role tried what it may not."""

    role: str
    breach: Literal["scope", "flood", "tool", "action", "claim"]
    detail: str


class Failed(_Event, frozen=True):
    """A role gave no answer, and its fallback took over."""

    role: str
    cause: str
    fallback: str


class Escalated(_Event, frozen=True):
    reason: str


class Proposed(_Event, frozen=True):
    action: Action


class Ruled(_Event, frozen=True):
    action: str
    ruling: Ruling
    stage: Literal["proposal", "approval", "execution"]
    approver: str = ""
    check: Check | None = None


class Decided(_Event, frozen=True):
    by: str
    decision: Literal["approved", "rejected", "returned"]
    action: str
    version: str
    note: str = ""
    accepted: tuple[str, ...] = ()
    resolved: dict[str, str] = {}
    signature: str = ""


class Declined(_Event, frozen=True):
    """A person's decision was not taken."""

    by: str
    reason: str


class Started(_Event, frozen=True):
    action: str


class Executed(_Event, frozen=True):
    action: str
    receipt: str


class Stopped(_Event, frozen=True):
    """The effect did not happen, or nobody can tell."""

    action: str
    reason: str


Event = (
    Created | Configured | Enrolled | Revoked | Switched | Signed
    | Opened | Added | Read | Called | Used | Answered | Posted | Checked | Blocked | Failed | Escalated
    | Proposed | Ruled | Decided | Declined | Started | Executed | Stopped
)  # fmt: skip


class Entry(Struct, frozen=True):
    """An event in its place in the chain. The case is empty for an event of the whole docket."""

    number: int
    case: str
    at: str
    event: Event
    hash: str
