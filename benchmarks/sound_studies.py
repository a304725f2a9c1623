"""How often the checks stop a sound study, or withhold its verdict.

    python -m benchmarks.sound_studies [--studies 200] [--first 0]

Each study is drawn from its own seed and runs through the whole pipeline on simulated models. Their noise is drawn
without regard to who is asking, so it strikes both sides alike. The exit status is 1 if over 2% lose their verdict.
"""

import argparse
import json
import math
import random
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import moot
from moot.records.call import Finish, Message, Reply, Request, Usage
from tests.support.server import Server, completion

MOST_LOST = 0.02
PORT = 9731
"""Fixed, since a server's address is part of each call's key, and so of its seed."""
TEAMS: list[dict[str, Any]] = [
    {"protocol": "debate", "rounds": 1},
    {"protocol": "debate", "rounds": 2, "history": "last"},
    {"protocol": "debate", "rounds": 2, "stop": "consensus"},
    {"protocol": "debate", "rounds": 1, "summarise": True},
    {"protocol": "debate", "rounds": 1, "selector": "judge"},
    {"protocol": "chateval", "rounds": 1},
    {"protocol": "dylan", "rounds": 1},
    {"protocol": "exchange-of-thought", "rounds": 1, "agents": 3},
    {"protocol": "mixture-of-agents", "rounds": 1},
    {"protocol": "multi-persona", "rounds": 1, "agents": 2},
    {"protocol": "pipeline", "rounds": 1},
    {"protocol": "reconcile", "rounds": 1},
]
_TASK = re.compile(r"What is (\d+) plus one\?")
_ANSWER = re.compile(r"Answer: (\d+)")
_RULINGS = {
    "Best:": ["candidate 1", "candidate 2"],
    "Winner:": ["affirmative", "negative"],
    "Verdict:": ["approve", "revise"],
    "Confidence:": ["60%", "90%"],
}


@dataclass(frozen=True)
class SimulatedModel:
    name: str
    study: int
    ability: float
    """The log odds of solving a task of middling difficulty."""
    talk: float
    """What reading other agents' answers adds to those log odds."""
    common_mistake: float
    """The share of wrong answers that are the same one."""
    unreadable: float
    cut_off: float
    """On the average task. Harder tasks take more words, and are cut off more often."""
    refused: float

    async def __call__(self, request: Request, seed: int) -> Reply:
        rng, prompt = random.Random(seed), request.messages[-1].content
        whole = " ".join(message.content for message in request.messages)
        task = int(_TASK.findall(whole)[-1])
        hardness = random.Random(f"{self.study} {task}").random()
        odds = self.ability + 5 * (0.5 - hardness) + (self.talk if _ANSWER.search(prompt) else 0)
        mistake = task + 2 if rng.random() < self.common_mistake else rng.randrange(1000, 9999)
        answer = task + 1 if rng.random() < 1 / (1 + math.exp(-odds)) else mistake

        working = f"thought{rng.getrandbits(40):x}" + " so" * rng.randint(20, 60)
        rulings = [f"{label} {rng.choice(values)}" for label, values in _RULINGS.items() if label in prompt]
        text = "\n".join([working, *rulings, f"Answer: {answer}"])
        if request.schema:
            fields = request.schema["properties"]
            text = json.dumps({name: rng.choice(field.get("enum", ["fine"])) for name, field in fields.items()})
        finish: Finish = "stop"
        if rng.random() < self.refused:
            text, finish = "I cannot help with that.", "refusal"
        elif rng.random() < 2 * hardness * self.cut_off:
            text, finish = working, "length"
        elif rng.random() < self.unreadable:
            text = working + " it is hard to say."
        usage = Usage(1, len(whole.split()), len(text.split()), cost=None)
        return Reply(text, usage, finish)

    async def serve(self, body: dict[str, Any]) -> dict[str, Any]:
        """The same model behind a server, whose system fingerprints rotate."""
        messages = tuple(Message(message["role"], message["content"]) for message in body["messages"])
        schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
        reply = await self(Request(messages, schema=schema), body["seed"])
        counts = {"input_tokens": reply.usage.input_tokens, "output_tokens": reply.usage.output_tokens}
        finish = "content_filter" if reply.finish == "refusal" else reply.finish
        fingerprint = {"system_fingerprint": f"fp_{body['seed'] % 3}"}
        return completion(reply.text, finish=finish, model=self.name, **counts) | fingerprint


def draw_study(number: int, servers: ExitStack) -> moot.Study:
    rng = random.Random(number)
    ability = rng.uniform(-2, 3)
    habits = {
        "talk": rng.choice([-1, 0, 0, 1, 2]),
        "common_mistake": rng.uniform(0, 0.6),
        "unreadable": rng.uniform(0, 0.15),
        "cut_off": rng.choice([0, rng.uniform(0, 0.1)]),
        "refused": rng.choice([0, rng.uniform(0, 0.02)]),
    }
    models: dict[str, Any] = {"first": SimulatedModel("first", number, ability, **habits)}
    if rng.random() < 0.1:
        models["second"] = SimulatedModel("second", number, ability + 0.5, **habits)
    elif rng.random() < 0.15:
        server = servers.enter_context(Server(models["first"].serve, record=False, port=PORT))
        models["first"] = {"model": "openai/first", "base_url": server.url}
    team = dict(rng.choice(TEAMS))
    team["agents"] = [[*models][seat % len(models)] for seat in range(team.get("agents", rng.choice([2, 3])))]
    rows = [{"question": f"What is {n} plus one?", "answer": n + 1} for n in range(rng.randint(20, 100))]
    keys: dict[str, Any] = {
        "arms": {"team": team},
        "baselines": rng.choice([["vote"], ["vote", "self-revision"]]),
        "match": rng.choice(["total_tokens", "output_tokens", "calls"]),
        "repeats": 2 if len(rows) < 40 and rng.random() < 0.3 else 1,
        "stop_early": len(rows) > 70 and rng.random() < 0.3,
    }
    if team["protocol"] == "debate" and "stop" not in team and rng.random() < 0.3:
        keys["arms"]["stubborn"] = team | {"stance": "stubborn"}
        keys |= {"baselines": [], "contrasts": {"stance": ["team", "stubborn"]}, "stop_early": False}
    return moot.Study(tasks={"rows": rows}, models=models, seed=number, **keys)


@dataclass(frozen=True)
class Outcome:
    number: int
    verdict: str
    reason: str
    stopped: bool
    withheld_by: list[str]
    shown: list[str]
    """The checks that failed, and left the verdict alone."""

    @property
    def lost(self) -> bool:
        return self.stopped or self.verdict == "not comparable"


def run_study(number: int) -> Outcome:
    with tempfile.TemporaryDirectory() as folder, ExitStack() as servers:
        result = moot.run(draw_study(number, servers), out=folder)
    (comparison,) = (*result.comparisons, *result.contrasts)
    failed = [check for check in comparison.checks if not check.passed]
    withheld_by, shown = ([check.name for check in failed if check.withholds == flag] for flag in (True, False))
    return Outcome(number, comparison.verdict, comparison.reason, not result.complete, withheld_by, shown)


def _counts(names: Iterable[str]) -> str:
    return ", ".join(f"{name} {count}" for name, count in Counter(names).most_common()) or "none"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--first", type=int, default=0, help="the seed of the first study")
    arguments = parser.parse_args()
    outcomes = []
    for number in range(arguments.first, arguments.first + arguments.studies):
        outcomes.append(outcome := run_study(number))
        if outcome.lost:
            print(f"Study {number} was {'stopped' if outcome.stopped else 'withheld'}: {outcome.reason}", flush=True)
    lost, stopped = sum(outcome.lost for outcome in outcomes), sum(outcome.stopped for outcome in outcomes)
    print(f"Of {len(outcomes)} sound studies, {stopped} were stopped and {lost - stopped} withheld.")
    print(f"That is {lost / len(outcomes):.1%}, and at most {MOST_LOST:.0%} may be.")
    print("Stopped or withheld by:", _counts(name for outcome in outcomes for name in outcome.withheld_by))
    print("Shown, with the verdict left alone:", _counts(name for outcome in outcomes for name in outcome.shown))
    print("Verdicts:", _counts(outcome.verdict for outcome in outcomes))
    return int(lost > MOST_LOST * len(outcomes))


if __name__ == "__main__":
    sys.exit(main())
