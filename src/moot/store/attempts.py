"""Spending that no stored call accounts for: attempts in flight, failed attempts, and replies without token counts."""

from collections.abc import Callable

from moot.records.call import FailedAttempts, Usage, round_dollars
from moot.store.database import Database


class Attempts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def put(self, row_id: int | None, identity: str, usage: Usage, *, answered: bool = False) -> int:
        """Store the most that an attempt used, in a new row or in its earlier one, and return the row's id."""
        return self._database.write(
            "INSERT OR REPLACE INTO unsettled VALUES (?, ?, ?, ?, ?, ?)",
            (row_id, usage.total_tokens, usage.cost, answered, identity, usage.input_tokens),
        )

    def remove(self, row_id: int) -> None:
        self._database.write("DELETE FROM unsettled WHERE id = ?", (row_id,))

    def failed(self) -> FailedAttempts:
        """The attempts that have no reply."""
        count, tokens, cost, unpriced = self._database.one(
            "SELECT COUNT(*), TOTAL(tokens), TOTAL(cost), TOTAL(cost IS NULL) FROM unsettled WHERE NOT answered"
        )
        return FailedAttempts(count, int(tokens), None if unpriced else round_dollars(cost))

    def total(self) -> tuple[float, float, bool]:
        """The tokens and the known cost of all the rows, and whether some row has no price."""
        tokens, cost, unpriced = self._database.one(
            "SELECT TOTAL(tokens), TOTAL(cost), TOTAL(cost IS NULL) FROM unsettled"
        )
        return tokens, cost, bool(unpriced)

    def price_unpriced(self, identity: str, price: Callable[[Usage], float | None]) -> None:
        """Price the attempts that were made before their model had a price."""
        self.raise_to(identity, price, "cost IS NULL")

    def raise_to(self, identity: str, price: Callable[[Usage], float | None], where: str = "TRUE") -> None:
        """Count each of a model's attempts at no less than this price."""
        sql = f"SELECT id, tokens, input_tokens FROM unsettled WHERE {where} AND input_tokens NOT NULL AND identity = ?"
        for row_id, tokens, input_tokens in list(self._database.rows(sql, (identity,))):
            cost = price(Usage(1, input_tokens, tokens - input_tokens))
            self._database.write("UPDATE unsettled SET cost = MAX(COALESCE(cost, 0), ?) WHERE id = ?", (cost, row_id))
