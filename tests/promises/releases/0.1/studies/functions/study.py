"""A study that is run from Python, with functions in place of names. moot knows some of them by their bytecode."""

from functools import partial
from pathlib import Path

import moot

AGAIN = moot.Prompt("second-thoughts.again", "Think again.\n\n{question}\n\n{format}")


def note(line):
    with Path(__file__).with_name("effects.log").open("a") as file:
        file.write(f"{line}\n")


def guess(messages, seed):
    note("guessed")
    return f"Draw {seed}.\nAnswer: {2 + seed % 2}"


def wrapped(inner):
    async def model(messages, prompt=AGAIN):
        return {"text": f"{type(inner).__name__}\nAnswer: 2", "input_tokens": 1, "output_tokens": 3}

    return model


@moot.protocol
async def second_thoughts(table):
    return await table.select(await table.together(table.revise(turn, AGAIN) for turn in await table.open()))


def pick(table, turns, place):
    return turns[place]


def program(task, base_url, api_key):
    note(f"ran {task['id']}")
    return "Answer: 2"


def study():
    return moot.Study(
        tasks={"path": "tasks.jsonl", "kind": "number", "limit": 2},
        models={
            "scripted": moot.ScriptedModel(guess),
            "named": "python/parrot:parrot",
            "wrapped": wrapped(moot.ScriptedModel("Answer: 2")),
        },
        arms={
            "team": {"protocol": "debate", "agents": ["scripted", "named", "wrapped"], "rounds": 1},
            "own": {"protocol": second_thoughts, "agents": ["scripted"] * 2, "selector": partial(pick, place=1)},
            "routed": {"protocol": "routed", "agents": ["scripted"] * 2, "team": second_thoughts},
            "external": {"protocol": "external", "agents": ["scripted"], "function": program},
        },
        baselines=[],
    )
