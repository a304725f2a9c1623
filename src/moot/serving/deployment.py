"""Which arms a server runs, and whether they are the ones that were studied and signed for."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from moot.design.arms import Arm, ArmBuilder
from moot.design.design import Design, make_design
from moot.design.tuning import arm_with
from moot.records.question import Gold, Question, Task
from moot.registration import fingerprint
from moot.results.arm_yaml import Written
from moot.results.load import load_study
from moot.schema.manifest import Manifest
from moot.schema.registration_result import Tuning
from moot.schema.study import ArmSpec, Study, source_of, with_source
from moot.schema.traffic_result import Deployed
from moot.schema.validation_errors import validated
from moot.serving.provenance import Origin, Studied
from moot.serving.questions import SERVED_KINDS, Form
from moot.store.database import FILE_NAME
from moot.store.store import Store
from moot.tasks.load import TaskSet, load_tasks
from moot.util.errors import MootError, did_you_mean


@dataclass(frozen=True)
class Deployment:
    design: Design
    folder: Path
    chain: dict[str, Arm]
    """The served arm, and then its fallbacks."""
    form: Form
    deployed: Deployed
    differences: dict[str, list[str]]
    """For each arm of the chain, how it differs from what was studied."""
    approver: str | None


async def deploy(study: Study, name: str | None, folder: Path, decision: Path | None = None) -> Deployment:
    """Reads the study folder, and never writes to its store or takes its lock."""
    with ExitStack() as opened:
        studied = None
        if (folder / FILE_NAME).is_file():
            studied = Studied(await load_study(opened.enter_context(Store(folder, write=False))))
        return _deployment(study, name, folder, decision, studied)


def _deployment(
    study: Study, name: str | None, folder: Path, decision: Path | None, studied: Studied | None
) -> Deployment:
    in_file = [arm for arm, *_ in ArmBuilder(study).swept()]
    if name is None and len(in_file) > 1:
        raise MootError(f"Say which arm to serve, with --arm. {did_you_mean('', in_file)}")
    name = name or in_file[0]
    names = list(dict.fromkeys([name, *study.serve.fallback]))
    origins = {arm: origin for arm in names if studied and (origin := studied.origin(arm, in_file=arm in in_file))}
    added: dict[str, Written] = {}
    for arm in names:
        if arm not in in_file and arm not in origins:
            known = [*in_file, *(studied.names() if studied else ())]
            hint = "" if studied else " A baseline can be served once the study has run, which gives it its size."
            problem = f"there is no arm {arm!r}. {did_you_mean(arm, known)}{hint}"
            raise source_of(study).error(("arms",) if arm == name else ("serve", "fallback"), problem)
    for arm, origin in origins.items():
        if origin.written:
            added[_copy_of(arm) if arm in in_file else arm] = origin.written
        if origin.written and origin.team_written:
            added[_team_of(arm)] = origin.team_written
    tasks = _tasks(study, studied)
    designed = make_design(_with(study, added, studied.manifest.tuning if studied else None), tasks)
    manifest = designed.manifest(folder)
    differences = {arm: list(_differences(arm, manifest, studied, origins.get(arm))) for arm in names}
    approver = _approver(decision, folder, manifest, origins, differences)
    chain = {arm: designed.arms[arm] for arm in names}
    unit = studied.manifest.rules.match if studied else study.match
    deployed = Deployed(
        arm=name,
        fingerprint=fingerprint.of_arm(manifest, name).fingerprint,
        unit=unit,
        models=[seat.model for seat in chain[name].seats],
        studied=origins[name].behaviour() if name in origins else None,
        differences=differences[name],
    )
    return Deployment(designed, folder, chain, _form(study, tasks), deployed, differences, approver)


def _copy_of(arm: str) -> str:
    return f"{arm} (as studied)"


def _team_of(arm: str) -> str:
    return f"{arm} (its team)"


def _with(study: Study, added: Mapping[str, Written], tuning: Tuning | None) -> Study:
    """The study's arms as tuning left them, and these, without the rules of comparison, which would need its tasks."""
    source, arms = source_of(study), dict(study.arms)
    for search in tuning.searches if tuning and study.tuning else ():
        if search.baseline is None and search.team in arms:
            arms[search.team] = arm_with(ArmBuilder(study), search.team, search.trials[search.chosen].settings)
    arms |= {name: validated(ArmSpec, arm, source, ("arms", name)) for name, arm in added.items()}
    kept = {key: getattr(study, key) for key in ("tasks", "models", "prompt", "grader", "seed", "cap", "serve")}
    return with_source(Study(**kept, arms=arms, baselines=()), source)


def _tasks(study: Study, studied: Studied | None) -> TaskSet:
    """They only show what kind of answer to ask for."""
    if studied:
        return TaskSet([entry.task for entry in studied.loaded.scoreboard.entries], [], [])
    source = source_of(study)
    try:
        return load_tasks(study.tasks, base=source.base, seed=study.seed)
    except MootError as error:
        kind = study.serve.kind or ("label" if study.serve.labels else study.tasks[0].kind)
        labels = study.serve.labels or study.tasks[0].labels
        if kind is None and not labels:
            hint = "To serve without the tasks or a study folder, say what an answer is: `serve: {kind: number}`."
            raise source.error(("tasks",), f"{error} {hint}") from error
        question = Question(id="", kind=_known_kind(study, kind or "label"), text="", choices=labels)
        return TaskSet([Task(question, Gold(""))], [], [])


def _known_kind(study: Study, kind: str) -> str:
    if kind not in SERVED_KINDS:
        raise source_of(study).error(
            ("serve", "kind"), f"there is no kind {kind!r}. {did_you_mean(kind, SERVED_KINDS)}"
        )
    return kind


def _form(study: Study, tasks: TaskSet) -> Form:
    kind = study.serve.kind and _known_kind(study, study.serve.kind)
    form = Form([task.question for task in tasks.tasks], kind, study.serve.labels)
    if form.usual == "label" and len(form.labels) < 2:
        raise source_of(study).error(("serve", "labels"), "the kind label needs at least two labels.")
    return form


def _differences(arm: str, now: Manifest, studied: Studied | None, origin: Origin | None) -> Iterator[str]:
    """A design that the study only derived is compared through its team, which the study did run."""
    if studied is None or origin is None:
        yield f"No run of {arm} is on record in the study folder."
        return
    before = fingerprint.of_arm(studied.manifest, origin.team)
    pairs = [(before, fingerprint.of_arm(now, _team_of(arm) if origin.written else arm))]
    if _copy_of(arm) in now.arms:
        pairs.append((fingerprint.of_arm(now, _copy_of(arm)), fingerprint.of_arm(now, arm)))
    yield from (change.text for pair in pairs for change in fingerprint.differences(*pair) if change.material)


def _approver(
    decision: Path | None,
    folder: Path,
    now: Manifest,
    origins: Mapping[str, Origin],
    differences: Mapping[str, list[str]],
) -> str | None:
    """Who signed the decision record, if anyone did. Then every arm that may reply must be as it was signed."""
    from moot.governance.signing import signed_decision

    signed = signed_decision(decision or folder) if decision or (folder / FILE_NAME).is_file() else None
    if signed is None:
        if decision:
            raise MootError(f"Nobody has signed the decision record in {decision}. Sign it with `moot sign`.")
        return None
    for arm, changes in differences.items():
        origin = origins.get(arm)
        running = fingerprint.of_arm(now, _team_of(arm) if origin and origin.written else arm).fingerprint
        if (origin and changes) or running not in signed.fingerprints.values():
            raise MootError(
                f"{arm} is not a configuration that {signed.approver} signed for on {signed.time[:10]}. "
                f"{''.join(change + ' ' for change in changes)}Put it back, or study it and have the new record signed."
            )
    return signed.approver
