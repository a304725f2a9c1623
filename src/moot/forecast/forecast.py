"""What a study will cost and can show, from a rehearsal on stand-ins or from a pilot on its real models."""

import asyncio
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from moot.analysis.pools import COLUMN
from moot.analysis.power import FEWEST_PILOT_TASKS
from moot.design.design import Design
from moot.forecast import context_windows, mock_model
from moot.forecast.call_counter import FIELDS, Needs
from moot.forecast.plan import Plan, PlannedArm, PlannedBaseline, Power, Spend
from moot.forecast.power import ASSUMED_VARIANCE, doubts, powers, unreachable_limits
from moot.forecast.sample import Sample, length, outside, play, rehearse, spread, without
from moot.records.stops import StudyStopped
from moot.results.curves import charged, known
from moot.runner.session import open_session
from moot.schema.study import Study
from moot.store.store import Store
from moot.study.run import Callbacks, until_stopped

REPLY_TOKENS = 300
_MOST_REHEARSED, _FEWEST_REHEARSED = 16, 4
_OFTEN = 0.2


async def forecast(
    design: Design,
    folder: Path,
    *,
    pilot: int | None = None,
    limit: int | None = None,
    reply_tokens: int = REPLY_TOKENS,
    unsafe_code: bool = False,
    callbacks: Callbacks | None = None,
) -> Plan:
    """Only a pilot calls a model or writes to the folder. It raises `StudyStopped` if it could not finish."""
    study, entries = design.study, design.entries[:limit]
    unplayed = outside(design)
    playable = without(design, unplayed) if unplayed else design
    count = max(_FEWEST_REHEARSED, _MOST_REHEARSED // (len(design.arms) * study.repeats))
    usual = full = longest = None
    if playable.arms:
        thorough = replace(playable, study=playable.study.model_copy(update={"save_calls": False}))
        few = spread(entries, _FEWEST_REHEARSED)
        full = await rehearse(thorough, few, len(entries), None, unsafe_code=unsafe_code)
        longest = await rehearse(playable, [max(entries, key=length)], 1, None, unsafe_code=unsafe_code)
    if pilot:
        usual = await _pilot(design, folder, pilot, len(entries), unsafe_code, callbacks or Callbacks())
    elif playable.arms:
        usual = await rehearse(playable, spread(entries, count), len(entries), reply_tokens, unsafe_code=unsafe_code)

    whole = usual if pilot or not unplayed else None
    needs = _sum(whole.stages.values()) if whole else {}
    paid = _spend(study, needs) if whole else None
    found = powers(design, entries, usual.scoreboard if usual and pilot else None)
    warnings = [*design.warnings, *doubts(found, entries, study.margin), *_over_cap(study, paid)]
    warnings += unreachable_limits(study.limits, entries)
    warnings += context_windows.overflows(study.models, None if pilot else usual, longest) if longest else ()
    warnings += _troubles(usual) if usual and pilot else ()
    if unplayed and not pilot:
        warnings.append(f"moot cannot rehearse an outside program ({', '.join(unplayed)}). Measure it with --pilot.")
    at_max = _spend(study, _sum(full.stages.values()), timed=False) if full and not unplayed else None
    return Plan(
        name=design.manifest(folder).name,
        basis="pilot" if pilot else "rehearsal",
        sampled=len(usual.scoreboard.entries) if usual else 0,
        tasks=len(entries),
        development=len(design.development),
        margin=study.margin,
        paid=paid,
        at_max_tokens=at_max,
        stages={name: _spend(study, part) for name, part in whole.stages.items()} if whole else {},
        models={name: _spend(study, {name: needs[name]}) for name in study.models if name in needs},
        arms={name: _arm(name, arm.protocol.name, usual) for name, arm in design.arms.items()},
        power=found,
        assumptions=[
            *(_rehearsed(design, reply_tokens) if usual and not pilot else ()),
            *_assumed(design, found),
            *(context_windows.unknown_windows(study.models, longest) if longest else ()),
        ],
        warnings=warnings,
    )


async def _pilot(
    design: Design, folder: Path, size: int, planned: int, unsafe_code: bool, callbacks: Callbacks
) -> Sample:
    """On the first tasks of the study's order, or of its development split, so that the run finds its calls stored."""
    development = design.development[:size]
    tasks = development or design.entries[: min(size, planned)]
    with Store(folder) as store:
        async with open_session(design, store, notify=callbacks.notify, unsafe_code=unsafe_code) as session:
            played = []

            def progress(stage: str, done: int, total: int) -> None:
                callbacks.progress(stage, done, total, session.context.meter.made)

            async def work() -> None:
                played.append(await play(session, design, tasks, development, planned, progress))

            if stopped := await until_stopped(asyncio.create_task(work()), session, callbacks):
                raise StudyStopped(stopped)
    lines = (*played[0].scoreboard.arms.values(), *played[0].scoreboard.rivals.values())
    if missing := max(line.scores.count(None) for line in lines):
        raise StudyStopped(f"{missing:,} of its {len(tasks):,} tasks are missing, so its forecast would be too low")
    return played[0]


def _sum(parts: Iterable[Needs]) -> Needs:
    total: Needs = {}
    for part in parts:
        for model, amounts in part.items():
            total[model] = total.get(model, 0.0) + amounts
    return total


def _spend(study: Study, needs: Needs, *, timed: bool = True) -> Spend:
    calls, read, written, cost, _ = sum(needs.values(), np.zeros(len(FIELDS)))
    counts = (None if math.isnan(count) else round(count) for count in (read, written, read + written))
    return Spend(
        round(calls), next(counts), next(counts), next(counts), known(cost), _hours(study, needs) if timed else None
    )


def _hours(study: Study, needs: Needs) -> float | None:
    """Servers work side by side, each as fast as its slots and rate limits allow. Embedded models take turns."""
    embedded, served = 0.0, 0.0
    for name, (calls, read, written, _, seconds) in needs.items():
        model = study.models[name]
        bounds = [seconds / model.slots, 60 * calls / (model.requests_per_minute or math.inf)]
        bounds += [60 * (read + written) / model.tokens_per_minute] if model.tokens_per_minute else []
        if any(map(math.isnan, bounds)):
            return None
        embedded += max(bounds) if model.provider == "local" else 0.0
        served = max(served, *bounds)
    return round(float(max(embedded, served)) / 3600, 6)


def _arm(name: str, protocol: str, sample: Sample | None) -> PlannedArm:
    if sample is None or name not in sample.scoreboard.arms:
        return PlannedArm(protocol, None, [])
    rivals = {rival: line.mean_charge() for (team, rival), line in sample.scoreboard.rivals.items() if team == name}
    baselines = [PlannedBaseline(rival, known(mean[COLUMN["runs"]]), charged(mean)) for rival, mean in rivals.items()]
    return PlannedArm(protocol, charged(sample.scoreboard.arms[name].mean_charge()), baselines)


def _over_cap(study: Study, paid: Spend | None) -> Iterator[str]:
    if study.cap and paid:
        for unit, cap, need in (("tokens", study.cap.tokens, paid.total_tokens), ("cost", study.cap.cost, paid.cost)):
            if cap and need and need > cap:
                yield f"The cap on {unit} covers about {cap / need:.0%} of this, so the run would stop early."


def _troubles(pilot: Sample) -> Iterator[str]:
    for name, endings in sorted(pilot.endings.items()):
        if endings.overflowed:
            yield f"{endings.overflowed:,} of the pilot's {endings.replies:,} prompts did not fit the window of {name}."
        if (share := endings.cut_off / endings.replies) > _OFTEN:
            yield f"{share:.0%} of the replies of {name} were cut off. Raise its `max_tokens`."
    for name in pilot.scoreboard.arms:
        outcomes = pilot.outcomes[name]
        if (share := sum(outcome.status == "no answer" for outcome in outcomes) / len(outcomes)) > _OFTEN:
            yield f"{name} gave no answer on {share:.0%} of the pilot's tasks."


def _rehearsed(design: Design, reply_tokens: int) -> Iterator[str]:
    yield (
        f"Each reply is {reply_tokens:,} tokens, thinking included, or its max_tokens if that is less "
        f"(--reply-tokens); {mock_model.BYTES_PER_TOKEN} bytes of text make a token."
    )
    if design.study.match == "reasoning_tokens":
        yield "Every reply has the same share of thinking."
    yield f"{mock_model.AGREEMENT:.0%} of answers agree, and no reply needs repair."
    yield f"Each call writes {mock_model.TOKENS_PER_SECOND} tokens a second, with all a model's `concurrency` in use."
    if any(model.provider == "local" for model in design.study.models.values()):
        yield "So does an embedded model, which on a few cores is many times slower. Take its time from a pilot."
    if design.study.tuning and design.study.tuning.arms:
        yield "Tuning chooses the settings that cost most."
    if any(arm.grants for arm in design.arms.values()):
        yield "No tool is used. Each step with a tool adds a call."


def _assumed(design: Design, found: list[Power]) -> Iterator[str]:
    if not all(power.measured for power in found):
        yield (
            f"Just one side is right on {ASSUMED_VARIANCE:.0%} of tasks. "
            f"A pilot of {FEWEST_PILOT_TASKS} or more measures it."
        )
    clusters = [entry.task.cluster for entry in design.entries if entry.task.cluster is not None]
    if found and len(set(clusters)) < len(clusters):
        yield "Tasks of one cluster turn out alike, which is the worst case for the detectable gain."
    if design.study.stop_early:
        yield "The study runs to its last task. Stopping early would cost less."
