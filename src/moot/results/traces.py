"""The figures of a folder that was made from traces."""

from pathlib import Path

import msgspec
from msgspec.structs import replace

from moot.schema.result import FORMAT
from moot.schema.trace_result import SUMMARY_FILE, TraceSummary
from moot.util.errors import MootError
from moot.util.io import write_atomically


class StoredTraces(msgspec.Struct):
    format: int
    traces: TraceSummary


def save_traces(folder: Path, summary: TraceSummary) -> None:
    encoded = msgspec.json.format(msgspec.json.encode(StoredTraces(FORMAT, summary)))
    write_atomically(folder / SUMMARY_FILE, [encoded.decode(), "\n"])


def load_traces(folder: Path) -> TraceSummary | None:
    if not (file := folder / SUMMARY_FILE).is_file():
        return None
    try:
        stored = msgspec.json.decode(file.read_bytes(), type=StoredTraces)
    except (OSError, msgspec.MsgspecError) as error:
        raise MootError(f"Cannot read {file}: {error}. Import the traces again.") from None
    if stored.format > FORMAT:
        raise MootError(f"{file} has format {stored.format}, and this moot reads up to {FORMAT}. Upgrade moot.")
    return stored.traces


def traces_without_text(summary: TraceSummary) -> TraceSummary:
    """The same figures, with numbers for the agents that system prompts name, and nothing from requests or tasks."""
    unnamed = (agent.name for agent in summary.agents if not agent.named)
    names = {name: f"unnamed agent {number}" for number, name in enumerate(unnamed, 1)}

    def hide(name: str) -> str:
        return names.get(name, name)

    matching = summary.matching and replace(
        summary.matching,
        unmatched=[replace(request, request="") for request in summary.matching.unmatched],
        tasks_without_trace=[str(number + 1) for number in range(len(summary.matching.tasks_without_trace))],
    )
    return replace(
        summary,
        agents=[replace(agent, name=hide(agent.name)) for agent in summary.agents],
        handoffs=[replace(move, giver=hide(move.giver), taker=hide(move.taker)) for move in summary.handoffs],
        repetitions=[replace(found, name=hide(found.name)) for found in summary.repetitions],
        warnings=[
            replace(warning, message=warning.message.partition(": ")[0] + ".")
            if warning.kind == "tasks_without_trace"
            else warning
            for warning in summary.warnings
        ],
        matching=matching,
    )
