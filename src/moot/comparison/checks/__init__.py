"""The ways in which a comparison can be broken. Each check returns the `Problem` that it finds, or None.

A check's name is public, since users write it in `allow`. docs/method.md lists them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from moot.analysis.failures import Failure
from moot.comparison.checks.acting import dialogue, environment, policy, stateful_tools
from moot.comparison.checks.advantages import first_answers, inputs, models, prompt, settings, tools
from moot.comparison.checks.failed_runs import misread, missing_tasks, uneven_failures, zero_score
from moot.comparison.checks.judge import judge_contestant, judge_length, judge_position, judge_replies, judge_selector
from moot.comparison.checks.servers import drift, identical_samples, served_model, system_fingerprint, timing
from moot.comparison.checks.spending import budget, clusters, sizing, unknown_usage, unmetered
from moot.comparison.scoreboard import Scoreboard
from moot.comparison.sides import Problem, Sides
from moot.external.protocol import RUN_AGAIN
from moot.schema.study_spec import is_judge_check


@dataclass(frozen=True)
class Check:
    name: str
    find: Callable[[Sides], Problem | None]
    when_passed: str

    def applies(self, scoreboard: Scoreboard) -> bool:
        """Only preference tasks have a judge of pairs, and their answers have no scores of their own."""
        if scoreboard.preferences:
            return self.name not in ("zero_score", "first_answers")
        return not is_judge_check(self.name)

    def is_relevant(self, scoreboard: Scoreboard) -> bool:
        """Whether passing it says anything on these tasks."""
        if self.name == "misread":
            return False  # Most files have no grades of their own, so no sign of it is no assurance.
        if scoreboard.is_repair and self.name in ("dialogue", "policy"):
            return False
        about_answers = ("unreadable_judge", "no_answers", "inputs", "identical_samples", "first_answers")
        return self.name not in (about_answers if scoreboard.has_state else ("environment", "dialogue", "policy"))


def _failure_check(failure: Failure, what: str, remedy: str) -> Check:
    return Check(
        failure, partial(uneven_failures, failure, what, remedy), f"Replies that {what} do not tilt the comparison."
    )


CHECKS = (
    Check("misread", misread, "Nothing suggests that the imported replies were misread."),
    _failure_check("crashes", "were lost to a crash", f"The report shows each error. {RUN_AGAIN}"),
    _failure_check(
        "rejected_requests",
        "followed a request that was rejected",
        "A program seems to catch the error and answer anyway. Let it raise the error, and read it in the report.",
    ),
    _failure_check("timeouts", "timed out", "Raise the program's `timeout`."),
    _failure_check(
        "step_limits",
        "were lost to a limit on calls",
        "Raise the arm's `steps` or a program's `max_calls`, unless agents are repeating their tool calls.",
    ),
    _failure_check(
        "overflows",
        "did not fit the context window",
        "Widen `context_window` and the server's own window, or shorten the prompts.",
    ),
    _failure_check(
        "cut_offs",
        "were cut off",
        "Raise `max_tokens`: on the model, in your own program if that sets it, or with --max-tokens if you have no "
        "study file.",
    ),
    _failure_check(
        "refusals", "were refusals", "Read some in the report, and reword the prompt that the model refuses."
    ),
    _failure_check(
        "unreadable_judge",
        "were lost to a judge's or checker's reply that moot could not read",
        "Use a model that can follow the form for that job, or another `selector`.",
    ),
    _failure_check(
        "no_answers",
        "held no answer that moot could read",
        "Read some in the report, and show the format with `prompt.examples`.",
    ),
    Check("served_model", served_model, "No server reported another model than the one named."),
    Check("environment", environment, "No program acted anywhere but in its run's environment, as far as moot saw."),
    Check("dialogue", dialogue, "No program ignored a user who was there."),
    Check("policy", policy, "No program went without a policy that its tasks had."),
    Check("stateful_tools", stateful_tools, "No tool outside an environment showed a sign of state."),
    Check("tools", tools, "The team called no tool that every baseline lacked."),
    Check("models", models, "The team used no model that every baseline lacked."),
    Check(
        "settings",
        settings,
        "The team used no setting for thinking, and won with no temperature, that every baseline lacked.",
    ),
    Check("inputs", inputs, "The team read no documents or fields that every baseline lacked."),
    Check("unmetered", unmetered, "Every side made its calls through moot."),
    Check("identical_samples", identical_samples, "No baseline's samples were all the same text."),
    Check("judge_replies", judge_replies, "The judge gave a usable verdict on at least nine pairs in ten."),
    Check("judge_position", judge_position, "The judge mostly kept its verdict when the answers changed places."),
    Check("judge_length", judge_length, "No side's lead is put down to the length of its answers."),
    Check(
        "judge_contestant",
        judge_contestant,
        "The judge's model wrote no more of one side's answers than of the other's.",
    ),
    Check("judge_selector", judge_selector, "The judge's model picked no side's answers."),
    Check("missing_tasks", missing_tasks, "At most a tenth of the tasks are missing."),
    Check("budget", budget, "No side won by spending more than the other."),
    Check("unknown_usage", unknown_usage, "What each side spent is known."),
    Check("zero_score", zero_score, "Every side scored something, and used its tools where the tasks need them."),
    Check("sizing", sizing, "Nothing but its cost or its model's own levels held a baseline's size down."),
    Check("prompt", prompt, "No win rests on a prompt that moot cannot see."),
    Check("first_answers", first_answers, "The team's agents did not beat the baselines before they talked."),
    Check("clusters", clusters, "There are enough independent tasks for an interval."),
    Check("drift", drift, "Scores did not shift part-way through the study."),
    Check("system_fingerprint", system_fingerprint, "No server reported a change of its system fingerprint."),
    Check("timing", timing, "The sides ran within a day of each other, or on models that do not change."),
)
"""In the order of their use as a verdict's reason, so a cause comes before its symptoms."""
