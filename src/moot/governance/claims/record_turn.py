"""Recording a model's turn in the audit log: its prompt, its tool results and its claims."""

import re
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from moot.governance.claims.posting import add_source, post_claim
from moot.governance.claims.reply_format import ClaimFormat, MalformedReply
from moot.governance.state import events as e
from moot.governance.state.action import Refused
from moot.governance.state.claim import Claim, Post, Verifiers
from moot.governance.state.log import Transaction
from moot.governance.state.role import Role
from moot.governance.state.source import Source
from moot.models.spec import ModelSpec
from moot.records.call import ToolCall
from moot.records.turn import Turn
from moot.table.table import Table

_TOOL_RESULT = re.compile(r'Source "([\w.-]+)" \(untrusted\):\n(.*)', re.DOTALL)
_FINISH_ERRORS = {
    "length": "its reply was cut off (raise the model's max_tokens)",
    "refusal": "it refused",
    "overflow": "its prompt did not fit the model",
}


def parse_claims(turn: Turn, reply_format: ClaimFormat) -> list[Claim]:
    try:
        return reply_format.parse(turn.text)
    except MalformedReply as error:
        cause = _FINISH_ERRORS.get(turn.finish) or f"its claims were malformed: {str(error).rstrip('.')}"
        raise MalformedReply(cause) from None


def record_call(transaction: Transaction, role: Role, table: Table, turn: Turn, verifiers: Verifiers) -> None:
    label = table.context.meter.clients[turn.model].spec.label
    messages = table.conversation(turn)
    transaction.add(e.ModelCalled(role.name, label, tuple(messages[:-1]), turn.text, turn.usage, turn.calls))
    # Tool results are taken from the conversation, because a replayed call does not run its tools.
    calls: dict[str, ToolCall] = {}
    for message in messages:
        calls.update((call.id, call) for call in message.tool_calls)
        if message.role != "tool":
            continue
        call = calls[message.tool_call_id or ""]
        if call.name not in turn.tools:
            detail = f"it called {call.name[:60]!r}, which is not its tool."
            transaction.add_once(e.RoleBlocked(role.name, "tool", detail))
        elif result := _TOOL_RESULT.fullmatch(message.content):
            add_source(transaction, Source(result[1], result[2], title=f"Returned by {call.name}"), verifiers)
            version = transaction.board.current[result[1]]
            transaction.add(e.ToolUsed(role.name, call.name, call.arguments, version))
            transaction.add_once(e.EvidenceShown(role.name, {version: None}))


def post_claims(
    transaction: Transaction, role: Role, model: ModelSpec, claims: Sequence[Claim], verifiers: Verifiers
) -> list[Post]:
    """Post claims, skipping any that is refused. A new value for a subject supersedes the role's earlier one."""
    earlier = [post for post in transaction.board.posts_by(role.name) if post.value and post.state != "superseded"]
    posts = []
    for claim in claims:
        if claim.value and (old := next((post for post in earlier[::-1] if post.subject == claim.subject), None)):
            earlier.remove(old)
            claim = replace(claim, supersedes=old.id)
        with suppress(Refused):
            posts.append(post_claim(transaction, role, claim, verifiers, model=model.label, family=model.family))
    return list({post.id: post for post in posts}.values())
