"""The board: the state of one case, folded from its events and from nothing else."""

from collections.abc import Iterable
from datetime import UTC, date, datetime

from msgspec.structs import replace

from moot.governance import events as e
from moot.governance.state.action import Action
from moot.governance.state.claim import Post
from moot.governance.state.role import Role
from moot.governance.state.source import Source, Trust, lowest
from moot.util.errors import MootError, did_you_mean

_CHANGES = (e.Opened, e.Added, e.Posted, e.Checked, e.Blocked, e.Escalated, e.Proposed, e.Stopped)
"""The events that make a new version, and so void an approval."""


def source_id(version: str) -> str:
    return version.partition("@")[0]


class Board:
    def __init__(self, entries: Iterable[e.Entry] = (), *, today: date | None = None) -> None:
        self.today = today or datetime.now(UTC).date()
        self.entries: list[e.Entry] = []
        self.docket = ""
        self.setup = e.Configured()
        self.approvers: dict[str, e.Enrolled] = {}
        self.disabled: dict[str, str] = {}

        self.case = ""
        self.opened = e.Opened("", "", (self.today, self.today), "")
        self.version = ""
        """The hash of the last event that changed the board."""
        self.changes = 0
        self.versions: dict[str, Source] = {}
        """Every version of every source, by a name such as `ledger@2`."""
        self.current: dict[str, str] = {}
        self.shown: dict[str, dict[str, str | None]] = {}
        self.heard: dict[str, dict[str, None]] = {}
        self.tools: dict[str, dict[str, str]] = {}
        """For each role, the source versions that its tools returned, with the tool's name."""
        self.once_verified: set[str] = set()
        self.corrected: set[str] = set()
        self.people: set[str] = set()
        """Who has added to the case, or sent it back."""
        self.action: Action | None = None
        self.ruled: e.Ruled | None = None
        self.ruled_version = ""
        self.decided: e.Decided | None = None
        self.running = False
        self.receipt: str | None = None
        self._posts: dict[str, Post] = {}
        self._superseded: set[str] = set()
        for entry in entries:
            self.apply(entry)

    def apply(self, entry: e.Entry) -> None:
        event = entry.event
        if entry.case:
            self.entries.append(entry)
            self._apply_evidence(event, entry.case)
            self._apply_authority(event)
        else:
            self._apply_docket(event)
        if isinstance(event, _CHANGES) or (isinstance(event, e.Decided) and event.decision == "returned"):
            self.version = entry.hash
            self.changes += 1

    def _apply_docket(self, event: e.Event) -> None:
        match event:
            case e.Created():
                self.docket = event.docket
            case e.Configured():
                self.setup = event
            case e.Enrolled():
                self.approvers[event.name] = event
            case e.Revoked():
                self.approvers.pop(event.name, None)
            case e.Switched(enabled=True):
                self.disabled.pop(event.role, None)
            case e.Switched():
                self.disabled[event.role] = event.reason

    def _apply_evidence(self, event: e.Event, case: str) -> None:
        match event:
            case e.Opened():
                self.case, self.opened = case, event
            case e.Added(source=source):
                number = 1 + sum(known.id == source.id for known in self.versions.values())
                self.current[source.id] = f"{source.id}@{number}"
                self.versions[self.current[source.id]] = source
                self.people.update(filter(None, [event.person]))
            case e.Read():
                self.shown.setdefault(event.role, {}).update(event.sources)
                self.heard.setdefault(event.role, {}).update(dict.fromkeys(event.claims))
            case e.Used():
                self.tools.setdefault(event.role, {})[event.source] = event.tool
            case e.Posted(post=post):
                self._posts[post.id] = post
                if post.by_person:
                    self.people.add(post.sender)
                if post.supersedes:
                    self._superseded.add(post.supersedes)
                    self.corrected.update([post.supersedes] if post.by_person else [])
            case e.Checked():
                post = self._posts[event.claim]
                checks = {check.name: check for check in (*post.checks, *event.checks)}
                self._posts[post.id] = post = replace(post, checks=tuple(checks.values()))
                if post.verdict == "verified":
                    self.once_verified.add(post.id)

    def _apply_authority(self, event: e.Event) -> None:
        match event:
            case e.Proposed():
                self.action, self.ruled = event.action, None
            case e.Ruled(stage="proposal"):
                self.ruled, self.ruled_version = event, self.version
            case e.Decided():
                self.decided = event
                self.people.update([event.by] if event.decision == "returned" else [])
            case e.Started():
                self.running = True
            case e.Executed():
                self.running, self.receipt = False, event.receipt
            case e.Stopped():
                self.running = False

    @property
    def sources(self) -> dict[str, Source]:
        return {name: self.versions[version] for name, version in self.current.items()}

    @property
    def posts(self) -> dict[str, Post]:
        """Every claim ever posted, in order, each in its present state."""
        posts: dict[str, Post] = {}
        for post in self._posts.values():
            if post.id in self._superseded:
                post = replace(post, state="superseded")
            elif self._expired(post, posts):
                post = replace(post, state="expired")
            posts[post.id] = post
        return posts

    def _expired(self, post: Post, earlier: dict[str, Post]) -> bool:
        # A claim that names no basis may rest on anything that its sender read.
        basis = [*post.cites, *post.rests_on] or post.read
        return (post.expires is not None and post.expires < self.today) or any(
            earlier[name].state == "expired" or (name in post.rests_on and earlier[name].state != "live")
            if name in earlier
            else self.current[source_id(name)] != name
            for name in basis
        )

    def role(self, name: str) -> Role:
        roles = {role.name: role for role in self.setup.roles}
        if name not in roles:
            raise MootError(f"There is no role {name!r}. {did_you_mean(str(name), roles)}")
        return roles[name]

    def read_by(self, role: str) -> tuple[str, ...]:
        return (*self.shown.get(role, {}), *self.heard.get(role, {}))

    def trust_of(self, read: Iterable[str]) -> Trust:
        return lowest((self._posts.get(name) or self.versions[name]).trust for name in read)

    def text_shown(self, role: str, version: str) -> str:
        shown = self.shown.get(role, {}).get(version)
        return self.versions[version].text if shown is None else shown

    @property
    def closed(self) -> bool:
        return self.receipt is not None or (self.decided is not None and self.decided.decision == "rejected")
