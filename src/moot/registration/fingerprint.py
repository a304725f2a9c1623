"""The configuration of a study or of one arm, its fingerprint, and how two of them differ.

A configuration is plain JSON, so it can be stored and compared by a later version. Its fingerprint does not depend on
where files lie, what a model or a key's variable is called, how fast calls are made, or moot's own source code.

    old, new = of_arm(stored_manifest, "team"), of_arm(design.manifest(folder), "team")
    old.fingerprint == new.fingerprint
    [difference.text for difference in differences(old, new) if difference.material]
"""

import hashlib
import json
from collections.abc import Iterator
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct

from moot.schema.manifest import ArmRecord, BaselineRecord, Manifest, Seat
from moot.util.errors import MootError, did_you_mean

_OPERATION = ("concurrency", "api_key_env", "timeout", "requests_per_minute", "tokens_per_minute", "price")
_AS_GIVEN = ("tuning", "predictions", "limits")
_HASHES = {"questions", "golds", "groups", "answer_format", "graders", "weights", "examples"}
_LONGEST = 60


class Configuration(Struct, frozen=True):
    material: dict[str, Any]
    """All that can change answers or verdicts: models, prompts, protocol, options, tools, evidence and selector.

    For a study also its tasks, baselines, rules, probes, tuning, predictions and limits.
    """
    operation: dict[str, Any] = {}
    """How the models are reached: port, key variable, concurrency, rate limits, price. Never in the fingerprint."""

    @property
    def fingerprint(self) -> str:
        """The SHA-256 of `material` as compact UTF-8 JSON with sorted keys."""
        text = json.dumps(self.material, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
        return hashlib.sha256(text.encode()).hexdigest()


class Difference(Struct, frozen=True):
    path: str
    """Such as `arms.team.options.rounds`."""
    text: str
    """The whole difference as one sentence, which may quote the user's own text."""
    material: bool
    """Whether a result for the old configuration no longer speaks for the new."""


def of_arm(manifest: Manifest, arm: str) -> Configuration:
    """What it takes to run one arm on any task. The arm's name, the tasks and the other arms play no part."""
    if arm not in manifest.arms:
        raise MootError(f"The study has no arm {arm!r}. {did_you_mean(arm, manifest.arms)}")
    setup = manifest.arms[arm]
    used = {seat.model for seat in setup.seats} | ({setup.judge} if setup.judge else set())
    return Configuration(_tidy(_setup(manifest, setup)), _operation(manifest, sorted(used)))


def of_study(manifest: Manifest) -> Configuration:
    """All that a registration freezes. `--limit` and the cap are not part of it, nor what tuning chose."""
    if manifest.declared:
        return Configuration(manifest.declared, _operation(manifest, list(manifest.models)))
    given = manifest.study
    rules: dict[str, Any] = msgspec.to_builtins(manifest.rules)
    if manifest.rules.match == "cost":
        rules["prices"] = {_model(manifest, name)["model"]: _given(manifest, name, "price") for name in manifest.models}
    grader = next((name for name, entry in manifest.models.items() if entry.identity == manifest.grader), None)
    material = {
        "tasks": manifest.inputs.tasks or {"questions": manifest.tasks},
        "arms": {name: _setup(manifest, setup) for name, setup in manifest.arms.items()},
        "baselines": {match.team: {r.name: _rival(manifest, r) for r in match.rivals} for match in manifest.matches},
        "contrasts": manifest.contrasts,
        "grader": _model(manifest, grader) if manifest.grader and grader else None,
        "rules": rules,
        "probes": {
            f"{probe.name} of {probe.arm}": {
                "name": probe.name,
                "limit": probe.limit,
                "options": probe.options,
                "prompts": manifest.inputs.prompts.get(probe.key),
            }
            for probe in manifest.probes
        },
        **{key: _portable(given.get(key)) for key in _AS_GIVEN},
    }
    return Configuration(_tidy(material), _operation(manifest, list(manifest.models)))


def differences(old: Configuration, new: Configuration) -> list[Difference]:
    """Every change from one configuration to another of the same kind, the material ones first."""
    return [
        Difference(".".join(path), _in_words(path, before, after), material)
        for material, pair in ((True, (old.material, new.material)), (False, (old.operation, new.operation)))
        for path, before, after in _changes((), *pair)
    ]


def _setup(manifest: Manifest, setup: ArmRecord) -> dict[str, Any]:
    judge = None
    if setup.judge:
        sampling = {key: _given(manifest, setup.judge, key) for key in ("temperature", "max_tokens")}
        judge = _model(manifest, setup.judge) | sampling
    return {
        "protocol": setup.protocol,
        "options": _portable(setup.options),
        "agents": [_seat(manifest, seat) for seat in setup.seats],
        "selector": setup.selector,
        "judge": judge,
        "evidence": setup.evidence,
        "prompts": manifest.inputs.prompts.get(setup.key, {"system": setup.prompt}),
        "code": manifest.inputs.code.get(setup.key),
    }


def _rival(manifest: Manifest, rival: BaselineRecord) -> dict[str, Any]:
    return _setup(manifest, rival.pool) | {"rule": rival.rule, "selector": rival.selector}


def _seat(manifest: Manifest, seat: Seat) -> dict[str, Any]:
    settings = {"temperature": seat.temperature, "max_tokens": seat.max_tokens, "persona": seat.persona}
    return _model(manifest, seat.model) | settings | {"evidence": seat.evidence, "tools": _portable(seat.tools)}


def _model(manifest: Manifest, name: str) -> dict[str, Any]:
    entry, weights = manifest.models[name], manifest.inputs.weights.get(name)
    provider, _, label = entry.model.partition("/")
    server = urlsplit(entry.server) if entry.server else None
    return {
        "model": f"{provider}/{PureWindowsPath(label).name}" if weights else entry.model,
        "server": f"{server.hostname}{server.path}" if server else None,
        "weights": weights,
        **{key: _given(manifest, name, key) for key in ("extra", "context_window")},
    }


def _given(manifest: Manifest, model: str, key: str) -> Any:
    return manifest.study.get("models", {}).get(model, {}).get(key)


def _operation(manifest: Manifest, models: list[str]) -> dict[str, Any]:
    found = {}
    for name in models:
        port = urlsplit(manifest.models[name].server or "").port
        found[name] = {"port": port, **{key: _given(manifest, name, key) for key in _OPERATION}}
    return _tidy({"models": found})


def _portable(value: Any) -> Any:
    """With each absolute path cut down to its last part."""
    if isinstance(value, dict):
        return {key: _portable(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_portable(inner) for inner in value]
    if isinstance(value, str) and "\n" not in value:
        for path in (PurePosixPath(value), PureWindowsPath(value)):
            if path.is_absolute() and len(path.parts) > 2:
                return path.name
    return value


def _tidy(value: dict[str, Any]) -> dict[str, Any]:
    """Without empty entries, so that a setting which a later version adds changes nothing until it is used."""

    def walk(item: Any) -> Any:
        if isinstance(item, dict):
            kept = {key: walk(inner) for key, inner in item.items()}
            return {key: inner for key, inner in kept.items() if inner not in (None, "", [], {})}
        if isinstance(item, list | tuple):
            return [walk(inner) for inner in item]
        return int(item) if isinstance(item, float) and item.is_integer() else item

    tidied: dict[str, Any] = walk(value)
    return tidied


def _changes(path: tuple[str, ...], old: Any, new: Any) -> Iterator[tuple[tuple[str, ...], Any, Any]]:
    if old == new:
        return
    whole = (len(path) > 1 and path[-2] in ("arms", "baselines")) or path[-3:-2] == ("baselines",)
    if (
        isinstance(old or {}, dict)
        and isinstance(new or {}, dict)
        and (old or new)
        and not (whole and None in (old, new))
    ):
        old, new = old or {}, new or {}
        # The other hashes of the tasks follow the questions' order, so they say nothing once those have changed.
        moved = path == ("tasks",) and old.get("questions") != new.get("questions")
        for key in (key for key in {**old, **new} if not (moved and key in ("golds", "groups"))):
            yield from _changes((*path, key), old.get(key), new.get(key))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new) and isinstance(old[0], dict):
        for number, pair in enumerate(zip(old, new, strict=True)):
            yield from _changes((*path, str(number)), *pair)
    else:
        yield path, old, new


def _in_words(path: tuple[str, ...], old: Any, new: Any) -> str:
    place = ".".join(path)
    if path[-1] == "agents" and old and new:
        return f"{place}: there are {len(new)}, not {len(old)}."
    before, after = (json.dumps(value, ensure_ascii=False) for value in (old, new))
    quotable = max(len(before), len(after)) <= _LONGEST and path[-1] not in _HASHES and "code" not in path[-2:-1]
    if old is None:
        return f"{place} was set to {after}." if quotable else f"{place} was added."
    if new is None:
        return f"{place} was removed."
    return f"{place} changed from {before} to {after}." if quotable else f"{place} changed."
