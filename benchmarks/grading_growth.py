"""How the time to read an answer grows with a reply's length, on replies that repeat one awkward fragment.

    python benchmarks/grading_growth.py [--length 20000]

For each kind, prints the worst ratio of processor time between a reply and one eight times as long.
Linear growth gives 8, and quadratic growth 64.
"""

import argparse
import asyncio
import time

from moot.grading.grader import Grader
from moot.records.question import Question

FRAGMENTS = (
    *(
        " ",
        "\n",
        "1",
        "1,",
        "1 ",
        "1.",
        "1+",
        "9^",
        "a",
        "A ",
        "(",
        "{",
        "$",
        "*",
        "\\",
        '"',
        ". ",
        "?\n",
        "> x\n",
        "~~",
    ),
    *("Answer: ", "Answer: 1\n", "Answer:\n", "the answer is ", "answer is not ", "#### ", "1 or ", "(A) ", "yes, no "),
    *(
        "\\boxed{",
        "\\boxed{1} ",
        "\\boxed{1}, \\boxed{2} or ",
        "\\frac{",
        "$x$ ",
        "\\[",
        "<think>",
        "</think>x",
        "one ",
    ),
    *('{"a":', '{"answer": 1}', "Agent 1 says ", "Agent 2: 3\n", "Wait, no. ", "I cannot ", "Confidence: ", "```\n"),
    *("```python\ndef f(): pass\n```\n", "x = 1\n", "e4 ", "\nQuestion: ", "Answer: what\n", "é", "答案是", "²"),
)
QUESTIONS = {
    kind: Question(id="", kind=kind, text="", choices=("red", "green", "not red") * (kind in ("choice", "label")))
    for kind in ("number", "choice", "label", "boolean", "text", "exact", "math", "chess", "code", "rubric")
}
LONGER = 8
_NOISE = 0.002
"""Seconds below which a time says nothing."""


def repeated(fragment: str, length: int) -> str:
    return fragment * (length // len(fragment))


async def seconds(grader: Grader, reply: str, question: Question) -> float:
    start = time.process_time()
    await grader.read(reply, question)
    return time.process_time() - start


async def main(length: int) -> None:
    grader = Grader()
    print("| Kind | Worst ratio | On |\n|---|--:|---|")
    try:
        for kind, question in QUESTIONS.items():
            ratios = {}
            for fragment in FRAGMENTS:
                short = min([await seconds(grader, repeated(fragment, length), question) for _ in range(2)])
                long = await seconds(grader, repeated(fragment, length * LONGER), question)
                ratios[fragment] = long / max(short, _NOISE)
            worst = max(ratios, key=ratios.__getitem__)
            print(f"| {kind} | {ratios[worst]:.1f} | `{worst!r}` |", flush=True)
    finally:
        await grader.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--length", type=int, default=20_000)
    asyncio.run(main(parser.parse_args().length))
