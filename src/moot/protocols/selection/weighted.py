"""A vote in which each answer counts for its stated confidence."""

from collections.abc import Sequence
from math import fsum
from statistics import fmean

from moot.grading.confidence import stated_confidence
from moot.grading.tally import leaders
from moot.protocols.control import Form
from moot.protocols.selection.candidates import answered, commonest, decided, voice
from moot.records.agent import Agent
from moot.records.turn import Decision, Turn
from moot.table.prompts import Prompt
from moot.table.table import Table
from moot.table.tool_loop import Repair

RATE = Prompt(
    "weighted.rate",
    "{task}\n\nHere is a reply to this task.\n\n{reply}\n\n"
    'How likely is it that its answer is right? Write only one line, "Confidence: N%", where N is from 0 to 100.',
)
_RATING = Form({"confidence": [f"{percent}%" for percent in range(0, 101, 10)]})


def _rating(reply: str) -> float | None:
    stated = stated_confidence(reply)
    return stated_confidence(f"Confidence: {reply}") if stated is None and len(reply.split()) == 1 else stated


def _check(reply: str) -> Repair | None:
    return _RATING("") if _rating(reply) is None else None


async def _confidence(table: Table, turn: Turn, speaker: Agent) -> float | None:
    if turn.confidence is not None:
        return turn.confidence
    prompt = table.word(RATE, speaker, reply=turn.text)
    rated = await table.ask(speaker, prompt, round=turn.round, role="confidence", seeing=[turn], check=_check)
    return _rating(rated.text)


async def weighted(table: Table, turns: Sequence[Turn]) -> Decision:
    """A turn that states no confidence is rated in a short call, unless all agree and no weight could matter."""
    pool = answered(turns)
    if len({turn.vote for turn in pool}) <= 1:
        return decided("weighted", turns, pool[0] if pool else None)
    stated = await table.together(_confidence(table, turn, voice(table, n)) for n, turn in enumerate(pool))
    known = [confidence for confidence in stated if confidence is not None]
    # An answer that is still unrated keeps an average voice, so that a fault of format does not decide the vote.
    usual = fmean(known) if known else 1.0
    weights: dict[str | None, list[float]] = {}
    for turn, confidence in zip(pool, stated, strict=True):
        weights.setdefault(turn.vote, []).append(usual if confidence is None else confidence)
    totals = {vote: round(fsum(each), 9) for vote, each in weights.items()}
    most = max(totals.values())
    heaviest = [turn for turn in pool if totals[turn.vote] == most]
    drawn = {"tied": True} if len(leaders(turn.vote for turn in heaviest)) > 1 else {}
    return decided("weighted", turns, commonest(table, heaviest), "", unrated=len(stated) - len(known), **drawn)
