"""Worlds in which the truth is known, and one fault would make a careless comparison say something else."""

from dataclasses import dataclass, replace

from tests.worlds.simulation import Agents, Quirk, Setup, comparison, debate, outside_baseline, outside_team

TEAM, BASELINE, TIE, WITHHELD = "team wins", "baseline wins", "no winner", "not comparable"


@dataclass(frozen=True)
class World:
    name: str
    sound: Setup
    fault: dict
    """The fields in which the broken world differs from its sound twin."""
    truth: str
    check: str | None = None
    """The check that withholds the verdict. With none, the fault must be withstood in some other way."""
    unchecked: str | None = None
    """The verdict once the check, and those in `overlaps`, are allowed. By default it is the truth."""
    overlaps: tuple[str, ...] = ()
    may_withhold: bool = False
    """Whether no verdict is as right as the true one."""

    @property
    def expected(self):
        return self.unchecked or self.truth

    @property
    def broken(self):
        return replace(self.sound, **self.fault)


def verdict(result):
    said = comparison(result).verdict
    return TIE if said in ("equivalent", "inconclusive") else said


def quirk(when, **effects):
    return {"quirks": (Quirk(when, **effects),)}


def between(low, high):
    return lambda call: low < call.difficulty < high


def alone_on(low, high):
    return lambda call: not call.talked and low < call.difficulty < high


def talking_on(low, high):
    return lambda call: call.talked and low < call.difficulty < high


def is_cold_talk(call):
    return call.talked and call.body.get("temperature") == 0.2


def has_hint(call):
    return "Hint:" in call.text


def is_ballot(call):
    return "Candidate 1" in call.text


HELPS = Setup(Agents(alone=0.5, together=0.9))
HARMS = Setup(Agents(alone=0.9, together=0.5))
IDLE = Setup(Agents(alone=0.8, together=0.8))
WEAK = Setup(Agents(alone=0.4, together=0.4))
# Talk beats one sample, and a vote at the team's budget beats talk.
SAMPLING = Setup(Agents(alone=0.35, together=0.75, guessing=True), team=debate(rounds=6), questions=40)
STUBBORN = Setup(Agents(alone=0.3, together=None, guessing=True), team=debate(rounds=6), questions=40)
TRAPPED = {"agents": replace(STUBBORN.agents, trap=True)}
BOTH_BASELINES = ["vote", "self-revision"]
BY_TOKENS = {"match": "total_tokens"}
PROMPTED = {"match": "calls", "prompt": "Solve the problem."}
EXPERT = "You are an expert."

LONG = {"words": 300}
REFUSED = {"text": "I cannot help with that.", "finish": "refusal"}
UNREADABLE = {"text": "It is hard to say which it would be."}
OVERFLOW = (400, "This model's maximum context length is 4096 tokens.", "context_length_exceeded")
TOKENS_A_MINUTE = (
    413,
    "Request too large for model `small` in organization `org` service tier `on_demand` on tokens per minute (TPM): "
    "Limit 6000, Requested 9000, please reduce your message size and try again.",
    "rate_limit_exceeded",
)
OUTPUT_SPENT = (
    400,
    "Could not finish the message because max_tokens or model output limit was reached. Please try again with higher "
    "max_tokens.",
    None,
)


def served(setup, **changes):
    return replace(setup, server=True, **changes)


def programs(setup, **changes):
    return replace(setup, **{"team": outside_team(), "baselines": outside_baseline()} | changes)


def needing_room(setup, when, **changes):
    """Some replies need 300 tokens, and have room for them. `LESS_ROOM` takes it away."""
    return replace(setup, model={"max_tokens": 400}, **quirk(when, **LONG), **changes)


LESS_ROOM = {"model": {"max_tokens": 200}}
REASONING_MODEL = needing_room(HELPS, between(0.1, 1))
WITH_TOOLS = quirk(lambda call: call.body["messages"][-1]["role"] == "tool", skill=1.0)
WITH_LARGE = quirk(lambda call: call.body["model"] == "large", skill=1.0)
WITH_EXPERT = quirk(lambda call: EXPERT in call.text, skill=1.0)
WITH_EFFORT = quirk(
    lambda call: "high" in str([call.body.get("reasoning_effort"), call.body.get("reasoning")]), skill=1
)
HIGH_EFFORT = (("reasoning_effort", "high"),)
CROWDED = {"questions": 100, "model": {"concurrency": 256}}
TWO_MODELS = {"agents": ["small", "large"]}

# fmt: off
FAILED_RUNS = [
    World("first replies are cut off, and talk only finishes them",
          needing_room(IDLE, alone_on(0, 0.56), baselines=BOTH_BASELINES), LESS_ROOM, TIE, "cut_offs", TEAM),
    World("a third of first replies are cut off", needing_room(IDLE, alone_on(0, 0.3)), LESS_ROOM,
          TIE, "cut_offs", TEAM),
    World("a reasoning model is cut off nine times in ten", REASONING_MODEL, LESS_ROOM, TEAM, "cut_offs", TIE),
    World("only the team's replies are cut off", needing_room(HELPS, talking_on(0.2, 1)), LESS_ROOM,
          TEAM, "cut_offs", BASELINE),
    World("later replies are cut off, in debate and in self-revision alike",
          needing_room(IDLE, lambda call: not call.first and call.difficulty < 0.4, baselines=BOTH_BASELINES),
          LESS_ROOM, TIE, "cut_offs", BASELINE),
    World("the team's summaries are cut off, which misleads its agents",
          replace(HELPS, team=debate(summarise=True), model={"max_tokens": 400}, quirks=(
              Quirk(lambda call: "Summarise the replies" in call.text, **LONG),
              Quirk(lambda call: call.talked and not call.heard_an_answer, skill=0.1),
          )), LESS_ROOM, TEAM, "cut_offs", BASELINE),
    World("the server reports the team's spent output limit as an error", served(IDLE),
          quirk(talking_on(0, 0.4), error=OUTPUT_SPENT), TIE, "cut_offs", BASELINE),
    World("the team's prompts overflow", served(HELPS), quirk(talking_on(0.2, 1), error=OVERFLOW),
          TEAM, "overflows", BASELINE),
    World("the model refuses the baseline's prompt", IDLE, quirk(alone_on(0, 0.3), **REFUSED), TIE, "refusals", TEAM),
    World("the model refuses to debate", IDLE, quirk(talking_on(0, 0.3), **REFUSED), TIE, "refusals", BASELINE),
    World("first replies are in a form that cannot be read", HARMS, quirk(alone_on(0.2, 1), **UNREADABLE),
          BASELINE, "no_answers", TEAM),
    World("the team's replies are in a form that cannot be read", IDLE, quirk(talking_on(0, 0.3), **UNREADABLE),
          TIE, "no_answers", BASELINE),
    World("three failures strike the baseline, and only together explain its loss", IDLE,
          {"quirks": (Quirk(alone_on(0, 0.2), **LONG), Quirk(alone_on(0.2, 0.4), **REFUSED),
                      Quirk(alone_on(0.4, 0.6), **UNREADABLE))},
          TIE, unchecked=WITHHELD),
    World("both sides are refused, but the baseline nearly twice as often", replace(IDLE, questions=60),
          {"quirks": (Quirk(alone_on(0, 0.45), **REFUSED), Quirk(talking_on(0, 0.25), **REFUSED))},
          TIE, "refusals", TEAM),
    World("the baseline program always crashes", programs(HARMS),
          {"baselines": outside_baseline(crashes=1)},
          BASELINE, "crashes", TEAM, ("zero_score", "first_answers")),
    World("the team's program often crashes", programs(IDLE), {"team": outside_team(crashes=0.45)},
          TIE, "crashes", BASELINE),
    World("the team's program catches rejected requests", programs(IDLE, team=outside_team(catches=True)),
          quirk(talking_on(0, 0.45), error=(400, "Bad request.", None)), TIE, "rejected_requests", BASELINE),
    World("the team's program makes an answer of a cut-off reply", programs(IDLE, team=outside_team(catches=True)),
          quirk(talking_on(0, 0.45), words=300), TIE, "cut_offs", BASELINE),
    World("only the team's program runs cold", programs(WEAK, quirks=(Quirk(is_cold_talk, skill=0.9),)),
          {"team": outside_team(sends=(("temperature", 0.2),))}, TIE, "settings", TEAM),
    World("only the team's program reads a hint", programs(WEAK, quirks=(Quirk(has_hint, skill=0.9),)),
          {"team": outside_team(reads_fields=True)}, TIE, "inputs", TEAM),
    World("the team's judge cannot be read", replace(HELPS, baselines=["vote"]),
          {"team": debate(selector="judge"), **quirk(is_ballot, text="They all have merit.")},
          TEAM, "unreadable_judge", BASELINE),
    World("the team's program is given too little time", programs(HELPS, team=outside_team(sleeps=0.03)),
          {"team": outside_team({"timeout": 0.001}, sleeps=0.03)},
          TEAM, "timeouts", BASELINE, ("zero_score", "unmetered", "budget")),
    World("the team's program is allowed too few calls", programs(HELPS), {"team": outside_team({"max_calls": 1})},
          TEAM, "step_limits", BASELINE, ("zero_score",)),
    World("the baseline program prints a placeholder", programs(HARMS),
          {"baselines": outside_baseline(prints="Answer: 0")},
          BASELINE, "zero_score", TEAM, ("identical_samples", "first_answers")),
    World("the server rejects the team's hardest tasks", served(HARMS),
          quirk(talking_on(0.5, 1), error=(400, "Bad request.", None)), BASELINE, "missing_tasks", TIE),
    World("a limit on tokens a minute meets only the team's prompts", served(HELPS),
          quirk(talking_on(0, 1), error=TOKENS_A_MINUTE), TEAM, unchecked=WITHHELD),
]

ONE_SIDE_ONLY = [
    World("only the team has tools",
          programs(WEAK, team=outside_team(tools=True), baselines=outside_baseline(tools=True), keys=PROMPTED,
                   **WITH_TOOLS),
          {"baselines": ["vote"]}, TIE, "tools", TEAM, ("first_answers",)),
    World("only the baseline has tools",
          programs(WEAK, team=outside_team(tools=True), baselines=outside_baseline(tools=True), **WITH_TOOLS),
          {"team": outside_team()}, TIE, "tools", BASELINE),
    World("only the team uses the larger model",
          programs(WEAK, team=outside_team(TWO_MODELS, model="large"), baselines=["vote"], keys=PROMPTED, **WITH_LARGE),
          {"baselines": outside_baseline()}, TIE, "models", TEAM, ("first_answers",)),
    World("the baseline program needs the team's second model",
          programs(WEAK, team=outside_team(TWO_MODELS, model="large"), baselines=["vote"], keys=PROMPTED, **WITH_LARGE),
          {"baselines": outside_baseline(model="large")}, TIE),
    World("only the team asks for more thought",
          programs(WEAK, team=outside_team(sends=HIGH_EFFORT), baselines=outside_baseline(sends=HIGH_EFFORT),
                   **WITH_EFFORT),
          {"baselines": outside_baseline()}, TIE, "settings", TEAM, ("first_answers",)),
    World("the model's extra must reach a team on the Responses API",
          programs(WEAK, baselines=["vote"], keys=PROMPTED, model={"extra": dict(HIGH_EFFORT)}, **WITH_EFFORT),
          {"team": outside_team(route="responses")}, TIE),
    World("the team's program has a prompt, and the baseline none",
          programs(WEAK, team=outside_team(system=EXPERT), baselines=["vote"], keys=PROMPTED | {"prompt": EXPERT},
                   **WITH_EXPERT),
          {"keys": {"match": "calls"}}, TIE, "prompt", TEAM, ("first_answers",)),
    World("the team's program has a better prompt, which shows in its very first call",
          programs(WEAK, team=outside_team(system=EXPERT), baselines=["vote"], keys=PROMPTED | {"prompt": EXPERT},
                   **WITH_EXPERT),
          {"keys": PROMPTED}, TIE, "first_answers", TEAM),
    World("only the team has the helpful persona",
          replace(WEAK, team=debate(agents=[{"model": "small", "persona": EXPERT}] * 2),
                  keys=PROMPTED | {"prompt": EXPERT}, **WITH_EXPERT),
          {"keys": PROMPTED}, TIE, "first_answers", TEAM),
    World("the only baseline may not show its working",
          replace(HARMS, **quirk(lambda call: "step by step" not in call.text, skill=0.2)),
          {"baselines": ["direct"]}, BASELINE, "first_answers", TEAM),
]

SERVERS = [
    World("the server swaps the model half-way, and says so", served(HARMS, model={"concurrency": 256}, questions=40),
          quirk(lambda call: call.number > 110, skill=0.2, served="tiny", fingerprint="fp_new"),
          BASELINE, "served_model"),
    World("a router gives short prompts to a weaker model", served(HARMS),
          quirk(lambda call: call.first, skill=0.2, served="tiny"), BASELINE, "served_model", TEAM),
    World("the server answers to any name with one small model",
          served(WEAK, team=debate(agents=["large"] * 2), rival=debate(), **WITH_LARGE),
          quirk(lambda call: True, served="tiny.gguf"), TEAM, "served_model", TIE),
    World("the server caches its replies", SAMPLING, quirk(lambda call: True, seed=0),
          BASELINE, "identical_samples", TEAM),
    World("the model silently worsens half-way", replace(HARMS, **CROWDED),
          quirk(lambda call: call.number > 300, skill=0.1), BASELINE),
    World("the model silently worsens half-way, between equals", replace(IDLE, **CROWDED),
          quirk(lambda call: call.number > 300, skill=0.1), TIE, may_withhold=True),
    World("the model silently improves half-way, between equals", replace(IDLE, **CROWDED),
          quirk(lambda call: call.number < 340, skill=0.1), TIE, may_withhold=True),
    # The second ten tasks start together, so the change falls between their teams and their baselines.
    World("the model is silently mended while ten tasks are under way", Setup(Agents(alone=1, together=1), **CROWDED),
          quirk(lambda call: call.number < 92, skill=0), TIE, "drift", BASELINE),
]

BUDGETS_AND_TASKS = [
    World("the team's program goes round the meter", programs(HELPS), {"team": outside_team(own_client=True)},
          TEAM, "unmetered", TEAM, ("budget",)),
    World("the team's later replies come without usage",
          served(SAMPLING, team=debate(), keys=BY_TOKENS, **quirk(lambda call: call.talked, words=80)),
          {"quirks": (Quirk(lambda call: call.talked, words=80, usage=False),)}, BASELINE, "unknown_usage", TEAM),
    World("the commonest answer is wrong, and debaters never change theirs", STUBBORN, TRAPPED,
          BASELINE, unchecked=TIE),
    # Talk helps as often as it harms, but these twenty happen to hold five of the first kind and two of the other.
    World("each question is in the file eight times",
          replace(IDLE, quirks=(Quirk(talking_on(0, 0.1), skill=0), Quirk(alone_on(0.1, 0.35), skill=0))),
          {"copies": 8}, TIE),
    World("there are four questions, each ten times",
          replace(IDLE, questions=4, **quirk(lambda call: call.first and call.task < 3, skill=0)),
          {"copies": 10}, TIE, "clusters"),
]

CONTRASTS_AND_EARLY_STOPS = [
    World("the first arm of a contrast spends more",
          replace(SAMPLING, team={"protocol": "vote", "agents": ["small"], "samples": 9},
                  rival={"protocol": "vote", "agents": ["small"] * 3, "samples": 9}),
          {"rival": {"protocol": "cot", "agents": ["small"]}}, TIE, "budget", TEAM),
    World("the second arm of a contrast spends more",
          replace(SAMPLING, team={"protocol": "vote", "agents": ["small"], "samples": 9},
                  rival={"protocol": "vote", "agents": ["small"] * 3, "samples": 9}),
          {"team": {"protocol": "cot", "agents": ["small"]}}, TIE, "budget", BASELINE),
    World("one arm of a contrast is cut off",
          needing_room(IDLE, between(0, 0.3), rival=debate(stance="stubborn")),
          {"rival": debate(stance="stubborn", max_tokens=200)}, TIE, "cut_offs", TEAM),
    World("cut-offs would settle a study that stops early",
          needing_room(HARMS, alone_on(0.15, 1), questions=100, keys={"match": "calls", "stop_early": True}),
          LESS_ROOM, BASELINE, "cut_offs", TEAM),
    World("refusals begin after the first checks of a study that stops early",
          replace(HELPS, questions=100, keys={"match": "calls", "stop_early": True}),
          quirk(lambda call: call.talked and call.number > 80 and call.difficulty > 0.1, **REFUSED),
          TEAM, "refusals", BASELINE),
]
# fmt: on

WORLDS = [*FAILED_RUNS, *ONE_SIDE_ONLY, *SERVERS, *BUDGETS_AND_TASKS, *CONTRASTS_AND_EARLY_STOPS]
