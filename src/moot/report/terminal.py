"""The result as the terminal shows it."""

from collections.abc import Iterator

from rich.console import Console, RenderableType

from moot.report import probes, registration, routing, traffic, words
from moot.report.governance import sheets
from moot.report.layout import line, show_blocks, table
from moot.report.words import amount, percent, points, span
from moot.schema.probe_result import ProbeResult
from moot.schema.result import ArmResult, BaselineResult, Comparison, StudyResult

_COLOURS = {"team wins": "green", "baseline wins": "red", "equivalent": "cyan"}
_MOST_AGENTS_LISTED = 6


def show(result: StudyResult, on: Console | None = None) -> None:
    show_blocks(_blocks(result), on)


def _blocks(result: StudyResult) -> Iterator[list[RenderableType]]:
    if result.stopped:
        yield [line(words.stop_sentence(result), "" if result.complete else "yellow")]
    for comparison in result.comparisons:
        yield _verdict(result, comparison, f" for {comparison.team}" if len(result.arms) > 1 else "")
    for contrast in result.contrasts:
        yield _verdict(result, contrast, f" for {contrast.name} ({contrast.team} against {contrast.against})")
    if result.tasks:
        yield _arms(result)
        yield from (_details(comparison) for comparison in result.comparisons)
        yield from (_rounds(name, arm) for name, arm in result.arms.items())
        yield _slices(result)
        yield from ([table(headings, rows), line(legend, "dim")] for headings, rows, legend in sheets(result))
        yield [line(f"{name}: {advice}") for name, arm in result.arms.items() for advice in arm.advice]
    yield from (_probe(probe) for probe in result.probes if probe.tasks)
    yield from registration.blocks(result)
    yield from routing.blocks(result)
    yield from traffic.blocks(result.traffic)
    yield [line(f"Warning: {warning}", "yellow") for warning in result.warnings]
    yield [line(words.paid_sentence(result.paid), "dim")]


def _verdict(result: StudyResult, comparison: Comparison, whose: str) -> list[RenderableType]:
    # The recommendation weighs more designs, and may name another: one piece of advice is enough.
    next_step = words.next_step(comparison, choose=not result.recommendation)
    said = dict.fromkeys((words.verdict_sentence(result, comparison), comparison.reason, next_step))
    return [
        line(f"Verdict{whose}: {comparison.verdict}", f"bold {_COLOURS.get(comparison.verdict, 'yellow')}"),
        line(" ".join(sentence for sentence in said if sentence)),
        *(line(f"Note: {note}") for note in comparison.notes),
    ]


def _arms(result: StudyResult) -> list[RenderableType]:
    rows: list[tuple[str, ArmResult | BaselineResult]] = []
    baselines = {comparison.team: comparison.baselines for comparison in result.comparisons}
    for name, arm in result.arms.items():
        rows.append((name, arm))
        rows += [(f"  {rival.name} x{amount(rival.runs)}", rival) for rival in baselines.get(name, ())]
    columns = {
        "accuracy": [percent(arm.accuracy) for _, arm in rows],
        "calls": [amount(arm.charged.calls) for _, arm in rows],
        "in": [amount(arm.charged.input_tokens) for _, arm in rows],
        "out": [amount(arm.charged.output_tokens) for _, arm in rows],
    }
    if any(arm.charged.cost for _, arm in rows):
        columns["cost"] = [words.money(arm.charged.cost) for _, arm in rows]
    if any(arm.charged.tool_operations for _, arm in rows):
        columns["tools"] = [amount(arm.charged.tool_operations) for _, arm in rows]
    columns["unanswered"] = [f"{arm.unanswered:,}" for _, arm in rows]
    if any(arm.missing for _, arm in rows):
        columns["missing"] = [f"{arm.missing:,}" for _, arm in rows]
    columns["cut off"] = [percent(arm.cut_off) for _, arm in rows]
    legend = "Calls and tokens (in, out) are charged for the mean task. Unanswered counts tasks; cut off, replies."
    if any(rival.estimated for listed in baselines.values() for rival in listed):
        legend += " Runs that could not change a vote were not drawn, and are charged at an estimate."
    causes = [
        f"{name}: " + "; ".join(f"{cause} ({count:,})" for cause, count in list(arm.causes.items())[:3])
        for name, arm in result.arms.items()
        if arm.causes
    ]
    return [
        table(["arm", *columns], zip([name for name, _ in rows], *columns.values(), strict=True)),
        line(legend, "dim"),
        *(line(f"No answer from {cause}") for cause in causes),
    ]


def _details(comparison: Comparison) -> list[RenderableType]:
    units = [unit for unit in words.UNITS if any(rival.other_units.get(unit) for rival in comparison.baselines)]
    rows = [
        [
            rival.name,
            points(rival.difference),
            span(rival.interval),
            *(
                f"{points(at.difference)} (x{amount(at.runs)})" if (at := rival.other_units.get(u)) else "-"
                for u in units
            ),
        ]
        for rival in comparison.baselines
    ]
    headings = [f"{comparison.team} less", "points", "interval", *(f"at equal {words.UNITS[unit]}" for unit in units)]
    legend = line("Each interval is for that baseline alone. The verdict's allows for there being several.", "dim")
    return [table(headings, rows), *([legend] if len(rows) > 1 else [])] if units or len(rows) > 1 else []


def _rounds(name: str, arm: ArmResult) -> list[RenderableType]:
    if len(arm.rounds) < 2 and all(len(figures.agents) < 2 for figures in arm.rounds):
        return []

    def agents(accuracies: list[float | None]) -> str:
        known = [accuracy for accuracy in accuracies if accuracy is not None]
        if len(known) > _MOST_AGENTS_LISTED:
            return f"{percent(min(known))} to {percent(max(known))}"
        return " ".join(percent(accuracy) for accuracy in accuracies)

    rows = [
        [str(number or "0 (no discussion)"), percent(r.vote), percent(r.oracle), percent(r.unanimous), agents(r.agents)]
        for number, r in enumerate(arm.rounds)
    ]
    shown = [table([f"{name} by round", "vote", "any right", "unanimous", "each agent"], rows)]
    if percent(arm.rounds[-1].vote) != percent(arm.accuracy):
        shown.append(line("This vote splits ties evenly, so it can differ from the arm's own accuracy.", "dim"))
    return shown


def _probe(probe: ProbeResult) -> list[RenderableType]:
    return [
        line(probes.title(probe), "bold"),
        line(probe.about, "dim"),
        *(table(*grid) for grid in probes.grids(probe)),
        *([line(probe.sentence)] if probe.sentence else []),
        *(line(f"Note: {note}") for note in probe.notes),
    ]


def _slices(result: StudyResult) -> list[RenderableType]:
    slices = next(iter(result.arms.values())).slices
    compared = {comparison.team: comparison.slices for comparison in result.comparisons}
    rows = [
        [
            name,
            f"{sliced.tasks:,}",
            *(
                percent(arm.slices[name].accuracy)
                + (f" ({points(compared[team][name].difference)})" if team in compared else "")
                for team, arm in result.arms.items()
            ),
        ]
        for name, sliced in slices.items()
    ]
    legend = line("In brackets, points against the best baseline. Slices describe, and get no verdict.", "dim")
    return [table(["slice", "tasks", *result.arms], rows), *([legend] if compared else [])] if rows else []
