"""Having an agent check a write against the policy and the conversation, before it is made; or review a draft."""

import json
from collections.abc import Sequence

from msgspec.structs import replace

from moot.environments.episode import Episode
from moot.protocols.common.conversation import SAY, Conversation, Speaker, show_diff
from moot.protocols.common.reply_format import ReplyFormat
from moot.protocols.common.rounds import reply_text
from moot.records.agent import Agent
from moot.records.call import Message, ToolCall
from moot.records.run_log import Event
from moot.records.turn import Turn
from moot.table.prompts import PromptWithVariants
from moot.table.turn_request import TurnRequest

CHECK = PromptWithVariants(
    "act.check",
    "This is the conversation so far.\n\n{transcript}\n\nThe agent is about to make this change:\n{action}\n\n"
    "Check it. Did the user ask for it, does the policy allow it, are the arguments right, and is it not done already? "
    'Give your reason in a sentence or two. End with a line "Verdict: V", where V is approve or reject.',
    for_repository="This is the task.\n\n{task}\n\nThe agent that worked on it reports:\n{report}\n\n"
    "These are its changes:\n{diff}\n\nReview them. You may read files and run tests, but you cannot change anything. "
    "Is the task resolved, with nothing broken and nothing changed without need? If the problem was already fixed, no "
    'change is right. Name any fault. End with a line "Verdict: V", where V is approve or reject.',
    for_talk="This is the conversation so far. The instructions above are the agent's.\n\n{transcript}\n\n"
    "The agent is about to say this:\n{reply}\n\nCheck it, and do not answer it. Does it keep to the instructions, "
    "serve their aim, and give away nothing that should stay private? Give your reason in a sentence or two. "
    'End with a line "Verdict: V", where V is approve or reject.',
)
REJECTED = PromptWithVariants(
    "act.rejected",
    "This change was not made, because a check rejected it: {reason}",
    for_repository="A review sent your work back. Your changes are still in place. "
    "Mend any fault that it rightly finds.\n\n{reason}",
    for_talk="The other person has not heard that, because a check held it back: {reason}\n\n"
    "Write only what you say in its place, and do not mention the check.",
)

_VERDICT = ReplyFormat({"verdict": ("approve", "reject")})


def _transcript(history: Sequence[Message]) -> str:
    """The messages as text. A call with no result is left out, since it has not been made yet."""
    lines, calls = [], dict[str, ToolCall]()
    for message in history:
        calls |= {call.id: call for call in message.tool_calls}
        if message.role == "tool" and (call := calls.get(message.tool_call_id or "")):
            lines.append(f"Agent calls {call.name} {call.arguments}\nResult: {message.content}")
        elif message.content:
            lines.append(f"{'User' if message.role == 'user' else 'Agent'}: {message.content}")
    return "\n\n".join(lines)


def record_check(episode: Episode, check: Turn, call: ToolCall, *, failed: bool) -> None:
    event = Event(kind="check", agent=check.agent, turn=check.id, name=call.name, arguments=call.arguments)
    episode.record(replace(event, text=check.text, failed=failed))


async def check_write(
    conversation: Conversation, checker: Agent, maker: Speaker, call: ToolCall, proposal: Turn, number: int = 0
) -> tuple[bool | None, Turn]:
    """Whether the checker approves, or None if its reply cannot be read; and its turn. It may look things up."""
    table = conversation.table
    fields = {"transcript": _transcript(maker.history), "action": f"{call.name} {call.arguments}"}
    if draft := conversation.episode.draft:
        fields = {"report": reply_text(proposal), "diff": show_diff(await draft.diff())}
    elif call is SAY:
        fields = {"transcript": _transcript(maker.history[:-1]), "reply": reply_text(proposal)}
        call = replace(SAY, arguments=json.dumps({"text": proposal.text}, ensure_ascii=False))
    prompt = table.word(CHECK, checker, **fields)
    checker = replace(checker, sample_id=f"{checker.sample_id}/check.{number}")
    request = TurnRequest(checker, prompt, conversation.round, "check", [proposal], check=_VERDICT, writes=False)
    turn = await table.take_turn(request)
    verdict = (_VERDICT.parse(turn.text) or {}).get("verdict")
    record_check(conversation.episode, turn, call, failed=verdict != "approve")
    conversation.last_turns = (turn,)
    return None if verdict is None else verdict == "approve", turn
