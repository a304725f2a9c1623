"""Reads trace files in one pass, and gives their figures with either a task file or runs to grade."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from moot.importing.traces.matching import Matcher
from moot.importing.traces.requests import read_request
from moot.importing.traces.spool import Spool
from moot.importing.traces.summary import TraceTally
from moot.importing.traces.task_file import TaskFile
from moot.importing.transcript import Transcript
from moot.schema.trace_result import TraceSummary, TraceWarning
from moot.util.errors import MootError
from moot.util.relaxed_gc import relaxed_gc
from moot.util.text import pluralise


def read_traces(files: Sequence[Path], folder: Path, matcher: Matcher | None) -> tuple[TraceSummary, Transcript | None]:
    """With a matcher, return the runs on its tasks. Without one, write the requests into the folder as tasks."""
    try:
        # A database with no name is kept on disk, and is deleted when it closes.
        with relaxed_gc(), closing(sqlite3.connect("")) as database:
            spool, tally, cut_files = Spool(database), TraceTally(), list[str]()
            requests = matcher or TaskFile(database)
            for file in files:
                spool.add(file, cut_files)
            for trace, spans in spool.requests():
                tally.add(request := read_request(trace, spans))
                if request.calls:
                    requests.add(request)
            if not tally.requests:
                raise MootError(
                    f"The traces have {pluralise(spool.spans, 'span')} and no model call. A call has "
                    "`gen_ai.operation.name` set to chat, or `openinference.span.kind` set to LLM."
                    + "".join(f" {message}" for message in cut_files[:1])
                )
            summary, transcript = tally.summary(spool, [file.name for file in files]), None
            if isinstance(requests, Matcher):
                transcript, summary.matching, warnings = requests.finish()
                summary.warnings[:0] = warnings
            else:
                summary.tasks_written, warnings = requests.write(folder)
                summary.warnings += warnings
    except sqlite3.OperationalError as error:
        raise MootError(f"The spans cannot be sorted on disk: {error}. Set TMPDIR to a folder with room.") from None
    summary.warnings[:0] = [TraceWarning(kind="cut_file", message=message) for message in cut_files]
    return summary, transcript
