"""One run of one arm on one task: seat the agents, run the protocol, and score the outcome."""

import traceback
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from moot.design.arms import Arm, BaselineArm
from moot.design.design import Design
from moot.design.images import grader_images
from moot.design.rubric_documents import hides_documents
from moot.environments.episode import Episode
from moot.environments.journal import NotRebuilt
from moot.grading.kinds import is_preference
from moot.grading.results import AskModel
from moot.meter.call_keys import CallKeys
from moot.protocols.dialogue import answer_each_message
from moot.protocols.outcome import run_protocol
from moot.records.question import Question
from moot.records.stops import StudyStopped
from moot.records.turn import Decision, Outcome, Turn
from moot.runner.episodes import Episodes
from moot.runner.scoring import JUDGE_CALL, Scorer, ask_grading_model, grading_versions
from moot.runner.seating import make_table
from moot.schema.manifest import KeyedTask
from moot.table.context import RunContext
from moot.table.table import Table
from moot.table.turn_request import TurnHook
from moot.util.errors import MootError


@dataclass(frozen=True)
class RunRequest:
    arm: Arm
    entry: KeyedTask
    call_keys: CallKeys
    run: int = 0
    """Which of a baseline's independent runs this is; or with `candidates`, how many of them there are."""
    candidates: Sequence[Turn] | None = None
    """If set, only the arm's selector runs, and chooses among these final turns of a baseline's runs."""


class Executor:
    """Carries out runs. It needs no stored outcome, so a cluster's worker can have one too."""

    def __init__(self, design: Design, context: RunContext, turn_hooks: Sequence[TurnHook] = ()) -> None:
        self._design, self._context, self._turn_hooks = design, context, turn_hooks
        grading_model = design.identities[design.grader] if design.grader else ""
        versions = grading_versions(context.grader, design.entries, grading_model)
        ask = self._ask_grader if design.grader else None
        self.scorer = Scorer(context.grader, versions, ask, context.memo, hide_documents=hides_documents(design.study))
        self.episodes = Episodes(design, context)

    async def execute(self, request: RunRequest) -> Outcome:
        """The scored outcome of a run."""
        arm, question = request.arm, request.entry.task.question
        if request.entry.task.setup:
            ask = self._ask_grader(request.entry) if self._design.grader else None
            play = partial(self._play, arm, request.run)
            outcome = await self.episodes.run(arm, request.entry, request.call_keys, request.run, play, ask)
        elif request.candidates is None:
            outcome = await run_arm(arm, self.table(arm, question, request.call_keys, run=request.run), request.run)
        else:
            table = self.table(arm, question, request.call_keys)
            selecting = table.select([table.adopt(turn) for turn in request.candidates])
            outcome = await _outcome_of(table, selecting, arm.selector.name, request.run)
        return await self.scorer.score_or_mark_missing(
            outcome, request.entry, is_baseline_run=isinstance(arm, BaselineArm)
        )

    def table(
        self, arm: Arm, question: Question, call_keys: CallKeys, *, run: int = 0, episode: Episode | None = None
    ) -> Table:
        table = make_table(self._context, arm, question, call_keys, run=run, episode=episode)
        return table.with_hooks(*self._turn_hooks)

    def _play(
        self, arm: Arm, run: int, question: Question, call_keys: CallKeys, episode: Episode
    ) -> Awaitable[Outcome]:
        return run_arm(arm, self.table(arm, question, call_keys, run=run, episode=episode), run)

    def _ask_grader(self, entry: KeyedTask) -> AskModel:
        assert self._design.grader
        is_judge = is_preference(entry.task.question) or entry.task.setup
        seed, mark = self._design.study.seed, JUDGE_CALL if is_judge else ""
        images = grader_images(entry.task.question)
        return ask_grading_model(
            self._context.meter, self._design.grader, entry.key, seed=seed, mark=mark, images=images
        )


async def run_arm(arm: Arm, table: Table, run: int = 0) -> Outcome:
    """The outcome of the arm's protocol at this table, not yet scored."""
    decide = partial(arm.protocol, **arm.options)
    if table.episode and arm.protocol.traits.acts != "in a conversation":
        return await _outcome_of(table, answer_each_message(table, decide), arm.protocol.name, run)
    return await _outcome_of(table, decide(table), arm.protocol.name, run)


async def _outcome_of(table: Table, deciding: Awaitable[Decision], name: str, run: int) -> Outcome:
    try:
        return await run_protocol(table, deciding, run=run)
    except (MootError, StudyStopped, NotRebuilt):
        raise
    except Exception as error:
        # A bug in a protocol stops the study, since scoring it as a wrong answer would hide it in the figures.
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if Path(frame.filename).is_relative_to(table.context.base)]
        place = (own or frames)[-1]
        raise MootError(
            f"{name} failed on task {table.question.id!r}, at {place.filename}, line {place.lineno}: "
            f"{type(error).__name__}: {error}"
        ) from error
