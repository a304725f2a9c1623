"""Resolving an arm of the study file into an `Arm` that can be run."""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
from msgspec import UNSET
from msgspec.structs import replace
from pydantic import BaseModel

from moot.design.environments import check_protocol_fits, find_environments, user_model
from moot.design.option_limits import check_counts
from moot.design.registry import BUILTIN_PROMPTS, find_protocol
from moot.protocols.protocol import Protocol
from moot.protocols.selection.registry import Selector, find_selector
from moot.records.agent import ALL_TOOLS
from moot.schema.manifest import AgentRecord, ArmRecord
from moot.schema.source_location import KeyPath
from moot.schema.study_spec import ArmSpec, BaselineSpec, PromptSpec, Study, has_preferences, source_of
from moot.schema.validation_errors import validate
from moot.table.assign_evidence import EvidenceSpec
from moot.table.prompts import ALWAYS_AVAILABLE, DEFINED_PROMPTS, PromptSet, Setting, fields_of, text_for
from moot.tasks.load import load_examples
from moot.tools.registry import ToolConfig, tool_key
from moot.util.errors import did_you_mean
from moot.util.hashing import fingerprint
from moot.util.limits import MAX_AGENTS, MAX_ARMS, MAX_ARMS_IN_A_SWEEP
from moot.util.user_code import source_fingerprint


def to_plain(value: object) -> Any:
    """Any part of a study as JSON's types. A user's function becomes its name and a hash of its source."""

    def encode_other(item: Any) -> Any:
        if isinstance(item, BaseModel):
            return {name: value for name, value in item if name in item.model_fields_set}
        if isinstance(item, Path):
            return str(item)
        if isinstance(item, Protocol):
            return f"{item.function.__name__}@{item.code_hash[:8]}"
        return f"{getattr(item, '__name__', type(item).__name__)}@{source_fingerprint(item)[:8]}"

    def walk(item: Any) -> Any:
        if isinstance(item, Mapping):
            return {str(name): walk(inner) for name, inner in item.items()}
        if isinstance(item, list | tuple):
            return [walk(inner) for inner in item]
        if isinstance(item, BaseModel) or callable(item):
            return walk(encode_other(item))
        return msgspec.to_builtins(item, enc_hook=encode_other)

    return walk(value)


@dataclass(frozen=True)
class Arm:
    """A protocol with its agents and options, ready to run on any task."""

    protocol: Protocol
    options: Mapping[str, Any]
    seats: tuple[AgentRecord, ...]
    selector: Selector
    prompt_set: PromptSet
    models: Mapping[str, object]
    """The identity and the price of each of the study's models."""
    base: Path
    judge: AgentRecord | None = None
    evidence: EvidenceSpec = field(default_factory=EvidenceSpec)
    grants: tuple[ToolConfig, ...] = ()
    seed: int = 0
    duplicate_indices: tuple[int, ...] = ()
    """Numbers that tell apart a user's objects with the same name and source, such as two closures from one factory."""
    environments: str = ""
    """On tasks with state, a hash of the environments' versions and of the model that plays the user."""

    @cached_property
    def record(self) -> ArmRecord:
        described = ArmRecord(
            key="",
            protocol=self.protocol.name,
            seats=self.seats,
            options=to_plain(self.options),
            selector=self.selector.name,
            judge=self.judge.model if self.judge else None,
            evidence=to_plain(self.evidence) or None,
            prompt=self.prompt_set.version,
        )
        # Models enter by identity, so that renaming one keeps an external team's stored outcomes.
        speakers = [(self.models[s.model], replace(s, model="")) for s in (*self.seats, self.judge) if s]
        code = self.protocol.options_hash
        if program_hash := self.protocol.program_hash:
            # A program may ask any of the study's models for embeddings.
            code = fingerprint(program_hash(self.options, self.base), sorted(set(map(repr, self.models.values()))))
        key = fingerprint(
            replace(described, seats=(), judge=None),
            speakers,
            self._evidence_key(),
            self.protocol.code_hash,
            self.selector.version,
            code,
            self.seed,
            self.duplicate_indices,
            *filter(None, [self.environments]),
        )
        return replace(described, key=key)

    def _evidence_key(self) -> object:
        # A team's evidence is in its seats already. This constant keeps its key apart from a baseline's.
        return True


@dataclass(frozen=True, kw_only=True)
class BaselineArm(Arm):
    """The one agent that a baseline runs many times. Each run takes the next of its seats in rotation."""

    team_selections: tuple[object, ...]
    """The `evidence:` of each of the team's agents. Every run holds all the documents that any of them does."""
    program_seats: Mapping[str, AgentRecord] = field(default_factory=dict)
    """A seat for each model that a baseline program may call. They only permit calls, so they are not in the key."""

    def _evidence_key(self) -> object:
        return self.team_selections if to_plain(self.evidence) or any(self.team_selections) else False


class ArmBuilder:
    """Builds a study's arms. It checks each name in them, and reports a mistake with its line."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.source = source_of(study)
        self.base = self.source.base
        self.identities = {}
        for name, model in study.models.items():
            with self.source.at("models", name):
                self.identities[name] = model.identity_hash(self.base)
        self.models = {name: (self.identities[name], to_plain(model.price)) for name, model in study.models.items()}
        self.environments = find_environments(study)
        self.environments_hash = self._hash_environments() if self.environments else ""
        self.disposable = any(environment.disposable for environment in self.environments.values())
        self.only_talk = any(environment.only_talk for environment in self.environments.values())
        acting: Setting = "repository" if self.disposable else "talk" if self.only_talk else "usual"
        self.setting: Setting = "preference" if has_preferences(study) else acting
        self.program_seats: dict[str, dict[str, AgentRecord]] = {}
        """By the key of a baseline program's pool, a seat for each model of the teams that share that pool."""
        self._prompt_sets: dict[str, PromptSet] = {}
        self._alike: dict[str, list[object]] = {}

    def _hash_environments(self) -> str:
        user = self.study.models[name] if (name := user_model(self.study)) else None
        return fingerprint(
            {name: environment.version for name, environment in self.environments.items()},
            [source.max_turns for source in self.study.tasks],
            name and user and (self.identities[name], user.temperature, user.max_tokens, user.reasoning_effort),
        )

    def duplicate_indices(self, given: object) -> tuple[int, ...]:
        """For each object in `given`, its index among the study's objects that have the same name and source."""
        if isinstance(given, Mapping | list | tuple):
            items = given.values() if isinstance(given, Mapping) else given
            return tuple(number for item in items for number in self.duplicate_indices(item))
        if given is None or isinstance(given, str | int | float | Path):
            return ()
        alike = self._alike.setdefault(repr(to_plain(given)), [])
        if not any(given is known for known in alike):
            alike.append(given)
        return (next(number for number, known in enumerate(alike) if known is given),)

    def expand_sweeps(self) -> Iterator[tuple[str, ArmSpec, KeyPath]]:
        """Each arm's name, spec and path in the file. A sweep gives one arm for each combination."""
        arms = 0
        for name, spec in self.study.arms.items():
            keys = ("arms", name)
            grid = list(itertools.islice(itertools.product(*spec.sweep.values()), MAX_ARMS_IN_A_SWEEP + 1))
            if len(grid) > MAX_ARMS_IN_A_SWEEP:
                raise self.source.error((*keys, "sweep"), f"makes over {MAX_ARMS_IN_A_SWEEP} arms.")
            if (arms := arms + len(grid)) > MAX_ARMS:
                raise self.source.error(("arms",), f"there are more than {MAX_ARMS:,}, which is the limit.")
            named: Counter[str] = Counter()
            for values in grid:
                changes = dict(zip(spec.sweep, values, strict=True))
                label, with_settings, place = self.with_settings(name, spec, changes, (*keys, "sweep"))
                named[label] += 1
                yield label if named[label] == 1 else f"{label}#{named[label]}", with_settings, place

    def with_settings(
        self, name: str, spec: ArmSpec, changes: Mapping[str, Any], keys: KeyPath
    ) -> tuple[str, ArmSpec, KeyPath]:
        if not changes:
            return name, spec, keys[:2]
        label = ",".join(f"{key}={_label(value)}" for key, value in changes.items())
        values: dict[str, Any] = {key: value for key, value in spec if key in spec.model_fields_set}
        values.update(changes, sweep={})
        if isinstance(count := changes.get("agents"), int):
            values["agents"] = list(itertools.islice(itertools.cycle(spec.agents), min(max(count, 0), MAX_AGENTS + 1)))
        return f"{name}[{label}]", validate(ArmSpec, values, self.source, keys), keys[:2]

    def arm(self, spec: ArmSpec, keys: KeyPath) -> Arm:
        protocol = self.protocol(spec, keys)
        fewest, most = protocol.seats
        if not fewest <= len(spec.agents) <= (most or len(spec.agents)):
            wanted = f"exactly {most}" if fewest == most else f"{fewest} to {most}" if most else f"at least {fewest}"
            raise self.source.error((*keys, "agents"), f"{protocol.name} takes {wanted}, not {len(spec.agents)}.")
        seats = []
        for number, agent in enumerate(spec.agents):
            with self.source.at(*keys, "agents", number, "tools"):
                tools = tuple(tool_key(t, self.base, in_environment=bool(self.environments)) for t in agent.tools)
            if self.environments and "tools" not in agent.model_fields_set:
                tools = (ALL_TOOLS,)
            if agent.name and agent.name in (other.name for other in spec.agents[:number]):
                raise self.source.error((*keys, "agents", number, "name"), "another agent has this name.")
            seat = self.seat(agent.model, spec, (*keys, "agents", number))
            seats.append(
                replace(
                    seat,
                    persona=agent.persona,
                    evidence=to_plain(agent.evidence),
                    tools=tools,
                    name=agent.name or UNSET,
                )
            )
        with self.source.at(*keys, "selector"):
            selector = find_selector(protocol.selector if spec.selector is None else spec.selector, self.base)
        return Arm(
            protocol,
            self.options(protocol, spec, spec.options, len(seats), keys),
            tuple(seats),
            selector,
            self.prompt_set((spec.prompt, keys)),
            self.models,
            self.base,
            judge=self.seat(spec.judge, None, (*keys, "judge")) if spec.judge else None,
            evidence=spec.evidence,
            grants=tuple(grant for agent in spec.agents for grant in agent.tools),
            seed=self.study.seed,
            duplicate_indices=self.duplicate_indices((spec.protocol, spec.selector, spec.options)),
            environments=self.environments_hash,
        )

    def protocol(self, spec: BaselineSpec, keys: KeyPath) -> Protocol:
        with self.source.at(*keys, "protocol"):
            found = find_protocol(spec.protocol, self.base)
            check_protocol_fits(
                found, in_environment=bool(self.environments), disposable=self.disposable, only_talk=self.only_talk
            )
        with self.source.at(*keys):
            return found.specialise(spec.options, self.base) if found.specialise else found

    def options(
        self, protocol: Protocol, spec: BaselineSpec, given: Mapping[str, Any], agents: int, keys: KeyPath
    ) -> dict[str, Any]:
        options = dict(validate(protocol.options, given, self.source, keys, also=type(spec).model_fields))
        check_counts(protocol, options, agents, self.source, keys)
        if protocol.check:
            with self.source.at(*keys):
                protocol.check(options, agents, self.base)
        return options

    def seat(self, model: str, spec: BaselineSpec | None, keys: KeyPath) -> AgentRecord:
        if model not in self.study.models:
            raise self.source.error(keys, f"`models` has no {model!r}. {did_you_mean(model, self.study.models)}")
        known = self.study.models[model]
        seat = AgentRecord(model=model, temperature=known.temperature, max_tokens=known.max_tokens)
        return with_overrides(replace(seat, reasoning_effort=known.reasoning_effort or msgspec.UNSET), spec)

    def prompt_set(self, *overrides: tuple[PromptSpec | None, KeyPath]) -> PromptSet:
        """The study's prompts, with each override applied in turn."""
        layers = [(layer, keys) for layer, keys in ((self.study.prompt, ()), *overrides) if layer]
        name = fingerprint([to_plain(layer) for layer, _ in layers])
        if name not in self._prompt_sets:
            system, examples, templates = "", [], {}
            for layer, keys in layers:
                system = system if layer.system is None else layer.system
                templates.update(self._templates(layer.templates, (*keys, "prompt", "templates")))
                if layer.examples:
                    with self.source.at(*keys, "prompt", "examples"):
                        examples = load_examples(layer.examples, base=self.base)
            self._prompt_sets[name] = PromptSet(
                system=system, examples=examples, templates=templates, setting=self.setting
            )
        return self._prompt_sets[name]

    def _templates(self, templates: dict[str, str], keys: KeyPath) -> dict[str, str]:
        if templates:
            for spec in self.study.arms.values():
                self.protocol(spec, ())  # Importing a protocol is what makes its prompts known.
        prompts = DEFINED_PROMPTS | BUILTIN_PROMPTS
        for name, text in templates.items():
            if name not in prompts:
                raise self.source.error((*keys, name), f"there is no such prompt. {did_you_mean(name, prompts)}")
            own = fields_of(text_for(prompts[name], self.setting))
            known = own | ALWAYS_AVAILABLE
            for unknown in sorted(fields_of(text) - known):
                if "mean" in (meant := did_you_mean(unknown, known)):
                    raise self.source.error((*keys, name), f"it has no field {{{unknown}}}. {meant}")
            # Without these, the record would say that an agent saw what it never did.
            needed = (own - ALWAYS_AVAILABLE) | (own & {"task"})
            if lost := sorted(needed - fields_of(text)):
                raise self.source.error((*keys, name), f"it must keep the field {{{lost[0]}}}.")
        return templates


def with_overrides(seat: AgentRecord, spec: BaselineSpec | None) -> AgentRecord:
    """The seat with an arm's or a baseline's own temperature, length and effort, where it sets them."""
    if spec is None:
        return seat
    temperature = seat.temperature if spec.temperature is None else spec.temperature
    seat = replace(seat, reasoning_effort=spec.reasoning_effort or seat.reasoning_effort)
    return replace(seat, temperature=temperature, max_tokens=spec.max_tokens or seat.max_tokens)


def _label(value: object) -> str:
    if isinstance(value, Sequence) and not isinstance(value, str):
        return "+".join(_label(item) for item in value)
    text = str(value).lower() if isinstance(value, bool) else str(to_plain(value))
    return text if len(text) <= 24 and not isinstance(value, Mapping) else fingerprint(text)[:6]
