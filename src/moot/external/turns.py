"""Seating an outside team's remarks, so that it leaves the record that every protocol does."""

from collections import Counter
from collections.abc import Sequence

from moot.external.metering import Exchange
from moot.external.quoting import quotations, words
from moot.external.threads import Remark, remarks_in
from moot.records.call import total_usage
from moot.records.turn import Turn
from moot.table.table import Table, parse_turn


async def recover(table: Table, calls: Sequence[Exchange]) -> list[Turn]:
    """Every call is charged to exactly one turn."""
    question = table.question
    remarks = remarks_in(calls, [question.text, *question.choices, *(document.text for document in question.evidence)])
    turns = {remark: _turn(table, remark) for remark in remarks}
    for turn in turns.values():
        await parse_turn(turn, question, table.context.grader)
    _join_by_speaker(remarks)
    answering = {r.speaker for r in remarks if turns[r].answer is not None or r.said.finish == "length"}
    seats = 0
    for remark in remarks:
        turn = turns[remark]
        if turn.role == "answer" and remark.speaker not in answering:
            turn.role = "message"
        if remark.after:
            before = turns[remark.after]
            turn.agent, turn.round = before.agent, before.round + (before.role != "tool call")
        elif remark.calls[-1].said and not _stands_apart(remark, turns):
            turn.agent, seats = seats, seats + 1
        else:
            turn.round = max((turns[seen].round for seen in remark.saw), default=0)
        turn.saw = tuple(turns[seen].id for seen in (remark.after, *remark.saw) if seen)
        turns[remark] = table.adopt(turn)
    return list(turns.values())


def _turn(table: Table, remark: Remark) -> Turn:
    last, said = remark.calls[-1], remark.said
    # A server counts the choices of one reply together, so the first carries them all.
    charged = remark.calls[1:] if remark.choice else remark.calls
    if last.said:
        role = "tool call" if said.tool_calls else "answer"
    else:
        role = "embedding" if last.route == "embeddings" else "refused request"
    read = [message.content for message in last.messages if message.role != "assistant" and last.said]
    steps = [*(call.reply.tool_calls for call in remark.calls[:-1]), said.tool_calls]
    return Turn(
        id="",
        agent=None,
        round=0,
        role=role,
        model=last.model,
        text=said.text,
        finish=said.finish if last.said else last.reply.finish,
        evidence=tuple(d.id for d in table.question.evidence if any(words(d.text) in words(part) for part in read)),
        tools=tuple(asked.name for step in steps for asked in step),
        usage=total_usage(call.reply.usage for call in charged),
        seconds=sum(call.reply.seconds for call in charged),
        calls=tuple(call.key for call in charged),
    )


def _join_by_speaker(remarks: Sequence[Remark]) -> None:
    """An agent that gets a fresh prompt each time is still known by its system prompt, if no other agent has it."""
    spoken = [remark for remark in remarks if remark.calls[-1].said]
    at_once = Counter((remark.speaker, remark.depth) for remark in spoken)
    shared = {speaker for (speaker, _), count in at_once.items() if count > 1}
    latest: dict[tuple[str, str], Remark] = {}
    for remark in spoken:
        before = latest.get(remark.speaker)
        if before and remark.speaker[1] and remark.speaker not in shared and not (remark.after or before.followed):
            remark.after, before.followed = before, True
            remark.saw = [seen for seen in remark.saw if seen is not before]
        latest[remark.speaker] = remark


def _stands_apart(remark: Remark, turns: dict[Remark, Turn]) -> bool:
    """Whether a lone remark is a judge's, or a revision by an agent that cannot be told from its peers."""
    answers = [seen for seen in remark.saw if turns[seen].answer is not None]
    weighs = len({seen.thread[0] for seen in answers}) > 1
    return not remark.followed and (weighs or any(seen.speaker == remark.speaker for seen in answers))


async def record_reply(table: Table, turns: Sequence[Turn], reply: str) -> Turn:
    """The turn that the program passed on as its reply; or else a new one, which has no seat and costs nothing."""
    for turn in reversed(turns):
        if turn.text == reply and turn.role == "answer":
            return turn
    quoted = quotations((turn.text for turn in turns), [reply], [table.question.text])
    saw = tuple(turn.id for turn in turns if words(turn.text) in quoted)
    final = Turn(id="", agent=None, round=max((turn.round for turn in turns), default=0), text=reply, saw=saw)
    # Printing a cut-off reply under a heading does not make it whole.
    if any(turn.finish == "length" and turn.text and reply.endswith(turn.text) for turn in turns):
        final.finish = "length"
    await parse_turn(final, table.question, table.context.grader)
    return table.adopt(final)
