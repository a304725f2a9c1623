"""What to deploy, and what calling the team only when first answers disagree would do."""

from collections.abc import Iterator

from moot.report.blocks import Block, Fold, Heading, Listing, Row, Table, Text
from moot.report.routing import policy_sentence, recommendation_sentence
from moot.report.words import UNITS, amount, percent, points, span, spent
from moot.schema.result import StudyResult
from moot.schema.routing_result import JudgedPolicy, Routing

_MOST_LISTED = 4


def recommended(result: StudyResult) -> list[Block]:
    if (recommendation := result.recommendation) is None:
        return []
    return [
        Text(recommendation_sentence(recommendation, result.margin)),
        *(Text(note, quiet=True) for note in recommendation.notes),
    ]


def deployment(result: StudyResult) -> list[Block]:
    folds = [
        Fold(f"Calling on {team} only when it is needed", list(_routing(team, routing)), open=len(result.routing) == 1)
        for team, routing in result.routing.items()
    ]
    entry = result.recommendation.yaml if result.recommendation else None
    served: list[Block] = (
        [Text("As an entry of the study file's arms, for moot serve:", quiet=True), Listing(entry)] if entry else []
    )
    return [*recommended(result), *served, *(folds if len(folds) <= _MOST_LISTED else [Fold("Routing", folds)])]


def _routing(team: str, routing: Routing) -> Iterator[Block]:
    yield Text(routing.unavailable or "", quiet=True)
    for judged in filter(None, (routing.default, routing.chosen)):
        name = judged.policy.name
        yield Heading(name[:1].upper() + name[1:] + (" (chosen on other tasks)" if judged is routing.chosen else ""))
        yield Text(policy_sentence(team, judged))
        yield _rivals(team, judged, routing.unit)
        yield from (Text(note, quiet=True) for note in judged.notes)


def _rivals(team: str, judged: JudgedPolicy, unit: str) -> Table:
    policy = judged.policy
    designs = [
        ("Routed", policy.accuracy, policy.cost, None, None),
        (f"{team}, always", policy.team_accuracy, policy.team_cost, judged.difference, judged.interval),
        *((f"{v.name}, {amount(v.runs)} runs", v.accuracy, v.cost, v.difference, v.interval) for v in judged.votes),
    ]
    rows: list[Row] = [
        [name, percent(accuracy), spent(cost, unit), points(gap), span(interval)]
        for name, accuracy, cost, gap, interval in designs
    ]
    return Table(["Design", "Accuracy", UNITS[unit].capitalize(), "Routed less it, in points", "Interval"], rows)
