"""The `external` protocol."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, Any

from msgspec.structs import replace
from pydantic import Field

from moot.external.host import Host
from moot.external.metering import RunMeter
from moot.external.program import Access, Ending
from moot.external.programs import check_options, program_version
from moot.external.turns import record_reply, recover
from moot.grading.thinking import visible
from moot.protocols.protocol import builtin
from moot.protocols.traits import Traits
from moot.records.question import Document, Question
from moot.records.stops import RUN_OFFLINE, NotStored
from moot.records.turn import Decision
from moot.table.prompts import render_question
from moot.table.table import Table
from moot.util.text import escape_controls

_LAST_WORDS = 300


@builtin(
    version=1,
    calls="whatever it makes",
    program_hash=program_version,
    check=check_options,
    traits=Traits(external=True, baseline_as_arm="one run"),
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
    meter, first = table.context.meter, table.agents[0]
    if meter.offline:
        raise NotStored(f"the study needs runs of your own program that are not stored, and {RUN_OFFLINE}")
    host = await Host.of(table.context)
    program = host.program({"command": command, "function": function, "watch": watch})
    async with host.place(program, first.model, table.draws.priority):
        line = RunMeter(meter, table.agents, table.draws, max_calls=max_calls, warn=host.warn)
        async with host.proxy.admit(line) as key:
            access = Access(host.proxy.url, key, meter.clients[first.model].spec.name)
            stop = asyncio.create_task(_limit(line, timeout))
            try:
                ending = await program.run(_task(table), access, stop)
                # The clock may have run out in the very call that let the program finish.
                late = line.clock.seconds >= timeout
                stopped = "call limit" if line.over.is_set() else "timeout" if late else ending.failure
            finally:
                stop.cancel()
            await line.settle()
    if line.failure:
        raise line.failure
    reply = visible(host.environment.without_keys(ending.reply, key)).strip()
    stopped = stopped or ("" if reply else "no output")
    notes = _notes(ending, line, lambda text: host.environment.hidden(text, key))
    _tell(host, program.name, table.question.id, stopped, notes)
    turns = await recover(table, line.exchanges)
    final = None if stopped else (await record_reply(table, turns, reply)).id
    return Decision(turn=final, selector="program", stopped=stopped, notes={**notes})


def _task(table: Table) -> dict[str, Any]:
    question = table.question
    held = {document.id for agent in table.agents for document in agent.evidence}
    return {
        "id": question.id,
        "question": _wording(question),
        "choices": list(question.choices),
        "evidence": [_document(document) for document in question.evidence if document.id in held],
        "fields": question.fields,
        **({"history": [{"role": m.role, "content": m.content} for m in table.preamble]} if table.preamble else {}),
    }


def _wording(question: Question) -> str:
    """With any starter code and public tests, which the baselines see too."""
    return render_question(replace(question, kind="", choices=()))


def _document(document: Document) -> dict[str, str]:
    return {"id": document.id, "title": document.title, "text": document.text}


async def _limit(line: RunMeter, timeout: float) -> None:
    limits: list[Awaitable[object]] = [line.over.wait(), line.clock.until(timeout)]
    waits = [asyncio.ensure_future(limit) for limit in limits]
    try:
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for wait in waits:
            wait.cancel()


def _notes(ending: Ending, line: RunMeter, hidden: Callable[[str], str]) -> dict[str, str]:
    notes = {"stderr": ending.log, "exit": ending.status, "refused": next(iter(line.refusals), "")}
    return {name: hidden(text) for name, text in notes.items() if text}


def _tell(host: Host, name: str, task: str, stopped: str, notes: dict[str, str]) -> None:
    if refusal := notes.get("refused"):
        host.warn(
            f"A request from {name} was refused: {escape_controls(refusal[:_LAST_WORDS])}", topic=f"{name} refused"
        )
    if stopped:
        last = escape_controls(notes.get("stderr", "").strip().rpartition("\n")[2][-_LAST_WORDS:])
        host.warn(
            f"{name} has no answer to task {task!r}: {stopped}. Such runs count as wrong, and stand until the "
            "program or its options change." + (f" Its last words: {last}" if last else ""),
            topic=f"{name} {stopped}",
        )
