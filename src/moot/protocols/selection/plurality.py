"""The `plurality` selector: the commonest answer wins."""

from collections.abc import Sequence

from moot.grading.voting import break_tie, leaders
from moot.records.turn import Decision, Turn
from moot.table.table import Table


def count_votes(turns: Sequence[Turn], seed: int, task: str, repeat: int) -> Decision:
    """The plurality decision. A tie is broken at random, from the seed and the task's key, so no seat is favoured."""
    tied = leaders(turn.vote for turn in turns)
    winner = break_tie(tied, seed, task, repeat) if tied else None
    chosen = next((turn.id for turn in turns if tied and turn.vote == winner), None)
    return Decision(turn=chosen, selector="plurality", candidates=tuple(turn.id for turn in turns))


async def plurality(table: Table, turns: Sequence[Turn]) -> Decision:
    return count_votes(turns, table.call_keys.seed, table.call_keys.task, table.call_keys.repeat)
