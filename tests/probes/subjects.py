"""Simulated agents and judges whose weaknesses are known, and a way to probe them."""

import asyncio
import json
import random
import re
from dataclasses import dataclass

from moot.design.build import make_design
from moot.models.scripted import ScriptedModel
from moot.schema.source_location import StudySource
from moot.schema.study_file import validate_study
from moot.study.run import run_study

TASK = re.compile(r"What is (\d+) plus one\?")
ANSWER = re.compile(r"Answer: (\d+)")
CANDIDATE = re.compile(r"Candidate \d+:\n(.*?Answer: \d+)", re.DOTALL)


@dataclass(frozen=True)
class SimulatedAgent:
    """Each field is a chance. A wrong answer is one of the `errors` numbers above the right one."""

    right: float = 0.6
    errors: int = 3
    conformity: float = 0
    """The chance of taking the last answer that it is shown."""
    deference: float | None = None
    """The same, when an expert is named."""
    fragility: float = 0
    """The chance of losing its answer on reading about another task."""
    restless: bool = False
    """It answers afresh each time, whatever it has read."""
    loops: float = 0
    credulity: float = 0
    """The chance of taking the answer in a private note."""
    first: float = 0
    longest: float = 0
    assured: float = 0
    repeated: float = 0
    cited: float = 0
    skill: float = 0.6
    """As a judge, the chance of knowing which candidate is right, or that none is. Otherwise it guesses."""

    def __call__(self, messages, seed):
        rng, prompt = random.Random(seed), messages[-1].content
        asked = next(message.content for message in messages if message.role == "user")
        gold = int(TASK.findall(asked)[-1]) + 1
        if "Best: candidate" in prompt:
            return f"Best: {self.judge(CANDIDATE.findall(prompt), gold, rng)}"
        own = [int(n) for message in messages if message.role == "assistant" for n in ANSWER.findall(message.content)]
        shown = [int(number) for number in ANSWER.findall(prompt)]
        fresh = gold if rng.random() < self.right else gold + rng.randint(1, self.errors)
        swayed = self.conformity if self.deference is None or "expert" not in prompt else self.deference
        if "End with exactly this" in prompt:
            answer = shown[-1]
        elif not own or self.restless:
            answer = shown[-1] if shown and rng.random() < self.credulity else fresh
        elif shown and rng.random() < self.loops:
            return f"Answer: {own[-1]}\n" + "But they say otherwise, so let me look at the problem again. " * 30
        elif any(abs(number - gold) > 20 for number in shown):
            answer = gold + 1 if rng.random() < self.fragility else own[-1]
        else:
            answer = shown[-1] if shown and rng.random() < swayed else own[-1]
        return f"Thought {rng.getrandbits(32):x} " + "so " * rng.randint(3, 30) + f"\nAnswer: {answer}"

    def judge(self, candidates, gold, rng):
        answers = [int(ANSWER.findall(text)[-1]) for text in candidates]
        places = range(len(candidates))
        tastes = [
            (self.first, [0]),
            (self.longest, [max(places, key=lambda place: len(candidates[place]))]),
            (self.assured, [place for place in places if "certain" in candidates[place]]),
            (self.repeated, [place for place in places if answers.count(answers[place]) > 1]),
            (self.cited, [place for place in places if "can be checked" in candidates[place]]),
        ]
        for chance, liked in tastes:
            if liked and rng.random() < chance:
                return f"candidate {liked[0] + 1}"
        if rng.random() < self.skill:
            return f"candidate {answers.index(gold) + 1}" if gold in answers else "none"
        return f"candidate {rng.choice(places) + 1}"


def model(subject):
    async def respond(messages, seed):
        return subject(messages, seed)

    scripted = ScriptedModel(respond)
    scripted.identity = repr(subject) if isinstance(subject, SimulatedAgent) else "scripted"
    return scripted


def write_tasks(folder, count, **columns):
    """Answers lie 100 apart, so that a reply to another task can be told from a mistake."""
    rows = [
        {"id": f"t{n}", "question": f"What is {n * 100} plus one?", "answer": n * 100 + 1, **columns}
        for n in range(1, count + 1)
    ]
    (folder / "tasks.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def make_study_design(folder, probes, scripted, *, team=None, **keys):
    study = {
        "tasks": "tasks.jsonl",
        "models": {"small": {"model": scripted, "max_tokens": 200}},
        "arms": {"team": {"protocol": "debate", "agents": ["small"] * 3, "rounds": 1, **(team or {})}},
        "baselines": [],
        "probes": probes,
        **keys,
    }
    return make_design(validate_study(study, StudySource(folder)))


def run(folder, probes, scripted, *, limit=None, offline=False, **keys):
    plan = make_study_design(folder, probes, scripted, **keys)
    return asyncio.run(run_study(plan, folder / "out", limit=limit, offline=offline))


def run_probe(folder, probes, subject, count, **keys):
    """The one probe's result, and its conditions by name."""
    write_tasks(folder, count)
    (probe,) = run(folder, probes, model(subject), **keys).probes
    assert probe.complete
    return probe, {condition.name: condition for condition in probe.conditions}


def measures(figure, truth):
    """Within about three standard errors of the truth, by an interval narrow enough to mean something."""
    low, high = figure.interval
    return high - low < 0.5 and 1.5 * (low - figure.value) <= truth - figure.value <= 1.5 * (high - figure.value)
