"""Keeping the judge's verdicts in the store, under the judge, the task and the text of the two answers."""

from collections.abc import Sequence

import msgspec

from moot.analysis.preferences import Pair, Preference
from moot.schema.manifest import KeyedTask, Manifest
from moot.store.store import PREFERENCE_MEMOS
from moot.util.caching import Memo
from moot.util.hashing import fingerprint


class StoredPreferences:
    def __init__(self, memo: Memo, manifest: Manifest, entries: Sequence[KeyedTask]) -> None:
        self._memo, self._entries = memo, entries
        self._judges = manifest.grader, manifest.inputs.tasks.get("graders")

    def get(self, pair: Pair) -> Preference | None:
        if (stored := self._memo.recall(self._key(pair))) is None:
            return None
        return _in_order(pair, msgspec.json.decode(stored, type=Preference))

    def put(self, pair: Pair, preference: Preference) -> None:
        self._memo.remember(self._key(pair), msgspec.json.encode(_in_order(pair, preference)).decode())

    def _key(self, pair: Pair) -> str:
        entry = self._entries[pair[0]]
        return PREFERENCE_MEMOS + fingerprint(
            self._judges, entry.task.question.grader, entry.key, entry.task.gold.answer, sorted(pair[1:])
        )


def _in_order(pair: Pair, preference: Preference) -> Preference:
    """A pair is stored once, as points for the answer whose vote sorts first."""
    return preference if pair[1] < pair[2] else preference.for_other()
