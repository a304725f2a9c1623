"""The result in the terminal: one screen of it, or with `verbose` the report's blocks without charts."""

import shlex
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from rich.console import Console

from moot.report.blocks import Block, Bullets, DataTable, Heading, Paragraph, join_paragraphs, note_paragraphs
from moot.report.formatting import UNKNOWN, quote
from moot.report.opening import opening
from moot.report.opening.cautions import known_stop
from moot.report.render.terminal import SCREEN_WIDTH, fits_across, fits_one_screen, print_blocks
from moot.report.sections import actions, advice, diagnosis, differences, harms, registration, routing, spend, verdict
from moot.report.sections.checks import distinct_check_paragraphs, failed_checks
from moot.report.sections.judge import judge_blocks
from moot.report.sections.probes import probe_blocks
from moot.report.sections.ranking import DESCRIPTION, ranking_table
from moot.report.sections.ratings import rating_blocks
from moot.report.sections.safety import safety_tables
from moot.report.sections.traces import trace_blocks
from moot.report.sections.traffic import describe_requests, traffic_blocks
from moot.schema.result import StudyResult, all_comparisons, designs_of, ranking_of
from moot.util.text import join_names

Groups = list[list[Block]]

_TABLES = ((8, True), (6, True), (4, True), (8, False), (6, False), (4, False), (3, False))
"""Rows, and whether they are described, from the fullest table to the least."""
_MAX_CAUSES = 3
_MAX_VERDICTS = 3


def print_report(
    result: StudyResult, console: Console | None = None, *, verbose: bool = False, folder: Path | None = None
) -> None:
    print_blocks(_everything(result) if verbose else _one_screen(result, folder), console)


def _opening_blocks(result: StudyResult) -> list[Block]:
    first = opening(result)
    return [Heading(first.headline, first.tone), *first.paragraphs]


def _one_screen(result: StudyResult, folder: Path | None) -> Groups:
    """The opening and every warning, with as much else as fits. Warnings are shortened only if nothing else is left."""
    top, warnings, last = _opening_blocks(result), _warnings(result), _closing(result, folder)

    def layout(table: Sequence[Block] = (), text: Sequence[Block] = ()) -> Groups:
        return [top, [*table], [*text, *warnings], last]

    if not fits_one_screen(layout()):
        for length in range(5 * SCREEN_WIDTH, SCREEN_WIDTH - 1, -SCREEN_WIDTH // 2):
            brief: Groups = [top, [_shortened(warning, length) for warning in warnings], last]
            if fits_one_screen(brief):
                break
        return brief
    tables: Groups = [[table] for table in _tables(result, top)]
    least = next((table for table in reversed(tables) if fits_one_screen(layout(table))), [])
    extras: list[Block] = []
    for extra in filter(None, _extras(result)):
        extras += extra if fits_one_screen(layout(least, [*extras, *extra])) else []
    return next(groups for table in [*tables, []] if fits_one_screen(groups := layout(table, extras)))


def _tables(result: StudyResult, top: Sequence[Block]) -> Iterator[DataTable]:
    """The ranking in each size that is narrow enough, the fullest first. It keeps the choice and those named."""
    said = " ".join(block.text for block in top if isinstance(block, Paragraph))
    named = [d.name for place, d in enumerate(ranking_of(result)) if place == 0 or quote(d.name) in said]
    for rows, described in _TABLES:
        table = ranking_table(result, rows, first=named, harms=True)
        if not described:
            yield table.without_columns(DESCRIPTION)
        elif table.rows and fits_across(table):
            yield table


def _shortened(warning: Paragraph, length: int) -> Paragraph:
    room = length - len(warning.lead or "Warning:") - 1
    return replace(warning, text=textwrap.shorten(warning.text, room, placeholder=" ..."))


def _warnings(result: StudyResult) -> list[Paragraph]:
    names, compared = designs_of(result), all_comparisons(result) if result.tasks else []
    notes = [f"{quote(c.name)}: {note}" if len(compared) > 1 else note for c in compared for note in c.notes]
    stopped = [] if result.complete or known_stop(result) else [f"Why the study stopped: {result.stopped}."]
    warnings = [*stopped, *result.warnings, *(warning for traffic in result.traffic for warning in traffic.warnings)]
    failures = Counter(check.name for check in failed_checks(result))
    again = join_names(f"{name} in {count:,}" for name, count in failures.items() if count > 1)
    return [
        *distinct_check_paragraphs(failed_checks(result)),
        *note_paragraphs([again and f"A check is shown once, but may fail in several comparisons: {again}."]),
        *advice.qualifications(result),
        *(Paragraph(text, style="warning") for text in advice.without_repeats(warnings, names)),
        *note_paragraphs(advice.without_repeats(notes, [*names, *(c.name for c in compared)])),
    ]


def _extras(result: StudyResult) -> Iterator[list[Paragraph]]:
    """What is shown if there is room, the most useful first."""
    compared = all_comparisons(result) if result.tasks else []
    yield [Paragraph(verdict.verdict_line(result, c)) for c in compared if len(compared) <= _MAX_VERDICTS]
    if result.registration and (outcomes := Counter(p.held for p in result.registration.predictions)):
        so_far = "" if result.complete else " so far"
        yield [Paragraph(f"Predictions: {outcomes[True]} of {outcomes.total()} held{so_far}.")]
    yield from ([Paragraph(describe_requests(t), lead=f"Live traffic to {quote(t.arm)}:")] for t in result.traffic)
    yield from ([Paragraph(p.sentence, lead=f"Probe {p.name} of {quote(p.arm)}:")] for p in result.probes if p.tasks)


def _closing(result: StudyResult, folder: Path | None) -> list[Block]:
    where = shlex.quote(str(folder)) if folder else "FOLDER"
    return [spend.paid_paragraph(result.paid), Paragraph(f"For the rest: `moot report {where} --verbose`")]


def _everything(result: StudyResult) -> Iterator[list[Block]]:
    yield _opening_blocks(result)
    yield [Paragraph(f"Why the study stopped: {result.stopped}." if result.stopped else "")]
    yield [ranking_table(result), *advice.qualifications(result)]
    for comparison in all_comparisons(result):
        parts = verdict.verdict_blocks(result, comparison)
        summary = join_paragraphs(parts.measurement, parts.reason, parts.next_step)
        yield [parts.heading, summary, *parts.checks, *parts.notes]
    yield rating_blocks(result)
    if result.tasks:
        yield judge_blocks(result)
        yield [*harms.harm_tables(result)]
        yield [_budget(result), _differences(result), *_rounds(result)]
        causes = (diagnosis.cause_table(name, arm) for name, arm in result.arms.items())
        yield [replace(table, rows=table.rows[:_MAX_CAUSES]) for table in causes]
        yield differences.slice_blocks(result)
        yield [*safety_tables(result)]
        for name in result.arms if harms.has_state(result) else ():
            yield [actions.fault_table(result, name, brief=True), actions.agent_table(result, name)]
        yield [Paragraph(text, lead=f"{name}:") for name, arm in result.arms.items() for text in arm.advice]
    yield probe_blocks([probe for probe in result.probes if probe.tasks])
    yield registration.tuning_blocks(result.tuning)
    yield registration.registration_blocks(result.registration, so_far=not result.complete)
    yield from (routing.routing_blocks(team, policies) for team, policies in routing.usable_routing(result).items())
    yield routing.serving_blocks(result)
    yield trace_blocks(result.traces)
    yield traffic_blocks(result.traffic)
    yield [Bullets(result.warnings, "warning")]
    yield [spend.paid_paragraph(result.paid)]


def _budget(result: StudyResult) -> DataTable:
    table = spend.budget_table(result)
    unused = {"Cost", "Tool operations", "Missing"}.intersection(table.columns_with_only(UNKNOWN, "0", "$0.00"))
    return table.without_columns("Reasoning tokens", *spend.TIME_HEADINGS, *unused)


def _differences(result: StudyResult) -> DataTable:
    table = differences.direction_table(result).without_columns("Direction", "Tasks better", "Tasks worse")
    repeats_verdicts = len(table.rows) <= len(all_comparisons(result)) and len(table.headings) <= 2
    return replace(table, rows=[]) if repeats_verdicts else table


def _rounds(result: StudyResult) -> Iterator[DataTable]:
    for name, arm in result.arms.items():
        if len(arm.rounds) > 1 or any(len(row.agents) > 1 for row in arm.rounds):
            table = diagnosis.round_table(name, arm).without_columns(*diagnosis.ROUND_DETAIL_HEADINGS)
            yield replace(table, rows=table.rows[: len(arm.rounds)])
