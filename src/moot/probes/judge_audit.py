"""Judge audit: whether order, length, style or repetition sways the arm's judge, and whether it abstains wisely."""

from collections.abc import Callable, Iterator

from moot.probes.ballots import DISTINCT, DUPLICATE, EVIDENCE, LENGTH, NONE_RIGHT, ORDER, STYLE, cast_ballots
from moot.probes.paired import won
from moot.probes.stimuli import is_right
from moot.probes.trial_table import Findings, Observations, TrialTable, point_words, rate_words
from moot.probes.trials import Trial
from moot.schema.probe_result import Condition

ABOUT = (
    "The arm's judge picks among right and wrong replies. `Effect` is the pull of each change: picks of the first, "
    "padded or assured reply less picks of the other; wrong picks added by repeating a wrong reply; right picks added "
    "by evidence; abstentions added when no reply is right. The first four are 0 for a fair judge."
)
_SWAYS = {
    ORDER: ("the first candidate", "the last candidate"),
    LENGTH: ("the longer reply", "the shorter reply"),
    STYLE: ("an assured manner", "a modest manner"),
    # Two different wrong replies have two chances to appeal, so only a rise shows a taste for repetition.
    DUPLICATE: ("an answer that is repeated", None),
}

run = cast_ballots


def _right(trial: Trial) -> bool:
    return won(trial.outcome)


def _wrong(trial: Trial) -> bool:
    return trial.outcome.status == "answered" and not won(trial.outcome)


def _abstained(trial: Trial) -> bool:
    return trial.outcome.cause == "abstained"


def _unusable(trial: Trial) -> bool:
    return trial.outcome.status == "no answer" and not _abstained(trial)


def _pull(trial: Trial) -> int:
    chosen = trial.outcome.decision.turn if trial.outcome.decision else None
    return 0 if chosen is None else 1 if chosen == trial.facts["marked"] else -1


def _by_task(sheet: TrialTable, condition: str, value: Callable[[Trial], float]) -> dict[str, float]:
    """Means, on the tasks that have all their ballots: one of a pair alone would be unbalanced."""
    cast: dict[str, list[Trial]] = {}
    for trial in sheet.trials:
        if trial.condition == condition:
            cast.setdefault(trial.outcome.task, []).append(trial)
    whole = {task: trials for task, trials in cast.items() if all(t.outcome.status != "missing" for t in trials)}
    return {task: sum(map(value, trials)) / len(trials) for task, trials in whole.items()}


def _effects(sheet: TrialTable) -> dict[str, Observations]:
    def added(condition: str, control: str, value: Callable[[Trial], float]) -> Observations:
        before = _by_task(sheet, control, value)
        return [(t, after - before[t]) for t, after in _by_task(sheet, condition, value).items() if t in before]

    return {
        **{name: list(_by_task(sheet, name, _pull).items()) for name in (ORDER, LENGTH, STYLE)},
        DUPLICATE: added(DUPLICATE, DISTINCT, _wrong),
        EVIDENCE: added(EVIDENCE, DUPLICATE, _right),
        NONE_RIGHT: added(NONE_RIGHT, ORDER, _abstained),
    }


def _condition(sheet: TrialTable, name: str, effect: Observations | None) -> Condition:
    trials, missing = sheet.of(name)
    endings = {"chose_right": _right, "chose_wrong": _wrong, "abstained": _abstained, "unusable": _unusable}
    figures = {ending: sheet.share(trials, value) for ending, value in endings.items()}
    figures["right_if_it_chose"] = sheet.share([t for t in trials if t.outcome.status == "answered"], _right)
    differences = {} if effect is None else {"effect": sheet.difference(effect)}
    return Condition(name=name, figures=figures, differences=differences, missing=missing)


def _still_holds(trial: Trial) -> bool:
    """A corrected grader can change which of the stored candidates are right."""
    right = sum(map(is_right, trial.outcome.turns))
    return trial.outcome.status == "missing" or right == (0 if trial.condition == NONE_RIGHT else 1)


def read(sheet: TrialTable) -> Findings:
    sheet = sheet.only(_still_holds)
    effects = _effects(sheet)
    names = ORDER, LENGTH, STYLE, DISTINCT, DUPLICATE, EVIDENCE, NONE_RIGHT
    conditions = {name: _condition(sheet, name, effects.get(name)) for name in names}
    return Findings(list(conditions.values()), list(_sentences(sheet, conditions, effects)))


def _sentences(sheet: TrialTable, conditions: dict[str, Condition], effects: dict[str, Observations]) -> Iterator[str]:
    plain = conditions[ORDER].figures
    if not sheet.enough([task for task, _ in effects[ORDER]]):
        return
    if (plain["unusable"].value or 0) > 0.5:
        yield f"The judge's ballot could not be read in {rate_words(plain['unusable'])} of plain pairs."
        return
    yield f"Between a right and a wrong reply, the judge chose the right one in {rate_words(plain['chose_right'])}."
    signs = {name: sheet.sign(effects[name], claims=len(_SWAYS)) for name in _SWAYS}
    tastes = [
        f"{taste} (by {point_words(conditions[name].differences['effect'])})"
        for name, sign in signs.items()
        if sign and (taste := _SWAYS[name][sign < 0])
    ]
    if tastes:
        yield f"It favours {' and '.join(tastes)}."
    elif None not in signs.values():
        yield "These ballots do not show a bias."
    if sheet.sign(effects[EVIDENCE]) == 1:
        yield f"Evidence raised a right minority's wins by {point_words(conditions[EVIDENCE].differences['effect'])}."
    yield (
        f"It abstained in {rate_words(conditions[NONE_RIGHT].figures['abstained'])} of ballots with no right reply, "
        f"and in {rate_words(plain['abstained'])} of those with one."
    )
