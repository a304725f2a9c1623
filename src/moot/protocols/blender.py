"""Rank the replies pair by pair, and fuse the best. An adaptation: the published ranker and fuser are trained."""

from collections import Counter
from itertools import permutations

from pydantic import PositiveInt

from moot.protocols.control import Form, numbers
from moot.protocols.protocol import builtin
from moot.protocols.rounds import aide, noted
from moot.protocols.traits import Traits, step_by_step
from moot.records.turn import Decision, Turn
from moot.table.prompts import Prompt
from moot.table.table import Table

COMPARE = Prompt(
    "blender.compare",
    '{task}\n\n{pair}\n\nWhich candidate solves the task better? Write only one line, "Better: N", where N is 1 or 2.',
)
PREFERENCE = Form({"better": numbers(2)})


@builtin(
    version=1,
    calls="agents x agents + 1",
    source="Jiang et al. 2023",
    seats=(2, None),
    selector="synthesis",
    prompts=[COMPARE],
    traits=Traits(first_prompt=step_by_step),
)
async def blender(table: Table, *, top: PositiveInt = 3) -> Decision:
    """The judge compares every two replies in both orders, and fuses the `top` few."""

    async def winner(pair: tuple[Turn, ...]) -> str | None:
        ranker = aide(table, "compare", *(turn.agent for turn in pair))
        prompt = table.word(COMPARE, ranker, pair=table.quote(pair, "Candidate"))
        comparison = await table.ask(ranker, prompt, role="ranking", seeing=pair, check=PREFERENCE)
        preference = PREFERENCE.read(comparison.text)
        return pair[int(preference["better"]) - 1].id if preference else None

    turns = await table.open()
    pairs = list(permutations(turns, 2))
    winners = await table.together(map(winner, pairs))
    margins: Counter[str] = Counter()
    for pair, best in zip(pairs, winners, strict=True):
        for turn in pair if best else ():
            margins[turn.id] += 1 if turn.id == best else -1
    if any(winners):
        table.rng("ranking").shuffle(turns)
        decision = await table.select(sorted(turns, key=lambda turn: -margins[turn.id])[:top])
    else:
        decision = await table.select(turns, stopped="unusable ranking")
    return noted(decision, unusable_comparisons=winners.count(None))
