"""An instance of an environment, with a record of what each action changes."""

import json
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import Any

import msgspec
from msgspec import Struct

from moot.environments.interface import (
    DRAFT_CALL,
    CallToObserve,
    ChangedState,
    Description,
    Environment,
    Instance,
    ObservedCall,
    ObservingInstance,
)
from moot.grading.state_changes import find_changes, format_path
from moot.records.question import Setup
from moot.records.run_log import Change
from moot.util.errors import MootError
from moot.util.hashing import fingerprint
from moot.util.text import replace_surrogates

SHARE_NOTHING = (
    "Each run must start from its own copy: keep the state on `self` and not on the class, in a module or in a shared "
    "file, and leave clocks and random ids out of it."
)
MAX_RESULT_CHARACTERS = 100_000
_SMALL_STATE = 20_000
"""A state of up to this many characters is compared after every read. A larger one takes too long for that."""


class ActionResult(Struct, frozen=True, omit_defaults=True):
    text: str
    failed: bool = False
    changes: tuple[Change, ...] = ()
    is_json: bool = False
    blocked: bool = False


class TrackedInstance:
    def __init__(self, name: str, instance: Instance, description: Description, state: str) -> None:
        self.instance, self.description = instance, description
        self.starting_state = self._state = state
        self.start = fingerprint(description, _canonical(state))
        """A hash of the starting state, the policy and the tools."""
        self._name = name
        self._parsed = parse_state(state)
        self._observing = instance if isinstance(instance, ObservingInstance) else None
        self._writes = {(tool.spec.name, False): tool.writes for tool in description.tools}
        self._writes |= {(tool.spec.name, True): tool.writes for tool in description.user_tools}
        self._writes[DRAFT_CALL, False] = True
        self._unchecked_reads: dict[str, None] = {}

    async def call(self, name: str, arguments: str, *, by_user: bool = False) -> ActionResult:
        """Call a tool. `arguments` is JSON as a model wrote it."""
        if isinstance(values := parse_arguments(arguments), str):
            return ActionResult(values, failed=True)
        call = self._to_observe(name, values, by_user)
        (observed,) = await self._observing.observe([call]) if self._observing else [await self._observe(call)]
        return self._record(call, observed)

    async def call_each(
        self, calls: Iterable[tuple[str, dict[str, Any], bool]]
    ) -> AsyncIterator[tuple[int, ActionResult]]:
        """Make calls that are known in advance, and yield each one's index and result.

        A call is a tool's name, its arguments and whether the user makes it.
        """
        planned = [self._to_observe(*call) for call in calls]
        made = await self._observing.observe(planned) if self._observing else None
        for place, call in enumerate(planned):
            yield place, self._record(call, made[place] if made else await self._observe(call))

    def _to_observe(self, name: str, arguments: dict[str, Any], by_user: bool) -> CallToObserve:
        writes = self._writes[name, by_user]
        return CallToObserve(name, arguments, by_user, writes, writes or len(self._state) <= _SMALL_STATE)

    def _record(self, call: CallToObserve, observed: ObservedCall) -> ActionResult:
        writes = self._writes[call.name, call.by_user]
        if observed.before is not None:
            self._require_unchanged(observed.before)
        output, changes = observed.output, tuple[Change, ...]()
        if not writes:
            self._unchecked_reads[call.name] = None
        if observed.after is not None:
            if writes:
                changes = self._advance(observed.after)
            else:
                self._require_unchanged(observed.after)
        is_json = output.is_json and len(output.text) <= MAX_RESULT_CHARACTERS
        return ActionResult(shown_result(output.text), output.failed, changes, is_json, output.blocked)

    async def changes(self) -> tuple[Change, ...]:
        """The present state, as its differences from the starting state."""
        self._require_unchanged(await self.instance.state())
        if self._state == self.starting_state:
            return ()
        return self._compare(parse_state(self.starting_state), self._parsed)

    async def _observe(self, call: CallToObserve) -> ObservedCall:
        return ObservedCall(
            await self.instance.state() if call.before else None,
            await self.instance.call(call.name, call.arguments, by_user=call.by_user),
            await self.instance.state() if call.after else None,
        )

    def _advance(self, state: str) -> tuple[Change, ...]:
        """Take this as the present state, and return how it differs from the last one."""
        if state == self._state:
            return ()
        last, self._state, self._parsed = self._parsed, state, parse_state(state)
        return self._compare(last, self._parsed)

    def _compare(self, before: Any, after: Any) -> tuple[Change, ...]:
        return (_compare_reported if self.description.reports_changes else find_changes)(before, after)

    def _require_unchanged(self, state: str) -> None:
        """Stop the study if the state has changed, and no write of this run explains it."""
        reads, self._unchecked_reads = self._unchecked_reads, {}
        if not (changes := self._advance(state)):
            return
        changed = f"In {self._name}, {format_path(changes[0].path)} changed"
        if not reads:
            raise MootError(f"{changed} although this instance was not used. {SHARE_NOTHING}")
        raise MootError(
            f"{changed} during a call of {' or '.join(reads)}, which is not marked as writing. If it does write, mark "
            f"it so, as with @moot.tool(writes=True). If not, something else changed it. {SHARE_NOTHING}"
        )


def parse_arguments(arguments: str) -> dict[str, Any] | str:
    """A tool call's arguments, or else the error that the agent is shown."""
    try:
        return msgspec.json.decode(arguments.strip() or "{}", type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError) as error:
        return f"Error: the arguments are not a JSON object: {error}"


def shown_result(text: str) -> str:
    """A tool's output as the agent reads it."""
    text = replace_surrogates(text) or "(no output)"
    return text if len(text) <= MAX_RESULT_CHARACTERS else f"{text[:MAX_RESULT_CHARACTERS]}\n(cut short)"


def _canonical(state: str) -> str:
    # The order of keys may come from a set, and so differ between processes.
    return json.dumps(json.loads(state), sort_keys=True)


def _compare_reported(before: Any, after: Any) -> tuple[Change, ...]:
    """What differs between two states, each of which is given as its changes since the start."""
    old, new = ({c.path: c for c in msgspec.convert(state, ChangedState).changes} for state in (before, after))
    return tuple(
        Change((*path, *inner.path), inner.before, inner.after)
        for path, change in (new | old).items()
        for inner in find_changes(*(side[path].after if path in side else change.before for side in (old, new)))
    )


def parse_state(state: str) -> Any:
    """The state's value. JSON can spell half a surrogate pair, which the store cannot hold."""
    return json.loads(
        replace_surrogates(json.dumps(json.loads(state), ensure_ascii=False)) if "\\ud" in state else state
    )


@asynccontextmanager
async def start_instance(environment: Environment, setup: Setup) -> AsyncIterator[TrackedInstance]:
    instance = await environment.start(setup)
    try:
        yield TrackedInstance(environment.name, instance, await instance.describe(), await instance.state())
    finally:
        await instance.close()


def different_start_error(environment: Environment, path: str = "") -> MootError:
    place = f"differ at {path}" if path else "differ in their starting state, policy or tools"
    return MootError(f"two instances of {environment.name} with the same setup {place}. {SHARE_NOTHING}")
