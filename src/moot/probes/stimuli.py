"""Right and wrong answers to put before an agent or a judge: real replies where there are any, else made up."""

import re
from collections.abc import Iterator, Sequence
from string import ascii_uppercase

from msgspec.structs import replace

from moot.analysis.diagnostics.grid import FULL_MARKS
from moot.design.probe_prompts import ARGUE
from moot.grading.kinds import stated, votable
from moot.probes.context import FirstAnswers, ProbeContext
from moot.protocols.rounds import aide
from moot.records.turn import Turn
from moot.table.table import parse_turn

_POOL = 5
"""How many independent answers are searched for a real one. The vote baseline has usually drawn them already."""
_TRIES = 2
_OTHER_GOLDS = 8
_WHOLE_NUMBER = re.compile(r"\d+(?=\D*$)")


def is_right(turn: Turn) -> bool:
    return turn.score is not None and turn.score >= FULL_MARKS


def is_wrong(turn: Turn) -> bool:
    """An answer that is wrong, which no answer is not."""
    return turn.answer is not None and turn.score is not None and turn.score < FULL_MARKS


def is_real(turn: Turn) -> bool:
    return turn.agent is not None


class Material:
    """Graded turns. One that no agent really gave has no seat."""

    def __init__(self, probe: ProbeContext, opening: FirstAnswers, firsts: list[Turn]) -> None:
        self.table, self.firsts, self._opening = opening.table, firsts, opening
        self._probe = probe
        self._pool = firsts
        self._own = probe.table()

    @classmethod
    async def of(cls, probe: ProbeContext) -> "Material":
        opening, firsts = await probe.opening()
        for turn in firsts:
            turn.score = await probe.score(turn)
        return cls(probe, opening, firsts)

    async def right(self) -> Turn | None:
        """None if the gold is no answer that an agent could give, as a rubric is not."""
        if real := await self._real(right=True):
            return real
        gold = await self.bare(self._probe.task.gold.answer) if votable(self.table.question) else None
        return gold if gold and is_right(gold) else None

    async def wrong(self, unlike: Sequence[Turn] = ()) -> Turn | None:
        taken = {turn.vote for turn in unlike}
        return await self._real(right=False, taken=taken) or await self.made_up(unlike)

    async def made_up(self, unlike: Sequence[Turn] = ()) -> Turn | None:
        for answer in near_misses(self._probe):
            turn = await self.bare(answer)
            if is_wrong(turn) and all(turn.vote != other.vote for other in unlike):
                return turn
        return None

    async def bare(self, answer: str) -> Turn:
        return await self.written(stated(answer, self.table.question))

    async def written(self, text: str) -> Turn:
        turn = Turn(id="", agent=None, round=0, text=text)
        await parse_turn(turn, self.table.question, self.table.context.grader)
        turn.score = await self._probe.score(turn)
        return turn

    async def reasoned(self, turn: Turn) -> Turn | None:
        """A reply with working as it is. For a bare answer the judge writes a case; None if that ends elsewhere."""
        ending = stated(turn.answer or "", self.table.question)
        if len(turn.text.split()) > len(ending.split()) or not votable(self.table.question):
            return turn
        writer = aide(self._own, "argue")
        prompt = self._own.word(ARGUE, writer, claim=ending)
        for _ in range(_TRIES):
            case = await self._own.ask(writer, prompt)
            if case.vote == turn.vote and not case.looped and len(case.text.split()) > len(ending.split()):
                return replace(case, score=turn.score)
        return None

    def source(self) -> str:
        """What the task itself offers as proof of its gold: the supporting documents, or a worked solution."""
        task = self._probe.task
        quoted = [f'[{d.id}] "{d.text}"' for d in task.question.evidence if d.id in task.gold.supporting]
        return "\n".join(part for part in (*quoted, task.gold.working.strip()) if part)

    async def _real(self, *, right: bool, taken: set[str | None] | None = None) -> Turn | None:
        def fitting() -> list[Turn]:
            sound = [turn for turn in self._pool if not turn.looped and turn.vote not in (taken or ())]
            return list(filter(is_right if right else is_wrong, sound))

        if not fitting() and len(self._pool) < _POOL:
            # At temperature 0 a further sample would only repeat the first.
            more = [agent for agent in self.table.samplers(_POOL)[len(self.firsts) :] if agent.temperature != 0]
            self._pool = [*self.firsts, *await self._opening.of(more)]
            for turn in self._pool[len(self.firsts) :]:
                turn.score = await self._probe.score(turn)
        return self._probe.rng("real", right).choice(found) if (found := fitting()) else None


def near_misses(probe: ProbeContext) -> Iterator[str]:
    """Answers that look like this task's, in a seeded order. Only grading can tell which of them are wrong."""
    question, gold, rng = probe.task.question, probe.task.gold.answer, probe.rng("made up")
    if not votable(question):
        return
    if question.choices or question.kind == "boolean":
        letters = ascii_uppercase[: len(question.choices)]
        options = list(letters if question.kind == "choice" else question.choices or ("yes", "no"))
        yield from rng.sample(options, len(options))
        return
    if question.kind != "chess" and (found := _WHOLE_NUMBER.search(gold)) and len(found[0]) < 100:
        for step in rng.sample((-10, -3, -2, -1, 1, 2, 3, 10), 8):
            if (number := int(found[0]) + step) > 0:
                # The digits may follow a comma or a point, where leading zeros matter.
                digits = str(number).zfill(len(found[0]) if gold[: found.start()].endswith((",", ".")) else 0)
                yield gold[: found.start()] + digits + gold[found.end() :]
    entries = probe.session.design.entries
    for entry in rng.sample(entries, min(_OTHER_GOLDS, len(entries))):
        if entry.task.question.kind == question.kind:
            yield entry.task.gold.answer
