"""What decides a study's outcomes but is not written in its file: prompts, the user's own code, weights and tasks."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from moot.design.arms import Arm
from moot.design.probe_prompts import PROBE_PROMPTS
from moot.environments.interface import Environment
from moot.grading.kinds import answer_instruction
from moot.models.identity import file_identity, object_identity
from moot.models.spec import ModelSpec
from moot.protocols.user_prompts import find_prompts
from moot.schema.manifest import HashedInputs, KeyedTask
from moot.schema.probe_spec import ProbeRecord
from moot.schema.study_spec import Study, source_of
from moot.table.prompts import Prompt, render_question
from moot.table.table import TABLE_PROMPTS
from moot.util.hashing import fingerprint
from moot.util.user_code import import_reference, is_builtin, source_fingerprint


def hash_inputs(
    study: Study,
    arms: Sequence[Arm],
    probes: Sequence[tuple[ProbeRecord, Arm]],
    entries: Sequence[KeyedTask],
    development: Sequence[KeyedTask],
    environments: Mapping[str, Environment],
) -> HashedInputs:
    base = source_of(study).base
    tasks = [entry.task for entry in sorted([*entries, *development], key=lambda entry: entry.key)]
    questions = [task.question for task in tasks]
    graders = sorted({question.grader for question in questions if question.grader})
    # A repair task's setup holds the paths of its clone and interpreter, which may move. Its hash does not.
    setups = [task.question.hidden if task.gold.repair else task.setup for task in tasks]
    with_state = {"environments": fingerprint([found.version for found in environments.values()], setups)}
    # The environment gives an arm its policy and its tools, so a signature for the arm must cover it.
    versions = [found.version for found in environments.values()]
    environment_code = {"environment": fingerprint(versions)} if versions else {}
    return HashedInputs(
        prompts={arm.record.key: _prompts(arm) for arm in arms}
        | {probe.key: _templates(PROBE_PROMPTS[probe.name], arm) for probe, arm in probes},
        code={arm.record.key: _own_code(arm) | environment_code for arm in arms},
        weights={name: found for name, spec in study.models.items() if (found := _weights(spec, base))},
        tasks={
            "count": len(entries),
            "questions": fingerprint(
                [
                    (q.kind, render_question(q, q.evidence), q.fields, q.public_tests, q.entry_point, *q.images)
                    for q in questions
                ]
            ),
            "golds": fingerprint([task.gold for task in tasks]),
            "groups": fingerprint([(task.slice, task.cluster) for task in tasks]),
            "answer_format": fingerprint(sorted({answer_instruction(question) for question in questions})),
            "graders": [source_fingerprint(import_reference(grader, base)) for grader in graders],
            **(with_state if environments else {}),
        },
    )


def _weights(model: ModelSpec, base: Path) -> str | None:
    if model.provider == "python":
        return object_identity(model.function(base))
    return file_identity(base / Path(model.name).expanduser()) if model.provider == "local" else None


def _own_code(arm: Arm) -> dict[str, str]:
    protocol = arm.protocol
    found = {
        "protocol": "" if is_builtin(protocol.function) else protocol.code_hash,
        "options": protocol.options_hash,
        "selector": arm.selector.version,
        "program": protocol.program_hash(arm.options, arm.base) if protocol.program_hash else "",
    }
    return {part: version for part, version in found.items() if version}


def _prompts(arm: Arm) -> dict[str, str]:
    """The system prompt, the examples, and every template that the arm's protocol and selector may use."""
    prompt_set = arm.prompt_set
    found = {
        "system": prompt_set.system,
        "examples": fingerprint(prompt_set.examples()) if prompt_set.example_tasks else "",
    }
    if not arm.protocol.runs_program:
        found |= _templates([*find_prompts(arm.protocol), *arm.selector.prompts, *TABLE_PROMPTS], arm)
    return {name: text for name, text in sorted(found.items()) if text}


def _templates(prompts: Iterable[Prompt], arm: Arm) -> dict[str, str]:
    """Each prompt's text by name, or the study's replacement for it."""
    ordered = sorted(prompts, key=lambda prompt: prompt.name)
    return {prompt.name: arm.prompt_set.template(prompt) for prompt in ordered}
