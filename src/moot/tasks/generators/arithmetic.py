"""Expressions to evaluate. Difficulty 3 is the task of Du et al. (2023): a+b*c+d-e*f, each number below 30."""

from math import prod
from random import Random

from moot.records.question import Gold, Question, Task

# For each difficulty: the largest number, and the sign and count of factors of each term.
_SHAPES = {
    1: (19, ((1, 1), (1, 1), (-1, 1))),
    2: (12, ((1, 1), (1, 2), (-1, 1))),
    3: (29, ((1, 1), (1, 2), (1, 1), (-1, 2))),
    4: (99, ((1, 1), (1, 2), (1, 1), (-1, 2), (1, 2))),
    5: (999, ((1, 2), (1, 3), (-1, 1), (-1, 2), (1, 3))),
}


def arithmetic(random: Random, difficulty: int, position: int) -> Task:
    largest, shape = _SHAPES[difficulty]
    expression, running, steps, total = "", "", [], 0
    for sign, count in shape:
        factors = [random.randint(0, largest) for _ in range(count)]
        value = prod(factors)
        term = "*".join(map(str, factors))
        if count > 1:
            steps.append(f"{term} = {value}.")
        operator = "-" if sign < 0 else "+" if expression else ""
        expression += operator + term
        running += f"{operator}{value}"
        total += sign * value
    return Task(
        Question(id="", kind="number", text=f"What is {expression}?"),
        Gold(str(total), working=" ".join([*steps, f"{running} = {total}."])),
    )
