from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from moot.cli.common import (
    STOPPED_EARLY,
    AnswerAsFlag,
    DecimalFlag,
    JsonFlag,
    ToleranceFlag,
    UnsafeCodeFlag,
    print_json,
)
from moot.util.io import log_stderr
from moot.util.text import escape_controls

if TYPE_CHECKING:
    from moot.study.grade_recorded import GradedReply
    from moot.tasks.recorded import RecordedReply

_MOST_LISTED = 20


def command(
    file: Annotated[Path, typer.Argument(help="Rows of kind, gold, reply and perhaps choices, as a table or JSON.")],
    kind: Annotated[str | None, typer.Option(help="The kind of answer, for rows that name none.")] = None,
    decimal: DecimalFlag = None,
    answer_as: AnswerAsFlag = None,
    tolerance: ToleranceFlag = None,
    grader: Annotated[str | None, typer.Option(metavar="MODULE:NAME", help="Your own Python grader.")] = None,
    model: Annotated[str | None, typer.Option(help="provider/name, to grade rubrics and facts.")] = None,
    base_url: Annotated[str | None, typer.Option(help="With --model: an OpenAI-compatible server.")] = None,
    api_key_env: Annotated[str | None, typer.Option(help="With --model: the variable that holds its key.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="With --model: where its calls are kept. By default NAME.grades.moot.")
    ] = None,
    unsafe_code: UnsafeCodeFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Grade replies recorded elsewhere."""
    import asyncio

    from moot.schema.validation_errors import from_flags
    from moot.study.grade_recorded import grade_recorded
    from moot.tasks.recorded import read_recorded
    from moot.tasks.spec import TaskSource

    warnings: list[str] = []
    reading = {"grader": grader, "decimal": decimal, "answer_as": answer_as}
    source = from_flags(TaskSource, {"path": str(file), "tolerance": tolerance, **reading})
    rows = read_recorded(source, kind=kind and kind.lower(), warnings=warnings)
    for warning in warnings:
        log_stderr(f"warning: {warning}")
    server = {"model": model, "base_url": base_url, "api_key_env": api_key_env}
    grades = asyncio.run(
        grade_recorded(
            rows,
            model={key: value for key, value in server.items() if value},
            folder=out or Path(f"{file.stem}.grades.moot"),
            unsafe_code=unsafe_code,
            notify=log_stderr,
        )
    )
    if as_json:
        for grade in grades:
            print_json(grade)
    else:
        typer.echo(escape_controls("\n".join([*_miss_lines(rows, grades), *_total_lines(rows, grades)])))
    if failed := [grade for grade in grades if grade.detail.startswith("the grading model failed")]:
        log_stderr(f"moot: on {len(failed):,} of the rows {failed[0].detail}. Run again to finish.")
        raise typer.Exit(STOPPED_EARLY)


def _miss_lines(rows: "list[RecordedReply]", grades: "list[GradedReply]") -> list[str]:
    from moot.tasks.formats.sheet import quote_cell

    missed = [(row, grade) for row, grade in zip(rows, grades, strict=True) if not grade.correct]
    lines = []
    for row, grade in missed[:_MOST_LISTED]:
        outcome = "no answer" if grade.answer is None else grade.detail or f"read {quote_cell(grade.answer)}"
        gold = "" if grade.detail or not row.task.gold.answer else f", gold {quote_cell(row.task.gold.answer)}"
        lines.append(f"{row.place}: {outcome}{gold}")
    if len(missed) > _MOST_LISTED:
        lines.append(f"... and {len(missed) - _MOST_LISTED:,} more. --json gives every row.")
    return [*lines, ""] if lines else []


def _total_lines(rows: "list[RecordedReply]", grades: "list[GradedReply]") -> list[str]:
    by_kind: dict[str, list[GradedReply]] = {}
    for row, grade in zip(rows, grades, strict=True):
        by_kind.setdefault(row.task.question.kind, []).append(grade)
    if len(by_kind) > 1:
        by_kind["all"] = grades
    table: list[tuple[str, ...]] = [("kind", "replies", "right", "wrong", "no answer", "undecided", "mean score")]
    for kind, group in by_kind.items():
        scores = [grade.score for grade in group if grade.score is not None]
        right, unanswered = scores.count(1), sum(grade.answer is None for grade in group)
        counts = (len(group), right, len(scores) - right - unanswered, unanswered, len(group) - len(scores))
        mean = f"{sum(scores) / len(scores):.1%}" if scores else "unknown"
        table.append((kind, *(f"{count:,}" for count in counts), mean))
    return [f"{kind:<8}" + "".join(f"{cell:>12}" for cell in cells) for kind, *cells in table]
