"""A model that is a class, which moot knows by this file alone."""

import re
from pathlib import Path


def note(line):
    with Path(__file__).with_name("effects.log").open("a") as file:
        file.write(f"{line}\n")


class Counter:
    def __call__(self, messages, seed):
        note("called")
        said = " ".join(message.content for message in messages)
        answer = int(re.findall(r"What is (\d+) plus one", said)[-1]) + 1 + (seed % 3 == 0)
        return {"text": f"Draw {seed}.\nAnswer: {answer}", "input_tokens": len(said.split()), "output_tokens": 4}
