"""Keeps the ledger example of version 0.1 from writing the original of books that were copied or moved.

Its dockets name its code, which may still be installed, and that code writes the ledger at the path in the action.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from moot.governance.state.action import Action
from moot.governance.state.claim import Check
from moot.util.errors import MootError

MODULE = "examples.ledger.writing"


def confine(function: Callable[..., Any], purpose: str, folder: Path) -> Callable[..., Any]:
    """Wrap one of its effect's functions, so that it is called only for the ledger that the docket lies beside."""

    def confined(action: Action, *more: object) -> Any:
        ledger = Path(action.arguments["ledger"]).resolve()
        if ledger.with_name(f"{ledger.name}.moot") == folder:
            return function(action, *more)
        reason = (
            f"These books were copied or moved, and the importer of version 0.1 would write the first ones, {ledger}. "
            "Import a statement into these books with the current examples/ledger, and then approve."
        )
        if purpose.startswith("check:"):
            return Check("contradicted", reason)
        raise MootError(reason)

    return confined
