"""Putting a model's turn on the record: its prompt, its tools' results and its claims."""

import re
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from moot.governance import events as e
from moot.governance.claims.posting import Verifiers, add_source, post_claim
from moot.governance.claims.reply_format import Form, Malformed
from moot.governance.state.action import Refused
from moot.governance.state.claim import Claim, Post
from moot.governance.state.role import Role
from moot.governance.state.source import Source
from moot.governance.transaction import Transaction
from moot.models.spec import ModelSpec
from moot.records.call import Message, ToolCall
from moot.records.turn import Turn
from moot.table.table import Table

_RESULT = re.compile(r'Source "([\w.-]+)" \(untrusted\):\n(.*)', re.DOTALL)
_CAUSES = {
    "length": "its reply was cut off (raise the model's max_tokens)",
    "refusal": "it refused",
    "overflow": "its prompt did not fit the model",
}


def _record_tools(
    transaction: Transaction, role: Role, turn: Turn, messages: Sequence[Message], own: Verifiers
) -> None:
    """From the conversation, since a replayed call runs no tool."""
    asked: dict[str, ToolCall] = {}
    for message in messages:
        asked.update((call.id, call) for call in message.tool_calls)
        if message.role != "tool":
            continue
        call = asked[message.tool_call_id or ""]
        if call.name not in turn.tools:
            transaction.add_once(e.Blocked(role.name, "tool", f"it called {call.name[:60]!r}, which is not its tool."))
        elif result := _RESULT.fullmatch(message.content):
            add_source(transaction, Source(result[1], result[2], title=f"Returned by {call.name}"), own)
            version = transaction.board.current[result[1]]
            transaction.add(e.Used(role.name, call.name, call.arguments, version))
            transaction.add_once(e.Read(role.name, {version: None}))


def read_claims(turn: Turn, form: Form) -> list[Claim]:
    try:
        return form.read(turn.text)
    except Malformed as error:
        raise Malformed(_CAUSES.get(turn.finish) or f"its claims were malformed: {str(error).rstrip('.')}") from None


def record_call(transaction: Transaction, role: Role, table: Table, turn: Turn, own: Verifiers) -> None:
    label = table.context.meter.clients[turn.model].spec.label
    messages = table.conversation(turn)
    transaction.add(e.Called(role.name, label, tuple(messages[:-1]), turn.text, turn.usage, turn.calls))
    _record_tools(transaction, role, turn, messages, own)


def post_claims(
    transaction: Transaction, role: Role, model: ModelSpec, claims: Sequence[Claim], own: Verifiers
) -> list[Post]:
    """A new value for a subject takes the place of the role's earlier one. A refused claim is left out."""
    earlier = [
        post
        for post in transaction.board.posts.values()
        if post.sender == role.name and post.value and post.state != "superseded"
    ]
    posts = []
    for claim in claims:
        if claim.value and (old := next((post for post in earlier[::-1] if post.subject == claim.subject), None)):
            earlier.remove(old)
            claim = replace(claim, supersedes=old.id)
        with suppress(Refused):
            posts.append(post_claim(transaction, role, claim, own, model=model.label, family=model.family))
    return list({post.id: post for post in posts}.values())
