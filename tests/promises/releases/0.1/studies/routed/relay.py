import moot

CHALLENGE = moot.Prompt("relay.challenge", "The agent before you replied:\n\n{peers}\n\n{task}\n\n{format}")
CLOSE = moot.Prompt("relay.close", "Give your last word.\n\n{question}\n\n{format}")


@moot.protocol(seats=(2, None), calls="agents x (2 + laps)")
async def relay(table: moot.Table, *, laps: int = 1) -> moot.Decision:
    """Each agent challenges the one before it."""
    turns = await table.open()
    for _ in range(laps):
        turns = await table.together(
            table.revise(turn, CHALLENGE, seeing=[turns[seat - 1]]) for seat, turn in enumerate(turns)
        )
    return await table.select(await table.together(table.revise(turn, CLOSE) for turn in turns))


async def twice(table):
    """One agent, drawn by lot, answers and then checks its answer."""
    turn = table.rng("who").choice(await table.open())
    return await table.revise(turn, CLOSE)
