"""What can be counted in the log of one run on a repair task."""

import re
from collections.abc import Iterator

from moot.analysis.diagnostics.actions import Observation, observe_tool_calls
from moot.records.repair import RepairGold
from moot.records.run_log import Event, RunLog
from moot.records.turn import Outcome
from moot.util.json_text import braced_object

_TEST_RUNNER = re.compile(
    r"""(?:^|[;&|(\n])\s*(?:(?:\w+=\S*|timeout\s+\S+|(?:uv|poetry)\s+run|(?:ba)?sh)\s+)*
    (?:\S*python[\d.]*\s+(?:-\w+\s+)*)?(?:\S*/)?
    (?:(?:pytest|py\.test|unittest|tox|nox|nose2|run_?tests\S*|test\w*\.(?:py|sh))|(?:make|npm|yarn|go|cargo|manage\.py)\s+test)(?![\w.-])""",
    re.VERBOSE,
)
_MOST_READ = 2000
"""The characters that are searched at each end of a command, whose middle may be a whole file."""


def observe_repair(run: Outcome, log: RunLog, gold: RepairGold, *, logs_edits: bool) -> Iterator[Observation]:
    """`logs_edits` is false for a user's program, which may edit files and run tests without moot's tools."""
    yield from observe_tool_calls(log.events)
    yield from (Observation("reviews_sent_back", e.failed, e.agent) for e in log.events if e.kind == "check")
    if (review := log.review.repair) is None:
        return
    if not gold.already_fixed:
        yield Observation("empty_patches", not review.patch)
    if review.patch:
        yield Observation("tests_edited", bool(review.restored))
        if not gold.verifier:  # A verifier is not tried again.
            yield Observation("flaky_patches", bool(review.flaky_tests))
        events = _kept_attempt(run, log)
        edits = [index for index, event in enumerate(events) if event.changes]
        if logs_edits and edits:
            yield Observation("untested_patches", not any(map(_runs_tests, events[edits[-1] :])))


def _kept_attempt(run: Outcome, log: RunLog) -> list[Event]:
    """The events that led to the patch. In a run of several attempts, each ends with an `attempt` event."""
    attempts: list[list[Event]] = [[]]
    for event in log.events:
        attempts[-1].append(event)
        attempts += [[]] if event.kind == "attempt" else []
    return attempts[int(run.decision.notes.get("kept_attempt", 1) if run.decision else 1) - 1]


def _runs_tests(event: Event) -> bool:
    command = braced_object(event.arguments).get("command") if event.kind == "action" and not event.failed else None
    return isinstance(command, str) and any(map(_TEST_RUNNER.search, {command[:_MOST_READ], command[-_MOST_READ:]}))
