"""What was run, and what the result cannot show."""

import json
from collections import Counter

from moot.registration.fingerprint import study_configuration
from moot.report.blocks import Block, Bullets, DataTable, Heading, Row, TableCell
from moot.report.data import ReportData
from moot.report.formatting import UNITS, format_confidence
from moot.report.score_words import score_title
from moot.report.sections.harms import has_state
from moot.schema.manifest import ArmRecord
from moot.schema.result import designs_of
from moot.util.text import join_names, pluralise


def describe_agents(data: ReportData, record: ArmRecord) -> str:
    counts = Counter(data.model(seat.model) for seat in record.seats)
    return join_names([model if count == 1 else f"{count} × {model}" for model, count in counts.items()])


def describe_rules(data: ReportData) -> str:
    rules = data.manifest.rules
    known = all(getattr(design.charged, rules.match) is not None for design in designs_of(data.result).values())
    together = " for all the teams together" if len(data.manifest.matches) > 1 else ""
    matched = f"Budgets {'are' if known else 'could not be'} matched on {UNITS[rules.match]}"
    parts = [
        matched if data.manifest.matches or data.manifest.contrasts else "Each option runs at its own cost",
        f"the margin is {100 * rules.margin:.3g} points" + " of wins less losses" * bool(data.result.reference),
        f"confidence is {format_confidence(1 - rules.alpha)}{together}",
        f"the seed is {rules.seed}",
        *([f"each task is run {rules.repeats} times"] if rules.repeats > 1 else []),
        *(["the study may stop early"] if rules.stop_early else []),
    ]
    return f"{join_names(parts)}."


def setup_blocks(data: ReportData) -> list[Block]:
    manifest = data.manifest
    arms: list[Row] = [
        [name, TableCell(arm.protocol, _options(arm, data.has_text)), describe_agents(data, arm), data.selector(name)]
        for name, arm in manifest.arms.items()
    ]
    facts = [
        ["Tasks", data.sources],
        ["Judged by" if data.result.reference else "Graded by", data.grader],
        *([["User played by", data.model(manifest.user)]] if manifest.user else []),
        ["Rules", describe_rules(data)],
        ["Fingerprint", study_configuration(manifest).fingerprint],
    ]
    table = DataTable(["Arm", "Protocol", "Agents", "Selector"], arms, text_columns=4)
    return [
        DataTable(["Study", manifest.name], facts, text_columns=2),
        table.without_columns("Selector") if has_state(data.result) else table,
        Heading("What this does not show"),
        Bullets(_caveats(data)),
    ]


def _options(arm: ArmRecord, text: bool) -> str:
    """The arm's options. Without `text` only numbers are listed, since other values may quote tasks."""
    shown = {name: value for name, value in arm.options.items() if isinstance(value, int | float) or (text and value)}
    return ", ".join(f"{name}: {json.dumps(value, ensure_ascii=False)[:80]}" for name, value in shown.items())


def _caveats(data: ReportData) -> list[str]:
    result = data.result
    errors = "the judge's own tastes" if result.reference else "a wrong gold, a grader's error"
    caveats = [
        "The result holds for these tasks, models, prompts and budget. Other kinds of task need their own study.",
        f"Intervals allow for chance in the tasks and the sampling, not for {errors}, or tasks that a model met in "
        "training.",
    ]
    if result.reference:
        caveats.append("A preference says which of two answers is better, not that either is good or true.")
        caveats.append("Options that never met are ranked by how each did against the reference.")
    elif result.tasks:
        caveats.append("The diagnosis has many figures, each with its own 95% interval: expect some to mislead.")
    if data.manifest.user:
        caveats.append("A model played the user. Real users may be less patient and less clear.")
    if data.manifest.grader:
        graded = "had a part in grading these runs" if has_state(result) else "graded these answers"
        graded = "judged these answers" if result.reference else graded
        caveats.append(f"A model {graded}, and may favour length or its own style.")
    caveats += [
        f"{name} is missing {pluralise(arm.missing, 'task')}, which its {score_title(result).lower()} leaves out."
        for name, arm in result.arms.items()
        if arm.missing
    ]
    return caveats
