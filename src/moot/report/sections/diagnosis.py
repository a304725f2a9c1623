"""Why each arm won or lost."""

from collections.abc import Iterator, Mapping

from moot.analysis.diagnostics.glossary import GLOSSARY
from moot.analysis.figures import Figure
from moot.report.blocks import Block, Bullets, Cell, Chart, Charts, Fold, Heading, Row, Table, Text, Tiles
from moot.report.blocks import without_blank_columns as table
from moot.report.charts import axes
from moot.report.charts.bars import bars
from moot.report.charts.canvas import Look
from moot.report.charts.plot import Point, Series, plot
from moot.report.sections.figures import between, figure_cell, figure_cells, tally, titles, value
from moot.report.sections.verdict import leading
from moot.report.words import amount, percent, points, span
from moot.schema.result import ArmResult, StudyResult

_MOST_LISTED = 6
_GATES = {
    "coverage": "does anyone start right?",
    "independence": "do agents err apart?",
    "transmission": "is it kept?",
    "selection": "is it chosen?",
}
_FLIPS = ("wrong_to_right", "right_to_wrong")
_LOSSES = ("lost_at_coverage", "lost_at_transmission", "lost_at_selection")
_BY_ROUND = ("vote", "oracle", "agent_accuracy", "unanimous", *_FLIPS, "cut_off", "unanswered")
_BY_AGENT = ("first_accuracy", "last_accuracy", "alone_right", "cut_off", "unanswered")
_CHANGES = ("vulnerability", "correction", "modal_adoption", "led_right", "led_astray", "corrected", "spoilt")
_LINES = {"vote": "Vote", "oracle": "Any agent right", "agent_accuracy": "Mean agent", "unanimous": "Unanimous"}


def diagnoses(result: StudyResult) -> list[Block]:
    if not result.tasks:
        return []
    if len(result.arms) == 1:
        return _diagnosis(*next(iter(result.arms.items())))
    first = comparison.team if (comparison := leading(result)) else next(iter(result.arms))
    shown, *others = [
        Fold(f"{name}: {arm.protocol}, {percent(arm.accuracy)}", _diagnosis(name, arm), open=name == first)
        for name, arm in sorted(result.arms.items(), key=lambda item: item[0] != first)
    ]
    return [shown, *(others if len(others) <= _MOST_LISTED else [Fold(f"The other {len(others)} arms", others)])]


def _diagnosis(name: str, arm: ArmResult) -> list[Block]:
    gates = [(f"{GLOSSARY[g].title}: {asks}", arm.diagnosis[g]) for g, asks in _GATES.items() if g in arm.diagnosis]
    gates_caption = "A right answer must be found, kept through the talk and chosen; a vote needs independent errors."
    counts = [
        (
            GLOSSARY[n].title,
            Cell(amount(figure.count), f"of {figure.of:,}", figure_cell(figure, name, GLOSSARY[n].title).behind),
        )
        for n in (*_FLIPS, *_LOSSES)
        if (figure := arm.diagnosis.get(n)) and figure.of and "independence" in arm.diagnosis
    ]
    counts_caption = "How the vote flipped from the first round to the last, and at which gate each failure was lost."
    if any(arm.diagnosis[n].count % 1 for n in _FLIPS if n in arm.diagnosis):
        counts_caption += " A tied vote counts in part."
    causes = [[cause, f"{count:,}"] for cause, count in arm.causes.items()]
    return [
        Bullets(arm.advice),
        Charts([*_rounds_chart(arm), *bars("The four gates", "Share, with its 95% interval", gates, gates_caption)]),
        Heading("Flips and failures"),
        Tiles(counts),
        Text(f"{counts_caption} An underlined figure leads to its tasks." if counts else "", quiet=True),
        Heading("In detail"),
        *(Text(note, quiet=True) for note in arm.notes),
        Fold("Every figure, with its tasks", [_every_figure(name, arm), _unsupported(arm)]),
        Fold("By round", [_by_round(name, arm), _changes(name, "Round", {r.round: r.figures for r in arm.by_round})]),
        Fold(
            "By agent", [_by_agent(name, arm), _changes(name, "Agent", {a.seat + 1: a.figures for a in arm.by_agent})]
        ),
        Fold("Who changes their answer", [_switching(name, arm)]),
        Fold("By size of team", [Charts(list(_size_chart(arm)))]),
        Fold("Stated confidence", _calibration(arm)),
        Fold("Why there was no answer", [Table(["Cause", "Runs"], causes)]),
    ]


def _rounds_chart(arm: ArmResult) -> Iterator[Chart]:
    series = [
        Series(
            label,
            [
                Point(row.round, figure.value, figure.interval if name == "vote" else None)
                for row in arm.by_round
                if (figure := row.figures.get(name)) and figure.value is not None
            ],
            Look(number, filled=not number),
        )
        for number, (name, label) in enumerate(_LINES.items())
    ]
    rounds = {point.x for one in series for point in one.points}
    if len(rounds) > 1:
        across = axes.counts("Round (0 is before any exchange)", int(min(rounds)), int(max(rounds)))
        caption = "Agreement that rises while the vote stays flat is conformity. Bars: the vote's 95% interval."
        yield plot("Round by round", across, "Share of tasks", series, caption)


def _size_chart(arm: ArmResult) -> Iterator[Chart]:
    vote = [Point(row.agents, row.vote.value, row.vote.interval) for row in arm.by_size if row.vote.value is not None]
    oracle = [Point(row.agents, row.oracle.value) for row in arm.by_size if row.oracle.value is not None]
    if vote:
        series = [Series(_LINES["vote"], vote, Look(0)), Series(_LINES["oracle"], oracle, Look(1, filled=False))]
        across = axes.counts("Agents", 1, arm.by_size[-1].agents)
        yield plot("What each further agent adds", across, "Accuracy", series, "From the first answers alone.")


def _every_figure(name: str, arm: ArmResult) -> Table:
    rows: list[Row] = []
    for key, figure in arm.diagnosis.items():
        entry, alone, beyond = GLOSSARY[key], arm.control.get(key), arm.excess.get(key)
        if beyond and entry.scale == "number":
            excess = Cell(f"{beyond.value:+.2f}", between(beyond.interval, "number"))
        else:
            excess = Cell(points(beyond.value), span(beyond.interval)) if beyond else Cell("-")
        rows.append(
            [
                Cell(entry.title, entry.meaning),
                figure_cell(figure, name, entry.title, entry.scale),
                between(figure.interval, entry.scale),
                Cell(value(alone.value, entry.scale), tally(alone) * (entry.scale == "rate")) if alone else "-",
                excess,
            ]
        )
    caption = "Signed figures are in points."
    if arm.control:
        caption += " Revising alone is the same figure with no peers; the excess over it is what peers caused."
    return table(["Figure", "Value", "95% interval", "Revising alone", "Excess"], rows, caption=caption)


def _unsupported(arm: ArmResult) -> Table:
    reasons: dict[str, list[str]] = {}
    for name, reason in arm.unsupported.items():
        reasons.setdefault(reason, []).append(GLOSSARY[name].title)
    return Table(["Not measured", "Why"], [[", ".join(names), why] for why, names in reasons.items()], left=2)


def _by_round(name: str, arm: ArmResult) -> Table:
    rows: list[Row] = [
        [
            f"Round {row.round}",
            *figure_cells(row.figures, _BY_ROUND, name, f"round {row.round}"),
            *map(amount, (row.spend.input_tokens, row.spend.output_tokens)),
        ]
        for row in arm.by_round
    ]
    caption = "Changes are from the round before. Tokens are for the mean task."
    return table(["Round", *titles(_BY_ROUND), "Input tokens", "Output tokens"], rows, caption=caption)


def _by_agent(name: str, arm: ArmResult) -> Table:
    rows: list[Row] = [
        [
            Cell(f"Agent {row.seat + 1}", ", ".join(row.models)),
            *figure_cells(row.figures, _BY_AGENT, name, f"agent {row.seat + 1}"),
            *map(amount, (row.spend.calls, row.spend.output_tokens)),
        ]
        for row in arm.by_agent
    ]
    return table(["Agent", *titles(_BY_AGENT), "Calls", "Output tokens"], rows)


def _changes(name: str, part: str, figures: Mapping[int, Mapping[str, Figure]]) -> Table:
    rows: list[Row] = [
        [f"{part} {number}", *figure_cells(found, _CHANGES, name, f"{part.lower()} {number}")]
        for number, found in figures.items()
        if found.keys() & _CHANGES
    ]
    return table([part, *titles(_CHANGES)], rows)


def _switching(name: str, arm: ArmResult) -> Table:
    ends = {"kept": "Kept it", "switched": "Switched", "unanswered": "No answer", "ended_right": "Ended right"}
    rows: list[Row] = [
        [
            row.start.capitalize(),
            row.peers,
            *(
                figure_cell(getattr(row, end), name, f"{title}, from {row.start} when peers {row.peers}")
                for end, title in ends.items()
            ),
        ]
        for row in arm.switching
    ]
    caption = "Counts are of steps: one agent going from one round to the next."
    return Table(["Its answer", "Its peers", *ends.values()], rows, left=2, caption=caption)


def _calibration(arm: ArmResult) -> list[Block]:
    rows: list[Row] = [
        [
            f"{band.low:.0%} to {band.high:.0%}",
            percent(band.stated),
            *(figure_cell(figure) for figure in (band.accuracy, band.kept, band.kept_accuracy)),
        ]
        for band in arm.calibration
    ]
    headings = ["Confidence", "Mean stated", "Accuracy", "Answers at or above", "Their accuracy"]
    return [Table(headings, rows)]
