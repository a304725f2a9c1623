"""Resolving the study file's `probes:` into one record for each probe and arm, and checking them before any call."""

from collections.abc import Iterator, Mapping, Sequence

from moot.design.arms import Arm
from moot.design.probe_prompts import KEYED_PROMPTS
from moot.grading.kinds import is_votable
from moot.records.question import Task
from moot.schema.probe_spec import PROBE_OPTIONS, ProbeOptions, ProbeRecord
from moot.schema.study_spec import Study, source_of
from moot.schema.validation_errors import validate
from moot.util.errors import did_you_mean
from moot.util.hashing import fingerprint

_FORMAT = 1
"""The format of stored trials. It is part of their key, so a new format makes them again from the stored calls."""


def resolve_probes(
    study: Study, arms: Mapping[str, Arm], teams: Sequence[str], tasks: Sequence[Task]
) -> tuple[ProbeRecord, ...]:
    """The probes to run. One that names no arm runs on the `teams`, or on every arm if there are none."""
    source = source_of(study)
    setups = []
    for name, given in study.probes.items():
        keys = ("probes", name)
        if name not in PROBE_OPTIONS:
            raise source.error(keys, f"there is no such probe. {did_you_mean(name, PROBE_OPTIONS)}")
        options = validate(PROBE_OPTIONS[name], given, source, keys)
        if options.needs_votes and not any(is_votable(task.question) for task in tasks):
            raise source.error(keys, "this needs answers that can be voted on, and these tasks have none.")
        own = options.model_dump(mode="json", exclude={"arm", "limit"})
        for arm in dict.fromkeys(_named(study, name, options, arms) if options.arm else teams or arms):
            if obstacle := _obstacle(options, arms[arm]):
                raise source.error((*keys, "arm"), f"it cannot probe {arm!r}, {obstacle}. Name another with `arm:`.")
            texts = [prompt.text for prompt in KEYED_PROMPTS[name]]
            key = fingerprint(_FORMAT, name, own, arms[arm].record.key, study.seed, texts)
            setups.append(ProbeRecord(name=name, arm=arm, key=key, limit=options.limit, options=own))
    return tuple(setups)


def _named(study: Study, probe: str, options: ProbeOptions, arms: Mapping[str, Arm]) -> Iterator[str]:
    """The arms that a probe names. The name of a sweep stands for all its arms."""
    for wanted in options.arm:
        found = [name for name in arms if name == wanted or (wanted in study.arms and name.startswith(f"{wanted}["))]
        if not found:
            problem = f"there is no arm {wanted!r}. {did_you_mean(wanted, arms)}"
            raise source_of(study).error(("probes", probe, "arm"), problem)
        yield from found


def _obstacle(options: ProbeOptions, arm: Arm) -> str:
    if options.needs_team and arm.protocol.runs_program:
        return "whose messages moot does not carry"
    return "which has only one agent" if options.needs_team and len(arm.seats) < 2 else ""
