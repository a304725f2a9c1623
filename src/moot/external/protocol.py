"""The `external` protocol, which runs a user's program on a task and records its calls as turns."""

import asyncio
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from msgspec.structs import replace
from pydantic import Field

from moot.external.actions import RunActions
from moot.external.findings import describe_run
from moot.external.metering import RunMeter
from moot.external.program import ProxyAccess
from moot.external.program_hash import check_options, hash_program, program_name
from moot.external.replay_warning import replay_warning
from moot.external.turns import record_reply, record_turns
from moot.grading.thinking import strip_thinking
from moot.protocols.protocol import Options, builtin
from moot.protocols.traits import Traits
from moot.records.call import Message
from moot.records.stops import RUN_OFFLINE, NotStored
from moot.records.turn import Decision, Outcome
from moot.table.prompts import render_question
from moot.table.table import Table
from moot.tools.state_detection import result_varies
from moot.util.text import escape_controls

if TYPE_CHECKING:
    from moot.external.manager import ProgramManager

RUN_AGAIN = (
    "Stored runs stand until the program or one of its options changes. To run them again, give it another `timeout`; "
    "calls that are the same replay for nothing."
)
_MAX_QUOTED_LENGTH = 300
_SELECTOR = "program"


def _describe(options: Options, agents: int) -> str:
    """A team and its baseline are both programs, so the name is what tells them apart."""
    name = program_name(options) if options.get("command") or options.get("function") else "program"
    shown = "" if name == "program" else f' "{name}"'.replace("{", "{{").replace("}", "}}")
    return f"run your own program{shown}, with {{models}}"


@builtin(
    version=1,
    description=_describe,
    calls="whatever it makes",
    program_hash=hash_program,
    check=check_options,
    traits=Traits(external=True, acts="in a conversation", baseline_as_arm="one run"),
)
async def external(
    table: Table,
    *,
    command: Annotated[list[str | int | float | Path], Field(min_length=1)] | str | None = None,
    function: str | Callable[..., Any] | None = None,
    timeout: Annotated[float, Field(gt=0, allow_inf_nan=False, strict=True)] = 600,
    max_calls: Annotated[int, Field(gt=0, strict=True)] = 100,
    watch: list[str] | str | None = None,
) -> Decision:
    """Your own program, as a `command` or a Python `function`, metered through a proxy."""
    from moot.external.manager import ProgramManager

    meter, first = table.context.meter, table.agents[0]
    if meter.offline:
        raise NotStored(f"the study needs runs of your own program that are not stored, and {RUN_OFFLINE}")
    manager = await ProgramManager.for_context(table.context)
    draft = table.episode.draft if table.episode else None
    given = (*(("tools", "user") if table.episode else ()), *(("workspace",) if draft else ()))
    program = manager.program({"command": command, "function": function, "watch": watch}, given)
    async with manager.run_slot(program, first.model, table.call_keys.priority):
        workspace = await draft.folder() if draft else ""
        run_meter = RunMeter(meter, table.agents, table.call_keys, max_calls=max_calls, warn=manager.warn)
        async with manager.proxy.register_run(run_meter) as key:
            redact = partial(manager.environment.redact_keys, run_key=key)
            actions = (
                RunActions(table, run_meter, redact, timeout=timeout, max_calls=max_calls) if table.episode else None
            )
            stop = asyncio.create_task(_wait_for_limit(run_meter, timeout))
            try:
                with manager.proxy.serve_actions(key, actions) as mcp_url:
                    model = meter.clients[first.model].spec.name
                    access = ProxyAccess(manager.proxy.url, key, model, actions, mcp_url, workspace)
                    result = await program.run(_task_input(table), access, stop)
                # The clock may have run out in the very call that let the program finish.
                timed_out = run_meter.clock.seconds >= timeout
                stopped = "call limit" if run_meter.ended.is_set() else "timeout" if timed_out else result.failure
            finally:
                stop.cancel()
            await run_meter.drain()
    if run_meter.failure:
        raise run_meter.failure
    reply = strip_thinking(redact(result.reply)).strip()
    if actions:
        actions.turns.record_new_calls()
        await actions.collect_draft()
        final = None if stopped else await actions.finish(reply)
    else:
        turns = await record_turns(table, run_meter.answered_calls)
        final = None if stopped or not reply else await record_reply(table, turns, reply)
    stopped = stopped or ("" if final else "no output")
    details = {"stderr": result.log, "exit": result.status, "refused": next(iter(run_meter.refusals), "")}
    notes = {name: manager.environment.redact_log(text, key) for name, text in details.items() if text}
    _warn_of_failures(manager, program.name, table.question.id, stopped, notes, bool(draft))
    if not table.context.serving:
        bodies, task = run_meter.request_bodies, table.call_keys.task
        if warning := replay_warning(bodies, str(_task_input(table)), workspace, table.context.memo, task):
            manager.warn(f"{program.name} {warning}", topic=f"{program.name} replay")
    varies = result_varies(table.context.memo, manager.version(program), table.call_keys.task)
    findings = describe_run(run_meter.answered_calls, actions, varies)
    return Decision(turn=final.id if final else None, selector=_SELECTOR, stopped=stopped, notes={**notes, **findings})


def ran_program(outcome: Outcome) -> bool:
    """Whether a user's program gave this outcome, as an arm of its own or as the team of another protocol."""
    return outcome.decision is not None and outcome.decision.selector == _SELECTOR


def _task_input(table: Table) -> dict[str, Any]:
    question = table.question
    assigned = {document.id for agent in table.agents for document in agent.evidence}
    return {
        "id": question.id,
        # With any starter code and public tests, which the baselines see too.
        "question": render_question(replace(question, kind="", choices=())),
        "choices": list(question.choices),
        "evidence": [
            {"id": d.id, "title": d.title, "text": d.text} | ({"private": True} if d.private else {})
            for d in question.evidence
            if d.id in assigned
        ],
        "fields": question.fields,
        **({"images": [image.url for image in question.images]} if question.images else {}),
        **({"instructions": table.episode.description.instructions} if table.episode else {}),
        **({"history": list(map(_earlier_message, table.preamble))} if table.preamble else {}),
    }


def _earlier_message(message: Message) -> dict[str, Any]:
    images = {"images": [image.url for image in message.images]} if message.images else {}
    return {"role": message.role, "content": message.content, **images}


async def _wait_for_limit(run_meter: RunMeter, timeout: float) -> None:
    waits = [asyncio.create_task(run_meter.ended.wait()), asyncio.create_task(run_meter.clock.wait_until(timeout))]
    try:
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for wait in waits:
            wait.cancel()


def _warn_of_failures(
    manager: "ProgramManager", name: str, task: str, stopped: str, notes: dict[str, str], has_draft: bool
) -> None:
    if refusal := notes.get("refused"):
        reason = escape_controls(refusal[:_MAX_QUOTED_LENGTH])
        manager.warn(f"A request from {name} was refused: {reason}", topic=f"{name} refused")
    if stopped:
        last_line = escape_controls(notes.get("stderr", "").strip().rpartition("\n")[2][-_MAX_QUOTED_LENGTH:])
        counts = "are graded on the files that they leave" if has_draft else "count as wrong"
        manager.warn(
            f"{name} has no answer to task {task!r}: {stopped}. Such runs {counts}. {RUN_AGAIN}"
            + (f" Its last words: {last_line}" if last_line else ""),
            topic=f"{name} {stopped}",
        )
