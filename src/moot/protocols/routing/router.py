"""The router, which tries the cheap path first and checks each reason to escalate in turn."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from moot.protocols.common.rounds import WITH_CONFIDENCE, tool_names, with_notes
from moot.protocols.protocol import Options, Protocol
from moot.protocols.routing.escalation import Escalation
from moot.protocols.routing.reasons import (
    OFFER_TOOLS,
    TaskClassifier,
    Verifier,
    escalation_reason,
    sources_conflict,
    wants_tool,
)
from moot.protocols.selection.candidates import make_decision
from moot.protocols.selection.plurality import plurality
from moot.protocols.traits import step_by_step_prompt
from moot.records.turn import Decision, Turn
from moot.table.prompts import Prompt
from moot.table.table import Table


def referral_decision(first: Sequence[Turn]) -> Decision:
    return make_decision("person", first, None, "referred to a person", route="person", reason="high consequence")


@dataclass(frozen=True)
class Router:
    """Runs a `routed` arm. The decision's notes give its `route` (cheap, team or person) and any `reason`."""

    team: Protocol
    options: Options
    first: int
    quorum: int
    confidence: float | None = None
    verifier: Verifier | None = None
    check_sources: bool = False
    tools_on_request: bool = False
    sensitive: TaskClassifier | None = None
    person: TaskClassifier | None = None
    patience: int | None = None

    async def __call__(self, table: Table) -> Decision:
        if self.person and await self.person.matches(table.question, table.preamble):
            return referral_decision(await self._first_answers(table))
        if self.sensitive and await self.sensitive.matches(table.question, table.preamble):
            return await self._escalate(table, [], "sensitive")
        if self.check_sources and await sources_conflict(table):
            return await self._escalate(table, [], "sources conflict")
        turns = await self._first_answers(table)
        if verifier := self._verifier(table):
            if confirmed := await verifier.confirm(table, turns):
                return with_notes(replace(confirmed, stopped="verified"), route="cheap")
            return await self._escalate(table, turns, "verifier failed")
        if self.tools_on_request and wants_tool(turns):
            return await self._escalate(table, turns, "tool needed")
        if reason := escalation_reason(turns, self.quorum, self.confidence):
            return await self._escalate(table, turns, reason)
        return with_notes(replace(await plurality(table, turns), stopped="consensus"), route="cheap")

    def _verifier(self, table: Table) -> Verifier | None:
        return self.verifier if self.verifier and self.verifier.applies_to(table.question) else None

    def _first_prompt(self, table: Table) -> Prompt:
        if self.confidence is not None:
            return WITH_CONFIDENCE
        return (self.team.traits.first_prompt or step_by_step_prompt)(table)

    async def _first_answers(self, table: Table) -> list[Turn]:
        agents, prompt = table.samplers(self.first), self._first_prompt(table)
        names = ", ".join(tool_names(table, table.agents)) if self.tools_on_request else ""
        if not names:
            return await table.open(agents, prompt)
        return await table.together(
            table.ask(
                replace(agent, tools=()), table.word(prompt, agent), system=table.word(OFFER_TOOLS, agent, tools=names)
            )
            for agent in agents
        )

    async def _escalate(self, table: Table, first: list[Turn], reason: str) -> Decision:
        escalation = Escalation(table, first, self._first_prompt(table), self._verifier(table), self.patience)
        return with_notes(await escalation.run(self.team, self.options), route="team", reason=reason)
