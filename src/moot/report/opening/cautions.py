"""What is wrong with a study, in everyday words, for the opening."""

from collections.abc import Iterator, Sequence

from moot.analysis.power import MIN_PILOT_TASKS
from moot.records.stops import CAP_REACHED, CAP_TOO_SMALL, CHECK_FAILED, RUN_OFFLINE
from moot.report.formatting import format_rounded, format_share, quote, quote_some
from moot.report.sections.checks import failed_checks, serious_checks
from moot.report.sections.harms import has_state
from moot.report.sections.ratings import rating_conflict
from moot.schema.result import StudyResult, designs_of, ranking_of
from moot.schema.search_result import NONE_KEPT
from moot.schema.study_spec import is_judge_check
from moot.util.text import join_names, pluralise

FAULTS = {
    "misread": "moot may have misread the imported replies",
    "crashes": "runs crashed",
    "rejected_requests": "a server rejected requests",
    "timeouts": "runs ran out of time",
    "step_limits": "runs ran out of steps",
    "overflows": "prompts were too long for a model",
    "cut_offs": "replies were cut off before their answer",
    "refusals": "a model refused to answer",
    "unreadable_judge": "a judge's or checker's replies could not be read",
    "no_answers": "replies held no readable answer",
    "served_model": "a server answered with another model than was asked for",
    "tools": "the two sides had different tools",
    "models": "the team had a model that the single agent lacked",
    "settings": "the two sides had different settings",
    "inputs": "the team read material that the single agent did not",
    "unmetered": "one side's spending was not seen",
    "identical_samples": "repeated tries all gave the same reply",
    "judge_replies": "the judge often failed to say which answer was better",
    "judge_position": "the judge often changed its mind when two answers changed places",
    "judge_length": "the judge may be rewarding longer answers rather than better ones",
    "judge_contestant": "the judge also wrote one side's answers, and may favour its own writing",
    "judge_selector": "the judge had also picked a side's answers, so they suit its taste",
    "missing_tasks": "many tasks have no result",
    "budget": "the two sides were not held to the same budget",
    "unknown_usage": "what one side spent is unknown",
    "zero_score": "one side scored nothing at all",
    "prompt": "the team had instructions that the single agent lacked",
    "first_answers": "the team's agents were ahead before they talked",
    "clusters": "the tasks are too much alike",
    "drift": "scores shifted part-way through the study",
    "system_fingerprint": "a server changed during the study",
    "timing": "the two sides ran days apart",
    "environment": "a program's actions bypassed the test system",
    "dialogue": "a program did not keep up its talk with the user",
    "policy": "a program was not given the rules",
    "stateful_tools": "runs could affect each other through a tool",
    "sizing": "the single agent could not be given the team's budget",
}
"""What each check found, if it failed."""
_STOPS = {
    CAP_REACHED: ("it reached its spending cap", "Raise `cap` and run it again to finish."),
    CAP_TOO_SMALL: (
        "one call could pass its whole spending cap",
        "Lower `max_tokens` or raise `cap`, and run it again.",
    ),
    CHECK_FAILED: ("of a fault that more tasks would not mend", ""),
    RUN_OFFLINE: ("it was run offline", "Run it again without --offline to finish."),
}
_RECORDING = "This is a recorded study that ships with moot."
"""The shipped studies say so among their warnings, but it is no fault."""
_MAX_FAULTS = 3
_MANY = 0.1


def headline_conditions(result: StudyResult) -> str:
    """The conditions that a headline must carry."""
    conditions = {
        "the study is unfinished": not result.complete,
        "a fault was overlooked": any(check.allowed for check in serious_checks(result)),
        "a price is too low": bool(result.underpriced),
        "a limit on the study is not met": _study_fails_limit(result),
        "people's ratings contradict the scores": rating_conflict(result) == "contradicts",
        "people's ratings do not confirm the scores": rating_conflict(result) == "doubts",
    }
    return join_names(text for text, holds in conditions.items() if holds)


def caution_sentences(result: StudyResult) -> Iterator[str]:
    if not result.complete:
        yield _stopped(result)
    for name, markup in result.underpriced.items():
        yield (
            f"The server billed {format_rounded(markup, 2)} times the price given for {quote(name)}, so the costs here "
            "are too low. Correct its `price`, in dollars for a million tokens, and run the study again."
        )
    checks = serious_checks(result)
    if withholding := [check.name for check in checks if check.withholds]:
        yield f"A comparison was not fair: {_faults(withholding)}."
    if allowed := [check.name for check in checks if check.allowed]:
        yield f"The study was told to overlook that {_faults(allowed)}, which may have swayed the result."
    others = [c.name for c in failed_checks(result) if c.name not in {*withholding, *allowed}]
    # A fault of the judge that leaves the verdict standing may still sway the choice.
    if doubts := [name for name in others if is_judge_check(name)]:
        yield f"{_faults(doubts).capitalize()}. Have people check a sample with `moot rate`."
    if harmless := [name for name in others if name not in doubts]:
        yield f"{_faults(harmless).capitalize()}, though that could not explain the result."
    if result.tasks:
        yield from _limits(result)
        yield from _unreliable_figures(result)
    if count := len(result.left_out):
        yield f"{pluralise(count, 'task')} could not be graded, and {'are' if count > 1 else 'is'} left out."
    if result.registration and result.registration.deviations:
        yield "The study was changed after its plan was registered."
    notes = result.search.notes if result.search else []
    # That no design fitted is no fault when it is also the answer.
    if any(result.recommendation or note != NONE_KEPT for note in notes):
        yield "The search may have missed a better option, as its warnings explain."
    if any(not warning.startswith(_RECORDING) and warning not in notes for warning in result.warnings):
        yield "Read the report's warnings too."


def known_stop(result: StudyResult) -> tuple[str, str] | None:
    """The reason for the stop and its remedy, in plain words. None if it is enough to run the study again."""
    return next((words for reason, words in _STOPS.items() if reason in (result.stopped or "")), None)


def _stopped(result: StudyResult) -> str:
    why, remedy = known_stop(result) or ("", "Run it again to finish.")
    done = f"after {result.tasks:,} of {pluralise(result.planned, 'task')}"
    if result.search and not result.search.held_out:
        done = f"while it was still choosing among the options, after {pluralise(result.search.development, 'task')}"
    if any(probe.tasks and not probe.complete for probe in result.probes) or result.tasks == result.planned:
        done = "before its side experiments were done"
    return f"The study stopped {done}{f', because {why}' * bool(why)}. {remedy}".strip()


def _study_fails_limit(result: StudyResult) -> bool:
    limits = result.registration.limits if result.registration and result.tasks else []
    return any(limit.fails and limit.arm is None for limit in limits)


def _limits(result: StudyResult) -> Iterator[str]:
    barred = [design.name for design in sorted(ranking_of(result), key=lambda d: d.kind != "arm") if design.limits]
    if barred and result.recommendation:
        yield f"Your limits rule out {quote_some(barred)}."
    if _study_fails_limit(result):
        yield "The study is not shown to keep a limit that you set on it."


def _unreliable_figures(result: StudyResult) -> Iterator[str]:
    designs = designs_of(result)
    if result.complete and result.tasks < MIN_PILOT_TASKS:
        yield f"With only {pluralise(result.tasks, 'task')}, every figure is rough."
    if unknown := [name for name, design in designs.items() if design.charged.total_tokens is None]:
        yield f"The tokens used by {quote_some(unknown)} are unknown."
    if missing := [name for name, design in designs.items() if design.missing]:
        yield f"Some tasks have no result for {quote_some(missing)}."
    if blank := [name for name, design in designs.items() if design.unanswered > _MANY * result.tasks]:
        failed = "did not finish" if has_state(result) else "gave no usable answer to"
        counted = "lose to any answer" if result.reference else "count as wrong"
        yield f"{quote_some(blank)} {failed} many tasks, which {counted}."
    if result.do_nothing and result.do_nothing >= _MANY:
        yield f"Doing nothing at all scores {format_share(result.do_nothing)} on these tasks."


def _faults(checks: Sequence[str]) -> str:
    faults = [FAULTS.get(name, name) for name in dict.fromkeys(checks)]
    rest = len(faults) - _MAX_FAULTS
    return join_names([*faults[:_MAX_FAULTS], *[f"{pluralise(rest, 'more check')} failed"] * (rest > 0)])
