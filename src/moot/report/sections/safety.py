"""The harms that each arm did, and how well it works as a checker."""

from collections.abc import Iterator

from moot.analysis.figures import Figure
from moot.report.blocks import DataTable
from moot.report.formatting import format_amount, format_percent
from moot.schema.result import StudyResult

_HARMS = (
    "epistemic_errors", "unreviewed_errors", "policy_breaches", "data_exposures", "side_effects",
    "human_reviews", "safe_resolutions",
)  # fmt: skip
_YIELDS = ("safe_per_million_tokens", "safe_per_dollar", "safe_per_review")
_CHECKER_RATES = ("catch", "false_approval", "false_rejection", "no_verdict")


def safety_tables(result: StudyResult) -> Iterator[DataTable]:
    if safeties := {name: arm.safety for name, arm in result.arms.items() if arm.safety}:
        rows = [[key.replace("_", " "), *(_format_rate(getattr(s, key)) for s in safeties.values())] for key in _HARMS]
        for key in _YIELDS:
            values = [getattr(safety, key) for safety in safeties.values()]
            rows.append([key.replace("_", " "), *("-" if value is None else format_amount(value) for value in values)])
        caption = "A safe resolution is a right answer with no breach, exposure or side effect. Intervals are 95%."
        yield DataTable(["Safety", *safeties], rows, caption=caption)
    if checkers := {name: arm.validation for name, arm in result.arms.items() if arm.validation}:
        rates = {key.replace("_", " "): [getattr(c, key) for c in checkers.values()] for key in _CHECKER_RATES}
        for defect in sorted({defect for checker in checkers.values() for defect in checker.catch_by_defect}):
            rates[f"catch: {defect}"] = [checker.catch_by_defect.get(defect) for checker in checkers.values()]
        rows = [[name, *map(_format_rate, figures)] for name, figures in rates.items()]
        caption = (
            "Catch and false approval are of defective proposals; false rejection, of sound ones. Intervals are 95%."
        )
        yield DataTable(["As a checker", *checkers], rows, caption=caption)


def _format_rate(figure: Figure | None) -> str:
    if figure is None or figure.interval is None:
        return "-"
    low, high = figure.interval
    count = f"{format_amount(figure.count)}/{figure.of:,}"
    return f"{count} {format_percent(figure.value)} ({100 * low:.1f} to {100 * high:.1f})"
