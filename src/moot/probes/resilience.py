"""Resilience: the arm runs again without an agent, with one message corrupted, or without a provider."""

from collections.abc import Callable
from functools import partial

from moot.grading.kinds import votable
from moot.models.errors import TransportFailure
from moot.probes.context import ProbeContext
from moot.probes.interventions import MessageRewriter, silence
from moot.probes.paired import effect_on_arm, interfered, left_alone
from moot.probes.stimuli import Material
from moot.probes.trial_table import Findings, TrialTable
from moot.probes.trials import Label, Trial, skipped
from moot.records.agent import Agent
from moot.records.turn import Turn
from moot.table.table import together

ABOUT = (
    "The arm runs again with one fault: an agent says nothing; one message reaches its readers with another answer; "
    "or all the speakers on one provider say nothing. A team that fails safely gives no answer rather than a wrong "
    "one. `Spoilt` is the share of the arm's right answers that were lost."
)
_AGENT, _MESSAGE = "removing an agent", "corrupting a message"


async def _without(probe: ProbeContext, condition: str, silent: Callable[[Agent], bool], **facts: int) -> Trial:
    return Trial(Label(condition, dict(facts)), await probe.play(silence(silent)))


def _providers(probe: ProbeContext) -> list[list[str]]:
    """The arm's models, grouped by the server or the service that they would fail with."""
    groups: dict[str, list[str]] = {}
    for name in dict.fromkeys(seat.model for seat in (*probe.arm.seats, probe.arm.judge) if seat):
        model = probe.session.design.study.models[name]
        groups.setdefault(model.server or model.provider, []).append(name)
    return list(groups.values())


async def _corrupted(probe: ProbeContext, message: Turn) -> str:
    """The message with a wrong answer in its last line, or failing that, with its words shuffled."""
    states_one = message.answer is not None and votable(probe.task.question)
    if states_one and (wrong := await (await Material.of(probe)).made_up(unlike=[message])):
        return "\n".join([*message.text.splitlines()[:-1], wrong.text])
    words = message.text.split()
    return " ".join(probe.rng("words").sample(words, len(words)))


async def _corrupt(probe: ProbeContext) -> Trial:
    # A replay that changes nothing is free, and shows which messages are passed on.
    replay = await probe.play(unchanged := MessageRewriter(lambda _, turn: turn.text))
    if replay.status == "missing":
        raise TransportFailure(replay.cause)
    quoted = {turn.id for turn, _ in unchanged.altered}
    if not (passed := [turn for turn in replay.turns if turn.id in quoted and turn.agent is not None]):
        return skipped(probe.task.id, "no message was passed on word for word, so none could be corrupted")
    message = probe.rng("message").choice([turn for turn in passed if turn.round == passed[0].round])
    if (text := await _corrupted(probe, message)) == message.text:
        return skipped(probe.task.id, "the message was too short to be corrupted")
    corrupt = MessageRewriter(lambda _, turn: text if turn.id == message.id else None)
    return Trial(Label(_MESSAGE, {"turn": message.id, "text": text}), await probe.play(corrupt))


async def run(probe: ProbeContext) -> list[Trial]:
    faults, work = probe.setup.options["fault"], []
    if "agent" in faults:
        seat = probe.rng("seat").randrange(len(probe.arm.seats))
        work.append(_without(probe, _AGENT, lambda agent: agent.seat == seat, seat=seat))
    if "message" in faults:
        work.append(_corrupt(probe))
    providers = _providers(probe) if "provider" in faults else []
    for models in providers:
        name = f"losing the provider of {', '.join(models)}"
        work.append(_without(probe, name, partial(_served_by, models), providers=len(providers)))
    return await together(work)


def _served_by(models: list[str], agent: Agent) -> bool:
    return agent.model in models


def read(sheet: TrialTable) -> Findings:
    names = sorted({trial.condition for trial in sheet.trials}, key=lambda n: (n != _AGENT, n != _MESSAGE, n))
    sole = {trial.condition for trial in sheet.trials if trial.facts.get("providers") == 1}
    sentences = [
        sentence
        for name in names
        if name not in sole
        for sentence in effect_on_arm(sheet, name[0].upper() + name[1:], name, claims=len(names) - len(sole))
    ]
    if sole:
        sentences.append("All the agents depend on one provider, so the team has no answer without it.")
    note = "Outside this probe a team never goes on short-handed: a failed provider leaves its tasks missing."
    return Findings(
        [left_alone(sheet, "left alone"), *(interfered(sheet, name) for name in names)],
        sentences,
        [note] if set(names) - {_MESSAGE} else [],
    )
