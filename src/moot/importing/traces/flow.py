"""How work moved within one request: handoffs, loops and repeated calls."""

import json
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate

from moot.importing.traces.messages import parse_json
from moot.importing.traces.requests import UNKNOWN_AGENT, TracedRequest
from moot.importing.traces.spans import Span
from moot.util.hashing import digest


def handoffs(request: TracedRequest) -> Iterator[tuple[str, str, bool]]:
    """Yield the giver, the taker, and whether the taker had had a turn before, which makes it a loop.

    A turn is handed over by the agent that it ran inside, or else by those who finished last before it began. If its
    own agent is among those, they were working side by side, and nothing was handed over.
    """
    turns = [turn for turn in request.turns if turn.agent != UNKNOWN_AGENT]
    ended = sorted((turn for turn in turns if turn.caller is None), key=lambda turn: turn.end)
    ends, latest_starts = [turn.end for turn in ended], list(accumulate((turn.start for turn in ended), max))
    first_ends: dict[str, int] = {}
    for turn in turns:
        givers = {turn.caller} if turn.caller else set()
        if not givers and (count := bisect_right(ends, turn.start)):
            since = min(bisect_right(ends, latest_starts[count - 1]), count - 1)
            givers = {earlier.agent for earlier in ended[since:count]}
        is_return = first_ends.get(turn.agent, turn.start + 1) <= turn.start
        for number, giver in enumerate(sorted(givers) if turn.agent not in givers else ()):
            yield giver, turn.agent, is_return and not number
        first_ends[turn.agent] = min(turn.end, first_ends.get(turn.agent, turn.end))


def repeated_calls(request: TracedRequest) -> Iterator[Span]:
    """The calls in which an agent sent a model a prompt that it had already had a reply to."""
    answered: dict[bytes, int] = {}
    for call in request.calls:
        if call.prompt and not call.prompt.is_cut and not call.prompt.has_media and not call.failed:
            key = digest(call.agent, call.model, call.prompt.items)
            if answered.get(key, call.start + 1) <= call.start:
                yield call
            answered[key] = min(call.end, answered.get(key, call.end))


def tool_uses(request: TracedRequest) -> Iterator[tuple[str, bool | None]]:
    """Yield each tool that was called, and whether it had had the same arguments before. None if they are unknown."""
    uses = [(span.tool, span.arguments) for span in request.tools] or [
        (called.name, called.arguments)
        for call in request.calls
        for reply in call.reply.items
        for called in reply.tool_calls
        if not called.name.startswith("transfer_to_")
    ]
    seen = set()
    for name, arguments in uses:
        parsed = parse_json(arguments)
        key = name, arguments if parsed is None else json.dumps(parsed, sort_keys=True)
        yield name, None if arguments is None else key in seen
        seen.add(key)
