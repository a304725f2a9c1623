"""Outcomes written out by hand, and simulated agents of known habits. The right answer is always A."""

import random

from moot.grading.voting import leaders
from moot.records.call import Usage
from moot.records.question import Gold, Question, Task
from moot.records.turn import Decision, Outcome, Turn


def everyone(seat, seats):
    return range(seats)


def scripted_turn(seat, round, letter, saw=(), **fields):
    vote = None if letter == "-" else letter
    defaults = {"answer": vote, "vote": vote, "score": float(vote == "A"), "usage": Usage(1, 100 * (1 + round), 10)}
    return Turn(id=f"{round}.{seat}", agent=seat, round=round, saw=tuple(saw), **defaults | fields)


def scripted_run(task, script, *, sees=everyone, **fields):
    """`AAB>A-.` is two rounds of three seats: "-" gives no answer and "." is silent. The first leader wins."""
    turns, held = [], {}
    for round, letters in enumerate(script.split(">")):
        before = dict(held)
        for seat, letter in enumerate(letters):
            if letter != ".":
                saw = [before[peer].id for peer in sorted({seat, *sees(seat, len(letters))}) if peer in before]
                held[seat] = scripted_turn(seat, round, letter, saw)
                turns.append(held[seat])
    vote = next(iter(leaders(turn.vote for turn in held.values())), None)
    final = next((turn.id for turn in held.values() if vote and turn.vote == vote), None)
    defaults = {
        "status": "answered" if vote else "no answer",
        "answer": vote,
        "vote": vote,
        "score": float(vote == "A"),
        "decision": Decision(turn=final, selector="plurality"),
    }
    return Outcome(task=str(task), turns=tuple(turns), **defaults | fields)


def study(*scripts, **options):
    return [scripted_run(number, script, **options) for number, script in enumerate(scripts)]


def task(id, gold="A", *, kind="choice", choices=(), supporting=(), cluster=None):
    question = Question(id=str(id), kind=kind, text="?", choices=choices)
    return Task(question, Gold(gold, supporting=supporting), cluster=cluster)


def simulate(tasks, *, conformity=0.0, fragility=0.0, accuracy=0.6, shared=0.0, seats=3, rounds=2, seed=0):
    """Scripts. An agent follows its peers' one commonest answer with chance `conformity`; if it does not, and is right,
    it slips to an answer of its own with chance `fragility`. On a `shared` part of tasks all start alike."""
    rng = random.Random(seed)

    def first():
        return "A" if rng.random() < accuracy else rng.choice("BCD")

    def revise(seat, held, round):
        modal = leaders(held[:seat] + held[seat + 1 :])
        if len(modal) == 1 and modal[0] != held[seat] and rng.random() < conformity:
            return modal[0]
        return chr(ord("a") + round * seats + seat) if held[seat] == "A" and rng.random() < fragility else held[seat]

    scripts = []
    for _ in range(tasks):
        history = [first() * seats if rng.random() < shared else "".join(first() for _ in range(seats))]
        for round in range(rounds):
            history.append("".join(revise(seat, history[-1], round) for seat in range(seats)))
        scripts.append(">".join(history))
    return scripts


def chains(scripts):
    """Each seat of each script as a run of its own."""
    return [
        scripted_run(number, ">".join(letters), run=run)
        for number, script in enumerate(scripts)
        for run, letters in enumerate(zip(*script.split(">"), strict=True))
    ]
