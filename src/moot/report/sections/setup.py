"""What was run, and what the result cannot show."""

import json
from collections import Counter

from moot.registration.fingerprint import of_study
from moot.report.blocks import Block, Bullets, Cell, Heading, Row, Table
from moot.report.subject import Subject
from moot.report.words import UNITS, level
from moot.schema.manifest import ArmRecord
from moot.util.words import join_names, pluralise


def agents(subject: Subject, setup: ArmRecord) -> str:
    seated = Counter(subject.model(seat.model) for seat in setup.seats)
    return join_names([model if count == 1 else f"{count} × {model}" for model, count in seated.items()])


def rules(subject: Subject) -> str:
    given = subject.manifest.rules
    said = [
        f"Budgets are matched on {UNITS[given.match]}",
        f"the margin is {100 * given.margin:.3g} points",
        f"confidence is {level(1 - given.alpha)}{' for all the teams together' * (len(subject.manifest.matches) > 1)}",
        f"the seed is {given.seed}",
        *([f"each task is run {given.repeats} times"] if given.repeats > 1 else []),
        *(["the study may stop early"] if given.stop_early else []),
    ]
    return f"{join_names(said)}."


def setup(subject: Subject) -> list[Block]:
    manifest = subject.manifest
    arms: list[Row] = [
        [name, Cell(arm.protocol, _options(arm, subject.text)), agents(subject, arm), subject.selector(name)]
        for name, arm in manifest.arms.items()
    ]
    facts = [
        ["Tasks", subject.sources],
        ["Graded by", subject.grader],
        ["Rules", rules(subject)],
        ["Fingerprint", of_study(manifest).fingerprint],
    ]
    return [
        Table(["Study", manifest.name], facts, left=2),
        Table(["Arm", "Protocol", "Agents", "Selector"], arms, left=4),
        Heading("What this does not show"),
        Bullets(_caveats(subject)),
    ]


def _options(arm: ArmRecord, text: bool) -> str:
    """Options that are not numbers may hold prompts, and those may quote tasks."""
    shown = {name: given for name, given in arm.options.items() if isinstance(given, int | float) or (text and given)}
    return ", ".join(f"{name}: {json.dumps(given, ensure_ascii=False)[:80]}" for name, given in shown.items())


def _caveats(subject: Subject) -> list[str]:
    result = subject.result
    found = [
        "The result holds for these tasks, models, prompts and budget. Other kinds of task need their own study.",
        "Intervals allow for chance in the tasks and the sampling, not for a wrong gold, a grader's error, or tasks "
        "that a model met in training.",
    ]
    if result.tasks:
        found.append("The diagnosis has many figures, each with its own 95% interval: expect some to mislead.")
    if subject.manifest.grader:
        found.append("A model graded these answers, and may favour length or its own style.")
    found += [
        f"{name} is missing {pluralise(arm.missing, 'task')}, which its accuracy leaves out."
        for name, arm in result.arms.items()
        if arm.missing
    ]
    return found
