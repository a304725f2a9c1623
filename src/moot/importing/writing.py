"""Recorded runs as graded outcomes and calls in a store."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from moot.importing.lineup import Lineup, Pooled
from moot.importing.transcript import Run
from moot.protocols.outcome import make_outcome
from moot.protocols.plurality import count_votes
from moot.records.call import Reply, Request
from moot.records.turn import Decision, Outcome, Turn
from moot.runner.scoring import Scorer
from moot.schema.manifest import KeyedTask
from moot.store.store import Store
from moot.table.table import parse_turn
from moot.util.hashing import digest

_SEED = 0


class Writer:
    def __init__(self, store: Store, scorer: Scorer, repeats: int) -> None:
        self._store, self._scorer, self._repeats = store, scorer, repeats
        self._labelled: Counter[str] = Counter()
        self._disputed: dict[str, list[str]] = {}

    async def write(self, lineup: Lineup, entries: Sequence[KeyedTask]) -> None:
        for name, arm in lineup.recorded.items():
            for entry in entries:
                runs = arm.runs.get(entry.key, [])
                for repeat in range(self._repeats):
                    run = runs[repeat] if repeat < len(runs) else None
                    await self._write_run(name, run, entry, repeat, lineup)

    async def _write_run(self, name: str, run: Run | None, entry: KeyedTask, repeat: int, lineup: Lineup) -> None:
        key, turns = lineup.arms[name].key, list[Turn]()
        if run is None or run.failure:
            cause = run.failure if run else "the transcripts lack this task"
            await self._put(key, entry, Outcome(task=entry.task.id, repeat=repeat, status="missing", cause=cause))
        else:
            turns = await self._turns(name, run, entry, repeat)
            finalists = [turns[position] for position in run.finalists] or _last_answers(turns)
            await self._put(key, entry, _concluded(turns, finalists, entry, repeat, 0))
            self._compare_labels(name, run, turns, entry)
        if pool := lineup.pools.get(name):
            await self._write_pool(pool, turns, entry, repeat)

    async def _write_pool(self, pool: Pooled, turns: list[Turn], entry: KeyedTask, repeat: int) -> None:
        """Each agent's own turns are one run of the baseline."""
        chains: dict[int | None, list[Turn]] = {}
        for turn in turns:
            if not pool.openings or (turn.agent is not None and turn.round == 0 and turn.role == "answer"):
                chains.setdefault(turn.agent, []).append(replace(turn, agent=0, saw=() if pool.openings else turn.saw))
        key = pool.rival.pool.key
        for number, chain in enumerate(chains.values()):
            await self._put(key, entry, _concluded(chain, _last_answers(chain), entry, repeat, number))
        if len(chains) < (pool.rival.recorded or 1):
            cause = "the transcripts have no more samples of this task"
            lacking = Outcome(task=entry.task.id, repeat=repeat, run=len(chains), status="missing", cause=cause)
            await self._put(key, entry, lacking)

    async def _turns(self, arm: str, run: Run, entry: KeyedTask, repeat: int) -> list[Turn]:
        turns = []
        for position, said in enumerate(run.turns):
            call = digest(arm, entry.key, repeat, position)
            if said.usage.calls:
                reply = Reply(said.text, said.usage, said.finish, seconds=said.seconds)
                quoted = [other.text for other in run.turns[:position]] if said.prompt else []
                self._store.calls.put(call, entry.key, said.model, said.model, Request(said.prompt), reply, quoted)
            turn = Turn(
                id=f"t{position}",
                agent=said.agent,
                round=said.round,
                role=said.role,
                model=said.model,
                text=said.text,
                finish=said.finish,
                saw=tuple(f"t{seen}" for seen in said.saw),
                usage=said.usage,
                seconds=said.seconds,
                calls=(call.hex(),) if said.usage.calls else (),
            )
            await parse_turn(turn, entry.task.question, self._scorer.grader)
            turns.append(turn)
        return turns

    async def _put(self, key: str, entry: KeyedTask, outcome: Outcome) -> None:
        self._store.outcomes.put(
            key, entry.key, await self._scorer.score(outcome, entry), self._scorer.grading_key(entry)
        )

    def _compare_labels(self, arm: str, run: Run, turns: list[Turn], entry: KeyedTask) -> None:
        for said, turn in zip(run.turns, turns, strict=True):
            if said.label is not None:
                self._labelled[arm] += 1
                if said.label != (turn.score == 1):
                    self._disputed.setdefault(arm, []).append(entry.task.id)

    def warnings(self) -> list[str]:
        return [
            f"{arm}: moot's grade differs from the file's own on {len(tasks):,} of {self._labelled[arm]:,} replies, "
            f"first on task {tasks[0]!r}. The figures use moot's."
            for arm, tasks in self._disputed.items()
        ]


def _last_answers(turns: Sequence[Turn]) -> list[Turn]:
    return list({turn.agent: turn for turn in turns if turn.role == "answer" and turn.agent is not None}.values())


def _concluded(turns: Sequence[Turn], finalists: Sequence[Turn], entry: KeyedTask, repeat: int, run: int) -> Outcome:
    alone = len(finalists) == 1
    decision = Decision(turn=finalists[0].id) if alone else count_votes(finalists, _SEED, entry.key, repeat)
    return make_outcome(entry.task.id, turns, decision, repeat=repeat, run=run)
