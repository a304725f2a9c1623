"""Grading replies that were recorded elsewhere."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from pathlib import Path

from msgspec import Struct

from moot.grading.grader import Grader
from moot.grading.kinds import is_model_graded
from moot.grading.results import AskModel, Grade
from moot.models.errors import TransportFailure
from moot.tasks.recorded import RecordedReply
from moot.util.errors import MootError

_AT_ONCE = 32


class GradedReply(Struct, frozen=True, omit_defaults=True):
    answer: str | None
    correct: bool | None
    score: float | None
    """Null, as is `correct`, if the grader could not decide."""
    detail: str = ""
    id: str = ""


async def grade_recorded(
    rows: Sequence[RecordedReply],
    *,
    model: dict[str, str],
    folder: Path,
    unsafe_code: bool,
    notify: Callable[[str], None],
) -> list[GradedReply]:
    """`model` grades rubrics and facts. Its calls are kept in `folder`, so that none is paid for twice."""
    async with AsyncExitStack() as cleanup:
        grader = Grader(unsafe_code=unsafe_code)
        cleanup.push_async_callback(grader.close)
        grader.check([row.task for row in rows])
        judged = next((row for row in rows if is_model_graded(row.task.question)), None)
        if judged and "model" not in model:
            raise MootError(f"{judged.place}: a model grades {judged.task.question.kind}. Add --model provider/name.")
        make_ask = await _open_grading_model(model, folder, notify, cleanup) if judged else None

        async def grade(row: RecordedReply) -> GradedReply:
            try:
                ask = make_ask() if make_ask else None
                answer, given = await grader.grade(row.reply, row.task, ask, cut_off=row.cut_off)
            except TransportFailure as failure:
                answer = (await grader.read(row.reply, row.task.question, cut_off=row.cut_off)).answer
                given = Grade(None, f"the grading model failed: {failure}")
            return GradedReply(
                answer, None if given.score is None else given.score == 1, given.score, given.detail, row.id
            )

        graded: dict[int, GradedReply] = {}
        waiting = enumerate(rows)

        async def work() -> None:
            for place, row in waiting:
                graded[place] = await grade(row)

        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(_AT_ONCE):
                    workers.create_task(work())
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        return [graded[place] for place in range(len(rows))]


async def _open_grading_model(
    model: dict[str, str], folder: Path, notify: Callable[[str], None], cleanup: AsyncExitStack
) -> Callable[[], AskModel]:
    from moot.models.spec import ModelSpec
    from moot.runner.scoring import ask_grading_model
    from moot.schema.validation_errors import from_flags
    from moot.store.store import Store
    from moot.table.context import open_context

    spec = from_flags(ModelSpec, model, otherwise="model")
    store = cleanup.enter_context(Store(folder))
    context = await cleanup.enter_async_context(open_context(store, {"grader": spec}, base=Path.cwd(), notify=notify))
    # The prompt holds all that a grade depends on, so a row's id or position is no part of a call's key.
    return lambda: ask_grading_model(context.meter, "grader", "", seed=0)
