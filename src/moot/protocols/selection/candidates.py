"""What the selectors share: who is a candidate, and choosing in groups when they overflow the selector's window."""

from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from moot.protocols.plurality import count_votes
from moot.records.agent import Agent
from moot.records.turn import Decision, Turn
from moot.table.prompts import Prompt
from moot.table.table import Table

OVERFLOW = "context overflow"
_BYTES_A_TOKEN = 3
"""On the low side for prose, so that a group that is thought to fit usually does."""


@dataclass(frozen=True)
class Ballot:
    """One turn of a selector over one group of candidates."""

    turn: Turn
    """What the selector said."""
    chosen: Turn | None
    cause: str = ""
    """Why nothing was chosen."""


Step = Callable[[Table, Sequence[Turn], Agent], Awaitable[Ballot]]


def answered(turns: Sequence[Turn]) -> list[Turn]:
    return [turn for turn in turns if turn.role == "answer" and turn.answer is not None]


def decided(
    selector: str, turns: Sequence[Turn], chosen: Turn | None, stopped: str = "", **notes: str | float | bool
) -> Decision:
    candidates = tuple(turn.id for turn in turns)
    return Decision(
        turn=chosen.id if chosen else None, selector=selector, candidates=candidates, stopped=stopped, notes=notes
    )


def last_round(turns: Sequence[Turn]) -> int:
    return max(turn.round for turn in turns)


def voice(table: Table, number: int) -> Agent:
    """The judge for one of several turns taken at once. With lanes of their own, their draws cannot swap by timing."""
    return replace(table.judge, sample_id=f"{table.judge.sample_id}/{number}") if number else table.judge


def worded(table: Table, prompt: Prompt, group: Sequence[Turn]) -> str:
    return table.word(prompt, table.judge, candidates=table.quote(group, "Candidate"), count=len(group))


async def knock_out(table: Table, turns: Sequence[Turn], name: str, prompt: Prompt, step: Step) -> Decision:
    """One step over all the candidates if they fit; else a step for each group, and again over the groups' choices."""
    pool = answered(turns)
    ballots: list[Ballot] = []
    lost: Counter[str] = Counter()
    stage = 0
    while len(pool) > 1:
        groups = _fitting(table, prompt, table.rng("candidates", stage).sample(pool, len(pool)))
        pool, stage = [], stage + 1
        while groups:
            pool += [group[0] for group in groups if len(group) == 1]
            groups = [group for group in groups if len(group) > 1]
            cast = await table.together(step(table, group, voice(table, n)) for n, group in enumerate(groups))
            ballots += cast
            too_long = []
            for group, ballot in zip(groups, cast, strict=True):
                if ballot.chosen:
                    pool.append(ballot.chosen)
                elif ballot.cause == OVERFLOW and len(group) > 2:
                    too_long += _halves(group)
                else:
                    lost[ballot.cause] += 1
            groups = too_long
    notes = {"ballots": len(ballots), "undecided_ballots": lost.total()} if len(ballots) > 1 else {}
    if pool:
        return decided(name, turns, pool[0], "", **notes)
    return decided(name, turns, None, lost.most_common(1)[0][0] if lost else "", **notes)


def _halves(group: list[Turn]) -> list[list[Turn]]:
    middle = (len(group) + 1) // 2
    return [group[:middle], group[middle:]]


def _fitting(table: Table, prompt: Prompt, group: list[Turn]) -> list[list[Turn]]:
    """Where the window is declared, split at once, so that no call is spent on learning that a group is too long."""
    spec = table.context.meter.clients[table.judge.model].spec
    if len(group) <= 2 or spec.context_window is None:
        return [group]
    size = len((table.context.prompt_set.system + worded(table, prompt, group)).encode()) / _BYTES_A_TOKEN
    if size + (table.judge.max_tokens or spec.max_tokens) <= spec.context_window:
        return [group]
    return [part for half in _halves(group) for part in _fitting(table, prompt, half)]


def commonest(table: Table, tied: Sequence[Turn]) -> Turn:
    """Settle a tie as a plain vote among the tied turns would."""
    winner = count_votes(tied, table.draws.seed, table.draws.task, table.draws.repeat).turn
    return next(turn for turn in tied if turn.id == winner)
