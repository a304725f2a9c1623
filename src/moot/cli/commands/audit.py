from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from moot.cli.common import CHECK_FAILED, JsonFlag, print_json
from moot.util.text import escape_controls

if TYPE_CHECKING:
    from moot.governance.audit.lineage import Lineage
    from moot.governance.audit.verify import AuditResult


def command(
    folder: Annotated[Path, typer.Argument(help="A folder of governed cases, or a signed study folder.")],
    case: Annotated[
        str | None, typer.Option(metavar="ID", help="Show this case's events and what led to its action.")
    ] = None,
    source: Annotated[str | None, typer.Option(metavar="ID", help="Show what descends from this source.")] = None,
    head: Annotated[
        str | None, typer.Option(metavar="HASH", help="Fail unless the log extends this earlier head.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Verify an audit log, replay its cases and trace their lineage. Calls no model."""
    from moot.governance.audit.verify import audit_folder

    result = audit_folder(folder, case=case, source=source, head=head)
    if as_json:
        print_json(result, indent=2)
    else:
        for line in _format_result(result, source):
            # On one line, so that an agent's text cannot pose as an event.
            print(escape_controls(line).replace("\n", "\\n"))
    if not result.passed:
        raise typer.Exit(CHECK_FAILED)


def _format_result(result: "AuditResult", source: str | None) -> Iterator[str]:
    from moot.serving.review.cards import STATUS_WORDS
    from moot.serving.review.event_text import describe_event

    for entry in result.history:
        yield f"{entry.number:>5}  {entry.at[:19].replace('T', ' ')}  {describe_event(entry.event)}"
    if result.causes:
        yield from ("", "What led to the action:", *_format_lineage(result.causes), "")
    for lineage in result.descendants:
        yield from (f"What descends from {source} in case {lineage.case}:", *_format_lineage(lineage), "")
    if not result.passed:
        yield from ("The audit FAILED.", *result.faults)
        return
    yield f"The audit passed. The chain of {result.events:,} events holds."
    if result.cases:
        found = Counter(result.cases.values())
        counts = "; ".join(
            f"{found[status]:,} {words.lower()}" for status, words in STATUS_WORDS.items() if found[status]
        )
        yield f"Cases that replay as recorded: {counts}."
    if adopted := result.adopted:
        yield f"Event {adopted.number}, at {adopted.at}, still holds: {describe_event(adopted.event)}"
    if signed := result.signed:
        yield f"The decision record and its results are as {signed.approver} signed them at {signed.time}."
    yield f"Head: {result.head}"


def _format_lineage(lineage: "Lineage") -> Iterator[str]:
    parts = {"sources": lineage.sources, "claims": lineage.claims, "linked without a citation": lineage.influenced}
    yield from (f"  {name}: {', '.join(items) or 'none'}" for name, items in parts.items())
    if action := lineage.action:
        approved = f", approved by {lineage.approved_by}" if lineage.approved_by else ""
        done = "done" if lineage.executed else "not done"
        yield f"  action: {action.name} {action.arguments}, proposed by {action.proposer}{approved}, {done}"
