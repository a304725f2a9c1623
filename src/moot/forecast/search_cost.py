"""What a search will cost: likely, at most, and what is left of that given what its folder holds."""

import math
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from moot.analysis import racing
from moot.design.arms import to_plain
from moot.design.batches import batched_models
from moot.design.design import Design
from moot.design.proposals import search_unit
from moot.forecast.mock_model import REPLY_TOKENS
from moot.forecast.plan import Plan, PlannedArm, PlannedSpend
from moot.forecast.remaining import is_same_study
from moot.forecast.sample_run import mock_session, typical_tasks, vision_usage
from moot.forecast.stored_replies import StoredReplies
from moot.records.call import round_dollars
from moot.schema import manifest as manifests
from moot.schema.manifest import KeyedTask, Manifest
from moot.schema.result import Charged
from moot.store.database import FILE_NAME
from moot.store.store import Store
from moot.study.candidates import AMOUNTS, Candidate, by_unit, format_rough, mean_amounts
from moot.study.result import STOPPED_BY_CAP
from moot.study.search import CAP_NOTE, Race, search_size
from moot.util.errors import MootError

_Amounts = dict[str, float]
_ASSUMPTION = (
    "The designs listed are those that seem to fit. The search measures their costs on its first tasks, drops the "
    "losers early, and may not need every task."
)
_DRY_RUN_TASKS = 3
_NOTABLY_MORE = 1.25
_COST_FACTORS = 0.5, 3.0
"""What a task may plausibly cost, as multiples of its cost with replies a third of the assumed length."""
_COUNTING_ERROR = 1.5
"""A dry run guesses a prompt's tokens from its length, and may count this many times too many."""
_LEAST_SHARE_LEFT = 0.1
"""Until it has finalists, a search is taken to have at least this much of its cost still to come."""


@dataclass(frozen=True)
class SearchCost:
    candidates: list[Candidate]
    """The designs that seem to fit the budget, with their dry runs."""
    likely: PlannedSpend
    remaining: PlannedSpend | None
    """None if the folder holds none of it."""
    if_shorter: PlannedSpend | None
    """The likely cost if replies are shorter, so that more designs fit the budget. None unless that is notably more."""
    most: PlannedSpend
    """The most that is still to pay, if every reply runs to its `max_tokens`."""
    warnings: list[str]


def has_nothing_to_pay(design: Design, folder: Path, limit: int | None) -> bool:
    """Whether the folder holds all of this search, or all that its cap allows."""
    if not (folder / FILE_NAME).is_file():
        return False
    with Store(folder, write=False) as store:
        earlier = _same_search(design, store, limit)
        if earlier and store.recall(STOPPED_BY_CAP) and earlier.study.get("cap") == to_plain(design.study.cap):
            return True
        return _held_out_left(design, store, limit) == 0


async def search_cost(
    design: Design, folder: Path, limit: int | None, *, reply_tokens: int = REPLY_TOKENS, unsafe_code: bool = False
) -> SearchCost:
    with ExitStack() as opened:
        store = opened.enter_context(Store(folder, write=False)) if (folder / FILE_NAME).is_file() else None
        earlier = store.latest("manifest", Manifest) if store else None
        stored = StoredReplies(store, design.manifest(folder), earlier) if store else None
        tasks = design.development[:_DRY_RUN_TASKS] if store else typical_tasks(design.development, _DRY_RUN_TASKS)
        usual = await _measure(design, tasks, reply_tokens, stored, unsafe_code)
        warnings = [] if usual.running else [await _none_fits(design, tasks, usual, unsafe_code)]
        unlimited = replace(design, study=design.study.model_copy(update={"budget": None, "limits": ()}))
        longest = await _measure(unlimited, tasks, None, None, unsafe_code)

        size = search_size(design, limit)
        fitting = usual.fitting() or usual.running or list(usual.singles.values())[:1]
        each, each_at_most = mean_amounts(fitting), mean_amounts(longest.running)
        first_at_most = _times(each_at_most, racing.FIRST_TASKS)
        for unit, budget in by_unit(design.study.budget):
            # After the first tasks, no design goes on that is clearly over the budget.
            each_at_most = _times(each_at_most, min(1, len(longest.running) * budget / (each_at_most[unit] or 1)))
        likely = _times(each, size.likely_spent)
        most = {name: first_at_most[name] + size.most_spent * each_at_most[name] for name in AMOUNTS}
        likely = await _with_vision(likely, design, reply_tokens, unsafe_code)
        most = await _with_vision(most, design, None, unsafe_code)
        remaining = None
        if store and earlier and (left := _held_out_left(design, store, limit)) is not None:
            finalists = [c for name, c in usual.candidates.items() if name in earlier.arms and c.runs]
            remaining = _times(mean_amounts(finalists or fitting), left)
            at_most = [c for name, c in longest.candidates.items() if name in earlier.arms]
            most = _times(mean_amounts(at_most or longest.running), left)
        elif store and _holds_first_calls(store, usual):
            paid = store.calls.paid()
            remaining = _times(likely, max(1 - paid.calls / likely["calls"], _LEAST_SHARE_LEFT))
        spent = store.max_spent() if store else (0, 0)
    if_shorter, unit = None, search_unit(design.study)
    if design.study.budget and not (stored and stored.lengths):
        shorter = await _measure(unlimited, tasks, max(reply_tokens // 3, 1), None, unsafe_code)
        peak = _times(_peak_task_cost(design, shorter), size.likely_spent)
        quoted, then = (_spend(design, amounts, (0, 0)) for amounts in (likely, peak))
        if_shorter = then if getattr(then, unit) > _NOTABLY_MORE * getattr(quoted, unit) else None
    wanted = remaining or likely
    to_pay = _spend(design, wanted, spent)
    if to_pay.calls + 1 < wanted["calls"]:
        warnings.append(
            f"The cap covers about {to_pay.calls / wanted['calls']:.0%} of a full search, so it will use fewer tasks "
            "and be less sure, or stop early."
        )
    if batched := batched_models(design):
        warnings.append(
            f"These costs are at the live price, and the calls of {', '.join(sorted(batched))} go in batches at half "
            "of it. Each step of the search waits for its own batches."
        )
    return SearchCost(
        usual.fitting(),
        _spend(design, likely, (0, 0)),
        to_pay if remaining else None,
        if_shorter,
        _spend(design, most, spent),
        warnings,
    )


def search_plan(
    design: Design,
    folder: Path,
    limit: int | None,
    cost: SearchCost,
    pilot: int | None,
    assumptions: list[str],
    warnings: list[str],
) -> Plan:
    def planned(candidate: Candidate) -> PlannedArm:
        each = _times(mean_amounts([candidate]), 1 / design.study.repeats)
        dollars = None if cost.likely.cost is None else each["cost"]
        calls, tokens_in, tokens_out, tokens = (each[name] for name in AMOUNTS[:4])
        charged = Charged(calls, tokens_in, tokens_out, tokens, None, dollars, None, None)
        return PlannedArm(candidate.arm.protocol.name, charged, [])

    size = search_size(design, limit)
    if cost.if_shorter:
        amount = format_rough(getattr(cost.if_shorter, unit := search_unit(design.study)), unit)
        warnings = [*warnings, f"If replies are shorter, more designs fit the budget, and it may cost about {amount}."]
    return Plan(
        name=design.manifest(folder).name,
        basis="pilot" if pilot else "rehearsal",
        sampled=min(pilot or _DRY_RUN_TASKS, size.development),
        tasks=size.held_out,
        development=size.development,
        margin=design.study.margin,
        paid=cost.likely,
        remaining=cost.remaining,
        at_max_tokens=cost.most,
        stages={},
        models={},
        arms={candidate.name: planned(candidate) for candidate in cost.candidates},
        power=[],
        assumptions=[*assumptions, _ASSUMPTION],
        warnings=[*warnings, *cost.warnings],
    )


async def _measure(
    design: Design, tasks: list[KeyedTask], reply_tokens: int | None, stored: StoredReplies | None, unsafe_code: bool
) -> Race:
    """Run the search's first step on mock models. With no `reply_tokens`, each thinks and replies up to its limit."""
    async with mock_session(design, reply_tokens, stored, thinks=not reply_tokens, unsafe_code=unsafe_code) as session:
        prepared = await session.executor.episodes.prepare(tasks, lambda *_: None)
        race = Race(session, replace(session.design, development=prepared.sound(tasks)), lambda *_: None, None)
        await race.measure_costs()
        return race


async def _none_fits(design: Design, tasks: list[KeyedTask], usual: Race, unsafe_code: bool) -> str:
    """A warning that no design seems to fit the budget. If none would with the shortest replies, this raises."""
    unit = next((unit for unit, _ in by_unit(design.study.budget)), search_unit(design.study))

    def cheapest(singles: dict[str, Candidate]) -> str:
        cost, name = min((racing.mean(single.amounts(unit)), name) for name, single in singles.items())
        return f"The cheapest is {name} alone, at about {format_rough(cost, unit)} a task"

    shortest = (await _measure(design, tasks, 1, None, unsafe_code)).singles
    # A user's function counts tokens as it likes, so only its own replies can rule it out.
    if all(
        design.study.models[model].provider != "python"
        and any(racing.mean(run.amounts(u)) > _COUNTING_ERROR * most for u, most in by_unit(design.study.budget))
        for model, run in shortest.items()
    ):
        raise MootError(
            f"No design fits the budget, since reading a task costs more than that. {cheapest(shortest)} before it "
            "writes anything. Raise the budget, or try a cheaper model."
        )
    unless = "unless its replies are short, which the first tasks will show"
    return f"No design fits the budget {unless}. {cheapest(usual.singles)}."


def _peak_task_cost(design: Design, race: Race) -> _Amounts:
    """The most that one task may cost with every design that fits, if all costs prove some multiple of these.

    Shorter replies let more designs fit, so the cost peaks wherever one more design just does.
    """
    budget, (least, most) = list(by_unit(design.study.budget)), _COST_FACTORS
    room = {c: min(amount / (racing.mean(c.amounts(u)) or 1e-12) for u, amount in budget) for c in race.running}
    factors = {least, *(min(factor, most) for factor in room.values() if factor >= least)}
    totals = (_times(mean_amounts([c for c in room if room[c] >= factor]), factor) for factor in sorted(factors))
    return max(totals, key=lambda amounts: amounts[search_unit(design.study)])


def _holds_first_calls(store: Store, race: Race) -> bool:
    """Whether the store has each model's first answers, which shows that this search has begun."""
    openings = (outcome.turns[0] for single in race.singles.values() for outcome in single.outcomes if outcome.turns)
    return all(store.calls.reply(bytes.fromhex(key)) for turn in openings for key in turn.calls[:1])


def _same_search(design: Design, store: Store, limit: int | None) -> Manifest | None:
    """The folder's manifest, if it is of this search. A registration's fingerprint leaves out these terms."""

    def terms(manifest: Manifest) -> object:
        prices = [model.get("price") for model in manifest.study["models"].values()]
        return manifest.limit, prices, manifest.study.get("budget")

    earlier, now = store.latest("manifest", Manifest), design.manifest(store.folder, limit)
    return (
        earlier if earlier and earlier.search and is_same_study(earlier, now) and terms(earlier) == terms(now) else None
    )


def _held_out_left(design: Design, store: Store, limit: int | None) -> int | None:
    """How many held-out tasks the finalists have yet to run. None unless this search has stored its finalists."""
    earlier = _same_search(design, store, limit)
    if not (earlier and earlier.search and earlier.search.held_out):
        return None
    held_back = any(note.startswith(CAP_NOTE) for note in earlier.search.notes)
    if held_back and earlier.study.get("cap") != to_plain(design.study.cap):
        return None
    runs = [(arm.key, repeat) for arm in earlier.arms.values() for repeat in range(earlier.rules.repeats)]
    found = (
        [store.outcomes.get(key, entry.key, repeat, text=False) for key, repeat in runs]
        for entry in manifests.load(store)[1]
    )
    return sum(not all(stored and stored.outcome.status != "missing" for stored in task) for task in found)


async def _with_vision(amounts: _Amounts, design: Design, reply_tokens: int | None, unsafe_code: bool) -> _Amounts:
    calls, read, written, cost, _ = np.nan_to_num(await vision_usage(design, reply_tokens, unsafe_code=unsafe_code))
    added = zip(AMOUNTS, (calls, read, written, read + written, cost), strict=True)
    return {name: amounts[name] + float(amount) for name, amount in added}


def _times(amounts: _Amounts, factor: float) -> _Amounts:
    return {name: amount * factor for name, amount in amounts.items()}


def _spend(design: Design, amounts: _Amounts, spent: tuple[float, float | None]) -> PlannedSpend:
    """The amounts, cut down to what the cap leaves."""
    cap = design.study.cap
    for unit, most, used in zip(("total_tokens", "cost"), (cap.tokens, cap.cost), spent, strict=True) if cap else ():
        if most and amounts[unit] > (left := max(most - (used or 0), 0)):
            amounts = _times(amounts, left / amounts[unit])
    calls, tokens_in, tokens_out, tokens = (math.floor(amounts[name] + 1e-6) for name in AMOUNTS[:4])
    cost = round_dollars(amounts["cost"]) if search_unit(design.study) == "cost" else None
    return PlannedSpend(calls, tokens_in, tokens_out, tokens, cost, None)
