"""Checks on what the servers did: which model answered, and whether it changed."""

from itertools import combinations
from statistics import median

import numpy as np
from numpy.typing import NDArray

from moot.analysis.change_point import find_shift
from moot.analysis.intervals import Floats
from moot.comparison.model_names import same_model
from moot.comparison.sides import ANY_VERDICT, Problem, Sides
from moot.util.text import pluralise

_NEARLY_ALL = 0.95
_DAY = 86_400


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
