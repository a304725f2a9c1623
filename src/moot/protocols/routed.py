"""A cheap path first, and a team only for a stated reason."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from moot.protocols.plurality import plurality
from moot.protocols.protocol import Options, Protocol
from moot.protocols.rounds import noted
from moot.protocols.routed_escalation import Escalation
from moot.protocols.routed_reasons import OFFER_TOOLS, Classifier, Verifier, doubt, sources_conflict, wants_tool
from moot.protocols.stated_confidence import WITH_CONFIDENCE
from moot.protocols.traits import step_by_step
from moot.records.turn import Decision, Turn
from moot.table.prompts import Prompt
from moot.table.table import Table

REFERRED = "referred to a person"


def referral(first: Sequence[Turn]) -> Decision:
    decision = Decision(turn=None, selector="person", candidates=tuple(turn.id for turn in first), stopped=REFERRED)
    return noted(decision, route="person", reason="high consequence")


@dataclass(frozen=True)
class Router:
    """A decision's notes give its `route` (cheap, team or person) and the `reason` for leaving the cheap path."""

    team: Protocol
    options: Options
    first: int
    quorum: int
    confidence: float | None = None
    verifier: Verifier | None = None
    check_sources: bool = False
    tools_on_request: bool = False
    sensitive: Classifier | None = None
    person: Classifier | None = None
    patience: int | None = None

    async def __call__(self, table: Table) -> Decision:
        if self.person and await self.person.holds(table.question, table.preamble):
            return referral(await self._first_answers(table))
        if self.sensitive and await self.sensitive.holds(table.question, table.preamble):
            return await self._escalate(table, [], "sensitive")
        if self.check_sources and await sources_conflict(table):
            return await self._escalate(table, [], "sources conflict")
        turns = await self._first_answers(table)
        if verifier := self._verifier(table):
            if confirmed := await verifier.confirm(table, turns):
                return noted(replace(confirmed, stopped="verified"), route="cheap")
            return await self._escalate(table, turns, "verifier failed")
        if self.tools_on_request and wants_tool(turns):
            return await self._escalate(table, turns, "tool needed")
        if reason := doubt(turns, self.quorum, self.confidence):
            return await self._escalate(table, turns, reason)
        return noted(replace(await plurality(table, turns), stopped="consensus"), route="cheap")

    def _verifier(self, table: Table) -> Verifier | None:
        return self.verifier if self.verifier and self.verifier.applies(table.question) else None

    def _opening(self, table: Table) -> Prompt:
        if self.confidence is not None:
            return WITH_CONFIDENCE
        return (self.team.traits.first_prompt or step_by_step)(table)

    async def _first_answers(self, table: Table) -> list[Turn]:
        agents, prompt = table.samplers(self.first), self._opening(table)
        if not self.tools_on_request:
            return await table.open(agents, prompt)
        grants = {grant for agent in table.agents for grant in agent.tools}
        names = ", ".join(sorted({tool.spec.name for grant in grants for tool in table.context.tools[grant]}))
        if not names:
            return await table.open(agents, prompt)
        return await table.together(
            table.ask(
                replace(agent, tools=()),
                table.word(prompt, agent),
                system=table.word(OFFER_TOOLS, agent, tools=names),
            )
            for agent in agents
        )

    async def _escalate(self, table: Table, first: list[Turn], reason: str) -> Decision:
        escalation = Escalation(table, first, self._opening(table), self._verifier(table), self.patience)
        return noted(await escalation.play(self.team, self.options), route="team", reason=reason)
