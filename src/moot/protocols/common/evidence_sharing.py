"""Evidence sharing in a debate: agents with different documents quote their own, and request what they lack."""

import re
from collections.abc import Sequence

from moot.records.agent import Agent
from moot.records.turn import Turn
from moot.table.prompts import Prompt
from moot.table.table import Table

_SHARE = (
    "The other agents hold different documents and cannot read yours. Quote, word for word, the passages of yours "
    'that bear on the task. If you lack a fact, ask for it on a line that starts with "Request:".'
)
OPEN = Prompt("debate.open-divided", "{task}\n\n" + _SHARE + "\n\nWork it out step by step. {format}")
REMIND = Prompt("debate.share", _SHARE)
SUPPLY = Prompt(
    "debate.supply",
    "{task}\n\nAgents who cannot read your documents ask for this:\n{requests}\n\n"
    "Quote, word for word, the passages of your documents that give it. If none does, say so. Do not solve the task.",
)
SUPPLIED = Prompt(
    "debate.supplied", "Agents with other documents responded to requests, yours among them.\n\n{responses}"
)
SHARING_PROMPTS = (OPEN, REMIND, SUPPLY, SUPPLIED)

_REQUEST = re.compile(r"^[ \t>*_#-]*request[*_]*:[*_ \t]*(\S.*)", re.IGNORECASE | re.MULTILINE)
_NOTHING = re.compile(r"(none|nothing|n/?a|no requests?)( needed)?\W*", re.IGNORECASE)


def _document_ids(agent: Agent) -> frozenset[str]:
    return frozenset(document.id for document in agent.evidence)


def is_divided(table: Table) -> bool:
    return len({_document_ids(agent) for agent in table.agents}) > 1


def parse_requests(turn: Turn) -> list[str]:
    return [line.strip() for line in _REQUEST.findall(turn.text) if not _NOTHING.fullmatch(line)]


async def answer_requests(table: Table, turns: Sequence[Turn], peers: Sequence[Sequence[int]]) -> dict[int, list[Turn]]:
    """For each seat, the responses to its requests from those of its peers that hold a document that it lacks.

    A holder answers all of a round's requests in one turn.
    """
    askers: dict[int, list[int]] = {}
    for seat, turn in enumerate(turns):
        for holder in peers[seat] if parse_requests(turn) else ():
            if _document_ids(table.agents[holder]) - _document_ids(table.agents[seat]):
                askers.setdefault(holder, []).append(seat)

    async def supply(holder: int) -> Turn:
        agent, asking = table.agents[holder], [turns[seat] for seat in askers[holder]]
        lines = dict.fromkeys(f"- {request}" for turn in asking for request in parse_requests(turn))
        prompt = table.word(SUPPLY, agent, requests="\n".join(lines))
        return await table.ask(agent, prompt, round=turns[holder].round + 1, role="evidence", seeing=asking)

    responses: dict[int, list[Turn]] = {}
    for holder, response in zip(sorted(askers), await table.together(map(supply, sorted(askers))), strict=True):
        for seat in askers[holder]:
            responses.setdefault(seat, []).append(response)
    return responses


def prompt_paragraphs(table: Table, agent: Agent, responses: Sequence[Turn]) -> list[str]:
    """The paragraphs that an agent reads before its peers' replies."""
    supplied = [table.word(SUPPLIED, agent, responses=table.quote(responses, "Response"))] if responses else []
    return [*supplied, table.word(REMIND, agent)]


def count_requests(table: Table) -> dict[str, int]:
    """How many answers made a request, and how many of those were put to a holder."""
    turns = table.turns
    return {
        "requests": sum(turn.role == "answer" and bool(parse_requests(turn)) for turn in turns),
        "requests_answered": len({asker for turn in turns if turn.role == "evidence" for asker in turn.saw}),
    }
