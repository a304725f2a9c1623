"""What the importer tells a case, in its source `import`, so that the approver's page can go on with it."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import date
from decimal import Decimal

import msgspec

from moot.governance import Source

from .rules import Settings
from .statement import Row


@dataclass(frozen=True)
class Texts:
    payee: str
    text: str


@dataclass(frozen=True)
class Job:
    id: str
    bank: str
    texts: Texts
    ledger: str
    file: str
    distinct_from: list[str]
    """The entries and rows that look like this row, and do not stop it from being written."""
    rule: str | None
    checker: bool
    brief: list[str]
    settings: Settings
    digest: str = ""

    def as_source(self) -> Source:
        """Return it as a record, since the approver's page lets no text replace one."""
        return Source("import", {"job": json.dumps(asdict(self), ensure_ascii=False)}, "internal")

    def row(self, sources: Mapping[str, Source]) -> Row:
        facts = sources["statement"].rows[0]
        day, amount = date.fromisoformat(facts["date"]), Decimal(facts["amount"])
        return Row(0, day, amount, facts["currency"], self.texts.payee, self.texts.text, self.digest)


def read_job(sources: Mapping[str, Source]) -> Job | None:
    """Return the case's job, or None if a reviewer has replaced that source with something else."""
    source = sources["import"]
    try:
        # Version 0.1 kept it as a text.
        return msgspec.json.decode(source.rows[0].get("job", "") if source.rows else source.text, type=Job)
    except msgspec.DecodeError:
        return None


def row_id(case_id: str) -> str:
    """Return the id of a case's row. A row's second case is named `ID.2`."""
    return case_id.partition(".")[0]
