"""MetaGPT and ChatDev: requirements, design, a solution, and then tests, review and repair."""

from functools import partial

from pydantic import NonNegativeInt

from moot.protocols.common.conversation import HAND_IN, show_diff
from moot.protocols.common.reply_format import ReplyFormat
from moot.protocols.common.workflow import BRIEFING, NEWS, ChatRole, GroupChat, workflow
from moot.protocols.common.write_check import record_check
from moot.records.turn import Decision, Turn
from moot.table.prompts import Prompt, PromptWithVariants
from moot.table.table import Table

REQUIRE = PromptWithVariants(
    "pipeline.require",
    "You are the analyst. List briefly what a solution must do: its inputs, its result and the edge cases. "
    "Do not write the solution.",
    for_repository="You are the analyst. Find the code at fault, and say briefly what it does and what it should do. "
    "You cannot change files.",
)
DESIGN = PromptWithVariants(
    "pipeline.design",
    "You are the architect. Give a short plan, in steps, that meets the requirements. Do not write the solution.",
    for_repository="You are the architect. Say briefly what to change, if anything, and in which files. You cannot "
    "change them yourself.",
)
BUILD = PromptWithVariants(
    "pipeline.build",
    "You are the engineer. Follow the plan and write the solution.\n\n{question}\n\n{format}",
    for_repository="You are the engineer. Follow the plan where it is right, and check the result. {format}",
)
REVIEW = PromptWithVariants(
    "pipeline.review",
    "{tests}You are the reviewer. Check the latest solution against the task, and name any fault in it. "
    'End with a line "Verdict: V", where V is approve if it is right, or revise if it is not.',
    for_repository="{tests}You are the reviewer. You may read files and run tests, but you cannot change anything. Is "
    "the task resolved, with nothing broken and nothing changed without need? Name any fault. "
    'End with a line "Verdict: V", where V is approve if the work is right, or revise if it is not.',
)
DIAGNOSE = Prompt(
    "pipeline.diagnose",
    "{tests}You are the reviewer. The latest solution fails. Say briefly what is wrong and how to mend it.",
)
MEND = PromptWithVariants(
    "pipeline.mend",
    "{tests}You are the engineer. Mend the faults, and write the whole solution again.\n\n{question}\n\n{format}",
    for_repository="You are the engineer. Your changes are still in place. Mend any fault that the reviewer rightly "
    "finds. {format}",
)

_VERDICT = ReplyFormat({"verdict": ("approve", "revise")})
_SEATS = {1: (0, 0, 0, 0), 2: (0, 0, 1, 0), 3: (0, 0, 1, 2), 4: (0, 1, 2, 3)}
"""Who is analyst, architect, engineer and reviewer, by the size of the team. No engineer reviews its own work."""


async def _run_tests(table: Table, solution: Turn) -> tuple[bool, str]:
    """Whether the solution passes the public tests, and the report that the team reads."""
    if table.episode and table.episode.draft:
        # Visible tests may fail before a right patch or because of it, so the reviewer runs them and decides.
        return True, f"These are the changes so far:\n{show_diff(await table.episode.draft.diff())}\n\n"
    if solution.answer is None:
        return False, "The engineer's reply holds no solution in the form asked for.\n\n"
    if not table.question.public_tests:
        return True, ""
    run = await table.context.grader.public_tests(solution.answer, table.question)
    solution.tools += ("public_tests",)
    report = f"The latest solution passes {run.passed} of {run.total} public tests."
    return run.passed == run.total, f"{report}\n\n" if run.passed == run.total else f"{report}\n{run.feedback}\n\n"


@workflow(
    version=1,
    description="have {group} pass the work through analysis, design, building and review",
    calls="3 + 2 x rounds, or fewer",
    source="Hong et al. 2024 (MetaGPT); Qian et al. 2024 (ChatDev)",
    seats=(2, 4),
    adaptive=lambda options: options.get("rounds") != 0,
    prompts=[REQUIRE, DESIGN, BUILD, REVIEW, DIAGNOSE, MEND, BRIEFING, NEWS],
)
async def pipeline(table: Table, *, rounds: NonNegativeInt = 3) -> Decision:
    """An analyst, an architect and an engineer hand work on; a reviewer sends it back until it passes."""
    seats = [table.agents[seat] for seat in _SEATS[len(table.agents)]]
    # On a draft, only the engineer writes.
    role = partial(ChatRole, writes=not (table.episode and table.episode.draft))
    analyst, architect = role("analyst", seats[0]), role("architect", seats[1])
    engineer, reviewer = ChatRole("engineer", seats[2], answers=True), role("reviewer", seats[3])
    chat = GroupChat(table, [analyst, architect, engineer, reviewer])
    await chat.ask(analyst, REQUIRE, "requirements", 0)
    await chat.ask(architect, DESIGN, "design", 0)
    solution = await chat.ask(engineer, BUILD, "answer", 0)
    for round in range(1, rounds + 1):
        passes, tests = await _run_tests(table, solution)
        if passes:
            review = await chat.ask(reviewer, REVIEW, "critique", round, check=_VERDICT, tests=tests)
            values = _VERDICT.parse(review.text)
            revise = values == {"verdict": "revise"}
            if table.episode and table.episode.draft:
                record_check(table.episode, review, HAND_IN, failed=revise)
            if not revise:
                return await table.select([solution], stopped="approved" if values else "unusable review")
        else:
            await chat.ask(reviewer, DIAGNOSE, "critique", round, tests=tests)
        solution = await chat.ask(engineer, MEND, "answer", round, tests=tests)
    return await table.select([solution], stopped="round limit")
