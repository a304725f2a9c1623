"""Which arms a server runs, and whether they are the ones that were studied and signed for."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from moot.design.arms import Arm, ArmBuilder
from moot.design.build import make_design
from moot.design.design import Design
from moot.design.stored_models import with_stored_models
from moot.design.tuning import arm_with
from moot.records.question import Gold, Question, Task
from moot.records.repair import WORKSPACE
from moot.registration import fingerprint
from moot.registration.fingerprint import arm_configuration
from moot.results.arm_yaml import ArmDict
from moot.results.load import load_study
from moot.schema import manifest as manifests
from moot.schema.manifest import Manifest
from moot.schema.registration_result import Tuning
from moot.schema.source_location import StudySource
from moot.schema.study_file import validate_study
from moot.schema.study_spec import ArmSpec, Study, source_of, with_source
from moot.schema.traffic_result import DeploymentRecord
from moot.schema.validation_errors import validate
from moot.serving.acting_request import parse_acting_request
from moot.serving.chat_request import SERVED_KINDS, AnswerKinds, ChatRequest, parse_request
from moot.serving.provenance import ArmOrigin, Provenance
from moot.serving.studied_environment import StudiedEnvironment, not_studied_error, studied_environment
from moot.store.database import FILE_NAME
from moot.store.store import Store
from moot.tasks.load import TaskSet, load_tasks
from moot.tasks.source import with_inferred_kind
from moot.util.errors import MootError, did_you_mean


@dataclass(frozen=True)
class Deployment:
    design: Design
    folder: Path
    chain: dict[str, Arm]
    """The served arm, and then its fallbacks."""
    answer_kinds: AnswerKinds
    deployed: DeploymentRecord
    differences: dict[str, list[str]]
    """For each arm of the chain, how it differs from what was studied."""
    approver: str | None
    warnings: list[str]
    environment: StudiedEnvironment | None
    """Set if the arms act."""

    def parse(self, body: bytes, request_id: str) -> ChatRequest:
        if studied := self.environment:
            return parse_acting_request(body, request_id, studied.description, studied.needed_tools)
        return parse_request(body, request_id, self.answer_kinds)

    @property
    def models(self) -> list[str]:
        return [seat.model for arm in self.chain.values() for seat in (*arm.seats, arm.judge) if seat]


def stored_study(folder: Path) -> Study:
    """The study that the folder last ran, with the arms that a search chose."""
    if not (folder / FILE_NAME).is_file():
        raise MootError(f"{folder} is not a study folder. Give a study file, or the folder that `moot run` made.")
    with Store(folder, write=False) as store:
        manifest, _ = manifests.load(store)
    try:
        return validate_study(manifest.study, StudySource((folder / manifest.base).resolve()))
    except MootError as error:
        raise MootError(f"The study in {folder} cannot be served without a study file: {error}") from error


def _with_finalists(study: Study, name: str | None, provenance: Provenance | None) -> tuple[Study, str | None]:
    """After a search: the study with its finalists as arms, and the arm to serve, which by default is the choice."""
    search = provenance.manifest.search if provenance else None
    if not (provenance and search and search.held_out):
        if study.arms and not search:
            return study, name
        raise MootError("The search has not chosen a design yet. Finish it with `moot run`.")
    if not study.arms:
        listed = provenance.manifest.study["arms"].items()
        study = study.model_copy(update={"arms": {arm: ArmSpec.model_validate(spec) for arm, spec in listed}})
    if name is None:
        if not (recommendation := provenance.result.recommendation):
            raise MootError("The search recommends no design, and `moot report` says why. To serve one, give --arm.")
        name = recommendation.choice.name
    return study, name


async def deploy(study: Study, name: str | None, folder: Path, decision: Path | None = None) -> Deployment:
    """Resolve the arm and its fallbacks. It only reads the study folder, and never takes the store's lock."""
    with ExitStack() as opened:
        provenance = None
        if (folder / FILE_NAME).is_file():
            provenance = Provenance(await load_study(opened.enter_context(Store(folder, write=False))))
        return _deployment(study, name, folder, decision, provenance)


def _deployment(
    study: Study, name: str | None, folder: Path, decision: Path | None, provenance: Provenance | None
) -> Deployment:
    moves: list[str] = []
    study = with_stored_models(study, provenance.loaded.store, moves.append) if provenance else study
    study, name = _with_finalists(study, name, provenance)
    acts = any(source.environment_name for source in study.tasks)
    sources = (with_inferred_kind(source, source_of(study).base) for source in study.tasks)
    if (provenance and provenance.loaded.is_repair) or any(source.environment_name == WORKSPACE for source in sources):
        raise MootError(
            "An arm on repair tasks cannot be served: it works on a copy of a repository in moot's sandbox, and a chat "
            "request has none. To use its patches, run the study and then `moot export`."
        )
    if acts and provenance is None:
        raise not_studied_error()
    in_file = [arm for arm, *_ in ArmBuilder(study).expand_sweeps()]
    advice = provenance.recommendation_warnings(name or (in_file[0] if len(in_file) == 1 else "")) if provenance else []
    if name is None and len(in_file) > 1:
        raise MootError(" ".join(["Say which arm to serve, with --arm.", *advice, did_you_mean("", in_file)]))
    name = name or in_file[0]
    names = list(dict.fromkeys([name, *study.serve.fallback]))
    origins = {arm: origin for arm in names if provenance and (origin := provenance.origin(arm, in_file))}
    added: dict[str, ArmDict] = {}
    for arm in names:
        if arm not in in_file and arm not in origins:
            known = [*in_file, *(provenance.names() if provenance else ())]
            hint = "" if provenance else " A baseline can be served once the study has run, which gives it its size."
            problem = f"there is no arm {arm!r}. {did_you_mean(arm, known)}{hint}"
            raise source_of(study).error(("arms",) if arm == name else ("serve", "fallback"), problem)
    for arm, origin in origins.items():
        if origin.written:
            added[_studied_copy_name(arm) if arm in in_file else arm] = origin.written
        if origin.written and origin.team_written:
            added[_team_copy_name(arm)] = origin.team_written
    tasks = _tasks(study, provenance)
    served = _study_to_serve(study, added, provenance.manifest.tuning if provenance else None)
    design = make_design(served, tasks, to_serve=True)
    manifest = design.manifest(folder)
    differences = {arm: list(_differences(arm, manifest, provenance, origins.get(arm))) for arm in names}
    approver = _approver(decision, folder, manifest, origins, differences)
    chain = {arm: design.arms[arm] for arm in names}
    environment = studied_environment(provenance.loaded, chain) if acts and provenance else None
    unit = provenance.manifest.rules.match if provenance else study.match
    deployed = DeploymentRecord(
        arm=name,
        fingerprint=arm_configuration(manifest, name).fingerprint,
        unit=unit,
        models=[seat.model for seat in chain[name].seats],
        # A request to an arm that acts is one step, which cannot be set beside a whole task of the study.
        studied=origins[name].behaviour() if name in origins and not acts else None,
        differences=differences[name],
    )
    warnings = moves + advice + (provenance.verdict_warnings({o.team for o in origins.values()}) if provenance else [])
    warnings += provenance.limit_warnings(origins) if provenance else []
    warnings += provenance.budget_warnings(origins, study.budget) if provenance else []
    kinds = _answer_kinds(study, tasks)
    return Deployment(design, folder, chain, kinds, deployed, differences, approver, warnings, environment)


def _studied_copy_name(arm: str) -> str:
    return f"{arm} (as studied)"


def _team_copy_name(arm: str) -> str:
    return f"{arm} (its team)"


def _study_to_serve(study: Study, added: Mapping[str, ArmDict], tuning: Tuning | None) -> Study:
    """The study with its tuned settings and the `added` arms. Baselines are dropped, since they would need tasks."""
    source, arms = source_of(study), dict(study.arms)
    for search in tuning.searches if tuning and study.tuning else ():
        if search.baseline is None and search.team in arms:
            arms[search.team] = arm_with(ArmBuilder(study), search.team, search.trials[search.chosen].settings)
    # These are written out in full, so one with no `evidence` must not be dealt a hidden profile's documents.
    arms |= {
        name: validate(ArmSpec, {"evidence": "shared"} | arm, source, ("arms", name)) for name, arm in added.items()
    }
    kept = {key: getattr(study, key) for key in ("tasks", "models", "prompt", "grader", "user", "seed", "cap", "serve")}
    return with_source(Study(**kept, arms=arms, baselines=()), source)


def _tasks(study: Study, provenance: Provenance | None) -> TaskSet:
    """The study's tasks, or one placeholder. They are used only to tell what kind of answer to ask for."""
    if provenance:
        return TaskSet([entry.task for entry in provenance.loaded.scoreboard.entries], [], [])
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
        problem = f"there is no kind {kind!r}. {did_you_mean(kind, SERVED_KINDS)}"
        raise source_of(study).error(("serve", "kind"), problem)
    return kind


def _answer_kinds(study: Study, tasks: TaskSet) -> AnswerKinds:
    kind = study.serve.kind and _known_kind(study, study.serve.kind)
    kinds = AnswerKinds([task.question for task in tasks.tasks], kind, study.serve.labels)
    if kinds.default == "label" and len(kinds.labels) < 2:
        raise source_of(study).error(("serve", "labels"), "the kind label needs at least two labels.")
    return kinds


def _differences(arm: str, now: Manifest, provenance: Provenance | None, origin: ArmOrigin | None) -> Iterator[str]:
    """How the arm differs from what was studied. A derived arm is compared through its team, which the study ran."""
    if provenance is None or origin is None:
        yield f"No run of {arm} is on record in the study folder."
        return
    before = arm_configuration(provenance.manifest, origin.team)
    pairs = [(before, arm_configuration(now, _team_copy_name(arm) if origin.written else arm))]
    if _studied_copy_name(arm) in now.arms:
        pairs.append((arm_configuration(now, _studied_copy_name(arm)), arm_configuration(now, arm)))
    yield from (change.text for pair in pairs for change in fingerprint.differences(*pair) if change.material)


def _approver(
    decision: Path | None,
    folder: Path,
    now: Manifest,
    origins: Mapping[str, ArmOrigin],
    differences: Mapping[str, list[str]],
) -> str | None:
    """Who signed the decision record, or None. If it is signed, raises unless every arm is as it was signed."""
    from moot.governance.audit.signing import signed_decision

    signed = signed_decision(decision or folder) if decision or (folder / FILE_NAME).is_file() else None
    if signed is None:
        if decision:
            raise MootError(f"Nobody has signed the decision record in {decision}. Sign it with `moot sign`.")
        return None
    for arm, changes in differences.items():
        origin = origins.get(arm)
        running = arm_configuration(now, _team_copy_name(arm) if origin and origin.written else arm).fingerprint
        if (origin and changes) or running not in signed.fingerprints.values():
            raise MootError(
                f"{arm} is not a configuration that {signed.approver} signed for on {signed.time[:10]}. "
                f"{''.join(change + ' ' for change in changes)}Put it back, or study it and have the new record signed."
            )
    return signed.approver
