"""The decision record, which holds no task or model text.

It is signed by its hash, so the same results must always give the same bytes. That binds the sections it uses too.
"""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from moot.analysis.missing_values import mean_of_known
from moot.analysis.workload import measure_workload
from moot.registration.fingerprint import Configuration, arm_configuration, differences, study_configuration
from moot.report.blocks import Block, Bullets, DataTable, Heading, Paragraph, ReportSection, Row, join_paragraphs
from moot.report.data import ReportData
from moot.report.formatting import format_amount, format_interval, format_money, format_percent, format_points
from moot.report.opening import opening
from moot.report.render import markdown
from moot.report.score_words import format_tally, rival_tally, score_title
from moot.report.sections import harms, registration, verdict
from moot.report.sections.advice import caveats
from moot.report.sections.checks import is_withheld
from moot.report.sections.judge import judge_blocks
from moot.report.sections.options import dropped_blocks
from moot.report.sections.ranking import ranking_table
from moot.report.sections.roles import NOT_STATED, roles_table
from moot.report.sections.safety import safety_tables
from moot.report.sections.setup import describe_agents, describe_rules
from moot.report.sections.spend import billed_paragraph
from moot.schema.manifest import Manifest
from moot.schema.result import Comparison, StudyResult, all_comparisons
from moot.schema.study_spec import DecisionSpec
from moot.util.text import join_names, pluralise

_CHARGES = {
    "calls": "Model calls",
    "input_tokens": "Input tokens",
    "output_tokens": "Output tokens",
    "cost": "Money",
    "tool_operations": "Tool operations",
    "documents": "Documents read",
}
_MAX_CHANGES = 20
_RULE = "A team wins if the interval of its gain over the best baseline is above zero, and not all within the margin."
_CHOICE_RULE = (
    "The choice is the cheapest design, within the budget and the limits, that the evidence does not rule out."
)
_UNCHECKED = "moot has not checked that threshold. It checks only what the study file lists under limits."
_MATERIAL = (
    "A later configuration differs materially, and needs a new study, if it has another model, server, sampling "
    "setting, prompt, persona, protocol, option, tool, share of evidence, selector or code of your own. So do other "
    "tasks, baselines, rules or grader. Ports, keys and rate limits do not count. A provider that changes a model "
    "under the same name, or a new consequence of error, also calls for a new study, though no fingerprint shows it."
)


def render_decision_record(data: ReportData) -> str:
    warnings, data = len(data.warnings), data.without_text
    result, spec = data.result, DecisionSpec.model_validate(data.manifest.study.get("decision") or {})
    warned = f"The run gave {pluralise(warnings, 'warning')}. Read them in the report before signing."
    first = opening(result)
    top = [
        Paragraph(f"{first.headline}.", lead="Decision."),
        *first.paragraphs,
        *caveats(result),
        Paragraph(warned if warnings else ""),
        Paragraph(_or_not_stated(spec.owner, "owner"), lead="Owner."),
    ]
    fallback = Bullets(spec.fallback) if spec.fallback else Paragraph(_or_not_stated("", "fallback"))
    kind = "Team" if all_comparisons(result) else "Design"
    sections = [
        ReportSection("Options", [ranking_table(result), *dropped_blocks(result)]),
        *([ReportSection("Verdicts", verdicts)] if (verdicts := list(_verdicts(data))) else []),
        *([ReportSection("The judge", judge_blocks(result))] if result.judge else []),
        ReportSection("Task population", _population(data, spec)),
        ReportSection("Acceptance threshold", _acceptance(data, spec)),
        *(ReportSection(f"{kind}: {name}", list(_team(data, name, spec))) for name in _teams(data)),
        ReportSection("Human work", [Paragraph(_or_not_stated(spec.human_work, "human_work"))]),
        ReportSection("Fallback conditions", [fallback]),
        ReportSection("Configuration", list(_configuration(data))),
    ]
    return markdown.render_markdown(f"Decision record: {result.name}", top, sections)


def _verdicts(data: ReportData) -> Iterator[Block]:
    for comparison in all_comparisons(data.result):
        parts = verdict.verdict_blocks(data.result, comparison, data.grader)
        yield parts.heading
        checks = verdict.further_checks(data.result, comparison)
        yield from [join_paragraphs(parts.measurement, parts.reason), *checks, *parts.notes]


def _or_not_stated(text: str, key: str) -> str:
    return text or f"{NOT_STATED}. Add decision.{key} to the study file, and run it again."


def _teams(data: ReportData) -> list[str]:
    """The names of the teams, the leading one first. If the study compares nothing, those of all its arms."""
    first = verdict.leading_comparison(data.result)
    names = dict.fromkeys(c.team for c in ([first, *all_comparisons(data.result)] if first else []))
    return list(names or data.result.arms)


def _population(data: ReportData, spec: DecisionSpec) -> list[Block]:
    user = f" {data.model(data.manifest.user)} played the user." if data.manifest.user else ""
    used = f"The verdict rests on {pluralise(data.result.tasks, 'task')}."
    if search := data.result.search:
        used = (
            f"The search chose its finalists on {pluralise(search.development, 'task')} and tested them on "
            f"{data.result.tasks:,} more. It ran no others."
        )
    return [
        Paragraph(_or_not_stated(spec.population, "population"), lead="Meant to stand for."),
        Paragraph(f"{data.sources}. {used}{user}", lead="Studied."),
    ]


def _acceptance(data: ReportData, spec: DecisionSpec) -> list[Block]:
    result = data.result
    limits = registration.limit_table(result.registration)
    judged = "preference" if result.reference else "accuracy"
    rules = [_CHOICE_RULE, *[_RULE] * bool(all_comparisons(result)), describe_rules(data)]
    return [
        Paragraph(" ".join(rules), lead="Rule."),
        Paragraph(_or_not_stated(spec.acceptance, "acceptance"), lead="The owner's threshold."),
        Paragraph(_UNCHECKED * bool(spec.acceptance and not limits.rows)),
        *harms.harm_tables(result),
        *(registration.registration_blocks(result.registration) or [Paragraph("The study was not registered.")]),
        Paragraph("" if limits.rows else f"No limit on harm was set, so only {judged} was judged."),
        *safety_tables(result),
    ]


def _team(data: ReportData, name: str, spec: DecisionSpec) -> Iterator[Block]:
    record = data.manifest.arms[name]
    compared = [comparison for comparison in all_comparisons(data.result) if comparison.team == name]
    judge = f", with {data.model(record.judge)} as judge" if record.judge else ""
    agents, selector = describe_agents(data, record), data.selector(name)
    chosen_by = "" if data.loaded.has_state else f" Selector: {selector}{judge}."
    yield Paragraph(f"Protocol {record.protocol}, played by {agents}.{chosen_by}")
    yield Heading("Baseline")
    if compared:
        yield _baselines(data.result, compared).without_columns(*(["Runs"] if data.loaded.has_state else []))
    elif len(data.result.arms) > 1:
        yield Paragraph("None at an equal budget. It is weighed against the other options, each at its own cost.")
    else:
        yield Paragraph("None, so nothing shows that this arm is worth its cost.")
    yield Heading("Roles")
    yield roles_table(data, name, spec.roles.get(name) or spec.roles.get(name.partition("[")[0], ()))
    gains = [
        [join_names(g.sources).capitalize(), format_points(g.value), format_interval(g.interval)]
        for c in compared
        if not is_withheld(c)
        for g in c.gains
    ]
    yield DataTable(["Gain over one sample, from", "Points", "95% interval"], gains)
    yield Heading("Added cost")
    yield _added_cost(data, name, compared[0] if compared else None)
    yield billed_paragraph(data.result, name)
    yield Paragraph(_latency(data, name))
    yield Heading("Concentration")
    yield Paragraph(_concentration(data, name))


def _baselines(result: StudyResult, compared: list[Comparison]) -> DataTable:
    rows: list[Row] = [
        [
            harms.baseline_label(b),
            ", ".join(b.models),
            format_amount(b.runs),
            format_tally(tally) if (tally := rival_tally(result, comparison, b.name)) else format_percent(b.accuracy),
            format_points(b.difference),
            format_interval(b.interval),
        ]
        for comparison in compared
        for b in comparison.baselines
    ]
    score = "The team's record" if result.reference else score_title(result)
    headings = ["Baseline", "Models", "Runs", score, "The team's lead, in points", "Interval"]
    return DataTable(headings, rows, text_columns=2)


def _added_cost(data: ReportData, name: str, comparison: Comparison | None) -> DataTable:
    """The team's cost beside its best baseline's. Those are matched, so a single run of the baseline is shown too."""
    charges = {name: data.result.arms[name].charged}
    if comparison and (rival := verdict.best_baseline(comparison)):
        charges[rival.name if data.loaded.has_state else f"{rival.name} as compared"] = rival.charged
        charges |= {f"one run of {rival.name}": point.charged for point in rival.curve if point.runs == 1}
    rows: list[Row] = []
    for field, title in _CHARGES.items():
        format_charge = format_money if field == "cost" else format_amount
        team, *others = amounts = [getattr(charged, field) for charged in charges.values()]
        if data.loaded.has_state and not any(amounts):
            continue
        added = [None if team is None or other is None else round(team - other, 9) for other in others]
        signed = [
            format_charge(None) if more is None else ("-" if more < 0 else "+") + format_charge(abs(more))
            for more in added
        ]
        rows.append([title, *map(format_charge, amounts), *signed])
    headings = ["For the mean task", *charges, *(f"Added over {other}" for other in list(charges)[1:])]
    return DataTable(headings, rows if data.result.tasks else [])


def _latency(data: ReportData, name: str) -> str:
    """A sentence on latency. It counts turns, since seconds differ from one run to the next."""
    outcomes = (outcome for outcome in data.loaded.with_turns(data.manifest.arms[name].key) if outcome.turns)
    unit_time = (replace(o, turns=tuple(replace(turn, seconds=1.0) for turn in o.turns)) for o in outcomes)
    chain = mean_of_known(measure_workload(outcome).parallel_seconds or 0 for outcome in unit_time)
    if chain is None:
        return ""
    turns = format_amount(round(chain, 1))
    return f"Latency: the longest chain of turns in a task averages {turns}. The report has seconds."


def _concentration(data: ReportData, name: str) -> str:
    models, record = data.manifest.models, data.manifest.arms[name]
    used = [seat.model for seat in record.seats] + ([record.judge] if record.judge else [])
    vendors = Counter(_host(models[model].vendor) if model in models else "" for model in used)
    if "" in vendors:
        return "The vendors of its models are unknown."
    servers = [_host(models[m].server or "") or models[m].model.partition("/")[0] for m in used]
    sent = f"Task text goes to: {join_names(servers)}."
    if len(vendors) == 1:
        return f"Every role depends on one vendor, {join_names(vendors)}: one outage or change reaches them all. {sent}"
    shares = join_names([f"{vendor} has {count} of {len(used)} roles" for vendor, count in vendors.most_common()])
    return f"Among its vendors, {shares}. {sent}"


def _host(address: str) -> str:
    """The host of an address without its port, which is not part of the configuration."""
    authority = address.rpartition("://")[2].partition("/")[0]
    host, _, port = authority.rpartition(":")
    return host if port.isdigit() else authority


def _configuration(data: ReportData) -> Iterator[Block]:
    manifest, current = data.manifest, study_configuration(data.manifest)
    rows = [[f"Arm {name}", arm_configuration(manifest, name).fingerprint] for name in manifest.arms]
    yield DataTable(["Of", "Fingerprint (SHA-256)"], [["The study", current.fingerprint], *rows], text_columns=2)
    yield Paragraph(f"{_MATERIAL} To check a study file, give it to moot report with --against.")
    if old := _earlier_configuration(data, current):
        paths = [change.path for change in differences(old, current) if change.material]
        yield Paragraph(
            f"This folder was run before with the configuration {old.fingerprint[:12]}. The present one differs "
            "materially, so a decision made on that one does not carry over. The changes are in:"
        )
        yield Bullets([*paths[:_MAX_CHANGES], *[f"{len(paths) - _MAX_CHANGES} more"] * (len(paths) > _MAX_CHANGES)])


def _earlier_configuration(data: ReportData, current: Configuration) -> Configuration | None:
    """The last different configuration that the folder was run with, ignoring drafts saved during the same run."""
    now = data.manifest
    for _, old in data.loaded.store.documents("manifest", Manifest):
        same_run = (old.study, old.tasks, old.arms) == (now.study, now.tasks, now.arms)
        if not same_run and (earlier := study_configuration(old)).fingerprint != current.fingerprint:
            return earlier
    return None
