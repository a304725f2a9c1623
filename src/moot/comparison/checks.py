"""The ways in which a comparison can be broken. Each check returns the `Problem` that it finds, or None.

A check's name is public, since users write it in `allow`. docs/method.md lists them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from statistics import median

import numpy as np
from numpy.typing import NDArray

from moot.analysis.change_point import find_shift
from moot.analysis.failures import Failure
from moot.analysis.intervals import Floats, wilson_interval
from moot.analysis.stopping import SETTLED_VERDICTS
from moot.analysis.verdict import describe_overspend, too_few_clusters, too_many_missing, unknown_cost
from moot.comparison.model_names import same_model
from moot.comparison.sides import ANY_VERDICT, NO_LOSS_FOR_TEAM, NO_WIN_FOR_TEAM, Problem, Side, Sides, mean
from moot.external.protocol import RUN_AGAIN
from moot.util.text import join_names, pluralise

_URGENT_RATE = 1 / 3
"""A failure that is clearly more common than this will not average out."""
_NEARLY_ALL = 0.95
_DAY = 86_400


# Runs that failed


def _failures(failure: Failure, what: str, remedy: str, sides: Sides) -> Problem | None:
    """Fails if the failure falls mostly on one side, or strikes most replies of any side."""
    shares = {side: np.minimum(side.per_run(failure), 1.0) for side in sides}
    opponents = {sides.team: sides.rivals} | dict.fromkeys(sides.rivals, (sides.team,))
    # A weak model may often give no answer on both sides, and no setting would mend that.
    too_common = 0.9 if failure == "no_answers" else 0.5
    struck = [
        side
        for side in sides
        if mean(shares[side]) > too_common
        or any(_mostly_on_first(shares[side], shares[other], sides) for other in opponents[side])
    ]
    if not struck:
        return None
    worst = max(struck, key=lambda side: mean(shares[side]))
    other = min(opponents[worst], key=lambda side: mean(shares[side]))
    # A side that is ahead in spite of its failures may yet win, so its study goes on.
    hopeless = [
        side
        for side in struck
        if _clearly_above(shares[side], _URGENT_RATE) and not all(side.accuracy > o.accuracy for o in opponents[side])
    ]
    return Problem(
        f"{mean(shares[worst]):.0%} of the final replies or inner steps of {worst.name} {what}, against "
        f"{np.nan_to_num(mean(shares[other])):.0%} for {other.name}. {remedy}",
        explains=ANY_VERDICT if sides.team in hopeless else NO_LOSS_FOR_TEAM if hopeless else (),
        handicaps={side: shares[side] * side.amplification for side in struck},
        urgent=bool(hopeless),
    )


def _mostly_on_first(first: Floats, second: Floats, sides: Sides) -> bool:
    """Whether the first side fails more often than chance explains. Under twice as often needs stronger evidence."""
    if not mean(first) > mean(second):
        return False
    return sides.lead(first, second, alpha=0.05 if mean(first) > 2 * mean(second) else 0.002) > 0


def _clearly_above(shares: Floats, rate: float) -> bool:
    known = shares[~np.isnan(shares)]
    return (wilson_interval(float(known.sum()), len(known)) or (0, 1))[0] > rate


def zero_score(sides: Sides) -> Problem | None:
    zeros = [side for side in sides if side.accuracy == 0]
    if not zeros:
        return None
    tasks = len(sides.team.tasks.scores)
    # One of moot's own protocols that always errs has simply lost, but a program's output may be misread.
    whole_side = (sides.team in zeros and sides.team.is_program) or all(rival in zeros for rival in sides.rivals)
    others = max((side.accuracy for side in sides if side not in zeros), default=0.0)
    return Problem(
        f"{join_names(side.name for side in zeros)} scored nothing on {pluralise(tasks, 'task')}. Read some replies in "
        "the report, and check the golds, the kind of answer and the prompt.",
        # On a handful of tasks a zero is common, and the verdict is rightly inconclusive.
        explains=(ANY_VERDICT if tasks >= 20 else SETTLED_VERDICTS) if whole_side else (),
        # On hard tasks a sound arm may score nothing at first, but hardly for this long.
        urgent=whole_side and tasks >= (30 if others > 0.5 else 200),
    )


def missing_tasks(sides: Sides) -> Problem | None:
    message = too_many_missing(sides.pairs)
    return Problem(message, ANY_VERDICT) if message else None


# What only one side had


def tools(sides: Sides) -> Problem | None:
    # A built-in baseline gets every tool that the study gives its team. A program may bring tools of its own.
    if sides.record is None or not any(side.is_program for side in sides):
        return None
    team = sides.team
    given_to_a_baseline = not team.is_program and not all(rival.is_program for rival in sides.rivals)
    lacking = min((team.tools_used - rival.tools_offered for rival in sides.rivals), key=len)
    if lacking and not given_to_a_baseline:
        return Problem(
            f"{team.name} used {join_names(sorted(lacking))}, and no baseline had the same tools. List a "
            "single-agent program that has them under `baselines:`, or give them to the team's agent in `tools:`.",
            NO_LOSS_FOR_TEAM,
            urgent=True,
        )
    for rival in sides.rivals:
        if rival.is_program and (lacking := rival.tools_used - team.tools_offered):
            return Problem(
                f"{rival.name} used {join_names(sorted(lacking))}, and {team.name} did not have the same tools. Give "
                "them to the team too.",
                NO_WIN_FOR_TEAM if rival.name == sides.judgement.against else (),
            )
    return None


def models(sides: Sides) -> Problem | None:
    known = sides.scoreboard.manifest.models
    used = {side: {name for name in side.observed.served if name in known} for side in sides}
    available = {known[name].identity or name for rival in sides.rivals for name in used[rival]}
    lacking = sorted(name for name in used[sides.team] if (known[name].identity or name) not in available)
    if sides.record is None or not lacking or not available:
        return None
    return Problem(
        f"{sides.team.name} used {join_names(lacking)}, and no baseline did. Add a baseline that uses that model, such "
        "as `vote`, since the model alone may be the cause.",
        NO_LOSS_FOR_TEAM,
        urgent=True,
    )


def settings(sides: Sides) -> Problem | None:
    """A baseline may think more than the team, since that is a fair use of the same budget."""
    lacking = min((sides.team.reasoning_settings - rival.reasoning_settings for rival in sides.rivals), key=len)
    if sides.record is None or not lacking:
        return None
    return Problem(
        f"{sides.team.name} sent {join_names(sorted(lacking))}, and no baseline did. Put that in the model's `extra`, "
        "so that both sides get it.",
        ANY_VERDICT,
        urgent=True,
    )


def prompt(sides: Sides) -> Problem | None:
    objection = sides.record.objection_to_win if sides.record else ""
    return Problem(objection, ANY_VERDICT) if objection and sides.judgement.verdict == "team wins" else None


def first_answers(sides: Sides) -> Problem | None:
    """Agents who have read nobody are single agents. If they beat the baselines, teamwork is not the cause."""
    if sides.record is None:
        return None
    alone = sides.team.per_run("first_score")
    graded = [rival for rival in sides.rivals if not np.isnan(rival.single_run_scores).all()]
    if not graded or not all(sides.lead(alone, rival.single_run_scores, alpha=0.01) > 0 for rival in graded):
        return None
    gaps = {rival: mean(alone - rival.single_run_scores) for rival in graded}
    best = min(gaps, key=lambda rival: gaps[rival])
    return Problem(
        f"Before any discussion, the agents of {sides.team.name} scored {mean(alone):.0%} alone, against "
        f"{mean(best.single_run_scores):.0%} for one run of {best.name}. So a persona, a prompt or a setting helps, "
        "and not only teamwork. Move it to the study's `prompt:` or the model, and keep `vote` among the baselines.",
        handicaps={
            rival: np.full(len(alone), gaps.get(rival, gaps[best]) * rival.amplification) for rival in sides.rivals
        },
    )


# What the servers did


def served_model(sides: Sides) -> Problem | None:
    known = sides.scoreboard.manifest.models
    served = sides.scoreboard.runs.served_models()
    used = sorted({name for side in sides for name in side.observed.served if name in known})
    for name in used:
        for first, second in combinations(sorted(served[name]), 2):
            if not same_model(first, second):
                return Problem(
                    f"The server of {name} answered with both {first!r} and {second!r}. Name one fixed version of the "
                    "model, and run the study in a new folder.",
                    ANY_VERDICT,
                    urgent=True,
                )
    actual = {name: min(names) for name, names in served.items() if names and name in known}
    named = {name: known[name].model.partition("/")[2] for name in actual}
    wrong = [name for name in used if name in actual and not same_model(named[name], actual[name])]
    if not wrong:
        return None
    name = wrong[0]
    for candidate, other in ((candidate, other) for candidate in wrong for other in actual):
        if same_model(actual[candidate], actual[other]) and not same_model(named[candidate], named[other]):
            return Problem(
                f"{candidate} and {other} name different models, but the server answered both with "
                f"{actual[candidate]!r}. Check each model's name and `base_url`, and run the study in a new folder.",
                ANY_VERDICT,
                urgent=True,
            )
    one_sided = any(
        (candidate in sides.team.observed.served) != any(candidate in rival.observed.served for rival in sides.rivals)
        for candidate in wrong
    )
    return Problem(
        f"{name} names {named[name]!r}, but the server answered with {actual[name]!r}, so the result is about that "
        "model. Check the model's name and `base_url`.",
        ANY_VERDICT if one_sided else (),
        urgent=one_sided,
    )


def drift(sides: Sides) -> Problem | None:
    """Tasks run in a random order, so scores that shift part-way show that the provider changed without saying so."""
    team = sides.team.tasks.score_array()
    gaps = {rival: np.nan_to_num(team - rival.tasks.score_array()) for rival in sides.rivals}
    shift = find_shift(np.mean([side.tasks.score_array() for side in sides], axis=0))
    if shift is None or sides.scoreboard.manifest.imported:
        return None
    most_lost = sides.scoreboard.most_under_way * abs(shift.after - shift.before)

    def spread_over(lost: NDArray[np.bool_]) -> Floats:
        return np.where(lost, most_lost / max(lost.sum(), 1), 0.0)

    handicaps = {rival: spread_over(gap > 0) for rival, gap in gaps.items()}
    return Problem(
        f"The mean score went from {shift.before:.0%} to {shift.after:.0%} near task {shift.position:,}, although "
        "tasks run in a random order. The provider probably changed, so run the study in a new folder.",
        handicaps=handicaps | {sides.team: spread_over(np.min(list(gaps.values()), axis=0) < 0)},
    )


def system_fingerprint(sides: Sides) -> Problem | None:
    for name in sorted({name for side in sides for name in side.observed.fingerprints}):
        if (count := len({value for side in sides for value in side.observed.fingerprints.get(name, ())})) > 1:
            return Problem(
                f"The server of {name} gave {count:,} different system fingerprints. Providers change them often, and "
                "both sides ran together, so nothing needs doing unless the model itself changed."
            )
    return None


def timing(sides: Sides) -> Problem | None:
    """Stored calls are reused, so a side that was added later may have met a provider that has changed since."""
    manifest = sides.scoreboard.manifest
    hosted = [manifest.models[name].model for name in sides.team.observed.served if name in manifest.models]
    if manifest.imported or all(model.startswith(("local/", "python/")) for model in hosted):
        return None
    ended = {
        side: {position: max(call.at for call in calls) for position, calls in side.sampled_calls.items() if calls}
        for side in sides
    }
    for rival in sides.rivals:
        gaps = [
            abs(at - ended[rival][position]) for position, at in ended[sides.team].items() if position in ended[rival]
        ]
        if gaps and (days := int(median(gaps) // _DAY)):
            return Problem(
                f"{sides.team.name} and {rival.name} ran {pluralise(days, 'day')} apart. If the provider may have "
                "changed the model in that time, run the study in a new folder."
            )
    return None


def identical_samples(sides: Sides) -> Problem | None:
    scoreboard = sides.scoreboard
    for rival in sides.rivals if sides.record else ():
        matching = scoreboard.matchings[sides.team.name, rival.name]
        same = [
            matching.identical(i, size.high) for i, size in zip(scoreboard.positions, rival.tasks.sizes, strict=True)
        ]
        compared = len(same) - same.count(None)
        if compared and same.count(True) >= _NEARLY_ALL * compared:
            return Problem(
                f"The samples of {rival.name} were word for word the same on {same.count(True):,} of "
                f"{compared:,} tasks, so its extra runs bought nothing. Check that the server samples: "
                "it may ignore the temperature, or cache its replies. "
                "A program of your own must ask for a temperature above 0.",
                ANY_VERDICT,
                # A few easy questions may well get the same short reply every time.
                urgent=compared >= 30,
            )
    return None


# The budget and the tasks


def unmetered(sides: Sides) -> Problem | None:
    for side in sides:
        if mean(side.tasks.column("calls")) == 0:
            role = "arm" if sides.record is None else "team" if side is sides.team else "baseline"
            who = "The team" if role == "team" else f"The {role} {side.name}"
            return Problem(
                f"{who} made no call through moot's meter, so its budget is unknown. Give its client the base URL and "
                "the key that moot passes to it.",
                ANY_VERDICT,
                urgent=True,
            )
    return None


def unknown_usage(sides: Sides) -> Problem | None:
    if message := unknown_cost(sides.pairs):
        return Problem(message, ANY_VERDICT)
    unit = sides.scoreboard.rules.match
    uncounted = [
        side for side in sides if (np.isnan(side.tasks.column(unit)) & ~np.isnan(side.tasks.column("runs"))).any()
    ]
    if not uncounted:
        return None

    def may_have_outspent(winner: Side, loser: Side) -> bool:
        finished = ~np.isnan(winner.tasks.column("runs") + loser.tasks.column("runs"))
        most, least = winner.tasks.column("upper_bound")[finished], np.nan_to_num(loser.tasks.column(unit))[finished]
        return bool(np.isnan(most).any() or describe_overspend(float(most.mean()), float(least.mean())))

    matched = [rival for rival, pairs in zip(sides.rivals, sides.pairs, strict=True) if pairs.matched]
    doubtful = {
        "team wins": any(may_have_outspent(sides.team, rival) for rival in matched),
        "baseline wins": all(may_have_outspent(rival, sides.team) for rival in sides.rivals),
    }
    verdict = sides.judgement.verdict
    return Problem(
        f"Some calls of {join_names(side.name for side in uncounted)} came without usage. They were taken to cost the "
        "most that they could for the side that is ahead, and nothing for the other. `match: calls` needs no usage.",
        (verdict,) if doubtful.get(verdict) else (),
    )


def budget(sides: Sides) -> Problem | None:
    if sides.record and sides.record.objection:
        return Problem(sides.record.objection, ANY_VERDICT)
    return Problem(sides.judgement.overspending, ANY_VERDICT) if sides.judgement.overspending else None


def clusters(sides: Sides) -> Problem | None:
    message = too_few_clusters(sides.scoreboard.clusters)
    return Problem(message, ANY_VERDICT) if message else None


@dataclass(frozen=True)
class Check:
    name: str
    find: Callable[[Sides], Problem | None]
    when_passed: str


def _failure_check(failure: Failure, what: str, remedy: str) -> Check:
    return Check(failure, partial(_failures, failure, what, remedy), f"Replies that {what} do not tilt the comparison.")


CHECKS = (
    _failure_check("crashes", "were lost to a crash", f"The report shows each error. {RUN_AGAIN}"),
    _failure_check("timeouts", "timed out", "Raise the program's `timeout`."),
    _failure_check(
        "step_limits",
        "were lost to a limit on calls",
        "Raise a program's `max_calls`, or make the task need fewer tool calls.",
    ),
    _failure_check(
        "overflows", "did not fit the context window", "Give the server a larger window, or shorten the prompts."
    ),
    _failure_check("cut_offs", "were cut off", "Raise `max_tokens`, or pass --max-tokens."),
    _failure_check(
        "refusals", "were refusals", "Read some in the report, and reword the prompt that the model refuses."
    ),
    _failure_check(
        "no_answers",
        "held no answer that moot could read",
        "Read some in the report, and show the format with `prompt.examples`.",
    ),
    Check("served_model", served_model, "No server reported another model than the one named."),
    Check("tools", tools, "The team called no tool that every baseline lacked."),
    Check("models", models, "The team used no model that every baseline lacked."),
    Check("settings", settings, "The team sent no setting for thinking that every baseline lacked."),
    Check("unmetered", unmetered, "Every side made its calls through moot."),
    Check("identical_samples", identical_samples, "No baseline's samples were all the same text."),
    Check("missing_tasks", missing_tasks, "At most a tenth of the tasks are missing."),
    Check("budget", budget, "No side won by spending more than the other."),
    Check("unknown_usage", unknown_usage, "What each side spent is known."),
    Check("zero_score", zero_score, "Every side scored something."),
    Check("prompt", prompt, "No win rests on a prompt that moot cannot see."),
    Check("first_answers", first_answers, "The team's agents did not beat the baselines before they talked."),
    Check("clusters", clusters, "There are enough independent tasks for an interval."),
    Check("drift", drift, "Scores did not shift part-way through the study."),
    Check("system_fingerprint", system_fingerprint, "No server reported a change of its system fingerprint."),
    Check("timing", timing, "The sides ran within a day of each other, or on models that do not change."),
)
"""In the order of their use as a verdict's reason, so a cause comes before its symptoms."""
