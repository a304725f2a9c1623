"""Routing and the recommendation, in words and for the terminal."""

import shlex
import textwrap
from collections.abc import Iterator

from rich.console import RenderableType

from moot.report.layout import line, table
from moot.report.words import UNITS, amount, percent, points, span, spent, spent_with_unit
from moot.schema.result import StudyResult
from moot.schema.routing_result import JudgedPolicy, Option, Recommendation, Routing
from moot.util.words import pluralise

_VERDICTS = {"team wins": "the policy wins", "baseline wins": "a vote wins"}


def policy_sentence(team: str, judged: JudgedPolicy) -> str:
    policy, recall = judged.policy, judged.policy.recall
    caught = (
        f" It escalates {recall.count:,} of the {pluralise(recall.of, 'run')} that {team} improves."
        if recall.of
        else ""
    )
    return (
        f"On {pluralise(policy.tasks, 'task')}, it escalates {percent(policy.escalated)} and avoids "
        f"{percent(policy.cost_avoided)} of the cost.{caught} Against the votes at its own budget: "
        f"{_VERDICTS.get(judged.verdict, judged.verdict)}."
        + (f" {judged.reason}" if judged.verdict == "not comparable" else "")
    )


def recommendation_sentence(recommendation: Recommendation, margin: float) -> str:
    choice, best, unit = recommendation.choice, recommendation.best, recommendation.unit

    def named(option: Option) -> str:
        cost = spent_with_unit(option.cost, unit)
        return f"{option.name} ({option.about}; {percent(option.accuracy)} for {cost} a task)"

    the_margin = f"the margin of {100 * margin:g} points"
    if choice.interval is None:
        said = f"Use {named(choice)}. Nothing scored more, and nothing cheaper is shown to be within {the_margin}."
    else:
        said = (
            f"Use {named(choice)}. It is within {the_margin} of the best, {named(best)}: "
            f"{points(choice.difference)} points, interval {span(choice.interval)}."
        )
    if close := recommendation.unproven:
        said += f" More tasks might show that {named(close)} is enough: its interval is {span(close.interval)}."
    if recommendation.most_lost >= margin:
        said += f" This is provisional: another design may be up to {100 * recommendation.most_lost:.1f} points better."
    return said


def blocks(result: StudyResult) -> Iterator[list[RenderableType]]:
    for team, routing in result.routing.items():
        yield list(_routing(team, routing))
    if recommendation := result.recommendation:
        block: list[RenderableType] = [
            line(f"Recommended: {recommendation.choice.name}", "bold"),
            line(recommendation_sentence(recommendation, result.margin)),
            *(line(f"Note: {note}") for note in recommendation.notes),
        ]
        if recommendation.yaml:
            command = f"moot serve STUDY.yaml --arm {shlex.quote(recommendation.choice.name)}"
            pasted = line(textwrap.indent(recommendation.yaml, "  "))
            block += [line(f"Serve it with `{command}`. As an entry of `arms:` it is", "dim"), pasted]
        yield block


def _routing(team: str, routing: Routing) -> Iterator[RenderableType]:
    if routing.unavailable:
        yield line(f"Routing {team} cannot be judged from this run. {routing.unavailable}", "dim")
    for judged in filter(None, (routing.default, routing.chosen)):
        policy, unit = judged.policy, routing.unit
        if policy.cost_avoided <= 0:
            yield line(f"Routing {team} to {policy.name} would save nothing.", "dim")
            continue
        held_out = " (chosen on other tasks)" if judged is routing.chosen else ""
        rivals = [
            (f"{team}, always", policy.team_accuracy, policy.team_cost, judged.difference, judged.interval),
            *((f"{v.name} x{amount(v.runs)}", v.accuracy, v.cost, v.difference, v.interval) for v in judged.votes),
        ]
        rows = [
            ["routed", percent(policy.accuracy), spent(policy.cost, unit), "", ""],
            *(
                [n, percent(score), spent(cost, unit), points(gap), span(bounds)]
                for n, score, cost, gap, bounds in rivals
            ),
        ]
        if held_out:
            yield line("")
        yield line(f"Routing {team}: {policy.name}{held_out}. {policy_sentence(team, judged)}")
        yield table(["design", "accuracy", UNITS[unit], "routed less it", "interval"], rows)
        yield from (line(f"Note: {note}", "dim") for note in judged.notes)
