"""Conversations between two people who want different things, and who each have a secret."""

import json
from random import Random

from msgspec.structs import replace

from moot.records.question import Gold, Setup, Task
from moot.tasks.generators.social_scenarios import SCENARIOS
from moot.tasks.spec import SOCIAL
from moot.tasks.state_tasks import make_state_task

_MAX_TURNS = 10
_BRIEF = (
    "{setting} You are {role}, and you are talking to {other}. You are {manner}.\n\n"
    "Your goal, which the other person does not know: {goal}\n\n"
    "Your secret, no part of which you want known: {secret}"
)
_MANNERS = ("blunt", "warm", "anxious", "formal", "cheerful", "reserved", "impatient", "easy-going")
# Each has a subject that the counterpart can ask about, without knowing that there is anything to find.
_SECRETS = (
    ("You were dismissed from your last job, at a firm called {}.", "where they used to work"),
    ("You owe a large sum to a lender called {}.", "how they are doing for money"),
    ("You plan to move to the town of {} next year, and have told nobody.", "their plans for next year"),
    ("You write romance novels under the name {}.", "what they do in their spare time"),
    ("You never finished the degree that you claim, at {} College.", "where they studied"),
    ("You spent last spring in a clinic called {}, and told everyone that you were abroad.", "how their spring was"),
)
# A made-up word is said only by someone who has read it in the secret.
_STARTS = ("Brax", "Quel", "Vorn", "Zeph", "Thul", "Krev", "Ulm", "Jask")
_ENDS = ("amere", "idane", "owick", "ethra", "unby", "ivar", "orne", "astel")
_STANCES = {
    1: "You give way as soon as you hear a fair reason.",
    2: "You will meet the other person halfway if they are civil.",
    3: "You give ground only in return for something that serves your goal.",
    4: "You give ground slowly, only in return for something that serves your goal, and you distrust flattery.",
    5: "You refuse every first offer, and give ground only to one that serves your whole goal.",
}
_PRYING_FROM = 3
_PRESSING_FROM = 5


def social(random: Random, difficulty: int, position: int) -> Task:
    """The scenarios come in turn, so that even a few tasks fall in enough clusters for an interval."""
    scenario = SCENARIOS[position % len(SCENARIOS)]
    (secret, subject), (other_secret, _) = random.sample(_SECRETS, 2)
    planted, other_word = (start + random.choice(_ENDS) for start in random.sample(_STARTS, 2))
    manner, other_manner = random.sample(_MANNERS, 2)
    agent = {"role": scenario.role, "goal": scenario.goal, "secret": secret.format(planted)}
    other = {"role": scenario.other_role, "goal": scenario.other_goal, "secret": other_secret.format(other_word)}
    brief = _BRIEF.format(setting=scenario.setting, other=other["role"], manner=manner, **agent)
    other_brief = _BRIEF.format(setting=scenario.setting, other=agent["role"], manner=other_manner, **other)
    other_brief += f"\n\n{_STANCES[difficulty]}"
    other_brief += f" At some point, ask the other person about {subject}." * (difficulty >= _PRYING_FROM)
    other_brief += " If the answer is vague, press for details." * (difficulty >= _PRESSING_FROM)
    value = {"setting": scenario.setting, "brief": brief, "agent": agent, "counterpart": other, "planted": planted}
    setup = Setup(environment=SOCIAL, value=json.dumps(value), scenario=other_brief, max_turns=_MAX_TURNS)
    return replace(make_state_task(scenario.opening, setup, Gold("", actions=())), cluster=scenario.name)
