"""Grades a file of replies with Math-Verify and with Inspect AI's scorers. benchmarks/grading.py runs it."""

import asyncio
import json
import sys
from typing import Any

from inspect_ai.model import ModelName, ModelOutput
from inspect_ai.scorer import CORRECT, Scorer, Target, answer, match, math, pattern
from inspect_ai.solver import TaskState
from math_verify import LatexExtractionConfig, StringExtractionConfig, parse, verify


def math_verify(row: dict[str, Any]) -> bool:
    if row["kind"] == "choice":
        # It finds only the strings that it is given, so each letter is given bare and in brackets.
        spellings = tuple(form.format(letter) for letter in "ABCDEFGHIJ" for form in ("{}", "({})"))
        actual = parse(row["reply"], [StringExtractionConfig(strings=spellings, lowercase=False)])
        return bool(verify([row["gold"], f"({row['gold']})"], actual))
    gold = parse(f"${row['gold']}$", [LatexExtractionConfig()]) if row["kind"] == "math" else parse(row["gold"])
    return bool(verify(gold, parse(row["reply"])))


async def inspect(scorer: Scorer, row: dict[str, Any]) -> bool:
    output = ModelOutput.from_content("recorded/model", row["reply"])
    state = TaskState(ModelName("mockllm/model"), 0, 1, row["question"], [], output=output)
    try:
        score = await scorer(state, Target(row["gold"]))
    except ValueError:  # It cannot read the gold.
        return False
    return score is not None and score.value == CORRECT


async def main() -> None:
    scorers = {
        "number": {"match(numeric=True)": match(numeric=True)},
        "choice": {'answer("letter")': answer("letter"), "pattern(...)": pattern(r"answer is \(?([A-J])\)?")},
        "math": {"math()": math()},
    }
    with open(sys.argv[1], encoding="utf-8") as file:
        for row in map(json.loads, file):
            verdicts = {
                f"Inspect `{name}`": await inspect(scorer, row) for name, scorer in scorers[row["kind"]].items()
            }
            print(json.dumps({"Math-Verify": math_verify(row), **verdicts}))


if __name__ == "__main__":
    asyncio.run(main())
