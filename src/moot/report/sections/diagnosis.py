"""Why each arm won or lost, and which labels it confuses."""

from collections.abc import Iterator, Mapping, Sequence

from moot.analysis.diagnostics.glossary import GLOSSARY, Scale
from moot.analysis.figures import Figure
from moot.analysis.labels import Confusion
from moot.report.blocks import (
    Block,
    Bullets,
    Chart,
    Charts,
    DataTable,
    Fold,
    Paragraph,
    Row,
    TableCell,
    TaskLink,
    Tiles,
    note_paragraphs,
)
from moot.report.charts import axes
from moot.report.charts.bars import bar_chart
from moot.report.charts.canvas import SeriesStyle
from moot.report.charts.plot import Point, Series, line_chart
from moot.report.data import ReportData
from moot.report.flips import FLIPS, flip_title, outright_flips
from moot.report.formatting import (
    format_amount,
    format_count,
    format_interval,
    format_percent,
    format_points,
    format_range,
    format_value,
)
from moot.report.sections.actions import agent_table, fault_table
from moot.report.sections.harms import has_state
from moot.report.sections.verdict import leading_comparison
from moot.schema.result import ArmResult, StudyResult

_MAX_ARMS_LISTED = 6
_MAX_AGENTS_LISTED = 6
_MAX_IN_A_MATRIX = 20
_MAX_LABELS = 200
_GATES = {
    "coverage": "does anyone start right?",
    "independence": "do agents err apart?",
    "transmission": "is it kept?",
    "selection": "is it chosen?",
}
LOSSES = ("lost_at_coverage", "lost_at_transmission", "lost_at_selection")
_ROUND_DETAILS = ("agent_accuracy", *FLIPS, "cut_off", "unanswered")
ROUND_DETAIL_HEADINGS = (*(GLOSSARY[name].title for name in _ROUND_DETAILS), "Input tokens", "Output tokens")
_BY_AGENT = ("first_accuracy", "last_accuracy", "alone_right", "cut_off", "unanswered")
_CHANGES = ("vulnerability", "correction", "modal_adoption", "led_right", "led_astray", "corrected", "spoilt")
_LINES = {"vote": "Vote", "oracle": "Any agent right", "agent_accuracy": "Mean agent", "unanimous": "Unanimous"}


def leading_arm(result: StudyResult) -> str:
    """The arm to explain first: the recommended one, or else the team that came closest."""
    if result.recommendation and result.recommendation.choice.name in result.arms:
        return result.recommendation.choice.name
    return comparison.team if (comparison := leading_comparison(result)) else next(iter(result.arms), "")


def main_findings(data: ReportData, name: str) -> list[Block]:
    """Where an arm's tasks were won and lost, and what to try next."""
    return [*_flips_and_failures(data, name), Bullets(data.result.arms[name].advice)]


def diagnosis_blocks(data: ReportData) -> list[Block]:
    if not (result := data.result).tasks:
        return []
    if result.reference:  # No answer is right or wrong, so there is nothing to follow through the rounds.
        notes = note_paragraphs(f"{name}: {note}" for name, arm in result.arms.items() for note in arm.notes)
        return [*notes, *(cause_table(name, arm) for name, arm in result.arms.items())]
    first = leading_arm(result)

    def diagnosis(name: str) -> list[Block]:
        detail = _action_diagnosis(result, name) if has_state(result) else _diagnosis(name, result.arms[name])
        return detail if name == first else [*main_findings(data, name), *detail]

    if len(result.arms) == 1:
        return diagnosis(next(iter(result.arms)))
    shown, *others = [
        Fold(f"{name}: {arm.protocol}, {format_percent(arm.accuracy)}", diagnosis(name), open=name == first)
        for name, arm in sorted(result.arms.items(), key=lambda item: item[0] != first)
    ]
    return [shown, *(others if len(others) <= _MAX_ARMS_LISTED else [Fold(f"The other {len(others)} arms", others)])]


def _action_diagnosis(result: StudyResult, name: str) -> list[Block]:
    arm = result.arms[name]
    tables = fault_table(result, name), agent_table(result, name), cause_table(name, arm)
    return [
        *tables,
        *note_paragraphs(arm.notes),
        Fold("What was not measured", [_unsupported(arm)]),
    ]


def _diagnosis(name: str, arm: ArmResult) -> list[Block]:
    round_changes = _changes(name, "Round", {row.round: row.figures for row in arm.by_round})
    agent_changes = _changes(name, "Agent", {row.seat + 1: row.figures for row in arm.by_agent})
    return [
        Charts([*_rounds_chart(arm), *_gates_chart(arm)]),
        *note_paragraphs(arm.notes),
        Fold("Every figure, with its tasks", [_every_figure(name, arm), _unsupported(arm)]),
        Fold("By round", [round_table(name, arm), round_changes]),
        Fold("By agent", [_by_agent(name, arm), agent_changes]),
        Fold("Who changes their answer", [_switching(name, arm)]),
        Fold("By size of team", [Charts(list(_size_chart(arm)))]),
        Fold("Stated confidence", [_calibration(arm)]),
        Fold("Why there was no answer", [cause_table(name, arm)]),
    ]


def figure_cell(figure: Figure | None, arm: str = "", title: str = "", scale: Scale = "rate") -> TableCell:
    """The figure's value and count. Given an `arm`, the cell links to the tasks that the figure counts."""
    if figure is None or figure.value is None:
        return TableCell("-")
    # A signed figure is a balance of tasks on both sides, and lists only those on one.
    link = TaskLink(arm, title, figure) if arm and figure.tasks and scale == "rate" else None
    count = format_count(figure) if scale == "rate" else ""
    return TableCell(format_value(figure.value, scale), detail=count, link=link)


def _figure_cells(figures: Mapping[str, Figure], names: Sequence[str], arm: str, where: str) -> list[TableCell]:
    return [figure_cell(figures.get(n), arm, f"{GLOSSARY[n].title}, {where}", GLOSSARY[n].scale) for n in names]


def _figure_titles(names: Sequence[str]) -> list[str]:
    return [GLOSSARY[name].title for name in names]


def _gates_chart(arm: ArmResult) -> list[Chart]:
    gates = [(f"{GLOSSARY[g].title}: {text}", arm.diagnosis[g]) for g, text in _GATES.items() if g in arm.diagnosis]
    caption = "A right answer must be found, kept through the talk and chosen; a vote needs independent errors."
    return bar_chart("Four things that a team must do", "Share, with its 95% interval", gates, caption)


def _flips_and_failures(data: ReportData, name: str) -> list[Block]:
    diagnosis = data.result.arms[name].diagnosis
    if "independence" not in diagnosis:
        return []
    figures = {flip_title(data, name, key): figure for key, figure in outright_flips(data, name).items()}
    caption = "Fixed and broke compare the final answer with a vote on the first answers, and leave out ties. "
    caption = caption * bool(figures) + "An underlined figure opens its tasks."
    figures |= {GLOSSARY[key].title: diagnosis[key] for key in LOSSES if key in diagnosis and diagnosis[key].of}
    tiles = [
        (title, TableCell(format_amount(figure.count), f"of {figure.of:,}", link=figure_cell(figure, name, title).link))
        for title, figure in figures.items()
    ]
    return [Tiles(tiles), Paragraph(caption, style="quiet")] if any(f.count for f in figures.values()) else []


def _rounds_chart(arm: ArmResult) -> Iterator[Chart]:
    series = [
        Series(
            label,
            [
                Point(row.round, figure.value, figure.interval if name == "vote" else None)
                for row in arm.by_round
                if (figure := row.figures.get(name)) and figure.value is not None
            ],
            SeriesStyle(number, filled=not number),
        )
        for number, (name, label) in enumerate(_LINES.items())
    ]
    rounds = {point.x for item in series for point in item.points}
    if len(rounds) > 1:
        x_axis = axes.counts("Round (0 is before any exchange)", int(min(rounds)), int(max(rounds)))
        caption = "Agreement that rises while the vote stays flat is conformity. Bars: the vote's 95% interval."
        yield line_chart("Round by round", x_axis, "Share of tasks", series, caption)


def _size_chart(arm: ArmResult) -> Iterator[Chart]:
    vote = [Point(row.agents, row.vote.value, row.vote.interval) for row in arm.by_size if row.vote.value is not None]
    oracle = [Point(row.agents, row.oracle.value) for row in arm.by_size if row.oracle.value is not None]
    if vote:
        series = [
            Series(_LINES["vote"], vote, SeriesStyle(0)),
            Series(_LINES["oracle"], oracle, SeriesStyle(1, filled=False)),
        ]
        x_axis = axes.counts("Agents", 1, arm.by_size[-1].agents)
        yield line_chart("What each further agent adds", x_axis, "Accuracy", series, "From the first answers alone.")


def _every_figure(name: str, arm: ArmResult) -> DataTable:
    rows: list[Row] = []
    for key, figure in arm.diagnosis.items():
        entry, alone, beyond = GLOSSARY[key], arm.control.get(key), arm.excess.get(key)
        if beyond and entry.scale == "number":
            excess = TableCell(f"{beyond.value:+.2f}", format_range(beyond.interval, "number"))
        elif beyond:
            excess = TableCell(format_points(beyond.value), format_interval(beyond.interval))
        else:
            excess = TableCell("-")
        count = format_count(alone) if alone and entry.scale == "rate" else ""
        rows.append(
            [
                TableCell(entry.title, entry.meaning),
                figure_cell(figure, name, entry.title, entry.scale),
                format_range(figure.interval, entry.scale),
                TableCell(format_value(alone.value, entry.scale), count) if alone else "-",
                excess,
            ]
        )
    caption = "Signed figures are in points."
    if arm.control:
        caption += " Revising alone is the same figure with no peers; the excess over it is what peers caused."
    headings = ["Figure", "Value", "95% interval", "Revising alone", "Excess"]
    return DataTable(headings, rows, caption=caption).without_blank_columns()


def _unsupported(arm: ArmResult) -> DataTable:
    reasons: dict[str, list[str]] = {}
    for name, reason in arm.unsupported.items():
        reasons.setdefault(reason, []).append(GLOSSARY[name].title)
    rows = [[", ".join(names), why] for why, names in reasons.items()]
    return DataTable(["Not measured", "Why"], rows, text_columns=2)


def round_table(name: str, arm: ArmResult) -> DataTable:
    rows: list[Row] = [
        [
            str(row.round or "0 (no discussion)"),
            *_figure_cells(row.figures, ("vote", "oracle", "unanimous"), name, f"round {row.round}"),
            _format_agents([agent.value for agent in row.agents]),
            *_figure_cells(row.figures, _ROUND_DETAILS, name, f"round {row.round}"),
            *map(format_amount, (row.spend.input_tokens, row.spend.output_tokens)),
        ]
        for row in arm.by_round
    ]
    headings = [f"{name} by round", "Vote", "Any right", "Unanimous", "Each agent", *ROUND_DETAIL_HEADINGS]
    legends = {"Output tokens": "Changes are from the round before. Tokens are for the mean task."}
    if arm.rounds and format_percent(arm.rounds[-1].vote) != format_percent(arm.accuracy):
        legends["Vote"] = "This vote splits ties evenly, so it can differ from the arm's own accuracy."
    return DataTable(headings, rows, legends=legends).without_blank_columns()


def _format_agents(accuracies: list[float | None]) -> str:
    known = [accuracy for accuracy in accuracies if accuracy is not None]
    if len(known) > _MAX_AGENTS_LISTED:
        return format_range((min(known), max(known)))
    return " ".join(map(format_percent, accuracies)) if known else "-"


def cause_table(name: str, arm: ArmResult) -> DataTable:
    heading = f"Why {name} did not finish" if arm.harms else f"No answer from {name}"
    return DataTable([heading, "Runs"], [[cause, f"{count:,}"] for cause, count in arm.causes.items()])


def _by_agent(name: str, arm: ArmResult) -> DataTable:
    rows: list[Row] = [
        [
            TableCell(f"Agent {row.seat + 1}", ", ".join(row.models)),
            *_figure_cells(row.figures, _BY_AGENT, name, f"agent {row.seat + 1}"),
            *map(format_amount, (row.spend.calls, row.spend.output_tokens)),
        ]
        for row in arm.by_agent
    ]
    return DataTable(["Agent", *_figure_titles(_BY_AGENT), "Calls", "Output tokens"], rows).without_blank_columns()


def _changes(name: str, part: str, figures: Mapping[int, Mapping[str, Figure]]) -> DataTable:
    rows: list[Row] = [
        [f"{part} {number}", *_figure_cells(by_name, _CHANGES, name, f"{part.lower()} {number}")]
        for number, by_name in figures.items()
        if by_name.keys() & _CHANGES
    ]
    return DataTable([part, *_figure_titles(_CHANGES)], rows).without_blank_columns()


def _switching(name: str, arm: ArmResult) -> DataTable:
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
    return DataTable(["Its answer", "Its peers", *ends.values()], rows, text_columns=2, caption=caption)


def _calibration(arm: ArmResult) -> DataTable:
    rows: list[Row] = [
        [
            f"{band.low:.0%} to {band.high:.0%}",
            format_percent(band.stated),
            *map(figure_cell, (band.accuracy, band.kept, band.kept_accuracy)),
        ]
        for band in arm.calibration
    ]
    return DataTable(["Confidence", "Mean stated", "Accuracy", "Answers at or above", "Their accuracy"], rows)


def label_blocks(result: StudyResult) -> list[Block]:
    confusions = {name: arm.confusion for name, arm in result.arms.items() if arm.confusion}
    return [
        Fold(f"{name}: macro-F1 {confusion.macro_f1:.3f}", _confusion_blocks(confusion))
        for name, confusion in confusions.items()
    ]


def _confusion_blocks(confusion: Confusion) -> list[Block]:
    rows: list[Row] = [
        [figures.label, figure_cell(figures.precision), figure_cell(figures.recall), format_value(figures.f1, "number")]
        for figures in confusion.by_label[:_MAX_LABELS]
    ]
    cut = f"The first {_MAX_LABELS} labels; the JSON result has them all." * (len(confusion.labels) > _MAX_LABELS)
    small = len(confusion.labels) <= _MAX_IN_A_MATRIX
    return [
        _confusion_matrix(confusion) if small else _commonest_mistakes(confusion),
        DataTable(["Label", "Precision", "Recall", "F1"], rows, caption=cut, verbatim=True),
        Paragraph(
            "Macro-F1 is the mean F1 of the labels. No answer lowers recall, and no label's precision.", style="quiet"
        ),
    ]


def _confusion_matrix(confusion: Confusion) -> DataTable:
    rows: list[Row] = [
        [label, *(TableCell(f"{count:,}", shade=count / max(sum(counts), 1)) for count in counts)]
        for label, counts in zip(confusion.labels, confusion.counts, strict=True)
    ]
    caption = "A row for each correct label, a column for each answer. Shading is the share of the row."
    return DataTable(["Correct ↓ Answer →", *confusion.labels, "No answer"], rows, caption=caption, verbatim=True)


def _commonest_mistakes(confusion: Confusion) -> DataTable:
    answers = [*confusion.labels, "No answer"]
    mistakes = [
        (count, answers[gold], answers[answer])
        for gold, counts in enumerate(confusion.counts)
        for answer, count in enumerate(counts)
        if count and answer != gold
    ]
    mistakes.sort(key=lambda mistake: -mistake[0])
    rows = [[gold, answer, f"{count:,}"] for count, gold, answer in mistakes[:_MAX_IN_A_MATRIX]]
    caption = f"The commonest mistakes, since {len(confusion.labels):,} labels are too many for a matrix."
    return DataTable(["Correct", "Answer", "Runs"], rows, text_columns=2, caption=caption, verbatim=True)
