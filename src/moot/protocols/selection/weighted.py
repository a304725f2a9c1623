"""The `weighted` selector: a vote in which each answer is weighted by its stated confidence."""

from collections.abc import Sequence
from math import fsum
from statistics import fmean

from moot.grading.confidence import stated_confidence
from moot.grading.voting import leaders
from moot.protocols.common.reply_format import ReplyFormat
from moot.protocols.selection.candidates import make_decision, nth_judge, plurality_winner, turns_with_answers
from moot.records.agent import Agent
from moot.records.turn import Decision, Turn
from moot.table.prompts import Prompt
from moot.table.table import Table
from moot.table.tool_loop import FormatError

RATE = Prompt(
    "weighted.rate",
    "{task}\n\nHere is a reply to this task.\n\n{reply}\n\n"
    'How likely is it that its answer is right? Write only one line, "Confidence: N%", where N is from 0 to 100.',
)
_RATING = ReplyFormat({"confidence": [f"{percent}%" for percent in range(0, 101, 10)]})


def _parse_rating(reply: str) -> float | None:
    stated = stated_confidence(reply)
    return stated_confidence(f"Confidence: {reply}") if stated is None and len(reply.split()) == 1 else stated


def _check(reply: str) -> FormatError | None:
    return _RATING("") if _parse_rating(reply) is None else None


async def _confidence(table: Table, turn: Turn, speaker: Agent) -> float | None:
    if turn.confidence is not None:
        return turn.confidence
    prompt = table.word(RATE, speaker, reply=turn.text)
    rated = await table.ask(speaker, prompt, round=turn.round, role="confidence", seeing=[turn], check=_check)
    return _parse_rating(rated.text)


async def weighted(table: Table, turns: Sequence[Turn]) -> Decision:
    """The judge rates each turn that states no confidence, unless all agree and so no weight could matter."""
    pool = turns_with_answers(turns)
    if len({turn.vote for turn in pool}) <= 1:
        return make_decision("weighted", turns, pool[0] if pool else None)
    stated = await table.together(_confidence(table, turn, nth_judge(table, n)) for n, turn in enumerate(pool))
    known = [confidence for confidence in stated if confidence is not None]
    # An answer that is still unrated gets the mean weight, so that a format error does not decide the vote.
    mean = fmean(known) if known else 1.0
    weights: dict[str | None, list[float]] = {}
    for turn, confidence in zip(pool, stated, strict=True):
        weights.setdefault(turn.vote, []).append(mean if confidence is None else confidence)
    totals = {vote: round(fsum(each), 9) for vote, each in weights.items()}
    most = max(totals.values())
    heaviest = [turn for turn in pool if totals[turn.vote] == most]
    tie_note = {"tied": True} if len(leaders(turn.vote for turn in heaviest)) > 1 else {}
    chosen = plurality_winner(table, heaviest)
    return make_decision("weighted", turns, chosen, "", unrated=len(stated) - len(known), **tie_note)
