"""Playing some arms on some tasks within an open session, as a search or a forecast does. It saves no manifest."""

from collections.abc import Callable
from dataclasses import replace

from moot.design.design import Design
from moot.runner.scheduler import Scheduler
from moot.runner.scoreboard import Scoreboard
from moot.runner.session import Session
from moot.tools.registry import register_tools

Progress = Callable[[str, int, int], None]
"""Given the stage, the tasks finished and the tasks in all."""


async def run_stage(session: Session, design: Design, stage: str, progress: Progress) -> Scoreboard:
    """Run all the design's tasks, with no early stop, on the session's models and store."""
    design = replace(design, study=design.study.model_copy(update={"stop_early": False}))
    await register_tools(session.context, [grant for arm in design.arms.values() for grant in arm.grants])
    scoreboard, total = Scoreboard(design.manifest(session.store.folder), design.entries), len(design.entries)
    progress(stage, 0, total)
    await Scheduler(replace(session, design=design), scoreboard, lambda done: progress(stage, done, total)).run()
    scoreboard.conclude()
    return scoreboard
