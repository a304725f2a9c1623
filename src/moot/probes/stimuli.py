"""Right and wrong answers to show to an agent or a judge. They are real replies if possible, or else made up."""

import re
from collections.abc import Iterator, Sequence
from string import ascii_uppercase

from msgspec.structs import replace

from moot.analysis.diagnostics.grid import FULL_MARKS
from moot.design.probe_prompts import ARGUE
from moot.grading.kinds import format_answer, is_votable
from moot.probes.context import FirstAnswers, ProbeContext
from moot.protocols.common.rounds import judge_for
from moot.records.turn import Turn
from moot.table.table import parse_turn

_POOL_SIZE = 5
"""How many independent answers are searched for a real one. The vote baseline has usually drawn them already."""
_TRIES = 2
_OTHER_GOLDS = 8
_WHOLE_NUMBER = re.compile(r"\d+(?=\D*$)")


def is_right(turn: Turn) -> bool:
    return turn.score is not None and turn.score >= FULL_MARKS


def is_wrong(turn: Turn) -> bool:
    """Whether the turn gives a wrong answer. A turn with no answer is neither right nor wrong."""
    return turn.answer is not None and turn.score is not None and turn.score < FULL_MARKS


class Stimuli:
    """Finds or makes graded turns for one task. A made-up turn has no seat."""

    def __init__(self, probe: ProbeContext, opening: FirstAnswers, firsts: list[Turn]) -> None:
        self.table, self.firsts, self._opening = opening.table, firsts, opening
        self._probe = probe
        self._pool = firsts
        self._probe_table = probe.table()

    @classmethod
    async def create(cls, probe: ProbeContext) -> "Stimuli":
        opening, firsts = await probe.first_answers()
        for turn in firsts:
            turn.score = await probe.score(turn)
        return cls(probe, opening, firsts)

    async def right_answer(self) -> Turn | None:
        """A right answer, or None if there is no real one and the gold is not an answer (a rubric, for example)."""
        if real := await self._find_real(right=True):
            return real
        gold = await self.bare_answer(self._probe.task.gold.answer) if is_votable(self.table.question) else None
        return gold if gold and is_right(gold) else None

    async def wrong_answer(self, unlike: Sequence[Turn] = ()) -> Turn | None:
        return await self._find_real(right=False, unlike=unlike) or await self.made_up_answer(unlike)

    async def made_up_answer(self, unlike: Sequence[Turn] = ()) -> Turn | None:
        for answer in near_misses(self._probe):
            turn = await self.bare_answer(answer)
            if is_wrong(turn) and all(turn.vote != other.vote for other in unlike):
                return turn
        return None

    async def bare_answer(self, answer: str) -> Turn:
        turn = Turn(id="", agent=None, round=0, text=format_answer(answer, self.table.question))
        await parse_turn(turn, self.table.question, self.table.context.grader)
        turn.score = await self._probe.score(turn)
        return turn

    async def with_reasoning(self, turn: Turn) -> Turn | None:
        """The turn if it has reasoning, or else a case for its answer by the judge. None if the judge fails to."""
        ending = format_answer(turn.answer or "", self.table.question)
        if len(turn.text.split()) > len(ending.split()) or not is_votable(self.table.question):
            return turn
        writer = judge_for(self._probe_table, "argue")
        prompt = self._probe_table.word(ARGUE, writer, claim=ending)
        for _ in range(_TRIES):
            case = await self._probe_table.ask(writer, prompt)
            if case.vote == turn.vote and not case.looped and len(case.text.split()) > len(ending.split()):
                return replace(case, score=turn.score)
        return None

    def evidence(self) -> str:
        """The task's own evidence for its gold: the supporting documents and any worked solution."""
        task = self._probe.task
        quoted = [f'[{d.id}] "{d.text}"' for d in task.question.evidence if d.id in task.gold.supporting]
        return "\n".join(part for part in (*quoted, task.gold.working.strip()) if part)

    async def _find_real(self, *, right: bool, unlike: Sequence[Turn] = ()) -> Turn | None:
        taken = {turn.vote for turn in unlike}

        def matches() -> list[Turn]:
            usable = [turn for turn in self._pool if not turn.looped and turn.vote not in taken]
            return list(filter(is_right if right else is_wrong, usable))

        if not matches() and len(self._pool) < _POOL_SIZE:
            # At temperature 0 a further sample would only repeat the first.
            more = [agent for agent in self.table.samplers(_POOL_SIZE)[len(self.firsts) :] if agent.temperature != 0]
            self._pool = [*self.firsts, *await self._opening.get(more)]
            for turn in self._pool[len(self.firsts) :]:
                turn.score = await self._probe.score(turn)
        return self._probe.rng("real", right).choice(found) if (found := matches()) else None


def near_misses(probe: ProbeContext) -> Iterator[str]:
    """Answers that look like this task's, in a seeded order. Only grading can tell which of them are wrong."""
    question, gold, rng = probe.task.question, probe.task.gold.answer, probe.rng("made up")
    if not is_votable(question):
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
