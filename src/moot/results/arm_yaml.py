"""A design that a study measured, written as an entry of `arms:`."""

import io
from collections.abc import Sequence
from typing import Any

from moot.analysis.routing import Gate
from moot.design.registry import PROTOCOLS, traits_of
from moot.models.spec import ModelSpec
from moot.schema.manifest import ArmRecord, BaselineRecord, Manifest, Seat

Written = dict[str, Any]

_VOTES = {known.traits.vote_rule: name for name, known in PROTOCOLS.items() if known.traits.vote_rule}
_SHARED = ("temperature", "max_tokens", "prompt", "selector", "judge", "evidence")


def _given(manifest: Manifest, name: str) -> Written | None:
    """The arm as the study file has it. A swept one takes the swept values from its setup."""
    arms, setup = manifest.study.get("arms", {}), manifest.arms[name]
    given = arms.get(name) or arms.get(name.partition("[")[0])
    if given is None:
        return None
    arm = {key: value for key, value in given.items() if key not in ("sweep", "baselines")}
    seat = setup.seats[0]
    known = {**setup.options, "temperature": seat.temperature, "max_tokens": seat.max_tokens, "judge": setup.judge}
    for key, values in given.get("sweep", {}).items():
        if key == "agents" and all(isinstance(value, int) for value in values):
            arm[key] = _in_rotation(given[key], len(setup.seats))
        elif key in known:
            arm[key] = known[key]
        elif key in ("protocol", "selector") and getattr(setup, key) in values:
            arm[key] = getattr(setup, key)
        else:
            return None
    return arm


def _in_rotation(agents: Sequence[Any], count: int) -> list[Any]:
    return [agents[number % len(agents)] for number in range(count)]


def _short(agent: Any) -> Any:
    return agent["model"] if isinstance(agent, dict) and set(agent) == {"model"} else agent


def written_arm(manifest: Manifest, name: str) -> Written | None:
    arm = _given(manifest, name)
    return arm and arm | {"agents": [_short(agent) for agent in arm["agents"]]}


def written_routed(manifest: Manifest, team: str, gate: Gate) -> Written | None:
    arm = written_arm(manifest, team)
    if arm is None or not traits_of(arm["protocol"]).first_prompt:
        return None
    options = {key: value for key, value in arm.items() if key not in (*_SHARED, "agents", "protocol")}
    routed = {"protocol": "routed", "agents": arm["agents"]}
    routed |= {"rounds": options.pop("rounds")} if "rounds" in options else {}
    routed["team"] = {"protocol": arm["protocol"], **options} if options else arm["protocol"]
    routed |= {"first": gate.first} if gate.first != len(arm["agents"]) else {}
    routed |= {"quorum": gate.quorum} if gate.quorum != gate.first else {}
    routed |= {"confidence": gate.confidence} if gate.confidence else {}
    return routed | {key: arm[key] for key in _SHARED if key in arm}


def written_baseline(
    manifest: Manifest, team: str, rival: BaselineRecord, runs: int, counted: Sequence[bool]
) -> Written | None:
    """None where no one arm makes the same calls as these runs and their selector.

    `counted` says for each task whether the runs were votes. If not, the team's selector picked among them.
    """
    arm, pool, setup = _given(manifest, team), rival.pool, manifest.arms[team]
    all_evidence = any(seat.evidence in (None, "all") for seat in setup.seats)
    sampling = _sampling(manifest, pool)
    if arm is None or sampling is None or pool.prompt != setup.prompt or not all_evidence:
        return None
    tools: list[Any] = []
    for agent in arm["agents"]:
        tools += [tool for tool in agent.get("tools", ()) if tool not in tools]
    agents = [{"model": seat.model, "tools": tools} if tools else seat.model for seat in pool.seats]
    written: Written
    traits = traits_of(pool.protocol)
    if traits.single_answer == "reasoned" and runs > 1 and rival.rule != "once":
        written = {"protocol": _VOTES[rival.rule], "agents": agents, "samples": runs}
    elif traits.baseline_as_arm == "one run for each agent" or (runs == 1 and traits.baseline_as_arm):
        options = {name: value for name, value in pool.options.items() if value is not None}
        written = {"protocol": pool.protocol, "agents": _in_rotation(agents, runs), **options}
    else:
        return None
    if rival.selector != "plurality" or (runs > 1 and not all(counted)):
        two_selectors = any(counted) and setup.selector not in ("auto", "plurality")
        if two_selectors or ("selector" not in arm and ":" in setup.selector):
            return None
        written["selector"] = arm.get("selector", setup.selector)
    if setup.judge or (len(pool.seats) == 1 and pool.seats[0].model != setup.seats[0].model and "selector" in written):
        written["judge"] = setup.judge or setup.seats[0].model
    return written | sampling | ({"prompt": arm["prompt"]} if "prompt" in arm else {})


def _sampling(manifest: Manifest, pool: ArmRecord) -> Written | None:
    """The pool's temperature and length, where they are not its models' own."""

    def own(seat: Seat, key: str) -> Any:
        return manifest.study["models"][seat.model].get(key, ModelSpec.model_fields[key].default)

    found = {}
    for key in ("temperature", "max_tokens") if "models" in manifest.study else ():
        if any(getattr(seat, key) != own(seat, key) for seat in pool.seats):
            values = {getattr(seat, key) for seat in pool.seats}
            if len(values) > 1:
                return None
            found[key] = values.pop()
    return found


def as_yaml(name: str, arm: Written) -> str:
    from ruamel.yaml import YAML

    writer, text = YAML(typ="safe", pure=True), io.StringIO()
    writer.default_flow_style, writer.width = None, 72
    writer.representer.sort_base_mapping_type_on_output = False
    writer.representer.ignore_aliases = lambda *_: True
    writer.dump({name: arm}, text)
    return text.getvalue().rstrip()
