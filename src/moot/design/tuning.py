"""The development split, and the settings to try on it. A baseline gets as many trials as its team."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from moot.design.arms import ArmBuilder
from moot.schema.manifest import KeyedTask
from moot.schema.study_spec import ArmSpec, BaselineSpec, Study, listed_baselines, source_of
from moot.schema.validation_errors import validate
from moot.util.errors import did_you_mean
from moot.util.hashing import seeded_rng

Settings = dict[str, Any]
Space = Mapping[str, Sequence[Any]]

_USUAL_TEMPERATURE, _COLDEST, _HOTTEST = 0.7, 0.3, 1.0
_SEARCH_SHARE, _MOST_FOR_SEARCH, _FEWEST_FOR_SEARCH = 0.4, 1000, 20


@dataclass(frozen=True)
class Candidates:
    arm: list[Settings]
    baselines: list[Settings]
    """The settings that each of the arm's baselines tries. Empty if it has none."""


def search_development_size(tasks: int) -> int:
    return min(round(_SEARCH_SHARE * tasks), _MOST_FOR_SEARCH)


def split_tasks(study: Study, entries: list[KeyedTask]) -> tuple[list[KeyedTask], list[KeyedTask]]:
    """The development tasks and those held out. A cluster, or a question that is repeated, stays on one side."""
    if study.tuning is None and study.arms:
        return [], entries
    size = study.tuning.development if study.tuning else search_development_size(len(entries))
    wanted = int(size) if size >= 1 else max(1, round(size * len(entries)))
    groups: dict[object, list[KeyedTask]] = {}
    for entry in entries:
        question = entry.task.question
        alone = (question.text, question.choices, question.evidence, question.starter, question.hashes)
        groups.setdefault(entry.task.cluster or alone, []).append(entry)
    if not study.arms and len(groups) < _FEWEST_FOR_SEARCH:
        counted = " (a cluster or a repeated question counts once)" if len(groups) < len(entries) else ""
        raise source_of(study).error(
            ("tasks",),
            f"a search needs at least {_FEWEST_FOR_SEARCH} tasks, some to choose on and some to confirm the choice, "
            f"and there are {len(groups)}{counted}. It takes several hundred to tell close designs apart. "
            "Add tasks, or list the `arms` to compare in a study file.",
        )
    taken: set[str] = set()
    for group in groups.values():
        if len(taken) < wanted:
            taken.update(entry.key for entry in group)
    if len(taken) == len(entries):
        problem = f"this takes all {len(entries):,} tasks, and leaves none for the verdict."
        raise source_of(study).error(("tuning", "development"), problem)
    return [entry for entry in entries if entry.key in taken], [entry for entry in entries if entry.key not in taken]


def tuning_candidates(builder: ArmBuilder) -> dict[str, Candidates]:
    """The settings to try for each tuned arm. Each is built here, so that a mistake is found before any call."""
    study, source, found = builder.study, builder.source, {}
    if study.tuning is None:
        return {}
    for name, space in study.tuning.arms.items():
        keys = ("tuning", "arms", name)
        if name not in study.arms:
            raise source.error(keys, f"there is no arm {name!r}. {did_you_mean(name, study.arms)}")
        if study.arms[name].sweep or {"sweep", "baselines"} & set(space):
            raise source.error(keys, "an arm that is tuned cannot have a `sweep`, or choose its own `baselines`.")
        own = _sample_settings(space, study.tuning.trials, study.seed)
        for settings in own:
            builder.arm(arm_with(builder, name, settings), keys)
        rivals = []
        if listed := listed_baselines(study, study.arms[name], builder.setting):
            given = {str(key): values for key, values in study.tuning.baselines.items()}
            rivals = _sample_settings(given or _default_baseline_space(study, name, len(own)), len(own), study.seed)
            if len(rivals) < len(own):
                raise source.error(
                    ("tuning", "baselines"),
                    f"{name} would try {len(own)} settings and its baselines only {len(rivals)}. "
                    "List more for them under `tuning.baselines`, or lower `trials`.",
                )
        for settings in rivals:
            builder.prompt_set((baseline_with(study, listed[0], settings).prompt, ("tuning", "baselines")))
        found[name] = Candidates(own, rivals)
    return found


def arm_with(builder: ArmBuilder, name: str, settings: Settings) -> ArmSpec:
    return builder.with_settings(name, builder.study.arms[name], settings, ("tuning", "arms", name))[1]


def baseline_with(study: Study, spec: BaselineSpec, settings: Settings) -> BaselineSpec:
    given = {key: value for key, value in spec if key in spec.model_fields_set}
    return validate(BaselineSpec, given | settings, source_of(study), ("tuning", "baselines"))


def _sample_settings(space: Space, most: int, seed: int) -> list[Settings]:
    """Every combination; or, if there are too many, the first and a seeded sample of the rest."""
    total, rng, numbers = math.prod(map(len, space.values())), seeded_rng(seed, "tuning"), {0}
    while len(numbers) < min(most, total):
        numbers.add(rng.randrange(total))
    found = []
    for number in sorted(numbers):
        settings = {}
        for key in reversed(list(space)):
            number, index = divmod(number, len(space[key]))
            settings[key] = space[key][index]
        found.append({key: settings[key] for key in space})
    return found


def _default_baseline_space(study: Study, arm: str, trials: int) -> Space:
    """The baselines' search space: what the team tries that one agent can too, plus temperatures to fill it up."""
    assert study.tuning
    tried, spec = study.tuning.arms[arm], study.arms[arm]
    space: dict[str, Sequence[Any]] = {
        key: tried[key] for key in ("prompt", "max_tokens", "reasoning_effort") if key in tried
    }
    own = [study.models[agent.model].temperature for agent in spec.agents]
    needed = math.ceil(trials / math.prod(map(len, space.values())))
    if "temperature" not in tried and (needed == 1 or (None in own and spec.temperature is None)):
        return space
    spread = [round(_HOTTEST - (_HOTTEST - _COLDEST) * step / needed, 4) for step in range(needed + 1)]
    first = tried.get("temperature", [spec.temperature or own[0] or _USUAL_TEMPERATURE])
    temperatures = list(dict.fromkeys(value for value in (*first, spread[0], *reversed(spread)) if value))
    return space | {"temperature": temperatures[: max(needed, len(first))]}
