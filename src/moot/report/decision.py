"""The decision record. It is signed, so the same results always give the same text, with no task or model text."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from moot.analysis.workload import workload
from moot.registration.fingerprint import differences, of_arm, of_study
from moot.report import markdown
from moot.report.blocks import Block, Bullets, Heading, Row, Section, Table, Text
from moot.report.sections import registration, verdict
from moot.report.sections.operation import safety
from moot.report.sections.roles import NOT_STATED, roles
from moot.report.sections.routing import recommended
from moot.report.sections.setup import agents, rules
from moot.report.subject import Subject
from moot.report.words import amount, money, percent, points, span
from moot.schema.manifest import Manifest
from moot.schema.result import Comparison
from moot.schema.study import DecisionSpec
from moot.util.words import join_names, pluralise

_CHARGES = {
    "calls": "Model calls",
    "input_tokens": "Input tokens",
    "output_tokens": "Output tokens",
    "cost": "Money",
    "tool_operations": "Tool operations",
    "documents": "Documents read",
}
_MOST_CHANGES = 20
_RULE = "A team wins if the interval of its gain over the best baseline is above zero, and not all within the margin."
_MATERIAL = (
    "A later configuration differs materially, and needs a new study, if it has another model, server, sampling "
    "setting, prompt, persona, protocol, option, tool, share of evidence, selector or code of your own. So do other "
    "tasks, baselines, rules or grader. Ports, keys and rate limits do not count. A provider that changes a model "
    "under the same name, or a new consequence of error, also calls for a new study, though no fingerprint shows it."
)


def decision_record(subject: Subject) -> str:
    warnings, subject = len(subject.warnings), subject.without_text
    result, stated = subject.result, DecisionSpec.model_validate(subject.manifest.study.get("decision") or {})
    owner = Text(_given(stated.owner, "owner"), lead="Owner.")
    warned = f"The run gave {pluralise(warnings, 'warning')}. Read them in the report before signing."
    opening = [
        Text(f"{verdict.headline(result)}.", lead="Verdict."),
        *verdict.statement(result, subject.grader),
        *recommended(result),
        Text(warned if warnings else ""),
        owner,
    ]
    fallback = Bullets(stated.fallback) if stated.fallback else Text(_given("", "fallback"))
    sections = [
        Section("Task population", _population(subject, stated)),
        Section("Acceptance threshold", _acceptance(subject, stated)),
        *(Section(f"Team: {name}", list(_team(subject, name, stated))) for name in _teams(subject)),
        Section("Human work", [Text(_given(stated.human_work, "human_work"))]),
        Section("Fallback conditions", [fallback]),
        Section("Configuration", list(_configuration(subject))),
    ]
    return markdown.document(f"Decision record: {result.name}", opening, sections)


def _given(text: str, key: str) -> str:
    return text or f"{NOT_STATED}. Add decision.{key} to the study file, and run it again."


def _teams(subject: Subject) -> list[str]:
    """The best first. Where nothing is compared, every arm."""
    first = verdict.leading(subject.result)
    names = dict.fromkeys(c.team for c in ([first, *verdict.judged(subject.result)] if first else []))
    return list(names or subject.result.arms)


def _population(subject: Subject, stated: DecisionSpec) -> list[Block]:
    result = subject.result
    return [
        Text(_given(stated.population, "population"), lead="Meant to stand for."),
        Text(f"{subject.sources}. The verdict rests on {pluralise(result.tasks, 'task')}.", lead="Studied."),
    ]


def _acceptance(subject: Subject, stated: DecisionSpec) -> list[Block]:
    result = subject.result
    limits = registration.limits(result.registration)
    return [
        Text(f"{_RULE} {rules(subject)}", lead="Rule."),
        Text(_given(stated.acceptance, "acceptance"), lead="The owner's threshold."),
        verdict.verdicts(result),
        *(registration.plan_kept(result.registration) or [Text("The study was not registered.")]),
        Text("" if limits.rows else "No limit on harm was set, so only accuracy was judged."),
        *safety(result),
    ]


def _team(subject: Subject, name: str, stated: DecisionSpec) -> Iterator[Block]:
    setup = subject.manifest.arms[name]
    compared = [comparison for comparison in verdict.judged(subject.result) if comparison.team == name]
    judge = f", with {subject.model(setup.judge)} as judge" if setup.judge else ""
    yield Text(
        f"Protocol {setup.protocol}, played by {agents(subject, setup)}. Selector: {subject.selector(name)}{judge}."
    )
    yield Heading("Baseline")
    yield _baselines(compared) if compared else Text("None, so nothing shows that this arm is worth its cost.")
    yield Heading("Roles")
    yield roles(subject, name, stated.roles.get(name) or stated.roles.get(name.partition("[")[0], ()))
    gains = [[join_names(g.sources).capitalize(), points(g.value), span(g.interval)] for c in compared for g in c.gains]
    yield Table(["Gain over one sample, from", "Points", "95% interval"], gains)
    yield Heading("Added cost")
    yield _added_cost(subject, name, compared[0] if compared else None)
    yield Text(_latency(subject, name))
    yield Heading("Concentration")
    yield Text(_concentration(subject, name))


def _baselines(compared: list[Comparison]) -> Table:
    rows: list[Row] = [
        [b.name, ", ".join(b.models), amount(b.runs), percent(b.accuracy), points(b.difference), span(b.interval)]
        for comparison in compared
        for b in comparison.baselines
    ]
    return Table(["Baseline", "Models", "Runs", "Accuracy", "Team less it, in points", "Interval"], rows, left=2)


def _added_cost(subject: Subject, name: str, comparison: Comparison | None) -> Table:
    """Against the matched baseline the cost is nearly the same, so one run of it is shown too."""
    charges = {name: subject.result.arms[name].charged}
    if comparison and (rival := verdict.best_baseline(comparison)):
        charges[f"{rival.name} as compared"] = rival.charged
        charges |= {f"one run of {rival.name}": point.charged for point in rival.curve if point.runs == 1}
    rows: list[Row] = []
    for field, title in _CHARGES.items():
        say = money if field == "cost" else amount
        own, *others = amounts = [getattr(charged, field) for charged in charges.values()]
        added = [None if own is None or other is None else round(own - other, 9) for other in others]
        signed = [say(None) if more is None else ("-" if more < 0 else "+") + say(abs(more)) for more in added]
        rows.append([title, *map(say, amounts), *signed])
    headings = ["For the mean task", *charges, *(f"Added over {other}" for other in list(charges)[1:])]
    return Table(headings, rows if subject.result.tasks else [])


def _latency(subject: Subject, name: str) -> str:
    """In turns, since seconds differ from one run to the next."""
    outcomes = [outcome for outcome in subject.loaded.of(subject.manifest.arms[name].key) if outcome.turns]
    if not outcomes:
        return ""
    unit_time = (replace(o, turns=tuple(replace(turn, seconds=1.0) for turn in o.turns)) for o in outcomes)
    chain = sum(workload(outcome).parallel_seconds or 0 for outcome in unit_time) / len(outcomes)
    return f"Latency: the longest chain of turns in a task averages {amount(round(chain, 1))}. The report has seconds."


def _concentration(subject: Subject, name: str) -> str:
    models, setup = subject.manifest.models, subject.manifest.arms[name]
    used = [seat.model for seat in setup.seats] + ([setup.judge] if setup.judge else [])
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
    """Without the port, which is no part of the configuration."""
    place = address.rpartition("://")[2].partition("/")[0]
    host, _, port = place.rpartition(":")
    return host if port.isdigit() else place


def _configuration(subject: Subject) -> Iterator[Block]:
    manifest = subject.manifest
    rows = [[f"Arm {name}", of_arm(manifest, name).fingerprint] for name in manifest.arms]
    yield Table(["Of", "Fingerprint (SHA-256)"], [["The study", of_study(manifest).fingerprint], *rows], left=2)
    yield Text(f"{_MATERIAL} To check a study file, give it to moot report with --against.")
    if earlier := _earlier(subject):
        old = of_study(earlier)
        paths = [change.path for change in differences(old, of_study(manifest)) if change.material]
        yield Text(
            f"This folder was run before with the configuration {old.fingerprint[:12]}. The present one differs "
            "materially, so a decision made on that one does not carry over. The changes are in:"
        )
        yield Bullets([*paths[:_MOST_CHANGES], *[f"{len(paths) - _MOST_CHANGES} more"] * (len(paths) > _MOST_CHANGES)])


def _earlier(subject: Subject) -> Manifest | None:
    """The last other configuration that the folder was run with. Drafts that one run saved on its way do not count."""
    now, fingerprint = subject.manifest, of_study(subject.manifest).fingerprint
    for _, old in subject.loaded.store.documents("manifest", Manifest):
        same_run = (old.study, old.tasks, old.arms) == (now.study, now.tasks, now.arms)
        if not same_run and of_study(old).fingerprint != fingerprint:
            return old
    return None
