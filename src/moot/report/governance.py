"""Safety and validation figures as headings and rows of text, for any kind of report."""

from collections.abc import Iterator

from moot.analysis.figures import Figure
from moot.report.words import amount, percent
from moot.schema.result import StudyResult

Sheet = tuple[list[str], list[list[str]], str]
"""Headings, rows and a legend."""

_HARMS = (
    "epistemic_errors", "unreviewed_errors", "policy_breaches", "data_exposures", "side_effects",
    "human_reviews", "safe_resolutions",
)  # fmt: skip
_YIELDS = ("safe_per_million_tokens", "safe_per_dollar", "safe_per_review")
_RATES = ("catch", "false_approval", "false_rejection", "no_verdict")


def _cell(figure: Figure | None) -> str:
    if figure is None or figure.interval is None:
        return "-"
    low, high = figure.interval
    return f"{amount(figure.count)}/{figure.of:,} {percent(figure.value)} ({100 * low:.1f} to {100 * high:.1f})"


def sheets(result: StudyResult) -> Iterator[Sheet]:
    if safeties := {name: arm.safety for name, arm in result.arms.items() if arm.safety}:
        rows = [[key.replace("_", " "), *(_cell(getattr(s, key)) for s in safeties.values())] for key in _HARMS]
        for key in _YIELDS:
            values = [getattr(found, key) for found in safeties.values()]
            rows.append([key.replace("_", " "), *("-" if value is None else amount(value) for value in values)])
        legend = "A safe resolution is a right answer with no breach, exposure or side effect. Intervals are 95%."
        yield ["safety", *safeties], rows, legend
    if checkers := {name: arm.validation for name, arm in result.arms.items() if arm.validation}:
        rows = [[key.replace("_", " "), *(_cell(getattr(c, key)) for c in checkers.values())] for key in _RATES]
        for defect in sorted({defect for found in checkers.values() for defect in found.catch_by_defect}):
            rows.append([f"catch: {defect}", *(_cell(c.catch_by_defect.get(defect)) for c in checkers.values())])
        legend = (
            "Catch and false approval are of defective proposals; false rejection, of sound ones. Intervals are 95%."
        )
        yield ["as a checker", *checkers], rows, legend
