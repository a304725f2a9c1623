from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from moot.cli.output import CHECK_FAILED, JsonFlag, print_json
from moot.util.text import escape_controls

if TYPE_CHECKING:
    from moot.governance.audit.lineage import Lineage
    from moot.governance.audit.verify import Audit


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
    from moot.governance.audit.verify import audit

    found = audit(folder, case=case, source=source, head=head)
    if as_json:
        print_json(found, indent=2)
    else:
        for line in _lines(found, source):
            # On one line, so that an agent's text cannot pose as an event.
            print(escape_controls(line).replace("\n", "\\n"))
    if not found.passed:
        raise typer.Exit(CHECK_FAILED)


def _lines(found: "Audit", source: str | None) -> Iterator[str]:
    from collections import Counter

    from moot.governance.audit.lineage import in_words

    for entry in found.history:
        yield f"{entry.number:>5}  {entry.at[:19].replace('T', ' ')}  {in_words(entry.event)}"
    if found.causes:
        yield from ("", "What led to the action:", *_lineage(found.causes), "")
    for lineage in found.descendants:
        yield from (f"What descends from {source} in case {lineage.case}:", *_lineage(lineage), "")
    if not found.passed:
        yield from ("The audit FAILED.", *found.faults)
        return
    yield f"The audit passed. The chain of {found.events:,} events holds."
    if found.cases:
        counts = ", ".join(f"{count:,} {status}" for status, count in Counter(found.cases.values()).items())
        yield f"Cases that replay as recorded: {counts}."
    if found.signed:
        yield f"The decision record and its results are as {found.signed.approver} signed them at {found.signed.time}."
    yield f"Head: {found.head}"


def _lineage(lineage: "Lineage") -> Iterator[str]:
    parts = {"sources": lineage.sources, "claims": lineage.claims, "linked without a citation": lineage.influenced}
    yield from (f"  {name}: {', '.join(items) or 'none'}" for name, items in parts.items())
    if action := lineage.action:
        approved = f", approved by {lineage.approved_by}" if lineage.approved_by else ""
        done = "done" if lineage.executed else "not done"
        yield f"  action: {action.name} {action.arguments}, proposed by {action.proposer}{approved}, {done}"
