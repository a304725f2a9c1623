"""Simulated writers and judges for preference tasks. An answer states its own quality, which a fair judge goes by."""

import re
from dataclasses import dataclass
from random import Random

import moot

_QUALITY = re.compile(r"quality (-?\d+\.\d+)")


def qualities(text):
    return [float(found) for found in _QUALITY.findall(text)]


@dataclass(frozen=True)
class Writer:
    """Reading a peer's reply adds `team_gain` to an answer's quality and `team_words` to its length."""

    team_gain: float = 0.0
    team_words: int = 0
    picks_best: bool = False
    """Whether, as a selector, it can tell the best candidate. If not, it takes the first."""

    def __call__(self, messages, seed):
        prompt, rng = messages[-1].content, Random(seed)
        if "Best: candidate N" in prompt:
            found = qualities(prompt)
            return f"Best: candidate {1 + found.index(max(found)) * self.picks_best}"
        if "Review that reply" in prompt:
            return "It could be clearer."
        in_team = len(messages) > 1 and len(qualities(prompt)) > 1
        words = " word" * (rng.randrange(20, 60) + self.team_words * in_team)
        return f"I thought about it.\nFinal answer:\nquality {rng.gauss(10 + self.team_gain * in_team, 1):06.3f}{words}"


@dataclass(frozen=True)
class Judge:
    """With these chances it goes by position, by length, or gives no verdict. Otherwise it goes by quality."""

    position: float = 0.0
    length: float = 0.0
    unreadable: float = 0.0
    tie_within: float = 0.1

    def __call__(self, messages, seed):
        prompt = messages[-1].content
        first, second = (re.search(rf"<{tag}>\n(.*)\n</{tag}>", prompt, re.DOTALL)[1] for tag in ("first", "second"))
        # Like a real model at temperature 0, it has one weakness on a given pair, in either order.
        draw = Random(str(sorted([first, second]))).random()
        if draw < self.unreadable:
            return "Both have their merits."
        if draw < self.position:
            return "Verdict: first"
        lead = len(first) - len(second) if draw < self.length else qualities(first)[0] - qualities(second)[0]
        verdict = "tie" if abs(lead) < self.tie_within else "first" if lead > 0 else "second"
        return f"I weighed them.\nVerdict: {verdict}"


def scripted(script):
    model = moot.ScriptedModel(script.__call__)
    model.identity = repr(script)
    return model


def briefs(count):
    return [{"question": f"Write a report on topic {n}.", "context": f"Source text {n}."} for n in range(count)]


TEAM = {"protocol": "debate", "agents": ["writer"] * 3, "rounds": 1}


def writing_study(writer=None, judge=None, *, tasks=60, source=None, **keys):
    models = {"writer": scripted(writer or Writer()), "judge": scripted(judge or Judge())}
    rows = {"rows": briefs(tasks), "kind": "preference"} | (source or {})
    return moot.Study(**{"tasks": rows, "models": models, "grader": "judge", "arms": {"team": TEAM}} | keys)
