"""A result in brief, as Markdown for a pull request and as HTML for a notebook."""

from moot.report import markdown
from moot.report.blocks import Block, Bullets, Charts, Fold, Text
from moot.report.sections import registration, verdict
from moot.report.sections.routing import recommended
from moot.report.sections.spend import budget
from moot.schema.result import StudyResult

_MOST_ARMS = 40
"""A comment on GitHub holds 65,536 characters."""
_MOST_WARNINGS = 10


def brief(result: StudyResult, grader: str = "") -> list[Block]:
    first = verdict.leading(result)
    table = verdict.verdicts(result) if first else verdict.accuracies(result)
    advice = result.arms[first.team].advice if first else []
    warnings = [warning[:500] for warning in result.warnings[:_MOST_WARNINGS]]
    return [
        *verdict.statement(result, grader),
        *(block for block in verdict.figures(result) if isinstance(block, Charts)),
        table,
        registration.limits(result.registration),
        Fold("Diagnosis", [Bullets(advice)]),
        Fold("What to deploy", recommended(result)),
        Fold("Predictions", [registration.predictions(result.registration)]),
        Fold("Budget", budget(result) if len(result.arms) <= _MOST_ARMS else [Text("See report.html.")]),
        Fold(f"Warnings ({len(result.warnings):,})", [Bullets(warnings)], open=True),
    ]


def summary(result: StudyResult, grader: str = "") -> str:
    return markdown.document(f"{result.name}: {verdict.headline(result)}", brief(result, grader), level=3)
