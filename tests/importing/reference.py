"""The simple rules by which the recorded debates were first counted. They share no code with moot's grader."""

import re
from collections import Counter, defaultdict

from moot.results.tables import read_table


def letter(reply):
    found = re.findall(r"\(([A-Da-d])\)", reply) or re.findall(r"([A-Da-d])\)", reply)
    return found[-1].upper() if found else None


def number(reply):
    boxes = re.findall(r"\\boxed\{((?:[^{}]|\{[^{}]*\})*)\}", reply)
    for text in (*boxes[-1:], reply):
        if found := re.findall(r"-?\d+(?:\.\d+)?", text.replace(",", "")):
            return float(found[-1])
    return None


def turns_by_task(folder):
    """Each task's rounds of turns, with `simple` for the answer by these rules and `gold` in the same form."""
    tasks = {task["task"]: task for task in read_table(folder, "tasks").iter_rows(named=True)}
    rounds = defaultdict(lambda: defaultdict(list))
    for turn in read_table(folder, "turns").filter(part="arm").iter_rows(named=True):
        task = tasks[turn["task"]]
        read, gold = (letter, task["gold"]) if task["kind"] == "choice" else (number, float(task["gold"]))
        rounds[turn["task"]][turn["round"]].append(turn | {"simple": read(turn["reply"]), "gold": gold})
    return [list(of_task.values()) for of_task in rounds.values()]


def counts(groups, *, simple):
    """Votes right, replies right, any right, unanimous and ties. A tie goes to the answer seen first."""
    totals = [0] * 5
    for turns in groups:
        votes = [turn["simple" if simple else "vote"] for turn in turns]
        right = [turn["simple"] == turn["gold"] if simple else turn["score"] == 1 for turn in turns]
        ranked = Counter(vote for vote in votes if vote is not None).most_common()
        won = bool(ranked) and right[votes.index(ranked[0][0])]
        tied = len(ranked) > 1 and ranked[0][1] == ranked[1][1]
        found = won, sum(right), any(right), bool(ranked) and ranked[0][1] == len(votes), tied
        totals = [total + count for total, count in zip(totals, found, strict=True)]
    return totals
