"""From a run's calls to who went on from whom, and who read whom. Only the calls' text is evidence."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from moot.external.metering import Exchange
from moot.external.quoting import quotations, words
from moot.grading.thinking import visible
from moot.models.apis.api import RawCompletion
from moot.records.call import Message


@dataclass(eq=False)
class Remark:
    """One choice of one reply, with the tool steps that led to it."""

    calls: list[Exchange]
    said: RawCompletion
    choice: int
    after: "Remark | None" = None
    """The same agent's last remark."""
    saw: list["Remark"] = field(default_factory=list)
    depth: int = 0
    """How many remarks had to come before it."""
    followed: bool = False

    @property
    def speaker(self) -> tuple[str, str]:
        return _speaker(self.calls[0])

    @property
    def thread(self) -> list["Remark"]:
        """The agent's remarks up to this one."""
        remarks = [self]
        while remarks[-1].after:
            remarks.append(remarks[-1].after)
        return remarks[::-1]

    @property
    def order(self) -> tuple[object, ...]:
        """Rests on content, and not on which reply came first. Equal requests are numbered as their draws are."""
        first = self.calls[0]
        return self.depth, self.speaker, [m.content for m in first.messages], first.arrival, self.choice


def _speaker(call: Exchange) -> tuple[str, str]:
    """All that tells agents apart from outside: the model, and the system prompt."""
    return call.model, "\n".join(message.content for message in call.messages if message.role == "system")


def remarks_in(calls: Sequence[Exchange], given: Sequence[str]) -> list[Remark]:
    """Each stands after all that it saw. `calls` are in the order answered; `given` are the task's own texts."""
    by_call: list[list[Remark]] = []
    remarks: list[Remark] = []
    readings: dict[tuple[Message, ...], list[Remark]] = {}
    # What was in a prompt before any reply had come is the team's own wording.
    prompt_set = [line for call in calls if not call.follows for m in call.messages for line in m.content.splitlines()]
    given = [*given, *prompt_set]

    def unread(remark: Remark) -> bool:
        return not any(remark in other.saw for other in remarks)

    for call in calls:
        earlier = list(dict.fromkeys(remark for answered in by_call[: call.follows] for remark in answered))
        own = _continued(call, earlier)
        if own or call.messages not in readings:
            readings[call.messages] = _read(call, own, earlier, given)
        saw = readings[call.messages]
        if own and own.said.tool_calls and not own.followed and len(call.said) == 1 and not saw and unread(own):
            own.calls, own.said = [*own.calls, call], call.said[0]
            by_call.append([own])
            continue
        depth = max((remark.depth + 1 for remark in (own, *saw) if remark), default=0)
        made = [
            Remark([call], said, n, saw=list(saw), depth=depth)
            for n, said in enumerate(call.said or [RawCompletion("")])
        ]
        if own and call.said and not own.followed:
            made[0].after, own.followed = own, True
        for remark in made:
            remark.saw += [own] if own and remark.after is None else []
        by_call.append(made)
        remarks += made
    return sorted(remarks, key=lambda remark: remark.order)


def _is(remark: Remark, message: Message) -> bool:
    if message.tool_calls or remark.said.tool_calls:
        return [(c.id, c.name) for c in message.tool_calls] == [(c.id, c.name) for c in remark.said.tool_calls]
    return bool(remark.calls[-1].said) and words(remark.said.text) == words(visible(message.content))


def _continued(call: Exchange, earlier: Sequence[Remark]) -> Remark | None:
    """The remark by the same speaker that this prompt holds as the assistant's, and last."""
    alike = [remark for remark in earlier if remark.speaker == _speaker(call)]
    for place, message in reversed(list(enumerate(call.messages))):
        if message.role == "assistant" and (found := [remark for remark in alike if _is(remark, message)]):
            exact = [remark for remark in found if remark.calls[-1].messages == call.messages[:place]]
            return min(exact or found, key=lambda remark: (remark.followed, -remark.depth, remark.order))
    return None


def _read(call: Exchange, own: Remark | None, earlier: Sequence[Remark], given: Sequence[str]) -> list[Remark]:
    """The remarks that this prompt newly puts before the agent."""
    new = Counter(call.messages)
    if own:
        new -= Counter(own.calls[-1].messages)
        new -= Counter([message for message in new if message.role == "assistant" and _is(own, message)][:1])
    messages = list(new.elements())
    thread = own.thread if own else []
    heard = {*thread, *(seen for remark in thread for seen in remark.saw)}
    asked = {(asked.id, asked.name) for message in messages for asked in message.tool_calls}
    saw = [r for r in earlier if r not in heard and asked & {(c.id, c.name) for c in r.said.tool_calls}]
    texts = [text for m in messages for text in (m.content, *(asked.arguments for asked in m.tool_calls))]
    for text, count in quotations((remark.said.text for remark in earlier), texts, given).items():
        # Among equal replies, an agent in a conversation reads on from where it was, and a newcomer gets the latest.
        equal = [remark for remark in earlier if words(remark.said.text) == text]
        equal.sort(key=lambda remark: (remark in heard, remark.depth if own else -remark.depth, remark.order))
        saw += [remark for remark in equal[:count] if remark not in thread]
    return sorted(set(saw), key=lambda remark: remark.order)
