"""The board: the state of one case, rebuilt from its events and nothing else."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import TypeVar

from msgspec.structs import replace

from moot.governance.state import events as e
from moot.governance.state.action import Action
from moot.governance.state.claim import Post
from moot.governance.state.role import Role
from moot.governance.state.source import Source, Trust, lowest_trust
from moot.util.errors import MootError, did_you_mean

E = TypeVar("E", bound=e.Event)
_CHANGES = (
    e.CaseOpened,
    e.SourceAdded,
    e.ClaimPosted,
    e.ClaimChecked,
    e.RoleBlocked,
    e.CaseEscalated,
    e.ActionProposed,
    e.ActionStopped,
    e.ExceptionCleared,
    e.Contributed,
    e.SuggestionRuled,
)
"""The events that make a new version, and so void an approval."""


def source_id(version: str) -> str:
    return version.partition("@")[0]


class Board:
    def __init__(self, entries: Iterable[e.LogEntry] = ()) -> None:
        self.today = datetime.now(UTC).date()
        self.entries: list[e.LogEntry] = []
        self.docket = ""
        self.rules = 1
        self.revoked_keys: set[tuple[str, str]] = set()
        self.configured = e.DocketConfigured()
        """The setup as the application gave it."""
        self.adoption: e.PolicyAdopted | None = None
        self.config = self.configured
        """The setup in force, in which an adopted policy stands in for the application's."""
        self.approvers: dict[str, e.ApproverEnrolled] = {}
        self.disabled: dict[str, str] = {}

        self.case = ""
        self.header = e.CaseOpened("", "", (self.today, self.today), "")
        self.version = ""
        """The hash of the last event that changed the board."""
        self.versions: dict[str, Source] = {}
        """Every version of every source, by a name such as `ledger@2`."""
        self.current: dict[str, str] = {}
        """The latest version of each source, by the source's id."""
        self.sources_shown: dict[str, dict[str, str | None]] = {}
        """For each role, the source versions shown to it, with the text as shown if that was redacted."""
        self.claims_shown: dict[str, dict[str, None]] = {}
        self.tool_sources: dict[str, dict[str, str]] = {}
        """For each role, the source versions that its tools returned, with the tool's name."""
        self.once_verified: set[str] = set()
        self.corrected: set[str] = set()
        self.contributors: set[str] = set()
        """The people who have added to the case or sent it back."""
        self.steps: dict[int, str] = {}
        """Who took each step that changed the case, by the number of its event."""
        self.suggestions: dict[str, e.Contributed] = {}
        """The suggestions that nobody has ruled on, by their exceptions' ids."""
        self.cleared: set[str] = set()
        self.step_to_follow = 0
        """The number of the latest step that the application should take account of."""
        self.followed_through = 0
        self.action: Action | None = None
        self.proposal_ruling: e.GatewayRuled | None = None
        self.ruling_version = ""
        self.last_decision: e.ApproverDecided | None = None
        self.running = False
        self.receipt: str | None = None
        self._posts: dict[str, Post] = {}
        self._superseded: set[str] = set()
        for entry in entries:
            self.apply(entry)

    def apply(self, entry: e.LogEntry) -> None:
        event = entry.event
        if entry.case:
            self.entries.append(entry)
            self._apply_evidence(event, entry.case)
            self._apply_authority(event)
            self._apply_step(event, entry.number)
        else:
            self._apply_docket(event)
        if isinstance(event, _CHANGES) or (isinstance(event, e.ApproverDecided) and event.decision == "returned"):
            self.version = entry.hash

    def _apply_docket(self, event: e.Event) -> None:
        match event:
            case e.DocketCreated():
                self.docket, self.rules = event.docket, event.rules
            case e.RulesAdopted():
                self.rules = max(self.rules, event.rules)
            case e.DocketConfigured():
                self.configured = event
                self._set_config()
            case e.PolicyAdopted():
                self.adoption = None if event.policy is None else event
                self._set_config()
            case e.ApproverEnrolled():
                self.approvers[event.name] = event
            case e.ApproverRevoked() if event.name in self.approvers:
                self.revoked_keys.add((event.name, self.approvers.pop(event.name).key))
            case e.RoleSwitched(enabled=True):
                self.disabled.pop(event.role, None)
            case e.RoleSwitched():
                self.disabled[event.role] = event.reason

    def _set_config(self) -> None:
        self.config = replace(self.configured, policy=self.adoption.policy) if self.adoption else self.configured

    def _apply_evidence(self, event: e.Event, case: str) -> None:
        match event:
            case e.CaseOpened():
                self.case, self.header = case, event
            case e.SourceAdded(source=source):
                number = 1 + sum(known.id == source.id for known in self.versions.values())
                self.current[source.id] = f"{source.id}@{number}"
                self.versions[self.current[source.id]] = source
                self.contributors.update(filter(None, [event.person]))
            case e.EvidenceShown():
                self.sources_shown.setdefault(event.role, {}).update(event.sources)
                self.claims_shown.setdefault(event.role, {}).update(dict.fromkeys(event.claims))
            case e.ToolUsed():
                self.tool_sources.setdefault(event.role, {})[event.source] = event.tool
            case e.ClaimPosted(post=post):
                self._posts[post.id] = post
                if post.by_person:
                    self.contributors.add(post.sender)
                if post.supersedes:
                    self._superseded.add(post.supersedes)
                    self.corrected.update([post.supersedes] if post.by_person else [])
            case e.ClaimChecked():
                post = self._posts[event.claim]
                checks = {check.name: check for check in (*post.checks, *event.checks)}
                self._posts[post.id] = post = replace(post, checks=tuple(checks.values()))
                if post.verdict == "verified":
                    self.once_verified.add(post.id)

    def _apply_authority(self, event: e.Event) -> None:
        match event:
            case e.ActionProposed():
                self.action, self.proposal_ruling = event.action, None
            case e.GatewayRuled(stage="proposal"):
                self.proposal_ruling, self.ruling_version = event, self.version
            case e.ApproverDecided():
                self.last_decision = event
                self.contributors.update([event.by] if event.decision == "returned" else [])
            case e.ActionStarted():
                self.running = True
            case e.ActionExecuted():
                self.running, self.receipt = False, event.receipt
            case e.ActionStopped():
                self.running = False

    def _apply_step(self, event: e.Event, number: int) -> None:
        if isinstance(event, e.ApproverDecided | e.Contributed | e.SuggestionRuled):
            self.steps[number] = event.by
        match event:
            case e.Contributed(suggested=True):
                self.suggestions[f"suggestion-{number}"] = event
                self.contributors.add(event.by)
            case e.SuggestionRuled():
                del self.suggestions[event.suggestion]
                self.step_to_follow = number if event.accepted else self.step_to_follow
            case e.Contributed() | e.ApproverDecided(decision="returned") if self.rules > 1:
                self.step_to_follow = number
            case e.FollowedUp():
                self.followed_through = max(self.followed_through, event.through)
            case e.ExceptionCleared():
                self.cleared.add(event.exception)

    @property
    def awaits_follow_up(self) -> bool:
        """Whether the application has yet to take account of a person's step, and so may replace the action."""
        return self.step_to_follow > self.followed_through and "on_review" in self.config.code and not self.closed

    @property
    def sources(self) -> dict[str, Source]:
        return {name: self.versions[version] for name, version in self.current.items()}

    @property
    def posts(self) -> dict[str, Post]:
        """Every claim ever posted, in order, each with its current state."""
        posts: dict[str, Post] = {}
        for post in self._posts.values():
            if post.id in self._superseded:
                post = replace(post, state="superseded")
            elif self._expired(post, posts):
                post = replace(post, state="expired")
            posts[post.id] = post
        return posts

    @property
    def choices(self) -> dict[str, tuple[str, ...]]:
        """The values that a person may pick, for each subject that has a list of them."""
        events = self.events(e.ChoicesOffered)
        asked: dict[str, tuple[str, ...]] = {}
        for event in events:
            asked[event.subject] = tuple(dict.fromkeys([*asked.get(event.subject, ()), *event.choices]))
        offered = {event.subject: event.choices for event in events if not event.asked}
        return {subject: values for subject, values in (asked | offered).items() if values}

    @property
    def live_posts(self) -> list[Post]:
        return [post for post in self.posts.values() if post.state == "live"]

    def posts_by(self, sender: str) -> list[Post]:
        return [post for post in self.posts.values() if post.sender == sender]

    def _expired(self, post: Post, earlier: dict[str, Post]) -> bool:
        # A claim that cites nothing is assumed to depend on everything that its sender read.
        basis = [*post.cites, *post.rests_on] or post.read
        return (post.expires is not None and post.expires < self.today) or any(
            earlier[name].state == "expired" or (name in post.rests_on and earlier[name].state != "live")
            if name in earlier
            else self.current[source_id(name)] != name
            for name in basis
        )

    def events(self, kind: type[E]) -> list[E]:
        return [entry.event for entry in self.entries if isinstance(entry.event, kind)]

    def role(self, name: str) -> Role:
        roles = {role.name: role for role in self.config.roles}
        if name not in roles:
            raise MootError(f"There is no role {name!r}. {did_you_mean(str(name), roles)}")
        return roles[name]

    def read_by(self, role: str) -> tuple[str, ...]:
        """Return the source versions and claim ids that a role has been shown."""
        return (*self.sources_shown.get(role, {}), *self.claims_shown.get(role, {}))

    def trust_of(self, read: Iterable[str]) -> Trust:
        return lowest_trust((self._posts.get(name) or self.versions[name]).trust for name in read)

    def text_shown(self, role: str, version: str) -> str:
        shown = self.sources_shown.get(role, {}).get(version)
        return self.versions[version].text if shown is None else shown

    @property
    def closed(self) -> bool:
        rejected = self.last_decision is not None and self.last_decision.decision == "rejected"
        return rejected or self.receipt is not None
