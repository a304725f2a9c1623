"""The board as a protocol: agents post claims with quotes, verifiers check them, and verified evidence decides."""

from collections.abc import Sequence
from datetime import date
from string import ascii_uppercase
from typing import Literal

from msgspec.structs import replace
from pydantic import NonNegativeInt

from moot.governance import events as e
from moot.governance.actions.blockers import exceptions
from moot.governance.claims.posting import add_source, show
from moot.governance.claims.prompt_context import BRIEF, ScopedTool, board_text, sources_text
from moot.governance.claims.record_turn import post_claims, read_claims, record_call
from moot.governance.claims.reply_format import ROOM_FOR_A_CLAIM, Form, Malformed
from moot.governance.claims.scope import Scope
from moot.governance.claims.selector import select, sound
from moot.governance.log import Log
from moot.governance.state.claim import Claim
from moot.governance.state.role import Role
from moot.governance.state.source import Source
from moot.governance.transaction import Transaction
from moot.grading.kinds import stated, votable
from moot.protocols.crew import workflow
from moot.protocols.traits import Traits
from moot.records.agent import Agent
from moot.records.question import Question
from moot.records.turn import Decision, Turn
from moot.table.prompts import render_question
from moot.table.table import Table, parse_turn
from moot.util.errors import MootError
from moot.util.hashing import fingerprint

_SUBJECT = "answer"
_ANY_DAY = (date.min, date.min)


@workflow(
    version=1,
    calls="agents x (1 + rounds), or fewer",
    adaptive=True,
    prompts=[BRIEF],
    traits=Traits(governed=True),
)
async def evidence_board(
    table: Table,
    *,
    rounds: NonNegativeInt = 1,
    share: Literal["claims", "quotes"] = "claims",
    undecided: Literal["abstain", "select"] = "abstain",
    effects: tuple[str, ...] = (),
    repairs: NonNegativeInt = 1,
) -> Decision:
    """Agents post an answer with quotes that code checks; the answer with the most verified evidence wins."""
    if not votable(table.question):
        raise MootError(f"evidence-board settles short answers, and task {table.question.id!r} needs a long one.")
    log = Log(None)
    try:
        hearing = _Hearing(table, log, rounds, effects)
        for round in range(1 + rounds):
            await hearing.round(round, whole_quotes=share == "quotes", repairs=repairs)
            if hearing.settled:
                break
        return await hearing.decision(or_select=undecided == "select")
    finally:
        log.close()


def _choices(question: Question) -> Sequence[str]:
    if question.kind == "label":
        return question.choices
    return () if question.several else ascii_uppercase[: len(question.choices)]


def _source_names(question: Question) -> tuple[str, dict[str, str]]:
    """The task's name and each document's, all different and fit to be a source's id."""
    names: dict[str, str] = {}
    for place, document in enumerate(question.evidence, 1):
        name = document.id.replace("@", " at ").strip() or str(place)
        while name in names.values():
            name += "+"
        names[document.id] = name
    task = "task"
    while task in names.values():
        task += "+"
    return task, names


def _equipped(table: Table, agent: Agent, effects: Sequence[str]) -> Agent:
    """Results become sources that can be quoted. No agent holds a tool that changes the world."""
    tools, grants = table.context.tools, []
    for grant in agent.tools:
        grants.append(f"{grant}:board:{fingerprint(effects)[:8]}")
        tools[grants[-1]] = tuple(ScopedTool(tool, None) for tool in tools[grant] if tool.spec.name not in effects)
    return replace(agent, tools=tuple(grants))


class _Hearing:
    def __init__(self, table: Table, log: Log, rounds: int, effects: Sequence[str]) -> None:
        self.table, question = table, table.question
        self.task, names = _source_names(question)
        seats = [f"agent {agent.seat}" for agent in table.agents]
        self.seats = [
            (
                _equipped(table, agent, effects),
                Role(
                    name=name,
                    owner="study",
                    reads=dict.fromkeys([self.task, *(names[document.id] for document in agent.evidence)], "*"),
                    hears=seats,
                    max_posts=1 + rounds,
                ),
            )
            for name, agent in zip(seats, table.agents, strict=True)
        ]
        log.append("", e.Configured(tuple(role for _, role in self.seats)))
        self.transaction = Transaction(log, "task")
        self.board = self.transaction.board
        self.transaction.add(e.Opened("", "", _ANY_DAY, "salt"))
        for document in question.evidence:
            add_source(self.transaction, Source(names[document.id], document.text, title=document.title), {})
        add_source(self.transaction, Source(self.task, render_question(question)), {})
        self.turns: dict[str, Turn] = {}
        """By the id of the claim that each made."""
        self.latest: dict[int | None, Turn] = {}
        self.spellings: dict[str | None, str] = {}
        self.failures: list[str] = []

    async def round(self, round: int, *, whole_quotes: bool, repairs: int) -> None:
        """All are briefed before any is heard, and heard in seat order, so timing changes nothing."""
        scopes = [Scope(self.board, role) for _, role in self.seats]
        forms = [self._form(agent, scope) for (agent, _), scope in zip(self.seats, scopes, strict=True)]
        turns = await self.table.together(
            self._ask(agent, scope, form, round, whole_quotes, repairs)
            for (agent, _), scope, form in zip(self.seats, scopes, forms, strict=True)
        )
        self.failures = []
        for (_, role), turn, form in zip(self.seats, turns, forms, strict=True):
            await self._hear(role, turn, form)

    def _form(self, agent: Agent, scope: Scope) -> Form:
        choices = {choice: choice for choice in _choices(self.table.question)}
        sources = tuple(self.board.versions[version].id for version in scope.views)
        brief = agent.max_tokens is not None and agent.max_tokens < ROOM_FOR_A_CLAIM
        return Form(subject=_SUBJECT, choices=choices, sources=sources, brief=brief)

    async def _ask(self, agent: Agent, scope: Scope, form: Form, round: int, whole_quotes: bool, repairs: int) -> Turn:
        heard = scope.audible()
        show(self.transaction, scope, heard)
        prompt = self.table.word(
            BRIEF,
            agent,
            sources=sources_text(self.board, scope),
            board=board_text(self.board, scope, heard, whole_quotes=whole_quotes),
            request=f'Answer the question in source "{self.task}".',
            form=form.description(),
        )
        return await self.table.ask(
            agent,
            prompt,
            round=round,
            role="claims",
            seeing=[self.turns[post.id] for post in heard],
            schema=None if agent.tools else form.schema(),
            check=form.problem,
            repairs=repairs,
        )

    async def _hear(self, role: Role, turn: Turn, form: Form) -> None:
        record_call(self.transaction, role, self.table, turn, {})
        try:
            claim = await self._as_answer(turn, read_claims(turn, form)[0])
        except Malformed as error:
            self.failures.append(str(error).partition(":")[0])
            return
        model = self.table.context.meter.clients[turn.model].spec
        if posts := post_claims(self.transaction, role, model, [claim], {}):
            self.turns[posts[0].id] = self.latest[turn.agent] = turn
        else:
            self.failures.append("its claim cited what it may not read")

    async def _as_answer(self, turn: Turn, claim: Claim) -> Claim:
        """End the turn with its value in the usual form, so that it is graded and diagnosed like any other answer."""
        if not claim.value:
            return claim
        question, grader = self.table.question, self.table.context.grader
        ending = stated(claim.value, question)
        value = await grader.read(ending, question)
        if value.answer is None:
            raise Malformed("its value was no answer to the task")
        whole = f"{turn.text}\n\n{ending}"
        # A proposition that states another answer must not be graded in the value's place.
        turn.role, turn.text = "answer", whole if (await grader.read(whole, question)).vote == value.vote else ending
        await parse_turn(turn, question, grader)
        return replace(claim, value=self.spellings.setdefault(value.vote, value.answer))

    @property
    def settled(self) -> bool:
        live = [post for post in self.board.posts.values() if post.state == "live"]
        agreed = len({post.value for post in live}) == 1 and all(sound(post) and post.value for post in live)
        return agreed and not self.failures

    async def decision(self, *, or_select: bool) -> Decision:
        selection, posts = select(self.board, _SUBJECT), self.board.posts.values()
        finalists = [turn for turn in self.latest.values() if turn.role == "answer"]
        blocked = [entry.event for entry in self.board.entries if isinstance(entry.event, e.Blocked)]
        notes: dict[str, str | float | bool] = {
            "claims": len(posts),
            "verified": sum(post.verdict == "verified" for post in posts),
            "contradicted": sum(post.verdict == "contradicted" for post in posts),
            "breaches": len(blocked),
            "review": bool(selection.value is None or self.failures or exceptions(self.board)),
        }
        if selection.value is None and or_select and finalists:
            decision = await self.table.select(finalists, stopped="no verified winner")
            return replace(decision, notes=decision.notes | notes)
        if selection.value is None:
            stopped = "no verified winner" if posts or not self.failures else self.failures[0].replace("its ", "the ")
            chosen = None
        else:
            stopped, chosen = "settled" if self.settled else "round limit", self.turns[selection.claims[0].id].id
        candidates = tuple(turn.id for turn in finalists)
        return Decision(turn=chosen, selector="evidence", candidates=candidates, stopped=stopped, notes=notes)
