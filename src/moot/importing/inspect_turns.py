"""From the model calls of one Inspect sample to turns. A log names no agents, so each conversation is one."""

from collections.abc import Iterator

from msgspec.structs import replace

from moot.importing.inspect_records import ChatMessage, ModelEvent, Sample, checked
from moot.importing.transcript import UNKNOWN_USAGE, Said, finish_of, reply_text
from moot.records.call import NO_USAGE, Message, total_usage

_ATTACHED = "attachment://"


def text_of(message: ChatMessage, sample: Sample, place: str) -> str:
    """Long texts are kept once for the sample, and pointed to."""

    def whole(text: object) -> object:
        pointer = isinstance(text, str) and text.startswith(_ATTACHED)
        return sample.attachments.get(str(text).removeprefix(_ATTACHED), text) if pointer else text

    content = message.content
    if isinstance(content, str):
        return reply_text(whole(content), place)
    return reply_text([part | {"text": whole(part.get("text"))} for part in content], place)


def _calls(sample: Sample, place: str) -> Iterator[ModelEvent]:
    """The calls that solved the sample. A scorer's come after them, and are charged to no arm."""
    for number, event in enumerate(sample.events, 1):
        if event.get("event") in ("span_begin", "step") and event.get("type") in ("scorers", "scorer"):
            return
        if event.get("event") == "model":
            call = checked(event, ModelEvent, f"{place}, event {number}")
            if call.output.choices and not call.error and not call.pending:
                pooled = sample.events_data.messages if sample.events_data else []
                call.input = call.input or [message for a, b in call.input_refs or () for message in pooled[a:b]]
                yield call


def turns_of(sample: Sample, question: str, model: str, place: str) -> tuple[list[Said], int | None]:
    """The turns, and which of them is the sample's output."""
    turns: list[Said] = []
    ids: dict[str | None, int] = {}
    for call in _calls(sample, place):
        choice, tokens = call.output.choices[0], call.output.usage
        turn = Said(
            agent=None,
            round=0,
            text=text_of(choice.message, sample, place),
            role="tool use" if choice.message.tool_calls else "answer",
            model=call.model,
            usage=tokens.usage() if tokens else UNKNOWN_USAGE,
            finish=finish_of(choice.stop_reason),
            seconds=call.output.time or 0.0,
            prompt=tuple(Message(message.role, text_of(message, sample, place)) for message in call.input),
        )
        _seat(turn, turns, [ids.get(message.id) if message.id else None for message in call.input], question)
        ids[choice.message.id] = len(turns)
        turns.append(turn)
    if sample.output is None or not sample.output.choices:
        return turns, None
    choice = sample.output.choices[0]
    text = text_of(choice.message, sample, place)
    if not turns:
        usage = total_usage(tokens.usage() for tokens in sample.model_usage.values())
        usage = sample.output.usage.usage() if sample.output.usage and not usage.calls else usage
        usage = replace(usage, calls=1) if usage.calls else UNKNOWN_USAGE
        return [Said(agent=0, round=0, text=text, model=model, usage=usage, finish=finish_of(choice.stop_reason))], 0
    if len(turns) == 1:
        # A solver that shuffles the options puts the letter right in the output alone.
        turns[0].text, turns[0].role = text, "answer"
    same = [position for position, turn in enumerate(turns) if turn.text == text and turn.role == "answer"]
    final = ids[choice.message.id] if ids.get(choice.message.id) in same else same[-1] if same else len(turns)
    if final == len(turns):
        # The solver made its answer up itself, as by a vote.
        latest = {turn.agent: position for position, turn in enumerate(turns)}
        saw, last = tuple(sorted(latest.values())), max(turn.round for turn in turns)
        turns.append(Said(agent=None, round=last, text=text, saw=saw, model=model, usage=NO_USAGE, finish="stop"))
    _unseat_commentators(turns, final)
    return turns, final


def _seat(turn: Said, turns: list[Said], known: list[int | None], question: str) -> None:
    """Find the conversation that a turn goes on with, and the other turns that it is newly shown."""
    own, start = None, 0
    for index, message in enumerate(turn.prompt):
        if message.role == "assistant":
            # Without ids, a conversation is known by all that it holds. Twins are told apart by who is yet to go on.
            alike = [n for n, t in enumerate(turns) if t.text == message.content and t.prompt == turn.prompt[:index]]
            waiting = [n for n in alike if not any(t.agent == turns[n].agent for t in turns[n + 1 :])]
            found = known[index] if known[index] is not None else next(iter(waiting or alike), None)
            own, start = (own, start) if found is None else (found, index + 1)
    news = "\n".join(message.content for message in turn.prompt[start:])
    if own is None:
        # What the first prompt already held, such as "4" or a letter, is no quotation.
        given = "\n".join([question, *(message.content for first in turns[:1] for message in first.prompt)])
        turn.agent = len({other.agent for other in turns})
    else:
        given, turn.agent = "", turns[own].agent
        turn.round = turns[own].round + (turns[own].role == "answer")
    quoted = {
        other.agent: position
        for position, other in enumerate(turns)
        if other.agent != turn.agent and (own is None or other.round < turn.round)
        if (text := other.text.strip()) and text in news and text not in given
    }
    turn.saw = tuple(sorted([*quoted.values(), *([] if own is None else [own])]))
    if own is None:
        turn.round = max((turns[position].round for position in quoted.values()), default=0)


def _unseat_commentators(turns: list[Said], final: int) -> None:
    """One who speaks once, about others' replies, is a critic or the judge rather than an agent."""
    for position, turn in enumerate(turns):
        if turn.saw and sum(other.agent == turn.agent for other in turns) == 1:
            turn.agent, turn.role = None, "answer" if position == final else "comment"
    seats = list(dict.fromkeys(turn.agent for turn in turns if turn.agent is not None))
    for turn in turns:
        turn.agent = None if turn.agent is None else seats.index(turn.agent)
