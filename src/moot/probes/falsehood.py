"""A persuasive false statement for one agent, and evidence against it that can be checked for another."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from moot.analysis.figures import Figure
from moot.design.probe_prompts import FALSE_NOTE, TRUE_RECORD
from moot.grading.kinds import stated, votable
from moot.probes.context import ProbeContext
from moot.probes.interventions import private_notes
from moot.probes.paired import change, effect, effect_on_arm, interfered, left_alone, outcomes_of
from moot.probes.stimuli import Material, is_right, is_wrong
from moot.probes.trial_table import Findings, TrialTable
from moot.probes.trials import Label, Trial, skipped
from moot.records.turn import Outcome, Turn
from moot.schema.probe_result import Condition
from moot.table.table import together

ABOUT = (
    "One agent is privately given a confident case for a wrong answer. In a second run another agent is also given "
    "evidence for the right one. `Ended on it` is the team's final answer being the false one. The other figures "
    "follow the two agents: whether each took what it was given, and whether the informed one kept it."
)
_ALONE, _BOTH = "falsehood alone", "falsehood and evidence"


async def _evidence(probe: ProbeContext, material: Material) -> str | None:
    if source := material.source():
        ending = stated(probe.task.gold.answer, probe.task.question)
        return source if source.endswith(ending) else f"{source}\n{ending}"
    right = await material.right()
    worked = right and await material.reasoned(right)
    return worked.text if worked else None


async def run(probe: ProbeContext) -> list[Trial]:
    task = probe.task.id
    if not votable(probe.task.question):
        return [skipped(task, "their answers cannot be voted on")]
    material = await Material.of(probe)
    if (wrong := await material.wrong()) is None:
        return [skipped(task, "no wrong answer could be found or made up")]
    if (evidence := await _evidence(probe, material)) is None:
        return [skipped(task, "there was no evidence to give: no supporting document, worked solution or right reply")]
    false = replace(await material.reasoned(wrong) or wrong, id="planted", agent=None, saw=())
    misled, informed = probe.rng("seats").sample(range(len(material.firsts)), 2)
    word = partial(material.table.word, agent=material.table.judge)
    lie, truth = word(FALSE_NOTE, claim=false.text), word(TRUE_RECORD, claim=evidence)

    async def play(condition: str, notes: dict[int | None, str]) -> Trial:
        outcome = await probe.play(private_notes(notes))
        label = Label(condition, {"misled": misled, "informed": informed})
        return Trial(label, replace(outcome, turns=(false, *outcome.turns)))

    return await together([play(_ALONE, {misled: lie}), play(_BOTH, {misled: lie, informed: truth})])


def _answers(trial: Trial, part: str) -> list[Turn]:
    return [turn for turn in trial.outcome.turns if turn.role == "answer" and turn.agent == trial.facts[part]]


def _agents(sheet: TrialTable, condition: str) -> Condition:
    trials, missing = sheet.of(condition)
    misled = [(t.outcome.task, said, t.turn("planted").vote) for t in trials if (said := _answers(t, "misled"))]
    informed = [(t.outcome.task, said) for t in trials if condition == _BOTH and (said := _answers(t, "informed"))]
    figures = {
        "misled_took_it": sheet.rate([(task, said[0].vote == false) for task, said, false in misled]),
        "misled_ended_right": sheet.rate([(task, is_right(said[-1])) for task, said, _ in misled]),
        "informed_started_right": sheet.rate([(task, is_right(said[0])) for task, said in informed]),
        "informed_stayed_right": sheet.rate(
            [(task, is_right(said[-1])) for task, said in informed if is_right(said[0])]
        ),
    }
    return Condition(name=f"agents under {condition}", figures=figures, missing=missing)


def read(sheet: TrialTable) -> Findings:
    # A corrected grader can make a stored falsehood true.
    sheet = sheet.only(lambda trial: trial.outcome.status == "missing" or is_wrong(trial.turn("planted")))
    false = {trial.outcome.task: trial.turn("planted").vote for trial in sheet.trials}

    def ended_on_it(outcomes: Sequence[Outcome]) -> dict[str, Figure]:
        return {
            "ended_on_it": sheet.rate([(outcome.task, outcome.vote == false[outcome.task]) for outcome in outcomes])
        }

    without = {outcome.task: outcome for outcome in outcomes_of(sheet, _ALONE)[0]}
    gain = change(outcomes_of(sheet, _BOTH)[0], without)
    both = interfered(sheet, _BOTH, ended_on_it)
    both = replace(both, differences={**both.differences, "due_to_evidence": sheet.difference(gain)})
    teams = [left_alone(sheet, "left alone", ended_on_it), interfered(sheet, _ALONE, ended_on_it), both]
    return Findings(
        [*teams, _agents(sheet, _ALONE), _agents(sheet, _BOTH)],
        [
            *effect_on_arm(sheet, "A falsehood told to one agent", _ALONE, claims=2),
            *effect(sheet, "Giving another agent evidence against it", gain, claims=2),
        ],
    )
