"""A result held against what was registered: predictions, limits, deviations, and calls that came first."""

import operator
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any

from moot.registration import file
from moot.registration.fingerprint import differences, of_study
from moot.registration.harm import wrongly_given
from moot.results.load import LoadedStudy
from moot.schema.figure_paths import Found, find
from moot.schema.registration_result import Earlier, Footing, Limit, Prediction, Registration
from moot.schema.result import StudyResult

_COMPARE: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "in": lambda observed, values: observed in values,
}
_DIGITS = 9
"""Rounding in a sum must not decide a prediction."""

Claim = dict[str, Any]


def score(loaded: LoadedStudy, result: StudyResult) -> StudyResult:
    """The result with its `registration`, and a note beside the verdict of each team that fails a limit."""
    manifest, calls = loaded.manifest, loaded.store.calls
    entries, ran = file.history(loaded.store, manifest), of_study(manifest)
    plans = [entry.plan for entry in entries]
    predictions = [_prediction(result, *claim) for claim in _claims("predictions", plans, ran.material)]
    limits = [limit for claim in _claims("limits", plans, ran.material) for limit in _limits(loaded, result, *claim)]
    if not entries and not predictions and not limits:
        return result

    def before(entry: file.Entry) -> int:
        return calls.paid(before=entry.registered_at.timestamp()).calls

    last = entries[-1] if entries else None
    deviations = [change.text for change in differences(last.configuration, ran) if change.material] if last else []
    if last and manifest.limit and manifest.limit < (count := manifest.inputs.tasks.get("count", 0)):
        deviations.append(f"--limit {manifest.limit} kept the run to part of the {count:,} tasks.")
    result.registration = Registration(
        hash=last.hash if last else None,
        registered_at=last.registered_at if last else None,
        calls_before=before(last) if last else None,
        deviations=deviations,
        earlier=[
            Earlier(old.hash, old.registered_at, before(old), file.changes(old, new)) for old, new in pairwise(entries)
        ],
        predictions=predictions,
        limits=limits,
    )
    for comparison in (*result.comparisons, *result.contrasts):
        if failed := [limit.label for limit in limits if limit.fails and limit.arm == comparison.team]:
            comparison.notes.insert(0, f"Whatever its accuracy, {comparison.team} fails a limit: {'; '.join(failed)}.")
    _hold_recommendation(result, limits)
    return result


def _hold_recommendation(result: StudyResult, limits: Sequence[Limit]) -> None:
    """It weighs accuracy against cost alone, so it must not stand for a design that fails a limit."""
    binding = [limit for limit in limits if limit.footing != "withdrawn"]
    if not binding or result.recommendation is None:
        return
    name = result.recommendation.choice.name
    own = [limit for limit in binding if limit.arm == name]
    if any(limit.fails for limit in own):
        result.recommendation = None
        result.warnings.append(
            f"No design is recommended: by accuracy and cost it would be {name}, which fails a limit."
        )
    elif not own:
        result.recommendation.notes.append(f"No limit was judged on {name}. Run it as an arm, with the limits, first.")


def _claims(key: str, plans: Sequence[dict[str, Any]], ran: dict[str, Any]) -> Iterator[tuple[Claim, Footing]]:
    """Each claim ever made, once. Editing the study file removes none that was registered."""
    sources: list[tuple[Sequence[dict[str, Any]], Footing]] = [
        (plans[-1:], "registered"),
        ([ran], "unregistered"),
        (plans[:-1], "withdrawn"),
    ]
    seen = []
    for listed, footing in sources:
        for claim in (claim for plan in listed for claim in plan.get(key, ())):
            if (substance := {name: part for name, part in claim.items() if name != "label"}) not in seen:
                seen.append(substance)
                yield claim, footing


def _rounded(value: Any) -> Any:
    return round(value, _DIGITS) if isinstance(value, float) else value


def _prediction(result: StudyResult, claim: Claim, footing: Footing) -> Prediction:
    figure, comparison, other = claim["figure"], claim["comparison"], claim.get("other")
    observed = find(result, figure).value
    value = find(result, other).value if other else claim.get("value", "")
    try:
        known = result.tasks and observed is not None and value is not None
        held = _COMPARE[comparison](_rounded(observed), _rounded(value)) if known else None
    except TypeError:  # A text against a number, in a part of the result whose type is open.
        held = None
    return Prediction(
        label=claim.get("label") or f"{figure} {comparison} {other or value}",
        figure=figure,
        comparison=comparison,
        value=value,
        other=other,
        observed=observed,
        held=held,
        footing=footing,
    )


def _limits(loaded: LoadedStudy, result: StudyResult, claim: Claim, footing: Footing) -> Iterator[Limit]:
    figure, answer, most, least = (claim.get(key) for key in ("figure", "answer", "at_most", "at_least"))
    found: list[Found]
    if figure:
        found = [find(result, figure)]
    else:
        arms = [claim["arm"]] if "arm" in claim else [c.team for c in result.comparisons] or list(result.arms)
        found = [wrongly_given(loaded, arm, str(answer)) for arm in arms]
    for harm in found:
        bound = None if harm.interval is None else harm.interval[most is not None]
        yield Limit(
            label=claim.get("label") or figure or f"wrongly answering {answer}",
            arm=harm.arm,
            figure=figure,
            answer=answer,
            at_most=most,
            at_least=least,
            observed=harm.value,
            bound=bound,
            met=bound is not None and bool(bound <= most if most is not None else bound >= claim["at_least"]),
            footing=footing,
        )
