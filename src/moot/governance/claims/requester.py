"""Asking a role's model for claims, through the same table and meter as a study. A failure is handed on."""

import asyncio
import dataclasses
from collections.abc import Sequence
from contextlib import AsyncExitStack
from pathlib import Path

from moot.governance import events as e
from moot.governance.claims.posting import require_room, show
from moot.governance.claims.prompt_context import BRIEF, ScopedTool, board_text, sources_text
from moot.governance.claims.record_turn import post_claims, read_claims, record_call
from moot.governance.claims.reply_format import Form, Malformed
from moot.governance.claims.scope import Scope
from moot.governance.claims.verifiers import rule_holders
from moot.governance.log import Log
from moot.governance.state.action import Refused, sha256
from moot.governance.state.application import Application
from moot.governance.state.board import Board
from moot.governance.state.claim import Post
from moot.governance.state.role import Role
from moot.governance.transaction import sit
from moot.meter.draws import Draws
from moot.models.errors import ModelUnusable, TransportFailure
from moot.protocols.plurality import plurality
from moot.records.agent import Agent
from moot.records.call import Message, Usage
from moot.records.question import Question
from moot.store.store import Store
from moot.table.context import RunContext, open_context
from moot.table.table import Table
from moot.tools.functions import FunctionGrant, FunctionTool
from moot.util.errors import MootError
from moot.util.output import log_stderr

_UNKNOWN = Usage(1, None, None, None, None, None)


@dataclasses.dataclass(frozen=True)
class Inquiry:
    case: str
    question: str
    subject: str
    choices: Sequence[str]
    most: int
    blind: bool
    brief: bool


def _key(board: Board, scope: Scope, inquiry: Inquiry) -> str:
    """Changes when asking again could give something new: another source, role or model, or a person's word."""
    words = [entry.number for entry in board.entries if _from_person(entry.event)]
    found = set(board.tools.get(scope.role.name, {}))
    sources = [version for version in scope.views if version not in found]
    return sha256([inquiry, scope.role, board.setup.models[scope.role.model or ""], sources, words])


def _from_person(event: e.Event) -> bool:
    if isinstance(event, e.Decided):
        return event.decision == "returned"
    return isinstance(event, e.Posted) and event.post.by_person


def _request(board: Board, scope: Scope, inquiry: Inquiry) -> str:
    decisions = (entry.event for entry in board.entries if isinstance(entry.event, e.Decided))
    notes = [f"The reviewer asks: {event.note}" for event in decisions if event.decision == "returned"]
    return scope.scrub("\n".join(filter(None, [board.opened.task, *notes, inquiry.question])))


class Asker:
    """Keeps the models and the store of calls open, from the first question until it is closed."""

    def __init__(self, log: Log, application: Application) -> None:
        self._log = log
        self._application = application
        self._cleanup = AsyncExitStack()
        self._opening = asyncio.Lock()
        self._context: RunContext | None = None

    async def close(self) -> None:
        self._context = None
        await self._cleanup.aclose()

    async def _open(self) -> RunContext:
        async with self._opening:
            if self._context is None:
                assert self._log.folder
                store = self._cleanup.enter_context(Store(self._log.folder))
                opening = open_context(store, self._application.models, base=Path.cwd(), notify=log_stderr)
                self._context = await self._cleanup.enter_async_context(opening)
        return self._context

    async def ask(self, name: str, inquiry: Inquiry) -> list[Post]:
        tried = [name]
        while isinstance(answer := await self._attempt(tried[-1], inquiry), str):
            with sit(self._log, inquiry.case) as transaction:
                fallback = transaction.board.role(tried[-1]).fallback
                if fallback is None or fallback in tried:
                    transaction.add_once(e.Escalated(f"Role {tried[-1]} gave no answer: {answer}."))
                    return []
                transaction.add_once(e.Failed(tried[-1], answer, fallback))
            tried.append(fallback)
        return answer

    def _table(self, context: RunContext, board: Board, scope: Scope) -> Table:
        role = scope.role
        grants = {name: FunctionGrant(function=self._application.function(f"tool:{name}")) for name in role.tools}
        tools = {name: (ScopedTool(FunctionTool(grant, context.base), scope),) for name, grant in grants.items()}
        spec = self._application.models[role.model or ""]
        agent = Agent(
            seat=0,
            model=role.model or "",
            sample_id=role.name,
            temperature=spec.temperature,
            max_tokens=spec.max_tokens,
            persona=scope.scrub(role.instructions),
            tools=tuple(tools),
        )
        question = Question(id=board.case, kind="text", text=scope.scrub(board.opened.task))
        context = dataclasses.replace(context, tools=dict(tools))
        return Table(context, question, [agent], Draws(board.case), choose=plurality)

    def _form(self, board: Board, scope: Scope, inquiry: Inquiry) -> Form:
        visible = {board.versions[version].id: board.versions[version] for version in scope.views}
        named = dict.fromkeys(row.get("rule", "") for source in visible.values() for row in source.rows)
        choices = {scope.scrub(choice): choice for choice in inquiry.choices}
        if len(choices) < len(set(inquiry.choices)):
            raise MootError(
                f"Role {scope.role.name} cannot tell the choices apart: they differ in what it may not read."
            )
        return Form(
            most=inquiry.most,
            brief=inquiry.brief,
            subject=inquiry.subject,
            choices=choices,
            sources=tuple(visible),
            rules=tuple(rule for rule in named if rule and scope.scrub(rule) == rule and rule_holders(rule, visible)),
            verifiers=tuple(name for name in self._application.verifiers if name not in scope.role.verify),
        )

    async def _attempt(self, name: str, inquiry: Inquiry) -> list[Post] | str:
        """The claims, or why there are none."""
        with sit(self._log, inquiry.case) as transaction:
            transaction.require_open()
            board, role = transaction.board, transaction.board.role(name)
            if role.model is None:
                raise MootError(f"Role {name!r} has no model to ask. Give it one, or `post` its claims.")
            if name in board.disabled:
                return "it is disabled"
            scope = Scope(board, role)
            key = _key(board, scope, inquiry)
            for event in (entry.event for entry in board.entries):
                if isinstance(event, e.Answered) and event.question == key:
                    return event.failure or [board.posts[claim] for claim in event.claims]
            try:
                require_room(transaction, role)
            except Refused:
                return []
            heard = [] if inquiry.blind else scope.audible()
            show(transaction, scope, heard)
        return await self._call(board, scope, heard, inquiry, key)

    async def _call(
        self, board: Board, scope: Scope, heard: list[Post], inquiry: Inquiry, key: str
    ) -> list[Post] | str:
        role, form = scope.role, self._form(board, scope, inquiry)
        table = self._table(await self._open(), board, scope)
        agent = table.agents[0]
        prompt = table.word(
            BRIEF,
            agent,
            sources=sources_text(board, scope),
            board=board_text(board, scope, heard),
            request=_request(board, scope, inquiry),
            form=form.description(),
        )
        try:
            async with asyncio.timeout(role.timeout):
                # Several servers refuse a schema and tools in one request.
                schema = None if role.tools else form.schema()
                turn = await table.ask(
                    agent, prompt, role="claims", schema=schema, check=form.problem, repairs=role.repairs
                )
        except (TimeoutError, TransportFailure, ModelUnusable) as error:
            sent = (*([Message("system", agent.persona)] if agent.persona else []), Message("user", prompt))
            with sit(self._log, inquiry.case) as transaction:
                transaction.add(e.Called(role.name, self._application.models[agent.model].label, sent, "", _UNKNOWN))
            return _failure(error, role)
        with sit(self._log, inquiry.case) as transaction:
            transaction.require_open()
            verifiers = self._application.verifiers
            record_call(transaction, role, table, turn, verifiers)
            if role.name in transaction.board.disabled:
                return "it is disabled"
            try:
                claims = read_claims(turn, form)
            except Malformed as error:
                transaction.add(e.Answered(role.name, key, (), str(error)))
                return str(error)
            posts = post_claims(transaction, role, self._application.models[agent.model], claims, verifiers)
            transaction.add(e.Answered(role.name, key, tuple(post.id for post in posts)))
            return posts


def _failure(error: Exception, role: Role) -> str:
    if isinstance(error, TimeoutError):
        return f"it took more than {role.timeout:g} seconds"
    return f"its model failed ({str(error).rstrip('.')})"
