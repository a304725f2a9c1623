from pathlib import Path

import moot


def note(line):
    with Path(__file__).with_name("effects.log").open("a") as file:
        file.write(f"{line}\n")


class Counter:
    instructions = "Add only what the customer asks for."

    def __init__(self, setup):
        self.total = setup["total"]

    @moot.tool(writes=True)
    def add(self, number: int) -> str:
        """Add to the total."""
        note(f"added {number}")
        self.total += number
        return "Added."

    def state(self):
        return {"total": self.total}

    def breaches(self):
        return ["over the limit"] * (self.total > 2)


def program(task, base_url, api_key, model, tools):
    note("ran the program")
    tools["add"](number=1)
    return "Added one."
